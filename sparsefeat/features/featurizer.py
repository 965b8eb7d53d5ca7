"""The estimator that turns records into a sparse matrix."""

from collections.abc import Callable, Iterable, Sequence, Sized
from dataclasses import replace
from functools import cached_property, partial, reduce
from numbers import Integral
from typing import Any, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.predictor import MatrixSource
from sparsefeat.data.columns import ColumnBatch
from sparsefeat.data.csr import INT32_LIMIT, build_csr
from sparsefeat.data.hashing import HashStream
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.validation import check_scaled_matrix
from sparsefeat.errors import InputError, SpecError
from sparsefeat.features.assembly import (
    CsrArrays,
    find_distinct_keys,
    stack_csr_arrays,
)
from sparsefeat.features.column_map import BlockColumnMap, ColumnMap, HashedColumnMap, SeenColumnMap
from sparsefeat.features.csr_builder import assemble_rows
from sparsefeat.features.joint import ClassStreams, list_candidate_classes
from sparsefeat.features.long_text import add_csr_arrays, concatenate_streams, split_long_texts
from sparsefeat.features.naming import (
    FeatureNames,
    compute_record_features,
    count_names,
    get_vocabulary_names,
)
from sparsefeat.features.plan import ExecutionPlan, HashedBatch
from sparsefeat.features.users import iter_user_atoms, list_distinct_users
from sparsefeat.templates.base import Template, flatten_template
from sparsefeat.templates.batch import DEFAULT_TOKENIZER, Batch
from sparsefeat.templates.words import Unigram
from sparsefeat.text.tokenizer import Tokenizer

type _StreamFunction = Callable[[Batch], list[HashStream]]

_LABEL_FIELD = "\0class"


class Featurizer(MatrixSource):
    """Turn records into a hashed, canonical `csr_array`, one row for each.

    `transform` needs no `fit` unless the template learns something or `n_features` is None.

    Parameters
    ----------
    template : Template
        What the features are. The default is `Unigram()`.
    n_features : int or None
        The column count. None gives each hash seen in `fit` its own column and drops the others.
    signed : bool
        Negate half the features so that collisions cancel. It rules out chi-squared and tf-idf.
    dtype : numpy.float32 or numpy.float64
    tokenizer : Tokenizer or callable, optional
        For every text template that names none of its own.
    keep_names : bool
        Remember the names seen in `fit`. It is slower, and keeps words of the training text.
    n_jobs : int, optional
        Threads; -1 is every core. The result is the same for any number.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> featurizer = sf.Featurizer(sf.Unigram() + 0.5 * sf.Bigram())
    >>> featurizer.transform(["Cheap viagra", "Lunch?"]).shape
    (2, 1048576)
    >>> featurizer.features("Lunch?")
    {'UNIGRAM:lunch': 1.0, 'BIGRAM:# lunch': 0.5}
    """

    fitted_attribute = "atoms_"
    # For each block, the keys of the columns that `partial_fit` reserved; -1 where unused.
    reserved_keys_: list[Array] | None = None

    def __init__(
        self,
        template: Template | None = None,
        n_features: int | None = 2**20,
        *,
        signed: bool = False,
        dtype: Any = np.float32,
        tokenizer: Tokenizer | Callable[[str], Iterable[str]] | None = None,
        keep_names: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.template = template
        self.n_features = n_features
        self.signed = signed
        self.dtype = dtype
        self.tokenizer = tokenizer
        self.keep_names = keep_names
        self.n_jobs = n_jobs

    def fit(self, records: Any, y: Any = None) -> Self:
        """Learn thresholds, codebooks, the candidate classes and, if asked, columns and names."""
        records = self._fit(records, y)
        if self.n_features is not None and isinstance(records, Sized):
            self._validate_records(records)
        return self

    def fit_transform(self, records: Any, y: Any = None) -> Any:
        self.unfitted_plan.require_class_free()
        columns = self._fit(records, y)
        batches = self.plan.iter_batches(columns, fitting=True)
        return self._format_output(self._to_csr(batches, _estimate_row_count(columns)), records)

    def transform(self, records: Any) -> Any:
        """Return the records' features, with all blocks folded into one range of columns.

        After a pipeline has fitted the featurizer, the columns are those that its next step takes.
        """
        self.plan.require_class_free()
        if self.has_block_columns:
            matrix, layout = (
                self.transform_blocks(records).fill_missing(),
                self.block_columns.layout,
            )
            weights = layout.repeat_per_column(np.array([b.weight for b in layout.blocks]))
            data = (matrix.data * weights[matrix.indices]).astype(matrix.data.dtype)
            output = check_scaled_matrix(matrix.with_data(data)).tocsr()
        else:
            output = self._to_csr(self.plan.iter_batches(records), _estimate_row_count(records))
        return self._format_output(output, records)

    def transform_joint(self, records: Any, y: Any, classes: Sequence[Any] | None = None) -> Any:
        """Return f(x, y) for each record and its given class.

        Every row holds its label, so this is for inspection and for learners of f(x, y).
        """
        columns, labels = self.plan.collect_columns(records), list(y)
        if len(labels) != len(columns):
            raise InputError(f"There are {len(columns)} records but {len(labels)} labels.")
        if classes is None:
            classes = self._fitted_classes or list_candidate_classes(
                self.plan.blocks, [*labels, *list_candidate_classes(self.plan.blocks, None)]
            )
        class_streams = ClassStreams(self.plan.blocks, classes)
        labeled = replace(
            columns, data={**columns.data, _LABEL_FIELD: class_streams.encode_labels(labels)}
        )

        def compute_streams(batch: Batch) -> list[HashStream]:
            class_indices = batch.column(_LABEL_FIELD)
            return class_streams.cross_with_classes(
                self.plan.compute_streams(batch), class_indices, batch.n_rows
            )

        return self._to_csr(self.plan.iter_batches(labeled), len(labels), compute_streams)

    def transform_candidates(self, records: Any, classes: Sequence[Any] | None = None) -> Any:
        """Return f(x, y) for every class: row `i * len(classes_) + k` is record i with class k."""
        if classes is None:
            classes = self._fitted_classes or list_candidate_classes(self.plan.blocks, None)
        class_streams, n_classes = ClassStreams(self.plan.blocks, classes), len(classes)

        def compute_streams(batch: Batch) -> list[HashStream]:
            rows, class_indices = np.divmod(np.arange(batch.n_rows * n_classes), n_classes)
            streams = [stream.take(rows) for stream in self.plan.compute_streams(batch)]
            return class_streams.cross_with_classes(streams, class_indices, batch.n_rows)

        batches = self.plan.iter_batches(records, scale=1 / n_classes)
        return self._to_csr(
            batches, n_classes * (_estimate_row_count(records) or 0), compute_streams
        )

    def features(self, record: Any, y: Any = None) -> dict[str, float]:
        """Return one record's features as name -> value; with `y`, those of f(record, y)."""
        if y is None:
            self.plan.require_class_free()
        classes = list_candidate_classes(self.plan.blocks, self._fitted_classes)
        return compute_record_features(self.plan, record, y, classes)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return each column's names, joined by " | " where they collide, or else its index."""
        return self.output_columns.format_columns(self.stored_names)

    def fit_blocks(self, records: Any, y: Any = None) -> Matrix:
        """Fit for a pipeline, where each block keeps the columns that it uses in these records."""
        has_users = bool(self.unfitted_plan.user_atoms)
        records = self._fit_template(records, y, needs_second_pass=has_users)
        matrix, self.keys_ = self.encode_blocks(records)
        if (users := self.plan.hash_users(records)) is not None:
            matrix.users, self.users_ = users, list_distinct_users(users)
        return matrix

    def transform_blocks(self, records: Any) -> Matrix:
        plan, column_map = self.plan, self.block_columns
        if plan.user_atoms:
            records = plan.collect_columns(records)
        # An unseen user's features would otherwise collide with those of other users.
        compute_streams = partial(
            plan.compute_streams, keep_missing=True, known_users=self.get_known_users()
        )
        arrays = self._assemble(
            column_map, plan.iter_batches(records), _estimate_row_count(records), compute_streams
        )
        users = plan.hash_users(records)
        return Matrix(*arrays, column_map.n_columns, column_map.layout, users=users)

    def get_known_users(self) -> Sequence[Array]:
        """Return `users_`, the sorted user ids of each user field in training, if recorded."""
        users: Sequence[Array] = vars(self).get("users_", ())
        return users

    def encode_blocks(self, records: Any) -> tuple[Matrix, list[Array]]:
        """Return a block matrix with only these records' columns, and its keys. Nothing is fitted.

        To combine batches, set `keys_` to their merged keys and use `block_columns.remap_matrix`.
        """
        batches = self.hash_blocks(records, fitting=True)
        keys = BlockColumnMap.find_keys(self.plan.blocks, batches, self.n_features)
        column_map = BlockColumnMap(self.plan.blocks, keys, self.n_features, self.signed)
        return self.assemble_blocks(batches, column_map), keys

    def hash_blocks(self, records: Any, fitting: bool) -> list[list[HashStream]]:
        """Return the streams of each batch of the records, one for each block."""
        batches = self.plan.iter_batches(records, fitting=fitting)
        return list(self.plan.map_batches(batches, self._copy_streams, self.n_jobs))

    def assemble_blocks(
        self, batches: list[list[HashStream]], column_map: BlockColumnMap
    ) -> Matrix:
        """Return the block matrix of `batches`, which is emptied to free each batch early."""
        sizes = [streams[0].offsets.size - 1 for streams in batches]
        rows = (assemble_rows(batches.pop(0), column_map, size, self.dtype) for size in sizes)
        arrays = stack_csr_arrays(rows, column_map.n_columns, self.dtype, sum(sizes))
        return Matrix(*arrays, column_map.n_columns, column_map.layout)

    def find_hashes(self, records: Any) -> Array:
        """Return the records' sorted distinct hashes. The union over batches is `hashes_`."""
        batches = self.plan.iter_batches(records)
        return find_distinct_keys(
            self.plan.map_batches(batches, self._find_hashes, self.n_jobs), None
        )

    def fit_classes(self, y: Any) -> None:
        """Set `classes_`, if the template depends on the class."""
        if self.unfitted_plan.is_class_dependent:
            self.classes_ = list_candidate_classes(self.unfitted_plan.blocks, y)

    def unfold_columns(self, columns: Array) -> tuple[Array, Array, Array]:
        """Set `keys_` so that every block covers the sorted `columns` of `transform`.

        Return the block columns that fold into one of `columns`, the index in `columns` of each,
        and a mask of those whose sign is opposite in `transform`.
        """
        keys = self.hashes_[columns] if self.n_features is None else columns.astype(np.uint32)
        self.keys_ = [
            find_distinct_keys([vocabulary[1]], None) if vocabulary else keys
            for vocabulary in map(get_vocabulary_names, self.plan.blocks)
        ]
        column_map, hashed = self.block_columns, self.compute_hashed_columns()
        block_columns = np.flatnonzero(np.isin(hashed, keys))
        is_negated = column_map.layout.repeat_per_column(column_map.has_vocabulary)
        is_negated = is_negated & (np.concatenate(self.keys_) >= 2**31) & bool(self.signed)
        return block_columns, keys.searchsorted(hashed[block_columns]), is_negated[block_columns]

    def compute_hashed_columns(self) -> Array:
        """Return the hashed column of each column of `fit_blocks`."""
        return self.block_columns.compute_hashed_columns()

    @property
    def has_block_columns(self) -> bool:
        """Whether a pipeline has fitted this featurizer."""
        return "keys_" in vars(self)

    @property
    def output_columns(self) -> ColumnMap:
        """The map of `transform` and its names: `block_columns`, else `shared_columns`."""
        return self.block_columns if self.has_block_columns else self.shared_columns

    @cached_property
    def shared_columns(self) -> ColumnMap:
        """The column map in which all blocks share one range."""
        if self.n_features is not None:
            return HashedColumnMap(self.plan.blocks, int(self.n_features), self.signed)
        self.require_fitted("hashes_")
        return SeenColumnMap(self.plan.blocks, self.hashes_, self.signed)

    @cached_property
    def block_columns(self) -> BlockColumnMap:
        """The column map of `transform_blocks`."""
        self.require_fitted("keys_")
        return BlockColumnMap(
            self.plan.blocks, self.keys_, self.n_features, self.signed, self.reserved_keys_
        )

    @property
    def stored_names(self) -> FeatureNames | None:
        """`names_`, if `keep_names` was set during `fit`."""
        return vars(self).get("names_")

    @cached_property
    def plan(self) -> ExecutionPlan:
        """The blocks to run, with what their atoms have learned."""
        trainable_atoms = self.unfitted_plan.trainable_atoms
        if not trainable_atoms or not (self.is_fitted or self.unfitted_plan.requires_fit):
            return self.unfitted_plan
        self.require_fitted("atoms_")
        fitted = dict(zip(trainable_atoms, self.atoms_, strict=True))
        blocks = [
            replace(block, inputs=tuple(fitted.get(atom, atom) for atom in block.inputs))
            for block in self.unfitted_plan.blocks
        ]
        return ExecutionPlan(blocks, self.unfitted_plan.tokenizer, self.unfitted_plan.user_atoms)

    @cached_property
    def unfitted_plan(self) -> ExecutionPlan:
        n_features = self.n_features
        if n_features is not None and not (
            isinstance(n_features, Integral) and 1 <= n_features <= INT32_LIMIT
        ):
            raise SpecError(
                f"n_features must be None or from 1 to {INT32_LIMIT}, got {n_features!r}."
            )
        if self.dtype not in ("float32", "float64", np.float32, np.float64, float):
            raise SpecError(f"dtype must be float32 or float64, got {self.dtype!r}.")
        tokenizer = self.tokenizer or DEFAULT_TOKENIZER
        if not callable(tokenizer):
            raise SpecError(f"tokenizer must be an sf.Tokenizer or a function, got {tokenizer!r}.")
        if not isinstance(tokenizer, Tokenizer):
            tokenizer = Tokenizer(function=tokenizer)
        template = Unigram() if self.template is None else self.template
        blocks = flatten_template(template)
        if not blocks:
            raise SpecError(f"{self.template!r} has no features: all its weights are 0.")
        return ExecutionPlan(blocks, tokenizer, list(dict.fromkeys(iter_user_atoms(template))))

    @property
    def _fitted_classes(self) -> list[Any] | None:
        return vars(self).get("classes_")

    def _validate_records(self, records: Any) -> ColumnBatch:
        plan = self.unfitted_plan
        (columns,) = plan.validate_fields([plan.collect_columns(records)], fitting=True)
        return columns

    def _fit_template(self, records: Any, y: Any, needs_second_pass: bool = False) -> Any:
        """Reset, and fit all but the columns. Return the records, materialized if needed."""
        self.reset()
        plan = self.unfitted_plan
        if plan.trainable_atoms or self.keep_names or needs_second_pass:
            records = self._validate_records(records)
            # Atoms may add columns, which must not reach the caller's records.
            records = replace(records, data=dict(records.data))
        self.atoms_ = plan.fit_atoms(records) if plan.trainable_atoms else []
        self.fit_classes(y)
        if self.keep_names:
            self.names_ = count_names(self.plan, records).to_names()
        return records

    def _fit(self, records: Any, y: Any) -> Any:
        records = self._fit_template(records, y, needs_second_pass=self.n_features is None)
        if self.n_features is None:
            self.hashes_ = self.find_hashes(records)
        return records

    def _find_hashes(self, batch: Batch) -> Array:
        streams = self.plan.compute_streams(batch)
        if (classes := self._fitted_classes) is not None:
            class_streams, n_rows = ClassStreams(self.plan.blocks, classes), batch.n_rows
            columns = (np.full(n_rows, index) for index in range(len(classes)))
            streams = [
                s
                for indices in columns
                for s in class_streams.cross_with_classes(streams, indices, n_rows)
            ]
        vocabularies = (get_vocabulary_names(b) for b in self.plan.blocks if not b.class_factor)
        hashes = [stream.hashes for stream in streams] + [v[1] for v in vocabularies if v]
        return find_distinct_keys(hashes, None)

    def _copy_streams(self, batch: Batch) -> list[HashStream]:
        if not isinstance(batch, HashedBatch) and (segments := split_long_texts(self.plan, batch)):
            return list(
                map(concatenate_streams, zip(*map(self._copy_streams, segments), strict=True))
            )
        # Kernels return views of larger scratch arrays, which must not be retained.
        streams = self.plan.compute_streams(batch, keep_missing=True)
        return [HashStream(s.offsets, s.hashes.copy(), s.values) for s in streams]

    def _assemble(
        self, column_map: ColumnMap, batches: Iterable[ColumnBatch], n_rows: int | None,
        compute_streams: _StreamFunction,
    ) -> CsrArrays:  # fmt: skip
        def assemble_batch(batch: Batch, dtype: Any = self.dtype) -> CsrArrays:
            streams = compute_streams(batch)
            return assemble_rows(streams, column_map, streams[0].offsets.size - 1, dtype)

        def assemble_segments(batch: Batch) -> CsrArrays:
            if (segments := split_long_texts(self.plan, batch)) is None:
                return assemble_batch(batch)
            total = reduce(add_csr_arrays, (assemble_batch(s, np.float64) for s in segments))
            return total._replace(data=total.data.astype(self.dtype))

        rows = self.plan.map_batches(batches, assemble_segments, self.n_jobs)
        return stack_csr_arrays(rows, column_map.n_columns, self.dtype, n_rows)

    def _to_csr(
        self,
        batches: Iterable[ColumnBatch],
        n_rows: int | None,
        compute_streams: _StreamFunction | None = None,
    ) -> Any:
        column_map = self.shared_columns
        arrays = self._assemble(
            column_map, batches, n_rows, compute_streams or self.plan.compute_streams
        )
        return build_csr(*arrays, column_map.n_columns)

    def __setattr__(self, name: str, value: Any) -> None:
        # State fitted or cached under other parameters would give wrong columns.
        parameters = ("template", "n_features", "signed", "dtype", "tokenizer")
        if name in parameters and self.__dict__.get(name, value) is not value:
            self.reset()
        elif name == "atoms_":
            self.__dict__.pop("plan", None)
        elif name in ("keys_", "reserved_keys_"):
            self.__dict__.pop("reserved_keys_", None)
            self.__dict__.pop("block_columns", None)
        super().__setattr__(name, value)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        tags.requires_fit = self.n_features is None or self.unfitted_plan.requires_fit
        return tags


def _estimate_row_count(records: Any) -> int | None:
    """Return the number of records if it is available without iterating. It is only a hint."""
    if isinstance(records, dict):
        records = next(iter(records.values()), None)
    return len(records) if isinstance(records, Sized) else None

"""The execution plan: turns batches of records into one stream of hashes per block."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import chain
from typing import Any

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.base.messages import emit_warning
from sparsefeat.base.parallel import map_in_threads
from sparsefeat.data.columns import ColumnBatch, TypedSource, collect_columns, iter_columns
from sparsefeat.data.hashing import (
    HashStream,
    count_hashes,
    count_pairs,
    cross_streams,
    deduplicate_hashes,
    hash_entries,
)
from sparsefeat.data.spans import Spans
from sparsefeat.errors import InputError, LimitError, SpecError, suggest_name
from sparsefeat.features.users import drop_unknown_users, hash_batch_users
from sparsefeat.templates.base import Atom, Block
from sparsefeat.templates.batch import Batch, split_rows
from sparsefeat.templates.multitask import User
from sparsefeat.text.tokenizer import Tokenizer

# Large enough to hide Python's cost per batch, small enough for the processor's cache.
BATCH_TEXT = 2**20
# Not a power of two, or every column's arrays would compete for the same cache sets.
BATCH_FIELDS = 120_000
_BATCH_PAIRS = 2**19

# Freeing one large block tells glibc to keep smaller ones for reuse. Otherwise every batch's
# scratch arrays come fresh from the system, and page faults cost as much as the work.
np.empty(31 * 2**20, np.uint8)


class _TooManyPairs(Exception):
    """A batch must be halved before its cross is formed."""


class HashedBatch(Batch):
    """One row with each atom's hashes. With `only_atom`, blocks without that atom are empty."""

    def __init__(
        self, batch: Batch, streams: Mapping[Atom, HashStream], only_atom: Atom | None
    ) -> None:
        super().__init__(batch.columns, batch.tokenizer)
        self.streams, self.only_atom = streams, only_atom


class ExecutionPlan:
    """The blocks of a fitted template, with each distinct atom run once per batch."""

    def __init__(
        self, blocks: Sequence[Block], tokenizer: Tokenizer, user_atoms: Sequence[User] = ()
    ) -> None:
        self.blocks = blocks
        self.user_atoms = user_atoms
        self.tokenizer = tokenizer
        self.is_class_dependent = any(block.class_factor for block in blocks)
        self.atoms = list(dict.fromkeys(atom for block in blocks for atom in block.inputs))
        self.trainable_atoms = [atom for atom in self.atoms if atom.learns]
        self.requires_fit = any(atom.requires_fit for atom in self.trainable_atoms)
        atom_indices = {atom: index for index, atom in enumerate(self.atoms)}
        self.factors = [[atom_indices[atom] for atom in block.inputs] for block in blocks]
        crossed = {atom for block in blocks if len(block.inputs) > 1 for atom in block.inputs}
        self._atom_settings = [(a, a.namespace, a.repeats, a in crossed) for a in self.atoms]
        self._feature_fields = list(dict.fromkeys(f for atom in self.atoms for f in atom.fields))
        self.fields = list(dict.fromkeys([*self._feature_fields, *(a.field for a in user_atoms)]))
        # The fields that are only hashed, and never read as numbers.
        self.string_fields = {
            field for a in self.atoms if a.kind in ("text", "category") for field in a.fields
        } - {f for a in self.atoms if a.kind in ("numeric", "indicator") for f in a.fields}
        self.required_fields = {field for a in self.atoms if not a.optional for field in a.fields}
        text_blocks = [block for block in blocks if block.kind == "text"]
        self.text_fields = list({f for a in self.atoms if a.kind == "text" for f in a.fields})
        density = sum(max(atom.density for atom in block.inputs) for block in text_blocks)
        self._max_text_size = BATCH_TEXT * max(1, len(self.text_fields)) // max(2, density)
        self._max_rows = max(2**10, BATCH_FIELDS // max(8, len(blocks) // 2))

    def iter_batches(
        self, records: Any, fitting: bool = False, scale: float = 1
    ) -> Iterator[ColumnBatch]:
        """Split records into batches of `scale` times the default size."""
        max_rows, max_text_size = (
            max(1, int(self._max_rows * scale)),
            int(self._max_text_size * scale),
        )
        batches = iter_columns(self.preserve_text(records), self.fields)
        for columns in self.validate_fields(batches, fitting):
            yield from split_rows(columns, self.text_fields, max_rows, max_text_size)

    def preserve_text(self, records: Any) -> Any:
        """Keep a source from converting a category such as `12 €` to the number 12."""
        is_typed = isinstance(records, TypedSource)
        return records.preserve_text(self.string_fields) if is_typed else records

    def collect_columns(self, records: Any) -> ColumnBatch:
        return collect_columns(self.preserve_text(records), self.fields)

    def require_class_free(self) -> None:
        if self.is_class_dependent:
            raise SpecError(
                "This template depends on the class, so a record alone has no features. Use "
                "sf.Pipeline(featurizer, ..., sf.JointClassifier()), or transform_joint(records, "
                "y) and transform_candidates(records) for the explicit matrices."
            )

    def fit_atoms(self, columns: ColumnBatch) -> list[Atom]:
        """Return a fitted copy of each of `trainable_atoms`."""
        batch = Batch(columns, self.tokenizer)
        return [atom.fit(batch) for atom in self.trainable_atoms]

    def validate_fields(
        self, batches: Iterable[ColumnBatch], fitting: bool
    ) -> Iterator[ColumnBatch]:
        """Yield the batches, and raise `InputError` if a required field is absent."""
        absent_in_all, names = self._feature_fields, set[Any]()
        for columns in batches:
            absent_in_batch = [field for field in self._feature_fields if field not in columns.data]
            if columns.n_rows and not columns.has_optional_keys:
                for field in absent_in_batch:
                    if fitting or field in self.required_fields:
                        raise _make_missing_field_error(field, columns.names)
            absent_in_all = absent_in_batch and [
                field for field in absent_in_all if field in absent_in_batch
            ]
            if absent_in_all and columns.has_optional_keys:
                names.update(columns.names)
            yield columns
        # A key absent from a dict is a missing value, so only a probable typo is an error.
        unused_names = [str(name).casefold() for name in names if name not in self.fields]
        for field in absent_in_all if names else ():
            if absent_in_all == self._feature_fields or get_close_matches(
                field.casefold(), unused_names, cutoff=0.75
            ):
                raise _make_missing_field_error(field, names)
            if fitting:
                emit_warning(f"No record has the field {field!r}, so it is missing in every row.")

    def map_batches[Result](
        self,
        batches: Iterable[ColumnBatch],
        function: Callable[[Batch], Result],
        n_jobs: int | None,
    ) -> Iterator[Result]:
        """Yield `function` of each batch in order, halving a batch whose crosses are too large."""

        def run_batch(columns: ColumnBatch) -> list[Result]:
            try:
                return [function(Batch(columns, self.tokenizer))]
            except _TooManyPairs:
                pass
            half = columns.n_rows // 2
            return run_batch(columns.slice(0, half)) + run_batch(
                columns.slice(half, columns.n_rows)
            )

        return chain.from_iterable(map_in_threads(run_batch, batches, n_jobs))

    def hash_users(self, records: Any) -> Array | None:
        """Return the value of `Matrix.users` for the records."""
        if not self.user_atoms:
            return None
        return hash_batch_users(self.user_atoms, Batch(self.collect_columns(records)))

    def compute_streams(
        self, batch: Batch, keep_missing: bool = False, known_users: Sequence[Array] = ()
    ) -> list[HashStream]:
        """Return the hashes of each block's input factors, without weight or class factor.

        `known_users` has sorted ids for each of `user_atoms`. Any other user counts as missing.
        """
        known_by_atom: dict[Atom, Array] = dict(zip(self.user_atoms, known_users, strict=False))
        hashed = batch if isinstance(batch, HashedBatch) else None
        by_atom = []
        for atom, namespace, repeats, crossed in self._atom_settings:
            stream = (
                hashed.streams[atom] if hashed else hash_entries(emit_spans(atom, batch), namespace)
            )
            if known_by_atom and atom in known_by_atom:
                stream = drop_unknown_users(stream, known_by_atom[atom])
            by_atom.append(apply_repeat_policy(stream, repeats, crossed))
        streams = []
        for block, factors in zip(self.blocks, self.factors, strict=True):
            if hashed and hashed.only_atom and hashed.only_atom not in block.inputs:
                streams.append(HashStream(np.zeros(2, np.int64), np.empty(0, np.uint32)))
                continue
            stream = by_atom[factors[0]] if factors else HashStream.build_constant(batch.n_rows)
            for factor in factors[1:]:
                right = by_atom[factor]
                stream = cross_streams(
                    stream, right, count_pairs_within_limit(stream, right, block, batch.n_rows)
                )
            if stream.values is not None and not (keep_missing and len(factors) == 1):
                stream = _zero_missing_values(stream, block)
            streams.append(stream)
        return streams


def emit_spans(atom: Atom, batch: Batch) -> Spans:
    spans = atom.emit(batch)
    if not type(atom).__module__.startswith("sparsefeat.templates."):
        if not isinstance(spans, Spans):
            raise InputError(f"{atom!r} must emit Spans, got {type(spans).__name__}.")
        spans.check(batch.n_rows, atom)
    return spans


def apply_repeat_policy(stream: HashStream, repeats: str, merge_counts: bool) -> HashStream:
    if repeats == "once":
        return deduplicate_hashes(stream)
    # Assembly sums repeats anyway, so counting them early saves time only before a cross.
    if repeats == "add" and merge_counts and stream.values is None:
        return count_hashes(stream)
    return stream


def count_pairs_within_limit(
    left: HashStream, right: HashStream, block: Block, n_rows: int
) -> Array:
    """Return each row's pair count, or raise if it exceeds the limit or the batch capacity."""
    sizes = count_pairs(left, right)
    if left.hashes.size * right.hashes.size > _BATCH_PAIRS:
        if sizes.max() > limits.CROSS_FEATURES_PER_ROW:
            raise LimitError(
                f"{block.build_info().name} gives one record {sizes.max():,} features, and the "
                f"limit is {limits.CROSS_FEATURES_PER_ROW:,}. Cross shorter fields, or truncate "
                "long texts."
            )
        if n_rows > 1 and sizes.sum() > _BATCH_PAIRS:
            raise _TooManyPairs
    return sizes


def _zero_missing_values(stream: HashStream, block: Block) -> HashStream:
    assert stream.values is not None
    if not any(atom.kind == "numeric" for atom in block.inputs):
        return stream
    is_missing = np.isnan(stream.values)
    values = np.where(is_missing, 0.0, stream.values) if is_missing.any() else stream.values
    return HashStream(stream.offsets, stream.hashes, values)


def _make_missing_field_error(field: str, names: Iterable[Any]) -> InputError:
    return InputError(f"The records have no field {field!r}. {suggest_name(field, names)}")

"""Reading a finished shard directory."""

import copy
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.base.step import convert_output
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.matrix import Matrix
from sparsefeat.errors import SpecError, StorageError
from sparsefeat.io.problems import Problem
from sparsefeat.shards.directory import RunDirectory, make_manifest_error, read_manifest
from sparsefeat.shards.encoding import ManifestEntry
from sparsefeat.shards.shard_file import ShardData, read_arrays, read_shard, require_condition
from sparsefeat.shards.step_passes import DroppedRow
from sparsefeat.storage import load

STAGES_FILE, MODEL_FILE, SHIFT_FILE = "stages.model", "untrained.model", "shift.npz"
# A model file stores 8 bytes for each.
_MAX_DIGESTS = 10_000_000


@dataclass(frozen=True, repr=False)
class Shard:
    """Consecutive rows of a corpus.

    Attributes
    ----------
    X : csr_array
        The features; after `Center`, an operator.
    ids : array of str
    labels : array or None
        Strings or lists of strings with None for a row without a label, or numbers with NaN.
    labelled : array of bool
    """

    contents: ShardData
    is_class_dependent: bool

    @property
    def X(self) -> Any:
        return _export_matrix(self.contents.matrix, self.is_class_dependent)

    @property
    def ids(self) -> Array:
        return np.array(self.contents.ids.to_pylist(), object)

    @property
    def labels(self) -> Array | None:
        return (
            None
            if (target := self.contents.labels) is None
            else target.labels.astype(object if target.has_strings else float)
        )

    @property
    def labelled(self) -> Array:
        labels = self.contents.labels
        return np.zeros(len(self), bool) if labels is None else labels.is_labeled

    def __len__(self) -> int:
        return len(self.contents.ids)

    def __repr__(self) -> str:
        return f"<Shard of {len(self):,} rows>"


class LabelSummary(NamedTuple):
    """`class_counts` is empty for numeric labels, and the id is "" if every row has a label.

    `digests` are those of the labeled rows, sorted; None if the shards have none or too many.
    """

    class_counts: Counter[str]
    is_numeric: bool
    first_unlabeled_id: str
    digests: Array | None


class Shards(Sequence[Shard]):
    """A featurized corpus on disk: a sequence of `Shard`, each read and checked on access.

    Attributes
    ----------
    directory : Path
    shape : (int, int)
        The rows and columns of all shards together.
    n_values, n_unlabelled : int
        The stored values, and the rows without a label.
    pipeline : Pipeline or Featurizer
        The fitted stages, which turn new records into the same columns.
    model : estimator or None
        The untrained model that the pipeline ended in.
    problems : list of Problem
        What the readers skipped, repaired or inferred.
    dropped : list of (id, step, reason)
        The training rows that filters dropped.
    """

    def __init__(self, directory: Path, manifest: dict[str, Any]) -> None:
        self.directory, self._run_directory = directory, RunDirectory(directory, manifest["run"])
        self._manifest, self._fingerprint = manifest, manifest["stamp"]
        self._entries = [ManifestEntry(**entry) for entry in manifest["shards"]]
        self._dtype = np.dtype({"float32": np.float32, "float64": np.float64}[manifest["dtype"]])
        self._class_dependent = bool(manifest["class_dependent"])
        self._centered = bool(manifest["centered"])
        names = [entry.file for entry in self._entries]
        pattern = re.escape(self._run_directory.get_path("").name) + r"\d+-\d+\.npz"
        require_condition(
            all(re.fullmatch(pattern, name) for name in names), "a shard's file name is invalid"
        )
        require_condition(len(set(names)) == len(names), "it lists a shard twice")
        counts = [manifest["columns"], *(n for entry in self._entries for n in entry[1:])]
        require_condition(
            all(type(n) is int and n >= 0 for n in counts), "a count is not a non-negative integer"
        )
        require_condition(manifest["columns"] <= limits.MATRIX_COLUMNS, "it has too many columns")
        self.shape = manifest["rows"], manifest["columns"]
        require_condition(
            self.shape[0] == sum(e.rows for e in self._entries), "its rows do not add up"
        )
        self.n_values = sum(entry.values for entry in self._entries)
        self.n_unlabelled = sum(entry.rows - entry.labelled for entry in self._entries)
        self.problems = [Problem(*problem) for problem in manifest["problems"]]
        self.dropped = [DroppedRow(*row) for row in manifest["dropped"]]
        self._class_converters: tuple[Callable[[str], str], ...] = ()

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Shard]:
        return map(self._read, self._entries)

    def __getitem__(self, index: Any) -> Any:
        selection = self._entries[index]
        return (
            list(map(self._read, selection))
            if isinstance(selection, list)
            else self._read(selection)
        )

    def __repr__(self) -> str:
        return f"<{len(self):,} shards of {self.shape[0]:,} rows by {self.shape[1]:,} columns>"

    def stack(self) -> Any:
        """Return all rows as one matrix, which takes 8 bytes of memory per stored value."""
        n_rows, n_columns = self.shape
        index_dtype = choose_index_dtype(self.n_values, n_columns)
        try:
            stacked = Matrix(
                np.zeros(n_rows + 1, index_dtype),
                np.empty(self.n_values, index_dtype),
                np.empty(self.n_values, self._dtype),
                n_columns,
                shift=self._shift,
                shift_rows=np.empty(n_rows) if self._centered else None,
            )
        except (MemoryError, ValueError) as error:
            raise StorageError(
                f"The {self.n_values:,} values in {self.directory} do not fit in memory. "
                "Iterate over the shards instead."
            ) from error
        row = start = 0
        for shard in self:
            matrix = shard.contents.matrix
            end, stop = row + len(shard), start + matrix.data.size
            stacked.indptr[row : end + 1] = matrix.indptr.astype(index_dtype) + start
            stacked.indices[start:stop], stacked.data[start:stop] = matrix.indices, matrix.data
            if stacked.shift_rows is not None:
                stacked.shift_rows[row:end] = matrix.shift_rows
            row, start = end, stop
        return _export_matrix(stacked, self._class_dependent)

    @property
    def ids(self) -> Array:
        """Every row's id, in the order of `stack`."""
        return np.concatenate([np.zeros(0, object), *(shard.ids for shard in self)])

    @property
    def labels(self) -> Array | None:
        """Every row's label, in the order of `stack`; None if the input has no labels."""
        arrays = [labels for shard in self if (labels := shard.labels) is not None]
        return np.concatenate(arrays) if arrays else None

    @cached_property
    def has_label_sets(self) -> bool:
        """Whether each row has a set of labels."""
        labels = self[0].contents.labels if self else None
        return labels is not None and labels.kind == "multi-label"

    def count_labels(self) -> LabelSummary:
        """Count the rows of each class, in one pass over the shards."""
        counts, is_numeric, first_unlabeled_id = Counter[str](), False, ""
        labeled_count, digests = self.shape[0] - self.n_unlabelled, [np.zeros(0, np.uint64)]
        for shard in self:
            if shard.contents.digests is not None and labeled_count <= _MAX_DIGESTS:
                digests.append(shard.contents.digests[shard.labelled])
            if not (first_unlabeled_id or shard.labelled.all()):
                first_unlabeled_id = shard.ids[shard.labelled.argmin()]
            if (target := shard.contents.labels) is not None:
                is_numeric = not target.has_strings
                if target.classes is not None:
                    names, sizes = target.classes.tolist(), target.class_counts.tolist()
                    counts.update(dict(zip(names, sizes, strict=True)))
        sorted_digests = np.sort(np.concatenate(digests)) if len(digests) > 1 else None
        return LabelSummary(counts, is_numeric, first_unlabeled_id, sorted_digests)

    def map_classes(self, convert: Callable[[str], str]) -> Self:
        """Return a view with renamed string classes; those that get one name are merged."""
        view = copy.copy(self)
        view._class_converters += (convert,)
        return view

    @cached_property
    def pipeline(self) -> Any:
        return self._load_estimator("stages", STAGES_FILE)

    @cached_property
    def model(self) -> Any:
        return self._load_estimator("model", MODEL_FILE) if self._manifest.get("model") else None

    def _load_estimator(self, key: str, name: str) -> Any:
        if isinstance(cause := self._manifest.get(key), str):
            raise StorageError(
                f"The {key} of {self.directory} could not be stored; only the return value "
                f"of featurize_corpus has it. {cause}"
            )
        return load(self._run_directory.get_path(name))

    @cached_property
    def _shift(self) -> Array | None:
        if not self._centered:
            return None
        with read_arrays(self._run_directory.get_path(SHIFT_FILE), self._fingerprint) as arrays:
            shift = arrays["shift"]
            require_condition(
                shift.shape == self.shape[1:] and shift.dtype == np.float64, "its shape is invalid"
            )
            return shift

    def _read(self, entry: ManifestEntry) -> Shard:
        path = self.directory / entry.file
        contents = read_shard(path, self._fingerprint)
        matrix = contents.matrix
        actual = matrix.n_columns, matrix.data.dtype, matrix.shift_rows is not None, contents.keys
        expected = self.shape[1], self._dtype, self._centered, None
        if ManifestEntry.from_shard(path, contents) != entry or actual != expected:
            raise make_manifest_error(self.directory, f"it does not describe {entry.file}")
        labels = contents.labels
        for convert in self._class_converters:
            labels = None if labels is None else labels.map_classes(convert)
        contents = replace(contents, matrix=replace(matrix, shift=self._shift), labels=labels)
        return Shard(contents, self._class_dependent)


def load_shards(directory: str | os.PathLike[str]) -> Shards:
    """Open a directory that `featurize_corpus` has finished. No shard is read yet.

    A directory that is unfinished, damaged or of a newer format raises `StorageError`.

    Parameters
    ----------
    directory : str or path
        The output directory of `featurize_corpus`.

    Examples
    --------
    >>> import pathlib, tempfile, sparsefeat as sf
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     texts = pathlib.Path(directory, "texts.csv")
    ...     _ = texts.write_text("label,text\\nspam,Cheap pills\\nham,Lunch?\\n")
    ...     _ = sf.featurize_corpus(texts, sf.Featurizer(), f"{directory}/shards")
    ...     for shard in sf.load_shards(f"{directory}/shards"):
    ...         print(shard.X.shape, shard.ids.tolist(), shard.labels.tolist())
    (2, 1048576) ['texts.csv:1', 'texts.csv:2'] ['spam', 'ham']
    """
    path = Path(directory).absolute()
    manifest = read_manifest(path)
    if manifest.get("complete") is not True:
        raise StorageError(
            f"{path} is unfinished: its run is in progress or was interrupted. Featurize into "
            "it again with the same recipe and input to resume from the finished shards."
        )
    try:
        return Shards(path, manifest)
    except (LookupError, TypeError, ValueError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise make_manifest_error(path, cause) from error


def _export_matrix(matrix: Matrix, class_dependent: bool) -> Any:
    if class_dependent:
        raise SpecError(
            "The template of these shards depends on the class, which a plain matrix cannot "
            "express. Pass them to sf.train_on_shards."
        )
    return convert_output(matrix)

"""The template for a column of dense vectors."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.spans import Spans
from sparsefeat.errors import InputError, LimitError, SpecError
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.frames import read_frames
from sparsefeat.templates.registry import register
from sparsefeat.templates.tables import Measurement, build_vocabulary_spans


@register("Vector")
@dataclass(frozen=True, repr=False)
class Vector(Measurement):
    """One numeric feature for each component of a fixed-length list, such as an embedding.

    `fit` stores the length, and other lengths are then rejected. A missing or empty list gives a
    `missing` indicator.

    Parameters
    ----------
    field : str
        A field of lists of numbers, or a 2-D array.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Featurizer(sf.Vector("embedding")).features({"embedding": [0.5, -2]})
    {'embedding[0]': 0.5, 'embedding[1]': -2.0}
    """

    prefix = "VECTOR"
    requires_fit = False

    # 0 if all training vectors were missing.
    learned_length: int | None = dataclasses.field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        length = self.learned_length
        if length is not None and not (isinstance(length, int) and length >= 0):
            raise SpecError(f"Vector: learned_length must be a count, got {length!r}.")
        self._check_length_limit(length or 0)

    @property
    def learns(self) -> bool:
        return self.learned_length is None

    def fit(self, batch: Batch) -> Vector:
        return replace(self, learned_length=self._read_vectors(batch).shape[1])

    def vocabulary(self) -> Sequence[str] | None:
        return _list_components(self.learned_length) if self.learned_length else None

    def measure(self, batch: Batch) -> Array:
        """Return one component of each row, which is NaN only if the vector is missing."""
        vectors = self._read_vectors(batch)
        if vectors.size and not np.isnan(vectors[:, 0]).any():
            return vectors[:, 0]
        return np.asarray(np.fmax.reduce(vectors, axis=1, initial=np.nan))

    def emit(self, batch: Batch) -> Spans:
        vectors = self._read_vectors(batch)
        length = self.learned_length or vectors.shape[1]
        if not vectors.shape[1]:
            vectors = np.full((batch.n_rows, length), np.nan)
        self._require_one_length({length, vectors.shape[1]})
        picks = np.tile(np.arange(length), batch.n_rows)
        offsets = np.arange(batch.n_rows + 1) * length
        names = build_vocabulary_spans(*_list_components(length))
        return names.with_entries(picks, offsets, vectors.ravel())

    def display(self, value: str) -> str:
        return f"{self.field}[{value}]" if value else self.field

    def _read_vectors(self, batch: Batch) -> Array:
        """Return one row for each record, with NaN if missing; no columns if all are missing."""
        return batch.compute_once(("vectors", self.field), lambda: self._stack_frames(batch))

    def _stack_frames(self, batch: Batch) -> Array:
        frame_batches = list(read_frames(self.field, batch))
        sizes = np.concatenate([sizes for _, sizes in frame_batches])
        if sizes.max(initial=0) > 1:
            raise InputError(
                f"The field {self.field!r} must hold one vector per record, got a sequence of "
                f"{sizes.max()}. Use VQ for sequences."
            )
        lengths = {frames.shape[1] for frames, _ in frame_batches} - {0}
        self._require_one_length(lengths)
        self._check_length_limit(length := max(lengths, default=0))
        if frame_batches[0].frames.shape == (batch.n_rows, length):
            vectors = frame_batches[0].frames.astype(np.float64, order="C")
        else:
            vectors = np.full((batch.n_rows, length), np.nan)
            rows = np.flatnonzero(sizes)
            for frames, _ in frame_batches:
                if frames.size:
                    vectors[rows[: len(frames)]] = frames
                rows = rows[len(frames) :]
        if np.isinf(vectors).any():
            raise InputError(f"The field {self.field!r} holds an infinity. Use None if missing.")
        return vectors

    def _require_one_length(self, lengths: set[int]) -> None:
        if len(lengths) > 1:
            raise InputError(
                f"The vectors of {self.field!r} must have one length, in training and afterward, "
                f"got the lengths {min(lengths)} and {max(lengths)}."
            )

    def _check_length_limit(self, length: int) -> None:
        if length > limits.VECTOR_LENGTH:
            raise LimitError(
                f"The vectors of {self.field!r} have {length:,} components, and the limit is "
                f"{limits.VECTOR_LENGTH:,}."
            )


def _list_components(length: int) -> list[str]:
    return list(map(str, range(length)))

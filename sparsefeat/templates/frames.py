"""A record's vectors: from a field, from several numeric fields, or from a plugin."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sparsefeat.arrays import Array, ArrowArray
from sparsefeat.data.dataframes import is_arrow
from sparsefeat.errors import InputError, SpecError
from sparsefeat.templates.base import Template
from sparsefeat.templates.batch import Batch, convert_arrow_numbers
from sparsefeat.templates.calls import FunctionTemplate

# Frames are many times larger than their cluster indices, so they are processed in batches.
_MAX_BATCH_CELLS = 2**20
# One frame of unknown dimension.
_MISSING_FRAME = np.empty((1, 0))


class FrameBatch(NamedTuple):
    """Frames, one per row, and each record's count. A missing frame is NaN; all missing, empty."""

    frames: Array
    sizes: Array


@dataclass(frozen=True, repr=False)
class FramesFunction(FunctionTemplate):
    """The vectors that a function gives for each record. They become features through `VQ`."""

    def expand(self) -> Template:
        raise SpecError(f"{self!r} gives vectors, not features. Write VQ({self!r}).")


def read_frames(
    source: FramesFunction | str | tuple[str, ...], batch: Batch
) -> Iterator[FrameBatch]:
    """Yield the frames of all rows, in order."""
    if isinstance(source, FramesFunction):
        yield from _batch_frames(source.iter_results(batch, _convert_frames), source)
    elif not isinstance(source, str):
        yield _read_numpy(np.column_stack([batch.numbers(field) for field in source]), source)
    else:
        column = batch.column(source)
        if isinstance(column, np.ndarray):
            yield _read_numpy(column, source)
        elif is_arrow(column) and (frame_batch := _read_arrow(column)):
            yield frame_batch
        else:
            yield from _read_cells(batch.objects(source), source)


def _read_cells(cells: list[Any], field: str) -> Iterator[FrameBatch]:
    try:
        yield from _batch_frames(map(_convert_frames, cells), field)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise _build_vector_error(field, error) from None


def _read_numpy(array: Array, source: object) -> FrameBatch:
    if array.ndim > 3:
        raise _build_vector_error(source, f"a record has {array.ndim - 1} axes")
    per_record = array.shape[1] if array.ndim == 3 else 1
    dimension = array.shape[-1] if array.ndim > 1 else 1
    frames = array.reshape(len(array) * per_record, dimension)
    return FrameBatch(convert_to_floats(frames), np.full(len(array), per_record))


def _read_arrow(array: ArrowArray) -> FrameBatch | None:
    """Return lists of numbers, or lists of such lists, without a Python object for each.

    Return None for ragged input, which `_read_cells` then converts or rejects.
    """
    import pyarrow as pa

    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    levels: list[Array] = []
    while isinstance(array.type, lists) and len(levels) < 2:
        levels.append(convert_arrow_numbers(array.value_lengths()))
        array = array.flatten()
    is_numeric = pa.types.is_floating(array.type) or pa.types.is_integer(array.type)
    if not (levels and len(array) and is_numeric):
        return None
    dimensions, present = levels[-1], ~np.isnan(levels[-1])
    dimension = int(dimensions[present][0])
    if (dimensions[present] != dimension).any() or (len(levels) == 2 and not present.all()):
        return None
    values = convert_to_floats(convert_arrow_numbers(array))
    sizes = levels[0] if len(levels) == 2 else np.ones(dimensions.size)
    if (absent := np.isnan(sizes)).any():
        present = np.insert(present, np.nancumsum(sizes)[absent].astype(np.intp), False)
    frames = values.reshape(-1, dimension)
    if not present.all():
        frames = np.full((present.size, dimension), np.nan, values.dtype)
        frames[present] = values.reshape(-1, dimension)
    return FrameBatch(frames, np.nan_to_num(sizes, nan=1).astype(np.int64))


def convert_to_floats(array: Array) -> Array:
    return array if array.dtype == np.float32 else array.astype(np.float64, copy=False)


def _convert_frames(cell: Any) -> Array:
    if cell is None:
        return _MISSING_FRAME
    if isinstance(cell, str | bytes):
        raise TypeError(f"got the text {cell!r:.40}")
    frames = np.asarray(cell, object if _has_missing_frames(cell) else None)
    if frames.dtype == object and frames.ndim == 1:
        # pandas holds a sequence of frames as an array of arrays.
        example = next((item for item in cell if item is not None), None)
        if example is None:
            return _MISSING_FRAME[: len(cell)]
        missing_frame = np.full(np.shape(example), np.nan)
        frames = np.array([missing_frame if item is None else item for item in cell])
    if frames.ndim > 2 or frames.dtype.kind == "c":
        raise ValueError(
            f"frames are real numbers in up to 2 axes, got {frames.dtype}{frames.shape}"
        )
    # A copy, because a plugin may fill the same array again for the next record.
    frames = np.array(convert_to_floats(frames), ndmin=2)
    return frames if frames.size else _MISSING_FRAME[:0]


def _has_missing_frames(cell: object) -> bool:
    """Whether a list of frames has None in place of one, which NumPy cannot stack."""
    if not isinstance(cell, list) or not cell or isinstance(cell[0], int | float):
        return False
    return any(item is None for item in cell)


def _batch_frames(records: Iterable[Array], source: object) -> Iterator[FrameBatch]:
    pending: list[Array] = []
    cell_count = 0
    for frames in records:
        pending.append(frames)
        cell_count += frames.size
        if cell_count >= _MAX_BATCH_CELLS:
            yield _concatenate_frames(pending, source)
            pending, cell_count = [], 0
    yield _concatenate_frames(pending, source)


def _concatenate_frames(records: list[Array], source: object) -> FrameBatch:
    sizes = np.fromiter(map(len, records), np.int64, len(records))
    dimensions = {frames.shape[1] for frames in records} - {0}
    if not dimensions:
        return FrameBatch(np.empty((sizes.sum(), 0)), sizes)
    require_same_dimension(dimensions, source)
    missing_frame = np.full((1, *dimensions), np.nan, np.float32)
    filled = [frames if frames.size else missing_frame[: len(frames)] for frames in records]
    return FrameBatch(np.concatenate(filled), sizes)


def require_same_dimension(dimensions: set[int], source: object) -> None:
    if len(dimensions) > 1:
        raise InputError(
            f"The vectors of {source!r} must be as long as each other and as the codebook's, got "
            f"the lengths {min(dimensions)} and {max(dimensions)}. A sequence of numbers is "
            "written as frames of length 1."
        )


def _build_vector_error(field: object, cause: object) -> InputError:
    return InputError(
        f"The field {field!r} must hold a vector, or a sequence of equally long vectors, for each "
        f"record ({cause}). Sound and images need a frames plugin."
    )

"""What an atom yields: each row's strings, as spans of one buffer."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from sparsefeat.arrays import Array, ArrowArray
from sparsefeat.data.dataframes import is_arrow
from sparsefeat.data.strings import PADDING, StringBuffer, compute_offsets, get_validity_mask
from sparsefeat.errors import InputError, LimitError
from sparsefeat.kernels.spans import pack_spans

# Positions in a buffer are 32 bits wide.
MAX_BUFFER_BYTES = 2**32 - 2 * PADDING


@dataclass(slots=True)
class Spans:
    """The strings of a batch of rows. Make one with `from_lists` or `from_picks`.

    Parameters
    ----------
    text, starts, ends : arrays
        String `s` is the UTF-8 bytes `text[starts[s] : ends[s]]`.
    offsets : array
        Row `r` has the entries from `offsets[r]` up to `offsets[r + 1]`.
    picks : array, optional
        Entry `e` is string `picks[e]`; by default, string `e`.
    values : array, optional
        The value of each entry; by default, 1.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> spans = sf.Spans.from_lists([["cheap", "pills"], [], ["lunch"]])
    >>> spans.offsets.tolist()
    [0, 2, 2, 3]
    """

    text: Array
    starts: Array
    ends: Array
    offsets: Array
    picks: Array | None = None
    values: Array | None = None

    @classmethod
    def from_packed(cls, packed: StringBuffer, offsets: Array) -> Spans:
        check_buffer_size(packed.text.size)
        boundaries = packed.offsets.astype(np.uint32)
        return cls(packed.text, boundaries[:-1], boundaries[1:], offsets)

    @classmethod
    def from_lists(cls, rows: Any, values: Any = None) -> Spans:
        """Take each row's strings from a list of lists, or an Arrow array of lists.

        `values`, if given, holds one number for each string, row after row.
        """
        if is_arrow(rows):
            packed = StringBuffer.from_arrow(rows.flatten())
            spans = cls.from_packed(packed, _compute_list_offsets(rows))
        else:
            sizes = np.fromiter(map(len, rows), np.int64, len(rows))
            packed = StringBuffer.from_strings(list(chain.from_iterable(rows)))
            spans = cls.from_packed(packed, compute_offsets(sizes))
        spans.values = None if values is None else np.array(values, np.float64)
        return spans

    @classmethod
    def from_picks(
        cls, names: Iterable[str], picks: Any, offsets: Any = None, values: Any = None
    ) -> Spans:
        """Take entries as positions in `names`: one a row, unless `offsets` says otherwise."""
        picks = np.asarray(picks, np.intp)
        offsets = np.arange(picks.size + 1) if offsets is None else np.array(offsets, np.int64)
        values = None if values is None else np.array(values, np.float64)
        packed = StringBuffer.from_strings(list(names))
        return cls.from_packed(packed, offsets).with_entries(picks, offsets, values)

    def with_entries(self, picks: Array, offsets: Array, values: Array | None = None) -> Spans:
        """Return other entries of the same strings. Nothing is copied or converted."""
        return Spans(self.text, self.starts, self.ends, offsets, picks, values)

    def expand_to_entries(self, per_string: Array) -> Array:
        return per_string if self.picks is None else per_string[self.picks]

    def drop_empty(self) -> Spans:
        """Drop the entries whose string is empty."""
        is_nonempty = self.ends > self.starts
        return self if is_nonempty.all() else self.filter_strings(is_nonempty)

    def filter_strings(self, string_mask: Array) -> Spans:
        """Keep the entries whose string is true in `string_mask`."""
        mask = self.expand_to_entries(string_mask)
        kept = np.flatnonzero(mask)
        values = None if self.values is None else self.values[kept]
        # Binary search is faster only for long rows.
        long_rows = 16 * self.offsets.size < mask.size
        offsets = (
            kept.searchsorted(self.offsets) if long_rows else compute_offsets(mask)[self.offsets]
        )
        if self.picks is None:
            return Spans(self.text, self.starts[kept], self.ends[kept], offsets, None, values)
        return self.with_entries(self.picks[kept], offsets, values)

    def pack_strings(self) -> StringBuffer:
        """Return the strings (not the entries), end to end."""
        offsets = compute_offsets(self.ends - self.starts)
        text = np.empty(offsets[-1] + PADDING, np.uint8)
        pack_spans(self.text, self.starts, self.ends, text)
        return StringBuffer(text, offsets)

    def check(self, n_rows: int, owner: object) -> None:
        """Reject a plugin's spans if they would cause an out-of-bounds access in a kernel."""
        arrays: list[tuple[Array | None, type]]
        arrays = [(self.text, np.uint8), (self.starts, np.uint32), (self.ends, np.uint32)]
        arrays += [(self.offsets, np.int64), (self.picks, np.intp), (self.values, np.float64)]
        entries = self.starts if self.picks is None else self.picks
        if not all(array is None or _is_contiguous_vector(array, dtype) for array, dtype in arrays):
            problem = "arrays of the wrong type or shape; use Spans.from_lists or Spans.from_picks"
        elif self.offsets.size != n_rows + 1:
            problem = f"{self.offsets.size - 1} rows for {n_rows} records"
        elif self.offsets[0] or self.offsets[-1] != entries.size or _has_decrease(self.offsets):
            problem = f"offsets that do not rise from 0 to its {entries.size} entries"
        elif self.starts.size != self.ends.size or (self.starts > self.ends).any():
            problem = "spans that end before they start"
        elif int(self.ends.max(initial=0)) + PADDING > self.text.size:
            problem = "spans outside their text"
        elif self.picks is not None and ((entries < 0) | (entries >= self.starts.size)).any():
            problem = f"picks outside its {self.starts.size} names"
        elif self.values is not None and self.values.size != entries.size:
            problem = f"{self.values.size} values for {entries.size} names"
        elif self.values is not None and not np.isfinite(self.values).all():
            problem = "a value that is NaN or infinite"
        else:
            return
        raise InputError(f"{owner!r} gave {problem}.")


def check_buffer_size(size: int) -> None:
    if size > MAX_BUFFER_BYTES:
        raise LimitError(
            f"A record's features take {size:,} bytes as strings, and the limit is "
            f"{MAX_BUFFER_BYTES:,}. Split long texts, or use shorter n-grams."
        )


def _compute_list_offsets(rows: ArrowArray) -> Array:
    import pyarrow as pa

    rows = rows.cast(pa.large_list(rows.type.value_type))
    ends = np.frombuffer(rows.buffers()[1] or bytes(8), np.int64)
    sizes = np.diff(ends[rows.offset : rows.offset + len(rows) + 1])
    return compute_offsets(sizes * get_validity_mask(rows) if rows.null_count else sizes)


def _is_contiguous_vector(array: object, dtype: type) -> bool:
    if not isinstance(array, np.ndarray):
        return False
    return bool(array.dtype == dtype and array.ndim == 1 and array.flags.c_contiguous)


def _has_decrease(offsets: Array) -> bool:
    return bool((offsets[1:] < offsets[:-1]).any())

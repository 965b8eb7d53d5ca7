"""Readers that yield one row per line: plain text, fastText and line-aligned parallel files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.data.arrow import (
    from_strings,
    get_utf8_buffers,
    pack_boolean_array,
    repeat_string,
    unpack_boolean_array,
    wrap_numpy_array,
    wrap_utf8_buffer,
)
from sparsefeat.errors import InputError
from sparsefeat.io.filesystem.files import InputFile, open_file
from sparsefeat.io.formats.text_reader import TextChunk, TextReader, count_newlines
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import BLOCK_BYTES, Reader, RowBlock, list_path_columns

LABEL_PREFIX = "__label__"
_LABEL = re.compile(rf"(?<!\S){LABEL_PREFIX}(\S*)\s*", re.ASCII)


@dataclass(frozen=True, kw_only=True)
class LineReader(TextReader):
    """A blank line is an empty row, so that rows stay aligned. Trailing ones are dropped."""

    kind: ClassVar[str] = "text"

    @property
    def columns(self) -> tuple[str, ...]:
        return ("text", *list_path_columns([self.file]))

    def build_block(self, chunk: TextChunk, log: ReadLog) -> RowBlock:
        lines = _split_lines(chunk.data, drop_trailing=chunk.is_last)
        values = {"label": self.file.label, "user": self.file.user}
        columns = {key: repeat_string(text, len(lines)) for key, text in values.items() if text}
        columns |= self._parse_fields(lines, chunk)
        return RowBlock(self.file, columns, len(lines), get_line=chunk.first_line.__add__)

    def count_rows(self, chunk: TextChunk) -> int:
        return count_newlines(chunk.data)

    def _parse_fields(self, lines: pa.Array, chunk: TextChunk) -> dict[str, pa.Array]:
        return {"text": lines}


@dataclass(frozen=True, kw_only=True)
class FastTextReader(LineReader):
    """`label` is a list column if a line has several labels, which schema inference finds out."""

    has_dynamic_columns: ClassVar[bool] = True

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(["text", "label", *super().columns]))

    def _parse_fields(self, lines: pa.Array, chunk: TextChunk) -> dict[str, pa.Array]:
        has_one_label_per_line = chunk.data.count(LABEL_PREFIX.encode()) == len(lines)
        if (
            has_one_label_per_line
            and unpack_boolean_array(pc.starts_with(lines, LABEL_PREFIX)).all()
        ):
            labels_and_texts = pc.ascii_split_whitespace(lines, max_splits=1).flatten()
            if len(labels_and_texts) == 2 * len(lines):
                label_indices = np.arange(0, len(labels_and_texts), 2)
                labels = labels_and_texts.take(wrap_numpy_array(label_indices))
                return {
                    "text": labels_and_texts.take(wrap_numpy_array(label_indices + 1)),
                    "label": pc.binary_replace_slice(labels, 0, len(LABEL_PREFIX), ""),
                }
        texts, labels, offsets = [], list[str](), [0]
        for line in lines.to_pylist():
            segments = _LABEL.split(line)
            texts.append("".join(segments[::2]).strip(" \t\v\f"))
            labels += dict.fromkeys(segments[1::2])
            offsets.append(len(labels))
        bounds, column = np.array(offsets, np.int32), from_strings(labels)
        counts = np.diff(bounds)
        if counts.max(initial=0) > 1:
            is_missing = pack_boolean_array(counts == 0)
            column = pa.ListArray.from_arrays(wrap_numpy_array(bounds), column, mask=is_missing)
        else:
            column = column.take(wrap_numpy_array(bounds[:-1], counts > 0))
        return {"text": from_strings(texts), "label": column}


@dataclass(frozen=True)
class LineAlignedReader(Reader):
    """Line-aligned files, one per column."""

    kind: ClassVar[str] = "text"

    names: tuple[str, ...]
    readers: tuple[LineReader, ...]

    @property
    def files(self) -> Sequence[InputFile]:
        return [reader.file for reader in self.readers]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.names

    @property
    def size(self) -> int:
        return sum(reader.size for reader in self.readers)

    def iter_blocks(self, log: ReadLog) -> Iterator[RowBlock]:
        cursors = [_LineCursor(reader, log) for reader in self.readers]
        row = self.readers[0].first_row
        while any(ready := [cursor.fill_buffer() for cursor in cursors]):
            # An exhausted file can still supply its trailing blank lines.
            pairs = zip(ready, cursors, strict=True)
            count = min(line_count or cursor.trailing_blanks for line_count, cursor in pairs)
            if not count:
                totals = ", ".join(
                    f"{reader.file} has {row - 1 + cursor.count_remaining():,}"
                    for reader, cursor in zip(self.readers, cursors, strict=True)
                )
                raise InputError(f"Parallel files need the same number of lines, but {totals}.")
            arrays = [cursor.take_lines(count) for cursor in cursors]
            columns = dict(zip(self.names, arrays, strict=True))
            yield RowBlock(self.first_file, columns, count, row, get_line=row.__add__)
            row += count

    def split_by_size(self, target_bytes: int) -> Sequence[Reader]:
        if not all(reader.is_splittable for reader in self.readers):
            return [self]
        first_file_bytes = target_bytes * self.readers[0].size // max(self.size, 1) + 1
        ranges = self.readers[0].split_by_size(first_file_bytes)
        lines = [reader.first_line for reader in ranges[1:]]
        offsets = [_find_line_offsets(reader, lines) for reader in self.readers]
        subreaders, remainder = [], self.readers
        # Splitting stops at the shortest file; the last reader then reports the mismatch.
        for line, *starts in zip(lines, *offsets, strict=False):
            pairs = list(zip(remainder, starts, strict=True))
            readers = tuple(replace(reader, stop=offset) for reader, offset in pairs)
            subreaders.append(replace(self, readers=readers))
            remainder = tuple(
                replace(reader, start=offset, first_line=line, first_row=line)
                for reader, offset in pairs
            )
        return [*subreaders, replace(self, readers=remainder)]


class _LineCursor:
    """The lines of one file that have not been paired yet."""

    def __init__(self, reader: LineReader, log: ReadLog) -> None:
        self._chunks = reader.iter_chunks(log)
        self._lines = pa.nulls(0, pa.string())
        self.trailing_blanks = 0

    def fill_buffer(self) -> int:
        """Return how many lines are ready, which is 0 only at the end."""
        while not len(self._lines) and (chunk := next(self._chunks, None)):
            self._lines = _split_lines(chunk.data)
            if chunk.is_last:
                line_count = len(_split_lines(chunk.data, drop_trailing=True))
                self.trailing_blanks = len(self._lines) - line_count + chunk.omitted_lines
                self._lines = self._lines[:line_count]
        return len(self._lines)

    def take_lines(self, count: int) -> pa.Array:
        if not len(self._lines):
            self.trailing_blanks -= count
            return repeat_string("", count)
        taken, self._lines = self._lines[:count], self._lines[count:]
        return taken

    def count_remaining(self) -> int:
        count = 0
        while self.fill_buffer():
            count += len(self.take_lines(len(self._lines)))
        return count


def _split_lines(data: bytes, drop_trailing: bool = False) -> pa.Array:
    ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n")) + 1
    last_end = [len(data)] if data and not data.endswith(b"\n") else []
    offsets = np.concatenate([[0], ends, last_end])
    lines = pc.ascii_trim_whitespace(wrap_utf8_buffer(data, offsets))
    if not drop_trailing:
        return lines
    is_nonblank = np.diff(get_utf8_buffers(lines)[1]) > 0
    return lines[: np.flatnonzero(is_nonblank).max(initial=-1) + 1]


def _find_line_offsets(reader: LineReader, lines: Sequence[int]) -> list[int]:
    """Return the offsets of the lines with these increasing numbers, up to the end of the file."""
    offsets: list[int] = []
    # The index of the newline before each line, relative to the current buffer.
    indices = np.array(lines, np.int64) - 2
    with open_file(reader.file) as stream:
        while len(offsets) < len(lines) and (data := stream.read(BLOCK_BYTES)):
            ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
            in_buffer = indices[(indices >= 0) & (indices < len(ends))]
            offsets += (ends[in_buffer] + 1 + stream.tell() - len(data)).tolist()
            indices -= len(ends)
    return offsets

"""Reading a byte range of a text file as chunks of complete records, in UTF-8 with LF."""

import codecs
import io
import re
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from sparsefeat import limits
from sparsefeat.data.arrow import wrap_utf8_buffer
from sparsefeat.data.strings import PADDING
from sparsefeat.errors import InputError, LimitError
from sparsefeat.io.charsets import decode_text, detect_codec, find_bom_codec, is_utf8
from sparsefeat.io.filesystem.files import DecompressedStream, InputFile, is_seekable, open_file
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import BLOCK_BYTES, FileReader, RowBlock
from sparsefeat.kernels.line_ends import copy_normalized_lines, count_byte

HEAD_BYTES = 2**18
# A chunk is bounded by lines as well as bytes, since each row has a fixed cost in memory.
CHUNK_LINES = 2**17
# Longer than any row of a wide table. The head omits the middle of a longer line.
HEAD_LINE_BYTES = 2**24
WHITESPACE = b" \t\n\r\v\f"

_NON_ASCII_LINE = re.compile(rb"[\x80-\xff].*")


class TextEncoding(NamedTuple):
    """The character encoding and the newline convention of a file."""

    codec: str = "utf-8"
    # If false, a lone CR is not a newline: it would misalign parallel files.
    cr_is_newline: bool = False


class FileHead(NamedTuple):
    """The beginning of a text file, transcoded to UTF-8, with several complete lines."""

    data: bytes
    text_encoding: TextEncoding
    is_complete: bool
    # The first bytes as they are stored.
    magic: bytes

    @property
    def text(self) -> str:
        """The complete lines."""
        end = len(self.data) if self.is_complete else self.data.rfind(b"\n") + 1
        return _normalize_newlines(self.data[:end]).decode(errors="replace")


class TextChunk(NamedTuple):
    data: bytes
    first_line: int
    is_last: bool
    offset: int = 0
    # The number of blank lines at the end of the file that `data` omits.
    omitted_lines: int = 0


def read_head(file: InputFile, encoding: str | None, log: ReadLog) -> FileHead:
    with open_file(file) as stream:
        raw, is_complete = _read_first_lines(stream, file)
    codec = find_bom_codec(raw) or encoding or ""
    # Once a file has begun as UTF-8, an invalid line affects only itself: see `_repair_text`.
    prefix = raw[:HEAD_LINE_BYTES]
    line = None if prefix.isascii() else _NON_ASCII_LINE.search(prefix)
    sample = line[0] if line and is_utf8(line[0]) else prefix
    if not codec and (codec := detect_codec(sample)) != "utf-8":
        log.report(file, f"It is not UTF-8 and was read as {codec}; encoding= overrides.")
    data = raw if codec == "utf-8" else raw.decode(codec, "replace").encode(errors="replace")
    lone_cr_count = data.count(b"\r") - data.count(b"\r\n")
    text_encoding = TextEncoding(codec, lone_cr_count > 2 * data.count(b"\n"))
    if text_encoding.cr_is_newline:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return FileHead(data, text_encoding, is_complete, raw[:32])


def _read_first_lines(stream: DecompressedStream, file: InputFile) -> tuple[bytes, bool]:
    """Return at least 8 lines, or fewer long ones, and whether they end the file."""
    blocks, line_count, line_size = list[bytes](), 0, 0
    while line_count < 8 and (line_count < 2 or len(blocks) * HEAD_BYTES < 2 * HEAD_LINE_BYTES):
        block = stream.read(HEAD_BYTES)
        newline_count = block.count(b"\n") + block.count(b"\r")
        line_count += newline_count
        line_size = 0 if newline_count else line_size + len(block)
        if line_size > limits.TEXT_BYTES:
            raise _create_record_limit_error(file, line_count + 1)
        if len(block) < HEAD_BYTES:
            return b"".join([*blocks, block]), True
        if line_size <= HEAD_LINE_BYTES:
            blocks.append(block)
    return b"".join(blocks), False


@dataclass(frozen=True, kw_only=True)
class TextReader(FileReader):
    """The records of a text file between two offsets, which count bytes of UTF-8."""

    text_encoding: TextEncoding
    start: int = 0
    stop: int | None = None
    first_line: int = 1

    @property
    def size(self) -> int:
        # The first range includes the header, so that the sizes sum to the file size.
        begin = self.start if self.first_row > 1 else 0
        return (self.file.size if self.stop is None else self.stop) - begin

    @abstractmethod
    def count_rows(self, chunk: TextChunk) -> int:
        """Return how many rows `iter_blocks` makes of a chunk that is not the last."""

    @abstractmethod
    def build_block(self, chunk: TextChunk, log: ReadLog) -> RowBlock: ...

    def iter_blocks(self, log: ReadLog) -> Iterator[RowBlock]:
        row = self.first_row

        def convert_chunk(chunk: TextChunk) -> RowBlock:
            nonlocal row
            block = self.build_block(chunk, log)
            block.first_row, row = row, row + block.row_count
            return block

        # Unlike a suspended generator, `map` retains no copy of a long record.
        return map(convert_chunk, self.iter_chunks(log))

    def find_last_record(self, data: bytes) -> int:
        """Return where the last record that is not blank begins."""
        blanks = WHITESPACE + codecs.BOM_UTF8
        tail = data[-256:].rstrip(blanks)
        end = max(len(data) - 256, 0) + len(tail) if tail else len(data.rstrip(blanks))
        return data.rfind(b"\n", 0, end) + 1

    def find_record_end(self, data: bytes) -> int:
        """Return where the last complete record ends, which may be blank."""
        return data.rfind(b"\n") + 1

    @property
    def is_splittable(self) -> bool:
        return self.text_encoding == TextEncoding() and is_seekable(self.file)

    def split_by_size(self, target_bytes: int) -> Sequence[Self]:
        if self.size <= target_bytes or not self.is_splittable:
            return [self]
        readers, remainder, row = [], self, self.first_row
        chunk_bytes = min(target_bytes // 8 + 1, BLOCK_BYTES)
        for chunk in self.iter_chunks(ReadLog(), chunk_bytes):
            offset = chunk.offset
            if offset - remainder.start >= target_bytes and row > remainder.first_row:
                readers.append(replace(remainder, stop=offset))
                remainder = replace(self, start=offset, first_line=chunk.first_line, first_row=row)
            if not chunk.is_last:
                row += self.count_rows(chunk)
        return [*readers, remainder]

    def iter_chunks(self, log: ReadLog, chunk_bytes: int = 0) -> Iterator[TextChunk]:
        """Yield the chunks. The last one has the last record that is not blank."""
        chunk_bytes = chunk_bytes or BLOCK_BYTES
        with open_file(self.file) as stream:
            read = self._open_utf8_reader(stream)
            reported_bytes = stream.stored_bytes_read if self.first_row > 1 else 0
            data, offset, line, read_size = b"", self.start, self.first_line, chunk_bytes
            while True:
                remaining = read_size if self.stop is None else self.stop - offset - len(data)
                size = len(data)
                data += read(min(read_size, remaining))
                log.bytes_read += stream.stored_bytes_read - reported_bytes
                reported_bytes = stream.stored_bytes_read
                is_exhausted = len(data) - size < read_size
                is_last = is_exhausted and self.stop is None
                boundary = len(data) if is_exhausted else self.find_last_record(data)
                records, data = data[:boundary], data[boundary:]
                # Chunks leave a queue, so that only the caller references a long record.
                chunks, line = self._split_chunks(records, offset, line, is_last, log)
                del records
                while chunks:
                    yield chunks.popleft()
                offset += boundary
                if is_exhausted:
                    return
                if len(data) > limits.TEXT_BYTES:
                    raise _create_record_limit_error(self.file, line)
                # Doubling keeps the search for the end of one long record linear.
                read_size = max(chunk_bytes, min(len(data), limits.TEXT_BYTES + 1 - len(data)))

    def _split_chunks(
        self, data: bytes, offset: int, line: int, is_last: bool, log: ReadLog
    ) -> tuple[deque[TextChunk], int]:
        """Return the chunks of complete records, and the number of the line after them."""
        chunks = deque[TextChunk]()
        for start, stop in pairwise(self._list_chunk_bounds(data, is_last)):
            chunk = TextChunk(data[start:stop], line, is_last and stop == len(data), offset + start)
            chunk = _omit_trailing_lines(chunk)
            chunks.append(chunk._replace(data=self._repair_text(chunk.data, line, log)))
            line += count_newlines(chunk.data)
        return chunks, line

    def _list_chunk_bounds(self, data: bytes, is_last: bool) -> list[int]:
        """Return offsets that divide complete records into chunks of about `CHUNK_LINES`."""
        bounds, size = [0], BLOCK_BYTES
        if count_newlines(data) <= CHUNK_LINES:
            return [0, len(data)] if data else bounds
        stop = self.find_last_record(data) if is_last else len(data)
        while (start := bounds[-1]) < stop:
            size = min(2 * size, BLOCK_BYTES)
            while count_newlines(data[start : start + size]) > CHUNK_LINES:
                size //= 2
            while not (end := self.find_record_end(data[start : min(start + size, stop)])):
                if start + size >= stop:
                    end = stop - start
                    break
                size *= 2
            bounds.append(start + end)
        return [*bounds, len(data)] if is_last else bounds

    def _open_utf8_reader(self, stream: DecompressedStream) -> Callable[[int], bytes]:
        """Return a function that reads UTF-8 from `start` on."""
        if self.text_encoding == TextEncoding():
            stream.seek(self.start)
            return stream.read
        read = _Transcoder(stream, self.text_encoding).read
        read(self.start)
        return read

    def _repair_text(self, data: bytes, first_line: int, log: ReadLog) -> bytes:
        data = _normalize_newlines(data)
        try:
            wrap_utf8_buffer(data, np.array([0, len(data)])).validate(full=True)
        except pa.ArrowInvalid:
            lines = data.split(b"\n")
            invalid = {index: line for index, line in enumerate(lines) if not is_utf8(line)}
            codec = detect_codec(b"\n".join([*invalid.values(), b""]))
            cause = f"Bytes that are not UTF-8 were read as {codec}; encoding= overrides."
            for index, line in invalid.items():
                lines[index] = decode_text(line, codec, [])[0].encode()
                log.report(self.file, cause, first_line + index)
            return b"\n".join(lines)
        codec = self.text_encoding.codec
        if codec != "utf-8" and (position := data.find("\ufffd".encode())) >= 0:
            cause = f"From this line on, bytes that are not {codec} were replaced."
            log.report_once(self.file, cause, first_line + data.count(b"\n", 0, position))
        return data


class _Transcoder:
    """Reads a stream as UTF-8 with line feeds."""

    def __init__(self, stream: DecompressedStream, text_encoding: TextEncoding) -> None:
        self._stream, self._buffer, self._is_exhausted = stream, bytearray(), False
        # Invalid UTF-8 passes through, so that `_repair_text` handles it as in any other file.
        self._errors = "surrogateescape" if text_encoding.codec == "utf-8" else "replace"
        decoder = codecs.getincrementaldecoder(text_encoding.codec)(self._errors)
        self._decoder = io.IncrementalNewlineDecoder(decoder, text_encoding.cr_is_newline)

    def read(self, size: int) -> bytes:
        while len(self._buffer) < size and not self._is_exhausted:
            raw = self._stream.read(HEAD_BYTES)
            self._is_exhausted = not raw
            text = self._decoder.decode(raw, self._is_exhausted)
            self._buffer += text.encode(errors=self._errors)
        data = bytes(self._buffer[:size])
        del self._buffer[:size]
        return data


def _omit_trailing_lines(chunk: TextChunk) -> TextChunk:
    """Cut a long run of blank lines from the end of the file, and keep their number."""
    if not chunk.is_last or count_newlines(chunk.data) <= CHUNK_LINES:
        return chunk
    stop = chunk.data.find(b"\n", len(chunk.data.rstrip())) + 1 or len(chunk.data)
    is_unterminated = stop < len(chunk.data) and not chunk.data.endswith(b"\n")
    omitted_lines = chunk.data.count(b"\n", stop) + is_unterminated
    return chunk._replace(data=chunk.data[:stop], omitted_lines=omitted_lines)


def count_newlines(data: bytes) -> int:
    return count_byte(np.frombuffer(data, np.uint8), ord("\n"))


def _normalize_newlines(data: bytes) -> bytes:
    """Remove carriage returns and byte-order marks, including those of concatenated files."""
    if b"\r" not in data and codecs.BOM_UTF8[0] not in data:
        return data
    plain = np.empty(len(data) + PADDING, np.uint8)
    return plain[: copy_normalized_lines(np.frombuffer(data, np.uint8), plain)].tobytes()


def _create_record_limit_error(file: InputFile, line: int) -> InputError:
    return LimitError(
        f"{file}, line {line}: The record is longer than {limits.TEXT_BYTES:,} bytes, "
        "which is the limit. Look for missing line breaks or a quote that is never closed."
    )

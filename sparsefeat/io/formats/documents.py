"""Readers that yield one row per text file, mail file or mbox message."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import BinaryIO, ClassVar, cast

from sparsefeat import limits
from sparsefeat.data.arrow import from_strings
from sparsefeat.errors import InputError
from sparsefeat.io.charsets import decode_text, find_bom_codec
from sparsefeat.io.filesystem.files import InputFile, is_seekable, open_file, read_start
from sparsefeat.io.mail import find_skip_reason, parse_mail
from sparsefeat.io.mbox import iter_mbox
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import BLOCK_BYTES, FileReader, Reader, RowBlock, list_path_columns

MAIL_COLUMNS = ("subject", "from", "to", "body", "links", "attachments")

_BLOCK_ROWS = 2**14

# A record's file, its id, its number if the file is an mbox, and its bytes.
type RawDocument = tuple[InputFile, str, int | None, bytes]


def is_binary(head: bytes) -> bool:
    """Distinguish binary data from text, which may contain an occasional NUL."""
    head = head[:1024]
    if b"\0" not in head or find_bom_codec(head) in ("utf-16", "utf-32"):
        return head.startswith(b"%PDF-")
    control_count = len(head) - len(head.translate(None, bytes([*range(9), *range(14, 27)])))
    return control_count > 2 + len(head) // 32


@dataclass(frozen=True, kw_only=True)
class _DocumentReader(Reader):
    kind: ClassVar[str] = "mail"
    is_parsed_in_python: ClassVar[bool] = True

    # The mail headers to read besides the usual fields.
    headers: tuple[str, ...] = ()
    encoding: str | None = None

    @abstractmethod
    def _iter_documents(self, log: ReadLog) -> Iterator[RawDocument]: ...

    @property
    def _fields(self) -> tuple[str, ...]:
        return (*MAIL_COLUMNS, *self.headers)

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self._fields, *list_path_columns(self.files))

    def _parse_document(self, raw: bytes) -> tuple[Sequence[str | None], Sequence[str]]:
        """Return the values of `_fields`, and the problems."""
        mail = parse_mail(raw, self.headers)
        return mail[:6] + mail.extra, mail.problems

    def iter_blocks(self, log: ReadLog) -> Iterator[RowBlock]:
        rows: list[tuple[str | None, ...]] = []
        size = 0
        for file, name, number, raw in self._iter_documents(log):
            values, problems = self._parse_document(raw)
            for cause in problems:
                log.report(file, f"Message {number}: {cause}" if number else cause)
            rows.append((*values, file.label, file.user, name))
            size += len(raw)
            if size >= BLOCK_BYTES or len(rows) == _BLOCK_ROWS:
                yield self._build_block(file, rows)
                rows, size = [], 0
        if rows:
            yield self._build_block(file, rows)

    def _build_block(self, file: InputFile, rows: list[tuple[str | None, ...]]) -> RowBlock:
        names = (*self._fields, "label", "user", "id")
        columns = {
            name: from_strings(list(values))
            for name, values in zip(names, zip(*rows, strict=True), strict=True)
            if name not in ("label", "user") or any(values)
        }
        return RowBlock(file, columns, len(rows))


@dataclass(frozen=True, kw_only=True)
class MailFileReader(_DocumentReader):
    documents: tuple[InputFile, ...]

    @property
    def files(self) -> Sequence[InputFile]:
        return self.documents

    @property
    def size(self) -> int:
        return sum(file.size for file in self.documents)

    def split_by_size(self, target_bytes: int) -> Sequence[Reader]:
        readers, group, size = [], [], 0
        for files in _group_inseparable_files(self.documents):
            group += files
            # Opening a file costs about as much as reading a kilobyte of it.
            size += sum(max(file.size, 1024) for file in files)
            if size >= target_bytes:
                readers.append(replace(self, documents=tuple(group)))
                group, size = [], 0
        return [*readers, replace(self, documents=tuple(group))] if group else readers

    def _iter_documents(self, log: ReadLog) -> Iterator[RawDocument]:
        limit = (limits.MESSAGE_BYTES if self.kind == "mail" else limits.TEXT_BYTES) + 1
        for file in self.documents:
            log.bytes_read += file.size
            try:
                raw = read_start(file, limit)
            except InputError as error:
                cause = str(error).removeprefix(f"{file} ")
                log.report(file, f"The file was skipped, because it {cause}")
                continue
            if is_binary(raw):
                log.report(file, "The file was skipped, because it is not text.")
            else:
                yield file, file.name, None, raw


@dataclass(frozen=True, kw_only=True)
class TextFileReader(MailFileReader):
    kind: ClassVar[str] = "text"

    @property
    def _fields(self) -> tuple[str, ...]:
        return ("text",)

    def _parse_document(self, raw: bytes) -> tuple[Sequence[str | None], Sequence[str]]:
        if len(raw) > limits.TEXT_BYTES:
            return [None], [
                f"The text is larger than {limits.TEXT_BYTES:,} bytes and was not read."
            ]
        problems: list[str] = []
        text, _ = decode_text(raw, self.encoding or "", problems)
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        return [text], problems


@dataclass(frozen=True, kw_only=True)
class MboxReader(_DocumentReader, FileReader):
    """The messages that begin between two offsets."""

    start: int = 0
    stop: int | None = None

    @property
    def size(self) -> int:
        return (self.file.size if self.stop is None else self.stop) - self.start

    def split_by_size(self, target_bytes: int) -> Sequence[Reader]:
        if self.size <= target_bytes or not is_seekable(self.file):
            return [self]
        readers, remainder = [], self
        for number, (offset, _, _) in enumerate(self._iter_messages(), self.first_row):
            if offset - remainder.start >= target_bytes:
                readers.append(replace(remainder, stop=offset))
                remainder = replace(self, start=offset, first_row=number)
        return [*readers, remainder]

    def _iter_documents(self, log: ReadLog) -> Iterator[RawDocument]:
        reported_bytes = self.start
        for number, (_, raw, position) in enumerate(self._iter_messages(), self.first_row):
            position = min(position, self.start + self.size)
            log.bytes_read += position - reported_bytes
            reported_bytes = position
            if reason := find_skip_reason(raw):
                log.report(self.file, f"Message {number}: {reason} and was skipped.")
            else:
                yield self.file, f"{self.file.name}:{number}", number, raw

    def _iter_messages(self) -> Iterator[tuple[int, bytes, int]]:
        """Yield each message's offset and bytes, and how far the stored file has been read."""
        with open_file(self.file) as stream:
            for offset, raw in iter_mbox(cast(BinaryIO, stream), self.start, self.stop):
                yield offset, raw, stream.stored_bytes_read


def _group_inseparable_files(files: Iterable[InputFile]) -> Iterator[list[InputFile]]:
    """Yield each file as its own group, but the members of a compressed archive as one."""
    for _, same_path in groupby(files, key=lambda file: file.path):
        members = list(same_path)
        if len(members) > 1 and not is_seekable(members[0]._replace(member=0)):
            yield members
        else:
            yield from ([member] for member in members)

"""Splitting an mbox, or one byte range of it, into raw messages."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from heapq import merge
from typing import BinaryIO

from sparsefeat import limits

_CHUNK_BYTES = 2**22
# Longer than any match of _SEPARATOR.
_LOOKAHEAD = 1024
# Whitespace, and the Ctrl-A lines that MMDF puts around each message.
_PADDING = b" \t\r\n\v\f\x01"

# Not every writer escapes "From " in bodies, so the whole line must look like a separator.
# Nothing before the line matters, which is what lets a reader start at any byte.
_SEPARATOR = re.compile(
    rb"""
    # Concatenated files keep their byte-order marks.
    (?:\xef\xbb\xbf)?From[ ](?:
        # A sender (mailing list archives write "ann at example.org") and a date as in ctime.
        (?:"[^"\r\n]{0,80}")?\S{0,256}(?:[ ]at[ ]\S{1,80})?[ \t]{1,8}
        [A-Z][a-z]{2}[ ][A-Z][a-z]{2}[ ]{1,2}\d\d?[ ]{1,2}\d\d?:\d\d(?::\d\d)?
        (?:[ ]{1,2}[-+\w]{1,6}){1,3}[ \t]{0,8}(?:\r\n?|\n)
    |
        # Another date or none: then the sender must be plausible and a header must follow.
        (?:-|<>|MAILER-DAEMON|[^\s@]{1,128}@\S{1,128})?
        (?:[ ][^\r\n]{0,40}\d:?\d\d[^\r\n]{0,80})?[ ]?(?:\r\n?|\n)(?=[A-Za-z][-\w]{0,76}:)
    |
        # A login name, alone or with any time: then a header of delivered mail must follow.
        [-\w.]{1,64}(?:[ ][^\r\n]{0,40}\d:\d\d:\d\d[^\r\n]{0,80})?(?:\r\n?|\n)
        (?=(?i:return-path|received|delivered-to|message-id|from|x-[-\w]{1,74}):)
    |
        # Any sender: then a full date (ctime, RFC 5322 or ISO 8601) and a header must follow.
        [^\r\n]{0,320}?
        (?:[A-Z][a-z]{2}[ ]{1,2}\d\d?|\d[ -][A-Z][a-z]{2}[ -]\d{2,4}|\d{4}-\d\d-\d\d)[ T]{1,2}
        \d\d?:\d\d(?::\d\d)?(?:[ ]{0,2}(?:[-+]?\d\d:?\d\d|\(?[A-Z]{1,5}\)?)){0,4}
        (?:[ ]remote[ ]from[ ]\S{1,80})?[ \t]{0,8}(?:\r\n?|\n)(?=[A-Za-z][-\w]{0,76}:)
    )|
    # The word alone, as editors and exporters leave it: then a mail header must follow.
    From[ \t]{0,8}(?:\r\n?|\n){1,2}
    (?=(?i:return-path|received|delivered-to|message-id|mime-version|content-type|from|to|date
        |subject|x-[-\w]{1,74}):)
    |
    # The MMDF delimiter that opens a message. If a From line follows, that is the separator.
    \x01{4}(?:\r\n?|\n)(?=[A-Za-z][-\w]{0,76}:)""",
    re.VERBOSE,
)
_FIRST_SEPARATOR = re.compile(rb"[\s\x01]*?(?:%b)" % _SEPARATOR.pattern, re.VERBOSE)
_MMDF_TRAILER = re.compile(rb"(?<![^\r\n])\x01{4}[\s\x01]*+\Z")
# Opening with the literal lets the search skip from one ">" to the next.
_ESCAPE = re.compile(rb">(?<=[\r\n]>)(?=>*From )")


def looks_like_mbox(head: bytes) -> bool:
    """Return whether a file that begins with `head` opens with an mbox separator line."""
    return _FIRST_SEPARATOR.match(head.removeprefix(BOM_UTF8)) is not None


def iter_mbox(
    stream: BinaryIO, start: int = 0, stop: int | None = None
) -> Iterator[tuple[int, bytes]]:
    r"""Yield the byte offset and the raw bytes of each message that starts in [start, stop).

    Adjoining ranges yield every message exactly once. The stream has to be seekable only if
    `start` is above 0. A message past the size limit is truncated, but still exceeds the limit.

    >>> from io import BytesIO
    >>> box = b"From - Sat Jan  3 01:05:34 2026\nSubject: Hi\n\n>From here on\n\n"
    >>> list(iter_mbox(BytesIO(box * 2), start=1))
    [(60, b'Subject: Hi\n\nFrom here on\n')]
    """
    for offset, entry in _iter_entries(stream, start, stop):
        entry = entry.removeprefix(BOM_UTF8)
        if separator := _SEPARATOR.match(entry):
            yield offset, _unwrap_message(entry, separator.end())
        elif entry.strip(_PADDING):
            # Content before the first separator must not be lost.
            yield offset, _unwrap_message(entry, 0)


def _unwrap_message(entry: bytes, begin: int) -> bytes:
    """Return the message without the blank line and the escapes that the mbox added."""
    if len(entry) - begin > limits.MESSAGE_BYTES:
        return entry[begin:]
    if trailer := _MMDF_TRAILER.search(entry, max(len(entry) - 16, begin)):
        entry = entry[: trailer.start()]
    padding = 1 if entry.endswith((b"\n\n", b"\r\r")) else 2 if entry.endswith(b"\n\r\n") else 0
    message = entry[begin : len(entry) - padding]
    return _ESCAPE.sub(b"", message) if b">From " in message else message


def _iter_entries(stream: BinaryIO, start: int, stop: int | None) -> Iterator[tuple[int, bytes]]:
    """Yield the entries that begin in the range, at byte 0 or at a separator."""
    if stop is not None and stop <= start:
        return
    offset = None if start else 0
    segments: list[bytes] = []
    remaining = capacity = limits.MESSAGE_BYTES + _LOOKAHEAD
    for position, segment, is_entry_start in _iter_segments(stream, start):
        if is_entry_start:
            if offset is not None:
                yield offset, b"".join(segments)
            offset, segments, remaining = position, [], capacity
        if stop is not None and position >= stop and (is_entry_start or offset is None):
            return
        if offset is not None and remaining > 0:
            segments.append(segment[:remaining])
            remaining -= len(segment)
    if offset is not None:
        yield offset, b"".join(segments)


def _iter_segments(stream: BinaryIO, start: int) -> Iterator[tuple[int, bytes, bool]]:
    """Split at separators and chunk ends. Yield (offset, bytes, starts with a separator)."""
    # One byte back, to see whether `start` is the beginning of a line.
    base = stream.seek(start - 1) if start else 0
    buffer, is_entry_start = b"", False
    while True:
        chunk = stream.read(_CHUNK_BYTES)
        buffer += chunk
        scan_end = max(len(buffer) - _LOOKAHEAD, 0) if chunk else len(buffer)
        consumed = 0
        newlines = (b"\n", b"\r") if b"\r" in buffer else (b"\n",)
        words = [b"From", *(word for word in (b"\x01", BOM_UTF8) if word[0] in buffer)]
        prefixes = (newline + word for newline in newlines for word in words)
        for line in merge(*(_find_lines(buffer, prefix, scan_end) for prefix in prefixes)):
            if _SEPARATOR.match(buffer, line):
                yield base + consumed, buffer[consumed:line], is_entry_start
                consumed, is_entry_start = line, True
        yield base + consumed, buffer[consumed:scan_end], is_entry_start
        if not chunk:
            return
        base, buffer, is_entry_start = base + scan_end, buffer[scan_end:], False


def _find_lines(buffer: bytes, prefix: bytes, last: int) -> Iterator[int]:
    """Yield the line offsets up to `last`. `prefix` is a line end and the first bytes of a line."""
    line = 0
    while 0 < (line := buffer.find(prefix, line) + 1) <= last:
        yield line

"""Removing and adding a message's `X-Spam-*` headers, with every other byte unchanged."""

import re
from collections.abc import Mapping

_HEADER_END = re.compile(rb"(?:\A|\n)\r?\n")
# A header with its continuation lines. Some parsers also start a line after a bare carriage return.
_SPAM_FIELD = rb"x-spam-[^\n]*(?:\n[ \t][^\n]*)*"
_SPAM_HEADER = re.compile(rb"^%s\n?|(?<=\r)%s" % (_SPAM_FIELD, _SPAM_FIELD), re.I | re.M)
# An mbox separator must stay first, and a leading continuation line would extend our last header.
_PREAMBLE = re.compile(rb"(?:From [^\n]*\n)?(?:[ \t][^\n]*\n)*")


def split_message(message: bytes) -> tuple[bytes, bytes]:
    """Return the header section, with the empty line that ends it, and the body."""
    match = _HEADER_END.search(message)
    end = match.end() if match else len(message)
    return message[:end], message[end:]


def remove_spam_headers(header_section: bytes) -> bytes:
    return _SPAM_HEADER.sub(b"", header_section)


def add_headers(header_section: bytes, headers: Mapping[str, str]) -> bytes:
    """Prepend `headers`, which hold printable ASCII, with the message's own line ending."""
    preamble = _PREAMBLE.match(header_section)
    start = preamble.end() if preamble else 0
    # The line that ends the section decides: a sender can add a carriage return to any other.
    newline = b"\r\n" if header_section.endswith(b"\r\n") else b"\n"
    lines = b"".join(
        f"{name}: {value}".encode("ascii") + newline for name, value in headers.items()
    )
    # An unterminated continuation line is separated from our headers by an empty line.
    separator = newline if header_section[start : start + 1] in (b" ", b"\t") else b""
    return header_section[:start] + lines + separator + header_section[start:]

"""Parsing spamd requests and formatting responses."""

import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from io import BufferedIOBase

MESSAGE_COMMANDS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "HEADERS", "PROCESS", "TELL")
PONG = b"SPAMD/1.5 0 PONG\r\n"

_MAX_LINE_BYTES = 1024
_MAX_HEADERS = 64
_REQUEST_LINE = re.compile(r"([A-Z_]+) SPAMC/(\d{1,3})\.(\d{1,3})")
_HEADER_LINE = re.compile(r"([\w-]+):[ \t]*([^\x00-\x1f\x7f]*)")


class Status(IntEnum):
    """Response codes, which are those of sysexits.h."""

    EX_OK = 0
    EX_DATAERR = 65
    EX_SOFTWARE = 70
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77
    EX_TIMEOUT = 79


class RequestError(Exception):
    """A request that gets a status line and no result. The message never quotes the request."""

    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status = status

    def format_response(self) -> bytes:
        return f"SPAMD/1.0 {self.status:d} {self.status.name}: {self}\r\n".encode()


@dataclass(frozen=True)
class Request:
    """A command, its protocol version, its headers by lower-case name, and the raw message."""

    command: str
    version: tuple[int, int]
    headers: Mapping[str, str]
    message: bytes = b""

    def parse_list_header(self, name: str) -> set[str]:
        return set(self.headers.get(name, "").lower().replace(",", " ").split())


def read_request(stream: BufferedIOBase, max_message_bytes: int) -> Request:
    """Read one request, or raise `RequestError`."""
    match = _REQUEST_LINE.fullmatch(_read_line(stream))
    if not match or match[1] not in (*MESSAGE_COMMANDS, "PING", "SKIP"):
        raise RequestError(Status.EX_PROTOCOL, "Expected a command, such as CHECK SPAMC/1.5.")
    command, version = match[1], (int(match[2]), int(match[3]))
    if command not in MESSAGE_COMMANDS:
        # Before version 1.5, no empty line follows these commands.
        return Request(command, version, _read_headers(stream) if version >= (1, 5) else {})
    headers = _read_headers(stream)
    return Request(command, version, headers, _read_message(stream, headers, max_message_bytes))


def format_response(headers: Mapping[str, object], body: bytes = b"") -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"SPAMD/1.1 0 EX_OK\r\n{lines}\r\n".encode() + body


def _read_line(stream: BufferedIOBase) -> str:
    line = stream.readline(_MAX_LINE_BYTES)
    if not line.endswith(b"\n"):
        cause = f"A request line is incomplete, or longer than {_MAX_LINE_BYTES} bytes."
        raise RequestError(Status.EX_PROTOCOL, cause)
    return line.removesuffix(b"\n").removesuffix(b"\r").decode(errors="backslashreplace")


def _read_headers(stream: BufferedIOBase) -> dict[str, str]:
    headers: dict[str, str] = {}
    while line := _read_line(stream):
        match = _HEADER_LINE.fullmatch(line)
        if not match or match[1].lower() in headers or len(headers) == _MAX_HEADERS:
            cause = f"Expected at most {_MAX_HEADERS} distinct headers of the form Name: value."
            raise RequestError(Status.EX_PROTOCOL, cause)
        headers[match[1].lower()] = match[2].strip()
    return headers


def _read_message(stream: BufferedIOBase, headers: Mapping[str, str], max_bytes: int) -> bytes:
    length = headers.get("content-length")
    if length is None:
        message = stream.read(max_bytes + 1)
    elif length.isascii() and length.isdecimal():
        _check_size(int(length), max_bytes)
        message = stream.read(int(length))
        if len(message) != int(length):
            raise RequestError(Status.EX_PROTOCOL, "The message is shorter than Content-length.")
    else:
        raise RequestError(Status.EX_PROTOCOL, "Content-length must be a number of bytes.")
    _check_size(len(message), max_bytes)
    return (
        _decompress(message, headers["compress"], max_bytes) if "compress" in headers else message
    )


def _decompress(data: bytes, method: str, max_bytes: int) -> bytes:
    if method.lower() != "zlib":
        raise RequestError(Status.EX_PROTOCOL, "Compress must be zlib.")
    decompressor = zlib.decompressobj()
    try:
        message = decompressor.decompress(data, max_bytes + 1)
    except zlib.error:
        message = b""
    _check_size(len(message), max_bytes)
    if not decompressor.eof:
        raise RequestError(Status.EX_DATAERR, "The message is not a complete zlib stream.")
    return message


def _check_size(n_bytes: int, max_bytes: int) -> None:
    if n_bytes > max_bytes:
        raise RequestError(Status.EX_DATAERR, f"The message is larger than {max_bytes} bytes.")

"""The MIME tree of a message body.

fast-mail-parser splits ordinary multipart bodies. It loses text from malformed ones and can crash
on hostile ones, so those go to the standard library's slower and more lenient parser.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from fast_mail_parser import ParseError, PyLazyMimePart, parse_email_tree

from sparsefeat import limits
from sparsefeat.errors import LimitError
from sparsefeat.io.mail.decoding import decode_transfer

if TYPE_CHECKING:
    from email.message import Message

_MESSAGE_TYPES = ("message/rfc822", "message/global")
_SMIME_TYPES = ("application/pkcs7-mime", "application/x-pkcs7-mime")
_EXTENDED_PARAMETER = re.compile(rb"(?:charset|boundary|format|delsp)\*", re.IGNORECASE)
# asn1crypto takes quadratic time over a tag number or an OID arc, which is a run of such bytes.
_OVERLONG_INTEGER = re.compile(rb"(?<![\x80-\xff])[\x80-\xff]{2048}")
_MIME_ENTITY = re.compile(rb"[-\w]++:|\r?\n")
_MEDIA_TYPE = re.compile(rb"""[\s"]*+([-\w.+]++/[-\w.+]++)""")
_BOUNDARY = re.compile(rb"""boundary\s*+=\s*+(?:"([^"\r\n]++)"|([^\s;"]++))""", re.IGNORECASE)
_FIRST_DELIMITER = re.compile(rb"^--(\S[^\r\n\"]{0,200})\r?\n(?i:content-)", re.MULTILINE)
_DECLARED_TYPE = re.compile(
    rb"content-type\s*+:\s*+((?!message/rfc822|multipart/digest)[a-z]++/[a-z])?"
)
_MAX_FAST_PARSER_ITEMS = 128
_NO_BOUNDARY = "A multipart body lacks the boundary that it declares."


class MimePart(NamedTuple):
    """A node of the tree. Only text that is shown as the body has `content`."""

    media_type: str
    content_type: bytes = b""
    content: bytes | None = None
    children: Sequence[MimePart] = ()
    # Of the embedded message, where this part holds one.
    subject: bytes = b""


class _MalformedMimeError(Exception):
    """fast-mail-parser's tree would lack some of the text."""


def parse_body(
    body: bytes, content_type: bytes, encoding: bytes, disposition: bytes, problems: list[str]
) -> MimePart:
    """Return the tree of a body, given its three Content headers. Raises only LimitError."""
    media_type = _parse_media_type(content_type)
    if media_type.startswith("multipart/"):
        return _parse_container(body, media_type, content_type, problems, 0)
    if media_type in _MESSAGE_TYPES:
        return _parse_container(
            decode_transfer(body, encoding, problems), media_type, b"", problems, 0
        )
    if media_type in _SMIME_TYPES:
        return _parse_smime(decode_transfer(body, encoding, problems), media_type, problems, 0)
    if media_type.startswith("text/") and not _is_attached(disposition):
        return MimePart(media_type, content_type, decode_transfer(body, encoding, problems))
    return MimePart(media_type)


def expand_parameters(content_type: bytes) -> bytes:
    """Rewrite the continued and percent-encoded parameters of RFC 2231 as plain ones."""
    if b"*" not in content_type or not _EXTENDED_PARAMETER.search(content_type):
        return content_type
    from email.policy import default

    # The parser is recursive, and quadratic in the length.
    header = b" ".join(content_type[:2048].split()).decode("latin-1")
    try:
        parameters = default.header_factory("content-type", header).params
    except ValueError, LookupError, RecursionError:
        return content_type
    return "".join(f'; {name}="{value}"' for name, value in parameters.items()).encode(
        errors="replace"
    )


def _parse_smime(der: bytes, media_type: str, problems: list[str], depth: int) -> MimePart:
    """Return the entity in opaque-signed S/MIME (RFC 8551, 3.5.2). No signature is verified."""
    from asn1crypto.cms import ContentInfo

    try:
        if _OVERLONG_INTEGER.search(der):
            raise ValueError("overlong integer")
        entity = ContentInfo.load(der)["content"]["encap_content_info"]["content"].native
    except ValueError, TypeError, LookupError, AttributeError, RecursionError:
        problems.append("An S/MIME part is encrypted or corrupt, and was not read.")
        return MimePart(media_type)
    # The same type is used for certificates and for signed files such as PDFs.
    if not isinstance(entity, bytes) or not _MIME_ENTITY.match(entity):
        return MimePart(media_type)
    message = _parse_container(entity, "message/rfc822", b"", problems, depth)
    return MimePart(media_type, children=message.children)


@lru_cache(maxsize=64)
def _parse_media_type(content_type: bytes) -> str:
    match = _MEDIA_TYPE.match(content_type)
    media_type = match[1].lower().decode() if match else "text/plain"
    # Old programs wrote nonstandard types such as setext/plain.
    return "text/plain" if media_type.endswith("/plain") else media_type


def _is_attached(disposition: bytes) -> bool:
    return disposition.lstrip().lower().startswith(b"attachment")


def _parse_boundary(content_type: bytes) -> bytes:
    match = _BOUNDARY.search(expand_parameters(content_type))
    return (match[1] or match[2]).rstrip() if match else b""


def _check_depth(depth: int) -> None:
    if depth > limits.MIME_DEPTH:
        raise LimitError(f"MIME parts are nested more than {limits.MIME_DEPTH} deep")


def _parse_container(
    body: bytes, media_type: str, content_type: bytes, problems: list[str], depth: int
) -> MimePart:
    if len(body) > limits.MIME_PARTS and body.count(b"\n--") > limits.MIME_PARTS:
        raise LimitError(f"The message has more than {limits.MIME_PARTS:,} MIME parts")
    boundary = _parse_boundary(content_type)
    raw = b'Content-Type: %b; boundary="%b"\n\n%b' % (media_type.encode(), boundary, body)
    if boundary and _is_safe_for_fast_parser(raw):
        try:
            return _convert_fast_tree(parse_email_tree(raw, mode="lazy"), raw.isascii(), depth)
        except ParseError, _MalformedMimeError:
            pass
    from email.parser import BytesParser

    return _convert_stdlib_tree(
        BytesParser(_create_bounded_message_class()).parsebytes(raw), problems, depth
    )


def _is_safe_for_fast_parser(raw: bytes) -> bool:
    """Return whether fast-mail-parser can be trusted with a message.

    It overflows the stack on deep nesting, which an encoded embedded message could hide, and
    takes quadratic time over unfinished encoded words.
    """
    types = _DECLARED_TYPE.findall(raw.lower())
    return all(types) and max(len(types), raw.count(b"=?")) <= _MAX_FAST_PARSER_ITEMS


def _convert_fast_tree(node: PyLazyMimePart, all_ascii: bool, depth: int) -> MimePart:
    _check_depth(depth)
    fields = {name.lower(): values[0].encode() for name, values in node.headers.items()}
    media_type = _parse_media_type(node.content_type.encode())
    # The first line of a part without headers was parsed as one.
    if any(" " in name for name in fields) or (fields and not any(fields.values())):
        raise _MalformedMimeError
    if media_type.startswith("multipart/"):
        if not node.children:
            raise _MalformedMimeError
        children = [_convert_fast_tree(child, all_ascii, depth + 1) for child in node.children]
        return MimePart(media_type, children=children)
    if media_type in _SMIME_TYPES:
        raise _MalformedMimeError
    if not media_type.startswith("text/") or node.disposition == "attachment":
        return MimePart(media_type)
    encoding = fields.get("content-transfer-encoding", b"").lower()
    # It drops raw 8-bit bytes from quoted-printable, and knows encodings only by their exact names.
    if encoding not in (b"", b"7bit", b"8bit", b"binary", b"base64") and not (
        encoding == b"quoted-printable" and all_ascii
    ):
        raise _MalformedMimeError
    return MimePart(media_type, fields.get("content-type", b""), node.content)


@cache
def _create_bounded_message_class() -> type[Message]:
    """Return a message class that keeps the standard library's parser linear."""
    from email.message import Message

    class BoundedMessage(Message):
        depth = 0

        def attach(self, payload: Any) -> None:
            payload.depth = self.depth + 1
            _check_depth(payload.depth)
            super().attach(payload)

        def get_content_maintype(self) -> str:
            # The parser descends into every message/* part, even one that is still encoded.
            media_type = _get_media_type(self)
            encoding = _get_header(self, "content-transfer-encoding").lower()
            encoded = b"base64" in encoding or b"quoted" in encoding
            if media_type.startswith("message/") and (encoded or media_type not in _MESSAGE_TYPES):
                return "application"
            return media_type.partition("/")[0]

        def get_content_type(self) -> str:
            # Likewise: it would make a part of each paragraph of a delivery report.
            return _get_media_type(self).replace(
                "message/delivery-status", "application/octet-stream"
            )

        def get_boundary(self, failobj: Any = None) -> Any:
            boundary = _parse_boundary(_get_header(self, "content-type"))
            return boundary.decode("ascii", "surrogateescape") or failobj

    return BoundedMessage


def _get_header(message: Message, header_name: str) -> bytes:
    values = (value for name, value in message.raw_items() if name.lower() == header_name)
    return next(values, "").encode("ascii", "surrogateescape")


def _get_media_type(message: Message) -> str:
    return _parse_media_type(
        _get_header(message, "content-type") or message.get_default_type().encode()
    )


def _convert_stdlib_tree(message: Message, problems: list[str], depth: int) -> MimePart:
    _check_depth(depth)
    content_type, media_type = _get_header(message, "content-type"), _get_media_type(message)
    is_embedded = media_type in _MESSAGE_TYPES
    container = is_embedded or media_type.startswith("multipart/")
    if message.is_multipart():
        inner: Any = message.get_payload()
        children = [_convert_stdlib_tree(child, problems, depth + 1) for child in inner]
        subject = _get_header(inner[0], "subject") if is_embedded else b""
        return MimePart(media_type, children=children, subject=subject)
    attached = _is_attached(_get_header(message, "content-disposition"))
    is_smime = media_type in _SMIME_TYPES
    if not (container or is_smime) and (attached or not media_type.startswith("text/")):
        return MimePart(media_type)
    # Without this header the payload comes back as it was written.
    encoding = _get_header(message, "content-transfer-encoding")
    del message["content-transfer-encoding"]
    payload = message.get_payload(decode=True)
    body = payload if isinstance(payload, bytes) else b""
    if is_embedded:
        body = decode_transfer(body, encoding, problems)
        return _parse_container(body, media_type, b"", problems, depth)
    if is_smime:
        return _parse_smime(decode_transfer(body, encoding, problems), media_type, problems, depth)
    if not container:
        return MimePart(media_type, content_type, decode_transfer(body, encoding, problems))
    # Each guess parses the rest again, so a message gets one.
    delimiter = None if _NO_BOUNDARY in problems else _FIRST_DELIMITER.search(body)
    problems.append(_NO_BOUNDARY)
    if delimiter and delimiter[1].rstrip() != _parse_boundary(content_type):
        return _parse_container(body, media_type, b'boundary="%b"' % delimiter[1], problems, depth)
    return MimePart("text/plain", content_type, body)

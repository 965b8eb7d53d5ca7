"""Parsing a raw message into text fields."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, BOM_UTF32_BE
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sparsefeat import limits
from sparsefeat.errors import LimitError
from sparsefeat.io.charsets import decode_text, lookup_charset
from sparsefeat.io.mail.decoding import decode_header, join_flowed_lines
from sparsefeat.io.mail.html import extract_html_text
from sparsefeat.io.mail.mime import MimePart, expand_parameters, parse_body

_REQUIRED_FIELDS = (
    b"subject from to content-type content-transfer-encoding content-disposition".split()
)
# These patterns find a line by the break before it, which is much faster than `^`.
_NOT_A_HEADER = re.compile(rb"\n(?![ \t]|[!-9;-~]++[ \t]*+:)")
_FIELD_NAME = re.compile(rb"\n([-\w]++)[ \t]*+:")
# Before the first header: blank lines, an mbox separator, or the tail of a truncated header.
_PREAMBLE = re.compile(rb"(?:\s*+>?From (?![ \t]*:).*+\n|(?: \S++\n)++|\s*+)(?=[!-9;-~]++[ \t]*+:)")
_CHARSET = re.compile(rb"""charset\s*+=\s*+(?:3D)?["']?\s*+([-\w.:]{1,40})""", re.IGNORECASE)
_DEFAULT_CHARSETS = ("", "iso-8859-1", "iso8859-1", "latin1", "windows-1252", "cp1252")
_FLOWED_DELSP = re.compile(rb"""(?is)(?=.*format\s*+=\s*+"?flowed).*delsp\s*+=\s*+"?yes""")
# Apple Mail's .emlx format: a byte count, the message and a property list.
_EMLX_BYTE_COUNT = re.compile(rb"\d{1,10}+ *+\n(?=[!-9;-~]++:|From )")
# The flags Expunged (0x0008) and IMAPDeleted (0x00200000).
_MOZILLA_DELETED = re.compile(
    rb"\nX-Mozilla-Status(?:: *+\w{3}[89a-f]|2: *+\w\w[2367abef]\w{5})\b", re.IGNORECASE
)
_INTERNAL_DATA = re.compile(rb"(?s)(?=.*\nX-IMAP(?:base)?:).*\nSubject:[^\n]*FOLDER INTERNAL DATA")
# Other text types in an alternative or a related part are calendars, style sheets and the like.
_DISPLAYED_TYPES = ("text/plain", "text/html", "text/enriched", "text/richtext")
# A typed memo may have From, To, Date and Subject too, but it has none of these.
_TRANSPORT_FIELDS = frozenset(
    b"received return-path delivered-to message-id mime-version content-type in-reply-to "
    b"content-transfer-encoding newsgroups nntp-posting-host x-mailer dkim-signature".split()
)
_MEMO_FIELDS = frozenset(b"from to cc date subject reply-to sender organization lines".split())


class Mail(NamedTuple):
    """The fields of one message. `links` and `attachments` have one entry per line."""

    subject: str
    sender: str
    to: str
    body: str
    links: str
    attachments: str
    extra: tuple[str | None, ...]
    problems: tuple[str, ...]


def looks_like_mail(head: bytes) -> bool:
    """Return whether a file that begins with `head` is a raw message or news post."""
    block, _ = _split_headers(_normalize_message(head))
    names = _FIELD_NAME.findall(block.lower())
    memo_count = len(_MEMO_FIELDS.intersection(names))
    if transport_count := sum(name in _TRANSPORT_FIELDS for name in names):
        return transport_count + memo_count > 1
    return memo_count > 1 and (b"@" in block or b"lines" in names)


def find_skip_reason(raw: bytes) -> str:
    """Return why an mbox entry is not mail, or "" if it is."""
    # Thunderbird writes its status headers first, and the pseudo-message of UW-IMAP is short.
    head = raw[:1024]
    if b"X-Mozilla-Status" not in head and b"X-IMAP" not in head:
        return ""
    block, _ = _split_headers(_normalize_message(head))
    if _MOZILLA_DELETED.search(block):
        return "It is marked as deleted"
    return "It is an IMAP server's internal data" if _INTERNAL_DATA.match(block) else ""


def parse_mail(raw: bytes, headers: Sequence[str] = ()) -> Mail:
    r"""Decode a message as far as it can be decoded. It never raises.

    `extra` has the value of each of `headers`: None where the message lacks it, and a line
    for each occurrence. `problems` says what was malformed or exceeded a limit.

    >>> mail = parse_mail(b"Subject: =?utf-8?q?Caf=C3=A9?=\nX-Tag: a\n\nAt ten?", ["x-tag", "cc"])
    >>> mail.subject, mail.body, mail.extra
    ('Café', 'At ten?', ('a', None))
    """
    oversized = len(raw) > limits.MESSAGE_BYTES
    block, body = _split_headers(
        _normalize_message(raw[: limits.MAIL_HEADER_BYTES] if oversized else raw)
    )
    problems: list[str] = []
    if len(block) > limits.MAIL_HEADER_BYTES:
        block = block[: limits.MAIL_HEADER_BYTES]
        problems.append(f"Only the first {limits.MAIL_HEADER_BYTES:,} bytes of headers were read.")
    pattern, requested = _compile_field_pattern(tuple(headers))
    fields: dict[bytes, list[bytes]] = {}
    for name, value in pattern.findall(block):
        fields.setdefault(name.lower(), []).append(value)

    extractor = _BodyExtractor(problems)
    text = ""
    default = [b""]
    content_type = fields.get(b"content-type", default)[0]
    try:
        if oversized:
            raise LimitError(f"The message is larger than {limits.MESSAGE_BYTES:,} bytes")
        encoding = fields.get(b"content-transfer-encoding", default)[0]
        disposition = fields.get(b"content-disposition", default)[0]
        text = extractor.extract_text(
            parse_body(body, content_type, encoding, disposition, problems)
        )
    except LimitError as error:
        problems.append(f"{error}, so only its headers were read.")

    def decode_field(name: bytes) -> str:
        return "\n".join(
            [decode_header(value, extractor.charset, problems) for value in fields[name]]
        )

    return Mail(
        decode_header(fields.get(b"subject", default)[0], extractor.charset, problems),
        decode_header(fields.get(b"from", default)[0], extractor.charset, problems),
        decode_header(b",".join(fields.get(b"to", default)), extractor.charset, problems),
        text,
        "\n".join(extractor.links),
        "\n".join(extractor.attachments),
        tuple([decode_field(name) if name in fields else None for name in requested]),
        tuple(dict.fromkeys(problems)),
    )


@lru_cache(maxsize=32)
def _compile_field_pattern(headers: tuple[str, ...]) -> tuple[re.Pattern[bytes], list[bytes]]:
    """Return a pattern for just the fields in use, and the keys of the requested ones."""
    requested = [name.encode(errors="replace").lower() for name in headers]
    names = [*_REQUIRED_FIELDS, *requested]
    # Testing the first letter rejects most lines twice as fast as the alternation does.
    initials = re.escape(b"".join(name[:1] + name[:1].upper() for name in names))
    name_pattern = rb"(?=[%b])((?i:%b))" % (initials, b"|".join(map(re.escape, names)))
    return re.compile(rb"\n%b[ \t]*+:(.*+(?:\n[ \t].*+)*+)" % name_pattern), requested


def _normalize_message(raw: bytes) -> bytes:
    """Normalize the BOM and newlines, and prepend a newline (two if there are no headers)."""
    if raw.startswith((BOM_UTF16_LE, BOM_UTF16_BE, BOM_UTF32_BE)):
        raw = decode_text(raw, "", [])[0].encode()
    raw = raw.removeprefix(BOM_UTF8)
    if raw.find(b"\r") >= 0:
        raw = raw.replace(b"\r\n", b"\n") if b"\n" in raw else raw.replace(b"\r", b"\n")
    if byte_count := _EMLX_BYTE_COUNT.match(raw):
        # The count is wrong once newlines have been converted, so find the property list.
        end = raw.rfind(b"<?xml") if raw.rstrip().endswith(b"</plist>") else -1
        raw = raw[byte_count.end() : end if end > 0 else None]
    preamble = _PREAMBLE.match(raw)
    return b"\n" + raw[preamble.end() :] if preamble else b"\n\n" + raw


def _split_headers(raw: bytes) -> tuple[bytes, bytes]:
    """Return the header block and the body."""
    non_header = _NOT_A_HEADER.search(raw)
    end = non_header.start() if non_header else len(raw)
    if raw.startswith(b"\n\n", end):
        return raw[:end], raw[end + 2 :]
    # A line that is no header begins the body, unless it is a badly folded one and more follow.
    blank = raw.find(b"\n\n", end)
    blank = len(raw) if blank < 0 else blank
    if _compile_field_pattern(())[0].search(raw, end, blank):
        return raw[:blank], raw[blank + 2 :]
    return raw[:end], raw[end + 1 :]


def _find_declared_charset(declaration: bytes) -> str:
    match = _CHARSET.search(declaration)
    charset = lookup_charset(match[1]) if match else ""
    # Neither a MIME text type (RFC 2781) nor an HTML meta tag can declare UTF-16 or UTF-32.
    return "" if charset.startswith(("utf-16", "utf-32")) else charset


@lru_cache(maxsize=64)
def _parse_text_parameters(content_type: bytes) -> tuple[str, bool]:
    """Return the charset, and whether the text is flowed with `delsp=yes`."""
    parameters = expand_parameters(content_type)
    return _find_declared_charset(parameters), _FLOWED_DELSP.match(parameters) is not None


def _is_auxiliary(part: MimePart) -> bool:
    return part.content is not None and part.media_type not in _DISPLAYED_TYPES


class _BodyExtractor:
    """Extracts the text of a MIME tree, and collects its links, attachments and charset."""

    __slots__ = ("attachments", "charset", "links", "problems")

    def __init__(self, problems: list[str]) -> None:
        self.problems = problems
        self.links: list[str] = []
        self.attachments: list[str] = []
        # Raw 8-bit headers are nearly always in the charset of the text.
        self.charset = ""

    def extract_text(self, part: MimePart, is_visible: bool = True) -> str:
        """Return the text of `part`. Unless `is_visible`, only collect its attachments."""
        if part.content is not None and (is_visible or not _is_auxiliary(part)):
            return self._decode_text_part(part, part.content) if is_visible else ""
        if part.media_type == "multipart/alternative":
            # Mail clients show the last alternative, and the first is often a stub or a decoy.
            text = ""
            by_preference = sorted(part.children, key=_is_auxiliary, reverse=True)
            for child in reversed(by_preference):
                text = self.extract_text(child, is_visible and not text).strip() or text
            return text
        if not part.media_type.startswith("multipart/"):
            self.attachments.append(part.media_type)
        is_related = part.media_type == "multipart/related"
        texts = [
            self.extract_text(
                child, is_visible and not (is_related and index and _is_auxiliary(child))
            )
            for index, child in enumerate(part.children)
        ]
        if part.subject and is_visible:
            texts.insert(0, decode_header(part.subject, self.charset, self.problems))
        return "\n".join(filter(None, texts))

    def _decode_text_part(self, part: MimePart, content: bytes) -> str:
        is_html = part.media_type.endswith("html")
        charset, is_flowed = _parse_text_parameters(part.content_type)
        # Mail clients declare Latin-1 by default, so the HTML's own declaration takes precedence.
        if is_html and charset in _DEFAULT_CHARSETS and not content.isascii():
            charset = _find_declared_charset(content[:2048]) or charset
        text, charset = decode_text(content, charset, self.problems)
        self.charset = self.charset or charset
        if "\r" in text:
            text = text.replace("\r\n", "\n")
        if is_html:
            text, links = extract_html_text(text)
            self.links += links
        elif is_flowed:
            text = join_flowed_lines(text)
        return text

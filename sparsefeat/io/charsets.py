"""Decoding bytes to text, by a declared charset or else by a detected one."""

import codecs
import re
from functools import lru_cache

from fast_mail_parser import parse_email

_BOM_CODECS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BOMS = tuple(_BOM_CODECS)
# Python also has codecs that are not charsets, such as zlib and punycode.
_CHARSET_CODEC = re.compile(r"utf|iso|cp|koi8|mac|euc|gb|big5|shift|hz|johab")
_NON_ASCII = re.compile(rb"[\x80-\xff]")
# Detection time grows with the sample. A table mixes text with numbers, so it needs more.
_TABLE_SAMPLE_BYTES = 2**13
_DOCUMENT_SAMPLE_BYTES = 2**11
# fast-mail-parser rejects more than 100 MiB.
_BLOCK_BYTES = 96 * 2**20


def decode_text(data: bytes, charset: str, problems: list[str]) -> tuple[str, str]:
    """Return the text and its charset, which is detected if `charset` is empty.

    A byte-order mark overrides `charset`. A guess or an invalid byte is appended to `problems`.
    """
    if _is_ascii_superset(charset) and _is_plain_ascii(data):
        return data.decode("ascii"), charset
    if data.startswith(_BOMS):
        charset = find_bom_codec(data)
    elif not charset and (charset := detect_codec(data, _DOCUMENT_SAMPLE_BYTES)) != "utf-8":
        problems.append(f"Text without a known charset was read as {charset}.")
    if charset != "utf-8" and _is_whatwg_label(charset):
        if "2022" in charset:
            # WHATWG rejects consecutive escape sequences, which joining two strings produces.
            data = data.replace(b"\x1b(B\x1b", b"\x1b")
        text = _decode_whatwg(data, charset)
    else:
        text = data.decode(charset, "replace").removeprefix("\ufeff")
    if "\ufffd" in text and "\ufffd".encode() not in data:
        problems.append(f"Some bytes are not valid {charset} and were replaced.")
    return text, charset


def find_bom_codec(data: bytes) -> str:
    """Return the codec that the byte-order mark of `data` declares, or ""."""
    return next((codec for bom, codec in _BOM_CODECS.items() if data.startswith(bom)), "")


def detect_codec(data: bytes, sample_bytes: int = _TABLE_SAMPLE_BYTES) -> str:
    """Return Python's codec for `data`. Only what is not plain UTF-8 loads the detector."""
    is_ascii = data.isascii()
    if _is_plain_ascii(data) if is_ascii else is_utf8(data):
        return "utf-8"
    import chardet

    # A long ASCII prefix holds no evidence. The offset keeps UTF-32 code units aligned.
    match = None if is_ascii else _NON_ASCII.search(data)
    start = max((match.start() if match else data.find(b"\x1b$")) - sample_bytes // 8, 0) // 4 * 4
    codec = chardet.detect(
        data[start : start + sample_bytes],
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=not is_ascii,
        compat_names=False,
    )["encoding"]
    return "utf-8" if codec is None or codec == "ascii" else codec


def _is_plain_ascii(data: bytes) -> bool:
    # UTF-16 and ISO-2022 can be 7-bit too; they contain NUL and ESC.
    return data.isascii() and 0 not in data and not (0x1B in data and b"\x1b$" in data)


@lru_cache(maxsize=256)
def _is_ascii_superset(charset: str) -> bool:
    return not charset or (_is_whatwg_label(charset) and not re.search("2022|utf-?7", charset))


def is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


@lru_cache(maxsize=256)
def lookup_charset(label: bytes) -> str:
    """Return the charset for `decode_text`, or "" if `label` says nothing about 8-bit bytes."""
    name = label.decode("latin-1").lower()
    try:
        codec = codecs.lookup(name.removeprefix("x-")).name
    except LookupError, ValueError:
        codec = ""
    if codec != "ascii" and name != "x-user-defined" and _is_whatwg_label(name):
        return name
    return codec if _CHARSET_CODEC.match(codec) else ""


@lru_cache(maxsize=256)
def _is_whatwg_label(label: str) -> bool:
    """Return whether `label` is UTF-7 or a WHATWG label of an ASCII-compatible encoding."""
    if not re.fullmatch(r"[-\w.:]+", label, re.ASCII):
        return False
    mail = parse_email(b"Content-Type: text/plain; charset=%b\n\na" % label.encode())
    return mail.text_plain == ["a"] and not mail.warnings


def _decode_whatwg(data: bytes, label: str) -> str:
    # fast-mail-parser embeds encoding_rs. Python's codecs of the same names lack characters.
    header = b"Content-Type: text/plain; charset=%b\n\n" % label.encode()
    blocks = (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))
    return "".join(text for block in blocks for text in parse_email(header + block).text_plain)

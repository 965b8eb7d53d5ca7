"""Transfer encodings, encoded words and flowed text.

Each function appends a sentence to `problems` for what it could not decode.
"""

import binascii
import re

from sparsefeat.io.charsets import decode_text, is_utf8, lookup_charset

# Whole lines, long runs that a relay broke with a space, and the padded end.
_BASE64_LINES = re.compile(
    rb"\s*+(?:[A-Za-z0-9+/]++(?:[ \t\r]*+(?:\n|\Z)|(?<=\S{40})[ \t]++))*+(?:[A-Za-z0-9+/]*+=++)?"
)
_ESCAPE = 0x1B
_NOT_BASE64 = re.compile(rb"[^A-Za-z0-9+/=]+")
_PADDED_BASE64 = re.compile(rb"(?:[^=]{4})*+(?:[^=]{2}==|[^=]{3}=)")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_ENCODED_WORD = re.compile(rb"=\?([^?\s]{1,60})\?([bBqQ])\?([^?]*+(?:(?<!=)\?(?!=)[^?]*+)*+)\?=")


def decode_transfer(data: bytes, encoding: bytes, problems: list[str]) -> bytes:
    """Undo the Content-Transfer-Encoding named `encoding`."""
    if not encoding:
        return data
    encoding = encoding.lower()
    if b"quoted" in encoding:
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data))
    if b"base64" in encoding:
        return _decode_base64_body(data, problems)
    if b"uue" in encoding:
        problems.append("A uuencoded text part was left undecoded.")
    return data


def _decode_base64_body(data: bytes, problems: list[str]) -> bytes:
    """Decode the lines of base64, and keep plain text after them, such as a list's footer."""
    if _BASE64_LINES.fullmatch(data.rstrip()):
        return _decode_base64(data)
    # Padding that completes the last group shows that all the other characters are noise.
    valid = _NOT_BASE64.sub(b"", data) if data.rstrip().endswith(b"=") else b""
    if _PADDED_BASE64.fullmatch(valid) and b"\n\n" not in data.strip():
        return _decode_base64(valid)
    data = _remove_invalid_base64(data)
    segments: list[bytes] = []
    position = 0
    while lines := _BASE64_LINES.match(data, position):
        block = lines[0].strip()
        # Some programs encode in several runs; a lone word after the first is a footer.
        if not block or (segments and len(block) < 40 and not block.endswith(b"=")):
            break
        segments.append(_decode_base64(block))
        position = lines.end()
    if footer := data[position:].strip():
        problems.append("A base64 part also contains plain text, which was kept unchanged.")
        segments += [b"\n", footer]
    return b"".join(segments)


def _remove_invalid_base64(data: bytes) -> bytes:
    """Remove characters outside the alphabet (RFC 2045, 6.8), up to a line of plain text."""
    lines = data.lstrip().split(b"\n")
    for index, line in enumerate(lines):
        valid, is_padded = _NOT_BASE64.sub(b"", line), line.rstrip().endswith(b"=")
        is_prose = not 1 <= len(line.split()) <= 1 + is_padded + len(valid) // 40
        if is_prose or len(valid) % 4 or len(line.strip()) > 2 * len(valid) + 1:
            break
        lines[index] = valid
        if b"=" in valid:
            break
    return b"\n".join(lines)


def _decode_base64(data: bytes) -> bytes:
    try:
        return binascii.a2b_base64(data + b"==")
    except binascii.Error:
        # Truncated one character into a group, which is less than a byte.
        return binascii.a2b_base64(_NOT_BASE64.sub(b"", data).replace(b"=", b"")[:-1])


def join_flowed_lines(text: str) -> str:
    """Remove the soft line breaks of `format=flowed; delsp=yes` (RFC 3676, 4.1)."""
    segments: list[str] = []
    flowed_depth = None
    for line in text.split("\n"):
        depth = len(line) - len(line.lstrip(">"))
        content = line[depth:].removeprefix(" ")
        is_signature = content == "-- "
        if depth == flowed_depth and not is_signature:
            segments[-1] = segments[-1][:-1]
            segments.append(content)
        else:
            segments += ["\n", line]
        flowed_depth = depth if content.endswith(" ") and not is_signature else None
    return "".join(segments[1:])


def decode_header(value: bytes, body_charset: str, problems: list[str]) -> str:
    """Unfold a header and decode its encoded words.

    Raw 8-bit bytes are UTF-8 (RFC 6532) or, in older mail, in `body_charset`.
    """
    if value.isascii() and _ESCAPE not in value and value.find(b"=?") < 0:
        return b" ".join(value.split()).decode("ascii")
    is_legacy = not (is_utf8(value) or body_charset.startswith("utf") or "2022" in body_charset)
    raw_charset = body_charset if is_legacy else ""
    first, *rest = _ENCODED_WORD.split(value)
    runs = [(raw_charset, [first])]
    for label, scheme, word, after in zip(*[iter(rest)] * 4, strict=True):
        charset = lookup_charset(label.partition(b"*")[0])
        data = _decode_base64(word) if scheme in b"bB" else binascii.a2b_qp(word, header=True)
        # A character may be split over two words, and the space between words is no text.
        if charset == runs[-1][0]:
            runs[-1][1].append(data)
        else:
            runs.append((charset, [data]))
        if after.strip():
            runs.append((raw_charset, [after]))
    texts = (decode_text(b"".join(run), charset, problems)[0] for charset, run in runs)
    return " ".join("".join(texts).split())

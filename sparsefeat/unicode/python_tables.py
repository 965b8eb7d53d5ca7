"""Character tables that follow the running Python's `str.lower`, `re` and `unicodedata`."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np

from sparsefeat.unicode import classes
from sparsefeat.unicode.tables import CharacterTable, build_table

_CODE_POINT_COUNT = 0x110000
_BLOCK_SIZE = 256


@lru_cache(maxsize=16)
def build_python_table(
    token_class: str | None, lowercase: bool, strip_accents: Callable[[str], str] | None = None
) -> CharacterTable:
    r"""Return the table that lower-cases, strips accents and then splits as scikit-learn does.

    Tokens are the runs of `token_class`, a regular expression for one character, such as `\w`.
    With None the text is one token, in which a run of white space becomes one space.
    `strip_accents` must map each character independently of its neighbors.
    """

    def preprocess(text: str) -> str:
        text = text.lower() if lowercase else text
        return strip_accents(text) if strip_accents else text

    alphabet = np.arange(_CODE_POINT_COUNT, dtype="<u4").tobytes()
    characters = alphabet.decode("utf-32-le", "surrogatepass")
    runs = re.compile(f"(?:{token_class or r'\s'})+")
    inside, outside = (
        (classes.WORD, classes.SPACE) if token_class else (classes.BLANK, classes.WORD)
    )
    entries = np.full(_CODE_POINT_COUNT, outside, np.uint32)
    for run in runs.finditer(characters):
        entries[run.start() : run.end()] = inside

    pool, max_expansion = bytearray(), 1
    for first in range(0, _CODE_POINT_COUNT, _BLOCK_SIZE):
        block = characters[first : first + _BLOCK_SIZE]
        processed_block = preprocess(block)
        if not processed_block:
            entries[first : first + _BLOCK_SIZE] = classes.INVISIBLE
        if processed_block in (block, ""):
            continue
        for point, character in enumerate(block, first):
            if not (replacement := preprocess(character)):
                entries[point] = classes.INVISIBLE
            elif replacement != character:
                kind, encoded = _encode_replacement(replacement, runs, inside)
                location = len(encoded) << classes.LENGTH_SHIFT | len(pool) << classes.POOL_SHIFT
                entries[point] = kind | location
                pool += encoded
                max_expansion = max(max_expansion, -(-len(encoded) // len(character.encode())))
    if lowercase:
        # The only character whose lower case depends on its neighbors.
        entries[ord("Σ")] |= classes.NEEDS_NORMALIZATION
    table = build_table(entries, np.frombuffer(pool + bytes(64), np.uint8), punctuation=False)
    return replace(table, max_expansion=max_expansion)


def _encode_replacement(replacement: str, runs: re.Pattern[str], inside: int) -> tuple[int, bytes]:
    """Return the class of a character that becomes `replacement`, and the bytes to write for it."""
    if inside == classes.BLANK:
        kind = classes.BLANK if replacement.isspace() else classes.WORD
        return kind, re.sub(r"\s\s+", " ", replacement).encode()
    if not runs.search(replacement):
        return classes.SPACE, b""
    # A replacement can span tokens: "½" becomes "1⁄2".
    separator = bytes([classes.SEPARATOR])
    return classes.WORD, b"".join(c.encode() if runs.match(c) else separator for c in replacement)

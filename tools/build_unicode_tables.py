"""Write sparsefeat/unicode/tables.npz, the default tokenizer's character tables.

The tables are part of the stored format: rebuilding them from another Unicode version changes
features. `unicodedata2` and `regex` must both carry the version named below.
"""

from functools import cache
from pathlib import Path

import numpy as np
import regex
import unicodedata2 as ucd

from sparsefeat.unicode import classes as c
from sparsefeat.unicode.tables import pack_entries

UNICODE_VERSION = "18.0.0"
APOSTROPHES = "'’‘´`ʼ＇"
# Folds to a letter, but must be reordered as the mark it is first.
IOTA_SUBSCRIPT = "\u0345"
UNSPACED = regex.compile(
    r"[\p{Line_Break=Complex_Context}\p{Ideographic}\p{Radical}\p{scx=Hiragana}\p{scx=Katakana}"
    r"\p{Han}\p{Bopomofo}\p{Yi}\p{Javanese}\p{Balinese}\p{Tangut}\p{Nushu}]"
)
EMOJI = regex.compile(r"[\p{Extended_Pictographic}--[©®]]", regex.V1)
IGNORABLE = regex.compile(r"[\p{Default_Ignorable_Code_Point}\p{Cf}]")
FIXED_CLASSES = [
    (regex.compile(f"[{APOSTROPHES}]"), c.APOSTROPHE),
    (regex.compile("\u200d"), c.JOINER),
    (regex.compile("[\U000e0020-\U000e007f]"), c.TAG),
    (IGNORABLE, c.INVISIBLE),
    (regex.compile(r"\p{Emoji_Modifier}"), c.SKIN_TONE),
    (regex.compile(r"\p{Regional_Indicator}"), c.REGIONAL_INDICATOR),
]


def casefold(character):
    # The running Python may know an older Unicode, so its own folding is not used.
    return regex._regex.fold_case(regex.I | regex.F | regex.U, character)


def decompose(text, fold):
    """Return the compatibility decomposition, case folded if asked."""
    text = ucd.normalize("NFKD", text)
    if fold:
        special = {IOTA_SUBSCRIPT: IOTA_SUBSCRIPT, "I": "i"}
        text = "".join(special.get(part) or casefold(part) for part in text)
    return ucd.normalize("NFKD", text)


@cache
def get_character_class(character):
    composed = ucd.normalize("NFC", character)
    if composed != character and len(composed) == 1:
        return get_character_class(composed)
    for pattern, kind in FIXED_CLASSES:
        if pattern.match(character):
            return kind
    category, compatible = ucd.category(character), ucd.normalize("NFKC", character)
    if category[0] == "M":
        return c.MARK
    if category == "So" and len(compatible) == 1 and ucd.category(compatible)[0] == "L":
        return get_character_class(compatible)  # a circled letter, say
    if EMOJI.match(character) and compatible == character:
        return c.EMOJI
    if category in ("Sc", "No"):
        return c.SINGLE
    if category[0] == "L" or category == "Nl":
        return c.SINGLE if UNSPACED.match(character) else c.WORD
    if category in ("Nd", "Pc"):
        return c.WORD
    return c.PUNCTUATION if category[0] in "PS" else c.SPACE


def is_letter(character):
    """Whether a character is normalized together with its neighbors, as symbols are not."""
    symbol = ucd.category(character) in ("Sc", "No")
    return get_character_class(character) in (c.WORD, c.MARK, c.SINGLE) and not symbol


def list_composition_pairs(characters, fold):
    pairs = {("i", "\u0307"): "i"}  # İ folds to i and a dot, which i has already
    for character in characters:
        if "가" <= character <= "힣":
            jamo = ucd.normalize("NFD", character)
            parts = [ucd.normalize("NFC", jamo[:-1]), jamo[-1]]
        else:
            codes = ucd.decomposition(character).split()
            parts = [] if "<" in "".join(codes) else [chr(int(code, 16)) for code in codes]
        composes = len(parts) == 2 and ucd.normalize("NFC", "".join(parts)) == character
        if composes and not (fold and parts[1] == IOTA_SUBSCRIPT):
            pairs[tuple(parts)] = character
    return pairs


def describe(character, fold, seconds):
    """Return a character's class and flag, what a token holds for it, and its decomposition."""
    kind = get_character_class(character)
    if kind == c.SPACE or kind >= c.JOINER:
        return kind, character, character
    parts = decompose(character, fold) if is_letter(character) else ucd.normalize("NFD", character)
    decomposed = decompose(character, fold)
    result = ucd.normalize("NFC", decomposed.replace(IOTA_SUBSCRIPT, "ι") if fold else decomposed)
    if fold and character == IOTA_SUBSCRIPT:
        kind = c.WORD
    if kind == c.APOSTROPHE:
        result = "'"
    elif not is_letter(character) and " " in result:
        result = ucd.normalize("NFC", character)  # a spacing accent would gain a space
    in_context = parts[0] in seconds or any(map(ucd.combining, ucd.normalize("NFC", parts)))
    mixed = is_letter(character) and (
        {get_character_class(part) for part in result} != {kind}
        or (kind == c.SINGLE and len(result) > 1)
    )
    moves = fold and (IOTA_SUBSCRIPT in parts or character == "İ")
    return kind | c.NEEDS_NORMALIZATION * (in_context or mixed or moves), result, parts


def build(characters, fold):
    pairs = list_composition_pairs(characters, fold)
    seconds = {second for _, second in pairs}
    kinds, details = np.zeros((2, 0x110000), np.uint32)
    replacements, decompositions = {}, []
    for character in characters:
        point = ord(character)
        kinds[point], result, parts = describe(character, fold, seconds)
        if result != character:
            replacements[point] = result
        details[point] = ucd.combining(character) | (character in seconds) << 8
        # A Hangul syllable composes further as it is.
        if parts != character and not "가" <= character <= "힣":
            details[point] |= len(parts) << 9 | len(decompositions) << 14
            decompositions += map(ord, parts)
        longest = max(len(result.encode()) + 2, len(parts.encode()))
        assert longest <= c.MAX_EXPANSION * len(character.encode()) + 2, hex(point)
    entries, pool = pack_entries(kinds, replacements)
    keyed = sorted((ord(a) << 21 | ord(b), ord(both)) for (a, b), both in pairs.items())
    return {
        **encode_run_lengths("entries", entries),
        **encode_run_lengths("details", details),
        "pool": pool,
        "decompositions": np.array(decompositions, np.uint32),
        "pairs": np.array([key for key, _ in keyed], np.int64),
        "composites": np.array([both for _, both in keyed], np.uint32),
    }


def encode_run_lengths(name, values):
    starts = np.flatnonzero(np.r_[True, values[1:] != values[:-1]])
    lengths = np.diff(starts, append=values.size).astype(np.int32)
    return {name: values[starts], f"{name}_lengths": lengths}


def main():
    assert ucd.unidata_version == UNICODE_VERSION
    every = (chr(point) for point in range(0x110000) if not 0xD800 <= point < 0xE000)
    characters = [character for character in every if get_character_class(character) != c.SPACE]
    arrays = {
        f"{mode}_{name}": array
        for mode in ("folded", "cased")
        for name, array in build(characters, mode == "folded").items()
    }
    target = Path(__file__).parent.parent / "sparsefeat" / "unicode" / "tables.npz"
    np.savez_compressed(target, version=np.array(UNICODE_VERSION), **arrays)


if __name__ == "__main__":
    main()

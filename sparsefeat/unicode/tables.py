"""Character tables: the pinned ones of the default tokenizer."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.unicode import classes


@dataclass(frozen=True)
class CharacterTable:
    """`entries` and `pool` as `classes` describes them, and the fast path for ASCII bytes."""

    entries: Array
    pool: Array
    ascii_runs: Array
    punctuation: bool
    # One byte of text becomes at most this many.
    max_expansion: int = classes.MAX_EXPANSION


class NormalizationTable(NamedTuple):
    details: Array
    decompositions: Array
    pairs: Array
    composites: Array


def pack_entries(char_classes: Array, replacements: dict[int, str]) -> tuple[Array, Array]:
    """Return the entries and the pool for the given classes and replacements."""
    entries, pool = char_classes.astype(np.uint32), bytearray()
    for code_point, replacement in replacements.items():
        encoded = replacement.encode()
        entries[code_point] |= (
            len(encoded) << classes.LENGTH_SHIFT | len(pool) << classes.POOL_SHIFT
        )
        pool += encoded
    return entries, np.frombuffer(pool + bytes(64), np.uint8)


@cache
def load_pinned_table(keep_case: bool, punctuation: bool) -> CharacterTable:
    """Return the default tokenizer's table, which is the same on every Python."""
    entries, pool = _load_arrays(keep_case, "entries", "pool")
    return build_table(entries, pool, punctuation)


@cache
def load_normalization_table(keep_case: bool) -> NormalizationTable:
    return NormalizationTable(*_load_arrays(keep_case, *NormalizationTable._fields))


def _load_arrays(keep_case: bool, *names: str) -> list[Array]:
    with np.load(Path(__file__).with_name("tables.npz")) as archive:
        keys = [f"{'cased' if keep_case else 'folded'}_{name}" for name in names]
        return [np.repeat(archive[key], archive.get(f"{key}_lengths", 1)) for key in keys]


def build_table(entries: Array, pool: Array, punctuation: bool) -> CharacterTable:
    """Return the table of `entries` and `pool`, with the fast path that they imply."""
    runs: list[list[int]] = []
    for byte, entry in enumerate(entries[:128].tolist()):
        char_class = entry & classes.CLASS_MASK
        if char_class == classes.WORD:
            length = entry >> classes.LENGTH_SHIFT & classes.LENGTH_MASK
            mask, addend = 0xFF, int(pool[entry >> classes.POOL_SHIFT]) - byte if length else 0
        elif char_class == classes.SPACE or (char_class == classes.PUNCTUATION and not punctuation):
            mask, addend = 0, classes.SEPARATOR
        else:
            continue
        if runs and sum(runs[-1][:2]) == byte and runs[-1][2:] == [mask, addend]:
            runs[-1][1] += 1
        else:
            runs.append([byte, 1, mask, addend])
    return CharacterTable(entries, pool, np.array(runs).astype(np.uint8), punctuation)

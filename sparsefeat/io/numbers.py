"""Parsing and formatting of numbers, with locale-specific decimal marks and digit grouping."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import (
    CellSpans,
    pack_boolean_array,
    to_numpy,
    unpack_boolean_array,
    wrap_numpy_array,
)
from sparsefeat.kernels.decimals import (
    AMBIGUOUS_COMMA,
    AMBIGUOUS_POINT,
    COMMA,
    FORMATTED,
    IDENTIFIER,
    NUMBER,
    POINT,
    UNPARSED,
    WORD,
    parse_decimals,
)

EXACT_INTEGER_LIMIT = 2**53

_MISSING_VALUE = re.compile(
    r"[?.—]?|--?|n/?a|n\.a\.|nan|null|none|\\n|<na>|#(?:n/a|div/0!|value!|ref!|name\?|num!|null!)"
)
# Minus signs, and the direction marks that right-to-left locales put around an amount.
_TYPOGRAPHY = str.maketrans("−–", "--", "\u200e\u200f\u061c")
_MAX_NUMBER_LENGTH = 400
_MAX_AMOUNT_LENGTH = 40
_UNIT = re.compile(
    r"(?:us|ca?|au?|nz|hk|nt|mx|[rs])?\$|[%¢-¥฿₠-⃀円元원]|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|brl"
    r"|sek|nok|dkk|pln|czk|zł|kč|huf|ron|rub|krw|mxn|nzd|hkd|sgd|zar|kr\.?"
)
_ACCOUNTING_NEGATIVE = re.compile(r"\( ?([^-+]+?) ?\)|([^-+]*\d)-")
_LOCALIZED_NUMBER = re.compile(
    r"""(?P<sign>[+-]?)(?:
        (?P<infinite>inf(?:inity)?)
      | (?P<integer>[0-9]+ | [1-9][0-9]{0,2}(?P<group>[ ,.'’])[0-9]{3}(?:(?P=group)[0-9]{3})*
                 | [1-9][0-9]?(?P<lakh>,)(?:[0-9]{2},)+[0-9]{3} | (?=\.[0-9]))
        (?:(?P<mark>[.,])(?P<fraction>[0-9]+))?
    )""",
    re.VERBOSE,
)


class ParsedNumbers(NamedTuple):
    """The value and the flags of each cell. A value is valid only with the flag `NUMBER`."""

    values: Array
    flags: Array


def parse_numbers(strings: pa.Array) -> ParsedNumbers:
    """Parse an Arrow string array."""
    return parse_cells(CellSpans.from_arrow(strings))


def parse_cells(cells: CellSpans) -> ParsedNumbers:
    """Parse cells with the kernel. Only unusual formats fall back to Python."""
    values, flags = np.empty(cells.starts.size), np.empty(cells.starts.size, np.uint8)
    parse_decimals(*cells, np.empty(64, np.uint32), values, flags)
    combined_flags = np.bitwise_or.reduce(flags)
    if combined_flags & UNPARSED:
        unrounded = np.flatnonzero(flags >= UNPARSED)
        strings = cells.pick(unrounded).to_arrow()
        if combined_flags & COMMA:
            strings = pc.replace_substring(strings, ",", ".")
        values[unrounded] = rounded = to_numpy(strings.cast(pa.float64()), np.float64)
        inexact = unrounded[
            (np.abs(rounded) >= EXACT_INTEGER_LIMIT) & (flags[unrounded] & (POINT | COMMA) == 0)
        ]
        has_exponent = pc.match_substring(cells.pick(inexact).to_arrow(), "e", ignore_case=True)
        flags[inexact[~unpack_boolean_array(has_exponent)]] |= IDENTIFIER
        flags &= UNPARSED - 1
    if combined_flags & WORD:
        unparsed = np.flatnonzero(flags == WORD)
        encoded = cells.pick(unparsed).to_arrow().dictionary_encode()
        parsed = np.array(
            [_parse_localized_number(cell) for cell in encoded.dictionary.to_pylist()]
        )
        values[unparsed], flags[unparsed] = parsed[to_numpy(encoded.indices, np.int32)].T
    return ParsedNumbers(values, flags)


def _parse_localized_number(cell: str) -> tuple[float, int]:
    if len(cell) > _MAX_NUMBER_LENGTH:
        return 0, WORD
    text = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY).strip().lower()
    if _MISSING_VALUE.fullmatch(text):
        return 0, 0
    unit, plain = "", text
    if len(text) < _MAX_AMOUNT_LENGTH and (found := _UNIT.search(text)):
        unit, before, after = found[0], text[: found.start()].strip(), text[found.end() :].strip()
        if before.strip("(+-") and after.strip(")-"):
            return 0, WORD
        plain = (before + after).removesuffix(",-").removesuffix(".-")
        # Accounting formats show zero as a dash.
        plain = "0" if plain == "-" else plain
    if plain.endswith((")", "-")) and (negative := _ACCOUNTING_NEGATIVE.fullmatch(plain)):
        plain = f"-{negative[1] or negative[2]}"
    match = _LOCALIZED_NUMBER.fullmatch(plain)
    # Normalization turns 10² and ① into digits too.
    if not match or any(char.isdigit() and not char.isdecimal() for char in cell):
        return 0, WORD
    if match["infinite"]:
        return (float(text), NUMBER) if plain == text else (0, WORD)
    group, mark = match["group"] or match["lakh"] or "", match["mark"]
    if group == mark:
        return 0, WORD
    integer, fraction = match["integer"], match["fraction"] or ""
    flags = NUMBER | (IDENTIFIER if len(integer) > 1 and integer[0] == "0" else 0)
    if not group and len(fraction) == 3 and len(integer) <= 3 and integer[:1] not in "0":
        # The locales that write these symbols first all have a decimal point.
        if text.lstrip("(+-")[0] in "$£¥₹":
            integer, fraction = (integer + fraction, "") if mark == "," else (integer, fraction)
        else:
            flags |= AMBIGUOUS_POINT if mark == "." else AMBIGUOUS_COMMA
    elif mark == "." or group == ",":
        flags |= POINT
    elif mark == "," or group == ".":
        flags |= COMMA
    exponent = -2 if unit == "%" else 0
    value = float(f"{match['sign']}{integer.replace(group, '')}.{fraction}e{exponent}")
    return value, flags | (FORMATTED if plain != text else 0)


def list_units(strings: pa.Array) -> set[str]:
    """Return the distinct currency and percent signs of cells that are numbers."""
    signs = pc.replace_substring_regex(strings, r"[\pN\pZ.,'’()+\-−]+", "").unique().drop_null()
    texts = (unicodedata.normalize("NFKC", text).lower() for text in signs.to_pylist())
    return {unit for text in texts for unit in _UNIT.findall(text)}


def format_numbers(numbers: pa.Array) -> pa.Array:
    """Return a numeric array as text, where 7 and 7.0 are both `7`."""
    if not pa.types.is_floating(numbers.type):
        return numbers.cast(pa.string())
    values = to_numpy(numbers.cast(pa.float64()), np.float64)
    with np.errstate(invalid="ignore"):
        is_valid = unpack_boolean_array(numbers.is_valid()) & ~np.isnan(values)
        is_integer = is_valid & (np.abs(values) < EXACT_INTEGER_LIMIT) & (values == np.rint(values))
    rounded = np.where(is_integer, values, 0).astype(np.int64)
    integers = wrap_numpy_array(rounded, is_integer).cast(pa.string())
    if np.array_equal(is_integer, is_valid):
        return integers
    is_fraction = pack_boolean_array(is_valid & ~is_integer)
    return pc.if_else(is_fraction, numbers.cast(pa.string()), integers)

"""Parsing of plain decimal numbers: a sign, digits, at most one separator, and an exponent."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import (
    Lanes,
    gather_words,
    lanewise_min,
    load_until,
    store,
    to_bitmask,
)

# Flags that classify a cell. A missing value has none.
NUMBER = 1
WORD = 2
# An identifier whose digits a float would not preserve: 007, or a card number.
IDENTIFIER = 4
# The cell determines which of the two is the decimal separator.
POINT, COMMA = 8, 16
# Ambiguous, as 1.234 and 1,234 are. The value treats the separator as decimal.
AMBIGUOUS_POINT, AMBIGUOUS_COMMA = 32, 64
# The flags are valid, but the caller must parse the value: too many digits, or an exponent.
UNPARSED = 128
# The caller then reuses that bit for a number with a unit or an accounting sign.
FORMATTED = 128

_PLUS, _COMMA, _MINUS, _POINT, _ZERO, _EXPONENT = b"+,-.0e"
# The digits that fit a 32-bit lane. Dividing them by a power of ten rounds correctly.
_MAX_DIGITS = 9
_POWERS = 10.0 ** np.arange(16)


@subkernel
def _parse_lanes(
    text: Array, position: Lanes, remaining: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Return the flags, digits, fraction lengths and signs of sixteen cells."""
    # True is all ones, so subtracting a condition counts it.
    digits = n_integer = n_fraction = n_exponent = has_point = has_comma = has_exponent = (
        invalid
    ) = leading_zero = remaining & 0
    nonempty, allows_sign = remaining > 0, remaining > 0
    negative = gather_words(text, position)[0] & 255 == _MINUS
    while to_bitmask(remaining > 0):
        words = gather_words(text, position)
        position = position + lanewise_min(remaining, 16)
        for word in words:
            if not to_bitmask(remaining > 0):
                break
            for shift in range(0, 32, 8):
                byte, active = word >> shift & 255, remaining > 0
                in_mantissa = active & (has_exponent == 0)
                digit, before_point = byte - _ZERO < 10, in_mantissa & (has_point == 0)
                is_point = (byte | 2 == _POINT) & before_point  # or a comma
                is_exponent = (byte | 32 == _EXPONENT) & in_mantissa
                sign = ((byte == _MINUS) | (byte == _PLUS)) & allows_sign
                invalid = invalid | active & ((digit | is_point | is_exponent | sign) == 0)
                leading_zero = leading_zero | (byte == _ZERO) & before_point & (n_integer == 0)
                digits = digits + (digits * 9 + byte - _ZERO & digit & in_mantissa)
                n_integer = n_integer - (digit & before_point)
                n_fraction = n_fraction - (digit & in_mantissa & has_point)
                n_exponent = n_exponent - (digit & active & has_exponent)
                has_point, has_comma = has_point | is_point, has_comma | is_point & (byte == _COMMA)
                has_exponent, allows_sign = has_exponent | is_exponent, is_exponent
                remaining = remaining + active & (invalid == 0)
    invalid = invalid | (n_integer + n_fraction == 0) | has_exponent & (n_exponent - 1 > 3)
    ambiguous = (n_fraction == 3) & (n_integer - 1 < 3) & ((leading_zero | has_exponent) == 0)
    style = (ambiguous & AMBIGUOUS_POINT | (ambiguous == 0) & POINT) << (has_comma & 1)
    flags = has_point & style | leading_zero & (n_integer > 1) & IDENTIFIER | NUMBER
    flags = flags | (has_exponent | (n_integer + n_fraction > _MAX_DIGITS)) & UNPARSED
    return nonempty & (invalid & WORD | (invalid == 0) & flags), digits, n_fraction, negative


@kernel
def parse_decimals(
    text: Array, starts: Array, ends: Array, scratch: Array, values: Array, flags: Array
) -> None:
    """Parse each span. A span in any other format is a WORD.

    The caller marks integers from 2**53 up as `IDENTIFIER`.
    The text ends in one vector of padding, and `scratch` is 64 uint32.
    """
    for first in range(0, starts.size, 16):
        position = load_until(starts, first, starts.size)
        length = load_until(ends, first, starts.size) - position
        cell_flags, digits, n_fraction, negative = _parse_lanes(
            text, position & (length > 0), length
        )
        store(scratch, 0, cell_flags)
        store(scratch, 16, digits)
        store(scratch, 32, n_fraction & 15)
        store(scratch, 48, negative)
        for lane in range(min(16, starts.size - first)):
            value = scratch[16 + lane] / _POWERS[scratch[32 + lane]]
            values[np.uint64(first + lane)] = -value if scratch[48 + lane] else value
            flags[np.uint64(first + lane)] = scratch[lane]

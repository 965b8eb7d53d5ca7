"""Formatting sparse rows as lines of `feature:value`, with values that read back exactly."""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import count_leading_zeros, store_word

# More than a space, a column number, a colon, a value and a line break ever take.
PAIR_BYTES = 64

u64 = np.uint64
_POWERS = 10 ** np.arange(20, dtype=np.uint64)
_SPACE, _COLON, _NEWLINE, _MINUS, _POINT, _ZERO, _EXPONENT = b" :\n-.0e"
_U10, _U100, _E8, _E16 = (u64(10**n) for n in (1, 2, 8, 16))


@subkernel
def _count_digits(number: int) -> int:
    """Requires 0 <= number < 10**18."""
    # 1233 / 4096 is just under log10(2).
    min_digits: int = (64 - count_leading_zeros(number | 1)) * 1233 >> 12
    return min_digits + int(u64(number | 1) >= _POWERS[u64(min_digits)])


@subkernel
def _format_eight_digits(number: np.uint64) -> np.uint64:
    """Format a number below 10**8, dividing its halves, then its quarters, in parallel."""
    word = number // u64(10_000) | number % u64(10_000) << u64(32)
    hundreds = word * u64(10486) >> u64(20) & u64(0x7F_0000007F)
    word = hundreds | word - hundreds * _U100 << u64(16)
    tens = word * u64(103) >> u64(10) & u64(0x000F_000F_000F_000F)
    return tens | word - tens * _U10 << u64(8) | u64(0x3030_3030_3030_3030)


@subkernel
def _write_digits(out: Array, cursor: int, number: int, count: int) -> int:
    """Write `number` as 1 to 24 digits, with leading zeros. Returns the next position."""
    remainder, end = u64(number), cursor + count
    while count > 8:
        size = (count - 1 & 7) + 1
        count -= size
        first = remainder // _E8 if count == 8 else remainder // _E16
        remainder -= first * _POWERS[u64(count)]
        store_word(out, cursor, _format_eight_digits(first) >> u64(64 - 8 * size))
        cursor += size
    store_word(out, cursor, _format_eight_digits(remainder) >> u64(64 - 8 * count))
    return end


@subkernel
def _write_bytes(out: Array, cursor: int, text: Array, start: int, stop: int) -> int:
    for offset in range(stop - start):
        out[u64(cursor + offset)] = text[u64(start + offset)]
    return cursor + stop - start


@subkernel
def _split_float(number: float) -> tuple[float, float]:
    """Split a float in two of 26 bits, whose products are exact (Veltkamp)."""
    scaled = number * 134217729.0
    high = scaled - (scaled - number)
    return high, number - high


@subkernel
def _to_decimal(bits: int, mantissa_bits: int, scales: Array) -> tuple[int, int]:
    """Return digits and a power of ten that round to the float whose sign-free `bits` are given.

    `scales` is built in `sparsefeat.io.writers.text`.
    """
    implicit_bit = 1 << mantissa_bits
    exponent = bits >> mantissa_bits
    mantissa = float(bits & (implicit_bit - 1) | (implicit_bit if exponent else 0))
    entry = u64(2 * exponent)
    entry += u64(mantissa >= scales[entry, 3])
    scale = scales[entry, 0]
    # Dekker's product recovers the bits that `mantissa * scale` rounds away.
    product = mantissa * scale
    a, b = _split_float(mantissa)
    c, d = _split_float(scale)
    integer_part = int(product)
    remainder = (
        a * c
        - product
        + a * d
        + b * c
        + b * d
        + mantissa * scales[entry, 1]
        + (product - integer_part)
    )
    # `remainder` is above -64, and int() rounds down only what is positive.
    digits = integer_part + int(remainder + 64.5) - 64
    power = int(scales[entry, 2])
    # A value that was typed with few digits gets them back: adjacent floats are `scale` apart,
    # or half of that below a power of two.
    short_digits = u64(digits + 50) // _U100
    if abs(int(np.int64(short_digits)) * 100 - integer_part - remainder) >= scale * (
        0.249 if mantissa == implicit_bit else 0.499
    ):
        return digits, power
    power += 2
    while short_digits % _U10 == 0:
        short_digits //= _U10
        power += 1
    return int(np.int64(short_digits)), power


@subkernel
def _write_decimal(out: Array, cursor: int, digits: int, power: int) -> int:
    count = _count_digits(digits)
    point = count + power
    if -5 < point <= 0:
        out[u64(cursor)] = _ZERO
        out[u64(cursor + 1)] = _POINT
        return _write_digits(out, cursor + 2, digits, -power)
    n_leading = point if 0 < point < count else 1
    end = _write_digits(out, cursor + 1, digits, count)
    _write_bytes(out, cursor, out, cursor + 1, cursor + 1 + n_leading)
    out[u64(cursor + n_leading)] = _POINT
    if n_leading == count:
        end -= 1
    if n_leading == point:
        return end
    out[u64(end)] = _EXPONENT
    out[u64(end + 1)] = _MINUS
    size = abs(point - 1)
    return _write_digits(out, end + (2 if point < 1 else 1), size, _count_digits(size))


@kernel
def format_lines(
    indptr: Array,
    indices: Array,
    values: Array,
    bits: Array,
    scales: Array,
    prefixes: Array,
    prefix_offsets: Array,
    names: Array,
    name_offsets: Array,
    first_column: int,
    row: int,
    position: int,
    out: Array,
    min_bytes: int,
) -> tuple[int, int, int]:
    """Write each row's prefix and pairs, from `row` and `position`, until `min_bytes` are written.

    Returns the next row and position, and the number of bytes. Values must be finite, and `bits` is
    their view as signed integers. Without `name_offsets`, columns are numbered from `first_column`.
    Past `min_bytes`, `out` needs capacity for the longest prefix, the longest name and PAIR_BYTES.
    """
    mantissa_bits, magnitude_mask = (23, 2**31 - 1) if values.itemsize == 4 else (52, 2**63 - 1)
    cursor = 0
    while row < indptr.size - 1 and cursor < min_bytes:
        if position == indptr[row]:
            cursor = _write_bytes(
                out, cursor, prefixes, prefix_offsets[row], prefix_offsets[row + 1]
            )
        stop = indptr[row + 1]
        while position < stop:
            column, value = indices[u64(position)], values[u64(position)]
            out[u64(cursor)] = _SPACE
            if name_offsets.size:
                cursor = _write_bytes(
                    out, cursor + 1, names, name_offsets[column], name_offsets[column + 1]
                )
            else:
                number = column + first_column
                cursor = _write_digits(out, cursor + 1, number, _count_digits(number))
            out[u64(cursor)] = _COLON
            out[u64(cursor + 1)] = _MINUS
            cursor += 2 if value < 0 else 1
            size = abs(value)
            if size < 1e15 and size == int(size):
                cursor = _write_digits(out, cursor, int(size), _count_digits(int(size)))
            else:
                pattern = bits[u64(position)] & magnitude_mask
                digits, power = _to_decimal(pattern, mantissa_bits, scales)
                cursor = _write_decimal(out, cursor, digits, power)
            position += 1
            if cursor >= min_bytes and position < stop:
                return row, position, cursor
        out[u64(cursor)] = _NEWLINE
        cursor += 1
        row += 1
    return row, position, cursor

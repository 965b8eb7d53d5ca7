"""Cell and record boundaries in delimited text whose quoting may be malformed.

A cell is quoted if it starts with a quote whose closing quote is at the end of a cell. Every other
quote is literal. So an unmatched quote cannot consume the following rows, and a record parses
identically from any starting position.

A quote inside a quoted cell is doubled or follows a backslash. Unless the dialect has backslash
escapes, a backslash is one only in a cell that would otherwise be malformed.
"""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import count_bits, find_lowest_bit, load, to_bitmask
from sparsefeat.kernels.line_ends import load_bounded_vector
from sparsefeat.kernels.spans import copy_bytes

u64 = np.uint64
_NEWLINE, _RETURN, _SPACE, _BACKSLASH = b"\n\r \\"

# The fields that `find_cells` writes for each row of `rows`.
_FIRST_CELL, _N_CELLS, _N_FILLED, _LINE, _POSITION, _N_LINES = range(6)


@subkernel
def _find_next_quote(text: Array, position: int, size: int, quote: int) -> tuple[int, int]:
    """Return the next quote's position, or `size`, and the number of line ends before it."""
    n_lines = 0
    while position < size:
        lanes = load_bounded_vector(text, position, size)
        quotes, newlines = to_bitmask(lanes == quote), to_bitmask(lanes == _NEWLINE)
        n_lines += count_bits(newlines & (quotes - 1) & ~quotes)
        if quotes:
            return position + find_lowest_bit(quotes), n_lines
        position += 64
    return size, n_lines


@subkernel
def _is_padding(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _RETURN)


@subkernel
def _is_blank(byte: int) -> bool:
    return byte <= _SPACE and (byte == _SPACE or 9 <= byte <= _RETURN)


@subkernel
def _follows_escape(text: Array, position: int) -> bool:
    """Return whether an odd number of backslashes precedes `position`."""
    first = position
    while first and text[u64(first - 1)] == _BACKSLASH:
        first -= 1
    return (position - first) % 2 == 1


@subkernel
def _find_closing_quote(
    text: Array, opening: int, size: int, separator: int, quote: int, has_backslashes: bool
) -> tuple[int, int, int, bool, bool]:
    """Return the next quote that is not escaped (or `size`), the end of the cell that it closes
    (or -1), the line ends up to it, and whether the cell has doubled quotes and backslash escapes.
    """
    position, n_lines, has_doubled = opening + 1, 0, False
    while True:
        closing, extra_lines = _find_next_quote(text, position, size, quote)
        n_lines, end = n_lines + extra_lines, closing + 1
        is_doubled = end < size and text[u64(end)] == quote
        while end < size and _is_padding(text[u64(end)]):
            end += 1
        ends_cell = end == size or (end < size and text[u64(end)] in (separator, _NEWLINE))
        may_be_escaped = has_backslashes or not (ends_cell or is_doubled)
        if may_be_escaped and closing < size and _follows_escape(text, closing):
            position, has_backslashes = closing + 1, True
        elif is_doubled:
            position, has_doubled = closing + 2, True
        else:
            return closing, end if ends_cell else -1, n_lines, has_doubled, has_backslashes


@subkernel
def _undouble_quotes(text: Array, start: int, end: int, written: int, quote: int) -> int:
    while start < end:
        position, _ = _find_next_quote(text, start, end, quote)
        written = copy_bytes(text, start, position + (position < end), text, written)
        start = position + 2
    return written


@subkernel
def _remove_escapes(
    text: Array, start: int, end: int, written: int, separator: int, quote: int, is_quoted: bool
) -> int:
    while start < end:
        byte, following = text[u64(start)], text[u64(start + 1)]
        is_special = (following == quote) | (following == separator) | (following == _BACKSLASH)
        is_escape = (byte == _BACKSLASH and is_special) or (is_quoted and byte == quote)
        start += is_escape and start + 1 < end
        text[u64(written)] = text[u64(start)]
        start, written = start + 1, written + 1
    return written


@kernel
def find_cells(
    text: Array,
    size: int,
    separator: int,
    quote: int,
    has_backslashes: bool,
    starts: Array,
    ends: Array,
    rows: Array,
) -> tuple[int, int]:
    """Write the trimmed cells of the rows that are not blank, as many rows as `rows` can hold.

    Returns the numbers of rows and cells. A line end and a vector of padding follow `size`. Cells
    with escapes are unescaped after the padding, so `text` has twice that length.
    A `quote` of 0 disables quoting.
    """
    position, line, n_rows, count, written = 0, 0, 0, 0, size + 64
    # The bits of `delimiter_bits` are the unvisited cell ends in the vector at `window`.
    window, delimiter_bits = -64, 0
    # A cell that starts with a larger byte is neither quoted nor escaped.
    max_special = 255 if has_backslashes else max(quote, _SPACE)
    while position < size and n_rows < rows.shape[0]:
        first_cell, filled_stop, has_next_cell = count, count, True
        rows[n_rows, _LINE], rows[n_rows, _POSITION] = line, position
        while has_next_cell:
            while not delimiter_bits:
                window += 64
                lanes = load(text, window)
                delimiter_bits = to_bitmask((lanes == separator) | (lanes == _NEWLINE))
            delimiter = window + find_lowest_bit(delimiter_bits)
            delimiter_bits &= delimiter_bits - 1
            start, end = position, delimiter
            if start < end and (text[u64(start)] <= max_special or text[u64(end - 1)] <= _SPACE):
                if has_backslashes and text[u64(end)] == separator and _follows_escape(text, end):
                    continue
                while start < end and _is_padding(text[u64(start)]):
                    start += 1
                is_quoted, has_doubled, has_escapes = False, False, has_backslashes
                if quote and text[u64(start)] == quote:
                    closing, cell_end, n_lines, doubled, escapes = _find_closing_quote(
                        text, start, size, separator, quote, has_backslashes
                    )
                    if cell_end >= 0:
                        start, end, line = start + 1, closing, line + n_lines
                        delimiter, window, delimiter_bits = cell_end, cell_end + 1 - 64, 0
                        is_quoted, has_doubled, has_escapes = True, doubled, escapes
                if has_escapes:
                    end = _remove_escapes(text, start, end, written, separator, quote, is_quoted)
                    start, written = written, end
                elif has_doubled:
                    end = _undouble_quotes(text, start, end, written, quote)
                    start, written = written, end
                while start < end and _is_blank(text[u64(start)]):
                    start += 1
                while start < end and _is_blank(text[u64(end - 1)]):
                    end -= 1
            starts[u64(count)], ends[u64(count)] = start, end
            count += 1
            filled_stop = count if end > start else filled_stop
            position, has_next_cell = delimiter + 1, text[u64(delimiter)] != _NEWLINE
        line += 1
        rows[n_rows, _FIRST_CELL], rows[n_rows, _N_CELLS] = first_cell, count - first_cell
        rows[n_rows, _N_FILLED] = filled_stop - first_cell
        rows[n_rows, _N_LINES] = line - rows[n_rows, _LINE]
        n_rows += filled_stop > first_cell
        count = count if filled_stop > first_cell else first_cell
    return n_rows, count


@kernel
def find_record_start(
    text: Array, line_start: int, separator: int, quote: int, has_backslashes: bool
) -> int:
    """Return the start of the record that contains the line at `line_start`.

    A quote that is still open at the end of `text` counts, since later input may close it.
    """
    # `record` starts the record of the last quoted cell, which ends at `quoted_end`.
    record, quoted_end, position = 0, 0, 0
    while True:
        opening, _ = _find_next_quote(text, position, line_start, quote)
        if opening == line_start:
            return line_start
        position, before = opening + 1, opening
        while before and _is_padding(text[u64(before - 1)]):
            before -= 1
        if before and text[u64(before - 1)] not in (separator, _NEWLINE):
            continue
        closing, end, _, _, _ = _find_closing_quote(
            text, opening, text.size, separator, quote, has_backslashes
        )
        if end < 0 and closing < text.size:
            continue
        while before > quoted_end and text[u64(before - 1)] != _NEWLINE:
            before -= 1
        record = before if before > quoted_end else record
        if closing >= line_start:
            return record
        quoted_end = position = end


@kernel
def find_row_like_records(
    text: Array,
    positions: Array,
    line_counts: Array,
    separator: int,
    column_count: int,
    ignores_prose: bool,
    ends: Array,
) -> None:
    """Write the end offset of each multi-line record whose lines mostly have `column_count` cells.

    The first and last line may have more, as their other cells can be quoted. With `ignores_prose`,
    a separator before a space is punctuation. `text` is as `find_cells` leaves it.
    """
    for record in range(positions.size):
        position, line_count, balance = np.int64(positions[record]), line_counts[record], 0
        for line in range(line_count if line_count > 1 else 0):
            start, cell_count, newlines = position, 1, 0
            while not newlines:
                lanes = load(text, position)
                newlines, separators = to_bitmask(lanes == _NEWLINE), to_bitmask(lanes == separator)
                if ignores_prose:
                    separators &= ~to_bitmask(load(text, position + 1) == _SPACE)
                cell_count += count_bits(separators & (newlines - 1) & ~newlines)
                position += find_lowest_bit(newlines) + 1 if newlines else 64
            is_outer = line == 0 or line == line_count - 1
            if position - start > 1:
                is_regular = cell_count == column_count or (is_outer and cell_count > column_count)
                balance += 1 if is_regular else -1
        ends[record] = position - 1 if balance > 0 else 0

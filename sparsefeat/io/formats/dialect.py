"""Detecting the separator, quoting and header of a delimited file from its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from statistics import median_low
from typing import NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import from_strings
from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.io.formats.cells import Dialect, count_literal_quotes, split_records
from sparsefeat.io.numbers import parse_numbers
from sparsefeat.kernels.decimals import NUMBER, WORD

# In order of preference for ties: the earlier is less likely to occur inside a cell.
SEPARATORS = "\x01\t;,|"
# The separator of a single-column file: a byte that does not occur in text.
NO_SEPARATOR = "\x1f"

_SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_SEPARATOR_LINE = re.compile(r'"?sep=([!#-/:-@|~^\t])"?[,;\t ]*\n', re.IGNORECASE)
_RULE = re.compile(r":?-{3,}[-+:]*")
_YEAR = re.compile(r"(?:19|20)[0-9][0-9]")
_SENTENCE = re.compile(r"(?:\S++\s++){5}|.{60}|.*[.!。！，]$", re.DOTALL)

type SampledRow = tuple[int, list[str]]


class RowSample(NamedTuple):
    """The first non-blank rows, each with its 0-based line, split with one dialect."""

    dialect: Dialect
    rows: list[SampledRow]

    @property
    def column_count(self) -> int:
        """The most common cell count."""
        frequencies = Counter(len(cells) for _, cells in self.rows)
        return max(frequencies, key=lambda count: (frequencies[count], count), default=1)

    @property
    def consistency(self) -> float:
        """The fraction of rows with `column_count` cells, or 0 for a single column."""
        count = self.column_count
        return sum(len(cells) == count for _, cells in self.rows) / len(self.rows) * (count > 1)


class TableStart(NamedTuple):
    """The index of a table's first row in the sample, and whether that row is a header."""

    row_index: int
    is_header: bool
    is_certain: bool = True


def sample_rows(text: str, separator: str | None, names: Collection[str]) -> RowSample:
    """Split the beginning of a file with `separator`, or with the one that fits best."""
    if declared := _SEPARATOR_LINE.match(text):
        separator, text = separator or declared[1], text[declared.end() - 1 :]
    data = text.encode()
    if separator:
        return _detect_quoting(data, _split_sample(data, separator))
    single_column = _split_sample(data, NO_SEPARATOR)
    candidates = (_split_sample(data, candidate) for candidate in SEPARATORS if candidate in text)
    samples = [sample for sample in candidates if sample.rows]
    with_header = [sample for sample in samples if find_header(sample.rows, names, 2) is not None]
    if not samples:
        return single_column
    best = _detect_quoting(data, max(with_header or samples, key=lambda sample: sample.consistency))
    rows = single_column.rows
    has_one_name = bool(rows) and normalize_column_name(rows[0][1][0]) in names
    return best if with_header or not (has_one_name or best.consistency < 0.5) else single_column


def _split_sample(data: bytes, separator: str) -> RowSample:
    dialect = Dialect(separator)
    # Most programs write tab-separated text without quoting, but spreadsheets do quote.
    if separator == "\t" and (b'"' not in data or count_literal_quotes(data, dialect)):
        dialect = Dialect(separator, "")
    return RowSample(dialect, split_records(data, dialect, _SAMPLE_ROWS).decode_rows())


def _detect_quoting(data: bytes, sample: RowSample) -> RowSample:
    """Split again with single quotes or backslash escapes, if they fit the data better."""

    @cache
    def count_irregular_rows(dialect: Dialect) -> int:
        counts = split_records(data, dialect).cell_counts
        return int(counts.size - np.bincount(counts).max(initial=0))

    def choose_dialect(current: Dialect, other: Dialect, wins_ties: bool) -> Dialect:
        limit = count_irregular_rows(current) + wins_ties
        return other if limit and count_irregular_rows(other) < limit else current

    best = sample.dialect
    if b"'" in data:
        # Apostrophes also occur in prose, so they must repair rows or enclose a cell in each.
        rows = sample.rows[len(sample.rows) > 2 :]
        is_usual = all(any(c[:1] == "'" == c[1:][-1:] for c in cells) for _, cells in rows)
        best = choose_dialect(best, best._replace(quote="'"), is_usual)
    if b"\\" in data:
        escaped = Dialect(best.separator, best.quote or '"', has_backslashes=True)
        # In standard quoting, a quote after a backslash is doubled or ends the cell.
        pattern = rf"\\{escaped.quote}[^{escaped.quote}{re.escape(best.separator)}\n]".encode()
        if count := len(re.findall(pattern, data)):
            rest = data.replace(b"\\" + escaped.quote.encode(), b"")
            count -= count_literal_quotes(rest, Dialect(*escaped[:2]))
        best = choose_dialect(best, escaped, count > 0)
    if best == sample.dialect:
        return sample
    return RowSample(best, split_records(data, best, _SAMPLE_ROWS).decode_rows())


def find_header(rows: Sequence[SampledRow], names: Collection[str], min_cells: int) -> int | None:
    """Return the index of the row that has known column `names`, such as `text` and `label`."""
    # Normalizing long cells is slow, and no Unicode form of a known name is this long.
    max_filled, max_length = 0, 64 + 4 * max(map(len, names), default=0)
    for index, (_, cells) in enumerate(rows[:_TITLE_ROWS]):
        filled_count = _count_filled(cells)
        # A value such as "user" recurs in its column; a name does not.
        match_count = sum(
            not cell.isdigit() and not _recurs_in_column(cells, column, rows)
            for column, cell in enumerate(cells)
            if 0 < len(cell.strip()) < max_length and normalize_column_name(cell) in names
        )
        if len(cells) >= min_cells and match_count >= (1 if filled_count > max_filled else 2):
            return index if filled_count > 1 or index == len(rows) - 1 or not index else None
        max_filled = max(max_filled, filled_count)
    return None


def find_table_start(sample: RowSample, names: Collection[str], header: bool | None) -> TableStart:
    """Find the row at which the table begins, below any title."""
    rows = sample.rows
    if header is not False and (header_index := find_header(rows, names, 1)) is not None:
        return TableStart(header_index, is_header=True)
    median_filled = median_low(_count_filled(cells) for _, cells in rows)
    first = next((row for row in range(len(rows)) if not _is_title(sample, row, median_filled)), 0)
    if header is False:
        return TableStart(first, is_header=False)
    # Titles fill fewer cells than the table does; a header may leave its first cell empty.
    counts = [_count_filled(cells) + (not cells[0]) for _, cells in rows[:_TITLE_ROWS]]
    full_rows = (row for row in range(first, len(counts)) if counts[row] >= median_filled)
    first_full = next(full_rows, first)
    if header:
        return TableStart(first_full, is_header=True)
    for index in dict.fromkeys([first_full, first]):
        decision = _is_header(rows[index:])
        if decision or (decision is None and index == first):
            return TableStart(index, is_header=True, is_certain=bool(decision))
    return TableStart(first, is_header=False)


def _is_title(sample: RowSample, index: int, median_filled: int) -> bool:
    """Return whether a row is a title: one cell, which spreadsheets pad with separators."""
    (line, cells), below = sample.rows[index], sample.rows[index + 1 : index + 2]
    if median_filled == 1 or any(cells[1:]):
        return False
    if len(cells) == 1 or median_filled > 3 or (below and below[0][0] > line + 1):
        return True
    # A group name is the only value of a categorical column that occurs once.
    counts = Counter(cells[0] for _, cells in sample.rows[index:])
    others_filled = all(any(cells[1:]) for _, cells in sample.rows[index + 1 :])
    return others_filled and len(counts) > 1 and [v for v in counts if counts[v] == 1] == cells[:1]


def is_units_row(rows: Sequence[SampledRow]) -> bool:
    """Return whether the first row has only units such as `kg` or `-`, above numeric columns."""
    # The rule under the header of a Markdown table or a database client's output.
    if rows and all(_RULE.fullmatch(cell) for cell in filter(None, rows[0][1])):
        return True
    body = [cells for _, cells in rows[1:] if len(cells) == len(rows[0][1])]
    if len(body) < 3:
        return False
    first_row = rows[0][1]
    filled_indices = [column for column, cell in enumerate(first_row) if cell]
    flags, first_below = compute_cell_flags([first_row, body[0]])
    if not all(first_row[column] == "-" or flags[column] & WORD for column in filled_indices):
        return False
    # One row suffices to rule out text columns, which are slow to parse entirely.
    if (first_below[filled_indices] & WORD).any():
        return False
    below = np.bitwise_or.reduce(compute_cell_flags(body))
    return bool((below[filled_indices] & (NUMBER | WORD) == NUMBER).all())


def _is_header(rows: Sequence[SampledRow]) -> bool | None:
    """Return whether the first row is a header, or None if the evidence is inconclusive."""
    first_row = rows[0][1]
    body = [cells for _, cells in rows[1:] if len(cells) == len(first_row)]
    if len(first_row) > 1 and not any(first_row[1:]):
        return False
    flags = compute_cell_flags([first_row, *body])
    numeric = (flags[1:] & NUMBER).sum(axis=0) > 4 * (flags[1:] & WORD > 0).sum(axis=0)
    words, numbers = flags[0] & WORD > 0, flags[0] & NUMBER > 0
    if (numeric & words).sum() > (numeric & numbers).sum():
        return True
    # pandas numbers the columns that have no names.
    default_names = [str(number) for number in range(len(first_row))]
    if len(first_row) > 2 and first_row in (default_names, ["", *default_names[:-1]]):
        return True
    years = [int(cell) for cell in first_row if _YEAR.fullmatch(cell)]
    if len(years) == numbers.sum() > 1 and set(np.diff(years)) == {1}:
        return True
    if numbers.any() and not (numeric & words).any():
        return False
    columns = [Counter(column) for column in zip(*body, strict=True)]
    if any(cell and cell in column for cell, column in zip(first_row, columns, strict=False)):
        return False
    # If every value in the body is frequent, an unseen value is a column name.
    unseen_count = sum(
        bool(cell) and len(body) >= 10 and min(column.values()) > 2
        for cell, column in zip(first_row, columns, strict=False)
    )
    if any(_SENTENCE.match(cell) for cell in first_row):
        # A questionnaire has sentences for names.
        return None if unseen_count > 1 else False
    return True if unseen_count else None


def compute_cell_flags(rows: Sequence[Sequence[str]]) -> Array:
    """Return the `parse_numbers` flags for rows of equal length."""
    cells = from_strings([cell for cells in rows for cell in cells])
    return np.reshape(parse_numbers(cells).flags, (len(rows), -1))


def _recurs_in_column(cells: list[str], column: int, rows: Sequence[SampledRow]) -> bool:
    return any(row[column : column + 1] == [cells[column]] and row != cells for _, row in rows)


def _count_filled(cells: Sequence[str]) -> int:
    return len(cells) - cells.count("")

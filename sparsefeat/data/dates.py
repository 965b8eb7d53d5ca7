"""Parsing a column of dates and times in the common formats, without Python code for each row.

A string's shape is the string with 0 for each digit. A column has few distinct shapes, so a regex
runs on those, and gives the positions from which the digits of all rows are gathered.
"""

import re
from datetime import date, datetime
from functools import lru_cache
from numbers import Real
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.arrays import Array, ArrowArray
from sparsefeat.data.arrow import (
    build_byte_table,
    from_strings,
    get_utf8_buffers,
    repeat_string,
    to_numpy,
    unpack_boolean_array,
    wrap_numpy_array,
    wrap_utf8_buffer,
)
from sparsefeat.data.columns import Column, convert_to_list
from sparsefeat.data.dataframes import is_arrow, is_missing
from sparsefeat.data.strings import format_category
from sparsefeat.errors import InputError

NO_HOUR = -1
_SAMPLE_SIZE = 200
_MIN_DATE_FRACTION = 0.8
# Spreadsheets count days from 1899-12-30. Only the years 1970 to 2099 are taken for dates.
_EPOCH_SERIAL, _MAX_SERIAL = 25569, 73051
_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
# As in POSIX, a two-digit year is from 1969 to 2068.
_FIRST_SHORT_YEAR = 1969
# English, German, French, Spanish, Italian, Portuguese and Dutch. A prefix is an abbreviation.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février febrero febbraio fevereiro februari",
    "march märz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)

_YEAR, _ANY_YEAR = r"(?P<year>0000)", r"(?P<year>0000|00)"
_DAY, _MONTH_NAME = r"(?P<day>00?)(?:st|nd|rd|th|er)?", r"(?P<month>[^\W\d_]{3,10})\.?"
_WEEKDAY = r"(?:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?|[^\W\d_]+\.?,) ?)?"
_CLOCK = (
    r"(?P<hour>00?)(?:[:.h]?00(?:[:.]?00(?:[.,:]0+)?)?)? ?(?P<meridiem>[ap]\.? ?m\.?)?"
    r"(?: ?(?:z|utc|gmt|uhr|(?-i:[A-Z]{2,5})))?(?: ?[-+]00?(?::?00)?)?"
    r"(?: ?(?:\(.*\)|\[.*\]|(?-i:[A-Z]{3,5})))?"
)
_TIME_PREFIX = r"(?:[t:_]| ?,? (?:at |um |à |- )?)"
_TIME = rf"(?:{_TIME_PREFIX}{_CLOCK})?"
# A space stands for any run of whitespace. With a `separator`, the day and month may be exchanged.
_FORMATS = (
    rf"{_YEAR}[-/.:年 ] ?(?P<month>00?|[a-z]{{3,10}})[-/.:月 ] ?{_DAY}[日.]?{_TIME}",
    rf"(?P<day>00?)(?P<separator>[-/.]) ?(?P<month>00?)[-/.] ?{_ANY_YEAR}{_TIME}",
    rf"{_DAY}\.?[-/ ]?(?:of |de )?{_MONTH_NAME},?[-/ ]?(?:de )?{_ANY_YEAR}{_TIME}",
    rf"{_MONTH_NAME}[-/ ]?{_DAY}(?:, ?|[-/ ]){_ANY_YEAR}{_TIME}",
    rf"{_YEAR}(?P<month>00)(?P<day>00)(?:{_TIME_PREFIX}?{_CLOCK})?",
    rf"{_MONTH_NAME} {_DAY} {_CLOCK} {_YEAR}",
)
_MAX_DATE_LENGTH = 100
_SHAPE_BYTES = np.where(build_byte_table(b"123456789"), ord("0"), np.arange(256)).astype(np.uint8)
_NUMBER_GROUPS = ("year", "month", "day", "hour")


class _ShapeLayout(NamedTuple):
    """Where a shape has each of `_NUMBER_GROUPS`, and what its words mean. By default, no date."""

    starts: tuple[int, ...] = (0, 0, 0, 0)  # In bytes.
    digit_counts: tuple[int, ...] = (0, 0, 0, 0)
    named_month: int = 0
    meridiem_hour: int = -1  # 0 for AM and 12 for PM.
    separator: str = ""  # Only where the order of day and month is undetermined.


class DateOrderError(InputError):
    """The values of a column do not determine whether the day or the month is first."""


class DateColumn(NamedTuple):
    """Each row's local date and time as written. Both are arbitrary where `is_valid` is false."""

    days: Array  # Since 1970-01-01.
    hours: Array  # NO_HOUR for a date without a time.
    is_valid: Array
    # The cells that contain a digit and are not dates. Others, such as "n/a", are missing values.
    invalid_cells: tuple[str, ...] = ()
    day_first: bool | None = None


def parse_dates(column: Column, field: str, day_first: bool | None = None) -> DateColumn:
    """Parse text, timestamps or spreadsheet serial numbers. Time zones are not converted.

    With `day_first=None`, the order in `03/05/2024` is inferred from the other values.
    """
    if is_arrow(column):
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return _convert_timestamps(column)
        if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
            return _parse_strings(column.cast(pa.string()), field, day_first)
    cells = convert_to_list(column)
    cell_types = set(map(type, cells)) - {type(None)}
    if cell_types == {datetime}:
        days = np.array([cell.toordinal() if cell else 0 for cell in cells])
        hours = np.array([cell.hour if cell else 0 for cell in cells])
        return DateColumn(days - _EPOCH_ORDINAL, hours, days > 0, (), day_first)
    if cell_types and all(issubclass(cell_type, Real) for cell_type in cell_types):
        numbers = np.array(cells, np.float64)
        if are_serial_numbers(numbers[~np.isnan(numbers)]):
            return _convert_serial_numbers(numbers)
    if cell_types != {str}:
        cells = [None if is_missing(cell) else format_category(cell) for cell in cells]
    return _parse_strings(from_strings(cells), field, day_first)


def are_serial_numbers(numbers: Array) -> bool:
    """Return whether all the numbers are in the range of a spreadsheet's dates."""
    return bool(((numbers >= _EPOCH_SERIAL) & (numbers < _MAX_SERIAL)).all())


def is_date_column(strings: ArrowArray) -> bool:
    """Return whether nearly all the distinct strings are dates, apart from one placeholder."""
    distinct = strings.unique()[:_SAMPLE_SIZE]
    # Eight digits alone are more often a code than a date.
    candidates = distinct.take(wrap_numpy_array(_find_matches(distinct, r"\D")))
    try:
        is_date = _parse_strings(candidates, "", None).is_valid
    except DateOrderError:
        layouts, codes = _find_layouts(candidates)
        is_date = np.array([bool(layout.separator) for layout in layouts])[codes]
    return bool(is_date.sum() >= max(1, _MIN_DATE_FRACTION * (len(distinct) - 1)))


def _convert_timestamps(array: ArrowArray) -> DateColumn:
    has_time = pa.types.is_timestamp(array.type)
    local_times = pc.local_timestamp(array) if has_time else array.cast(pa.timestamp("ms"))
    ticks = to_numpy(local_times, np.int64).view(f"datetime64[{local_times.type.unit}]")
    days, hours = np.divmod(ticks.astype("datetime64[h]").view(np.int64), 24)
    is_valid = unpack_boolean_array(array.is_valid())
    return DateColumn(days, hours if has_time else np.full_like(hours, NO_HOUR), is_valid)


def _convert_serial_numbers(numbers: Array) -> DateColumn:
    is_valid = ~np.isnan(numbers)
    seconds = np.rint((np.where(is_valid, numbers, 0) - _EPOCH_SERIAL) * 86400).astype(np.int64)
    days, hours = np.divmod(seconds // 3600, 24)
    return DateColumn(days, hours, is_valid)


def _find_layouts(strings: ArrowArray) -> tuple[list[_ShapeLayout], Array]:
    """Return the layout of each distinct shape, and each row's index among them."""
    text, offsets = get_utf8_buffers(strings)
    encoded = wrap_utf8_buffer(_SHAPE_BYTES[text], offsets).dictionary_encode()
    layouts = [
        _match_shape(shape) if len(shape) <= _MAX_DATE_LENGTH else _ShapeLayout()
        for shape in encoded.dictionary.to_pylist()
    ]
    return layouts or [_ShapeLayout()], to_numpy(encoded.indices, np.int32)


@lru_cache(maxsize=4096)
def _match_shape(shape: str) -> _ShapeLayout:
    words = list(re.finditer(r"\S+", shape))
    text = " ".join(word[0] for word in words)
    matches = (re.fullmatch(_WEEKDAY + pattern, text, re.IGNORECASE) for pattern in _FORMATS)
    if not (match := next(filter(None, matches), None)):
        return _ShapeLayout()
    positions = [index for word in words for index in range(word.start(), word.end() + 1)]
    groups = match.groupdict("")
    return _ShapeLayout(
        tuple(len(shape[: positions[match.start(name)]].encode()) for name in _NUMBER_GROUPS),
        tuple(groups[name].count("0") for name in _NUMBER_GROUPS),
        _parse_month_name(groups["month"]),
        {"a": 0, "p": 12}.get(groups["meridiem"][:1].lower(), -1),
        groups.get("separator", ""),
    )


def _gather_numbers(text: Array, starts: Array, digit_counts: Array) -> Array:
    numbers = np.zeros(starts.size, np.int64)
    for index in range(digit_counts.max(initial=0)):
        digits = text.take(starts + index, mode="clip") - ord("0")
        numbers = np.where(index < digit_counts, numbers * 10 + digits, numbers)
    return numbers


def _parse_strings(strings: ArrowArray, field: str, day_first: bool | None) -> DateColumn:
    if strings.null_count:
        strings = pc.coalesce(strings, repeat_string("", 1)[0])
    text, offsets = get_utf8_buffers(strings)
    layouts, codes = _find_layouts(strings)
    starts, digit_counts, named_months, meridiem_hours, separators = (
        np.array(values).T.take(codes, axis=-1) for values in zip(*layouts, strict=True)
    )
    years, months, days, hours = (
        _gather_numbers(text, offsets[:-1] + group_starts, counts)
        for group_starts, counts in zip(starts, digit_counts, strict=True)
    )
    if (rows := np.flatnonzero(separators)).size:
        cells, has_dots = strings.take(wrap_numpy_array(rows)), (separators[rows] == ".").all()
        day_first = _resolve_order(cells, days[rows], months[rows], has_dots, field, day_first)
        if day_first is False:
            days[rows], months[rows] = months[rows], days[rows]
    months += named_months
    full_years = (years - _FIRST_SHORT_YEAR) % 100 + _FIRST_SHORT_YEAR
    years = np.where(digit_counts[0] == 2, full_years, years)
    hours = np.where((meridiem_hours >= 0) & (hours <= 12), hours % 12 + meridiem_hours, hours)
    hours[digit_counts[-1] == 0] = NO_HOUR
    first_days = ((years - 1970) * 12 + months - 1).astype("datetime64[M]")
    dates = first_days.astype("datetime64[D]") + (days - 1).astype("timedelta64[D]")
    is_valid = (dates.astype("datetime64[M]") == first_days) & (months >= 1) & (months <= 12)
    is_valid &= (hours < 24) & (years > 0)
    invalid = strings.take(wrap_numpy_array(np.flatnonzero(~is_valid)))
    invalid = invalid.take(wrap_numpy_array(_find_matches(invalid, "[1-9]")))
    return DateColumn(dates.view(np.int64), hours, is_valid, tuple(invalid.to_pylist()), day_first)


def _resolve_order(
    cells: ArrowArray, first: Array, second: Array, has_dots: bool, field: str,
    day_first: bool | None,
) -> bool | None:  # fmt: skip
    """Return whether the day is first, or None if no value depends on the order."""

    def find_example(mask: Array) -> str | None:
        return repr(cells[int(mask.argmax())].as_py()) if mask.any() else None

    low, high = np.minimum(first, second), np.maximum(first, second)
    is_possible = (low >= 1) & (low <= 12) & (high <= 31)
    day_first_cell = find_example(is_possible & (first > 12))
    month_first_cell = find_example(is_possible & (second > 12))
    if day_first_cell and month_first_cell:
        raise DateOrderError(
            f"The field {field!r} has both the day first, in {day_first_cell}, and the month "
            f"first, in {month_first_cell}. Write all dates in one order."
        )
    if day_first is not None:
        if conflict := month_first_cell if day_first else day_first_cell:
            raise DateOrderError(
                f"The field {field!r} is read with the {'day' if day_first else 'month'} first, "
                f"but has {conflict}. Use that order, or year-month-day."
            )
        return day_first
    if day_first_cell or month_first_cell:
        return bool(day_first_cell)
    # No locale writes month.day.year with dots.
    if has_dots:
        return True
    if ambiguous_cell := find_example(is_possible & (first != second)):
        raise DateOrderError(
            f"The date {ambiguous_cell} in the field {field!r} is ambiguous: no value shows "
            "whether the day or the month is first. Write year-month-day, or train with day_first "
            "set to True or False (an argument of DateParts, and a setting of the table recipe)."
        )
    return None


def _find_matches(strings: ArrowArray, pattern: str) -> Array:
    return to_numpy(pc.indices_nonzero(pc.match_substring_regex(strings, pattern)), np.int64)


def _parse_month_name(text: str) -> int:
    """Return the month's number, or 0 if `text` is the prefix of no month or of several."""
    prefix = f" {text.lower()}"
    matches = [number for number, names in enumerate(_MONTH_NAMES, 1) if prefix in f" {names}"]
    return matches[0] if len(matches) == 1 else 0

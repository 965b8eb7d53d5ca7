"""The template for timestamps."""

import dataclasses
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from sparsefeat.base.messages import emit_warning
from sparsefeat.data.layout import Kind
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import compute_offsets
from sparsefeat.errors import InputError, SpecError
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.registry import register
from sparsefeat.templates.tables import CellAtom, build_vocabulary_spans

if TYPE_CHECKING:
    from sparsefeat.data.dates import DateColumn

_VOCABULARY = (
    *(f"hour={hour}" for hour in range(24)),
    *(f"weekday={name}" for name in ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")),
    *(f"month={month}" for month in range(1, 13)),
    "missing",
)
_MONDAY, _JANUARY, _MISSING = map(_VOCABULARY.index, ("weekday=Mon", "month=1", "missing"))
_EPOCH_WEEKDAY = 3


@register("DateParts")
@dataclass(frozen=True, repr=False)
class DateParts(CellAtom):
    """A timestamp's hour, weekday and month as categories, in the time zone as written.

    It reads `datetime` objects, Arrow and pandas timestamps, and text in the common formats. A
    date without a time has no hour, nor has a column in which `fit` sees no hour other than 0.
    A cell that is not a date gives `missing`, with a warning if it contains a number.

    Parameters
    ----------
    field : str
        A field of dates or timestamps.
    day_first : bool, optional
        Whether `03/05/2024` is in May. By default `fit` infers and stores the order, and raises
        `InputError` if the column is ambiguous.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Featurizer(sf.DateParts("sent")).features({"sent": "Tue, 5 Mar 2024 22:30:00 -0800"})
    {'sent.hour=22': 1.0, 'sent.weekday=Tue': 1.0, 'sent.month=3': 1.0}
    """

    kind: ClassVar[Kind] = "category"
    prefix = "DATE"
    requires_fit = False

    _: KW_ONLY
    day_first: bool | None = None
    learned_day_first: bool | None = dataclasses.field(default=None, repr=False)
    learned_has_time: bool | None = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("day_first", "learned_day_first", "learned_has_time"):
            if not isinstance(value := getattr(self, name), bool | None):
                raise SpecError(f"DateParts: {name} must be True, False or None, got {value!r}.")

    @property
    def learns(self) -> bool:
        return self.learned_has_time is None

    def fit(self, batch: Batch) -> DateParts:
        dates = self._parse_column(batch)
        if len(dates.invalid_cells) > dates.is_valid.sum():
            raise InputError(
                f"The field {self.field!r} must hold dates, got {dates.invalid_cells[0]!r:.60}. "
                "Convert it to timestamps, or to text such as 2024-03-05 14:30."
            )
        # pandas and spreadsheets store a date as midnight.
        has_time = bool((dates.hours[dates.is_valid] > 0).any())
        return replace(self, learned_day_first=dates.day_first, learned_has_time=has_time)

    def vocabulary(self) -> Sequence[str]:
        return _VOCABULARY

    def emit(self, batch: Batch) -> Spans:
        days, hours, is_valid, invalid_cells, _ = self._parse_column(batch)
        if invalid_cells:
            emit_warning(
                f"The field {self.field!r} has cells that are not dates, such as "
                f"{invalid_cells[0]!r:.60}. They are read as missing values."
            )
        weekdays = _MONDAY + (days + _EPOCH_WEEKDAY) % 7
        months = _JANUARY + days.view("datetime64[D]").astype("datetime64[M]").view(np.int64) % 12
        picks = np.column_stack([hours, weekdays, np.where(is_valid, months, _MISSING)])
        has_hour = is_valid & (hours >= 0) & (self.learned_has_time is not False)
        mask = np.column_stack([has_hour, is_valid, np.ones_like(is_valid)])
        offsets = compute_offsets(1 + is_valid.astype(np.int64) + has_hour)
        return build_vocabulary_spans(*_VOCABULARY).with_entries(picks[mask], offsets)

    def display(self, value: str) -> str:
        return f"{self.field}{'=' if value == 'missing' else '.'}{value}"

    def _parse_column(self, batch: Batch) -> DateColumn:
        # Listing the templates must not import Arrow.
        from sparsefeat.data.dates import parse_dates

        day_first = self.learned_day_first if self.day_first is None else self.day_first
        return parse_dates(batch.column(self.field), self.field, day_first)

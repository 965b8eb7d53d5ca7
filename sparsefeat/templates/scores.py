"""Templates over a score: a numeric field, or a function's result for each record."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.columns import DEFAULT_FIELD
from sparsefeat.data.dataframes import is_arrow, is_missing
from sparsefeat.data.layout import Kind
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import format_category
from sparsefeat.errors import InputError, LimitError, SpecError
from sparsefeat.kernels.lanes import VECTOR_BYTES
from sparsefeat.kernels.thresholds import count_exceeded, list_exceeded
from sparsefeat.templates.base import format_namespace
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.calls import FunctionTemplate, require_unique_name
from sparsefeat.templates.registry import register
from sparsefeat.templates.tables import CellAtom, Numeric

_SHORT_FLOATS = (np.float32, np.float16)
_SHORT_ARROW_FLOATS = {"float": np.float32, "halffloat": np.float16}
_PADDING = VECTOR_BYTES // 8


@dataclass(frozen=True, repr=False)
class ScoreFunction(FunctionTemplate, Numeric):
    """The number that a function gives for each record. Alone it acts as `Numeric` does."""

    holds_gil = True

    @property
    def namespace(self) -> str:
        return format_namespace(self.prefix, self.display(""))

    def display(self, value: str) -> str:
        return self.format_title(with_options=True)

    def measure(self, batch: Batch) -> Array:
        def compute_scores() -> Array:
            return np.fromiter(self.iter_results(batch, _convert_score), np.float64, batch.n_rows)

        require_unique_name(batch, self.namespace, self, "Set sf.BlackBox(..., name=) on one.")
        return batch.compute_once(self, compute_scores)


@dataclass(frozen=True, repr=False, init=False)
class BlackBox(ScoreFunction):
    """Any Python callable as a score for `Thermometer` and `LogScore`.

    It is called once for each record, however many templates use it. A model that holds one
    cannot be saved: `score_plugin` gives the function a name that a file can refer to.

    Parameters
    ----------
    function : callable
        Returns a number, or None if missing. It is not called for a missing value.
    field : str or sequence of str
        The function gets this field's value, or a dict of these fields. It sees no others, so
        it cannot read a label by accident.
    name : str, optional
        What features call the score. The default is the function's name.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> length = sf.BlackBox(len, "subject", name="length")
    >>> sf.Featurizer(sf.Thermometer(length, [2, 5, 9])).features({"subject": "Lunch?"})
    {'length>2': 1.0, 'length>5': 1.0}
    """

    score_function: Callable[[Any], Any] = dataclasses.field(default=float, hash=False)
    name: str = ""

    def __init__(
        self,
        function: Callable[[Any], Any],
        field: str | Sequence[str] = DEFAULT_FIELD,
        name: str | None = None,
    ) -> None:
        if not callable(function) or not isinstance(name, str | None):
            raise SpecError(
                f"BlackBox takes a function, its field and a name; got {function!r} and {name!r}."
            )
        function_name = getattr(function, "__name__", "")
        vars(self).update(
            score_function=function,
            field=field,
            name=name or (function_name if function_name.isidentifier() else "score"),
        )
        self.__post_init__()

    @property
    def title(self) -> str:  # type: ignore[override]
        return self.name

    def bind_options(self) -> Callable[[Any], Any]:
        return self.score_function

    def display(self, value: str) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"BlackBox({self.name}, {self.field!r})"

    def __deepcopy__(self, memo: Any) -> BlackBox:
        # Cloning an estimator must not copy the model or connection behind a bound method.
        return self


@dataclass(frozen=True, repr=False)
class _ScoreAtom(CellAtom):
    """An atom whose `field` may also be a black box."""

    field: Any

    def __post_init__(self) -> None:
        if isinstance(self.field, type) and issubclass(self.field, ScoreFunction):
            object.__setattr__(self, "field", self.field())
        elif callable(self.field):
            object.__setattr__(self, "field", BlackBox(self.field))
        elif not isinstance(self.field, str | Numeric):
            raise SpecError(
                f"{type(self).__name__} takes a numeric field's name or a black box first, "
                f"got {self.field!r}."
            )

    @cached_property
    def source(self) -> Numeric:
        return Numeric(self.field) if isinstance(self.field, str) else self.field

    @property
    def holds_gil(self) -> bool:  # type: ignore[override]
        return self.source.holds_gil

    @property
    def namespace(self) -> str:
        return format_namespace(self.prefix, self.source.display(""))

    @property
    def fields(self) -> tuple[str, ...]:
        return self.source.fields


@register("LogScore")
@dataclass(frozen=True, repr=False)
class LogScore(_ScoreAtom, Numeric):
    """The natural logarithm of a score. A missing score gives a `missing` indicator.

    With weight 1 on it, a log-linear model reproduces a black box's probability, and then
    learns how far to trust it.

    Parameters
    ----------
    field : str, callable or BlackBox
        Scores of 0 or more. A callable gets the field `text`.
    floor : float
        Lower scores count as this one, so that 0 stays finite.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> featurizer = sf.Featurizer(sf.LogScore("B"))
    >>> featurizer.features({"B": 0.5}), featurizer.features({"B": None})
    ({'log(B)': -0.6931471805599453}, {'log(B)=missing': 1.0})
    """

    prefix = "LOG"

    floor: float = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.floor, Real) or not 0 < float(self.floor) < math.inf:
            raise SpecError(f"LogScore needs a floor above 0, got {self.floor!r}.")
        object.__setattr__(self, "floor", float(self.floor))

    def measure(self, batch: Batch) -> Array:
        return batch.compute_once(self, lambda: self._compute_logarithms(batch))

    def display(self, value: str) -> str:
        return f"log({self.source.display('')})"

    def _compute_logarithms(self, batch: Batch) -> Array:
        scores = self.source.measure(batch)
        if (scores < 0).any():
            raise InputError(
                f"{self!r} needs scores of 0 or more, got {scores[scores < 0][0]}. "
                "Use Thermometer or Numeric for a score that can be negative."
            )
        logarithms: Array = np.log(np.maximum(scores, self.floor))
        return logarithms


@register("Thermometer")
@dataclass(frozen=True, repr=False)
class Thermometer(_ScoreAtom):
    """One feature for each threshold that a score is strictly above, or `missing`.

    A linear model can then follow any curve in the score. Unlike with bins, neighboring ranges
    share most of their features, so rare ones need fewer examples.

    Parameters
    ----------
    field : str, callable or BlackBox
        A callable gets the field `text`.
    thresholds : sequence of float
        Increasing. A row has up to one stored value for each.
    quantiles : int or sequence of float
        Learn the thresholds in `fit` instead: a number of equal-frequency bins, or fractions
        between 0 and 1. Duplicate thresholds, and one that no training row exceeds, are dropped.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Featurizer(sf.Thermometer("B", [0.4, 0.6, 0.8])).features({"B": 0.7})
    {'B>0.4': 1.0, 'B>0.6': 1.0}
    >>> learned = sf.Featurizer(sf.Thermometer("B", quantiles=4)).fit({"B": range(1, 101)})
    >>> list(learned.features({"B": 60}))
    ['B>25', 'B>50']
    """

    kind: ClassVar[Kind] = "indicator"
    prefix = "THERMOMETER"

    thresholds: Sequence[float] | None = None
    _: KW_ONLY
    quantiles: int | Sequence[float] | None = None
    learned: Sequence[float] | None = dataclasses.field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.thresholds is None) == (self.quantiles is None):
            raise SpecError(
                f"Thermometer({self.field!r}) needs either thresholds, such as [0.4, 0.6], "
                "or quantiles=, such as 10."
            )
        for name in ("thresholds", "quantiles", "learned"):
            values = getattr(self, name)
            if name == "quantiles" and isinstance(values, Integral) and int(values) >= 2:
                _check_threshold_count(int(values) - 1)
                object.__setattr__(self, name, int(values))
            elif values is not None:
                object.__setattr__(self, name, self._validate_increasing(name, values))

    @property
    def learns(self) -> bool:
        return self.thresholds is None and self.learned is None

    def fit(self, batch: Batch) -> Thermometer:
        if isinstance(source := self.source, ScoreFunction):
            # The same rows are transformed next, and a black box is slow.
            batch.compute_once(source, lambda: source.measure(batch), as_column=True)
        scores, precision = self._read_scores(batch)
        scores = np.sort(scores)
        scores = scores[: scores.searchsorted(np.nan)]
        if isinstance(self.quantiles, int):
            ranks = -(-np.arange(1, self.quantiles) * scores.size // self.quantiles)
        else:
            # Rounding keeps 0.07 * 100 from reaching rank 8.
            ranks = np.ceil(np.round(np.array(self.quantiles) * scores.size, 6)).astype(np.intp)
        thresholds = np.unique(scores[np.maximum(ranks, 1) - 1]) if scores.size else scores
        return replace(self, learned=list(thresholds[thresholds < scores[-1:]].astype(precision)))

    def vocabulary(self) -> Sequence[str]:
        return (*map(format_category, self._threshold_array.tolist()), "missing")

    def emit(self, batch: Batch) -> Spans:
        scores, precision = self._read_scores(batch)
        thresholds = self._threshold_array
        if precision is not np.float64:
            # A float32 0.4 lies just above 0.4, so thresholds are rounded as the scores were.
            with np.errstate(over="ignore"):
                thresholds = thresholds.astype(precision).astype(np.float64)
        offsets = np.empty(scores.size + 1, np.int64)
        count_exceeded(scores, thresholds, offsets)
        picks = np.empty(offsets[-1] + _PADDING, np.intp)
        list_exceeded(
            scores, offsets, np.arange(thresholds.size + _PADDING), thresholds.size, picks
        )
        return self._vocabulary_spans.with_entries(picks[:-_PADDING], offsets)

    def display(self, value: str) -> str:
        return f"{self.source.display('')}{'=' if value == 'missing' else '>'}{value}"

    @cached_property
    def _threshold_array(self) -> Array:
        return np.array(self.thresholds or self.learned or (), np.float64)

    @cached_property
    def _vocabulary_spans(self) -> Spans:
        return Spans.from_lists([self.vocabulary()])

    def _read_scores(self, batch: Batch) -> tuple[Array, Any]:
        """Return the scores as float64, and the type of float that they came as."""
        scores = self.source.measure(batch)
        if type(self.source) is not Numeric:
            return scores, np.float64
        column = batch.column(self.source.field)
        if is_arrow(column):
            name = str(getattr(column.type, "value_type", column.type))
            return scores, _SHORT_ARROW_FLOATS.get(name, np.float64)
        if not isinstance(column, list):
            return scores, column.dtype.type if column.dtype.type in _SHORT_FLOATS else np.float64
        if not set(map(type, column)).isdisjoint(_SHORT_FLOATS):
            cells = zip(column, scores.tolist(), strict=True)
            scores = np.array(
                [_widen_float(c) if type(c) in _SHORT_FLOATS else s for c, s in cells]
            )
        return scores, np.float64

    def _validate_increasing(self, name: str, values: Any) -> tuple[float, ...]:
        low, high = (0, 1) if name == "quantiles" else (-math.inf, math.inf)
        try:
            _check_threshold_count(len(values))
            numbers = () if isinstance(values, str) else tuple(map(_widen_float, values))
        except LimitError:
            raise
        except TypeError, ValueError, OverflowError:
            numbers = (math.nan,)
        if (numbers or name == "learned") and all(
            a < b for a, b in pairwise((low, *numbers, high))
        ):
            return numbers
        expected = (
            "quantiles as an integer of 2 or more, or as increasing fractions between 0 and 1"
            if name == "quantiles"
            else "a list of finite, increasing thresholds without repeats"
        )
        raise SpecError(f"Thermometer({self.field!r}) needs {expected}; got {values!r:.80}.")


def _check_threshold_count(count: int) -> None:
    if count > limits.THERMOMETER_THRESHOLDS:
        raise LimitError(
            f"A Thermometer takes up to {limits.THERMOMETER_THRESHOLDS:,} thresholds, "
            f"got {count:,}. Use fewer: 10 to 50 are usually enough."
        )


def _widen_float(number: Any) -> float:
    """Return a number as a float; a float32 0.4 becomes 0.4, not 0.4000000059604645."""
    return float(str(number) if isinstance(number, _SHORT_FLOATS) else number)


def _convert_score(result: Any) -> float:
    if isinstance(result, np.ndarray) and result.size == 1:
        result = result.ravel()[0]
    score = math.nan if is_missing(result) else _widen_float(result)
    if math.isinf(score):
        raise ValueError("the score is infinite; clip it, or return None if it is missing")
    return score

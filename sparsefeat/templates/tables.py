"""Templates over a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.layout import Kind
from sparsefeat.data.normalization import compose_strings, fold_strings
from sparsefeat.data.spans import Spans
from sparsefeat.data.strings import compute_offsets
from sparsefeat.errors import SpecError
from sparsefeat.templates.base import Atom, Block, format_namespace, require_field
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.registry import register


@cache
def build_vocabulary_spans(*vocabulary: str) -> Spans:
    return Spans.from_lists([vocabulary])


@dataclass(frozen=True, repr=False)
class CellAtom(Atom):
    """An atom that reads one field and never yields a string twice in a row."""

    prefix: ClassVar[str]

    field: str

    def __post_init__(self) -> None:
        require_field(self.field, self)

    @property
    def namespace(self) -> str:
        return format_namespace(self.prefix, self.field)

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.field,)

    @property
    def repeats(self) -> str:
        return "never"


@register("Category")
@dataclass(frozen=True, repr=False)
class Category(CellAtom):
    """A field's whole value as one feature. A missing value gives none.

    Parameters
    ----------
    field : str
    normalize : {"nfc", "fold", None}
        "nfc" merges the Unicode forms of a value, and None keeps it exactly as typed. "fold" also
        ignores case, full-width forms and extra whitespace, as `train` does for labels.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Featurizer(sf.Category("weather")).features({"weather": "rainy"})
    {'weather=rainy': 1.0}
    >>> sf.Featurizer(sf.Category("plan", normalize="fold")).features({"plan": " PRO "})
    {'plan=pro': 1.0}
    """

    kind: ClassVar[Kind] = "category"
    prefix = "CATEGORY"

    normalize: Literal["nfc", "fold"] | None = "nfc"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.normalize not in ("nfc", "fold", None):
            raise SpecError(f"normalize must be 'nfc', 'fold' or None, got {self.normalize!r}.")

    def emit(self, batch: Batch) -> Spans:
        normalizers = {"nfc": compose_strings, "fold": fold_strings, None: None}
        return batch.categories(self.field, normalizers[self.normalize])

    def display(self, value: str) -> str:
        return f"{self.field}={value}"

    def __repr__(self) -> str:
        # Column names include this, and a loaded model must keep those that it was saved with.
        return super().__repr__() if self.normalize else f"{type(self).__name__}({self.field!r})"


@dataclass(frozen=True, repr=False)
class Measurement(CellAtom):
    """A numeric atom that is followed by a `MissingIndicator`."""

    kind: ClassVar[Kind] = "numeric"

    def measure(self, batch: Batch) -> Array:
        """Return one number for each row, with NaN if its value is missing."""
        return batch.numbers(self.field)

    def blocks(self) -> tuple[Block, ...]:
        return Block(1.0, (self,)), Block(1.0, (MissingIndicator(self),))


@register("Numeric")
@dataclass(frozen=True, repr=False)
class Numeric(Measurement):
    """A field's number as it is. A missing value gives a `missing` indicator.

    Follow it with `Scale`, or large numbers will outweigh every other feature.

    Parameters
    ----------
    field : str
        A field of numbers.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> featurizer = sf.Featurizer(sf.Numeric("length"))
    >>> featurizer.features({"length": 2.5}), featurizer.features({"length": None})
    ({'length': 2.5}, {'length=missing': 1.0})
    """

    prefix = "NUMERIC"

    def vocabulary(self) -> Sequence[str]:
        return ("",)

    def emit(self, batch: Batch) -> Spans:
        picks, offsets = np.zeros(batch.n_rows, np.intp), np.arange(batch.n_rows + 1)
        names = build_vocabulary_spans(*self.vocabulary())
        return names.with_entries(picks, offsets, self.measure(batch))

    def display(self, value: str) -> str:
        return self.field


@dataclass(frozen=True, repr=False)
class MissingIndicator(Atom):
    """The indicator that a measurement is missing. It shares the measurement's name."""

    kind: ClassVar[Kind] = "indicator"

    source: Measurement

    @property
    def namespace(self) -> str:
        return self.source.namespace

    @property
    def fields(self) -> tuple[str, ...]:
        return self.source.fields

    @property
    def repeats(self) -> str:
        return "never"

    def vocabulary(self) -> Sequence[str]:
        return ("missing",)

    def emit(self, batch: Batch) -> Spans:
        mask = np.isnan(self.source.measure(batch))
        offsets = compute_offsets(mask) if mask.any() else np.zeros(mask.size + 1, np.int64)
        names = build_vocabulary_spans(*self.vocabulary())
        return names.with_entries(np.zeros(offsets[-1], np.intp), offsets)

    def display(self, value: str) -> str:
        return f"{self.source.display('')}={value}"

    def __repr__(self) -> str:
        return repr(self.source)

"""The training target: labels, label sets or continuous values, validated and encoded once."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Literal, cast

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data import label_sets
from sparsefeat.data.dataframes import convert_label_column
from sparsefeat.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa
    from scipy.sparse import csr_array

type TargetKind = Literal["single-label", "multi-label", "continuous", "multi-output"]

# Integers are a continuous target if more than this many are distinct, and most occur once.
_MAX_FEW_CLASSES = 20
_PLAIN_LABEL_TYPES = str, int, bool, np.str_, np.int64, np.bool_


@dataclass(frozen=True, eq=False)
class Target:
    """One label or one set of labels for each row. Build it with one of the `from_` methods.

    Attributes
    ----------
    values : array
        With `classes`, each row's int32 index into them, or -1 for a missing label. Otherwise the
        numbers themselves, with NaN for a missing one; two dimensions hold several outputs, which
        only an external estimator reads. For label sets, the Boolean `csr_array` `indicator`.
    classes : array or None
        Sorted, in the user's own type. Every class occurs in `values`, except for the empty
        columns of a user's indicator matrix.
    declared_kind : TargetKind or None
        What the final estimator or an argument expects. It decides the kind of integers only:
        strings are always classes, and fractions never.
    label_format : str or None
        For label sets only: the form in which they were given, and in which `labels` returns them.
    missing_rows : array or None
        For label sets only: the mask of rows without a set. An empty set is not missing.
    """

    values: Array
    classes: Array | None = None
    declared_kind: TargetKind | None = None
    label_format: str | None = None
    missing_rows: Array | None = None

    @classmethod
    def from_labels(
        cls, y: object, n_rows: int, owner: object, kind: TargetKind | None = None
    ) -> Target:
        """Validate the `y` that a user passed to `owner`. A missing label is an error."""
        if isinstance(y, Target):
            _require_length(len(y), n_rows)
            return y.with_kind(kind)
        # A stream's single label would cost more to validate than to learn.
        is_single = kind == "single-label" and n_rows == 1
        if is_single and type(y) is list and len(y) == 1 and type(y[0]) in _PLAIN_LABEL_TYPES:
            return cls(np.zeros(1, np.int32), np.array(y), kind)
        y = convert_label_column(y)
        if kind != "continuous" and (target := cls._parse_label_sets(y)) is not None:
            _require_length(len(target), n_rows)
            return target
        return cls._encode(_validate_labels(y, n_rows, owner), kind)

    @classmethod
    def from_codes(cls, codes: Array, labels: Array, kind: TargetKind | None = None) -> Target:
        """Encode `labels[codes]`, where -1 is missing. `labels` may be unsorted or repeat."""
        is_used = np.bincount(codes + 1, minlength=labels.size + 1)[1:] > 0
        classes, inverse = np.unique(labels[is_used], return_inverse=True)
        new_codes = np.full(labels.size + 1, -1, np.int32)
        new_codes[:-1][is_used] = inverse
        return cls(new_codes[codes], classes, kind)

    @classmethod
    def from_label_pairs(
        cls, row_indices: Array, labels: Target, n_rows: int, missing_rows: Array | None = None
    ) -> Target:
        """Build label sets in which row `row_indices[i]` has the single label `labels[i]`.

        Pairs may repeat, and those with a missing label are skipped.
        """
        classes, codes = labels.require_classes(labels)
        shape, is_valid = (n_rows, classes.size), codes >= 0
        indicator = label_sets.build_indicator(row_indices[is_valid], codes[is_valid], shape)
        return cls(indicator, classes, "multi-label", label_sets.LIST_FORMAT, missing_rows)

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray) -> Target:
        """Convert strings to classes, lists to label sets, or float64 to a continuous target.

        A null is missing. The items of lists become strings.
        """
        import pyarrow as pa

        from sparsefeat.data.arrow import to_numpy, unpack_boolean_array

        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        is_valid = unpack_boolean_array(column.is_valid())
        if isinstance(column, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            lengths = to_numpy(column.value_lengths().cast(pa.int64()), np.int64)
            row_indices = np.repeat(np.arange(len(column)), np.where(is_valid, lengths, 0))
            labels = cls.from_arrow(column.flatten().cast(pa.string()))
            return cls.from_label_pairs(row_indices, labels, len(column), ~is_valid)
        if pa.types.is_floating(column.type):
            return cls(np.where(is_valid, to_numpy(column, np.float64), np.nan), None, "continuous")
        encoded = column.dictionary_encode()
        codes = np.where(is_valid, to_numpy(encoded.indices, np.int32), -1)
        return cls.from_codes(codes, np.array(encoded.dictionary.to_pylist(), str))

    @classmethod
    def concatenate(cls, targets: Sequence[Target]) -> Target:
        """Join the targets of several batches, and decide the kind for all their rows."""
        nonempty = [target for target in targets if target.classes is None or target.classes.size]
        if len({target.has_strings for target in nonempty}) > 1:
            raise InputError(
                "Some batches have strings as labels and others numbers. Use one type."
            )
        if len(targets) == 1:
            return targets[0]
        if any(target.kind == "multi-label" for target in targets):
            return cls._concatenate_label_sets([t.with_kind("multi-label") for t in targets])
        labels = np.concatenate([target.labels for target in targets])
        return cls._encode(labels, targets[0].declared_kind)

    @classmethod
    def _parse_label_sets(cls, y: object) -> Target | None:
        if (match := label_sets.find_indicator(y)) is not None:
            indicator, label_format = match
            return cls(indicator, np.arange(indicator.shape[1]), "multi-label", label_format)
        if (rows := label_sets.find_label_collections(y)) is None:
            return None
        row_indices, labels = _flatten_collections(rows)
        return cls.from_label_pairs(row_indices, cls._encode(labels, "single-label"), len(rows))

    @classmethod
    def _concatenate_label_sets(cls, targets: Sequence[Target]) -> Target:
        from scipy.sparse import vstack

        batch_classes = [cast(Array, target.classes) for target in targets]
        classes = np.unique(np.concatenate([c for c in batch_classes if c.size] or batch_classes))
        indicators = []
        for target, known in zip(targets, batch_classes, strict=True):
            row_indices, codes = target.indicator.nonzero()
            codes = classes.searchsorted(known.astype(classes.dtype))[codes]
            shape = len(target), classes.size
            indicators.append(label_sets.build_indicator(row_indices, codes, shape))
        missing_rows = ~np.concatenate([target.is_labeled for target in targets])
        values = vstack(indicators, "csr")
        return replace(targets[0], values=values, classes=classes, missing_rows=missing_rows)

    @classmethod
    def _encode(cls, labels: Array, kind: TargetKind | None) -> Target:
        is_numeric = labels.dtype.kind not in "US"
        if is_numeric and (kind == "continuous" or _has_fractions(labels)):
            return cls(labels, None, kind)
        classes, codes = np.unique(labels, return_inverse=True)
        if is_numeric and kind is None and is_mostly_unique(classes.size, labels.size):
            return cls(labels)
        return cls(codes.astype(np.int32), classes, kind)

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def kind(self) -> TargetKind:
        if self.classes is not None:
            return "single-label" if self.label_format is None else "multi-label"
        return "continuous" if self.values.ndim == 1 else "multi-output"

    @property
    def has_strings(self) -> bool:
        return self.classes is not None and self.classes.dtype.kind in "US"

    @property
    def has_fractions(self) -> bool:
        return self.classes is None and _has_fractions(self.values)

    @property
    def is_labeled(self) -> Array:
        """A mask of the rows whose label is not missing."""
        if self.kind in ("multi-output", "multi-label"):
            return np.ones(len(self), bool) if self.missing_rows is None else ~self.missing_rows
        return np.isfinite(self.values) if self.classes is None else self.values >= 0

    @cached_property
    def labels(self) -> Array:
        """Each row's label or label set in the user's own type. A missing class or set is None."""
        if self.classes is None:
            return self.values
        if self.label_format is not None:
            rows: Array = label_sets.format_label_sets(self.values, self.classes, self.label_format)
            if self.missing_rows is not None and self.missing_rows.any():
                rows[self.missing_rows] = None
            return rows
        complete = self.is_labeled.all()
        classes = self.classes if complete else np.array([*self.classes.tolist(), None], object)
        return cast(Array, classes[self.values])

    @cached_property
    def indicator(self) -> csr_array:
        """The canonical Boolean matrix of rows by `classes`, for single labels too."""
        assert self.classes is not None
        if self.kind == "multi-label":
            return self.values
        rows = np.flatnonzero(self.is_labeled)
        return label_sets.build_indicator(rows, self.values[rows], (len(self), self.classes.size))

    @property
    def strata(self) -> Array:
        """A non-negative code for each row to stratify by: its class, or its rarest label."""
        if self.kind == "single-label":
            return self.values + 1
        ranks = np.argsort(np.argsort(-self.class_counts, kind="stable")) + 1
        row_indices, codes = self.indicator.nonzero()
        strata = np.zeros(len(self), np.intp)
        np.maximum.at(strata, row_indices, ranks[codes])
        return strata

    @property
    def class_counts(self) -> Array:
        """The number of rows of each of `classes`."""
        if self.kind == "multi-label":
            return np.bincount(self.indicator.indices, minlength=self.values.shape[1])
        return np.bincount(self.values[self.is_labeled])

    def take(self, rows: Array) -> Target:
        """Return the rows given by a mask or by indices. The kind stays."""
        if self.classes is None:
            return Target(self.values[rows], None, self.declared_kind)
        if self.kind == "single-label":
            return Target.from_codes(self.values[rows], self.classes, self.declared_kind)
        subset = replace(self, values=self.values[rows], missing_rows=~self.is_labeled[rows])
        is_list = self.label_format == label_sets.LIST_FORMAT
        return subset.replace_classes(self.classes) if is_list else subset

    def with_kind(self, kind: TargetKind | None) -> Target:
        """Declare the kind, which converts integer labels. None changes nothing.

        Label sets stay label sets, and "multi-label" turns single labels into sets of one.
        """
        if kind in (None, self.declared_kind) or self.kind == "multi-label":
            return self
        if kind == "multi-label":
            return Target.from_label_pairs(np.arange(len(self)), self, len(self), ~self.is_labeled)
        if self.has_strings or self.kind in (kind, "multi-output"):
            return Target(self.values, self.classes, kind)
        return self._encode(self.labels, kind)

    def map_classes(self, convert: Callable[[str], str]) -> Target:
        """Rename string classes; those that get one name are merged."""
        if self.classes is None or not self.has_strings:
            return self
        names = np.array([convert(name) for name in self.classes.tolist()], str)
        return self.replace_classes(names)

    def require_classes(self, owner: object) -> tuple[Array, Array]:
        """Return the classes and each row's index into them, or raise for any other kind."""
        if self.kind == "multi-label":
            raise InputError(
                f"{type(owner).__name__} needs y to be a 1d array with one label per row, but y "
                "holds label sets. Use sf.OneVsAllClassifier."
            )
        target = self.with_kind("single-label")
        if target.classes is None:
            raise InputError(
                f"Unknown label type: continuous. {type(owner).__name__} needs classes, but y "
                "holds fractions. Pass strings or integers."
            )
        return target.classes, target.values

    def replace_classes(self, names: Array) -> Target:
        """Give class `i` the name `names[i]`. Equal names merge, and unused ones are dropped."""
        if self.kind == "single-label":
            return Target.from_codes(self.values, names, self.declared_kind)
        row_indices, codes = self.indicator.nonzero()
        labels = Target.from_codes(codes, names, "single-label")
        return Target.from_label_pairs(row_indices, labels, len(self), self.missing_rows)


def is_mostly_unique(n_distinct: int, n_rows: int) -> bool:
    """Return whether labels have too many distinct values to be classes."""
    return n_distinct > max(_MAX_FEW_CLASSES, n_rows / 2)


def _has_fractions(labels: Array) -> bool:
    return labels.dtype.kind == "f" and bool((labels != np.floor(labels)).any())


def _validate_labels(y: object, n_rows: int, owner: object) -> Array:
    """Return one label per row, as strings, booleans, integers or floats."""
    if y is None:
        raise InputError(
            f"{type(owner).__name__} requires y to be passed, but the target y is None."
        )
    # NumPy alone would turn ["a", nan] into ["a", "nan"], and [1, "1"] into one label.
    labels = np.array(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y should be a 1d array, one label per row, got shape {labels.shape}.")
    _require_length(labels.size, n_rows)
    if labels.dtype.kind in "OT":
        labels = _convert_objects(labels.tolist())
    if labels.dtype.kind not in "biufUS":
        raise InputError(f"Unknown label type {labels.dtype}. Pass strings or real numbers.")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise _make_missing_label_error(int(np.isfinite(labels).argmin()), "NaN or infinity")
    return labels


def _flatten_collections(rows: list[Collection[object]]) -> tuple[Array, Array]:
    """Return the row index and the value of every label in `rows`."""
    for index, row in enumerate(rows):
        if not isinstance(row, label_sets.COLLECTION_TYPES):
            raise InputError(
                f"y holds label sets, but row {index} is {row!r:.40}. Pass a list or set for "
                "every row, which may be empty."
            )
    row_indices = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), np.intp))
    labels = _convert_objects([label for row in rows for label in row], row_indices)
    if labels.dtype.kind == "f" and (_has_fractions(labels) or not np.isfinite(labels).all()):
        raise InputError(
            "y should be a 1d array, or hold sets of strings or integers, but its rows are "
            "sequences of floats."
        )
    return row_indices, labels


def _require_length(n_labels: int, n_rows: int) -> None:
    if n_labels != n_rows:
        raise InputError(
            f"Found input variables with inconsistent numbers of samples: {n_rows:,} rows and "
            f"{n_labels:,} labels. Pass one label per row."
        )


def _convert_objects(labels: list[object], row_indices: Array | None = None) -> Array:
    types = set(map(type, labels))
    if any(all(issubclass(t, kind) for t in types) for kind in (str, bytes, (Real, np.bool_))):
        return np.array(labels)
    for index, label in enumerate(labels):
        if label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>")):
            row = index if row_indices is None else int(row_indices[index])
            raise _make_missing_label_error(row, str(label))
    names = " and ".join(sorted(kind.__name__ for kind in types))
    raise InputError(f"Unknown label type: y holds {names}. Pass all strings or all numbers.")


def _make_missing_label_error(row: int, value: str) -> InputError:
    return InputError(f"Input y contains {value} in row {row}. Remove rows without a label.")

"""Dropping rows that have the same features as others, and another label."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_choice, require_number
from sparsefeat.base.row_filter import RowFilter
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError
from sparsefeat.kernels.rows import digest_rows, find_first_duplicates
from sparsefeat.steps.column_profile import restrict_to_scope
from sparsefeat.steps.statistics import encode_labels


@dataclass(frozen=True, eq=False)
class DigestCounts:
    """A batch's distinct pairs of row digest and label, and how often each occurs."""

    digests: Array
    labels: Array
    codes: Array
    counts: Array


@dataclass(frozen=True, eq=False)
class ConflictStatistics:
    """The batches' counts. `+` only collects them, and `finalize` compares them once."""

    n_columns: int
    batches: tuple[DigestCounts, ...]
    is_continuous: bool
    has_strings: bool

    def __add__(self, other: ConflictStatistics) -> ConflictStatistics:
        if self.has_strings != other.has_strings:
            raise InputError("Some shards have strings as labels and others numbers. Use one type.")
        is_continuous = self.is_continuous or other.is_continuous
        return replace(self, batches=self.batches + other.batches, is_continuous=is_continuous)


@dataclass(eq=False, repr=False)
class DropConflicts(RowFilter):
    """Drop training rows whose features are those of other rows, with a different label.

    No model can get all such rows right. They are found in linear time, by a 128-bit digest of
    each row. Duplicates with equal labels are kept.

    Parameters
    ----------
    keep : {"majority", "none"}
        "majority" keeps the copies with the most frequent label; a tied group is dropped entirely.
        "none" drops every row of a group that disagrees.
    tolerance : float, optional
        Makes the labels a numeric target: a row is dropped if it is further than this from the
        median of its copies. For a numeric target the default is half its standard deviation
        over the rows that are compared.
    compare_empty : bool
        Whether rows without a feature (after a featurizer: without a word) count as copies. They
        do not by default, because they may be different texts that pruning emptied.

    Attributes
    ----------
    dropped_rows_, reasons_, kept_rows_
        The dropped rows, the reason for each, and the kept rows.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> step = sf.DropConflicts()
    >>> X, y = step.fit_resample([[1, 0], [1, 0], [1, 0], [0, 1]], ["ham", "spam", "ham", "spam"])
    >>> step.dropped_rows_.tolist(), step.reasons_
    ([1], ["it is labeled 'spam', but 2 of 3 rows with its features are labeled 'ham'"])
    """

    keep: Literal["majority", "none"] = "majority"
    tolerance: float | None = None
    compare_empty: bool = False

    @property
    def needs_labels(self) -> bool:
        return True

    def streaming_obstacle(self) -> str | None:
        return None

    def compute_statistics(self, batch: TrainingRows) -> ConflictStatistics:
        target = batch.y
        self.reject_label_sets(target)
        self._validate_arguments(target)
        rows, digests = self._compute_digests(batch.matrix)
        labels, codes = encode_labels(target)
        codes = codes[rows].astype(np.uint32)
        counts = np.bincount(_find_first_duplicates(digests + codes[:, None]))
        distinct = np.flatnonzero(counts)
        batches = (DigestCounts(digests[distinct], labels, codes[distinct], counts[distinct]),)
        is_declared = target.declared_kind == "continuous" and not target.has_strings
        is_continuous = is_declared or target.has_fractions
        return ConflictStatistics(batch.n_columns, batches, is_continuous, target.has_strings)

    def _finalize(self, statistics: ConflictStatistics, layout: Layout | None) -> None:
        batches = statistics.batches
        labels = np.unique(np.concatenate([batch.labels for batch in batches]))
        codes = np.concatenate(
            [np.searchsorted(labels, batch.labels)[batch.codes] for batch in batches]
        )
        counts = np.concatenate([batch.counts for batch in batches])
        digests = np.concatenate([batch.digests for batch in batches])
        self.tolerance_ = self.tolerance
        if self.tolerance is None and codes.size and statistics.is_continuous:
            frequencies = np.bincount(codes, counts, labels.size)
            variance = np.cov(labels.astype(float), aweights=frequencies, ddof=0)
            self.tolerance_ = float(np.sqrt(variance) / 2)

        first_indices = _find_first_duplicates(digests)
        has_conflict = np.zeros(first_indices.size, bool)
        has_conflict[first_indices[codes != codes[first_indices]]] = True
        in_conflict = has_conflict[first_indices]
        # One entry per conflicting group and label, in that order.
        keys = first_indices[in_conflict] * labels.size + codes[in_conflict]
        pairs, pair_indices = np.unique(keys, return_inverse=True)
        votes = np.bincount(pair_indices, counts[in_conflict]).astype(np.int64)
        groups, codes = np.divmod(pairs, max(labels.size, 1))
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        self.digests_ = digests[groups[starts]]
        self.sizes_ = np.add.reduceat(votes, starts)
        find_consensus = self._find_majorities if self.tolerance_ is None else self._find_medians
        find_consensus(labels[codes], votes, starts)

    def _find_majorities(self, labels: Array, votes: Array, starts: Array) -> None:
        self.votes_ = np.maximum.reduceat(votes, starts)
        is_majority = votes == np.repeat(self.votes_, np.diff(starts, append=votes.size))
        majority_indices = np.flatnonzero(is_majority)
        self.consensus_ = labels[majority_indices[np.searchsorted(majority_indices, starts)]]
        self.drops_group_ = (np.add.reduceat(is_majority, starts) > 1) | (self.keep == "none")

    def _find_medians(self, labels: Array, votes: Array, starts: Array) -> None:
        labels, ends = labels.astype(np.float64), votes.cumsum()
        before = ends[starts] - votes[starts]
        lower, upper = (
            labels[np.searchsorted(ends, before + (self.sizes_ - odd) // 2, "right")]
            for odd in (1, 0)
        )
        self.consensus_ = (lower + upper) / 2
        distances = abs(labels - np.repeat(self.consensus_, np.diff(starts, append=votes.size)))
        disagree = np.maximum.reduceat(distances, starts) > self.tolerance_
        self.drops_group_ = disagree & (self.keep == "none")

    def find_dropped_rows(self, batch: TrainingRows) -> dict[int, str]:
        matrix, y = batch.matrix, batch.y.labels
        n_groups = self.sizes_.size
        if not n_groups:
            return {}
        rows, digests = self._compute_digests(matrix)
        groups = _find_first_duplicates(np.concatenate([self.digests_, digests]))[n_groups:]
        rows, groups = rows[groups < n_groups], groups[groups < n_groups]
        if self.tolerance_ is None:
            differs = y[rows] != self.consensus_[groups]
        else:
            differs = abs(y[rows] - self.consensus_[groups]) > self.tolerance_
        is_dropped = differs | self.drops_group_[groups]
        rows, groups = rows[is_dropped], groups[is_dropped]
        reasons = map(self._format_reason, y[rows].tolist(), groups.tolist(), strict=True)
        return dict(zip(rows.tolist(), reasons, strict=True))

    def _format_reason(self, label: object, group: int) -> str:
        copies = f"{self.sizes_[group]:,} rows with its features"
        consensus = self.consensus_[group].item()
        if self.drops_group_[group]:
            return f"it is labeled {label!r}, and the {copies} disagree"
        if self.tolerance_ is not None:
            return f"its target is {label:g}, but the median of the {copies} is {consensus:g}"
        majority = f"{self.votes_[group]:,} of {copies}"
        return f"it is labeled {label!r}, but {majority} are labeled {consensus!r}"

    def _get_class_target(self, target: Target | None) -> Target | None:
        if target is None or self.tolerance_ is not None:
            return None
        return target.with_kind("single-label")

    def _compute_digests(self, matrix: Matrix) -> tuple[Array, Array]:
        """Return the rows that are compared, and their digests."""
        digests = np.empty((matrix.shape[0], 2), np.uint64)
        digest_rows(matrix.indptr, matrix.indices, matrix.data, digests)
        if self.compare_empty:
            return np.arange(matrix.shape[0]), digests
        rows = np.flatnonzero(np.diff(restrict_to_scope(matrix).fill_missing().indptr))
        return rows, digests[rows]

    def _validate_arguments(self, target: Target) -> None:
        require_choice(self, "keep", ("majority", "none"))
        if self.tolerance is None:
            return
        require_number(self, "tolerance", self.tolerance, "0 or more", lambda value: value >= 0)
        if target.has_strings:
            raise SpecError("A tolerance needs a numeric target, but the labels are text.")


def _find_first_duplicates(digests: Array) -> Array:
    slots = np.full(1 << (2 * len(digests)).bit_length(), -1, np.int64)
    first_indices = np.empty(len(digests), np.int64)
    find_first_duplicates(digests, slots, first_indices)
    return first_indices

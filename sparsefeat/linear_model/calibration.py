"""Probabilities and decision thresholds from the scores of held-out rows.

A score becomes a logit through an increasing piecewise linear function, which cannot reorder the
classes. Logits become probabilities by a softmax or, for label sets, by a sigmoid.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.label_sets import build_indicator
from sparsefeat.kernels.class_scores import select_top_scores

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The squared hinge compresses the scores near its margins at -1 and 1, so slopes differ there.
ONE_VS_ALL_KNOTS = (-1.0, -0.75, -0.4, 0.25)

_FOLD_COUNT = 5
# Small data gives more folds until the minimum; large data gives one fold of about the maximum.
_MIN_HELD_OUT_ROWS = 500
_MAX_HELD_OUT_ROWS = 5_000
# A sample keeps this many scores of each row, and the mean of the others.
_TOP_SCORE_COUNT = 24
# The precision of the Gaussian prior on the logarithm of the ratio of adjacent slopes.
_SMOOTHNESS = 4.0
# Without any held-out row, the logit is this multiple of the score.
_DEFAULT_SLOPE = 3.0
_MAX_SCORE = 1e6
_MAX_NEWTON_STEPS = 50
_MIN_DECREASE = 1e-3


class ScoreSample(NamedTuple):
    """Held-out scores. Entry `[row, i]` stands for `class_counts[row, i]` classes of that score.

    `label_counts[row, i]` of those classes are labels of the row. Scores descend in each row.
    """

    scores: Array
    class_counts: Array
    label_counts: Array
    row_weights: Array


@dataclass(frozen=True, eq=False)
class Calibration:
    """The logit is `offset` at the score 0, and has `slopes[i]` up to `knots[i]` or the end."""

    knots: Array
    slopes: Array
    offset: float
    is_multilabel: bool

    @classmethod
    def from_default(cls, is_multilabel: bool) -> Self:
        return cls(np.zeros(0), np.array([_DEFAULT_SLOPE]), 0.0, is_multilabel)

    def compute_probabilities(self, scores: Array) -> Array:
        """Convert rows-by-classes scores; -inf gives 0. For label sets, any shape is accepted."""
        logits = np.interp(scores, *self._vertices)
        return _apply_link(logits, 1.0, self.is_multilabel)[0]

    def invert_probability(self, probability: float) -> float:
        """Return the finite score at which a label of a label set has `probability`."""
        with np.errstate(divide="ignore"):
            logit = np.log(probability) - np.log1p(-probability)
        return float(np.interp(logit, *self._vertices[::-1]))

    @cached_property
    def _vertices(self) -> tuple[Array, Array]:
        """The scores and logits at which the function bends or ends."""
        scores = np.array([-_MAX_SCORE, *self.knots, _MAX_SCORE])
        segments = np.stack(list(_iter_segments(scores, self.knots)))
        return scores, self.offset + self.slopes @ segments


def select_top_classes(scores: Array, k: int) -> tuple[Array, Array]:
    """Return the indices and scores of each row's `k >= 1` best classes, best first."""
    shape = len(scores), min(k, scores.shape[1])
    top_classes, top_scores = np.empty(shape, np.int32), np.empty(shape)
    select_top_scores(scores, top_classes, top_scores)
    return top_classes, top_scores


def iter_held_out_masks(strata: Array, costs: Array, rng: np.random.Generator) -> Iterator[Array]:
    """Yield disjoint, stratified masks of rows to hold out. Each leaves every stratum a row."""
    rows = rng.permutation(np.flatnonzero(costs))
    rows = rows[np.bincount(strata[rows])[strata[rows]] > 1]
    rows = rows[np.argsort(strata[rows], kind="stable")]
    fold_count = max(_FOLD_COUNT, rows.size // _MAX_HELD_OUT_ROWS)
    for fold in range(min(fold_count, rows.size)):
        if fold * rows.size >= _MIN_HELD_OUT_ROWS * fold_count:
            return
        mask = np.zeros(strata.size, bool)
        mask[rows[fold::fold_count]] = True
        yield mask


def summarize_scores(scores: Array, targets: csr_array, row_weights: Array) -> ScoreSample:
    """Reduce rows-by-classes `scores` to a number of entries that is independent of the classes."""
    top_classes, top_scores = select_top_classes(scores, _TOP_SCORE_COUNT)
    is_top, is_finite = top_scores > -np.inf, scores > -np.inf
    top_scores[~is_top] = 0
    is_label = targets.toarray().astype(bool) & is_finite
    top_labels = np.take_along_axis(is_label, top_classes, axis=1) & is_top
    tail_counts = is_finite.sum(axis=1) - is_top.sum(axis=1)
    tail_sums = scores.sum(axis=1, where=is_finite) - top_scores.sum(axis=1)
    return ScoreSample(
        np.column_stack([top_scores, tail_sums / np.maximum(tail_counts, 1)]),
        np.column_stack([is_top, tail_counts]),
        np.column_stack([top_labels, is_label.sum(axis=1) - top_labels.sum(axis=1)]),
        row_weights,
    )


def concatenate_samples(samples: Sequence[ScoreSample]) -> ScoreSample:
    """Return one sample with the rows of all `samples`."""
    return ScoreSample(*map(np.concatenate, zip(*samples, strict=True)))


def fit_calibration(
    sample: ScoreSample, is_multilabel: bool, knots: Sequence[float] = ()
) -> Calibration:
    """Minimize the log loss on `sample`. Without `knots`, this is temperature or Platt scaling.

    As in Platt scaling, the targets allow for one more error than was observed, so that a few
    correct predictions do not yield certainty.
    """
    knot_array, counts = np.array(knots, float), sample.class_counts
    smoothing = 2 / (len(counts) + 2)
    label_totals = sample.label_counts.sum(axis=1, keepdims=True)
    uniform = counts * (np.maximum(label_totals, 1) / counts.sum(axis=1, keepdims=True))
    targets = (1 - smoothing) * sample.label_counts + smoothing * uniform
    weights = sample.row_weights / sample.row_weights.mean()
    basis = np.stack([*_iter_segments(sample.scores, knot_array), np.ones(counts.shape)])
    flat_basis = basis.reshape(len(basis), -1)
    # The parameters are the logarithms of the slopes, which keeps those positive, and the offset.
    differences = np.diff(np.eye(len(basis))[:-1], axis=0)
    penalty = _SMOOTHNESS * differences.T @ differences

    def evaluate_loss(parameters: Array) -> tuple[float, Array]:
        logits = np.tensordot(np.append(np.exp(parameters[:-1]), parameters[-1]), basis, 1)
        probabilities, log_partition = _apply_link(logits, counts, is_multilabel)
        loss = weights @ (log_partition - (targets * logits).sum(axis=1))
        return float(loss + 0.5 * parameters @ penalty @ parameters), probabilities

    parameters = np.zeros(len(basis))
    parameters[:-1] = -np.log(float(np.ptp(sample.scores, axis=1).mean()) or 1.0)
    loss, probabilities = evaluate_loss(parameters)
    for _ in range(_MAX_NEWTON_STEPS):
        expected = probabilities * counts
        variances = weights[:, None] * expected * (1 - probabilities if is_multilabel else 1)
        hessian = (flat_basis * variances.ravel()) @ flat_basis.T
        if not is_multilabel:
            means = np.einsum("bri,ri->br", basis, expected)
            hessian -= (means * weights) @ means.T
        jacobian = np.append(np.exp(parameters[:-1]), float(is_multilabel))
        gradient = jacobian * (flat_basis @ (weights[:, None] * (expected - targets)).ravel())
        hessian = hessian * np.outer(jacobian, jacobian) + penalty + 1e-6 * np.eye(len(basis))
        step = np.linalg.solve(hessian, gradient + penalty @ parameters)
        step /= max(1.0, np.abs(step).max() / 2)
        while (trial := evaluate_loss(parameters - step))[0] > loss and np.abs(step).max() > 1e-6:
            step /= 2
        parameters, decrease = parameters - step, loss - trial[0]
        loss, probabilities = trial
        if decrease < _MIN_DECREASE:
            break
    return Calibration(knot_array, np.exp(parameters[:-1]), float(parameters[-1]), is_multilabel)


def fit_inverse_temperature(scores: Array, labels: Array, row_weights: Array) -> float:
    """Return the factor of the dense `scores` whose softmax minimizes the log loss of `labels`."""
    indicator = build_indicator(np.arange(labels.size), labels, (len(scores), scores.shape[1]))
    sample = summarize_scores(scores, indicator, row_weights)
    return float(fit_calibration(sample, is_multilabel=False).slopes[0])


def select_f1_threshold(sample: ScoreSample, calibration: Calibration, min_labels: int) -> float:
    """Return the probability threshold for label sets that maximizes micro-F1 on `sample`.

    Each row's `min_labels` best classes count as predicted whatever their probabilities.
    """
    scores = np.where(sample.class_counts > 0, sample.scores, -np.inf)[:, min_labels:].ravel()
    order = np.argsort(-scores, kind="stable")
    true_positives, predictions = (
        np.cumsum(
            np.append(weighted[:, :min_labels].sum(), weighted[:, min_labels:].ravel()[order])
        )
        for weighted in (
            sample.label_counts * sample.row_weights[:, None],
            sample.class_counts * sample.row_weights[:, None],
        )
    )
    bounds = np.r_[1.0, calibration.compute_probabilities(scores[order]), 0.0]
    f1_scores = true_positives / np.maximum(predictions + true_positives[-1], 1e-300)
    # A threshold cannot separate equal probabilities.
    best = np.argmax(np.where(bounds[:-1] > bounds[1:], f1_scores, -1))
    return float(bounds[best : best + 2].mean())


def _iter_segments(scores: Array, knots: Array) -> Iterator[Array]:
    """Yield the signed length of the interval from 0 to each score within each segment."""
    for lower, upper in zip([-np.inf, *knots], [*knots, np.inf], strict=True):
        yield scores.clip(lower, upper) - np.clip(0, lower, upper)


def _apply_link(logits: Array, counts: Array | float, is_multilabel: bool) -> tuple[Array, Array]:
    """Return the probability of one class of each entry, and each row's log-partition function."""
    if is_multilabel:
        softplus = np.logaddexp(0, logits)
        return np.exp(logits - softplus), (counts * softplus).sum(axis=-1)
    logits = np.where(np.greater(counts, 0), logits, -np.inf)
    maximum = logits.max(axis=1, keepdims=True)
    exponentials = np.exp(logits - maximum)
    partition = (counts * exponentials).sum(axis=1, keepdims=True)
    return exponentials / partition, (maximum + np.log(partition))[:, 0]

"""Choosing the threshold of a positive class for a false positive rate, on held-out rows."""

import math
import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.base.messages import emit_warning
from sparsefeat.data.strings import format_category
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.pipeline.class_tree import find_descendants, list_ancestor_paths
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.workflows import folds as splitter
from sparsefeat.workflows.class_names import append_class_name_rows
from sparsefeat.workflows.digests import compute_row_digests
from sparsefeat.workflows.models import get_class_names, get_featurizer, is_multilabel
from sparsefeat.workflows.recipe_binding import BoundRecipe

_FOLD_COUNT = 5
NEUTRAL_THRESHOLD = 0.5


@dataclass(frozen=True)
class PositiveOptions:
    """The arguments `positive` and `max_fpr` of `train`."""

    label: str | None
    max_fpr: float | None

    def __post_init__(self) -> None:
        if self.max_fpr is None:
            return
        if not (isinstance(self.max_fpr, Real) and 0 < self.max_fpr < 1):
            raise SpecError(f"max_fpr= must be between 0 and 1, as 0.005 is; got {self.max_fpr!r}.")
        if self.label is None:
            raise SpecError("max_fpr= needs positive= to name the class that it limits.")


def find_positive_mask(model: Pipeline, label: str) -> Array:
    """Return the mask of the classes at or below `label`, or raise if that is no decision."""
    if not has_methods(model, "predict_proba") or is_multilabel(model):
        raise SpecError("positive= needs a classifier with one label a row, and probabilities.")
    lineages = list_ancestor_paths(model[-1], get_class_names(model))
    mask = find_descendants(lineages, label)
    if not mask.any():
        hint = suggest_name(label, (node for lineage in lineages for node in lineage))
        raise InputError(f"positive= must name a class, got {label!r}. {hint}")
    if mask.all():
        raise InputError(f"positive= must leave out some class, and {label!r} includes all.")
    return mask


def fit_positive_rule(
    model: Pipeline,
    options: PositiveOptions,
    training: tuple[BoundRecipe, pa.Table, Target] | None = None,
) -> dict[str, Any] | None:
    """Return the value of `metadata_["positive"]` for a model fitted on `training`."""
    if options.label is None:
        return None
    label = format_category(options.label)
    mask = find_positive_mask(model, label)
    if options.max_fpr is None:
        return {"label": label, "threshold": NEUTRAL_THRESHOLD}
    if training is None:
        raise SpecError("max_fpr= refits on folds of the rows, so it needs files and not shards.")
    scores, is_positive = _predict_held_out(model, model.classes_[mask], *training)
    negatives, positives = scores[~is_positive], scores[is_positive]
    threshold = choose_threshold(negatives, positives, options.max_fpr)
    if negatives.size < (required := math.ceil(1 / options.max_fpr) - 1):
        emit_warning(
            f"There are too few rows to support a false positive rate of {options.max_fpr:g}: "
            f"that takes {required:,} rows that are not {label!r}, and there are "
            f"{negatives.size:,}. The threshold lies above all of them, which supports about "
            f"{1 / (negatives.size + 1):.2g}."
        )
    return {
        "label": label,
        "threshold": threshold,
        "max_fpr": float(options.max_fpr),
        "held_out_false_positive_rate": float(
            (negatives >= threshold).sum() / max(negatives.size, 1)
        ),
        "held_out_recall": float((positives >= threshold).sum() / max(positives.size, 1)),
    }


def choose_threshold(negatives: Array, positives: Array, max_fpr: float) -> float:
    """Return a threshold that a new negative's score reaches with a probability up to `max_fpr`.

    A new score is equally likely to take each rank among n others, so allowing k of them to reach
    the threshold gives a rate of at most (k + 1) / (n + 1).
    """
    allowed_count = max(math.floor(max_fpr * (negatives.size + 1)) - 1, 0)
    descending = np.append(np.sort(negatives)[::-1], 0)
    lowest = float(np.nextafter(descending[allowed_count], 2))
    # Below the neutral threshold, go only as low as gains a positive row.
    return max(lowest, float(positives[positives >= lowest].min(initial=NEUTRAL_THRESHOLD)))


def _predict_held_out(
    model: Pipeline, positive_classes: Array, bound: BoundRecipe, rows: pa.Table, target: Target
) -> tuple[Array, Array]:
    """Return each row's positive probability from a model without it, and if it is positive."""
    digests = compute_row_digests(rows, model)
    user_atoms = get_featurizer(model).plan.user_atoms
    users = splitter.encode_column(rows, user_atoms[0].field if user_atoms else None)
    row_folds = splitter.assign_stratified(target, users, digests, _FOLD_COUNT)
    folds = splitter.list_folds(splitter.keep_rare_classes(row_folds, target), digests)

    def score_fold(fitted: Pipeline, records: object, fold: splitter.Fold) -> Array:
        mask = np.isin(fitted.classes_, positive_classes)
        return np.asarray(fitted.predict_proba(records)[:, mask].sum(axis=1, dtype=np.float64))

    # The final fit has given the same warnings.
    with warnings.catch_warnings(action="ignore"):
        training = append_class_name_rows(bound, rows, target)
        scores = list(splitter.fit_folds(model, *training, folds, score_fold))
    labels = np.concatenate([target.labels[fold.held_out] for fold in folds])
    return np.concatenate(scores), np.isin(labels, positive_classes)

"""Corrections: updates that change a record's prediction at once, for one user or for all."""

from dataclasses import replace
from difflib import get_close_matches

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.base.messages import emit_warning
from sparsefeat.data.columns import ColumnBatch, collect_columns
from sparsefeat.data.labels import build_class_resolver, normalize_label
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError
from sparsefeat.linear_model.classifier import LinearClassifier
from sparsefeat.linear_model.one_vs_all import OneVsAllClassifier
from sparsefeat.pipeline.class_tree import find_descendants, list_ancestor_paths
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.pipeline.positive_rule import PositiveClassThreshold
from sparsefeat.pipeline.user_columns import add_user_columns, add_user_copies
from sparsefeat.workflows.messages import format_names, logger
from sparsefeat.workflows.models import get_class_names, get_featurizer, get_input_spec

# Each pass over the rows that are still wrong asks for this multiple of the model's margin.
_MARGIN_FACTORS = (1, 1, 1, 1, 1.5, 2, 3, 5, 8)
# A row that is predicted this surely needs no correction, which would only bias other predictions.
_SUFFICIENT_PROBABILITY = 0.9


def apply_correction(
    model: Pipeline, records: object, label: str, user_id: str | None = None
) -> int:
    """Make `model` predict `label`, or a class below it, for the records. Return how many fail.

    With `user_id` only that user's weights change, and a model without users gets some.
    """
    field = get_input_spec(model).user_field
    if user_id is not None:
        add_user_copies(model, field)
    rows = collect_columns(records, get_featurizer(model).plan.fields)
    if user_id is not None:
        rows = replace(rows, data=rows.data | {field: [user_id] * len(rows)})
    target = Target.from_labels([label] * len(rows), len(rows), model)
    return correct_rows(model, rows, target, is_personal=user_id is not None)


def correct_rows(model: Pipeline, rows: ColumnBatch, target: Target, is_personal: bool) -> int:
    """Learn string labels so that every row is predicted right. Return how many are not.

    With `is_personal`, every row has a user, and only the weights of these users change.
    """
    classifier, variances = _get_classifier(model), None
    if not is_personal:
        learn_labels(model, rows, target)
    masks, matrix = _build_label_masks(model, target), model.transform_matrix(rows)
    if is_personal and not classifier.is_multilabel:
        classifier.allow_classes(matrix.users, _resolve_ancestors(classifier, matrix, masks))
    lineages = list_ancestor_paths(classifier, get_class_names(model))
    rule = PositiveClassThreshold.from_metadata(model.get_metadata(), lineages)
    pending = _find_wrong_rows(classifier, rule, matrix, masks, _SUFFICIENT_PROBABILITY)
    for factor in _MARGIN_FACTORS:
        if not pending.size:
            break
        if is_personal:
            variances = add_user_columns(model, rows.take(pending))
            matrix = model.transform_matrix(rows)
        classifier.correct_rows(matrix.take_rows(pending), masks[pending], factor, variances)
        pending = _find_wrong_rows(classifier, rule, matrix, masks, 0.5)
    return pending.size


def learn_labels(model: Pipeline, rows: ColumnBatch, target: Target) -> None:
    """Learn string labels as `partial_fit` does. An ancestor stands for its best descendant."""
    classifier, masks = _get_classifier(model), _build_label_masks(model, target)
    labels: object
    if classifier.is_multilabel:
        labels = [classifier.classes_[mask].tolist() for mask in masks]
    elif masks.sum() > len(masks):
        matrix = model.transform_matrix(rows)
        labels = classifier.classes_[_resolve_ancestors(classifier, matrix, masks)]
    else:
        labels = classifier.classes_[masks.argmax(axis=1)]
    model.learn_batch(rows, labels, merges=True)


def find_class_mask(model: Pipeline, label: str) -> Array:
    """Return the mask of the class `label` or, if there is none, of the classes below it."""
    names = get_class_names(model)
    if (name := build_class_resolver(names)(label)) in names:
        return np.array([other == name for other in names])
    return find_descendants(list_ancestor_paths(model[-1], names), label)


def _get_classifier(model: Pipeline) -> LinearClassifier:
    if not isinstance(classifier := model[-1], LinearClassifier):
        name = type(classifier).__name__
        raise SpecError(f"A correction needs one of sparsefeat's classifiers, got {name}.")
    return classifier


def _warn_of_similar_labels(model: Pipeline, new_labels: list[str]) -> None:
    """Warn of a single new label that may be a misspelled class or ancestor."""
    if len(new_labels) == 1:
        lineages = list_ancestor_paths(model[-1], get_class_names(model))
        nodes = {node for lineage in lineages for node in lineage}
        if matches := get_close_matches(new_labels[0], nodes, n=1, cutoff=0.75):
            emit_warning(
                f"The new class {new_labels[0]!r} is similar to {matches[0]!r}. If it is "
                f"misspelled, learn the same input again as {matches[0]!r}."
            )


def _build_label_masks(model: Pipeline, target: Target) -> Array:
    """Return the mask of each row's classes, after adding the labels that the model lacks."""
    assert target.classes is not None
    classifier, labels = _get_classifier(model), target.classes.tolist()
    if new_labels := [label for label in labels if not find_class_mask(model, label).any()]:
        _warn_of_similar_labels(model, new_labels)
        classifier.add_classes(_convert_labels(new_labels, classifier.classes_))
        logger.info("New class%s: %s.", "es" * (len(new_labels) > 1), format_names(new_labels))
    masks = np.array([find_class_mask(model, label) for label in labels], bool)
    return np.asarray(target.indicator @ masks.reshape(len(labels), classifier.classes_.size))


def _convert_labels(labels: list[str], classes: Array) -> Array:
    """Return new labels, sorted, in the type of a model's `classes`."""
    if classes.dtype.kind in "UO":
        return np.unique(labels)
    try:
        if classes.dtype.kind in "iuf":
            return np.unique([int(normalize_label(label)) for label in labels])
    except ValueError:
        pass
    raise InputError(
        f"The model's classes have the type {classes.dtype}, so it cannot add the label "
        f"{format_names(labels)}. Use one of {format_names(map(str, classes.tolist()))}."
    )


def _resolve_ancestors(classifier: LinearClassifier, matrix: Matrix, masks: Array) -> Array:
    """Return the index of each row's best class in `masks`, even if its user lacks that class."""
    scores = np.nan_to_num(classifier.class_scores(matrix))
    return np.asarray(np.where(masks, scores, -np.inf).argmax(axis=1))


def _find_wrong_rows(
    classifier: LinearClassifier,
    rule: PositiveClassThreshold | None,
    matrix: Matrix,
    masks: Array,
    min_probability: float,
) -> Array:
    """Return the rows whose prediction is not in `masks`, or whose labels are not probable."""
    if isinstance(classifier, OneVsAllClassifier) and classifier.is_multilabel:
        return np.flatnonzero((classifier.predict_indicator(matrix).toarray() != masks).any(axis=1))
    is_right = masks[np.arange(len(masks)), classifier.class_scores(matrix).argmax(axis=1)]
    if has_methods(classifier, "predict_proba"):
        probabilities = classifier.predict_proba(matrix)
        is_right &= probabilities.sum(axis=1, where=masks) > min_probability
        if rule is not None:
            is_right &= masks[np.arange(len(masks)), rule.select_classes(probabilities)]
    return np.flatnonzero(~is_right)

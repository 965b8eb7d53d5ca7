"""The names in a column, the top features of a class, and the contributions to a score."""

import math
from collections.abc import Iterator
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.data.matrix import Matrix
from sparsefeat.errors import SpecError
from sparsefeat.explain.columns import ModelColumns
from sparsefeat.explain.linear import LinearForm, extract_linear_form
from sparsefeat.explain.results import Explanation, Feature, NameTable, TopFeatures
from sparsefeat.explain.terms import ClassContributionAllocator, ScoreTerms, sort_contributions
from sparsefeat.linear_model import JointClassifier
from sparsefeat.pipeline.estimator import Pipeline

INTERCEPT = "(intercept)"
ABSENT = "(absent features)"
# After centering, zeros contribute too. Up to this many such columns are listed individually.
_MAX_ABSENT_COLUMNS = 100


class Explainer:
    """Name a fitted pipeline's columns, weights and predictions.

    A model holds hashes, so names come from records, or from `Featurizer(keep_names=True)`. A
    prediction needs neither: its own record has the names. Only requested names are decoded.

    Parameters
    ----------
    model : Pipeline or Featurizer
        Weights and contributions need a pipeline that ends in a linear model: ours, or one of
        scikit-learn's, or its multinomial or complement naive Bayes.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> texts, labels = ["cheap pills", "cheap watches", "lunch today"], ["spam", "spam", "ham"]
    >>> model = sf.Pipeline(sf.Featurizer(), sf.JointClassifier()).fit(texts, labels)
    >>> explainer = sf.Explainer(model)
    >>> explainer.top_features(texts, k=1)["spam"][0].names
    {'UNIGRAM:cheap': 2}
    >>> [why] = explainer.contributions(["cheap tricks"])
    >>> why.label, list(why.by_name())
    ('spam', ['UNIGRAM:cheap', '(intercept)'])
    """

    def __init__(self, model: Any) -> None:
        self.model = model
        self.columns = ModelColumns(model)

    @cached_property
    def form(self) -> LinearForm:
        """The final estimator's weights."""
        last = self.model[-1] if isinstance(self.model, Pipeline) else None
        return extract_linear_form(last if has_methods(last, "predict") else None)

    @property
    def is_linear(self) -> bool:
        """Whether there are weights to explain, and not only names."""
        try:
            return self.form is not None
        except SpecError:
            return False

    def names(self, records: Any = None, columns: Any = None) -> NameTable:
        """Return every name in each of `columns` (default: all), with the rows that have it.

        Columns are numbered as in `get_feature_names_out`. Counts are of `records`, or without
        them of the training rows. A column with several names is a collision.
        """
        if columns is None:
            return NameTable(self.columns.count_names(records, None))
        indices = self.columns.validate_columns(columns)
        names = self.columns.count_names(records, indices)
        return NameTable({column: names.get(column, {}) for column in indices.tolist()})

    def top_features(self, records: Any = None, k: int = 10) -> TopFeatures:
        """Return the `k` columns that weigh most for each class, named as by `names`.

        Biases are left out. Weights compare only where the columns have one scale. With
        `signed=True` a column counts with the sign of its most frequent name, so it needs a name.
        """
        if isinstance(k, bool) or not isinstance(k, Integral) or k < 1:
            raise SpecError(f"k must be a positive integer, got {k!r}.")
        layout, top_weights = self.columns.layout, {}
        biases = (
            layout.repeat_per_column([b.kind == "bias" for b in layout.blocks]) if layout else []
        )
        signs, opposite_names = self.columns.compute_signs(records)
        for label, column_weights in self._iter_class_weights():
            weights = column_weights if signs is None else column_weights * signs
            strengths = -weights if label == "lower" and not self.form.classes else weights.copy()
            strengths[biases] = 0
            top = _find_top_indices(strengths, k)
            top_weights[label] = list(zip(top.tolist(), weights[top].tolist(), strict=True))
        top_columns = {column for pairs in top_weights.values() for column, _ in pairs}
        columns = np.array(sorted(top_columns), np.int64)
        names = self.columns.count_names(records, columns)
        for column, name in opposite_names:
            names.get(column, {}).pop(name, None)
        unnamed = np.array([c for c in columns.tolist() if c not in names], np.int64)
        placeholders = self.columns.format_columns(unnamed)
        display_names = dict(zip(unnamed.tolist(), placeholders, strict=True))
        display_names |= {column: next(iter(counts)) for column, counts in names.items()}
        return TopFeatures(
            (label, [Feature(c, weight, display_names[c], names.get(c, {})) for c, weight in pairs])
            for label, pairs in top_weights.items()
        )

    def weights(self, column: int) -> dict[Any, float]:
        """Return one column's weight for each class; in a regression, under the key None."""
        form = self.form
        [weights] = form.get_column_weights(self.columns.validate_columns([column]))
        return {
            label: float(weights @ form.build_contrast(index, form.get_baseline_index(index)))
            for index, label in enumerate(form.classes or [None])
        }

    def contributions(
        self, records: Any, label: Any = None, against: Any = None, by_class: bool = False
    ) -> list[Explanation]:
        """Return for each record the named contributions that add up to its score.

        Parameters
        ----------
        label : class, optional
            Whose score to explain. The default is each record's predicted class.
        against : class, optional
            Explain the margin over this class. With two classes, the default is the other one.
        by_class : bool
            Split each contribution among the class features of a `JointClassifier`, as in
            `UNIGRAM:viagra AND CLASS=SPAM`, to see what a class inherits from its ancestors.
        """
        form, featurizer = self.form, self.columns.featurizer
        if featurizer is not None:
            records = featurizer.plan.collect_columns(self.model.convert_records(records))
        matrix = self.model.transform_matrix(records)
        shifted = np.zeros(0, np.intp) if matrix.shift is None else np.flatnonzero(matrix.shift)
        listed = shifted if shifted.size <= _MAX_ABSENT_COLUMNS else shifted[:0]
        rows = [_get_row_cells(matrix, row, listed) for row in range(matrix.shape[0])]
        fractions = self.columns.iter_name_fractions(records, [columns for columns, _, _ in rows])
        zero_scores = 0 if matrix.shift is None else -matrix.shift[shifted] @ form.weights[shifted]
        predictor, probabilities = self.model.stages.predictor, None
        if rows and predictor is not None and has_methods(self.model, "predict_proba"):
            probabilities = predictor.get_method("predict_proba")(matrix)
        classes, explanations = form.classes or [None], []
        for row, (names, cells, cell_fractions, signs) in enumerate(fractions):
            columns, values, shifts = rows[row]
            weights = form.get_column_weights(columns).astype(np.float64)
            absent = np.zeros(form.intercept.size)
            if listed.size < shifted.size:
                absent += matrix.shift_rows[row] * zero_scores + shifts @ weights
            scores = values @ weights + absent + form.intercept
            if matrix.users is not None:
                form.restrict_scores(scores[None], matrix.users[row : row + 1])
            index = int(scores.argmax()) if label is None else form.get_class_index(label)
            baseline = (
                form.get_baseline_index(index) if against is None else form.get_class_index(against)
            )
            contrast = form.build_contrast(index, baseline)
            name_values = values[cells] * cell_fractions
            name_weights = (weights @ contrast)[cells]
            groups = [ScoreTerms(names, name_values, name_weights, columns[cells], signs)]
            if by_class and self._class_allocator:
                groups = self._class_allocator.split(groups[0], contrast)
            constants = {ABSENT: absent @ contrast, INTERCEPT: form.intercept @ contrast}
            amounts, terms = sort_contributions([ScoreTerms.from_constants(constants), *groups])
            other_label = None if baseline is None else classes[baseline]
            probability = None if probabilities is None else float(probabilities[row, index])
            explanations.append(
                Explanation(classes[index], other_label, math.fsum(amounts), terms, probability)
            )
        return explanations

    @cached_property
    def _class_allocator(self) -> ClassContributionAllocator | None:
        if not isinstance(model := self.model[-1], JointClassifier):
            return None
        return ClassContributionAllocator(model.layout_, self.form)

    def _iter_class_weights(self) -> Iterator[tuple[Any, Array]]:
        """Yield each class with the weight that every column has for it."""
        form = self.form
        if not form.classes:
            yield from ((label, form.get_output_weights(0)) for label in ("higher", "lower"))
        for class_index, label in enumerate(form.classes):
            weights, baseline = (
                form.get_output_weights(class_index),
                form.get_baseline_index(class_index),
            )
            yield (
                label,
                weights if baseline is None else weights - form.get_output_weights(baseline),
            )


def _find_top_indices(strengths: Array, k: int) -> Array:
    """Return the indices of the `k` largest positive values, in descending order."""
    # The k-th largest chunk maximum excludes most values, ten times faster than a partition.
    maxima = np.sort(np.maximum.reduceat(strengths, np.arange(0, strengths.size, 256)))
    top = np.flatnonzero((strengths >= (maxima[-k] if k <= maxima.size else 0)) & (strengths > 0))
    return top[np.argsort(-strengths[top], kind="stable")[:k]]


def _get_row_cells(matrix: Matrix, row: int, listed: Array) -> tuple[Array, Array, Array]:
    """Return a row's stored and `listed` columns, their values, and the shift taken from each."""
    span = slice(matrix.indptr[row], matrix.indptr[row + 1])
    stored, data = matrix.indices[span], matrix.data[span].astype(np.float64)
    if matrix.shift is None or matrix.shift_rows is None:
        return stored, data, np.zeros(0)
    columns = np.union1d(stored, listed)
    shifts = matrix.shift_rows[row] * matrix.shift[columns]
    values = -shifts
    values[columns.searchsorted(stored)] += data
    return columns, values, shifts

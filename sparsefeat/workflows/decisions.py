"""From a classifier's probabilities to labels: top k, thresholds, levels and back-off."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.errors import SpecError
from sparsefeat.linear_model.calibration import select_top_classes
from sparsefeat.linear_model.one_vs_all import OneVsAllClassifier
from sparsefeat.pipeline.class_tree import Lineage, list_ancestor_paths
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.pipeline.positive_rule import PositiveClassThreshold
from sparsefeat.workflows.models import get_class_names, is_classifier

NO_LABEL = -1


@dataclass(frozen=True)
class DecisionOptions:
    """The arguments of `predict` that choose the labels."""

    top_k: int | None = None
    threshold: float | None = None
    level: int | None = None

    def __post_init__(self) -> None:
        for name, value in (("top_k", self.top_k), ("level", self.level)):
            is_count = isinstance(value, Integral) and not isinstance(value, bool) and value > 0
            if value is not None and not is_count:
                raise SpecError(f"{name}= must be a positive integer, got {value!r}.")
        threshold = self.threshold
        if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise SpecError(f"threshold= must be a probability from 0 to 1, got {threshold!r}.")

    def check_model(self, model: Pipeline) -> None:
        if self != DecisionOptions() and not has_methods(model, "predict_proba"):
            cause = "has no probabilities" if is_classifier(model) else "estimates a number"
            raise SpecError(f"This model {cause}, so top_k=, threshold= and level= do not apply.")


class Decisions(NamedTuple):
    """The labels of some records, by record and then best first. Every record has an entry.

    `labels` index `DecisionPolicy.names`, or are `NO_LABEL`. `class_probabilities` is records by
    `DecisionPolicy.classes`; it and `probabilities` are None for a model that has none.
    """

    n_records: int
    records: Array
    labels: Array
    probabilities: Array | None = None
    class_probabilities: Array | None = None


class DecisionPolicy:
    """Applies `DecisionOptions`, and the threshold that a fitted classifier stores."""

    def __init__(self, model: Pipeline, options: DecisionOptions) -> None:
        options.check_model(model)
        self._model, self._options, last = model, options, model[-1]
        self._tagger = last if isinstance(last, OneVsAllClassifier) and last.is_multilabel else None
        if self._tagger and options.level:
            raise SpecError("level= sums exclusive classes, and this model predicts label sets.")
        self._model_classes = get_class_names(model)
        lineages = list_ancestor_paths(last, self._model_classes)
        self._rule = PositiveClassThreshold.from_metadata(model.get_metadata(), lineages)
        # The lineage of each of `classes`, and which of those each of the model's classes joins.
        indices: dict[Lineage, int] = {}
        groups = [indices.setdefault(path[: options.level], len(indices)) for path in lineages]
        self._lineages, self._groups = list(indices), np.array(groups)
        self.classes = [lineage[-1] for lineage in self._lineages]
        ancestors = (node for lineage in self._lineages for node in lineage)
        self.names = list(dict.fromkeys([*self.classes, *ancestors]))

    @property
    def is_multilabel(self) -> bool:
        return self._tagger is not None

    @cached_property
    def positive_mask(self) -> Array | None:
        """The positive ones among `classes`: by the stored rule, or the second of two."""
        if self._rule is not None:
            masks = self._sum_by_class(np.array([self._rule.mask, ~self._rule.mask], float)) > 0
            if not masks.all(axis=0).any():
                return np.asarray(masks[0])
        return np.array([False, True]) if len(self.classes) == 2 and not self._tagger else None

    @property
    def has_rule(self) -> bool:
        return self._rule is not None

    def map_label(self, label: str) -> str:
        """Return a true label at the level of `classes`."""
        if not self._options.level:
            return label
        lineage = list_ancestor_paths(self._model[-1], [*self._model_classes, label])[-1]
        return lineage[: self._options.level][-1]

    def iter_decisions(self, records: object) -> Iterator[Decisions]:
        """Yield the decisions for consecutive batches, so that memory stays bounded."""
        model = self._model
        if has_methods(model, "iter_probabilities"):
            yield from map(self._decide, model.iter_probabilities(records))
        elif has_methods(model, "predict_proba"):
            yield self._decide(np.asarray(model.predict_proba(records), np.float64))
        elif self._tagger:
            indicator = model.predict_indicator(records)
            yield _fill_empty_records(Decisions(indicator.shape[0], *indicator.nonzero()))
        else:
            labels = model.classes_.searchsorted(model.predict(records))
            yield Decisions(labels.size, np.arange(labels.size), labels)

    def _decide(self, model_probabilities: Array) -> Decisions:
        top_k, threshold = self._options.top_k, self._options.threshold
        probabilities = self._sum_by_class(model_probabilities)
        ranking, allowed, n_records = probabilities, None, len(probabilities)
        if self._rule is not None:
            allowed = self._sum_by_class(self._rule.find_allowed_classes(model_probabilities)) > 0
            ranking = probabilities.copy()
            ranking[np.arange(n_records), np.where(allowed, ranking, -1).argmax(axis=1)] = 2
        n_forced = int(threshold is None)
        if self._tagger and top_k is None:
            if threshold is None:
                threshold, n_forced = self._tagger.threshold_, self._tagger.min_labels_
            top_k = int((probabilities >= threshold).sum(axis=1).max(initial=1))
        labels = select_top_classes(ranking, int(top_k or 1))[0]
        top = np.take_along_axis(probabilities, labels, axis=1)
        # Another user's classes have the probability 0.
        is_kept = top >= threshold if threshold else top > 0
        is_kept[:, :n_forced] = True
        if (undecided := np.flatnonzero(~is_kept.any(axis=1))).size:
            best, labels[undecided, 0], is_kept[undecided, 0] = labels[undecided, 0], NO_LABEL, True
            if not self._tagger and threshold and self._membership.size:
                side = None if allowed is None else allowed[undecided]
                nodes, totals = self._back_off(probabilities[undecided], best, side, threshold)
                is_found = nodes != NO_LABEL
                labels[undecided, 0], top[undecided[is_found], 0] = nodes, totals[is_found]
        return Decisions(
            n_records, is_kept.nonzero()[0], labels[is_kept], top[is_kept], probabilities
        )

    def _back_off(
        self, probabilities: Array, best: Array, allowed: Array | None, threshold: float
    ) -> tuple[Array, Array]:
        """Return each row's deepest node that reaches `threshold`, and its total probability.

        An ancestor of the `best` class is preferred to any other node.
        """
        nodes, depths = self._inner_nodes
        totals = probabilities @ self._membership
        reaches = totals >= threshold
        if allowed is not None:
            reaches &= ~allowed @ self._membership == 0
        keys = self._membership[best] * 2 * depths.max() + depths + totals / 2
        choice = np.where(reaches, keys, -1).argmax(axis=1)
        rows = np.arange(choice.size)
        return np.where(reaches[rows, choice], nodes[choice], NO_LABEL), totals[rows, choice]

    @cached_property
    def _inner_nodes(self) -> tuple[Array, Array]:
        """The index in `names` and the depth of each node that has a descendant."""
        indices = {name: index for index, name in enumerate(self.names)}
        depths = {
            indices[node]: depth
            for lineage in self._lineages
            for depth, node in enumerate(lineage[:-1], 1)
        }
        return np.array(list(depths), int), np.array(list(depths.values()), int)

    @cached_property
    def _membership(self) -> Array:
        """Classes by inner nodes: 1 where the class is the node or lies below it."""
        columns = {self.names[node]: index for index, node in enumerate(self._inner_nodes[0])}
        membership = np.zeros((len(self.classes), len(columns)))
        for row, lineage in enumerate(self._lineages):
            membership[row, [columns[node] for node in lineage if node in columns]] = 1
        return membership

    def _sum_by_class(self, values: Array) -> Array:
        """Add up the columns of the model's classes that `level` joins."""
        if len(self.classes) == self._groups.size:
            return values
        order = np.argsort(self._groups, kind="stable")
        starts = np.searchsorted(self._groups[order], np.arange(len(self.classes)))
        return np.add.reduceat(values[:, order], starts, axis=1, dtype=np.float64)


def _fill_empty_records(decisions: Decisions) -> Decisions:
    empty = np.setdiff1d(np.arange(decisions.n_records), decisions.records)
    positions = np.searchsorted(decisions.records, empty)
    return decisions._replace(
        records=np.insert(decisions.records, positions, empty),
        labels=np.insert(decisions.labels, positions, NO_LABEL),
    )

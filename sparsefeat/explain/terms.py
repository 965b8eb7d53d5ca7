"""A score's terms as parallel arrays, which become Python objects only at the end."""

from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.layout import Layout
from sparsefeat.explain.linear import LinearForm
from sparsefeat.explain.results import Contribution
from sparsefeat.linear_model.sharing import build_class_table, get_class_factors

NO_COLUMN = -1


class ScoreTerms(NamedTuple):
    """`signs` is -1 where signed hashing has negated both a name's value and its weight."""

    names: Array
    values: Array
    weights: Array
    columns: Array
    signs: Array

    @classmethod
    def from_constants(cls, amounts: dict[str, Any]) -> ScoreTerms:
        names, weights = np.array(list(amounts), object), np.array(list(amounts.values()))
        ones = np.ones(names.size)
        return cls(names, ones, weights, np.full(names.size, NO_COLUMN), ones)

    def take(self, indices: Array) -> ScoreTerms:
        return ScoreTerms(*(array[indices] for array in self))


def sort_contributions(groups: list[ScoreTerms]) -> tuple[list[float], list[Contribution]]:
    """Return the amounts that are not zero and their contributions. Ties keep their order."""
    terms = ScoreTerms(*map(np.concatenate, zip(*groups, strict=True)))
    terms = terms._replace(values=terms.values * terms.signs, weights=terms.weights * terms.signs)
    amounts = terms.values * terms.weights
    order = np.argsort(-np.abs(amounts), kind="stable")[: np.count_nonzero(amounts)]
    names, values, weights, columns = (array[order].tolist() for array in terms[:4])
    for index in np.flatnonzero(terms.columns[order] == NO_COLUMN).tolist():
        columns[index] = None
    ordered = amounts[order].tolist()
    fields = zip(names, ordered, values, weights, columns, strict=True)
    # A named tuple's own constructor is a Python function, and takes three times as long.
    return ordered, list(map(tuple.__new__, repeat(Contribution), fields))


class ClassContributionAllocator:
    """Divides each term among the class features that its block is conjoined with."""

    def __init__(self, layout: Layout, form: LinearForm) -> None:
        self._layout, self._form = layout, form
        self._tables: dict[int, tuple[Array, Array, Array]] = {}

    def split(self, terms: ScoreTerms, contrast: Array) -> list[ScoreTerms]:
        blocks = np.searchsorted(self._layout.bounds, terms.columns, "right") - 1
        groups = []
        for block in np.unique(blocks).tolist():
            block_terms = terms.take(blocks == block)
            names, table, inverse = self._get_class_table(block)
            weights = (self._form.get_column_weights(block_terms.columns) @ inverse.T) * (
                contrast @ table
            )
            has_class_weights = weights.any(axis=1)
            groups.append(block_terms.take(~has_class_weights))
            block_terms, weights = block_terms.take(has_class_weights), weights[has_class_weights]
            # Float32 weights lie a rounding error off the span of the class features.
            largest = np.arange(len(weights)), np.abs(weights).argmax(axis=1)
            weights[largest] += block_terms.weights - weights.sum(axis=1)
            rows, features = np.nonzero(weights)
            block_terms = block_terms.take(rows)
            prefix = (
                "" if self._layout.blocks[block].kind == "bias" else block_terms.names + " AND "
            )
            groups.append(
                block_terms._replace(
                    names=prefix + names[features], weights=weights[rows, features]
                )
            )
        return groups

    def _get_class_table(self, block: int) -> tuple[Array, Array, Array]:
        if block not in self._tables:
            names, table = build_class_table(
                get_class_factors(self._layout)[block], self._form.classes
            )
            inverse = np.linalg.pinv(table.astype(np.float64), 1e-9)
            self._tables[block] = np.array(names, object), table, inverse
        return self._tables[block]

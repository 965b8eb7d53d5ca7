"""A batch of training data, as steps and models receive it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.data.dataframes import is_pandas
from sparsefeat.data.matrix import Matrix, stack_rows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_sample_weight


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """A validated matrix with its target and sample weights. `+` concatenates two batches.

    `is_complete` is False for one of several batches, from which nothing may be concluded about
    the others. `feature_names` are those of a table's columns. `fit_options` maps the `id` of an
    estimator to the keyword arguments that are meant for its `fit` alone.
    """

    matrix: Matrix
    target: Target | None = None
    sample_weight: Array | None = None
    is_complete: bool = True
    feature_names: Array | None = None
    fit_options: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.matrix.shape[0]

    def __add__(self, other: TrainingRows) -> TrainingRows:
        batches = self, other
        targets = [batch.target for batch in batches if batch.target is not None]
        is_weighted = any(batch.sample_weight is not None for batch in batches)
        return replace(
            self,
            matrix=stack_rows([batch.matrix for batch in batches]),
            target=Target.concatenate(targets) if targets else None,
            sample_weight=np.append(self.weights, other.weights) if is_weighted else None,
        )

    @property
    def n_columns(self) -> int:
        return self.matrix.n_columns

    @property
    def y(self) -> Target:
        """The target, for a reader that declares `needs_labels`."""
        assert self.target is not None
        return self.target

    @property
    def weights(self) -> Array:
        """Each row's weight, which is 1 without `sample_weight`."""
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    def take(self, rows: Array) -> TrainingRows:
        """Return a copy of the rows given by a mask or by indices."""
        return replace(
            self,
            matrix=self.matrix.take_rows(rows),
            target=None if self.target is None else self.target.take(rows),
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            fit_options={
                key: {name: self._take_option(value, rows) for name, value in options.items()}
                for key, options in self.fit_options.items()
            },
        )

    def get_fit_options(self, estimator: object) -> Mapping[str, Any]:
        return self.fit_options.get(id(estimator), {})

    def with_weights_for(self, estimator: object) -> TrainingRows:
        """Return the rows with the `sample_weight` among the estimator's options, if any."""
        weights = validate_sample_weight(
            self.get_fit_options(estimator).get("sample_weight"), len(self)
        )
        return self if weights is None else replace(self, sample_weight=weights)

    def with_matrix(self, matrix: Matrix) -> TrainingRows:
        return replace(self, matrix=matrix)

    def _take_option(self, value: Any, rows: Array) -> Any:
        """Select from a value that has one item per row, and return any other unchanged."""
        is_sequence = isinstance(value, list | np.ndarray) or is_pandas(value)
        is_per_row = is_sequence and len(value) == len(self)
        return np.asarray(value)[rows] if is_per_row else value

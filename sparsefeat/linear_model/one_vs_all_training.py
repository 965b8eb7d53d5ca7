"""Preparing a one-vs-all problem, and collecting its solutions into a model's weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack

from sparsefeat.arrays import Array
from sparsefeat.data.layout import Layout
from sparsefeat.data.rows import TrainingRows
from sparsefeat.errors import SpecError
from sparsefeat.linear_model.one_vs_all_solver import SolverOptions, TrainingSet, solve_classes
from sparsefeat.linear_model.problem import TrainingProblem
from sparsefeat.linear_model.sharing import build_plain_layout
from sparsefeat.linear_model.sparse_weights import SparseWeights, Weights
from sparsefeat.linear_model.statistics import TrainingStatistics
from sparsefeat.linear_model.user_classes import UserClasses
from sparsefeat.templates.classes import Class

# The intercept's prior variance, as a fraction of the mean squared row norm. A larger one couples
# all rows, which enlarges the working sets.
_INTERCEPT_VARIANCE = 0.02
# Label sets with fewer rows per class are incomplete and noisy, and get a smaller automatic C.
_RARE_LABEL_ROWS = 64
# Weights with this fraction of stored values are no larger in dense form, and score faster.
_MIN_DENSE_FRACTION = 0.6

# The sparse weights, intercepts and centering coefficients of some classes.
type _WeightBatch = tuple[csc_array, Array, Array]


class FittedWeights(NamedTuple):
    """The arguments of `LinearModel.set_weights`."""

    n_features: int
    columns: Array
    weights: Weights
    intercept: Array


class OneVsAllTrainer:
    """Solves one binary problem for each class of `rows`, whose block weights are applied.

    `loss_weights` replace the sample weights in the loss. After `solve`, `pass_count` is the
    maximum over the classes, and `row_visits` the total.
    """

    def __init__(
        self, rows: TrainingRows, loss_weights: Array, standardize: bool, owner: object
    ) -> None:
        self._rows, self._loss_weights = rows, loss_weights
        self._statistics = TrainingStatistics.from_batches([rows], owner)
        # Each class's problem has the columns of a two-class problem without shared weights.
        self._problem = TrainingProblem(self._statistics, _build_layout(rows), Class(), [0, 1])
        self._problem.fit_scaling([rows], standardize)
        self._problem.build_gram_matrices()
        self._packed, norms = self._problem.pack_matrix(rows.matrix)
        mean_norms = rows.weights @ norms / rows.weights.sum()
        self._squared_norm = self._problem.scale_intercept(mean_norms, _INTERCEPT_VARIANCE)
        # Two exclusive classes have opposite weights, so only the second is solved.
        self._is_binary = rows.y.kind == "single-label" and rows.y.indicator.shape[1] == 2
        self.pass_count = self.row_visits = 0

    def choose_cost(self) -> float:
        """Return the automatic C, in the units of `LinearSVC`."""
        indicator, weights = self._rows.y.indicator, self._loss_weights
        unit_cost = 2.0
        if self._rows.y.kind == "multi-label":
            unit_cost = 0.5 if indicator.nnz < _RARE_LABEL_ROWS * indicator.shape[1] else 1.0
        return unit_cost / (self._squared_norm * float(weights[weights > 0].mean()))

    def solve(
        self,
        C: float,
        options: SolverOptions,
        held_out_masks: Sequence[Array],
        user_classes: UserClasses | None,
        class_factor: Class | None,
    ) -> list[FittedWeights]:
        """Return the weights without each mask's rows, and last those for all rows."""
        problem, indicator = self._problem, self._rows.y.indicator
        mixture = None
        if class_factor is not None and user_classes is None and not self._is_binary:
            members, mixture = _build_groups(class_factor, self._rows.y.require_classes(self)[0])
            indicator = (indicator @ members).sorted_indices()
        training_set = TrainingSet(
            self._packed.tocsr(),
            indicator,
            2 * C * self._loss_weights,
            problem.get_column_variances(),
            problem.get_count_column_mask(),
            self._statistics.columns.size,
        )
        partitions: list[tuple[Array | None, Array]]
        if user_classes is not None and (users := self._rows.matrix.users) is not None:
            partitions = _partition_classes(user_classes, users, indicator.shape[1])
        else:
            partitions = [(None, np.arange(self._is_binary, indicator.shape[1]))]
        fold_batches: list[list[_WeightBatch]] = [[] for _ in range(len(held_out_masks) + 1)]
        for solution in solve_classes(training_set, partitions, held_out_masks, options):
            for batches, solved in zip(fold_batches, solution.weights, strict=True):
                batches.append(problem.unpack_sparse_weights(solved))
            self.pass_count = max(self.pass_count, solution.max_pass_count)
            self.row_visits += solution.row_visits
        class_order = np.argsort(np.concatenate([classes for _, classes in partitions]))
        return [self._merge_batches(batches, class_order, mixture) for batches in fold_batches]

    def _merge_batches(
        self, batches: list[_WeightBatch], class_order: Array, mixture: csr_array | None
    ) -> FittedWeights:
        matrices, *vectors = zip(*batches, strict=True)
        matrix = hstack(matrices, "csc")[:, class_order]
        intercept, coefficients = (np.concatenate(arrays)[class_order] for arrays in vectors)
        if mixture is not None and mixture.shape[0] > mixture.shape[1]:
            matrix, intercept, coefficients = (
                x @ mixture for x in (matrix, intercept, coefficients)
            )
        if self._is_binary:
            matrix = hstack([-matrix, matrix], "csc")
            intercept = np.append(-intercept, intercept)
            coefficients = np.append(-coefficients, coefficients)
        sparse = SparseWeights.from_csr(matrix.tocsr())
        is_used = np.diff(sparse.indptr) > 0
        if (direction := self._problem.get_centering_direction().astype(np.float32)).any():
            sparse = replace(sparse, direction=direction, direction_coefficients=coefficients)
            is_used |= direction != 0
        sparse = sparse.take_rows(is_used)
        is_dense = sparse.values.size >= _MIN_DENSE_FRACTION * np.prod(sparse.shape)
        weights = sparse.tocsr().toarray() if is_dense else sparse
        columns = self._statistics.columns[is_used]
        return FittedWeights(self._rows.n_columns, columns, weights, intercept)


def _build_layout(rows: TrainingRows) -> Layout:
    layout = rows.matrix.layout or build_plain_layout(rows.n_columns)
    for block in layout.blocks:
        if block.class_factor not in (None, Class()):
            raise SpecError(
                f"OneVsAllClassifier cannot share weights between classes, but the block "
                f"{block.name} has the class factor {block.class_factor!r}. Use JointClassifier."
            )
    return replace(layout, blocks=tuple(replace(b, class_factor=Class()) for b in layout.blocks))


def _build_groups(class_factor: Class, classes: Array) -> tuple[csr_array, csr_array]:
    """Return the classes-by-groups membership, and the groups-by-classes mixing weights.

    The first groups are the classes themselves. Nodes with the same members are one group, and a
    node that has all classes is none.
    """
    nodes: dict[str, dict[int, float]] = {}
    for index, features in enumerate(class_factor.features(classes.tolist())):
        for name, weight in features.items():
            nodes.setdefault(name, {})[index] = weight
    groups: dict[tuple[int, ...], int] = {(index,): index for index in range(classes.size)}
    # A class whose hierarchy gives it no weight keeps its own score.
    entries = [(index, index, 1e-9) for index in range(classes.size)]
    for weights in nodes.values():
        if len(weights) < classes.size:
            group = groups.setdefault(tuple(weights), len(groups))
            entries += [(group, index, weight) for index, weight in weights.items()]
    group_indices, class_indices, values = map(np.array, zip(*entries, strict=True))
    values /= np.bincount(class_indices, values)[class_indices]
    mixture = csr_array((values.astype(np.float32), (group_indices, class_indices)))
    return mixture.T.tocsr().astype(bool), mixture


def _partition_classes(
    user_classes: UserClasses, users: Array, class_count: int
) -> list[tuple[Array | None, Array]]:
    """Return `(row_indices, class_indices)` for each set of classes with the same users."""
    class_users = user_classes.to_indicator(class_count).tocsc()
    classes_by_users: dict[tuple[int, ...], list[int]] = {}
    for index, user_indices in enumerate(np.split(class_users.indices, class_users.indptr[1:-1])):
        classes_by_users.setdefault(tuple(user_indices.tolist()), []).append(index)
    # The last matrix row has the rows of unrestricted users, which train every class.
    user_count, row_count = user_classes.user_ids.size + 1, len(users)
    pairs = user_classes.find_user_indices(users) % user_count, np.arange(row_count)
    user_rows = csr_array((np.ones(row_count, bool), pairs), (user_count, row_count))
    return [
        (user_rows[[*user_indices, -1]].indices, np.array(class_indices))
        for user_indices, class_indices in classes_by_users.items()
    ]

"""The classifier for f(x, y)."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.arguments import require_choice
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.errors import SpecError
from sparsefeat.kernels.linear import softmax_rows
from sparsefeat.linear_model.buckets import open_buckets
from sparsefeat.linear_model.classifier import LinearClassifier
from sparsefeat.linear_model.held_out import fit_held_out_folds
from sparsefeat.linear_model.problem import TrainingProblem
from sparsefeat.linear_model.sharing import (
    BlockWeights,
    build_class_table,
    build_plain_layout,
    get_class_factors,
)
from sparsefeat.linear_model.solvers import DUAL_SOLVERS, SOLVERS, SolverTask
from sparsefeat.linear_model.statistics import TrainingStatistics
from sparsefeat.linear_model.user_classes import collect_users
from sparsefeat.templates.classes import Class

# The logistic loss has a smaller curvature than the squared hinge, so its automatic C is larger.
_LOGISTIC_COST_FACTOR = 3


class JointClassifier(LinearClassifier):
    """A linear classifier that predicts the class y with the greatest w . f(x, y).

    In a `Pipeline` it reads each block's class factor from the template; a block without one is
    conjoined with the class. Alone, on any matrix, it is a flat or hierarchical support vector
    machine (the Crammer-Singer loss, squared).

    Parameters
    ----------
    C : float or "auto"
        The cost of a training error; smaller regularizes more, larger takes more passes. "auto"
        is 1 for rows of unit length (3 for the logistic loss), and adapts to other lengths.
    hierarchy : Hierarchy, its tree, or a list of Hierarchy, optional
        The classes' ancestors, for the columns that have no class factor of their own.
    loss : {"hinge", "logistic"}
        "logistic" is multinomial logistic regression, whose probabilities are better where the
        classes overlap. On text it needs a `C` of 10 to 50, and several times as long.
    solver : {"dual", "perceptron"}
        Dual coordinate descent, or the averaged perceptron, which is less accurate, ignores `C`
        and stores no dual variable per row and class.
    fit_intercept : bool or "auto"
        "auto" adds a bias for each class unless the template depends on the class, in which case
        f(x, y) is just what the template says.
    standardize : bool
        Solve as if each column whose values are larger than 1 had been standardized. The weights
        are still those of the input columns.
    class_weight : "balanced" or mapping, optional
        A factor on the cost of each class's rows.
    calibrate : bool
        Fit `predict_proba` on held-out rows, which takes a few more passes.
    tol : float
        Stop when the duality gap is under this fraction of the objective.
    max_iter : int
        The maximum number of passes over the data. Reaching it gives a warning.
    random_state : int
        Seeds the order of the rows.

    Attributes
    ----------
    classes_, intercept_, C_
        The sorted classes, their biases, and the cost that was used.
    user_classes_
        Exists only if each user has their own classes. The others then score -inf for that user.
    n_iter_, n_visits_, converged_
        The passes made and rows visited, including calibration, and whether `tol` was met.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[1, 0, 0], [1, 1, 0], [0, 1, 1], [0, 0, 1]]
    >>> model = sf.JointClassifier().fit(X, ["ham", "ham", "spam", "spam"])
    >>> model.predict([[0, 1, 2]]).tolist()
    ['spam']
    """

    layout_: Layout
    inverse_temperature_: float | None

    def __init__(
        self,
        C: float | str = "auto",
        *,
        hierarchy: Any = None,
        loss: str = "hinge",
        solver: str = "dual",
        fit_intercept: bool | str = "auto",
        standardize: bool = True,
        class_weight: Mapping[Any, float] | str | None = None,
        calibrate: bool = True,
        tol: float = 0.03,
        max_iter: int = 1000,
        random_state: int | None = 0,
    ) -> None:
        self.C = C
        self.hierarchy = hierarchy
        self.loss = loss
        self.solver = solver
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.class_weight = class_weight
        self.calibrate = calibrate
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @classmethod
    def from_classes(cls, classes: Array, n_features: int, has_softmax: bool) -> Self:
        """Return a model for another library's weights, which `set_weights` then receives."""
        model = cls(calibrate=has_softmax)
        model.classes_, model.C_ = classes, 1.0
        model.layout_ = model._resolve_class_factors(build_plain_layout(n_features))[0]
        model._set_inverse_temperature(1.0)
        return model

    def block_weights(self) -> list[BlockWeights]:
        """Return w itself: for each block, a weight per column in use and class feature."""
        self.require_fitted("weights_")
        columns, all_weights = self.columns_, self.weights_
        if self.updates_ is not None:
            columns = np.union1d(columns, self.updates_.columns)
            all_weights = self.column_weights(columns)
        bounds = self.layout_.select(columns).bounds
        blocks = []
        for index, factor in enumerate(get_class_factors(self.layout_)):
            rows = slice(*bounds[index : index + 2])
            names, table = build_class_table(factor, self.classes_.tolist())
            # Training adds only rows of the table, so the minimum-norm solution is the learned one.
            weights = all_weights[rows] @ np.linalg.pinv(table.astype(np.float64), 1e-9).T
            name = self.layout_.blocks[index].name
            blocks.append(BlockWeights(name, columns[rows], names, weights, table))
        return blocks

    def _fit_batches(self, batches: Iterable[TrainingRows], is_streamed: bool) -> None:
        self._validate_arguments()
        statistics = TrainingStatistics.from_batches(batches, self)
        classes, codes = statistics.target.require_classes(self)
        weights = self._apply_class_weights(classes, codes, statistics.weights)
        has_users = classes.size > 2 and statistics.empty_matrix.users is not None
        users = collect_users(batch.matrix for batch in batches) if has_users else None
        self._fit_user_classes(users, codes, classes.size)
        layout, intercept_factor = self._resolve_class_factors(_get_layout(statistics.empty_matrix))
        problem = TrainingProblem(statistics, layout, intercept_factor, classes.tolist())
        problem.fit_scaling(batches, self.standardize)
        problem.build_gram_matrices()
        rng = np.random.default_rng(self.random_state)
        packed = (problem.pack_matrix(batch.matrix) for batch in batches)
        with open_buckets(packed, statistics.n_values if is_streamed else 0, rng) as buckets:
            codes, weights = codes[buckets.row_indices], weights[buckets.row_indices]
            squared_norm = problem.scale_intercept(weights @ buckets.norms / weights.sum())
            cost = self._resolve_cost(max(squared_norm * weights[weights > 0].mean(), 1e-30))
            task = SolverTask(problem, buckets, codes, cost * weights, rng)
            solution = self._solve_and_calibrate(task)
        n_features = statistics.empty_matrix.n_columns
        self.set_weights(n_features, statistics.columns, *problem.unpack_weights(solution))
        self.classes_, self.layout_, self.C_ = classes, layout, cost

    @property
    def _is_calibrated(self) -> bool:
        return self.inverse_temperature_ is not None

    def _convert_to_probabilities(self, scores: Array) -> Array:
        softmax_rows(scores, self.inverse_temperature_ or 1.0)
        return scores

    def _validate_arguments(self) -> None:
        super()._validate_arguments()
        require_choice(self, "solver", SOLVERS)
        require_choice(self, "loss", DUAL_SOLVERS)
        if self.loss != "hinge" and self.solver != "dual":
            raise SpecError(f"loss={self.loss!r} requires solver='dual', got {self.solver!r}.")
        if self.fit_intercept != "auto":
            self._require_booleans("fit_intercept")

    def _set_inverse_temperature(self, inverse_temperature: float) -> None:
        self.inverse_temperature_ = inverse_temperature if self.calibrate else None

    def _resolve_cost(self, squared_norm: float) -> float:
        has_factor = self.loss == "logistic" and isinstance(self.C, str)
        return super()._resolve_cost(squared_norm) * (_LOGISTIC_COST_FACTOR if has_factor else 1)

    def _solve_and_calibrate(self, task: SolverTask) -> Array:
        """Return the solver's weights. The last calibration fold warm-starts the final fit."""
        solver_class = DUAL_SOLVERS[self.loss] if self.solver == "dual" else SOLVERS[self.solver]
        if self.calibrate:
            solver, self.inverse_temperature_ = fit_held_out_folds(
                task, solver_class, self.tol, self.max_iter
            )
        else:
            solver, self.inverse_temperature_ = solver_class(task), None
        self.converged_ = solver.fit(task.costs > 0, self.tol, self.max_iter)
        self.n_iter_, self.n_visits_ = task.n_passes, task.n_visits
        if not self.converged_:
            self._warn_not_converged("Normalize the rows, lower C or raise max_iter.")
        return solver.weights

    def _initialize_weights(self, matrix: Matrix, target: Target) -> None:
        super()._initialize_weights(matrix, target)
        self.layout_ = self._resolve_class_factors(_get_layout(matrix))[0]

    def _has_intercept(self) -> bool:
        if self.fit_intercept != "auto":
            return bool(self.fit_intercept)
        default = self._get_default_factor()
        return all(block.class_factor == default for block in self.layout_.blocks)

    def _reindex_weights(self, reindex: ColumnReindex) -> None:
        self.layout_ = replace(self._resolve_class_factors(reindex.layout)[0], weighted=True)
        super()._reindex_weights(reindex)

    def _get_default_factor(self) -> Class:
        return Class() if self.hierarchy is None else Class(self.hierarchy)

    def _resolve_class_factors(self, layout: Layout) -> tuple[Layout, Class | None]:
        """Return the layout with a class factor in every block, and the intercept's factor."""
        default = self._get_default_factor()
        is_auto = self.fit_intercept == "auto"
        has_intercept = not layout.is_class_dependent if is_auto else self.fit_intercept
        blocks = (replace(b, class_factor=b.class_factor or default) for b in layout.blocks)
        return replace(layout, blocks=tuple(blocks)), default if has_intercept else None


def _get_layout(matrix: Matrix) -> Layout:
    return matrix.layout or build_plain_layout(matrix.n_columns)

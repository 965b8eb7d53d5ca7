"""The interfaces of a pipeline's two ends: the source of its matrix, and its model."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import Estimator
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import TargetKind

if TYPE_CHECKING:
    from sklearn.utils import Tags


class MatrixSource(Estimator):
    """A pipeline's first stage, which turns records into a `Matrix`."""

    def fit_blocks(self, records: Any, y: Any = None) -> Matrix:
        raise NotImplementedError

    def transform_blocks(self, records: Any) -> Matrix:
        raise NotImplementedError

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        raise NotImplementedError


class Predictor(Estimator):
    """A pipeline's last stage. Its prediction methods accept a `Matrix`."""

    accepts_class_factors: ClassVar[bool] = True

    @property
    def target_kind(self) -> TargetKind | None:
        """How integer labels are interpreted; None if the model does not say."""
        return None

    def fit_rows(self, rows: TrainingRows) -> Self:
        """Learn from validated rows, with their layout and centering."""
        raise NotImplementedError

    def partial_fit_rows(self, rows: TrainingRows, classes: object = None) -> Self:
        """Learn from one more batch. `classes` may name classes that have no row yet."""
        raise NotImplementedError

    def reindex_columns(self, reindex: ColumnReindex) -> None:
        """Follow a renumbering of the input columns. An inserted column has no weight."""
        raise NotImplementedError

    def get_method(self, name: str) -> Callable[..., Any]:
        """Return a method such as `predict`, which takes a `Matrix`; or raise `AttributeError`."""
        method: Callable[..., Any] = getattr(self, name)
        return method


class Classifier(Predictor):
    classes_: Array

    @property
    def target_kind(self) -> TargetKind:
        return "single-label"

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import ClassifierTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags


class Regressor(Predictor):
    @property
    def target_kind(self) -> TargetKind:
        return "continuous"

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import RegressorTags

        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        return tags

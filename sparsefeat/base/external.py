"""Adapters that give scikit-learn's estimators, and compatible ones, the interfaces in `base`."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.base.predictor import MatrixSource, Predictor
from sparsefeat.base.step import Transformer
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import TargetKind
from sparsefeat.data.validation import validate_matrix
from sparsefeat.errors import SpecError

_TARGET_KINDS: dict[str, TargetKind] = {"classifier": "single-label", "regressor": "continuous"}


class ExternalSource(MatrixSource):
    """A vectorizer, or any transformer that receives the user's input as it is."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit_blocks(self, records: Any, y: Any = None, **options: Any) -> Matrix:
        return _fit_transform(self.estimator, records, y, options)

    def get_input_attributes(self) -> dict[str, Any]:
        """Return those of `n_features_in_` and `feature_names_in_` that the estimator has."""
        names = ("n_features_in_", "feature_names_in_")
        return {n: getattr(self.estimator, n) for n in names if hasattr(self.estimator, n)}

    def transform_blocks(self, records: Any) -> Matrix:
        return validate_matrix(self.estimator.transform(records))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names: Array = self.estimator.get_feature_names_out(input_features)
        return names


class ExternalTransformer(Transformer):
    accepts_centered = needs_block_weights = uses_available_labels = True

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def streaming_obstacle(self) -> str:
        return f"{type(self.estimator).__name__} is not one of sparsefeat's steps"

    def transform_matrix(self, matrix: Matrix) -> Matrix:
        return validate_matrix(self.estimator.transform(self._convert_input(matrix)))

    def transform_training_matrix(self, matrix: Matrix) -> Matrix:
        # `fit_transform` may differ from `transform`, as when it cross-fits.
        output: Matrix = vars(self).pop("_training_output")
        return output

    def get_source_columns(self) -> Array | slice | None:
        if has_methods(self.estimator, "get_support"):
            columns: Array = self.estimator.get_support(indices=True)
            return columns
        bases = (base.__name__ for base in type(self.estimator).__mro__)
        return slice(None) if "OneToOneFeatureMixin" in bases else None

    def get_feature_names_out(self, input_features: object = None) -> Array:
        names: Array = self.estimator.get_feature_names_out(input_features)
        return names

    def _finalize(self, statistics: TrainingRows, layout: Layout | None) -> None:
        X = self._convert_input(statistics.matrix)
        options = statistics.get_fit_options(self.estimator)
        self._training_output = _fit_transform(self.estimator, X, _get_labels(statistics), options)

    def _convert_input(self, matrix: Matrix) -> Any:
        tags = _get_input_tags(self.estimator)
        return _export(matrix if tags and tags.allow_nan else matrix.fill_missing(), self.estimator)


class ExternalPredictor(Predictor):
    accepts_class_factors = False

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    @property
    def target_kind(self) -> TargetKind | None:
        if not has_methods(self.estimator, "__sklearn_tags__"):
            return None
        return _TARGET_KINDS.get(self.estimator.__sklearn_tags__().estimator_type)

    def fit_rows(self, rows: TrainingRows) -> Self:
        options = {**get_weight_option(rows.sample_weight), **rows.get_fit_options(self.estimator)}
        self.estimator.fit(_export(rows.matrix, self.estimator), _get_labels(rows), **options)
        return self

    def partial_fit_rows(self, rows: TrainingRows, classes: object = None) -> Self:
        if not has_methods(self.estimator, "partial_fit"):
            raise SpecError(f"{type(self.estimator).__name__} has no partial_fit. Use fit.")
        options = get_weight_option(rows.sample_weight)
        options |= {} if classes is None else {"classes": classes}
        X = _export(rows.matrix, self.estimator)
        self.estimator.partial_fit(X, _get_labels(rows), **options)
        return self

    def get_method(self, name: str) -> Callable[..., Any]:
        method = getattr(self.estimator, name)
        return lambda matrix, *args, **options: method(
            _export(matrix, self.estimator), *args, **options
        )


def as_predictor(estimator: object) -> Predictor:
    return estimator if isinstance(estimator, Predictor) else ExternalPredictor(estimator)


def convert_model_input(estimator: object, matrix: Matrix) -> Any:
    """Return the matrix in a form that the estimator's own methods accept."""
    return matrix if isinstance(estimator, Predictor) else _export(matrix, estimator)


def get_weight_option(sample_weight: object) -> dict[str, object]:
    """Return keyword arguments that also suit an estimator without `sample_weight`."""
    return {} if sample_weight is None else {"sample_weight": sample_weight}


def reject_class_factors(matrix: Matrix, consumer: str) -> None:
    if matrix.layout and matrix.layout.is_class_dependent:
        raise SpecError(
            f"This template depends on the class, which {consumer} cannot express. End the "
            "pipeline in sf.JointClassifier(), or use the featurizer's transform_joint and "
            "transform_candidates."
        )


def _export(matrix: Matrix, estimator: object) -> Any:
    reject_class_factors(matrix, type(estimator).__name__)
    tags = _get_input_tags(estimator)
    needs_dense = tags and not tags.sparse and matrix.shift is None
    if needs_dense and matrix.fits_dense_limit(matrix.n_columns):
        return matrix.toarray()
    return matrix.export()


def _fit_transform(transformer: Any, X: object, y: object, options: Mapping[str, Any]) -> Matrix:
    if has_methods(transformer, "fit_transform"):
        return validate_matrix(transformer.fit_transform(X, y, **options))
    return validate_matrix(transformer.fit(X, y, **options).transform(X))


def _get_labels(rows: TrainingRows) -> Array | None:
    return None if rows.target is None else rows.target.labels


def _get_input_tags(estimator: Any) -> Any:
    # Third-party estimators often inherit tags that do not describe them.
    is_sklearn = type(estimator).__module__.startswith("sklearn.")
    return estimator.__sklearn_tags__().input_tags if is_sklearn else None

"""Featurizer, steps and model as one estimator."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from types import MethodType
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import Estimator, has_methods
from sparsefeat.base.external import (
    ExternalPredictor,
    ExternalSource,
    get_weight_option,
    reject_class_factors,
)
from sparsefeat.base.predictor import Predictor
from sparsefeat.base.routing import (
    StepOptions,
)
from sparsefeat.base.step import Transformer, convert_output
from sparsefeat.data.dataframes import is_frame
from sparsefeat.data.labels import align_labels
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import (
    get_column_names,
    require_n_features,
    require_rows_and_columns,
    validate_matrix,
)
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.pipeline.container import StepContainer
from sparsefeat.pipeline.driver import Batches, fit_chain
from sparsefeat.pipeline.labels import validate_labels
from sparsefeat.pipeline.stages import is_model, is_skipped
from sparsefeat.pipeline.summary import StageSize, Summary

if TYPE_CHECKING:
    from sparsefeat.pipeline.incremental import IncrementalFit


def _delegate_method(name: str) -> Any:
    """Return a method that exists only where the final estimator has it."""

    def bind(pipeline: Pipeline) -> Callable[..., Any]:
        method = pipeline._get_predictor().get_method(name)

        def call(X: object, *arguments: object, **options: object) -> Any:
            if options and not isinstance(pipeline[-1], Estimator):
                options = pipeline._route_model_options(name, options)
            return method(pipeline.transform_matrix(X), *arguments, **options)

        call.__name__ = name
        return call

    return property(bind, doc=f"Run the steps on records, then the final estimator's `{name}`.")


def _require_support[Method: Callable[..., Any]](method: Method) -> Method:
    """Hide a method that the last step does not support: scikit-learn asks with `hasattr`."""

    def bind(pipeline: Pipeline) -> Any:
        if (name := method.__name__) in ("transform", "fit_transform"):
            if is_model(last := pipeline[-1]) and not has_methods(last, "transform"):
                raise AttributeError(
                    f"This pipeline ends in {type(last).__name__}, which does not transform. "
                    "transform_matrix(records).tocsr() returns its input."
                )
        elif pipeline.stages.predictor is not None or name == "score":
            pipeline._get_predictor().get_method(name)
        return MethodType(method, pipeline)

    return cast(Method, property(bind, doc=method.__doc__))


class Pipeline(StepContainer):
    """Run a featurizer, preprocessing steps and any estimator, in order.

    Unlike scikit-learn's pipeline it can drop training rows, and it knows which columns are words,
    numbers or biases, so that each step acts where it should. Steps are fitted in place.

    Parameters
    ----------
    *estimators
        First a `Featurizer` or another library's vectorizer, unless matrices are given. Then
        steps, row filters and scikit-learn transformers. Last, optionally, a model. Each is named
        after its class in lower case, so `select__k` is the `k` of `Select`; one set to None or
        "passthrough" is skipped.
    steps : list, optional
        The same estimators as one list, as `get_params` returns them.

    Attributes
    ----------
    kept_rows_, dropped_rows_ : arrays of int
        The training rows that reached the end, and those that a filter dropped.
    source_columns_ : array of int
        Each output column's index among the featurizer's columns, or the input matrix's.
    hashed_columns_ : array of int
        Each output column's index in the featurizer's hashed range.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> X = [[3, 0, 1], [4, 0, 0], [0, 5, 0], [0, 2, 0]]
    >>> pipeline = sf.Pipeline(sf.PruneRare(min_count=2), sf.Normalize()).fit(X)
    >>> pipeline.source_columns_.tolist()
    [0, 1]
    >>> pipeline.summary()
    step       rows  columns  stored values  emptied rows
    input         4        3              5             0
    prunerare     4        2              4             0
    normalize     4        2              4             0
    """

    fitted_attribute = "sizes_"

    predict = _delegate_method("predict")
    predict_proba = _delegate_method("predict_proba")
    predict_top_k = _delegate_method("predict_top_k")
    predict_indicator = _delegate_method("predict_indicator")
    iter_probabilities = _delegate_method("iter_probabilities")
    predict_log_proba = _delegate_method("predict_log_proba")
    decision_function = _delegate_method("decision_function")
    score_samples = _delegate_method("score_samples")

    def fit(
        self, X: object, y: object = None, sample_weight: object = None, **options: Any
    ) -> Self:
        """Fit every step in turn. Weights go to the model and to the steps that train one.

        `step__parameter` is an option of one step's `fit`. With scikit-learn's metadata routing
        enabled, weights and options go to the steps that request them instead.
        """
        self._fit(X, y, *self._route_fit_options(sample_weight, options), keeps_source=False)
        return self

    @_require_support
    def partial_fit(
        self, X: object, y: object = None, classes: object = None, sample_weight: object = None
    ) -> Self:
        """Learn from one more batch: from nothing, after `fit` or after `sf.load`.

        New features get columns, and new labels become classes. Idf, means and scales go on
        updating; for small batches, whenever these add up to the model's size. Selections,
        supervised weights and thresholds stay as the first batch set them, and every new column is
        kept. A single record takes constant time on average, whatever the model's size.

        Parameters
        ----------
        classes : list, optional
            Classes to add although no row has them yet.

        Examples
        --------
        >>> import sparsefeat as sf
        >>> model = sf.Pipeline(sf.Featurizer(), sf.TfIdf(), sf.Normalize(), sf.JointClassifier())
        >>> model = model.partial_fit(["cheap pills", "lunch today"], ["spam", "ham"])
        >>> model.partial_fit(["invoice due"], ["bills"]).predict(["your invoice"]).tolist()
        ['bills']
        """
        self.learn_batch(X, y, classes, sample_weight)
        return self

    def learn_batch(
        self, X: object, y: object, classes: object = None, sample_weight: object = None,
        merges: bool = False,
    ) -> None:  # fmt: skip
        """Do `partial_fit`. With `merges`, no row stays pending and no column is reserved."""
        source, predictor = self.stages.source, self.stages.predictor
        if not self.is_fitted:
            self.stages.require_column_insertion_support()
            if isinstance(self.steps[-1], Predictor):
                self.steps[-1].reset()
            self._fit(
                X, y, sample_weight, {}, lambda model, rows: model.partial_fit_rows(rows, classes)
            )
            return
        incremental = self.incremental_fit
        try:
            if isinstance(source, Featurizer):
                records = incremental.hash_records(self.convert_records(X))
                labels = validate_labels(self.stages, y, sample_weight, records.n_rows)
                rows = incremental.learn_records(records, *labels, merges)
            else:
                require_rows_and_columns(matrix := self._read_input(X), self)
                labels = validate_labels(self.stages, y, sample_weight, matrix.shape[0])
                names = self.get_input_names()
                rows = incremental.learn_matrix(TrainingRows(matrix, *labels, feature_names=names))
        finally:
            self.sizes_ = incremental.sizes
        if predictor is not None:
            predictor.partial_fit_rows(rows, classes)
        if isinstance(source, Featurizer) and source.plan.is_class_dependent:
            source.fit_classes(self.classes_)

    @cached_property
    def incremental_fit(self) -> IncrementalFit:
        """The state between calls of `partial_fit`."""
        from sparsefeat.pipeline.incremental import IncrementalFit

        return IncrementalFit(self.stages, self.sizes_)

    def fit_steps(self, batches: Batches) -> list[Any]:
        """Fit the steps between source and model, and return each batch's result."""
        fit = fit_chain(self.stages.chain, batches)
        self.dropped_rows_ = fit.dropped_rows
        self.sizes_ = tuple(
            StageSize(name, n_rows, n_columns, n_values, emptied_rows.size)
            for name, (n_rows, n_columns, n_values, emptied_rows) in zip(
                self.stages.names, fit.outputs, strict=True
            )
        )
        return fit.results

    @_require_support
    def score(self, X: object, y: Any = None, sample_weight: object = None, **options: Any) -> Any:
        """Return the final estimator's score on all records: filters drop no test row."""
        options = self._route_model_options("score", get_weight_option(sample_weight) | options)
        matrix = self.transform_matrix(X)
        is_single_label = self.stages.target_kind == "single-label"
        is_external = isinstance(self.stages.predictor, ExternalPredictor)
        if is_single_label and is_external and np.asarray(y).ndim == 1:
            y = align_labels(Target.from_labels(y, matrix.shape[0], self).labels, self.classes_)
        return self._get_predictor().get_method("score")(matrix, y, **options)

    @_require_support
    def transform(self, X: object) -> Any:
        """Return a row per record: a canonical `csr_array`, or an operator after `Center`."""
        source = self._read_input(X)
        return self._convert_output(self.stages.chain.transform(source), source, X)

    @_require_support
    def fit_transform(
        self, X: object, y: object = None, sample_weight: object = None, **options: Any
    ) -> Any:
        """Fit, and return a row per record, dropped ones included; compare `fit_resample`."""
        source, rows = self._fit(X, y, *self._route_fit_options(sample_weight, options))
        matrix = self.stages.chain.transform(source) if self.dropped_rows_.size else rows.matrix
        return self._convert_output(matrix, source, X)

    def fit_resample(
        self, X: object, y: object = None, sample_weight: object = None, **options: Any
    ) -> tuple[Any, Array | None]:
        """Fit, and return the matrix and the labels of the rows that the filters keep."""
        source, rows = self._fit(X, y, *self._route_fit_options(sample_weight, options))
        reject_class_factors(rows.matrix, "a plain matrix")
        labels = None if rows.target is None else rows.target.labels
        return convert_output(rows.matrix, source), labels

    def transform_matrix(self, X: object) -> Matrix:
        """Return the final estimator's input: block weights applied, and missing values at 0."""
        matrix = self._read_input(X)
        return self.stages.chain.transform(matrix)

    def convert_records(self, X: Any) -> Any:
        """Read a data frame as `train` read its input. Other records are returned unchanged."""
        if not (is_frame(X) and "input" in (metadata := self.get_metadata())):
            return X
        from sparsefeat.pipeline.table_input import convert_model_table

        return convert_model_table(X, metadata)

    def with_model(self, model: object) -> Pipeline:
        """Return a pipeline that shares these stages and attributes, and ends in `model` if any."""
        steps = self.steps if self.stages.predictor is None else self.steps[:-1]
        active = (step for step in steps if step is not None and not isinstance(step, str))
        result = Pipeline(*active, *([] if model is None else [model]))
        vars(result).update({k: value for k, value in vars(self).items() if k.endswith("_")})
        return result

    def summary(self) -> Summary:
        """Return the training matrix's rows, columns and stored values after each step."""
        self.require_fitted()
        return Summary(self.sizes_)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        """Return the name of each column that the final estimator receives."""
        n_columns, source, chain = self.summary()[0].columns, self.stages.source, self.stages.chain
        if source is not None:
            input_features = source.get_feature_names_out(input_features)
        if chain.get_source_columns() is not None:
            return self.resolve_input_names(input_features, n_columns, self.source_columns_)
        names = self.resolve_input_names(input_features, n_columns, None)
        for step in chain.steps:
            if isinstance(step, Transformer):
                names = step.get_feature_names_out(names)
        return names

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted pipeline as a model file, which `sf.load` reads."""
        from sparsefeat.storage import save

        save(self, path)

    @property
    def classes_(self) -> Any:
        return self.steps[-1].classes_

    @property
    def kept_rows_(self) -> Array:
        return np.delete(np.arange(self.summary()[0].rows), self.dropped_rows_)

    @property
    def source_columns_(self) -> Array:
        n_columns, columns = self.summary()[0].columns, self.stages.chain.get_source_columns()
        if columns is None:
            raise AttributeError("A transformer in this pipeline mixes columns: none has a source.")
        return np.arange(n_columns) if isinstance(columns, slice) else columns.copy()

    @property
    def hashed_columns_(self) -> Array:
        """Without a `Featurizer`, the input's own columns are taken as the hashed ones."""
        columns, source = self.source_columns_, self.stages.source
        return (
            source.compute_hashed_columns()[columns] if isinstance(source, Featurizer) else columns
        )

    def __sklearn_is_fitted__(self) -> bool:
        return self.is_fitted

    def _slice_steps(self, key: slice) -> Self:
        """Give the slice its part of the fitted attributes."""
        result = super()._slice_steps(key)
        if not self.is_fitted or not result._get_active_steps():
            return result
        n_skipped = sum(not is_skipped(step) for step in self.steps[: key.indices(len(self))[0]])
        stages = result.stages
        start = n_skipped + (self.stages.source is None) - (stages.source is None)
        pairs = zip(self.sizes_[start:], stages.names, strict=False)
        result.sizes_ = tuple(replace(size, name=name) for size, name in pairs)
        result.dropped_rows_ = stages.chain.compute_dropped_rows(result.sizes_[0].rows)
        if not n_skipped:
            names = vars(self).keys() & {"n_features_in_", "feature_names_in_", "metadata_"}
            vars(result).update({name: vars(self)[name] for name in names})
        return result

    def _get_predictor(self) -> Predictor:
        if self.stages.predictor is None:
            raise AttributeError("This pipeline does not end in a model, so it cannot predict.")
        if vars(self).get("metadata_", {}).get("positive"):
            from sparsefeat.pipeline.positive_rule import ThresholdedClassifier

            return ThresholdedClassifier(self.stages.predictor, self[-1], self.metadata_)
        return self.stages.predictor

    def _fit(
        self, X: object, y: object, sample_weight: object, by_step: StepOptions,
        fit_model: Callable[[Predictor, TrainingRows], object] = lambda m, rows: m.fit_rows(rows),
        keeps_source: bool = True,
    ) -> tuple[Matrix, TrainingRows]:  # fmt: skip
        """Return the source's matrix (empty without `keeps_source`), and the model's rows."""
        self.reset()
        X = self.convert_records(X)
        source, predictor = self.stages.source, self.stages.predictor
        source_options = by_step.get(self.stages.names[0], {})
        matrix = validate_matrix(X) if source is None else source.fit_blocks(X, y, **source_options)
        names = get_column_names(X) if source is None else None
        require_rows_and_columns(matrix, self)
        if predictor is not None and not predictor.accepts_class_factors:
            reject_class_factors(matrix, type(self.steps[-1]).__name__)
        target, weights = validate_labels(self.stages, y, sample_weight, matrix.shape[0])
        try:
            fit_options = {id(self[name]): values for name, values in by_step.items()}
            batches = Batches.from_rows(
                TrainingRows(matrix, target, weights, True, names, fit_options)
            )
            # Without other references, the first step that copies the source frees it.
            matrix = matrix if keeps_source else matrix.take_rows(np.arange(0))
            (rows,) = self.fit_steps(batches)
            if predictor is not None:
                fit_model(predictor, rows.with_weights_for(predictor))
        except BaseException:
            self.reset()
            raise
        if source is None:
            self.n_features_in_ = matrix.n_columns
            self.store_input_names(names)
        elif isinstance(source, ExternalSource):
            vars(self).update(source.get_input_attributes())
        return matrix, rows

    def _read_input(self, X: object) -> Matrix:
        self.require_fitted()
        source, X = self.stages.source, self.convert_records(X)
        if source is None:
            matrix = validate_matrix(X)
        elif "incremental_fit" in vars(self):
            matrix = self.incremental_fit.transform_records(X)
        else:
            matrix = source.transform_blocks(X)
        require_n_features(matrix, self.sizes_[0].columns, self)
        self.require_input_names(X)
        return matrix

    def _convert_output(self, matrix: Matrix, source: Matrix, X: object) -> Any:
        if self.stages.predictor is not None:
            return self.stages.predictor.get_method("transform")(matrix)
        reject_class_factors(matrix, "a plain matrix")
        output = convert_output(matrix, source if self.stages.source is None else None)
        return self._format_output(output, X)

"""The `compress` workflow: a smaller copy of a fitted linear pipeline."""

import os
import tempfile
from copy import deepcopy
from numbers import Real

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.step import Transformer
from sparsefeat.data.reindex import ColumnReindex
from sparsefeat.errors import SpecError
from sparsefeat.explain.linear import extract_linear_form
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.linear_model import JointClassifier, RidgeRegressor
from sparsefeat.linear_model.base import LinearModel
from sparsefeat.linear_model.pruning import WeightPruner
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.steps import BM25, TfIdf
from sparsefeat.workflows.models import ModelOrPath, load_predictor

# A column's key, its idf with an index, and its index and offset in the weights.
_COLUMN_BYTES = 24
# The budget is corrected by the measured file size this many times, or until it is nearly used.
_MAX_ATTEMPTS = 6
_MIN_USED_FRACTION = 0.97
# The external classifiers whose probabilities are a softmax of their scores.
_SOFTMAX_CLASSIFIERS = ("LogisticRegression", "MultinomialNB", "ComplementNB")


def compress(model: ModelOrPath, max_bytes: int) -> Pipeline:
    """Return a copy of a linear pipeline whose model file has at most `max_bytes` bytes.

    The weights that change the scores least are pruned, the others are rounded to 8 bits, and the
    columns without a weight are dropped from every stage. Nothing is retrained, so measure the
    result with `evaluate`. It does not keep stored feature names or the digests of training rows.

    Parameters
    ----------
    model : Pipeline, or the path of a model file
        It ends in one of our linear models or one of scikit-learn's, which becomes one of ours.
    max_bytes : int

    Examples
    --------
    >>> import sparsefeat as sf
    >>> texts = [f"{word} number{i}" for i in range(500) for word in ("pills", "lunch")]
    >>> model = sf.Pipeline(sf.Featurizer(), sf.OneVsAllClassifier())
    >>> small = sf.compress(model.fit(texts, ["spam", "ham"] * 500), max_bytes=8_000)
    >>> small.predict(["cheap pills"]).tolist(), small[-1].n_features_in_ < 502
    (['spam'], True)
    """
    if isinstance(max_bytes, bool) or not isinstance(max_bytes, Real) or not max_bytes > 0:
        raise SpecError(f"max_bytes must be a positive number of bytes, got {max_bytes!r}.")
    pipeline = deepcopy(load_predictor(model))
    weights = extract_linear_form(pipeline[-1]).weights
    pruner = WeightPruner(weights, _estimate_column_masses(pipeline), _COLUMN_BYTES)
    base = _remove_weights(pipeline)
    best = _build_pruned_pipeline(base, pruner, 0)
    min_size = best_size = measure_file_size(best)
    if min_size > max_bytes:
        raise SpecError(
            f"The budget of {max_bytes:,} bytes is too small: without any weight, this model has "
            f"{min_size:,}. Raise max_bytes=."
        )
    budget = capacity = float(max_bytes - min_size)
    for _ in range(_MAX_ATTEMPTS):
        candidate = _build_pruned_pipeline(base, pruner, budget)
        size = measure_file_size(candidate)
        if size == best_size:
            break
        if best_size < size <= max_bytes:
            best, best_size = candidate, size
        if best_size >= _MIN_USED_FRACTION * max_bytes:
            break
        budget *= (1 + _MIN_USED_FRACTION) / 2 * capacity / max(size - min_size, 1)
    if best_size == min_size and abs(weights).sum():
        raise SpecError(f"The budget of {max_bytes:,} bytes is too small for any weight.")
    return best


def measure_file_size(pipeline: Pipeline) -> int:
    """Return the number of bytes that `save` writes."""
    with tempfile.TemporaryDirectory() as directory:
        pipeline.save(path := os.path.join(directory, "model"))
        return os.path.getsize(path)


def _estimate_column_masses(pipeline: Pipeline) -> Array:
    """Return the relative mean square of each column of the final model, as far as idf tells."""
    source, masses = pipeline.stages.source, np.ones(pipeline.sizes_[0].columns)
    if isinstance(source, Featurizer):
        layout = source.block_columns.layout
        masses *= layout.repeat_per_column([block.weight**2 for block in layout.blocks])
    for step in pipeline.stages.chain.steps:
        if isinstance(step, TfIdf | BM25):
            masses *= step.idf_**2 * np.exp(-step.idf_)
        if isinstance(step, Transformer) and (kept := step.get_source_columns()) is not None:
            masses = masses[kept]
    return masses


def _remove_weights(pipeline: Pipeline) -> Pipeline:
    """Return `pipeline` with one of our models without weights, and without optional records."""
    model = pipeline[-1]
    if not isinstance(model, LinearModel):
        form = extract_linear_form(model)
        has_softmax = type(model).__name__ in _SOFTMAX_CLASSIFIERS
        n_features = model.n_features_in_
        if form.classes:
            model = JointClassifier.from_classes(model.classes_, n_features, has_softmax)
        else:
            model = RidgeRegressor()
        model.n_features_in_, model.intercept_ = n_features, form.intercept.astype(np.float64)
    model.remove_weights()
    pipeline = pipeline.with_model(model)
    pipeline.dropped_rows_ = pipeline.dropped_rows_[:0]
    vars(pipeline).get("metadata_", {}).pop("training_rows", None)
    if isinstance(featurizer := pipeline.stages.source, Featurizer):
        vars(featurizer)["keep_names"] = False
        vars(featurizer).pop("names_", None)
    return pipeline


def _build_pruned_pipeline(base: Pipeline, pruner: WeightPruner, byte_budget: float) -> Pipeline:
    pipeline = deepcopy(base)
    model, featurizer = pipeline[-1], pipeline.stages.source
    columns, weights = pruner.select_weights(byte_budget)
    model.set_weights(model.n_features_in_, columns, weights, model.intercept_)
    if isinstance(featurizer, Featurizer):
        incremental = pipeline.incremental_fit
        incremental.reindex_columns(_drop_columns(featurizer, pipeline.source_columns_[columns]))
        pipeline.sizes_ = incremental.sizes
    return pipeline


def _drop_columns(featurizer: Featurizer, kept_columns: Array) -> ColumnReindex:
    """Leave the featurizer only `kept_columns` and the columns of its fixed vocabularies."""
    column_map, all_keys, sources = featurizer.block_columns, [], []
    is_kept = column_map.layout.repeat_per_column(column_map.has_vocabulary).astype(bool)
    is_kept[kept_columns] = True
    for block_index, start in enumerate(column_map.layout.bounds[:-1]):
        keys = column_map.get_assigned_keys(block_index)
        positions = np.flatnonzero(is_kept[start : start + keys.size])
        positions = positions[np.argsort(keys[positions])]
        all_keys.append(keys[positions])
        sources.append(start + positions)
    featurizer.keys_ = all_keys
    layout = featurizer.block_columns.layout
    return ColumnReindex(np.concatenate(sources), column_map.n_columns, layout)

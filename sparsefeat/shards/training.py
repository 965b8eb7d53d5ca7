"""Training a model by streaming over shards."""

import copy
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from sparsefeat.base.estimator import has_methods
from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError, StorageError
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.linear_model import JointClassifier, OneVsAllClassifier
from sparsefeat.linear_model.sparse_weights import take_weight_rows
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.shards.dataset import Shards, load_shards
from sparsefeat.shards.job import build_fitted_pipeline, build_model_input, count_output_columns
from sparsefeat.shards.workers import Progress


def train_on_shards(
    shards: Shards | str | os.PathLike[str], model: Any = None, *, progress: Progress | None = None
) -> Pipeline:
    """Train a model on the rows that have a label, with one shard in memory at a time.

    Parameters
    ----------
    shards : Shards, or the path of their directory
    model : JointClassifier, OneVsAllClassifier or RidgeRegressor, optional
        It is copied. The default is the model that the featurized pipeline ended in, or else a
        `JointClassifier`; for label sets a `OneVsAllClassifier`, which loads all shards at once.
    progress : callable, optional
        Called with a stage's name, the number of shards read and the total, in each pass.

    Returns
    -------
    Pipeline
        The shards' fitted stages and the model. It predicts from records, and can be saved.

    Examples
    --------
    >>> import pathlib, tempfile, sparsefeat as sf
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     texts = pathlib.Path(directory, "texts.csv")
    ...     _ = texts.write_text("label,text\\nspam,Cheap pills\\nham,Lunch?\\n")
    ...     stages = sf.Pipeline(sf.Featurizer(), sf.Normalize())
    ...     model = sf.train_on_shards(sf.featurize_corpus(texts, stages, f"{directory}/shards"))
    >>> model.predict(["pills"]).tolist()
    ['spam']
    """
    shards = shards if isinstance(shards, Shards) else load_shards(shards)
    model = shards.model if model is None else model
    default_model = OneVsAllClassifier if shards.has_label_sets else JointClassifier
    model = default_model() if model is None else copy.deepcopy(model)
    if not has_methods(model, "fit_stream"):
        raise SpecError(
            f"{type(model).__name__} cannot learn shard by shard. Use sf.JointClassifier or "
            "sf.RidgeRegressor, or fit it on shards.stack() and shards.labels."
        )
    if shards.n_unlabelled == shards.shape[0]:
        raise InputError(f"No row in {shards.directory} has a label, so there is nothing to learn.")
    stages = copy.deepcopy(shards.pipeline)
    is_bare = isinstance(stages, Featurizer)
    if count_output_columns(stages) != shards.shape[1]:
        raise StorageError(
            f"The stages in {shards.directory} do not match the column count of its shards."
        )
    model.fit_stream(
        _LabeledBatches(shards, None if is_bare else build_model_input(stages).layout, progress)
    )
    return _build_block_pipeline(stages, model, shards) if is_bare else stages.with_model(model)


@dataclass(frozen=True)
class _LabeledBatches:
    shards: Shards
    layout: Layout | None
    progress: Progress | None

    def __iter__(self) -> Iterator[tuple[Matrix, Target]]:
        for n_read, shard in enumerate(self.shards, 1):
            if shard.contents.n_labeled:
                matrix, y = shard.contents.select_labeled()
                yield replace(matrix, layout=self.layout), y
            if self.progress:
                self.progress("Reading shards", n_read, len(self.shards))


def _build_block_pipeline(featurizer: Featurizer, model: Any, shards: Shards) -> Pipeline:
    """Return a pipeline equivalent to a model trained on a bare featurizer's output.

    In a pipeline each block has its own columns, so each gets a copy of the weights.
    """
    columns, weight_rows, is_negated = featurizer.unfold_columns(model.columns_)
    layout, n_columns = featurizer.block_columns.layout, featurizer.block_columns.n_columns
    if is_negated.any():
        weights = model.weights_[weight_rows]
        weights[is_negated] *= -1
    else:
        weights = take_weight_rows(model.weights_, weight_rows)
    model.set_weights(n_columns, columns, weights, model.intercept_)
    if isinstance(model, JointClassifier):
        factor = model.layout_.blocks[0].class_factor
        blocks = tuple(replace(block, class_factor=factor) for block in layout.blocks)
        model.layout_ = Layout(blocks, layout.bounds, weighted=True)
    pipeline = build_fitted_pipeline(
        featurizer, model, n_rows=shards.shape[0], n_values=shards.n_values
    )
    if featurizer.get_metadata():
        vars(pipeline)["metadata_"] = vars(featurizer).pop("metadata_")
    return pipeline

"""A directory of shards as the input of `train`."""

from sparsefeat.data.labels import build_class_resolver
from sparsefeat.errors import SpecError
from sparsefeat.linear_model import OneVsAllClassifier, RidgeRegressor
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.shards.dataset import load_shards
from sparsefeat.shards.training import train_on_shards
from sparsefeat.workflows.conditions import MANY_CLASSES
from sparsefeat.workflows.label_checks import LabelCounts
from sparsefeat.workflows.labels import merge_label_variants
from sparsefeat.workflows.messages import logger
from sparsefeat.workflows.metadata import ModelMetadata, read_metadata
from sparsefeat.workflows.options import ProgressCallback
from sparsefeat.workflows.task import resolve_task


class ShardInput:
    """Shards with their labels counted. `featurize` has already fixed the recipe."""

    def __init__(self, directory: str, task: str) -> None:
        shards = load_shards(directory)
        summary, unlabeled_count = shards.count_labels(), shards.n_unlabelled
        actual_task = "regression" if summary.is_numeric else "classes"
        if resolve_task(task, None) not in ("auto", actual_task):
            raise SpecError(
                f"These shards are for task={actual_task!r}. Pass task={task!r} to featurize."
            )
        requested_task = read_metadata(shards.pipeline).requested_task or task
        self.task = actual_task if summary.is_numeric else requested_task
        self.metadata = ModelMetadata(training_digests=summary.digests)
        self.label_counts = LabelCounts(
            shards.shape[0] - unlabeled_count,
            unlabeled_count,
            summary.first_unlabeled_id,
            shards.has_label_sets,
        )
        # Each worker saw only some of the rows, so variants of a label are merged here.
        self.classes = merge_label_variants(summary.class_counts)
        self._shards = shards.map_classes(build_class_resolver(self.classes))

    def fit_model(self, progress: ProgressCallback | None) -> Pipeline:
        if not isinstance(self._shards.pipeline, Pipeline):
            logger.info("These shards have raw counts. Featurize with recipe= for a better model.")
        model = self._shards.model or (RidgeRegressor() if self.task == "regression" else None)
        if model is None and len(self.classes) >= MANY_CLASSES:
            model = OneVsAllClassifier()
        return train_on_shards(self._shards, model, progress=progress)

"""A corpus job: a validated copy of the caller's featurizer or pipeline."""

import copy
import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from sparsefeat.data.layout import Layout
from sparsefeat.data.matrix import Matrix
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.errors import SpecError
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.features.plan import ExecutionPlan
from sparsefeat.pipeline.chain import Chain
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.pipeline.summary import StageSize
from sparsefeat.shards.identity import compute_digest, iter_plugins, iter_user_source
from sparsefeat.steps.scaling.normalization import Center
from sparsefeat.steps.scope import resolve_scope
from sparsefeat.storage.plugin_behavior import Behavior, has_same_behavior, record_behavior
from sparsefeat.templates.base import Template
from sparsefeat.templates.words import TextAtom


@dataclass(frozen=True)
class CorpusJob:
    """`stages` is the `featurizer` alone, or a pipeline of it and `chain`, without the `model`."""

    stages: Any
    featurizer: Featurizer
    chain: Chain | None
    model: Any
    is_fitted: bool

    @classmethod
    def from_estimator(cls, estimator: Any) -> CorpusJob:
        """Copy a featurizer or pipeline, and raise if it cannot be fitted shard by shard."""
        if isinstance(estimator, Featurizer) and estimator.has_block_columns:
            estimator = build_fitted_pipeline(estimator)
        if isinstance(estimator, Featurizer):
            featurizer = copy.deepcopy(estimator).set_output(transform="default")
            featurizer.unfitted_plan.require_class_free()
            return cls(featurizer, featurizer, None, None, estimator.is_fitted)
        source = estimator.stages.source if isinstance(estimator, Pipeline) else None
        if not isinstance(source, Featurizer):
            raise SpecError(
                "pipeline must be an sf.Featurizer, or an sf.Pipeline that starts with one; "
                f"got {estimator!r:.80}."
            )
        pipeline, is_fitted = copy.deepcopy(estimator), estimator.is_fitted
        if not is_fitted:
            pipeline.reset()
        featurizer = cast(Featurizer, pipeline.stages.source)
        stages = pipeline.with_model(None)
        if metadata := estimator.get_metadata():
            stages.metadata_ = copy.deepcopy(metadata)
        model = None if is_fitted or pipeline.stages.predictor is None else pipeline[-1]
        job = cls(stages, featurizer, stages.stages.chain, model, is_fitted)
        if not is_fitted:
            featurizer.reset()
            job._require_streaming()
            job._validate_steps()
        return job

    @property
    def unfitted_plan(self) -> ExecutionPlan:
        """The template's blocks, before any atom has learned anything."""
        return self.featurizer.unfitted_plan

    @property
    def steps_to_fit(self) -> list[Any]:
        return [] if self.is_fitted or self.chain is None else self.chain.steps

    @property
    def holds_gil(self) -> bool:
        atoms = self.unfitted_plan.atoms
        tokenizers = [atom.tokenizer for atom in atoms if isinstance(atom, TextAtom)]
        tokenizers.append(self.unfitted_plan.tokenizer)
        has_python_tokenizer = any(tokenizer and tokenizer.function for tokenizer in tokenizers)
        return has_python_tokenizer or any(atom.holds_gil for atom in atoms)

    @cached_property
    def plugin_behaviors(self) -> dict[Template, list[Behavior | None]]:
        """Each plugin's results on synthetic inputs. Workers receive the driver's."""
        plugins = dict.fromkeys(iter_plugins(self.unfitted_plan.atoms))
        return {plugin: record_behavior(plugin) for plugin in plugins}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Reject a worker whose plugins differ from the driver's."""
        vars(self).update(state)
        for plugin, behavior in state.get("plugin_behaviors", {}).items():
            if not has_same_behavior(plugin, behavior):
                raise SpecError(
                    f"{plugin!r} gives other features on a worker than on the driver. Install the "
                    "same version of the plugin on every worker."
                )

    def compute_identity(self) -> list[str]:
        """Return strings that differ between any two jobs that write different shards."""
        steps = [self.featurizer] if self.chain is None else list(self.stages)
        return [
            type(self.stages).__name__,
            # The model determines whether numeric labels are classes or a continuous target.
            type(self.model).__name__,
            *(compute_digest(step, self.is_fitted) for step in steps),
            *iter_user_source([*self.unfitted_plan.atoms, self.unfitted_plan.tokenizer, *steps]),
            # The source text does not cover what a plugin calls or reads.
            *map(json.dumps, self.plugin_behaviors.values()),
        ]

    def _require_streaming(self) -> None:
        for step in self.steps_to_fit:
            if obstacle := step.streaming_obstacle():
                raise SpecError(
                    f"This pipeline cannot be fitted shard by shard: {obstacle}. Or fit it in "
                    "memory on a sample, and pass the fitted pipeline instead."
                )

    def _validate_steps(self) -> None:
        """Run the steps on two synthetic rows, so that invalid parameters fail before any pass."""
        blocks = tuple(block.build_info() for block in self.unfitted_plan.blocks)
        layout = Layout(blocks, tuple(range(len(blocks) + 1)))
        indptr, indices = np.array([0, 1, 1], np.int32), np.zeros(1, np.int32)
        matrix = Matrix(indptr, indices, np.ones(1, self.featurizer.dtype), len(blocks), layout)
        for step in self.steps_to_fit:
            step.require_supported(matrix)
            resolve_scope(getattr(step, "on", None), layout, len(blocks))
            target = Target.from_labels(np.arange(2), 2, step) if step.needs_labels else None
            step.compute_statistics(TrainingRows(matrix, target, is_complete=False))
            if isinstance(step, Center):
                matrix = replace(matrix, shift=np.zeros(len(blocks)), shift_rows=np.ones(2))


def build_fitted_pipeline(
    featurizer: Featurizer, *models: object, n_rows: int = 0, n_values: int = 0
) -> Pipeline:
    """Return a fitted pipeline of a featurizer that has block columns, and optionally a model."""
    pipeline = Pipeline(featurizer, *models)
    size = StageSize("featurizer", n_rows, featurizer.block_columns.n_columns, n_values)
    pipeline.sizes_, pipeline.dropped_rows_ = (size,), np.zeros(0, np.int64)
    return pipeline


def build_model_input(pipeline: Pipeline) -> Matrix:
    """Return an empty row with the layout and the centering of a fitted pipeline's shards."""
    featurizer = cast(Featurizer, pipeline.stages.source)
    layout = featurizer.block_columns.layout
    # One row, because scikit-learn's transformers reject a matrix without rows.
    arrays = np.zeros(2, np.int32), np.zeros(0, np.int32), np.zeros(0, featurizer.dtype)
    return pipeline.stages.chain.transform(Matrix(*arrays, layout.bounds[-1], layout))


def count_output_columns(stages: Featurizer | Pipeline) -> int:
    """Return the number of columns that a fitted featurizer or pipeline gives."""
    if isinstance(stages, Featurizer):
        return stages.shared_columns.n_columns
    return int(stages.sizes_[-1].columns)

"""Sorting a pipeline's estimators into source, chain and predictor."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sparsefeat.base.estimator import has_methods
from sparsefeat.base.external import (
    ExternalPredictor,
    ExternalSource,
    ExternalTransformer,
    as_predictor,
)
from sparsefeat.base.predictor import MatrixSource, Predictor
from sparsefeat.base.step import Step
from sparsefeat.data.target import TargetKind
from sparsefeat.errors import SpecError
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.pipeline.chain import Chain
from sparsefeat.templates.base import Template


@dataclass(frozen=True)
class Stages:
    """A pipeline's estimators by role. `names` has the source's (or "input"), then the chain's."""

    source: MatrixSource | None
    chain: Chain
    predictor: Predictor | None
    names: tuple[str, ...]

    @classmethod
    def from_steps(cls, named_steps: Mapping[str, object]) -> Stages:
        """Validate the estimators, and wrap those of other libraries in adapters."""
        last = next(reversed(list(named_steps.values())), None)
        active = {name: step for name, step in named_steps.items() if not is_skipped(step)}
        steps, names = list(active.values()), list(active)
        validate_steps(steps, last)
        predictor = as_predictor(steps.pop()) if is_model(last) else None
        source = None
        if steps and not isinstance(steps[0], Step):
            first = steps.pop(0)
            source = first if isinstance(first, MatrixSource) else ExternalSource(first)
        else:
            names.insert(0, "input")
        chain = Chain([s if isinstance(s, Step) else ExternalTransformer(s) for s in steps])
        return cls(source, chain, predictor, tuple(names[: len(steps) + 1]))

    @property
    def target_kind(self) -> TargetKind | None:
        return None if self.predictor is None else self.predictor.target_kind

    def require_column_insertion_support(self) -> None:
        """Reject a pipeline in which another library's estimator would receive new columns."""
        if not isinstance(self.source, Featurizer):
            return
        for stage in (*self.chain.steps, self.predictor):
            if isinstance(stage, ExternalTransformer | ExternalPredictor):
                raise SpecError(
                    "partial_fit adds a column for each new feature, but "
                    f"{type(stage.estimator).__name__} has a fixed number of columns. Use "
                    "sparsefeat's steps and models, or sf.HashingVectorizer in place of the "
                    "Featurizer."
                )


def name_steps(steps: Sequence[object]) -> list[str]:
    """Name steps as scikit-learn's `make_pipeline` does."""
    names = [step if isinstance(step, str) else type(step).__name__.lower() for step in steps]
    totals = Counter(names)
    return [
        f"{name}-{names[: index + 1].count(name)}" if totals[name] > 1 else name
        for index, name in enumerate(names)
    ]


def is_model(step: object) -> bool:
    if is_skipped(step) or isinstance(step, Step | MatrixSource):
        return False
    return has_methods(step, "predict") or not has_methods(step, "transform")


def validate_steps(steps: Sequence[object], last: object) -> None:
    if not steps:
        raise SpecError("A pipeline needs at least one step.")
    for index, step in enumerate(steps):
        name = type(step).__name__
        if isinstance(step, Template):
            raise SpecError(f"{name} is a template, not a step. Wrap it in sf.Featurizer(...).")
        if not has_methods(step, "fit"):
            raise SpecError(
                f"{step!r:.80} is not a step. Pass estimators one by one, without a list or "
                "names, as in sf.Pipeline(sf.Featurizer(template), sf.TfIdf(), model)."
            )
        if index and isinstance(step, MatrixSource):
            raise SpecError(f"{name} reads records, so it must be the pipeline's first step.")
        if step is not last and not (isinstance(step, Step) or has_methods(step, "transform")):
            raise SpecError(f"{name} has no transform method, so it can only be the last step.")
        if any(step is earlier for earlier in steps[:index]):
            raise SpecError(f"One {name} object is used twice. Each step needs its own.")


def is_skipped(step: object) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")

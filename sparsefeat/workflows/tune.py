"""Choosing a recipe's settings by cross-validation on the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError
from sparsefeat.workflows.fold_scorer import FoldScorer
from sparsefeat.workflows.messages import logger
from sparsefeat.workflows.options import ProgressCallback
from sparsefeat.workflows.recipe_binding import BoundRecipe

# A smaller relative reduction of the loss is treated as noise.
_MIN_LOSS_REDUCTION = 0.005
_MEASURES = {"single-label": "accuracy", "multi-label": "micro_f1", "continuous": "r2"}


@dataclass(frozen=True)
class TuningResult:
    """Settings with their held-out `score` (accuracy or R²) and `loss` (Brier score or MSE)."""

    settings: Mapping[str, Any]
    score: float
    loss: float

    def is_better_than(self, other: TuningResult) -> bool:
        return self.score >= other.score and self.loss < other.loss * (1 - _MIN_LOSS_REDUCTION)


def tune_settings(
    bound: BoundRecipe, rows: pa.Table, target: Target, progress: ProgressCallback | None
) -> dict[str, Any]:
    """Change one setting at a time, in the recipe's order, and keep each improvement.

    Return the value of `metadata_["tuning"]`: the `plain`, `default`, `best` and all `trials`.
    """
    recipe = bound.recipe
    choices = {
        name: values for name, values in recipe.choices.items() if name not in bound.settings
    }
    if not choices:
        raise SpecError(
            f"{recipe.name} leaves nothing to tune. List values to try in a [tune] table, as "
            "the built-in recipes do."
        )
    scorer = FoldScorer(bound, rows, target)
    results: dict[str, TuningResult] = {}
    effective_names: set[str] = set()

    def score_settings(settings: Mapping[str, Any]) -> TuningResult:
        pipeline = bound.build_pipeline(settings)
        # A setting without effect on this input, such as a weight for users, needs no second fit.
        key = scorer.compute_cache_key(pipeline)
        if key not in results:
            results[key] = TuningResult(settings, *scorer.score_pipeline(pipeline))
        return results[key]

    def serialize_result(result: TuningResult) -> dict[str, object]:
        settings = {name: result.settings[name] for name in choices if name in effective_names}
        return {"settings": settings, "score": result.score}

    best = default = score_settings({name: recipe.get_definition(name) for name in choices})
    changes = [(name, value) for name, values in choices.items() for value in values]
    for index, (name, value) in enumerate(changes):
        if progress:
            progress(f"Tuning {name}", index, len(changes) + 1)
        try:
            result = score_settings({**best.settings, name: value})
        except InputError as error:
            logger.info("Tuning skipped %s = %s. %s", name, value, error)
            continue
        if result.loss != best.loss:
            effective_names.add(name)
        best = result if result.is_better_than(best) else best
    baseline = score_settings({name: values[0] for name, values in choices.items()})
    return {
        "measure": _MEASURES[target.kind],
        "held_out_rows": scorer.held_out_count,
        "plain": serialize_result(baseline),
        "default": serialize_result(default),
        "best": serialize_result(baseline if baseline.is_better_than(best) else best),
        "trials": [serialize_result(result) for result in results.values()],
    }

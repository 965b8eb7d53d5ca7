"""Keeping the inferred date columns that improve the predictions on held-out rows."""

import warnings
from dataclasses import replace

from sparsefeat.base.messages import emit_warning
from sparsefeat.data.columns import collect_columns
from sparsefeat.data.dates import DateOrderError
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.dates import DateParts
from sparsefeat.workflows.fold_scorer import FoldScorer
from sparsefeat.workflows.label_checks import drop_unlabeled_rows
from sparsefeat.workflows.messages import format_names, logger
from sparsefeat.workflows.recipe_binding import BoundRecipe
from sparsefeat.workflows.tune import TuningResult


def select_date_columns(bound: BoundRecipe, target: Target) -> list[str]:
    """Return the columns of the role DATES to train on, by greedy forward selection.

    All are kept if the setting `dates` is given, or if the template has no other features.
    """
    plan = bound.build_pipeline()[0].unfitted_plan
    candidates = [name for name in bound.roles["DATES"] if name in plan.fields]
    if "dates" in bound.settings or plan.required_fields <= set(candidates):
        return candidates
    for atom in plan.trainable_atoms:
        if isinstance(atom, DateParts) and atom.field in candidates:
            try:
                atom.fit(Batch(collect_columns(bound.rows, atom.fields)))
            except DateOrderError as error:
                emit_warning(f"The column {atom.field!r} is not used. {error}")
                candidates.remove(atom.field)
    if not candidates:
        return []
    try:
        # The final fit repeats the warnings that concern the selected columns.
        with warnings.catch_warnings(action="ignore"):
            selected = _select_forward(bound, target, candidates)
    except InputError:  # Too few rows to hold any out.
        selected = []
    if unused := [name for name in candidates if name not in selected]:
        logger.info(
            "Dates not used, for lack of a gain on held-out rows: %s.", format_names(unused)
        )
    return selected


def _select_forward(bound: BoundRecipe, target: Target, candidates: list[str]) -> list[str]:
    scorer = FoldScorer(bound, *drop_unlabeled_rows(bound.rows, target))

    def score_columns(names: list[str]) -> TuningResult:
        pipeline = replace(bound, roles=bound.roles | {"DATES": names}).build_pipeline()
        return TuningResult({}, *scorer.score_pipeline(pipeline))

    selected: list[str] = []
    best = score_columns(selected)
    for name in candidates:
        if (result := score_columns([*selected, name])).is_better_than(best):
            selected, best = [*selected, name], result
    return selected

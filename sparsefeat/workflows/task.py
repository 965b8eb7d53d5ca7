"""Deciding between classification and regression."""

from collections import Counter

import numpy as np

from sparsefeat.data.arrow import from_strings
from sparsefeat.errors import SpecError, suggest_name
from sparsefeat.io.numbers import parse_numbers
from sparsefeat.kernels.decimals import IDENTIFIER, NUMBER, WORD
from sparsefeat.recipes.recipe import Recipe
from sparsefeat.workflows.messages import logger

TASKS = ("auto", "classes", "regression")
# Ratings in half stars, or grades, have up to this many distinct values.
_MAX_ORDINAL_LEVELS = 20
# A few cells such as "unknown" among prices do not make every price a class.
_MAX_NON_NUMERIC_FRACTION = 0.05


def resolve_task(task: str, recipe: Recipe | None) -> str:
    """Validate `task` against the recipe. "auto" leaves the decision to `is_continuous_target`."""
    if task not in TASKS:
        raise SpecError(f"There is no task {task!r}. {suggest_name(task, TASKS)}")
    if not (recipe and recipe.is_regression_only):
        return task
    if task == "classes":
        raise SpecError(f"{recipe.name} has a regression model, which cannot learn classes.")
    return "regression"


def is_continuous_target(label_counts: Counter[str]) -> bool:
    """Return whether the labels are measurements, and not class numbers or ordinal levels."""
    # Labels without a digit need no number parser, which a first run would have to compile.
    if not any(char.isnumeric() for label in label_counts for char in label):
        return False
    values, flags = parse_numbers(from_strings(list(label_counts)))
    counts, is_number = (
        np.array(list(label_counts.values())),
        flags & (NUMBER | IDENTIFIER) == NUMBER,
    )
    non_numeric_count = counts[flags & (WORD | IDENTIFIER) > 0].sum()
    if not is_number.any() or non_numeric_count > _MAX_NON_NUMERIC_FRACTION * counts.sum():
        return False
    values = np.unique(values[is_number])
    has_many_levels = values.size > _MAX_ORDINAL_LEVELS
    is_mostly_distinct = bool(values.size > counts[is_number].sum() / 2)
    if (values != np.floor(values)).any():
        return has_many_levels or is_mostly_distinct
    if has_many_levels and is_mostly_distinct:
        return True
    if values.size > _MAX_ORDINAL_LEVELS / 2:
        logger.info(
            "The labels are %d distinct integers, treated as classes. "
            "For a continuous target, use task='regression'.",
            values.size,
        )
    return False

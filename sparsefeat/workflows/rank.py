"""The `rank` workflow: the features of labeled input by name, with their filter scores."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from sparsefeat.errors import SpecError, suggest_name
from sparsefeat.explain.columns import ModelColumns
from sparsefeat.recipes.recipe import Recipe, RecipeReference
from sparsefeat.steps.scope import get_scope_mask, resolve_scope
from sparsefeat.steps.selection.ranking import round_scores
from sparsefeat.steps.selection.select import SCORES, Select
from sparsefeat.workflows.label_checks import check_labels, drop_unlabeled_rows
from sparsefeat.workflows.options import ColumnSelection, InputOptions, Inputs, ProgressCallback
from sparsefeat.workflows.recipe_binding import bind_recipe
from sparsefeat.workflows.roles import assign_roles
from sparsefeat.workflows.training_input import read_training_input


class RankedFeature(NamedTuple):
    """A feature's name, its score, and the number of labeled rows that have it."""

    name: str
    score: float
    row_count: int


def rank(
    inputs: Inputs,
    recipe: RecipeReference | None = None,
    *,
    score: str = "chi2",
    top: int | None = 20,
    min_count: int = 1,
    ignore: ColumnSelection = None,
    task: str = "auto",
    settings: Mapping[str, Any] | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> list[RankedFeature]:
    """Return the features that best predict the labels, each scored alone, best first.

    The features are those of the recipe's template, before its steps. No model is trained.

    Parameters
    ----------
    inputs : what `sf.read` takes or returns
    recipe : str, path or Recipe, optional
        By default, the recipe that `train` would choose.
    score : str
        A score of `Select`: "chi2", "information_gain", "bns", "anova", "correlation" or
        "training_error".
    top : int or None
        The number of features to return; None for all.
    min_count : int
        Leave out the features that are in fewer rows.
    ignore, task, settings, progress, **options
        As for `train`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "mail.csv")
    ...     _ = path.write_text("text,label\\nbuy pills,spam\\npills,spam\\nhi,ham\\nlunch,ham\\n")
    ...     sf.rank(path, top=1)
    [RankedFeature(name='UNIGRAM:pills', score=4.0, row_count=2)]
    """
    if score not in SCORES:
        raise SpecError(f"score= must name a score, got {score!r}. {suggest_name(score, SCORES)}")
    if top is not None and top < 1:
        raise SpecError(f"top must be at least 1, or None for all features, got {top!r}.")
    input_options = InputOptions.from_keywords(**options)
    recipe = None if recipe is None else Recipe.load(recipe)
    data = read_training_input(inputs, input_options, recipe, task, progress)
    assert data.target is not None
    check_labels(data.label_counts, data.classes, data.task, input_options.user)
    # Words are readable where the character n-grams of `[when.short_text]` are not.
    bound = bind_recipe(recipe, data, assign_roles(data, recipe, ignore), settings, conditions=())
    rows, target = drop_unlabeled_rows(bound.rows, data.target)
    # Each hash has its own column, so that a score belongs to one name.
    featurizer = bound.build_pipeline()[0].set_params(n_features=None, signed=False)
    if progress:
        progress("Ranking", 0, 1)
    with bound.recipe.add_error_context():
        matrix = featurizer.fit_blocks(rows, target.labels)
    target_kind = "numeric" if bound.is_regression else "classes"
    scores = Select(score, threshold=0, target=target_kind).fit(matrix, target).scores_
    row_counts = np.bincount(matrix.indices[~np.isnan(matrix.data)], minlength=scores.size)
    columns = np.flatnonzero(row_counts >= max(min_count, 1))
    columns = columns[get_scope_mask(resolve_scope("all", matrix.layout, scores.size), columns)]
    columns = columns[np.argsort(-round_scores(scores[columns]), kind="stable")[:top]]
    names = ModelColumns(featurizer).count_names(rows, np.sort(columns))
    return [
        RankedFeature(" | ".join(names[column]), float(scores[column]), int(row_counts[column]))
        for column in columns.tolist()
    ]

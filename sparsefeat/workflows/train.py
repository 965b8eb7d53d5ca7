"""The `train` workflow: from files or shards to a fitted pipeline."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sparsefeat.errors import SpecError
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.recipes.recipe import Recipe, RecipeReference
from sparsefeat.workflows.class_names import append_class_name_rows
from sparsefeat.workflows.digests import compute_row_digests
from sparsefeat.workflows.label_checks import check_labels, drop_unlabeled_rows
from sparsefeat.workflows.metadata import ModelMetadata, attach_metadata
from sparsefeat.workflows.options import (
    ColumnSelection,
    FitOptions,
    InputOptions,
    Inputs,
    ProgressCallback,
)
from sparsefeat.workflows.positive import PositiveOptions, fit_positive_rule
from sparsefeat.workflows.recipe_binding import BoundRecipe, bind_recipe
from sparsefeat.workflows.roles import assign_roles
from sparsefeat.workflows.training_input import TrainingInput, read_training_input


def train(
    inputs: Inputs,
    recipe: RecipeReference | None = None,
    *,
    text: ColumnSelection = None,
    label: ColumnSelection = None,
    label_separator: str | None = None,
    user: str | None = None,
    ignore: ColumnSelection = None,
    task: str = "auto",
    settings: Mapping[str, Any] | None = None,
    tune: bool = False,
    positive: str | None = None,
    max_fpr: float | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> Pipeline:
    """Read labeled mail, text or a table, and fit a recipe's pipeline on it.

    Rows without a label are left out with a warning. Decisions about the columns are
    logged at INFO, and stored in the pipeline's `metadata_` for `evaluate` and `predict`.

    Parameters
    ----------
    inputs : paths, Source or table
        What `sf.read` takes or returns, a pandas, Polars or Arrow table, or a directory of shards.
    recipe : str, path or Recipe, optional
        "text", "email", "multitask", "table" or a TOML file. The default follows the input.
    text, label : str, optional
        Columns by name or by number from 1, if not `text` and `label`. `text` may be a list. A
        list of labels in each row gives label sets, and so does a list of 0/1 columns as `label`.
    label_separator : str, optional
        Splits each label cell into a set of labels; "" keeps cells whole. By default, cells are
        split if they clearly list tags.
    user : str, optional
        A column, a mail header such as "to", or "folder" for the first level of directories.
    ignore : str or list of str, optional
        Columns that get no role.
    task : {"auto", "classes", "regression"}
        "auto" takes numbers as classes unless they are clearly continuous.
    settings : mapping, optional
        Values for the recipe's definitions, which tuning does not change.
    tune : bool
        Choose among the recipe's alternatives by cross-validation, on every core. It costs about
        twenty fits per fold; the outcome is in `metadata_["tuning"]`.
    positive : str, optional
        A class or ancestor, such as "spam", that is predicted if its total probability reaches a
        threshold: 0.5, or the one for `max_fpr`. The model stores both.
    max_fpr : float, optional
        The highest acceptable fraction of other rows that are predicted as `positive`. Choosing
        the threshold costs five more fits, and needs at least `1 / max_fpr` such rows.
    progress : callable, optional
        Called with a stage's name, the completed count and the total.
    **options
        For `sf.read`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "mail.csv")
    ...     _ = path.write_text("text,label\\nCheap pills,spam\\nLunch today?,ham\\n")
    ...     sf.train(path).predict(["pills"]).tolist()
    ['spam']
    """
    input_options = InputOptions.from_keywords(
        text, label, user, label_separator=label_separator, **options
    )
    fit_options = FitOptions(ignore, task, settings)
    positive_options = PositiveOptions(positive, max_fpr)
    recipe = None if recipe is None else Recipe.load(recipe)
    data: TrainingInput | ShardInput
    if shard_directory := _find_shard_directory(inputs):
        from sparsefeat.workflows.shard_input import ShardInput

        if recipe or tune or input_options != InputOptions() or ignore or settings:
            raise SpecError(
                "Shards contain finished features, so train takes no options with them. "
                "Pass the recipe and columns to featurize, and tune on a sample of the input."
            )
        data = ShardInput(shard_directory, task)
    else:
        data = read_training_input(inputs, input_options, recipe, task, progress)
    label_counts = data.label_counts
    check_labels(label_counts, data.classes, data.task, user)
    if isinstance(data, TrainingInput):
        pipeline, metadata = _fit_recipe(
            recipe, data, fit_options, positive_options, tune, progress
        )
    else:
        pipeline = data.fit_model(progress)
        metadata = replace(data.metadata, positive=fit_positive_rule(pipeline, positive_options))
    attach_metadata(pipeline, replace(metadata, row_count=label_counts.labeled_count))
    return pipeline


def prepare_recipe(recipe: Recipe | None, data: TrainingInput, options: FitOptions) -> BoundRecipe:
    """Bind the recipe to the columns that `train` uses."""
    assert data.target is not None
    roles = assign_roles(data, recipe, options.ignore)
    bound = bind_recipe(recipe, data, roles, options.settings)
    if roles["DATES"] and "DATES" in bound.recipe.roles:
        from sparsefeat.workflows.date_selection import select_date_columns

        if (dates := select_date_columns(bound, data.target)) != roles["DATES"]:
            return bind_recipe(recipe, data, roles | {"DATES": dates}, options.settings)
    return bound


def _fit_recipe(
    recipe: Recipe | None,
    data: TrainingInput,
    options: FitOptions,
    positive: PositiveOptions,
    tune: bool,
    progress: ProgressCallback | None,
) -> tuple[Pipeline, ModelMetadata]:
    assert data.target is not None
    bound = prepare_recipe(recipe, data, options)
    rows, target = drop_unlabeled_rows(bound.rows, data.target)
    tuning = None
    with bound.recipe.add_error_context():
        if tune:
            from sparsefeat.workflows.tune import tune_settings

            tuning = tune_settings(bound, rows, target, progress)
        pipeline = bound.build_pipeline(tuning["best"]["settings"] if tuning else None)
        digests = np.sort(compute_row_digests(rows, pipeline))
        if progress:
            progress("Training", 0, 1)
        pipeline.fit(*append_class_name_rows(bound, rows, target))
        rule = fit_positive_rule(pipeline, positive, (bound, rows, target))
    return pipeline, replace(
        bound.metadata,
        positive=rule,
        tuning=tuning,
        training_digests=digests,
        recipe_name=bound.recipe.name,
    )


def _find_shard_directory(inputs: Inputs) -> str | None:
    paths = inputs if isinstance(inputs, list | tuple) else [inputs]
    for path in (os.fspath(path) for path in paths if isinstance(path, str | os.PathLike)):
        # Testing for the manifest avoids importing the shards package.
        if path and os.path.isfile(os.path.join(path, "sparsefeat-shards.json")):
            if len(paths) > 1:
                raise SpecError(f"{path} contains shards, which cannot be mixed with other input.")
            return str(path)
    return None

"""The `featurize` workflow: from files to a matrix file or a directory of shards."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparsefeat.base.external import reject_class_factors
from sparsefeat.base.step import Step
from sparsefeat.data.strings import format_category
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_matrix
from sparsefeat.errors import InputError, SpecError
from sparsefeat.io.filesystem.outputs import require_not_input
from sparsefeat.io.writers.class_numbers import SIDECAR_SUFFIX
from sparsefeat.io.writers.write import resolve_output_format
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.recipes.conditions import Condition
from sparsefeat.recipes.recipe import Recipe, RecipeReference
from sparsefeat.workflows.conditions import detect_conditions
from sparsefeat.workflows.export import export_rows
from sparsefeat.workflows.label_checks import drop_unlabeled_rows
from sparsefeat.workflows.messages import report_problems
from sparsefeat.workflows.metadata import attach_metadata
from sparsefeat.workflows.model_input import open_model_input
from sparsefeat.workflows.models import (
    Model,
    ModelOrPath,
    get_featurizer,
    load_model_if_path,
)
from sparsefeat.workflows.options import (
    ColumnSelection,
    FitOptions,
    InputOptions,
    Inputs,
    ProgressCallback,
)
from sparsefeat.workflows.recipe_binding import BoundRecipe, bind_recipe
from sparsefeat.workflows.roles import assign_roles
from sparsefeat.workflows.training_input import read_training_input

# These settings learn nothing from a table, so separately featurized files have the same columns.
# The conditions that change only the model in the built-in recipes.
_MODEL_CONDITIONS = {
    Condition.LABEL_SETS,
    Condition.MANY_CLASSES,
    Condition.NO_TEXT,
    Condition.LARGE_SHARDS,
}
_STATELESS_TABLE_SETTINGS = {"categories": 1, "numbers": 1, "thresholds": 0}


@dataclass(frozen=True)
class FeaturizeResult:
    """What `featurize` wrote, and the `model` that makes the same columns from other input."""

    rows: int
    columns: int
    values: int
    model: Model


def featurize(
    inputs: Inputs,
    output: str | os.PathLike[str],
    recipe: RecipeReference | None = None,
    *,
    steps: Sequence[object] = (),
    n_features: int | None = None,
    model: ModelOrPath | None = None,
    output_as: str | None = None,
    classes: Sequence[str] | None = None,
    n_jobs: int | None = -1,
    scheduler: str | None = None,
    overwrite: bool = False,
    ignore: ColumnSelection = None,
    task: str = "auto",
    settings: Mapping[str, Any] | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> FeaturizeResult:
    """Write a row of features for each record, with its id and label.

    Without a recipe or steps, the columns are the whole hashed range and nothing is learned.

    Parameters
    ----------
    inputs : what `sf.read` takes or returns, or a pandas, Polars or Arrow table
    output : str or path
        A file that `sf.write` can write; or a directory, or a name that ends in "/", for shards.
    recipe : str, path or Recipe, optional
        Gives the template and the first steps. By default, only the template of the recipe that
        `train` would choose.
    steps : sequence of steps
        Fitted on this input after the recipe's steps.
    n_features : int, optional
        The number of hashed columns, if not the recipe's or 2**20.
    model : fitted Pipeline or Featurizer, or the path of its file, optional
        Apply this, and fit nothing: the way to featurize test data.
    output_as : str, optional
        The file's format, where its name does not say.
    classes : sequence of str, optional
        All classes, in the order of their numbers in a file. See `sf.write` for the default.
    n_jobs, scheduler, overwrite
        As for `featurize_corpus`. A single file uses only `n_jobs`.
    ignore, task, settings, progress, **options
        As for `train`; with `model`, as for `predict`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = pathlib.Path(directory, "lines.txt").write_text("Cheap pills\\nLunch\\n")
    ...     result = sf.featurize(f"{directory}/lines.txt", f"{directory}/lines.npz")
    >>> result.rows, result.columns
    (2, 1048576)
    """
    input_options, fit_options = (
        InputOptions.from_keywords(**options),
        FitOptions(ignore, task, settings),
    )
    is_sharded, bound = is_directory_output(output), None
    if is_sharded and output_as:
        raise SpecError("Shards have one format. Name a file as the output, or omit output_as=.")
    if is_sharded and classes is not None:
        raise SpecError("Shards store the labels themselves, not numbers. Omit classes=.")
    if isinstance(classes, str):
        raise SpecError(f"classes= takes a list of names, got the string {classes!r}.")
    classes = None if classes is None else list(map(format_category, classes))
    if not is_sharded:
        if scheduler:
            raise SpecError(
                "scheduler= writes shards. End the output in / to name their directory."
            )
        try:
            output_format = resolve_output_format(output, output_as)
        except SpecError as error:
            # The writers' format= is output_as= here, where format= describes the input.
            raise SpecError(str(error).replace(" format=", " output_as=")) from None
    input_paths = [path for path in (model, recipe) if isinstance(path, str | os.PathLike)]
    if model is None:
        recipe = None if recipe is None else Recipe.load(recipe)
        data = read_training_input(
            inputs,
            input_options,
            recipe,
            task,
            progress,
            require_labels=False,
            head_only=is_sharded,
        )
        roles = assign_roles(data, recipe, ignore)
        # Without a recipe nothing is learned, so separate files must get the same features.
        conditions = detect_conditions(data, roles, is_sharded)
        conditions &= set(Condition) if recipe else _MODEL_CONDITIONS
        bound = bind_recipe(recipe, data, roles, settings, conditions)
        model, source = _build_stages(bound, recipe is not None, steps, n_features), bound.source
    elif recipe is not None or steps or n_features is not None or not fit_options.is_default:
        raise SpecError(
            "model= applies the features and steps that were saved, so it takes no others. "
            "To fit new ones, omit it and keep them with sf.save(result.model, path)."
        )
    else:
        model = load_model_if_path(model)
        source = open_model_input(model, inputs, input_options, progress)
    if is_sharded:
        from sparsefeat.shards.featurize import featurize_corpus

        if bound:
            if isinstance(model, Pipeline):
                # The recipe's unfitted model tells `train` what to fit on these shards.
                model = Pipeline(*model, bound.build_pipeline()[-1])
            requested_task = None if task == "auto" else task
            attach_metadata(model, replace(bound.metadata, requested_task=requested_task))
        shards = featurize_corpus(
            replace(source, progress=None), model, output, n_jobs=n_jobs, scheduler=scheduler,
            overwrite=overwrite, progress=progress,
        )  # fmt: skip
        report_problems(shards.problems)
        return FeaturizeResult(shards.shape[0], shards.shape[1], shards.n_values, shards.pipeline)
    input_paths += [file.path for file in source.source.files]
    for path in (output, os.fspath(output) + SIDECAR_SUFFIX):
        require_not_input(path, input_paths)
    rows = bound.rows if bound else source.table()
    if progress:
        progress("Featurizing", 0, 1)
    with _override_n_jobs(model, n_jobs):
        if bound:
            with bound.recipe.add_error_context():
                X, rows = _fit_transform_rows(model, rows)
            attach_metadata(model, bound.metadata)
        else:
            X = _transform_rows(model, rows)
    export_rows(output, output_format, X, rows, model, classes, is_new_model=bound is not None)
    return FeaturizeResult(X.shape[0], X.shape[1], X.data.size, model)


def is_directory_output(output: str | os.PathLike[str]) -> bool:
    return os.fspath(output).endswith(("/", os.sep)) or os.path.isdir(output)


def _build_stages(
    bound: BoundRecipe, use_recipe_steps: bool, steps: Sequence[object], n_features: int | None
) -> Model:
    is_stateless_table = not use_recipe_steps and "thresholds" in bound.recipe.choices
    overrides = {**_STATELESS_TABLE_SETTINGS, **bound.settings} if is_stateless_table else None
    featurizer, *recipe_steps, _ = bound.build_pipeline(overrides)
    if n_features is not None:
        featurizer.n_features = n_features
    steps = [*(recipe_steps if use_recipe_steps else ()), *steps]
    if "label" not in bound.rows.column_names and (
        step := next(filter(_needs_labels, steps), None)
    ):
        raise InputError(
            f"{type(step).__name__} needs labels, and the input has none. Name the label column "
            "with label=, or use a directory for each class."
        )
    return Pipeline(featurizer, *steps) if steps else featurizer


def _needs_labels(stage: object) -> bool:
    return isinstance(stage, Step) and stage.needs_labels


@contextmanager
def _override_n_jobs(model: Model, n_jobs: int | None) -> Iterator[None]:
    featurizer = get_featurizer(model)
    original_n_jobs, featurizer.n_jobs = featurizer.n_jobs, n_jobs
    try:
        yield
    finally:
        featurizer.n_jobs = original_n_jobs


def _transform_rows(model: Model, rows: pa.Table) -> Any:
    if not isinstance(model, Pipeline):
        return validate_matrix(model.transform(rows))
    matrix = model.transform_matrix(rows)
    reject_class_factors(matrix, "a plain matrix")
    return matrix


def _fit_transform_rows(model: Model, rows: pa.Table) -> tuple[Any, pa.Table]:
    """Fit the model, and return the features and the rows that no row filter dropped."""
    if not isinstance(model, Pipeline):
        return validate_matrix(model.fit_transform(rows)), rows
    target = Target.from_arrow(rows["label"]) if any(map(_needs_labels, model)) else None
    if target is None or target.is_labeled.all():
        X = validate_matrix(model.fit_resample(rows, target)[0])
        kept_rows = np.delete(np.arange(len(rows)), model.dropped_rows_)
    else:
        # Rows without a label are not used for fitting, but are written.
        model.fit(*drop_unlabeled_rows(rows, target))
        dropped_rows = np.flatnonzero(target.is_labeled)[model.dropped_rows_]
        kept_rows = np.delete(np.arange(len(rows)), dropped_rows)
        X = _transform_rows(model, rows).take_rows(kept_rows)
    return X, rows.take(kept_rows) if kept_rows.size < len(rows) else rows

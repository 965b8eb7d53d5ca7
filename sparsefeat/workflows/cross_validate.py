"""The `cross_validate` workflow: what `train` would score on rows that it has not seen."""

from collections.abc import Mapping
from numbers import Integral
from statistics import stdev
from typing import Any

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import pack_boolean_array
from sparsefeat.data.dataframes import is_frame
from sparsefeat.data.dates import parse_dates
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError
from sparsefeat.io.source import Source
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.recipes.recipe import Recipe, RecipeReference
from sparsefeat.workflows import folds as splitter
from sparsefeat.workflows.class_names import append_class_name_rows
from sparsefeat.workflows.decisions import DecisionOptions
from sparsefeat.workflows.digests import compute_row_digests
from sparsefeat.workflows.label_checks import check_labels, drop_unlabeled_rows
from sparsefeat.workflows.metrics import Metrics, create_metrics
from sparsefeat.workflows.options import (
    ColumnSelection,
    FitOptions,
    InputOptions,
    Inputs,
    ProgressCallback,
    to_string_list,
)
from sparsefeat.workflows.sources import combine_chunks
from sparsefeat.workflows.train import prepare_recipe
from sparsefeat.workflows.training_input import read_training_input


def cross_validate(
    inputs: Inputs,
    recipe: RecipeReference | None = None,
    *,
    folds: int = 5,
    group: str | None = None,
    time: str | None = None,
    level: int | None = None,
    ignore: ColumnSelection = None,
    task: str = "auto",
    settings: Mapping[str, Any] | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Fit `train`'s pipeline on all folds but one in turn, and score it on that one.

    Every step is fitted inside the fold, and no fold trains on a duplicate of a row that it
    scores. By default, folds are stratified by class and user.

    Parameters
    ----------
    inputs, recipe, ignore, task, settings, progress, **options
        As for `train`.
    folds : int
        The number of folds, from 2 up.
    group : str, optional
        A column or mail header, such as "user". Rows with the same value are in one fold.
    time : str, optional
        A column or mail header of dates or numbers. Each fold trains on earlier rows only, so the
        earliest `1 / (folds + 1)` of the rows is not scored.
    level : int, optional
        As for `evaluate`.

    Returns
    -------
    dict
        The metrics of `evaluate` over all held-out rows; `folds`, with the scalar metrics of each
        fold; and `standard_deviations`, with their spread over the folds.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> import pyarrow as pa
    >>> texts = [f"{words} {n}" for n in range(6) for words in ("cheap pills", "team lunch")]
    >>> result = sf.cross_validate(pa.table({"text": texts, "label": ["spam", "ham"] * 6}), folds=3)
    >>> result["rows"], result["accuracy"], result["standard_deviations"]["accuracy"]
    (12, 1.0, 0.0)
    """
    if not isinstance(folds, Integral) or folds < 2:
        raise SpecError(f"folds= must be an integer from 2 up, got {folds!r}.")
    if group and time:
        raise SpecError("group= and time= are two ways to make folds. Pass only one.")
    DecisionOptions(level=level)
    if (split_by := group or time) and not (is_frame(inputs) or isinstance(inputs, Source)):
        options["headers"] = [*options.get("headers", ()), split_by]
    input_options = InputOptions.from_keywords(**options)
    recipe = None if recipe is None else Recipe.load(recipe)
    data = read_training_input(inputs, input_options, recipe, task, progress)
    label_counts = data.label_counts
    check_labels(label_counts, data.classes, data.task, input_options.user)
    assert data.target is not None
    column = data.source.resolve(split_by) if split_by else None
    # The values of a group column are unseen in every held-out fold.
    ignored = [*to_string_list(ignore), *([column] if group and column != data.user_column else [])]
    bound = prepare_recipe(recipe, data, FitOptions(ignored, task, settings))
    rows, target = drop_unlabeled_rows(bound.rows, data.target)
    pipeline = bound.build_pipeline()
    digests = compute_row_digests(rows, pipeline)
    if column is None:
        users = splitter.encode_column(rows, next(iter(bound.roles["USER"]), None))
        row_folds = splitter.assign_stratified(target, users, digests, folds)
    else:
        values = data.rows.select([column]).filter(pack_boolean_array(data.target.is_labeled))
        row_folds = _assign_periods(values, folds) if time else _assign_groups(values, folds)
    fold_list = splitter.list_folds(row_folds, digests, is_ordered=bool(time))

    def score_fold(model: Pipeline, records: object, fold: splitter.Fold) -> Metrics:
        metrics = create_metrics(model, level)
        metrics.add(records, target.take(fold.held_out))
        return metrics

    results = []
    with bound.recipe.add_error_context():
        training = append_class_name_rows(bound, rows, target)
        for metrics in splitter.fit_folds(pipeline, *training, fold_list, score_fold):
            results.append(metrics)
            if progress:
                progress("Cross-validating", len(results), len(fold_list))
    return _summarize_folds(results) | {"unlabelled_rows": label_counts.unlabeled_count}


def _assign_groups(values: pa.Table, fold_count: int) -> Array:
    name = values.column_names[0]
    groups = splitter.encode_column(values, name)
    if groups.max() < 1:
        raise InputError(f"group= needs at least two values in {name!r}, got {groups.max() + 1}.")
    return splitter.assign_groups(groups, fold_count)


def _assign_periods(values: pa.Table, fold_count: int) -> Array:
    name, column = values.column_names[0], combine_chunks(values[0])
    if pa.types.is_floating(column.type):
        times = Target.from_arrow(column).values
    else:
        dates = parse_dates(column, name)
        times = np.where(dates.is_valid, 24.0 * dates.days + np.maximum(dates.hours, 0), np.nan)
    if (is_missing := np.isnan(times)).any():
        raise InputError(
            f"time= needs a date or number in every row, and {name!r} has "
            f"{column[int(is_missing.argmax())].as_py()!r:.60} ({is_missing.sum():,} rows in all)."
        )
    return splitter.assign_periods(times, fold_count)


def _summarize_folds(results: list[Metrics]) -> dict[str, Any]:
    per_fold = [{"rows": metrics.row_count, **metrics.compute_metrics()} for metrics in results]
    per_fold = [
        {k: v for k, v in fold.items() if not isinstance(v, dict | list)} for fold in per_fold
    ]
    total, *others = results
    for metrics in others:
        total.merge(metrics)
    summary, deviations = total.compute_metrics(), {}
    for name in summary.keys() - {"standard_error"}:
        values = [value for fold in per_fold if isinstance(value := fold.get(name), float)]
        if values:
            deviations[name] = stdev(values) if len(values) > 1 else None
    deviations = dict(sorted(deviations.items()))
    return {
        "rows": total.row_count,
        **summary,
        "folds": per_fold,
        "standard_deviations": deviations,
    }

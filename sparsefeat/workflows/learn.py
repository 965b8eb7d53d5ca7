"""The `learn` workflow: updating a fitted model, or its file, with labeled input."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from sparsefeat.base.messages import emit_warning
from sparsefeat.data.arrow import repeat_string, wrap_numpy_array
from sparsefeat.data.columns import collect_columns
from sparsefeat.data.matrix import NO_USER
from sparsefeat.data.strings import format_category
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError, SpecError
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.pipeline.user_columns import add_user_copies
from sparsefeat.workflows.corrections import correct_rows, learn_labels
from sparsefeat.workflows.digests import compute_row_digests
from sparsefeat.workflows.label_checks import LabelCounts, drop_unlabeled_rows
from sparsefeat.workflows.messages import format_names, logger
from sparsefeat.workflows.metadata import attach_metadata, read_metadata
from sparsefeat.workflows.model_input import open_model_input
from sparsefeat.workflows.model_store import ModelStore
from sparsefeat.workflows.models import ModelOrPath, get_featurizer, get_input_spec, load_predictor
from sparsefeat.workflows.options import InputOptions, Inputs, ProgressCallback


def learn(
    model: ModelOrPath,
    inputs: Inputs,
    *,
    as_label: str | int | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> Pipeline:
    """Update a fitted model with labeled input, without its training data, and return it.

    A pipeline is changed in place. A file is replaced atomically under a lock, so simultaneous
    updates are all kept. New words, users and classes are learned. A label may be an ancestor of
    classes, such as `ham` for `ham/easy` and `ham/hard`.

    With `as_label` or `user_id`, or for a single row, the input is a correction: the model then
    predicts each row's label. A row with a user changes only that user's weights. Any other input
    is learned by `partial_fit`, in a shuffled order.

    Parameters
    ----------
    model : fitted Pipeline, or the path of its file
    inputs : what `sf.read` takes, or returns
    as_label : str, optional
        The label of every row, in place of any that the input has.
    progress : callable, optional
        Called with a stage's name, the completed count and the total.
    **options
        As for `predict`. With `user_id` or `user`, a model without users gets per-user weights.

    Examples
    --------
    >>> import pathlib, tempfile, sparsefeat as sf
    >>> model = sf.Pipeline(sf.Featurizer(), sf.JointClassifier())
    >>> model = model.fit(["cheap pills", "lunch today"], ["spam", "ham"])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "offer.txt")
    ...     _ = path.write_text("Cheap flights\\n")
    ...     _ = sf.learn(model, path, as_label="ham", user_id="ann")
    >>> model.predict({"text": ["Cheap flights"] * 2, "user": ["ann", "bob"]}).tolist()
    ['ham', 'spam']
    """
    input_options = InputOptions.from_keywords(**options)
    if as_label is not None and input_options.label:
        raise SpecError("label= reads each row's label and as_label= sets it. Pass only one.")
    # The input is read before the lock is taken, so that a slow pipe blocks no other update.
    pipeline = load_predictor(model)
    has_users = input_options.user_id is not None or input_options.user is not None
    if has_users:
        add_user_copies(pipeline, get_input_spec(pipeline).user_field)
    table = _read_labeled_rows(pipeline, inputs, input_options, as_label, progress)
    is_correction = as_label is not None or input_options.user_id is not None or len(table) == 1
    update = partial(_learn_table, table=table, has_users=has_users, is_correction=is_correction)
    if isinstance(model, str | os.PathLike):
        return ModelStore(model).update_model(update)
    update(pipeline)
    return pipeline


def _read_labeled_rows(
    model: Pipeline,
    inputs: Inputs,
    options: InputOptions,
    as_label: str | int | None,
    progress: ProgressCallback | None,
) -> pa.Table:
    """Return the rows that have a label, shuffled, since inputs are often sorted by label."""
    source = open_model_input(model, inputs, options, progress, read_labels=as_label is None)
    spec = get_input_spec(model)
    if as_label is None and "label" not in source.columns:
        raise InputError(
            f"The input has no labels: no column {spec.label_column or 'label'!r}, and no "
            "directory for each class. Name the column with label=, or pass as_label=."
        )
    table = source.table()
    if as_label is not None:
        if spec.is_regression or not (name := format_category(as_label).strip()):
            raise SpecError(f"as_label= must name a class of a classifier, got {as_label!r}.")
        table = table.append_column("label", repeat_string(name, len(table)))
    counts, target = LabelCounts(), Target.from_arrow(table["label"])
    counts.add(target, table["id"])
    if len(table) and not counts.labeled_count:
        raise InputError("No row of the input has a label. Check label=, or pass as_label=.")
    counts.warn_unlabeled()
    table = drop_unlabeled_rows(table, target)[0]
    return table.take(wrap_numpy_array(np.random.default_rng(0).permutation(len(table))))


def _learn_table(model: Pipeline, table: pa.Table, has_users: bool, is_correction: bool) -> None:
    if not len(table):
        logger.info("The input has no rows, so there is nothing to learn.")
        return
    spec = get_input_spec(model)
    if has_users:
        add_user_copies(model, spec.user_field)
    plan = get_featurizer(model).plan
    if missing := sorted(plan.required_fields - set(table.column_names)):
        raise InputError(
            f"The model was replaced by one that reads {format_names(missing)}. Retry."
        )
    rows, target = collect_columns(table, plan.fields), Target.from_arrow(table["label"])
    if spec.is_regression:
        model.learn_batch(rows, target, merges=True)
    elif not is_correction:
        learn_labels(model, rows, target)
    else:
        users, wrong_count = plan.hash_users(rows), 0
        has_user = np.zeros(len(rows), bool) if users is None else users[:, 0] != NO_USER
        if has_user.any():
            add_user_copies(model, spec.user_field)
        for is_personal in np.unique(has_user).tolist():
            indices = np.flatnonzero(has_user == is_personal)
            subset = rows.take(indices), target.take(indices)
            wrong_count += correct_rows(model, *subset, is_personal)
        if wrong_count:
            emit_warning(
                f"{wrong_count:,} of {len(rows):,} rows are still predicted wrongly: they have no "
                "features, or equal rows have different labels."
            )
    _record_rows(model, table)
    logger.info("Learned %s row%s.", f"{len(table):,}", "s" * (len(table) > 1))


def _record_rows(model: Pipeline, table: pa.Table) -> None:
    """Add the rows to the metadata, so that `evaluate` recognizes them as training rows."""
    metadata = read_metadata(model)
    if metadata.training_digests is not None and metadata.row_count is not None:
        digests = np.union1d(metadata.training_digests, compute_row_digests(table, model))
        row_count = metadata.row_count + len(table)
        attach_metadata(model, replace(metadata, training_digests=digests, row_count=row_count))

"""The `report` workflow: reading the input of `sparsefeat.report.render_report`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.workflows.digests import compute_row_digests, match_digests
from sparsefeat.workflows.evaluation_labels import EvaluationLabels
from sparsefeat.workflows.metadata import read_metadata
from sparsefeat.workflows.model_input import open_model_input
from sparsefeat.workflows.models import Model, get_class_names
from sparsefeat.workflows.options import InputOptions, ProgressCallback


def read_report_arguments(
    model: Model,
    paths: list[str],
    training_paths: list[str] | None,
    options: InputOptions,
    progress: ProgressCallback | None,
) -> tuple[pa.Table, Target, dict[str, Any]]:
    """Return the records, the labels and the keyword arguments for `render_report`."""

    def read_labeled_rows(paths: list[str], options: InputOptions) -> tuple[pa.Table, Target]:
        rows = open_model_input(model, paths, options, progress).table()
        if "label" not in rows.column_names:
            raise InputError(
                f"{paths[0]} has no labels, which a report requires. Name the label column with "
                "label=, or use a directory for each class."
            )
        labels = EvaluationLabels(get_class_names(model))
        rows, target = labels.select_labeled(rows)
        labels.check_labels()
        return rows, target

    rows, labels = read_labeled_rows(paths, options)
    training_options = replace(options, user_id=None)
    training = read_labeled_rows(training_paths, training_options) if training_paths else None
    keywords = {"ids": rows["id"].to_pylist(), "training": training}
    training_digests = read_metadata(model).training_digests
    if training_digests is None and training:
        training_digests = np.sort(compute_row_digests(training[0], model))
    if training_digests is not None:
        keywords["in_training"] = match_digests(compute_row_digests(rows, model), training_digests)
    return rows, labels, keywords

"""Writing the result of `featurize` as one file, with its labels, ids, classes and names."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from sparsefeat.base.step import Selector
from sparsefeat.explain.columns import ModelColumns
from sparsefeat.io.writers.write import build_export_data, write_export_data
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.workflows.metadata import ModelMetadata, attach_metadata
from sparsefeat.workflows.models import Model
from sparsefeat.workflows.output_labels import resolve_output_labels
from sparsefeat.workflows.sources import combine_chunks

# npz pads every name to the longest.
_MAX_NAME_LENGTH = 200


def export_rows(
    output: str | os.PathLike[str], output_format: str, X: Any, rows: pa.Table, model: Model,
    classes: Sequence[str] | None, is_new_model: bool,
) -> None:  # fmt: skip
    """Write `X`, the features of `rows`. A new model records how the classes were numbered."""
    labels = combine_chunks(rows["label"]) if "label" in rows.column_names else None
    if labels is not None and classes is None:
        labels, classes = resolve_output_labels(labels, model, output, output_format, is_new_model)
    names = _list_selected_names(model, rows)
    content = build_export_data(X, labels, rows["id"], names, classes, output_format)
    # Names depend on the rows, so only column numbers are the same in every file of one model.
    write_export_data(output, replace(content, has_inline_names=False), output_format)
    if is_new_model and classes:
        attach_metadata(model, ModelMetadata(class_order=list(classes)))


def _list_selected_names(model: Model, rows: pa.Table) -> list[str] | None:
    """Return each column's names in `rows`, if a supervised selector chose the columns."""
    steps = model.steps if isinstance(model, Pipeline) else ()
    if not any(isinstance(step, Selector) and step.needs_labels for step in steps):
        return None
    columns = ModelColumns(model)
    names = columns.format_columns(np.arange(columns.size))
    for column, counts in columns.count_names(rows, None).items():
        names[column] = " | ".join(counts)
    return [name[:_MAX_NAME_LENGTH] for name in names]

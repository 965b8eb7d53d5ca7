"""Finding the labels in a fitted model's input, and reading them as in training."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from sparsefeat.errors import InputError
from sparsefeat.io.source import Source
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.workflows.label_cells import (
    LabelSetFormat,
    find_known_separator,
    resolve_label_set_format,
)
from sparsefeat.workflows.metadata import read_metadata
from sparsefeat.workflows.models import (
    Model,
    get_class_names,
    get_featurizer,
    get_input_spec,
    is_classifier,
    is_multilabel,
)
from sparsefeat.workflows.options import InputOptions
from sparsefeat.workflows.sources import list_label_names


def find_label_columns(
    model: Model, source: Source, options: InputOptions, by_training_name: Mapping[str, str]
) -> tuple[str, ...]:
    """Return the source's label column, its 0/1 columns, or nothing."""
    if options.labels:
        return tuple(dict.fromkeys(map(source.resolve, options.labels)))
    names = [
        get_input_spec(model).label_column or "label",
        *list_label_names(get_featurizer(model).plan.fields),
    ]
    if (stored := _read_stored_format(model)) and stored.indicator_labels:
        if all(name in by_training_name for name in stored.indicator_labels):
            return tuple(by_training_name[name] for name in stored.indicator_labels)
        del names[0]
    elif source.kind == "mail" and "label" in source.columns and not _has_values(source, names[0]):
        # Mail has a column for each requested header, even if no message has that header.
        del names[0]
    return tuple(by_training_name[name] for name in names if name in by_training_name)[:1]


def _has_values(source: Source, column: str | None) -> bool:
    return column in source.columns and (
        column == "label" or any(batch[column].null_count < len(batch) for batch in source)
    )


def find_label_set_format(
    model: Model, source: Source, options: InputOptions, columns: Sequence[str]
) -> LabelSetFormat | None:
    """Return how the label `columns` become sets, or None for single labels."""
    stored = _read_stored_format(model)
    declared = resolve_label_set_format(source, columns, options.label_separator)
    if isinstance(model, Pipeline) and (
        is_classifier(model) or get_input_spec(model).is_regression
    ):
        if not is_multilabel(model):
            if declared:
                raise InputError(
                    f"The labels in {columns[0]!r} are sets, but the model was trained on one "
                    "label for each row. Name a column of single labels with label=."
                )
            return None
    elif not stored:
        return declared
    if stored and len(columns) > 1 and not options.labels:
        return stored
    if declared or options.label_separator == "":
        return declared or LabelSetFormat()
    if stored and stored.is_gmail and source.kind == "mail":
        return LabelSetFormat()  # These labels are the names of directories.
    batch = next(iter(source), None)
    cells = (
        []
        if batch is None
        else batch[columns[0]].cast(pa.string()).drop_null().unique().to_pylist()
    )
    if stored and stored.separator and any(stored.separator in cell for cell in cells):
        return stored
    separator = find_known_separator(cells, get_class_names(model))
    return LabelSetFormat(separator or (stored.separator if stored else None))


def _read_stored_format(model: Model) -> LabelSetFormat | None:
    stored = read_metadata(model).label_sets
    return None if stored is None else LabelSetFormat.from_metadata(stored)

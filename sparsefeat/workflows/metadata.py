"""What workflows record in a model's `metadata_`. The keys are part of the model file format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import Estimator
from sparsefeat.errors import InputError

# From stored key to field name.
_INPUT_FIELDS = {
    "kind": "source_kind",
    "text": "text_fields",
    "label": "label_column",
    "user": "user_option",
    "user_field": "user_field",
    "types": "field_types",
    "unnamed": "headerless_columns",
    "regression": "is_regression",
}
_METADATA_FIELDS = {
    "classes": "classes",
    "class_order": "class_order",
    "tuning": "tuning",
    "positive": "positive",
    "training_rows": "training_digests",
    "rows": "row_count",
    "recipe": "recipe_name",
    "cell_formats": "cell_formats",
    "label_sets": "label_sets",
    "task": "requested_task",
}


@dataclass(frozen=True)
class InputSpec:
    """How the training input was read, so that other input can be read in the same way."""

    source_kind: str | None = None
    text_fields: Sequence[str] = ()  # The main text is last.
    label_column: str | None = None
    user_option: str | None = None  # The `user` argument, resolved to a column unless "folder".
    user_field: str = "user"  # The field that the template reads.
    field_types: Mapping[str, str] = field(default_factory=dict)
    headerless_columns: Sequence[str] = ()  # In file order; empty if the file had a header.
    is_regression: bool = False


@dataclass(frozen=True)
class ModelMetadata:
    """The entries of `metadata_` that workflows use. An absent entry is None."""

    input_spec: InputSpec | None = None
    classes: Sequence[str] | None = None
    class_order: Sequence[str] | None = None  # As numbered in the file that `featurize` wrote.
    tuning: dict[str, Any] | None = None
    positive: dict[str, Any] | None = None  # See `PositiveClassThreshold`.
    training_digests: Array | None = None  # Sorted.
    row_count: int | None = None
    recipe_name: str | None = None
    requested_task: str | None = None  # The `task` of `featurize`, for training on its shards.
    cell_formats: dict[str, dict[str, Any]] | None = None  # See `find_cell_formats`.
    label_sets: dict[str, Any] | None = None  # The fields of `LabelSetFormat`.


def read_metadata(model: Estimator) -> ModelMetadata:
    stored = model.get_metadata()
    values = {name: stored.get(key) for key, name in _METADATA_FIELDS.items()}
    if (spec := stored.get("input")) is None:
        return ModelMetadata(**values)
    if not isinstance(spec, Mapping):
        raise InputError(f"Invalid model: metadata_['input'] must be a dict, got {spec!r:.60}.")
    if unknown := [key for key in spec if key not in _INPUT_FIELDS]:
        raise InputError(f"Invalid model: metadata_['input'] has the unknown key {unknown[0]!r}.")
    return ModelMetadata(InputSpec(**{_INPUT_FIELDS[key]: spec[key] for key in spec}), **values)


def attach_metadata(model: Estimator, metadata: ModelMetadata) -> None:
    """Add the entries that are not None to `model.metadata_`."""
    stored = model.get_metadata()
    if spec := metadata.input_spec:
        stored["input"] = {key: getattr(spec, name) for key, name in _INPUT_FIELDS.items()}
    entries = {key: getattr(metadata, name) for key, name in _METADATA_FIELDS.items()}
    model.metadata_ = stored | {key: value for key, value in entries.items() if value is not None}

"""Opening input for a fitted model in the way that its training input was read."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from sparsefeat.base.messages import emit_warning
from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.dataframes import is_frame
from sparsefeat.data.labels import normalize_label
from sparsefeat.data.nested import MappingField, find_field_columns
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.io.formats.documents import MAIL_COLUMNS
from sparsefeat.io.source import Source
from sparsefeat.pipeline.table_input import restore_cell_formats
from sparsefeat.workflows.mapped_source import FieldMapping, FieldSources, MappedSource
from sparsefeat.workflows.messages import format_names, logger
from sparsefeat.workflows.metadata import InputSpec
from sparsefeat.workflows.model_labels import find_label_columns, find_label_set_format
from sparsefeat.workflows.models import Model, get_class_names, get_featurizer, get_input_spec
from sparsefeat.workflows.options import (
    USER_FROM_DIRECTORY,
    InputOptions,
    Inputs,
    ProgressCallback,
    to_string_list,
)
from sparsefeat.workflows.sources import (
    LABEL_COLUMNS,
    MAIL_TEXT_COLUMNS,
    RESERVED_COLUMNS,
    apply_column_types,
    open_source,
    resolve_user_column,
)
from sparsefeat.workflows.users import (
    check_user_header,
    find_path_users,
    normalize_user_id,
    select_known_users,
)

_REPEAT_SUFFIX = re.compile(r"[_.]\d+$")


def open_model_input(
    model: Model,
    inputs: Inputs,
    options: InputOptions,
    progress: ProgressCallback | None = None,
    id_column: str | None = None,
    *,
    read_labels: bool = True,
) -> MappedSource:
    """Return the input with the model's field names, column types and class names.

    Plain lines or mail fill the text of a model that was trained on a table, and the reverse.
    Without `read_labels`, invalid labels cannot cause an error or a warning.
    """
    spec, plan = get_input_spec(model), get_featurizer(model).plan
    if is_frame(inputs):
        inputs = restore_cell_formats(inputs, model.get_metadata())
    label_type = "number" if spec.is_regression and read_labels else "text"
    types = dict(spec.field_types)
    types |= {name: "text" for name in (*options.text, options.user, id_column) if name}
    types |= dict.fromkeys(options.labels or [spec.label_column or "label"], label_type)
    source = _open_with_users(model, inputs, options, spec, types)

    by_training_name = _match_training_columns(source, spec)
    columns: FieldSources = {
        name: (column,)
        for name in plan.fields
        if (column := by_training_name.get(normalize_column_name(name)))
    }
    for name in (name for name in plan.fields if isinstance(name, MappingField)):
        # Readers give no column for objects that are all empty.
        columns[name] = find_field_columns(name, source.columns)
        if not columns[name]:
            emit_warning(f"No row of the input has an entry in {name!r}.")
    columns |= _map_text_fields(source, spec, options.text, columns)
    if options.user:
        columns[spec.user_field] = (user_column := resolve_user_column(source, options.user),)
        check_user_header(source, user_column)
    elif spec.source_kind == source.kind == "mail" and spec.user_option in by_training_name:
        columns["user"] = (by_training_name[spec.user_option],)
    if missing := [f for f in plan.fields if f in plan.required_fields and f not in columns]:
        # Exports repeat a column as often as their longest list needs.
        repeats = [name for name in missing if _REPEAT_SUFFIX.sub("", name) in columns]
        if repeats:
            emit_warning(f"The input has fewer repeated columns; it lacks {format_names(repeats)}.")
        if absent := [name for name in missing if name not in repeats]:
            _check_missing_fields(source, spec, absent, columns)
        columns |= dict.fromkeys(missing, ())

    types = {columns[name][0]: kind for name, kind in spec.field_types.items() if columns.get(name)}
    labels = find_label_columns(model, source, options, by_training_name) if read_labels else ()
    if labels:
        columns["label"] = labels
        types |= dict.fromkeys(labels, label_type)
    columns["id"] = (id_name := source.resolve(id_column or "id"),)
    if id_column and types.setdefault(id_name, "text") != "text":
        raise SpecError(f"The model reads {id_name!r} as numbers, so it cannot be id_column=.")
    source = apply_column_types(source, types)
    classes = () if spec.is_regression else get_class_names(model)
    mapping = _add_users(FieldMapping(columns, classes), model, source, inputs, options)
    if "label" in columns:
        mapping = replace(mapping, label_sets=find_label_set_format(model, source, options, labels))
    return MappedSource(source, mapping, progress)


def _add_users(
    mapping: FieldMapping, model: Model, source: Source, inputs: Inputs, options: InputOptions
) -> FieldMapping:
    """Complete the mapping's user settings, and warn if a model for users would get none."""
    spec, columns = get_input_spec(model), mapping.columns
    user_option, field = options.user or spec.user_option, spec.user_field
    if options.user_id is not None:
        user_id = normalize_user_id(options.user_id)
        is_address = spec.source_kind == "mail" and user_option not in (None, USER_FROM_DIRECTORY)
        columns = {**columns, field: ()}
        return FieldMapping(columns, mapping.classes, is_address, field, user_id)
    is_address = source.kind == "mail" and columns.get("user", ("user",)) != ("user",)
    mapping = replace(mapping, user_is_address=is_address, user_field=field)
    if user_option != USER_FROM_DIRECTORY or source.kind == "table" or source is inputs:
        return mapping
    file_users = find_path_users(model, source, to_string_list(inputs)) if field in columns else {}
    names = {file.user for file in source.files if file.user} | set(file_users.values())
    if source.files and select_known_users(model, names) == set():
        emit_warning(
            "No directory of the input names a user that the model knows, so only the shared "
            "weights apply. Name the user with user_id=."
        )
    return replace(mapping, file_users=file_users)


def _open_with_users(
    model: Model, inputs: Inputs, options: InputOptions, spec: InputSpec, types: dict[str, str]
) -> Source:
    """Open the input, which may be one user's directory of classes or a directory of users."""
    options = replace(options, user=options.user or spec.user_option)
    fields = get_featurizer(model).plan.fields if spec.source_kind in ("mail", None) else ()
    if spec.source_kind == "mail" and spec.label_column:
        fields = [*fields, spec.label_column]
    source = open_source(inputs, options, fields, types)
    if options.user != USER_FROM_DIRECTORY or source is inputs or not source.files:
        return source
    if "user" not in source.columns:
        return source
    if len(paths := to_string_list(inputs)) != 1 or not os.path.isdir(paths[0]):
        return source
    root_classes = {normalize_label(name).partition("/")[0] for name in get_class_names(model)}
    users, directory = {file.user or "" for file in source.files}, os.path.abspath(paths[0])
    name = os.path.basename(directory)
    is_user_directory = name not in users and select_known_users(model, {*users, name}) == {name}
    if root_classes.isdisjoint(map(normalize_label, users)) and not is_user_directory:
        return source
    options = replace(options, read_options={"users": "each", **options.read_options})
    return open_source(inputs, options, fields, types)


def _match_training_columns(source: Source, spec: InputSpec) -> dict[str, str]:
    """Return the source's columns by the names that they had in training."""
    columns, names = source.columns, list(spec.headerless_columns)
    numbered = [name for name in columns if name.isdecimal()]
    if not names or numbered != [str(number) for number in range(1, len(columns))]:
        return {name: name for name in columns}
    if len(numbered) < len(names):
        names = [name for name in names if name != spec.label_column]
    if len(names) != len(numbered):
        raise InputError(
            f"The input has {len(numbered)} columns and no header, and the training input had "
            f"{len(spec.headerless_columns)}. Name them with names=, or use format='lines' for "
            "plain text."
        )
    return dict(zip(names, numbered, strict=True))


def _map_text_fields(
    source: Source, spec: InputSpec, text_columns: Sequence[str], mapped: FieldSources
) -> FieldSources:
    """Return the sources of the text fields, unless they are columns with the same names."""
    fields = spec.text_fields
    if text_columns and not fields:
        raise SpecError("This model reads no text. Omit text=.")
    if not fields or (not text_columns and any(name in mapped for name in fields)):
        return {}
    names = [source.resolve(name) for name in text_columns]
    if not names and source.kind == "mail":
        return {fields[-1]: MAIL_TEXT_COLUMNS}
    if not names:
        excluded = (*RESERVED_COLUMNS, *LABEL_COLUMNS, spec.label_column, *mapped)
        names = [n for n, kind in source.types.items() if kind == "text" and n not in excluded]
        names = ["text"] if "text" in names else names
        if len(names) != 1 or names[0].isdecimal():
            return {}
        if source.kind == "table":
            logger.info("Reading the text from column %r.", names[0])
    if len(names) == len(fields):
        return {field: (name,) for field, name in zip(fields, names, strict=True)}
    return {fields[-1]: tuple(names)}


def _check_missing_fields(
    source: Source, spec: InputSpec, missing: Sequence[str], mapped: FieldSources
) -> None:
    """Raise `InputError` unless the input is empty or of a kind that cannot have these fields."""
    if source.columns == ["id"] and not len(source.table()):
        return
    has_text = any(name in mapped for name in spec.text_fields)
    if not has_text or (source.kind == "table" and spec.source_kind != "mail"):
        name = next((name for name in missing if name in spec.text_fields), missing[0])
        hint = suggest_name(name, source.columns)
        if name in spec.text_fields:
            hint += " Name the text with text=, or use format='lines' if each line is one text."
        raise InputError(f"The model reads the column {name!r}, which the input lacks. {hint}")
    if not set(missing) <= set(MAIL_COLUMNS) and spec.source_kind != "mail":
        emit_warning(f"The input has only text, so every row lacks {format_names(missing)}.")

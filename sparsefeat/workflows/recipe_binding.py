"""Binding a recipe to an input: the default recipe, its settings and the fields that it reads."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa

from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.nested import MappingField, find_field_columns
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.io.formats.documents import MAIL_COLUMNS
from sparsefeat.pipeline.class_tree import detect_path_separator
from sparsefeat.pipeline.estimator import Pipeline
from sparsefeat.pipeline.table_input import find_cell_formats
from sparsefeat.recipes.conditions import Condition
from sparsefeat.recipes.recipe import Recipe, get_template_fields
from sparsefeat.workflows.conditions import detect_conditions, link_ordinal_classes
from sparsefeat.workflows.labels import has_user_prefixes
from sparsefeat.workflows.mapped_source import FieldMapping, FieldSources, MappedSource
from sparsefeat.workflows.messages import format_items, logger
from sparsefeat.workflows.metadata import InputSpec, ModelMetadata
from sparsefeat.workflows.options import USER_FROM_DIRECTORY
from sparsefeat.workflows.roles import Roles, get_user_field
from sparsefeat.workflows.training_input import TrainingInput

# Thresholds multiply a table's stored values by 4.5, which on a wider one costs memory for no gain.
_MAX_THRESHOLD_COLUMNS = 1000


@dataclass(frozen=True)
class BoundRecipe:
    """A recipe with the roles and settings for one input. `rows` has the model's field names."""

    recipe: Recipe
    roles: Roles
    settings: Mapping[str, Any]
    is_regression: bool
    source: MappedSource
    rows: pa.Table
    metadata: ModelMetadata

    def build_pipeline(self, overrides: Mapping[str, Any] | None = None) -> Pipeline:
        settings = {**self.settings, **(overrides or {})}
        return self.recipe.build(self.roles, regression=self.is_regression, settings=settings)


def bind_recipe(
    recipe: Recipe | None,
    data: TrainingInput,
    roles: Roles,
    settings: Mapping[str, Any] | None,
    conditions: Collection[str] | None = None,
) -> BoundRecipe:
    """Validate `recipe`, or choose a built-in one, for this input.

    `conditions` select the recipe's `[when]` tables. By default they are detected in `data`.
    """
    source, user, user_field = data.source, data.user_column, get_user_field(data)
    recipe = recipe or Recipe.load(_choose_default_recipe(data, roles))
    conditions = detect_conditions(data, roles) if conditions is None else conditions
    recipe = recipe.specialize(conditions)
    if data.options.user and "USER" not in recipe.roles and user_field not in recipe.fields:
        raise SpecError(f"{recipe.name} does not use USER. Use recipe='multitask', or omit user=.")
    if "TEXT" not in recipe.roles and not set(data.text_columns) <= set(recipe.fields):
        raise SpecError(f"{recipe.name} does not use TEXT. Use recipe='text', or omit text=.")
    with recipe.add_error_context():
        _check_recipe_fields(recipe, data)
    if source.kind != "table" and not user and has_user_prefixes(data.classes):
        logger.info(
            "The classes are %s. If the top-level directories are users, add user='folder'.",
            format_items(data.classes, 4),
        )
    settings = _add_class_separator(recipe, settings or {}, data.classes)
    is_wide = len(roles["NUMBERS"]) > _MAX_THRESHOLD_COLUMNS
    if is_wide and recipe.text == Recipe.load("table").text:
        settings = {"thresholds": 0, **settings}
    if Condition.ORDINAL_CLASSES in conditions and recipe.get_definition("previous_classes"):
        settings = {"previous_classes": link_ordinal_classes(data.classes), **settings}

    fields = [*recipe.fields, *(name for role in sorted(recipe.roles) for name in roles[role])]
    columns: FieldSources = {name: (name,) for name in (*fields, "id")}
    columns |= {
        name: find_field_columns(name, source.columns)
        for name in fields
        if isinstance(name, MappingField)
    }
    columns |= {user_field: (user,)} if user and user_field in fields else {}
    columns |= {"label": tuple(data.label_columns)} if data.label_column else {}
    user_is_address = source.kind == "mail" and user not in (None, "user")
    mapping = FieldMapping(columns, data.classes, user_is_address, label_sets=data.label_sets)
    is_regression, column_types = data.task == "regression", source.types
    featurizer = recipe.build(roles, regression=is_regression, settings=settings)[0]
    used_fields = set(get_template_fields(featurizer.template))
    # A mapping field has one type for each of its flattened columns.
    field_types = {
        column if isinstance(name, MappingField) else name: column_types[column]
        for name in fields
        for column in columns[name]
    }
    user_option = data.options.user
    spec = InputSpec(
        source_kind=source.kind,
        text_fields=_move_main_text_last([n for n in roles["TEXT"] if n in used_fields], data.rows),
        label_column=data.label_column,
        user_option=user_option if user_option in (None, USER_FROM_DIRECTORY) else user,
        user_field=user_field,
        field_types=field_types,
        headerless_columns=_get_headerless_columns(data),
        is_regression=is_regression,
    )
    rows = mapping.apply(data.rows)
    categories = [str(name) for name in fields if name not in spec.text_fields]
    cell_formats = find_cell_formats(rows, categories) if source.kind == "table" else None
    label_sets = asdict(data.label_sets) if data.label_sets else None
    return BoundRecipe(
        recipe,
        roles,
        settings,
        is_regression,
        MappedSource(source, mapping),
        rows,
        ModelMetadata(spec, data.classes, cell_formats=cell_formats or None, label_sets=label_sets),
    )


def _choose_default_recipe(data: TrainingInput, roles: Roles) -> str:
    if data.source.kind == "mail" and not data.text_columns:
        return "email"
    if roles["CATEGORIES"] or roles["NUMBERS"] or roles["DATES"]:
        return "table"
    return "multitask" if roles["USER"] else "text"


def _check_recipe_fields(recipe: Recipe, data: TrainingInput) -> None:
    rows, available = data.rows, data.rows.column_names
    if data.source.kind == "mail":
        # Any name can be read as a header, so a header that no message has counts as a typo.
        available = [n for n in available if n in MAIL_COLUMNS or rows[n].null_count < len(rows)]
    for name in recipe.fields:
        if name in (*data.label_columns, "label"):
            raise SpecError(f"The field {name!r} is the label, which must not be a feature.")
        if not find_field_columns(name, available):
            raise InputError(f"The input has no field {name!r}. {suggest_name(name, available)}")


def _add_class_separator(
    recipe: Recipe, settings: Mapping[str, Any], classes: list[str]
) -> Mapping[str, Any]:
    """Add the detected separator, if the recipe defines `class_separator` as None."""
    name = "class_separator"
    is_unset = name not in settings and recipe.get_definition(name) == "None"
    if not (is_unset and (separator := detect_path_separator(classes))):
        return settings
    logger.info("The labels are read as a hierarchy with the separator %r.", separator)
    return {**settings, name: repr(separator)}


def _get_headerless_columns(data: TrainingInput) -> list[str]:
    if names := data.options.read_options.get("names"):
        return [normalize_column_name(name) for name in names]
    return data.source.columns[:-1] if data.source.columns[0] == "1" else []


def _move_main_text_last(names: list[str], rows: pa.Table) -> list[str]:
    main = max(names, key=lambda name: (name in ("text", "body"), rows[name].nbytes), default=None)
    return sorted(names, key=lambda name: name == main)

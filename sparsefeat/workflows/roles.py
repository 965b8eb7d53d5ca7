"""Assigning the input's columns to a recipe's roles: TEXT, CATEGORIES, NUMBERS, DATES and USER."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.base.messages import emit_warning
from sparsefeat.data.arrow import to_numpy, unpack_boolean_array
from sparsefeat.data.dates import are_serial_numbers, is_date_column
from sparsefeat.data.nested import find_field_columns
from sparsefeat.data.target import Target
from sparsefeat.errors import InputError
from sparsefeat.recipes.recipe import Recipe
from sparsefeat.workflows.column_types import ID_NAME
from sparsefeat.workflows.leaks import (
    MIN_EVIDENCE_ROWS,
    SAMPLE_ROWS,
    find_label_copies,
    find_label_levels,
)
from sparsefeat.workflows.messages import format_items, format_names, logger
from sparsefeat.workflows.options import ColumnSelection, to_string_list
from sparsefeat.workflows.sources import MAIL_TEXT_COLUMNS, RESERVED_COLUMNS, combine_chunks
from sparsefeat.workflows.training_input import TrainingInput

type Roles = dict[str, list[str]]

_DATE_NAME = re.compile(r"(?:^|[\W_])(?:date(?:time)?|datum|created|updated|timestamp)(?:$|[\W_])")
UNSPACED_LETTER = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}]"
# A letter and a space, or a script that is written without spaces.
_PROSE = rf"\pL.*\s\S|\S\s.*\pL|{UNSPACED_LETTER}"
_MIN_SENTENCE_BYTES = 40
_MAX_CATEGORY_PHRASES = 50


def assign_roles(data: TrainingInput, recipe: Recipe | None, ignore: ColumnSelection) -> Roles:
    """Return the fields of each role: those that the options name, and the inferred ones."""
    source, texts, user = data.source, data.text_columns, data.user_column
    ignored = [source.resolve(name) for name in to_string_list(ignore)]
    users = [get_user_field(data)] if user and user not in ignored else []
    roles: Roles = {"TEXT": texts, "CATEGORIES": [], "NUMBERS": [], "DATES": [], "USER": users}
    if source.kind == "mail":
        return roles | {"TEXT": texts or list(MAIL_TEXT_COLUMNS)}
    recipe_fields = [name for name in recipe.fields if name != "text"] if recipe else []
    excluded = {*RESERVED_COLUMNS, *data.label_columns, user, *texts, *ignored, *recipe_fields}
    excluded.update(*(find_field_columns(name, source.columns) for name in recipe_fields))
    candidates = [name for name in source.columns if name not in excluded]
    uses_all_columns = recipe.roles & {"CATEGORIES", "NUMBERS", "DATES"} if recipe else not texts
    needs_text = not texts and "text" not in candidates and (not recipe or "TEXT" in recipe.roles)
    if not (uses_all_columns or needs_text):
        if candidates and not recipe:
            logger.info("To use %s too, add recipe='table'.", format_names(candidates))
        return roles | {"TEXT": texts or (["text"] if "text" in candidates else [])}
    inferred = infer_roles(
        data.rows, candidates, data.target, data.label_column or "label", bool(texts)
    )
    inferred["TEXT"] = [*texts, *inferred["TEXT"]]
    if not any(inferred.values()) and not (recipe and recipe.fields):
        raise InputError("No column is left to learn from. Name the text column with text=.")
    descriptions = [
        f"{role.lower()}: {format_names(names, 8)}"
        for role, names in inferred.items()
        if names and (not recipe or role in recipe.roles)
    ]
    if recipe and inferred["DATES"] and "DATES" not in recipe.roles:
        logger.info("The recipe does not use the dates in %s.", format_names(inferred["DATES"]))
    if descriptions and candidates != ["text"]:
        logger.info("Columns used as %s.", "; as ".join(descriptions))
    return roles | inferred


def get_user_field(data: TrainingInput) -> str:
    """Return the name by which the template reads the user."""
    return data.user_column if data.user_column and data.source.kind != "mail" else "user"


def infer_roles(
    table: pa.Table,
    names: Sequence[str],
    target: Target | None,
    label_name: str = "label",
    has_text: bool = False,
) -> Roles:
    """Classify the columns `names` as TEXT, CATEGORIES, NUMBERS or DATES, or leave them out."""
    roles: Roles = {"TEXT": [], "CATEGORIES": [], "NUMBERS": [], "DATES": []}
    unused = []
    label_copies = find_label_copies(table, [name for name in names if name != "text"], target)
    for name in names:
        if name == "text":
            roles["TEXT"].append(name)
            continue
        if name in label_copies:
            continue
        role = _infer_role(name, combine_chunks(table[name]), len(names) == 1)
        if role in roles:
            roles[role].append(name)
        else:
            unused.append(f"{name!r} ({role})")
    if target is not None:
        level_columns = find_label_levels(table, roles, target, label_name, has_text)
        roles = {role: [n for n in roles[role] if n not in level_columns] for role in roles}
        if level_columns:
            emit_warning(
                "Not used as features, because they are finer or coarser versions of the label: "
                f"{format_names(level_columns)}. If such a column is known before the label is, "
                "name it in a recipe."
            )
    if unused:
        logger.info("Not used as features: %s.", format_items(unused))
    if label_copies:
        emit_warning(
            f"Not used as features, because they repeat the label: {format_names(label_copies)}. "
            "To use such a column anyway, name it in a recipe."
        )
    return roles


def _infer_role(name: str, column: pa.Array, is_only_column: bool) -> str:
    """Return a role, or the reason why the column has none."""
    cells = column.drop_null()
    if not len(cells):
        return "empty"
    if pa.types.is_list(cells.type):
        return "TEXT" if pa.types.is_string(cells.type.value_type) else "vectors need VQ or Vector"
    is_number, has_evidence = pa.types.is_floating(cells.type), len(cells) >= MIN_EVIDENCE_ROWS
    if is_number and _DATE_NAME.search(name) and are_serial_numbers(to_numpy(cells, np.float64)):
        return "DATES"
    if is_number and not ID_NAME.search(name):
        is_row_number = has_evidence and (np.diff(to_numpy(cells, np.float64)) == 1).all()
        return "row numbers" if is_row_number and not is_only_column else "NUMBERS"
    sample = cells[:SAMPLE_ROWS]
    if not is_number and is_date_column(sample):
        return "DATES"
    if (
        not is_number
        and unpack_boolean_array(pc.match_substring_regex(sample, _PROSE)).mean() >= 0.4
    ):
        is_long = to_numpy(pc.binary_length(sample), np.int32).mean() >= _MIN_SENTENCE_BYTES
        is_varied = len(sample.unique()) > min(len(sample) / 2, _MAX_CATEGORY_PHRASES)
        if is_only_column or is_long or is_varied:
            return "TEXT"
    if has_evidence and len(cells.unique()) > 0.9 * len(cells):
        return "TEXT" if is_only_column and not is_number else "different in every row"
    return "CATEGORIES"

"""Class names as training text: a tag such as "food-safety" describes the rows that have it."""

import re

import numpy as np
import pyarrow as pa

from sparsefeat.data.arrow import from_strings
from sparsefeat.data.target import Target
from sparsefeat.workflows.recipe_binding import BoundRecipe


def append_class_name_rows(
    bound: BoundRecipe, rows: pa.Table, target: Target
) -> tuple[pa.Table, Target]:
    """If the recipe sets `class_name_rows`, add a row for each class with its name as the text."""
    spec = bound.metadata.input_spec
    is_requested = bound.recipe.evaluate_definition("class_name_rows", bound.settings)
    if not (is_requested and spec and spec.text_fields) or target.classes is None:
        return rows, target
    field = spec.text_fields[-1]
    texts = [" ".join(re.findall(r"[^\W_]+", name)) for name in target.classes.tolist()]
    # A name such as "p1234" is an id.
    codes = np.flatnonzero([any(map(str.isalpha, text.split())) for text in texts])
    if not codes.size or not pa.types.is_string(rows[field].type):
        return rows, target
    columns = {column.name: pa.nulls(codes.size, column.type) for column in rows.schema}
    columns[field] = from_strings([texts[code] for code in codes])
    name_rows = pa.Table.from_arrays(list(columns.values()), schema=rows.schema)
    name_target = Target.from_codes(codes, target.classes)
    return pa.concat_tables([rows, name_rows]), Target.concatenate([target, name_target])

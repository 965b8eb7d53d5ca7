"""The labels that `featurize` writes, numbered alike in all the files of one model."""

import os
import re

import pyarrow as pa
import pyarrow.compute as pc

from sparsefeat.base.messages import emit_warning
from sparsefeat.data.arrow import from_strings
from sparsefeat.io.writers.class_numbers import number_classes
from sparsefeat.io.writers.write import LINE_FORMATS
from sparsefeat.workflows.metadata import read_metadata
from sparsefeat.workflows.models import Model, get_class_names

_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]*)(\.[0-9]+)?")


def resolve_output_labels(
    labels: pa.Array,
    model: Model,
    output: str | os.PathLike[str],
    output_format: str,
    is_new_model: bool,
) -> tuple[pa.Array, list[str] | None]:
    """Return the `labels` and `classes` arguments of `write`.

    A new model's classes are those of `labels`, and have no numbers yet.
    """
    class_order = read_metadata(model).class_order
    classes = class_order or get_class_names(model)
    if not classes:
        return labels, None
    has_label_sets = pa.types.is_list(labels.type)
    distinct = (labels.flatten() if has_label_sets else labels).drop_null().unique()
    unseen = sorted(set(distinct.to_pylist()) - set(classes))
    numbers = {float(name) for name in classes if _NUMBER.fullmatch(name)}
    is_numbered = bool(class_order) or has_label_sets or len(numbers) < len(classes)
    if is_numbered and output_format in LINE_FORMATS:
        return labels, number_classes(output, [*classes, *unseen], () if is_new_model else classes)
    if is_numbered:
        return labels, [*classes, *unseen]
    if output_format not in LINE_FORMATS:
        return labels, None
    # Classes such as -1 and 1 are written as numbers, so an unseen label needs an unused one.
    replacements = {}
    for name in sorted(unseen, key=lambda name: not _NUMBER.fullmatch(name)):
        if not _NUMBER.fullmatch(name) or float(name) in numbers:
            replacements[name] = str(int(max(numbers)) + 1)
        numbers.add(float(replacements.get(name, name)))
    if not replacements:
        return labels, None
    emit_warning(f"Labels that the model lacks are written as unused numbers: {replacements}.")
    indices = pc.index_in(labels, from_strings(list(replacements)))
    return pc.coalesce(from_strings(list(replacements.values())).take(indices), labels), None

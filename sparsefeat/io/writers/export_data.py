"""The input of a writer: a matrix with its validated labels, ids, names and classes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from sparsefeat.data.matrix import Matrix
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.io.schema import is_list


@dataclass(frozen=True)
class ExportData:
    """A matrix and its annotations, each of which is an Arrow array or None."""

    matrix: Matrix
    labels: pa.Array
    ids: pa.Array
    names: pa.Array
    classes: pa.Array
    # False keeps column numbers in Vowpal Wabbit's lines, and the names beside the file.
    has_inline_names: bool = True

    def get_annotations(self) -> dict[str, pa.Array]:
        """Return those of labels, ids, names and classes that were given."""
        arrays = {key: getattr(self, key) for key in ("labels", "ids", "names", "classes")}
        return {key: array for key, array in arrays.items() if array is not None}

    @property
    def has_label_sets(self) -> bool:
        return self.labels is not None and pa.types.is_list(self.labels.type)

    @property
    def flat_labels(self) -> pa.Array:
        """The labels, or the items of all label sets."""
        return self.labels.flatten() if self.has_label_sets else self.labels

    def encode_label_sets(self) -> csr_array:
        """Return the indicator of rows by `classes`; without them, integer labels are indices."""
        items = self.flat_labels if self.classes is None else self.encode_labels()
        codes = items.cast(pa.int64()).to_numpy()
        rows = pc.list_parent_indices(self.labels).to_numpy()
        n_classes = codes.max(initial=0) + 1 if self.classes is None else len(self.classes)
        shape = len(self.labels), n_classes
        return csr_array((np.ones(codes.size, bool), (rows, codes)), shape)

    def encode_labels(self) -> pa.Array:
        """Return the index in `classes` of each of `flat_labels`, and null for a missing label."""
        labels = self.flat_labels
        try:
            indices = pc.index_in(labels, self.classes)
        except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise InputError(
                f"The labels ({labels.type}) and classes ({self.classes.type}) differ in type."
            ) from error
        unknown = labels.filter(pc.and_(indices.is_null(), labels.is_valid()))
        if len(unknown):
            label = unknown[0].as_py()
            hint = suggest_name(label, self.classes.to_pylist())
            raise InputError(f"The label {label!r} is not in classes. {hint}")
        return indices


def convert_to_column(
    values: object, parameter: str, length: int | None = None, unit: str = ""
) -> pa.Array:
    """Return `values` as one flat Arrow array, in which None and NaN are null."""
    if values is None:
        return None
    rule = f"{parameter} must be a flat sequence that is all text or all numbers"
    if isinstance(values, str | bytes):
        raise InputError(f"{rule}, not one string.")
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(f"{rule}: {error}.") from error
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    is_label_sets = parameter == "labels" and is_list(column.type)
    if pa.types.is_nested(column.type.value_type if is_label_sets else column.type):
        raise InputError(f"{rule}, got {column.type}.")
    if length is not None and len(column) != length:
        raise InputError(f"There are {len(column):,} {parameter} for {length:,} {unit}.")
    if is_label_sets:
        return _convert_label_sets(column)
    return column if has_numbers(column) else column.cast(pa.large_string())


def _convert_label_sets(column: pa.Array) -> pa.ListArray:
    items = convert_to_column(column.flatten(), "labels")
    if items.null_count or (has_numbers(items) and not pa.types.is_integer(items.type)):
        raise InputError("The items of label sets must be text or integers, and none missing.")
    offsets = np.append(0, column.value_lengths().fill_null(0).to_numpy().cumsum())
    return pa.ListArray.from_arrays(offsets.astype(np.int32), items, mask=column.is_null())


def convert_classes(classes: object) -> pa.Array:
    column = convert_to_column(classes, "classes")
    if column is not None and (column.null_count or not 0 < len(column.unique()) == len(column)):
        raise SpecError("classes must name each class once, and none may be missing.")
    return column


def has_numbers(column: pa.Array) -> bool:
    checks = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    return any(check(column.type) for check in checks)

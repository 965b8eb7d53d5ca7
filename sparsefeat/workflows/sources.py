"""Opening and reading a `Source`, for training and for a fitted model."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import pyarrow as pa

from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.dataframes import is_frame
from sparsefeat.errors import InputError, SpecError
from sparsefeat.io.memory import open_table
from sparsefeat.io.reading import read
from sparsefeat.io.source import Source
from sparsefeat.workflows.options import USER_FROM_DIRECTORY, InputOptions, Inputs, ProgressCallback

MAIL_TEXT_COLUMNS = ("subject", "body")
LABEL_COLUMNS = ("label", "labels")
RESERVED_COLUMNS = ("id", "label", "user")


def open_source(
    inputs: Inputs, options: InputOptions, fields: Sequence[str], types: Mapping[str, str]
) -> Source:
    """Open paths so that mail has `fields`, the user and the label. A `Source` is unchanged."""
    overrides = options.read_options
    if isinstance(inputs, Source):
        if overrides:
            raise SpecError(f"The input is already open. Pass {next(iter(overrides))}= to sf.read.")
        return inputs
    types = {normalize_column_name(name): type_name for name, type_name in types.items()}
    # Column numbers can be resolved only after the file is open.
    types = {name: type_name for name, type_name in types.items() if not name.isdecimal()}
    if is_frame(inputs):
        if invalid := [name for name in overrides if name not in ("types", "decimal")]:
            raise SpecError(f"{invalid[0]}= applies only to files, and the input is a table.")
        return open_table(inputs, {**types, **overrides.get("types", {})}, overrides.get("decimal"))
    names = [
        name
        for name in (*fields, options.user, *options.labels)
        if name and name != USER_FROM_DIRECTORY
    ]
    headers = [n for n in map(normalize_column_name, names) if n not in (*RESERVED_COLUMNS, "text")]
    arguments = {
        "users": options.user == USER_FROM_DIRECTORY,
        **overrides,
        "headers": [*headers, *overrides.get("headers", ())],
        "types": {**types, **overrides.get("types", {})},
    }
    return read(inputs, **arguments)


def apply_column_types(source: Source, types: Mapping[str, str]) -> Source:
    """Return the source with these column types. Its schema is inferred again only on a change."""
    is_unchanged = types.items() <= source.types.items()
    return source if is_unchanged else source.with_types(dict(types.items()))


def list_label_names(fields: Collection[str]) -> list[str]:
    """Return the default names of the label column. "labels" may be a feature instead."""
    return [name for name in LABEL_COLUMNS if name in RESERVED_COLUMNS or name not in fields]


def resolve_user_column(source: Source, user: str) -> str:
    if user != USER_FROM_DIRECTORY or user in source.columns:
        return source.resolve(user)
    if "user" not in source.columns:
        raise InputError("user='folder' requires a directory for each user, as in alice/spam/.")
    return "user"


def iterate_batches(source: Source, progress: ProgressCallback | None) -> Iterator[pa.RecordBatch]:
    for batch in source:
        yield batch
        if progress:
            progress("Reading", source.bytes_read, source.total_bytes)


def read_table(source: Source, progress: ProgressCallback | None) -> pa.Table:
    return pa.Table.from_batches(list(iterate_batches(source, progress)), source.schema)


def combine_chunks(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column

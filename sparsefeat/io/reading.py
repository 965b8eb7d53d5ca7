"""`read`: lists the files, opens a reader for each and returns a `Source`."""

import glob
import os
import re
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Literal

from sparsefeat.data.column_names import normalize_column_name
from sparsefeat.data.dataframes import is_frame
from sparsefeat.errors import InputError, SpecError
from sparsefeat.io.detection import open_readers, read_text_head
from sparsefeat.io.filesystem.files import closing_archive
from sparsefeat.io.filesystem.listing import InputListing, escape_file_name, list_input
from sparsefeat.io.formats.documents import MAIL_COLUMNS
from sparsefeat.io.formats.lines import LineAlignedReader, LineReader
from sparsefeat.io.options import ReadOptions, normalize_codec_name
from sparsefeat.io.problems import ReadLog
from sparsefeat.io.reader import Reader
from sparsefeat.io.source import Source

type InputPath = str | os.PathLike[str]

_FIELD_AND_PATH = re.compile(r"([\w-]+)=(.+)", re.DOTALL)


def read(
    paths: InputPath | Iterable[InputPath] | Mapping[str, InputPath],
    *,
    format: str | None = None,
    names: Sequence[str] | None = None,
    headers: Sequence[str] = (),
    users: bool | Literal["each"] = False,
    types: Mapping[str, str] | None = None,
    has_header: bool | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    table: str | None = None,
) -> Source:
    """Open mail, text or tables as a stream of Arrow record batches.

    Every row has a text `id`, and a `label` and a `user` where the input gives them. Whatever
    was skipped, repaired or guessed is in the result's `problems`.

    Parameters
    ----------
    paths : path, several paths, or a mapping from field to path
        Files, directories, tar archives, glob patterns, or "-" for standard input, also compressed.
        A mapping, or strings such as "en=train.en", name line-aligned files.
    format : str
        "mail" or "text" for a row per file; "mbox", "lines", "fasttext", "csv", "tsv", "jsonl",
        "parquet", "arrow" or "workbook". By default it follows the extension, or the content.
    names : sequence of str
        The columns of a delimited file. Without names or a header they are "1", "2" and so on.
    headers : sequence of str
        Mail headers to read besides subject, from and to.
    users : bool or "each"
        Whether the first directory level names the user, and the remaining levels the label.
        With "each", a directory belongs to one user even if it is the only one given.
    types : mapping from column to "text" or "number"
        Overrides the inferred types. Names that the input lacks are ignored.
    has_header, separator, decimal, encoding
        Override what is otherwise detected from the file.
    table : str
        The sheet of a workbook, or the key of a JSON object that holds several tables.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     pathlib.Path(directory, "spam").mkdir()
    ...     _ = pathlib.Path(directory, "spam", "1.txt").write_text("Cheap pills")
    ...     sf.read(directory).table().to_pylist()
    [{'text': 'Cheap pills', 'label': 'spam', 'id': 'spam/1.txt'}]
    """
    options = ReadOptions(
        format=format,
        names=None if names is None else _normalize_names("names", names),
        headers=_select_extra_headers(headers),
        users=users,
        types={normalize_column_name(name): value for name, value in (types or {}).items()},
        has_header=has_header,
        separator="\t" if separator == r"\t" else separator,
        decimal=decimal,
        encoding=encoding and normalize_codec_name(encoding),
        table=table,
    )
    fields, input_paths = _parse_paths(paths)
    log, spool_directories = ReadLog(), []

    @cache
    def get_spool_directory() -> str:
        spool_directories.append(tempfile.TemporaryDirectory(prefix="sparsefeat-"))
        return spool_directories[0].name

    with closing_archive():
        inputs = [
            list_input(path, prefix, log, get_spool_directory)
            for path, prefix in zip(input_paths, _compute_id_prefixes(input_paths), strict=True)
        ]
        if fields:
            readers = [_open_parallel(fields, inputs, options, log)]
        else:
            readers = open_readers(inputs, options, log)
    _check_readers(readers, inputs, log)
    return Source(readers, options, log.problems, spool_directories)


def _normalize_names(parameter: str, names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise SpecError(f"{parameter}= must be a list of names, such as {names.split(',')}.")
    return tuple(normalize_column_name(name) for name in names)


def _select_extra_headers(headers: Sequence[str]) -> tuple[str, ...]:
    names = dict.fromkeys(_normalize_names("headers", headers))
    if reserved := [name for name in names if name in ("id", "label", "user", "")]:
        raise SpecError(f"A mail header cannot be read as the column {reserved[0]!r}.")
    return tuple(name for name in names if name not in MAIL_COLUMNS)


def _parse_paths(paths: object) -> tuple[tuple[str, ...], list[str]]:
    """Return the field names of a parallel corpus, if it is one, and the paths."""
    if is_frame(paths):
        raise SpecError(
            f"read requires paths, not a {type(paths).__name__}. Pass a table in memory directly "
            "to train, predict or a Featurizer."
        )
    items = paths.values() if isinstance(paths, Mapping) else paths
    if isinstance(items, (str, bytes, os.PathLike)) or not isinstance(items, Iterable):
        items = [items]
    input_paths = []
    for path in items:
        if not isinstance(path, (str, bytes, os.PathLike)):
            raise SpecError(f"read requires paths, not a {type(path).__name__}.")
        # Windows shells leave patterns to the program.
        is_literal = os.path.lexists(name := os.fsdecode(path)) or isinstance(paths, Mapping)
        matched = [] if is_literal or "\0" in name else sorted(glob.glob(name, recursive=True))
        input_paths += matched or [name]
    if not input_paths:
        raise SpecError("read needs at least one path.")
    if input_paths.count("-") > 1:
        raise SpecError("Standard input can be given only once.")
    matches = [
        None if os.path.exists(path) else _FIELD_AND_PATH.fullmatch(path) for path in input_paths
    ]
    if isinstance(paths, Mapping):
        fields = _normalize_names("paths", list(paths))
    elif all(matches):
        fields = _normalize_names("paths", [match[1] for match in matches if match])
        input_paths = [os.path.expanduser(match[2]) for match in matches if match]
    else:
        return (), input_paths
    if len(set(fields)) < len(fields):
        raise SpecError(f"Each parallel file needs a distinct field, not {list(fields)}.")
    return fields, input_paths


def _compute_id_prefixes(paths: Sequence[str]) -> list[str]:
    """Return the id prefix of each input: its path relative to the common directory."""
    if len(paths) == 1:
        return [""]
    absolute_paths = [os.path.abspath(path) for path in paths]
    try:
        common = os.path.commonpath([os.path.dirname(path) for path in absolute_paths])
    except ValueError:
        # They are on different drives.
        common = ""
    return [
        "stdin/"
        if path == "-"
        else escape_file_name(absolute[len(common) :].replace(os.sep, "/")).lstrip("/") + "/"
        for path, absolute in zip(paths, absolute_paths, strict=True)
    ]


def _open_parallel(
    fields: tuple[str, ...], inputs: Sequence[InputListing], options: ReadOptions, log: ReadLog
) -> Reader:
    readers = []
    for listing in inputs:
        if listing.is_directory:
            raise InputError(f"{listing.path} has several files, but a parallel field needs one.")
        head = read_text_head(listing.files[0], options, log)
        readers.append(LineReader(file=listing.files[0], text_encoding=head.text_encoding))
    return LineAlignedReader(fields, tuple(readers))


def _check_readers(readers: Sequence[Reader], inputs: Sequence[InputListing], log: ReadLog) -> None:
    for listing in inputs:
        if not listing.files:
            log.report(escape_file_name(listing.path), "There are no files to read in it.")
    by_kind = {reader.kind: reader.first_file.display_path for reader in reversed(readers)}
    if len(by_kind) > 1:
        description = " and ".join(f"{file} is {kind}" for kind, file in reversed(by_kind.items()))
        raise InputError(
            f"The inputs must be of one kind, but {description}. Read each alone, or set format=."
        )

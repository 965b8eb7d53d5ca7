"""The check that an output file is none of the inputs."""

import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress

from sparsefeat.errors import SpecError
from sparsefeat.io.filesystem.listing import walk_directory
from sparsefeat.io.problems import ReadLog

type AnyPath = str | os.PathLike[str]


def require_not_input(output: AnyPath, inputs: Iterable[AnyPath]) -> None:
    """Raise `SpecError` if `output` is one of `inputs`, or a data file in such a directory."""
    if os.path.isfile(output):
        status = os.stat(output)
        files = _iter_files(inputs, include_directories=not _is_earlier_output(output))
        matches = (path for path in files if _has_status(path, status))
    else:
        # An input may be another output of the same command, which does not exist yet.
        name = os.path.basename(output)
        candidates = (path for path in inputs if os.fspath(path).endswith(name))
        matches = (path for path in candidates if os.path.abspath(path) == os.path.abspath(output))
    if (match := next(matches, None)) is not None:
        raise SpecError(
            f"Writing {os.fspath(output)} would replace {os.fspath(match)}. Choose another name."
        )


def _has_status(path: AnyPath, status: os.stat_result) -> bool:
    return os.path.isfile(path) and os.path.samestat(status, os.stat(path))


def _iter_files(inputs: Iterable[AnyPath], include_directories: bool) -> Iterator[AnyPath]:
    for path in inputs:
        if not os.path.isdir(path):
            yield path
        elif include_directories:
            root = os.fspath(path)
            yield from (file.path for file in walk_directory(root, root, "", ReadLog()))


def _is_earlier_output(path: AnyPath) -> bool:
    """Whether `path` is a model or an npz matrix that is no part of a shard directory."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        is_shard_file = os.path.basename(os.path.realpath(path)).startswith("shard-")
        return not is_shard_file and bool({"model.json", "indptr.npy"} & set(archive.namelist()))
    return False

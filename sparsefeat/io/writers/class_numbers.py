"""Numbering classes so that the files in one directory agree."""

import json
import mmap
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from sparsefeat.errors import InputError
from sparsefeat.io.filesystem.atomic import is_stream

SIDECAR_SUFFIX = ".meta.json"


def number_classes(
    path: str | os.PathLike[str], labels: Sequence[str], known: Sequence[str] = ()
) -> list[str]:
    """Return the classes in the order of their numbers, for a file with these distinct `labels`.

    The order starts with `known`, continues as in the files beside `path` that have related
    classes, and ends with the other labels, sorted. `InputError` means that no order agrees.
    """
    classes, label_set = list(known), set(labels)
    if label_set <= set(known):
        return classes
    neighbors = dict(_iter_neighbor_classes(path))
    for other in sorted(neighbors.values(), key=len, reverse=True):
        # A single class is no task of its own, so it belongs with the neighbors.
        is_related = label_set <= set(other) or set(other) <= label_set or len(label_set) == 1
        if (is_related or known) and other[: len(classes)] == classes:
            classes = other
    classes = [*classes, *sorted(label_set - set(classes))]
    for name, other in neighbors.items():
        shared = label_set.intersection(other).difference(known)
        if shared and classes[: len(other)] != other[: len(classes)]:
            raise InputError(
                f"{os.fspath(path)} and {name} both have the class {min(shared)!r}, but would "
                "number their classes differently. List the classes of both files with classes=."
            )
    return classes


def _iter_neighbor_classes(path: str | os.PathLike[str]) -> Iterator[tuple[str, list[str]]]:
    if is_stream(path):
        return
    for sidecar in sorted(Path(path).parent.glob(f"*{SIDECAR_SUFFIX}")):
        data_path = sidecar.with_name(sidecar.name.removesuffix(SIDECAR_SUFFIX))
        if data_path != Path(path) and data_path.is_file() and (classes := _read_classes(sidecar)):
            yield data_path.name, classes


def _read_classes(sidecar: Path) -> list[str]:
    """Parse the last key only, since the ids before it can take gigabytes."""
    with (
        suppress(OSError, ValueError, KeyError, TypeError),
        open(sidecar, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
    ):
        classes = json.loads(b"{" + content[content.rfind(b'"classes": [') :])["classes"]
        return classes if all(isinstance(name, str) for name in classes) else []
    return []

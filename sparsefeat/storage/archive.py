"""The model file's container: an uncompressed zip of `model.json` and numbered `.npy` arrays."""

import json
import math
import os
import sys
import zipfile
from collections.abc import Sequence
from typing import IO, Any, BinaryIO

import numpy as np
from numpy.lib import format as npy

from sparsefeat.arrays import Array
from sparsefeat.errors import StorageError

FORMAT = "sparsefeat model"
VERSION = 1
# Numbers, strings and dates: never objects, which NumPy would unpickle.
ARRAY_KINDS = "biufSUMm"
_DOCUMENT_NAME = "model.json"


def write_archive(file: BinaryIO, document: dict[str, Any], arrays: Sequence[Array]) -> None:
    """Write the same bytes for the same model: every member has the minimum zip timestamp."""
    with zipfile.ZipFile(file, "w") as archive:
        text = json.dumps({"format": FORMAT, "version": VERSION, **document}, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(_DOCUMENT_NAME), text)
        for index, array in enumerate(arrays):
            entry = zipfile.ZipInfo(f"{index}.npy")
            entry.file_size = array.nbytes
            with archive.open(entry, "w") as member:
                npy.write_array(member, array, (1, 0), allow_pickle=False)


def read_archive(file: BinaryIO) -> tuple[dict[str, Any], list[Array]]:
    """Return the document and its arrays, which together are never larger than the file."""
    if file.read(4) != b"PK\3\4":
        raise _build_format_error()
    size = file.seek(0, os.SEEK_END)
    try:
        archive = zipfile.ZipFile(file)
    except zipfile.BadZipFile as error:
        raise ValueError("the zip central directory is missing or unreadable") from error
    entries = archive.infolist()
    if _DOCUMENT_NAME not in archive.namelist():
        raise _build_format_error()
    is_compressed = any(entry.compress_type != zipfile.ZIP_STORED for entry in entries)
    if is_compressed or sum(max(e.file_size, e.compress_size) for e in entries) > size:
        raise ValueError("its members are compressed, or their declared size exceeds the file size")
    document = json.loads(archive.read(_DOCUMENT_NAME))
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise _build_format_error()
    if document["version"] > VERSION:
        raise StorageError(
            f"It has format version {document['version']}, and this release of sparsefeat reads "
            f"up to version {VERSION}. Upgrade sparsefeat."
        )
    arrays = []
    for index in range(len(entries) - 1):
        entry = archive.getinfo(f"{index}.npy")
        with archive.open(entry) as member:
            arrays.append(_read_array(member, entry.file_size))
    return document, arrays


def _read_array(member: IO[bytes], size: int) -> Array:
    version = npy.read_magic(member)
    shape, _, dtype = npy.read_array_header_1_0(member)
    # NumPy allocates the size in the header. Reading to the end also verifies the CRC.
    size_matches = math.prod(shape) * dtype.itemsize == size - member.tell()
    if version != (1, 0) or dtype.kind not in ARRAY_KINDS or not dtype.itemsize or not size_matches:
        raise ValueError(f"the header of {member.name} does not match its data")
    member.seek(0)
    array = npy.read_array(member, allow_pickle=False).astype(dtype.newbyteorder("="), copy=False)
    # NumPy validates neither Boolean bytes nor code points.
    for kind, code_dtype, maximum in (("b", np.uint8, 1), ("U", np.uint32, sys.maxunicode)):
        if dtype.kind == kind and int(array.ravel().view(code_dtype).max(initial=0)) > maximum:
            raise ValueError(f"{member.name} contains invalid {dtype} values")
    return array


def _build_format_error() -> StorageError:
    return StorageError("It is not a sparsefeat model file. Pass a file written by sf.save.")

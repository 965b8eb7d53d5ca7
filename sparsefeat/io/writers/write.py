"""Writing a feature matrix for another tool."""

import gzip
import json
import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

from sparsefeat.data.validation import validate_matrix
from sparsefeat.errors import InputError, SpecError, suggest_name
from sparsefeat.io.filesystem.atomic import atomic_write, is_stream
from sparsefeat.io.writers.binary import write_npz, write_parquet
from sparsefeat.io.writers.class_numbers import SIDECAR_SUFFIX
from sparsefeat.io.writers.export_data import ExportData, convert_classes, convert_to_column
from sparsefeat.io.writers.text import resolve_classes, write_svmlight, write_vw, write_vw_ldf

_WRITERS: dict[str, Callable[[BinaryIO, ExportData], None]] = {
    "npz": write_npz,
    "parquet": write_parquet,
    "svmlight": write_svmlight,
    "xgboost": partial(write_svmlight, first_column=0),
    "lightgbm": partial(write_svmlight, first_column=0),
    "vw": write_vw,
    "vw-ldf": write_vw_ldf,
}
_SUFFIXES = {
    ".npz": "npz",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".svm": "svmlight",
    ".svmlight": "svmlight",
    ".libsvm": "svmlight",
    ".xgb": "xgboost",
    ".lgb": "lightgbm",
    ".vw": "vw",
    ".ldf": "vw-ldf",
}
_VW_FORMATS = ("vw", "vw-ldf")
# These formats number the classes, and have a sidecar JSON file for what they cannot store.
LINE_FORMATS = ("svmlight", "xgboost", "lightgbm", *_VW_FORMATS)
_GZIP_FORMATS = ("svmlight", *_VW_FORMATS)


def write(
    path: str | os.PathLike[str],
    X: Any,
    labels: Any = None,
    ids: Any = None,
    format: str | None = None,
    names: Any = None,
    classes: Any = None,
) -> None:
    """Write a matrix with its labels and ids. If that fails, a previous file stays intact.

    Parameters
    ----------
    path : str or path
        The svmlight and Vowpal Wabbit formats may end in `.gz`. What they cannot store,
        such as the class behind a number, goes to `PATH.meta.json`.
    X : sparse matrix, array or centered matrix
        A centered matrix is written with all its values, if it is small enough.
    labels, ids : sequence, optional
        One per row; for "vw-ldf", one per record. Each label may be a list, for label sets, which
        "xgboost" and "lightgbm" cannot store.
    format : {"npz", "parquet", "svmlight", "xgboost", "lightgbm", "vw", "vw-ldf"}, optional
        The default follows the suffix. "svmlight" counts columns from 1, as LIBLINEAR does, and
        "xgboost" and "lightgbm" from 0. "vw-ldf" is Vowpal Wabbit's label-dependent format, for
        the matrix of `transform_candidates`.
    names : sequence of str, optional
        One per column. Vowpal Wabbit's formats use them in place of column numbers.
    classes : sequence, optional
        The order in which classes are numbered: from 1 for Vowpal Wabbit's single labels, else
        from 0. The default for text labels is that of related files in the same directory,
        or else sorted order. "vw-ldf" needs it, in the order of the candidate rows.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = Path(directory, "mail.vw")
    ...     sf.write(path, [[0, 0.1], [2, 0]], [1, -1], names=["UNIGRAM:hi", "BIGRAM:# buy"])
    ...     print(path.read_text(), end="")
    1 | BIGRAM%3A#%20buy:0.1
    -1 | UNIGRAM%3Ahi:2
    """
    format = resolve_output_format(path, format)
    write_export_data(path, build_export_data(X, labels, ids, names, classes, format), format)


def write_export_data(path: str | os.PathLike[str], content: ExportData, format: str) -> None:
    """Write validated content in a format that `resolve_output_format` returned."""
    sidecar_path = Path(os.fspath(path) + SIDECAR_SUFFIX)
    sidecar = {}
    if content.has_label_sets and format in ("xgboost", "lightgbm"):
        raise SpecError(f"The format {format!r} has no label sets. Write svmlight, npz or Parquet.")
    if format in LINE_FORMATS:
        content = resolve_classes(content, path)
        sidecar = _build_sidecar(content, format)
    with ExitStack() as stack:
        file = stack.enter_context(atomic_write(path, sync=False))
        if _is_gzip(path):
            # No name or time in the header: the same matrix gives the same bytes.
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0)))
        _WRITERS[format](file, content)
        # A full disk must raise before the sidecar of a previous file is replaced.
        file.flush()
        if sidecar and not is_stream(path):
            with atomic_write(sidecar_path, sync=False) as sidecar_file:
                sidecar_file.write(json.dumps(sidecar, ensure_ascii=False).encode())
    if format in LINE_FORMATS and not sidecar and sidecar_path.is_file():
        sidecar_path.unlink()


def resolve_output_format(path: str | os.PathLike[str], format: str | None = None) -> str:
    """Return the format that `write` would use, or raise; callers can ask before any long work."""
    if format is None:
        suffix = Path(os.fspath(path).lower().removesuffix(".gz")).suffix
        if suffix not in _SUFFIXES:
            raise SpecError(
                f"Cannot infer a format from the name {os.fspath(path)}. End it in one of "
                f"{', '.join(_SUFFIXES)}, or set format=."
            )
        format = _SUFFIXES[suffix]
    if format not in _WRITERS:
        raise SpecError(f"Unknown output format {format!r}. {suggest_name(format, _WRITERS)}")
    if _is_gzip(path) and format not in _GZIP_FORMATS:
        raise SpecError(f"Readers of {format} cannot open a gzipped file. Remove the .gz.")
    return format


def _is_gzip(path: str | os.PathLike[str]) -> bool:
    return os.fspath(path).lower().endswith(".gz")


def _build_sidecar(content: ExportData, format: str) -> dict[str, list[object]]:
    inline = {"labels"}
    if format in _VW_FORMATS:
        inline |= {"ids", "names"} if content.has_inline_names else {"ids"}
    annotations = content.get_annotations()
    return {key: array.to_pylist() for key, array in annotations.items() if key not in inline}


def build_export_data(
    X: Any, labels: Any, ids: Any, names: Any, classes: Any, format: str
) -> ExportData:
    """Validate the arguments of `write`."""
    matrix, classes = validate_matrix(X), convert_classes(classes)
    if matrix.shift is not None:
        matrix = validate_matrix(matrix.export())
    n_records, unit = matrix.shape[0], "rows"
    if format == "vw-ldf":
        if classes is None:
            raise SpecError("vw-ldf needs classes=, in the order of each record's candidate rows.")
        n_records, remainder = divmod(n_records, len(classes))
        unit = f"records of {len(classes)} candidate rows"
        if remainder:
            raise InputError(
                f"vw-ldf takes a row per record and class, but {matrix.shape[0]:,} rows do not "
                f"divide by {len(classes)} classes. Pass the matrix of transform_candidates."
            )
    return ExportData(
        matrix,
        convert_to_column(labels, "labels", n_records, unit),
        convert_to_column(ids, "ids", n_records, unit),
        convert_to_column(names, "names", matrix.n_columns, "columns"),
        classes,
    )

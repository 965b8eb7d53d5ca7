"""Validation of the matrices and sample weights that users pass, before any kernel runs."""

import sys
from typing import Any

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.data.csr import choose_index_dtype
from sparsefeat.data.dataframes import is_pandas, is_table, list_column_names
from sparsefeat.data.matrix import Matrix
from sparsefeat.errors import InputError, LimitError
from sparsefeat.kernels import matrix as kernels


def validate_matrix(X: Any, *, allow_missing: bool = True) -> Matrix:
    """Return any sparse, dense or centered input in canonical form. `X` is never changed.

    The result shares the arrays of an input that is canonical already. float32 and types that it
    holds exactly give float32, the others float64. NaN is missing; infinity is an error.
    """
    if isinstance(X, Matrix):
        return X
    centered_module = sys.modules.get("sparsefeat.data.centered")
    if centered_module and isinstance(X, centered_module.CenteredMatrix):
        centered: Matrix = X.centered_matrix
        return centered if allow_missing else centered.fill_missing()
    sparse = sys.modules.get("scipy.sparse")
    matrix = _convert_sparse(X) if sparse and sparse.issparse(X) else _convert_dense(X)
    flags = _inspect_matrix(matrix)
    if flags & (kernels.UNSORTED | kernels.ZERO):
        canonical = matrix.tocsr().copy()
        canonical.has_sorted_indices = canonical.has_canonical_format = False
        canonical.sum_duplicates()
        canonical.eliminate_zeros()
        matrix = Matrix(canonical.indptr, canonical.indices, canonical.data, matrix.n_columns)
        flags = _inspect_matrix(matrix)
    if flags & kernels.MISSING and not allow_missing:
        raise InputError(
            f"X has NaN {format_first_position(matrix, np.isnan(matrix.data))}. Impute missing "
            "values, or use sf.Pipeline, which excludes them from statistics and reads them as 0."
        )
    return matrix


def format_first_position(matrix: Matrix, mask: Array) -> str:
    """Describe the row and column of the first stored value that is true in `mask`."""
    entry = int(mask.argmax())
    row = np.searchsorted(matrix.indptr, entry, side="right") - 1
    return f"in row {row}, column {matrix.indices[entry]}"


def require_n_features(matrix: Matrix, n_features: int, owner: object) -> None:
    if matrix.n_columns != n_features:
        raise InputError(
            f"X has {matrix.n_columns} features, but {type(owner).__name__} is expecting "
            f"{n_features} features as input. Prepare it as the training data was prepared."
        )


def require_rows_and_columns(matrix: Matrix, owner: object) -> None:
    """Reject an empty matrix. Zero columns are valid if a template produced no feature."""
    if not matrix.shape[0] or not (matrix.n_columns or matrix.layout):
        missing = "feature" if matrix.shape[0] else "sample"
        raise InputError(
            f"Found array with 0 {missing}(s) (shape={matrix.shape}) while a minimum of 1 is "
            f"required by {type(owner).__name__}."
        )


def get_column_names(X: Any) -> Array | None:
    """Return a table's column names, if it has any and all are strings."""
    if not is_table(X):
        return None
    names = list_column_names(X)
    return np.array(names, object) if all(isinstance(name, str) for name in names) else None


def validate_sample_weight(sample_weight: Any, n_rows: int) -> Array | None:
    """Return one finite, non-negative float64 weight per row, or None for None."""
    if sample_weight is None:
        return None
    try:
        weights = np.array(sample_weight, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must hold numbers: {error}.") from error
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(
            f"sample_weight has shape {weights.shape} for {n_rows:,} rows. Give one weight per row."
        )
    valid = np.isfinite(weights) & (weights >= 0)
    if not valid.all():
        row = valid.argmin()
        raise InputError(
            f"sample_weight is {weights[row]} in row {row}. Weights are finite and not negative."
        )
    if n_rows and not weights.any():
        raise InputError("Every sample weight is zero. Give at least one row a positive weight.")
    return weights


def _choose_float_dtype(dtype: np.dtype[Any]) -> type:
    if dtype.kind == "c":
        raise InputError("Complex data not supported. Give real numbers.")
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def _require_2d_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(
            f"Expected a 2D array of rows by columns, got shape {shape}. Reshape your data with "
            "reshape(-1, 1) for one column or reshape(1, -1) for one row."
        )
    if shape[1] > limits.MATRIX_COLUMNS:
        raise LimitError(
            f"X has {shape[1]:,} columns, and the limit is {limits.MATRIX_COLUMNS:,}. "
            "Hash it into fewer."
        )


def _convert_dense(X: Any) -> Matrix:
    hint = "Text and records go through sf.Featurizer first."
    if is_pandas(X) and np.ndim(X) == 2 and X.isna().to_numpy().any():
        X = X.to_numpy(object, na_value=np.nan)
    try:
        dense = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else X
        dense = np.asarray(dense)
        if dense.dtype.kind == "O" and dense.ndim == 2:
            dense = dense.astype(np.float64)
    except ValueError as error:
        raise InputError(f"X is not a matrix of numbers: {error}. {hint}") from error
    if dense.dtype.kind not in "biufc":
        raise InputError(f"X is not a matrix of numbers: it holds {dense.dtype} values. {hint}")
    _require_2d_shape(dense.shape)
    dense = dense.astype(_choose_float_dtype(dense.dtype), copy=False)
    stored = dense != 0
    index_dtype = choose_index_dtype(dense.size, dense.shape[1])
    indptr = np.concatenate([[0], stored.sum(axis=1).cumsum()]).astype(index_dtype)
    indices = np.broadcast_to(np.arange(dense.shape[1], dtype=index_dtype), dense.shape)[stored]
    return Matrix(indptr, indices, dense[stored], dense.shape[1])


def _convert_sparse(X: Any) -> Matrix:
    _require_2d_shape(X.shape)
    dtype = _choose_float_dtype(X.dtype)
    if X.format != "csr":
        X = _convert_to_csr(X, dtype)
    indptr, indices, data = X.indptr, X.indices, X.data
    is_valid = all(array.ndim == 1 for array in (indptr, indices, data))
    is_valid = is_valid and indptr.dtype.kind in "iu" and indices.dtype.kind in "iu"
    if not is_valid or indptr.size != X.shape[0] + 1 or indptr[0] != 0:
        raise _build_malformed_error("indptr needs one integer per row, after a leading 0")
    size = int(indptr[-1])
    if not 0 <= size <= min(indices.size, data.size):
        raise _build_malformed_error("indptr points past the end of its values")
    index_dtype = np.int32 if indices.dtype == indptr.dtype == np.int32 else np.int64
    return Matrix(
        np.ascontiguousarray(indptr, index_dtype),
        np.ascontiguousarray(indices[:size], index_dtype),
        np.ascontiguousarray(data[:size], dtype),
        int(X.shape[1]),
    )


def _convert_to_csr(X: Any, dtype: type) -> Any:
    # SciPy's conversions trust their input, and would add small integers with overflow.
    try:
        if X.format == "coo":
            return type(X)((X.data.astype(dtype), X.coords), X.shape).tocsr()
        if X.format in ("csc", "bsr"):
            X = X.copy()
            X.check_format()
        return X.tocsr()
    except ValueError as error:
        raise _build_malformed_error(str(error)) from error


def _inspect_matrix(matrix: Matrix) -> int:
    flags = kernels.inspect_csr(matrix.indptr, matrix.indices, matrix.data, matrix.n_columns)
    if flags & kernels.BAD_INDPTR:
        raise _build_malformed_error("indptr decreases")
    if flags & kernels.BAD_INDEX:
        raise _build_malformed_error(
            f"a column index lies outside its {matrix.n_columns:,} columns"
        )
    if flags & kernels.INFINITE:
        raise InputError(
            f"X contains infinity {format_first_position(matrix, np.isinf(matrix.data))}. "
            "Replace it with a number, or with NaN if the value is unknown."
        )
    return flags


def _build_malformed_error(cause: str) -> InputError:
    return InputError(f"X is a malformed sparse matrix: {cause}. Check the code that built it.")


def check_scaled_matrix(result: Matrix) -> Matrix:
    """Return a kernel's result without its zeros, and reject one that overflowed."""
    if (infinite := np.isinf(result.data)).any():
        raise InputError(
            f"The value {format_first_position(result, infinite)} overflows {result.data.dtype} "
            "when it is scaled. Check that value, or use float64."
        )
    return result.drop_zeros()

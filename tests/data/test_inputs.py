import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import dense_reference as reference

import sparsefeat as sf
from sparsefeat.data import csr
from sparsefeat.data.matrix import stack_rows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_matrix, validate_sample_weight


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_sparse_format(form):
    X = reference.make_random_table(0, signed=True)
    np.testing.assert_array_equal(validate_matrix(sparse.coo_matrix(X).asformat(form)).toarray(), X)


@pytest.mark.parametrize(
    ("name", "index", "value"),
    [("indices", 1, 3), ("indices", 1, -1), ("indptr", 1, 9), ("indptr", 3, 9), ("indptr", 0, 1)],
)
@pytest.mark.parametrize("form", ["csr", "csc"])
def test_malformed_matrices_are_rejected(form, name, index, value):
    X = sparse.eye_array(3, format=form)
    getattr(X, name)[index] = value
    with pytest.raises(sf.InputError, match="malformed"):
        validate_matrix(X)


def test_a_stale_canonical_flag_is_not_trusted():
    X = sparse.csr_array([[1.0, 2.0, 3.0]])
    assert X.has_canonical_format
    X.indices[:] = [2, 0, 2]
    assert validate_matrix(X).toarray().tolist() == [[2, 0, 4]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 0], [0, -np.inf]], "infinity in row 1, column 1"),
        (["some text"], "Featurizer"),
        ([{"text": "hello"}], "Featurizer"),
        ([1, 2], "2D array"),
        (pd.DataFrame({"text": ["hello"]}), "Featurizer"),
        ([[1], [1, 2]], "not a matrix"),
        ([[np.nan]], "NaN in row 0, column 0"),
        (sparse.csr_array((1, 2**40)), "limit"),
    ],
)
def test_invalid_matrices(X, message):
    with pytest.raises(sf.InputError, match=message):
        validate_matrix(X, allow_missing=False)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None], "None in row 1"),
        (["a", np.nan], "nan in row 1"),
        (pd.Series(["a", None], dtype="string"), "row 1"),
        ([1.0, np.nan], "row 1"),
        ([1, "1"], "int and str"),
        ([1], "2 rows and 1 labels"),
        (np.array([[1, 2], [3, 4]]), "1d"),
    ],
)
def test_invalid_labels(y, message):
    with pytest.raises(sf.InputError, match=message):
        Target.from_labels(y, 2, None)


@pytest.mark.parametrize("weights", [[1], [1, -1], [1, np.nan], [0, 0], ["a", "b"]])
def test_invalid_weights(weights):
    with pytest.raises(sf.InputError, match="weight"):
        validate_sample_weight(weights, 2)


@pytest.mark.parametrize("shape", [(48, 14), (300, 200)])
def test_taking_and_stacking(shape):
    X = reference.make_random_table(0, True, True, shape)
    matrix, rows, columns = validate_matrix(X), np.array([9, 3, 9, 0]), np.arange(1, shape[1], 3)
    np.testing.assert_array_equal(matrix.take_columns(columns).toarray(), X[:, columns])
    np.testing.assert_array_equal(matrix.fill_missing().toarray(), np.nan_to_num(X))
    stacked = stack_rows([matrix.take_rows(rows), matrix.take_rows(X[:, 0] > 0)])
    np.testing.assert_array_equal(stacked.toarray(), np.vstack([X[rows], X[X[:, 0] > 0]]))


def test_wide_indices(monkeypatch):
    X, y = reference.make_random_table(0), reference.make_random_classes(0, 3)
    pipeline = sf.Pipeline(sf.Select(k=13), sf.TfIdf(), sf.Normalize())
    monkeypatch.setattr(csr, "INT32_LIMIT", 10)
    actual = pipeline.fit_transform(X, y)
    assert actual.indices.dtype == np.int64
    np.testing.assert_allclose(
        actual.toarray(), reference.normalize(reference.tfidf(np.delete(X, 2, 1)))
    )

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import hstack
from sklearn.linear_model import Ridge
from support.linear_problems import center_matrix, make_topic_data

import sparsefeat as sf
from sparsefeat.data.rows import TrainingRows
from sparsefeat.data.target import Target
from sparsefeat.data.validation import validate_matrix


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("center", [True, False])
def test_solution_matches_sklearn_ridge(fit_intercept, center):
    X, y = make_topic_data()
    rng = np.random.default_rng(0)
    X = hstack([X, rng.normal([1e4, 0], [1e3, 1e6], (y.size, 2))], format="csr")
    matrix = center_matrix(X) if center else X
    dense, weights, y = matrix.toarray(), rng.uniform(0, 2, y.size), y + 100.0
    reference = Ridge(0.5, fit_intercept=fit_intercept, solver="svd").fit(dense, y, weights)
    model = sf.RidgeRegressor(0.5, fit_intercept=fit_intercept).fit(matrix, y, weights)
    assert_allclose(model.predict(matrix), reference.predict(dense), rtol=1e-4, atol=1e-3)
    assert model.score(matrix, y, weights) == pytest.approx(
        reference.score(dense, y, weights), rel=1e-4
    )
    assert_allclose(
        dense @ model.column_weights() + model.intercept_, model.predict(matrix)[:, None]
    )


def test_abalone(corpora):
    table = np.loadtxt(corpora / "abalone.csv", delimiter=",", usecols=range(1, 9))
    X, y = table[:, :-1], table[:, -1]
    assert_allclose(sf.RidgeRegressor().fit(X, y).coef_, Ridge().fit(X, y).coef_, atol=1e-3)


def test_a_constant_target_and_no_features():
    assert sf.RidgeRegressor().fit(np.eye(3), [2, 2, 2]).score(np.eye(3), [2, 2, 2]) == 1
    assert sf.RidgeRegressor().fit(np.zeros((2, 3)), [1, 2]).predict([[1, 1, 1]]) == 1.5


def test_reaching_max_iter_warns():
    with pytest.warns(sf.SparsefeatWarning, match="not converged"):
        sf.RidgeRegressor(max_iter=1).fit(*make_topic_data())


def test_invalid_input_raises():
    with pytest.raises(sf.InputError, match="numeric target"):
        sf.RidgeRegressor().fit(np.eye(2), ["ham", "spam"])
    with pytest.raises(sf.InputError, match="row 1 is nan"):
        sf.RidgeRegressor().fit(np.eye(2), ["1", "nan"])
    blocks = sf.Featurizer(sf.ClassConjoined(sf.Unigram())).fit_blocks(["a", "b"], [1, 2])
    with pytest.raises(sf.InputError, match="depends on the class"):
        sf.RidgeRegressor().fit(blocks, [1, 2])


def test_fit_rows_rejects_all_zero_weights():
    # A row filter can drop every row that has a positive weight.
    rows = TrainingRows(validate_matrix(np.eye(2)), Target(np.array([0.5, 1.5])), np.zeros(2))
    with pytest.raises(sf.InputError, match="no rows with a positive weight"):
        sf.RidgeRegressor().fit_rows(rows)

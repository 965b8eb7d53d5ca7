"""A warning's location is the user's call, through any entry point."""

import numpy as np
import pytest
from sklearn.exceptions import DataConversionWarning

import sparsefeat as sf

X, Y = [[1, 0], [1, 0], [0, 1]], ["a", "a", "b"]


@pytest.mark.parametrize("method", ["fit", "fit_transform"])
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_select_warning_points_at_caller(method, in_pipeline):
    step = sf.Select("chi2", k=1)
    with pytest.warns(sf.SparsefeatWarning, match="without any feature") as caught:
        getattr(sf.Pipeline(step) if in_pipeline else step, method)(X, Y)
    assert [warning.filename for warning in caught] == [__file__]


def test_row_filter_warning_points_at_caller():
    with pytest.warns(sf.SparsefeatWarning, match="no continuous column") as caught:
        sf.Pipeline(sf.DropExtremes()).fit(X)
    assert [warning.filename for warning in caught] == [__file__]


def test_column_vector_warning_points_at_caller():
    with pytest.warns(DataConversionWarning) as caught:
        sf.Pipeline(sf.JointClassifier()).fit(X, np.c_[Y])
    assert [warning.filename for warning in caught] == [__file__]

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.preprocessing import MultiLabelBinarizer

from sparsefeat.data.target import Target
from sparsefeat.errors import InputError

LABEL_SETS = [["b", "a"], [], ["c", "a", "a"], ["b"]]
SORTED_SETS = [["a", "b"], [], ["a", "c"], ["b"]]


def make_target(y):
    return Target.from_labels(y, y.shape[0] if hasattr(y, "shape") else len(y), None)


@pytest.mark.parametrize(
    "target",
    [
        make_target(LABEL_SETS),
        make_target([set(labels) for labels in LABEL_SETS]),
        make_target(pd.Series(LABEL_SETS)),
        make_target(pa.array(LABEL_SETS)),
        Target.from_arrow(pa.array([["z"], *LABEL_SETS]).slice(1)),
        Target.from_arrow(pa.chunked_array([LABEL_SETS[:1], LABEL_SETS[1:]])),
    ],
)
def test_encoding_matches_multi_label_binarizer(target):
    binarizer = MultiLabelBinarizer()
    np.testing.assert_array_equal(target.indicator.toarray(), binarizer.fit_transform(LABEL_SETS))
    assert target.classes.tolist() == binarizer.classes_.tolist()
    assert (target.kind, len(target), target.labels.tolist()) == ("multi-label", 4, SORTED_SETS)
    assert target.class_counts.tolist() == [2, 2, 1]
    assert target.is_labeled.all()
    assert target.strata.tolist() == [2, 0, 3, 2]


@pytest.mark.parametrize("convert", [np.array, csr_array, pd.DataFrame, list])
def test_indicator_matrix_keeps_empty_columns(convert):
    matrix = [[1, 0, 1], [0, 0, 1]]
    subset = make_target(convert(matrix)).take(np.array([1]))
    assert subset.classes.tolist() == [0, 1, 2]
    assert csr_array(subset.labels).toarray().tolist() == matrix[1:]


def test_take_map_and_concatenate_keep_missing_rows():
    target = Target.from_arrow(pa.array([["A", "a"], None, ["b", None], []]))
    assert target.map_classes(str.lower).labels.tolist() == [["a"], None, ["b"], []]
    subset = target.take(np.array([False, True, True, False]))
    assert (subset.classes.tolist(), subset.labels.tolist()) == (["b"], [None, ["b"]])
    joined = Target.concatenate([make_target(["c"]), subset, make_target([[], []])])
    assert joined.labels.tolist() == [["c"], None, ["b"], [], []]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([["a"], "b"], "row 1 is 'b'"),
        ([["a", "b"], [None]], "None in row 1"),
        ([["a", 1], []], "all strings or all numbers"),
        ([[0.5, 1], []], "floats"),
    ],
)
def test_invalid_label_sets_raise(y, message):
    with pytest.raises(InputError, match=message):
        make_target(y)

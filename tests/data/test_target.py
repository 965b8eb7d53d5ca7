import numpy as np
import pytest
from sklearn.preprocessing import LabelEncoder

from sparsefeat.data.target import Target
from sparsefeat.errors import InputError


def make_target(y, kind=None):
    return Target.from_labels(y, len(y), None, kind)


@pytest.mark.parametrize("y", [["b", "a", "b"], [7, -1, 7], [True, False, True], [2.0, 1.0, 2.0]])
def test_encoding_matches_label_encoder(y):
    target, encoder = make_target(y), LabelEncoder().fit(y)
    assert target.kind == "single-label"
    np.testing.assert_array_equal(target.classes, encoder.classes_, strict=True)
    np.testing.assert_array_equal(target.values, encoder.transform(y))
    np.testing.assert_array_equal(target.labels, np.array(y), strict=True)
    assert target.class_counts.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("y", "declared_kind", "expected"),
    [
        (range(20), None, "single-label"),
        (range(21), None, "continuous"),
        ([*range(21)] * 2, None, "single-label"),
        (range(21), "single-label", "single-label"),
        ([0, 1], "continuous", "continuous"),
        ([0.5, 1], "single-label", "continuous"),
        (["a", "b"], "continuous", "single-label"),
    ],
)
def test_declared_kind_affects_only_integers(y, declared_kind, expected):
    for target in make_target(y, declared_kind), make_target(y).with_kind(declared_kind):
        assert target.kind == expected
        assert target.labels.tolist() == list(y)


def test_from_codes_sorts_merges_and_drops_unused_labels():
    target = Target.from_codes(np.array([0, 3, -1, 2]), np.array(["c", "unused", "a", "c"]))
    assert target.classes.tolist() == ["a", "c"]
    assert target.labels.tolist() == ["c", "c", None, "a"]
    assert target.is_labeled.tolist() == [True, True, False, True]
    assert target.class_counts.tolist() == [1, 2]


def test_take_keeps_kind_and_drops_absent_classes():
    subset = make_target(["a", "b", "c"]).take(np.array([2, 0]))
    assert (subset.classes.tolist(), subset.values.tolist()) == (["a", "c"], [1, 0])
    assert make_target(range(30)).take(np.arange(30) < 2).kind == "continuous"


def test_concatenate_decides_kind_from_all_rows():
    first, second = make_target(range(15)), make_target(range(15, 30))
    assert first.kind == second.kind == "single-label"
    target = Target.concatenate([first, second])
    assert (target.kind, target.labels.tolist()) == ("continuous", list(range(30)))
    with pytest.raises(InputError, match="strings"):
        Target.concatenate([first, make_target(["a"])])


def test_map_classes_merges_equal_names():
    target = make_target(["B", "a", "b"]).map_classes(str.lower)
    assert (target.classes.tolist(), target.values.tolist()) == (["a", "b"], [1, 0, 1])


def test_require_classes_encodes_integers_and_rejects_fractions():
    classes, codes = make_target(range(30, 0, -1)).require_classes(None)
    assert classes[codes].tolist() == list(range(30, 0, -1))
    with pytest.raises(InputError, match="needs classes"):
        make_target([0.5, 1]).require_classes(None)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        (["a"], "2 rows and 1 labels"),
        (np.full((2, 2), 2), "1d array"),
        (["a", np.nan], "nan in row 1"),
        ([None, "a"], "None in row 0"),
        ([1.0, np.inf], "infinity in row 1"),
        ([1, "1"], "int and str"),
        (np.array([1j, 2j]), "Unknown label type"),
    ],
)
def test_invalid_labels_raise(y, message):
    with pytest.raises(InputError, match=message):
        Target.from_labels(y, 2, None)

import csv
from collections import Counter, defaultdict

import numpy as np
import pytest
import scipy.sparse as sp

import sparsefeat as sf


def find_conflicts_reference(X, y, keep, tolerance=None):
    groups = defaultdict(list)
    for row, values in enumerate(X):
        if np.nan_to_num(values).any():
            groups[str(values.tolist())].append(row)
    dropped = []
    for rows in groups.values():
        if tolerance is None:
            (label, votes), *others = Counter(y[rows]).most_common()
            tied = others and others[0][1] == votes
            odd = [row for row in rows if tied or y[row] != label]
        else:
            odd = [row for row in rows if abs(y[row] - np.median(y[rows])) > tolerance]
        dropped += rows if odd and keep == "none" else odd
    return sorted(dropped)


@pytest.mark.parametrize("keep", ["majority", "none"])
@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_matches_reference_implementation(seed, numeric, keep):
    rng = np.random.default_rng(seed)
    X = rng.choice([0, 0, 1, -1, np.nan], (300, 4))
    y = rng.normal(size=300).round(1) if numeric else rng.choice(["a", "b", "c"], 300)
    step = sf.DropConflicts(keep)
    kept, labels = step.fit_resample(X, y)
    expected = find_conflicts_reference(
        X, y, keep, y[np.nan_to_num(X).any(axis=1)].std() / 2 if numeric else None
    )
    assert step.dropped_rows_.tolist() == expected
    assert len(step.reasons_) == len(expected) > 0
    np.testing.assert_array_equal(kept.toarray(), np.delete(X, expected, 0))
    assert np.array_equal(labels, np.delete(y, expected))


def test_only_minority_label_is_dropped():
    step = sf.DropConflicts()
    with pytest.warns(sf.SparsefeatWarning, match="every row of class 'spam'"):
        step.fit(np.ones((1001, 2)), ["ham"] * 1000 + ["spam"])
    assert step.dropped_rows_.tolist() == [1000]
    assert "1,000 of 1,001" in step.reasons_[0]


def test_tied_group_is_dropped_entirely():
    X, y = [[1], [1], [1], [1], [1], [2], [3], [4]], list("aabbcabc")
    assert sf.DropConflicts().fit(X, y).kept_rows_.tolist() == [5, 6, 7]


def test_removing_every_row_is_an_error():
    with pytest.raises(sf.InputError, match="drops every row of 2;"):
        sf.DropConflicts().fit([[1], [1]], ["a", "b"])


def test_rows_differing_in_one_bit_or_order_are_not_duplicates():
    X = [[1, 2], [2, 1], [1, np.nextafter(2, 3)], [3, 0], [0, 3], [3, np.nan]]
    assert sf.DropConflicts().fit(X, list("abcdef")).reasons_ == []


def test_duplicate_entries_and_stored_zeros_are_read_canonically():
    data = np.array([1, 1, 0, 2, 2, 5], np.int8)
    X = sp.csr_array((data, [9, 9, 3, 9, 9, 2**24 - 1], [0, 3, 4, 5, 6]), (4, 2**24))
    assert sf.DropConflicts().fit(X, list("baab")).dropped_rows_.tolist() == [0]


@pytest.mark.parametrize(("compare_empty", "dropped"), [(False, []), (True, [4])])
def test_texts_that_pruning_emptied_are_no_conflict(compare_empty, dropped):
    records = {"text": ["buy", "buy", "alpha", "beta", "gamma"], "user": ["u"] * 5}
    featurizer = sf.Featurizer(sf.Unigram() + sf.Category("user"))
    prune = sf.PruneRare(min_count=2, on="text")
    pipeline = sf.Pipeline(featurizer, prune, sf.DropConflicts(compare_empty=compare_empty))
    assert pipeline.fit(records, list("sshhs")).dropped_rows_.tolist() == dropped


def test_integer_labels_are_continuous_before_regressor():
    from sklearn.linear_model import Ridge

    X, y = [[1], [1], [2], [2], [2], [3]], [10, 11, 50, 51, 99, 70]
    assert sf.Pipeline(sf.DropConflicts(), Ridge()).fit(X, y).dropped_rows_.tolist() == [4]
    assert sf.DropConflicts(tolerance=0.4).fit(X, y).dropped_rows_.tolist() == [0, 1, 2, 4]


def test_breast_cancer_has_13_conflicting_rows_in_6_groups(corpora):
    with open(corpora / "breast-cancer.csv") as file:
        labels, *columns = zip(*csv.reader(file), strict=True)
    records = {str(number): list(column) for number, column in enumerate(columns)}
    step = sf.DropConflicts("none")
    sf.Pipeline(sf.Featurizer(sum(map(sf.Category, records))), step).fit(records, labels)
    assert (len(step.dropped_rows_), len(step.sizes_)) == (13, 6)

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import LinearSVC
from support import dense_reference as reference
from support.batches import fit_in_batches

import sparsefeat as sf
from sparsefeat.base.row_filter import RowFilter

pytestmark = pytest.mark.filterwarnings("ignore:Select leaves")

X, Y = reference.make_random_table(0), reference.make_random_classes(0, 2)
WORDS, PAIRS = X[:, :8], X[:, 8:]
NUMBERS = reference.make_random_table(1, signed=True, has_missing=True)[:, :2] + [0, 50]
MISSING, ONES = np.isnan(NUMBERS) * 1.0, np.ones((48, 1))


def make_mixed_matrix(**options):
    return reference.make_block_matrix(
        ("words", "text", 1.0, WORDS),
        ("size", "numeric", 3.0, NUMBERS),
        ("size", "indicator", 3.0, MISSING),
        ("pairs", "text", 0.5, PAIRS),
        ("bias", "bias", 0.1, ONES),
        **options,
    )


def assert_blocks(actual, text, numbers):
    expected = [text[:, :8], 3 * np.nan_to_num(numbers), 3 * MISSING, text[:, 8:], 0.1 * ONES]
    np.testing.assert_allclose(actual.toarray(), np.hstack(expected), atol=1e-12)


class Spy(BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.seen_ = X, y, sample_weight
        return self


class DropEverySecond(RowFilter):
    def find_dropped_rows(self, rows):
        return dict.fromkeys(range(1, len(rows), 2), "its index is odd")


HALVED = np.repeat([1, 0.5], [8, 6])


@pytest.mark.parametrize("order", ["tcsn", "tncs", "stnc"])
def test_each_step_acts_on_its_own_blocks(order):
    steps = {"t": sf.TfIdf(log_tf=True), "c": sf.Center(), "s": sf.Scale(), "n": sf.Normalize()}
    pipeline = sf.Pipeline(*(steps[letter] for letter in order))
    text = reference.normalize(reference.tfidf(X, log_tf=True) * HALVED)
    assert_blocks(
        pipeline.fit_transform(make_mixed_matrix()),
        text,
        reference.scale(reference.center(NUMBERS)),
    )
    assert_blocks(
        pipeline.transform(make_mixed_matrix()), text, reference.scale(reference.center(NUMBERS))
    )
    assert pipeline.transform_matrix(make_mixed_matrix()).layout.weighted


def test_block_weights_are_applied_once_in_any_order():
    assert_blocks(
        sf.Pipeline(sf.TfIdf()).fit_transform(make_mixed_matrix()),
        reference.tfidf(X) * HALVED,
        NUMBERS,
    )
    twice = sf.Pipeline(sf.Normalize(), sf.Normalize("l1")).fit_transform(make_mixed_matrix())
    assert_blocks(twice, reference.normalize(X * HALVED, "l1"), NUMBERS)
    late = sf.Pipeline(sf.Normalize(), sf.Scale(on="text")).fit_transform(make_mixed_matrix())
    assert_blocks(late, reference.scale(reference.normalize(X)) * HALVED, NUMBERS)


def test_on_overrides_default_and_excludes_bias():
    actual = sf.Pipeline(sf.Scale(on=["words", "size"])).fit_transform(make_mixed_matrix())
    assert_blocks(actual, np.hstack([reference.scale(WORDS), PAIRS / 2]), reference.scale(NUMBERS))
    actual = sf.Pipeline(sf.Normalize(on="all")).fit_transform(make_mixed_matrix()).toarray()
    np.testing.assert_allclose(np.linalg.norm(actual[:, :-1], axis=1), 1)
    np.testing.assert_allclose(actual[:, -1], 0.1)
    with pytest.raises(sf.SpecError, match="Did you mean 'words'"):
        sf.Pipeline(sf.Scale(on="word")).fit(make_mixed_matrix())


def test_a_template_of_one_kind_gets_every_step():
    numbers = reference.make_block_matrix(
        ("x", "numeric", 1.0, NUMBERS), ("x", "indicator", 1.0, MISSING)
    )
    actual = sf.Pipeline(sf.Normalize()).fit_transform(numbers).toarray()
    np.testing.assert_allclose(
        actual, np.hstack([np.nan_to_num(reference.normalize(NUMBERS)), MISSING])
    )


def test_labels_and_weights_follow_the_rows():
    numbers = np.arange(48)
    pipeline = sf.Pipeline(DropEverySecond(), sf.TfIdf(), DropEverySecond(), Spy())
    seen, y, weights = pipeline.fit(X, numbers, sample_weight=numbers + 1)[-1].seen_
    assert type(seen) is sparse.csr_array
    np.testing.assert_allclose(seen.toarray(), reference.tfidf(X[::2])[::2])
    for actual in (y, weights - 1, pipeline.kept_rows_):
        np.testing.assert_array_equal(actual, numbers[::4])
    assert [size.rows for size in pipeline.summary()] == [48, 24, 24, 12]
    assert pipeline.transform_matrix(X).shape == X.shape


def test_filters_act_in_fit_only():
    pipeline = sf.Pipeline(DropEverySecond(), sf.Scale())
    everything = pipeline.fit_transform(X, Y).toarray()
    np.testing.assert_array_equal(everything, pipeline.transform(X).toarray())
    kept, y = pipeline.fit_resample(X, Y)
    np.testing.assert_array_equal(kept.toarray(), everything[::2])
    np.testing.assert_array_equal(y, Y[::2])


def test_columns_keep_their_source_and_name():
    table = pd.DataFrame(X, columns=list("abcdefghijklmn"))
    pipeline = sf.Pipeline(sf.PruneRare(10), SelectKBest(k=7), sf.Select(k=4))
    actual = pipeline.fit_transform(table, Y)
    np.testing.assert_array_equal(actual.toarray(), X[:, pipeline.source_columns_])
    np.testing.assert_array_equal(actual.toarray(), table[pipeline.get_feature_names_out()])
    assert pipeline.summary()[-1].values == actual.nnz
    assert pipeline.summary()[-1].emptied == np.sum(X.any(axis=1) & ~actual.toarray().any(axis=1))
    with pytest.raises(sf.InputError, match="feature names"):
        pipeline.transform(table[table.columns[::-1]])


def test_scikit_learn_estimators_in_any_position():
    texts, y = ["cheap pills", "cheap watches", "lunch today", "lunch soon"], list("sshh")
    pipeline = sf.Pipeline(CountVectorizer(), sf.PruneRare(), MaxAbsScaler(), GaussianNB())
    assert pipeline.fit(texts, y).predict(["lunch", "cheap"]).tolist() == ["h", "s"]
    assert pipeline.get_feature_names_out().tolist() == ["cheap", "lunch"]
    mixing = sf.Pipeline(sf.TfIdf(), TruncatedSVD(2), sf.Normalize()).fit(X)
    assert mixing.get_feature_names_out().tolist() == ["truncatedsvd0", "truncatedsvd1"]
    assert not hasattr(mixing, "source_columns_")
    imputed = sf.Pipeline(sf.Scale("absolute"), SimpleImputer()).fit_transform([[1], [2], [None]])
    assert imputed.toarray().tolist() == [[0.5], [1], [0.75]]


def test_external_estimators_get_dense_array_after_centering():
    seen = sf.Pipeline(sf.Center(), Spy()).fit(X, Y)[-1].seen_[0]
    np.testing.assert_allclose(seen, reference.center(X))
    with pytest.raises(sf.LimitError, match="Select fewer columns"):
        sf.Pipeline(sf.Center(), Spy()).fit(sparse.eye_array(100, 2**20), np.arange(100))


def test_centered_numbers_with_text_stay_sparse():
    matrix = reference.make_block_matrix(
        ("w", "text", 1.0, np.eye(48, 2000)), ("x", "numeric", 1.0, NUMBERS)
    )
    seen = sf.Pipeline(sf.Center(), Spy()).fit(matrix, Y)[-1].seen_[0]
    np.testing.assert_allclose(seen[:, 2000:].toarray(), np.nan_to_num(reference.center(NUMBERS)))
    assert seen[:, :2000].nnz == 48


def test_class_factors_need_a_model_that_reads_them():
    for pipeline in (sf.Pipeline(LinearSVC()), sf.Pipeline(sf.Scale(), MaxAbsScaler())):
        with pytest.raises(sf.SpecError, match="JointClassifier"):
            pipeline.fit(make_mixed_matrix(class_factor=object()), Y)
    with pytest.raises(sf.SpecError, match="JointClassifier"):
        sf.Pipeline(sf.Scale()).fit_transform(make_mixed_matrix(class_factor=object()))


def test_clone_search_and_pickle():
    y = X[:, 0] > 0
    pipeline = sf.Pipeline(sf.Select(k=1), sf.Scale(), sf.Scale("absolute"), LinearSVC())
    assert list(pipeline.named_steps) == ["select", "scale-1", "scale-2", "linearsvc"]
    assert is_classifier(pipeline)
    assert is_regressor(sf.Pipeline(Ridge()))
    assert not hasattr(pipeline, "predict_proba")
    assert not hasattr(pipeline, "transform")
    assert cross_val_score(pipeline, X, y, cv=2, scoring="roc_auc").min() == 1
    grid = {
        "select__score": ["chi2", "anova"],
        "scale-2": ["passthrough"],
        "linearsvc": [LogisticRegression()],
        "linearsvc__alpha": [1e6, 0.01],
    }
    best = GridSearchCV(pipeline, grid, cv=2).fit(X, y, sample_weight=np.ones(48)).best_estimator_
    assert best["linearsvc"].alpha == 0.01
    copy = pickle.loads(pickle.dumps(best))
    np.testing.assert_array_equal(copy.predict_proba(X), best.predict_proba(X))
    with pytest.raises(NotFittedError):
        clone(best).predict(X)


def test_batched_fit_equals_single_fit():
    steps = sf.Select(k=12), sf.TfIdf(True), sf.Normalize(), sf.Center(), sf.Scale()
    in_memory, matrix = sf.Pipeline(*steps), make_mixed_matrix()
    pieces, streamed = np.split(np.arange(48), [5, 20]), clone(in_memory)
    fit_in_batches(streamed, [(matrix.take_rows(rows), Y[rows]) for rows in pieces])
    expected = in_memory.fit_transform(matrix, Y).toarray()
    np.testing.assert_allclose(streamed.transform(matrix).toarray(), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ((), "at least one"),
        (([("tfidf", sf.TfIdf())],), "one by one"),
        ((sf.TfIdf,), "not a step"),
        ((LinearSVC(), sf.TfIdf()), "only be the last"),
        ((sf.TfIdf(),) * 2, "twice"),
        ((sf.Center(), sf.Select()), "cannot follow Center"),
    ],
)
def test_invalid_steps_raise(steps, message):
    with pytest.raises(sf.SpecError, match=message):
        sf.Pipeline(*steps).fit(X, Y)


def test_invalid_input_raises():
    with pytest.raises(sf.InputError, match="Select requires y"):
        sf.Pipeline(sf.Select()).fit(X)
    with pytest.raises(sf.InputError, match="48 rows and 47 labels"):
        sf.Pipeline(LinearSVC()).fit(X, Y[1:])
    with pytest.raises(sf.InputError, match="expecting 14 features"):
        sf.Pipeline(sf.TfIdf()).fit(X).transform(WORDS)


def test_no_slow_import():
    script = """
import sys, sparsefeat as sf
steps = sf.PruneRare(1), sf.Select(k=2), sf.TfIdf(), sf.SupervisedWeight(), sf.Normalize()
sf.Pipeline(*steps).fit([[1, 0], [0, 1]], ["a", "b"]).transform_matrix([[1, 1]])
assert not {"sklearn", "pandas", "joblib", "scipy.sparse"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_scikit_learns_list_of_steps_is_explained_in_a_grid_search_too():
    with pytest.raises(sf.SpecError, match="one by one"):
        sf.Pipeline([("clf", sf.JointClassifier())]).set_params(clf__C=1)


def test_filter_receives_table_column_names():
    table = pytest.importorskip("pandas").DataFrame({"size": [1, 2, 3], "age": [30, 200, 40]})
    assert sf.Pipeline(sf.DropInvalid({"age": (1, 120)})).fit(table).dropped_rows_.tolist() == [1]


@pytest.mark.parametrize("template", [sf.Unigram(), sf.Unigram() + sf.Bigram()])
def test_a_bare_template_is_directed_to_featurizer(template):
    with pytest.raises(sf.SpecError, match=r"Wrap it in sf\.Featurizer"):
        sf.Pipeline(template, sf.JointClassifier()).fit(["a", "b"], [0, 1])

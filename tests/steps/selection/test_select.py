import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_selection import f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from support import dense_reference as reference

import sparsefeat as sf
from sparsefeat.steps.selection.select import SCORES

pytestmark = pytest.mark.filterwarnings("ignore:Select leaves")


def compute_scores(name, X, y, **options):
    return sf.Select(name, **options).fit(X, y).scores_


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("name", SCORES)
def test_class_scores_match_dense_reference(name, n_classes, has_missing):
    for seed in range(3):
        X = reference.make_random_table(
            seed, name in ("anova", "correlation", "training_error"), has_missing
        )
        y = reference.make_random_classes(seed, n_classes)
        if name == "training_error":
            expected = reference.score_columns(reference.compute_error_reduction, X, y) / y.size
        else:
            expected = reference.score_columns(getattr(reference, name), X, y)
        actual = compute_scores(name, sparse.csr_array(X), y, target="classes")
        np.testing.assert_allclose(actual, expected, atol=1e-10)


@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_numeric_target_scores_match_dense_reference(seed, has_missing):
    X, y = (
        reference.make_random_table(seed, True, has_missing),
        1e4 + np.random.default_rng(seed).normal(size=48),
    )
    for name, score in {
        "correlation": lambda x, y: abs(np.corrcoef(x, y)[0, 1]),
        "anova": lambda x, y: f_regression(x[:, None], y)[0][0],
        "training_error": lambda x, y: reference.compute_squared_error_reduction(x, y) / 48,
    }.items():
        np.testing.assert_allclose(
            compute_scores(name, X, y), reference.score_columns(score, X, y), atol=1e-8
        )


@pytest.mark.parametrize("name", SCORES)
@pytest.mark.parametrize("y", [[1, 0, 1, 0, 1, 0], [1.5, 0.5] * 3, list("ababab")], ids=str)
def test_constants_score_zero_and_a_separator_comes_first(name, y):
    X = np.array([[14.62] * 6, [0] * 6, [1, 1, 1, 0, 0, 0], [1, 0] * 3]).T
    actual = compute_scores(name, X, y)
    assert actual[:2].tolist() == [0, 0]
    assert np.isfinite(actual).all()
    assert actual[3] > actual[2] > 0


def test_absence_counts_in_chi2():
    assert compute_scores("chi2", [[1], [0], [1], [0]], [1, 0, 1, 0]).tolist() == [4]


def test_training_error_of_the_unicycle_table():
    rides = """Trail Normal Rainy NO, Road Normal Sunny YES, Trail Mountain Sunny YES,
        Road Mountain Rainy YES, Trail Normal Snowy NO, Road Normal Rainy YES,
        Road Mountain Snowy YES, Trail Normal Sunny NO, Road Normal Snowy NO,
        Trail Mountain Snowy YES"""
    *fields, y = np.array([ride.split() for ride in rides.split(",")]).T
    parts = [(f[0], "category", 1.0, f[:, None] == np.unique(f)) for f in fields]
    errors = 0.4 - compute_scores("training_error", reference.make_block_matrix(*parts), y)
    np.testing.assert_allclose(errors, [0.3, 0.3, 0.2, 0.2, 0.4, 0.4, 0.4])


def test_category_block_predicts_majority_per_value():
    y = np.repeat([0, 1, 2], 4)
    matrix = reference.make_block_matrix(("c", "category", 1.0, np.eye(3)[y]))
    np.testing.assert_allclose(compute_scores("training_error", matrix, y), 2 / 3)
    np.testing.assert_allclose(compute_scores("training_error", matrix, y + 0.5), y.var())


@pytest.mark.parametrize("name", SCORES)
def test_continuous_feature_is_not_scored_by_presence(name):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = 10 + rng.normal(size=(200, 3)) + np.outer(y, [0, 3, 1])
    X[0] = 0
    for given in (X, reference.make_block_matrix(("x", "numeric", 1.0, X - 10))):
        assert np.argsort(compute_scores(name, given, y)).tolist() == [0, 2, 1]


@pytest.mark.parametrize("name", ["chi2", "information_gain", "bns"])
def test_count_scores_reject_negative_values(name):
    with pytest.raises(sf.InputError, match=r"Negative.*-2 in row 1, column 0.*anova"):
        compute_scores(name, [[1, 0], [-2, 1]], [0, 1])


def test_ties_go_to_the_earlier_column_for_k_and_fraction():
    y = np.array([0, 0, 1, 1])
    X = np.column_stack([[1, 0, 1, 0], y * 0.1, y * 3, 1 - y, y * 7])
    for name in SCORES:
        assert sf.Select(name, k=2).fit(X, y).kept_.tolist() == [1, 2]
        assert sf.Select(name, fraction=0.4).fit(X, y).kept_.tolist() == [1, 2]


def test_cutoffs():
    X, y = reference.make_random_table(0), reference.make_random_classes(0, 2)
    actual = compute_scores("anova", X, y)
    order = np.argsort(-actual)
    for cut in ({"k": 4}, {"fraction": 4 / 13}, {"threshold": actual[order[3]]}):
        select = sf.Select("anova", **cut).fit(X, y)
        assert select.kept_.tolist() == sorted(order[:4])
        np.testing.assert_array_equal(select.transform(X).toarray(), X[:, select.get_support()])
    assert sf.Select(k=999).fit(X, y).kept_.size == 13


@pytest.mark.parametrize("name", ["information_gain", "training_error"])
def test_small_classes_keep_their_features(name):
    y = np.repeat([0, 1, 2], [100, 100, 4])
    X = np.column_stack([y == 0] * 10 + [y == 1] * 10 + [y == 2])
    assert 20 not in sf.Select(name, k=6, reserve=0).fit(X, y).kept_
    kept = sf.Select(name, k=6).fit(X, y).kept_
    assert kept.size == 6
    assert {0, 10, 20} <= set(kept)


def test_emptied_rows_are_reported_though_a_bias_stays():
    words = [[1, 0], [1, 1], [0, 1], [0, 0]]
    matrix = reference.make_block_matrix(
        ("w", "text", 1.0, words), ("b", "bias", 1.0, np.ones((4, 1)))
    )
    with pytest.warns(sf.SparsefeatWarning, match="1 of 4 training rows"):
        select = sf.Select(k=1).fit(matrix, [1, 1, 0, 0])
    assert (select.kept_.tolist(), select.emptied_rows_.tolist()) == ([0, 2], [2])


@pytest.mark.parametrize("name", ["chi2", "correlation", "training_error"])
def test_fdr_keeps_signal_and_drops_noise(name):
    rng, y = np.random.default_rng(1), np.arange(200) % 2
    X = rng.random((200, 500)) < 0.3
    assert sf.Select(name, fdr=0.05).fit(X, y).kept_.size == 0
    X[:, :20] = rng.random((200, 20)) < 0.15 + 0.5 * y[:, None]
    kept = sf.Select(name, fdr=0.05).fit(X, y).kept_
    assert kept[:20].tolist() == list(range(20))
    assert kept.size <= 23
    assert sf.Select(name, k=5, fdr=0.05).fit(X, y).kept_.size == 5


def test_selection_inside_cross_validation_finds_nothing_in_noise():
    X, y = np.random.default_rng(0).normal(size=(100, 10_000)), np.arange(100) % 2
    model = sf.Pipeline(sf.Select("anova", k=20), LogisticRegression())
    assert cross_val_score(model, X, y).mean() < 0.62
    leaked = sf.Select("anova", k=20).fit_transform(X, y)
    assert cross_val_score(LogisticRegression(), leaked, y).mean() > 0.8


@pytest.mark.parametrize("development", [3, 0.3])
def test_k_is_chosen_on_development_data(development):
    X = np.random.default_rng(0).normal(size=(150, 300))
    y = X[:, :3].sum(axis=1)
    select = sf.Select("anova", k=[1, 3, 300], development=development, estimator=Ridge())
    assert (select.fit(X, y).k_, select.kept_.tolist()) == (3, [0, 1, 2])
    for cut in ("k", "fraction", "threshold"):
        select = sf.Select("anova", development=development, **{cut: "auto"}).fit(X, y > 0)
        assert 3 <= select.kept_.size < 100


def test_integer_labels_as_classes_or_continuous():
    X, y = reference.make_random_table(0), reference.make_random_classes(0, 5)
    as_classes, as_amounts = (
        compute_scores("anova", X, y, target=t) for t in ("classes", "numeric")
    )
    assert not np.allclose(as_classes, as_amounts)
    np.testing.assert_allclose(compute_scores("anova", X, y * 1.0), as_classes)
    np.testing.assert_allclose(
        sf.Pipeline(sf.Select("anova"), Ridge()).fit(X, y)[0].scores_, as_amounts
    )
    prices = np.arange(48) ** 2
    np.testing.assert_allclose(compute_scores("anova", X, prices), f_regression(X, prices)[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": "chi"}, "Did you mean 'chi2'"),
        ({"k": 0}, "positive integer"),
        ({"k": 0.5}, "positive integer"),
        ({"k": "best"}, "auto"),
        ({"k": []}, "positive integer"),
        ({"k": 2, "fraction": 0.5}, "one of k and fraction"),
        ({"fraction": 10}, "between 0 and 1"),
        ({"fdr": 0}, "fdr"),
        ({"on": "text"}, "no blocks"),
    ],
)
def test_invalid_arguments_raise(options, message):
    with pytest.raises(sf.SpecError, match=message):
        sf.Select(**options).fit([[1], [0]], [0, 1])


def test_the_score_argument_is_an_ordinary_parameter():
    select = sf.Select("bns", k=3).set_params(score="anova")
    assert select.get_params()["score"] == "anova"
    assert repr(select) == "Select(score='anova', k=3)"


def test_abalone_measurements_are_kept_and_ranked(corpora):
    table = np.loadtxt(corpora / "abalone.csv", delimiter=",", usecols=range(1, 9))
    X, rings = table[:, :7], table[:, 7]
    assert sf.PruneRare(5).fit(X).kept_.size == 7
    np.testing.assert_allclose(compute_scores("correlation", X, rings), np.corrcoef(table.T)[7, :7])
    for name in SCORES:
        assert sf.Select(name, k=1).fit(X, rings > 9).kept_.tolist() == [6]

import logging

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import sparsefeat as sf

SEARCHES = [sf.Ablation, sf.ForwardSearch, sf.BackwardSearch]
SELECTORS = [*SEARCHES, sf.L1Select]


def make_regression(n_rows=200):
    """Columns 1 and 4 of six make the target."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6))
    return X, 2 * X[:, 1] - X[:, 4] + rng.normal(0, 0.3, n_rows)


def make_mails():
    """The subject and the score each decide half of the labels."""
    rng = np.random.default_rng(0)
    spam, by_subject = rng.random((2, 400)) < 0.5
    records = {
        "subject": np.where(by_subject, np.where(spam, "buy now", "lunch now"), "now").tolist(),
        "score": np.where(by_subject, np.nan, spam + rng.random(400) / 10),
        "day": rng.choice(["mon", "tue"], 400).tolist(),
    }
    return records, np.where(spam, "spam", "ham")


def test_ablation_losses_match_reference():
    X, y = make_regression()
    step = sf.Ablation(Ridge(tol=1e-12), development=KFold(3)).fit(X, y)
    without = [cross_val_score(Ridge(), np.delete(X, j, 1), y, cv=3).mean() for j in range(6)]
    assert step.losses_ == pytest.approx(
        cross_val_score(Ridge(), X, y, cv=3).mean() - without, abs=1e-8
    )
    assert np.array_equal(step.transform(X).toarray(), X[:, [1, 4]])


@pytest.mark.parametrize(
    ("search", "direction"), [(sf.ForwardSearch, "forward"), (sf.BackwardSearch, "backward")]
)
def test_stepwise_search_equals_scikit_learns(search, direction):
    X, y = make_regression(60)
    theirs = SequentialFeatureSelector(Ridge(), n_features_to_select=4, direction=direction, cv=3)
    ours = search(Ridge(tol=1e-12), k=4, development=KFold(3))
    assert ours.fit(X, y).get_support().tolist() == theirs.fit(X, y).get_support().tolist()


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("selector", SELECTORS)
def test_the_defaults_find_the_needed_columns_in_any_units(selector, classes):
    X, y = make_regression(1000 if classes else 200)
    step = selector().fit(X * [1e4, 1e-4, 1, 1, 1e3, 1] + 500, y > 0 if classes else y)
    assert step.kept_.tolist() == [1, 4]


@pytest.mark.parametrize("selector", SELECTORS)
def test_one_copy_of_a_needed_column_stays(selector):
    X, y = make_regression()
    sources = np.array([1, 1, 0, 4, 1, 4])
    kept = sources[selector().fit(X[:, sources], y).kept_]
    assert set(kept) == {1, 4}
    assert len(kept) == 2 or selector is sf.L1Select


def test_backward_search_keeps_columns_that_help_only_together():
    X = np.random.default_rng(0).integers(2, size=(200, 4))
    step = sf.BackwardSearch(DecisionTreeClassifier(random_state=0)).fit(X, X[:, 1] ^ X[:, 3])
    assert (step.chosen_, step.score_) == ([1, 3], 1)


@pytest.mark.parametrize("search", SEARCHES)
def test_a_template_is_one_unit_and_biases_stay(search):
    inputs = sf.Unigram("subject") + sf.Category("day") + 0.5 * sf.Numeric("score")
    featurizer = sf.Featurizer(sf.ClassConjoined(inputs) + sf.ClassIs("spam"))
    model = sf.Pipeline(featurizer, step := search(), sf.JointClassifier()).fit(*make_mails())
    assert step.units_ == ["Unigram('subject')", "Category('day')", "Numeric('score')"]
    assert step.chosen_ == ["Unigram('subject')", "Numeric('score')"]
    assert {"score", "score=missing", "ClassIs('spam')"} < set(model.get_feature_names_out())
    assert model.score(*make_mails()) == 1


@pytest.mark.parametrize("selector", SELECTORS)
def test_columns_outside_on_stay(selector):
    assert selector(on=[0, 1, 2]).fit(*make_regression()).kept_.tolist() == [1, 3, 4, 5]


@pytest.mark.parametrize("selector", SELECTORS)
def test_only_columns_in_use_are_searched(selector):
    X, y = make_regression()
    X = sp.csr_array(X)
    wide = sp.csr_array((X.data, X.indices * 2**21, X.indptr), (200, 2**24))
    assert selector(development=0.3).fit(wide, y).kept_.tolist() == [2**21, 2**23]


@pytest.mark.parametrize("step", [sf.Ablation(), sf.Ablation(Ridge()), sf.L1Select()], ids=repr)
def test_parallel_fits_give_the_same_result(step):
    one, two = (clone(step).set_params(n_jobs=n).fit(*make_regression()) for n in (1, 2))
    scores = "losses_" if hasattr(one, "losses_") else "importances_"
    assert np.array_equal(getattr(one, scores), getattr(two, scores))


@pytest.mark.parametrize(
    ("step", "fits"),
    [
        (sf.Ablation(), "10,000,010"),
        (sf.ForwardSearch(k=2), "10,000,005"),
        (sf.BackwardSearch(), "2,500,002,500,005"),
    ],
    ids=repr,
)
def test_max_fits_error_reports_fit_count(step, fits):
    X = sp.csr_array((np.ones(10**6), np.arange(10**6), np.arange(101) * 10**4))
    with pytest.raises(sf.LimitError, match=f"1,000,000 features takes up to {fits} fits"):
        step.fit(X, np.arange(100) % 2)


@pytest.mark.parametrize("search", [sf.ForwardSearch, sf.BackwardSearch])
def test_estimated_fit_count_matches_actual(search, caplog):
    with caplog.at_level(logging.INFO, "sparsefeat"):
        step = search(k=3, max_fits=85).fit(*make_regression())
    assert "on 6 features takes up to 85 fits" in caplog.text
    assert step.n_fits_ == 85


def test_l1_with_an_estimator_keeps_its_nonzero_weights():
    X, y = make_regression()
    weights = Lasso(0.01, tol=1e-10).fit(X, y).coef_
    step = sf.L1Select(Lasso(0.01, tol=1e-10)).fit(X, y)
    assert step.kept_.tolist() == np.flatnonzero(weights).tolist()
    assert step.importances_ == pytest.approx(abs(weights[step.kept_]), abs=1e-6)


@pytest.mark.parametrize("classes", [False, True])
def test_l1_penalty_is_fraction_of_maximum_penalty(classes):
    X, y = make_regression()
    y = y > 1 if classes else y
    assert sf.L1Select(penalty=0.95).fit(X, y).kept_.tolist() == [1]
    assert [sf.L1Select(k=k).fit(X, y).kept_.size for k in (1, 3)] == [1, 3]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (sf.Ablation(by="template"), "needs the blocks of a template"),
        (sf.Ablation(Ridge), "such as LinearSVC"),
        (sf.Ablation(min_loss="small"), "min_loss"),
        (sf.ForwardSearch(k=0), "positive integer"),
        (sf.L1Select(penalty=2), "between 0 and 1"),
        (sf.L1Select(Lasso(), penalty=0.1), "estimator or a penalty"),
        (sf.L1Select(GaussianNB()), "needs coef_"),
    ],
    ids=str,
)
def test_invalid_arguments_raise(step, message):
    X, y = make_regression()
    with pytest.raises(sf.SpecError, match=message):
        step.fit(X, y > 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "step",
    [
        sf.Ablation(development=0.4),
        sf.ForwardSearch(k=1, development=0.4),
        sf.BackwardSearch(k=9, development=0.4),
        sf.L1Select(penalty=0.3),
    ],
    ids=repr,
)
def test_scikit_learns_estimator_checks(step):
    reason = "Repeating a row changes which rows are held out."
    held_out = {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }
    check_estimator(step, expected_failed_checks=held_out)


def test_feature_of_a_rare_class_is_found():
    y = np.arange(2500) < 10
    X = np.column_stack([np.random.default_rng(0).normal(size=2500), y])
    assert sf.ForwardSearch(estimator=DecisionTreeClassifier()).fit(X, y).kept_.tolist() == [1]
    assert sf.Ablation().fit(X, y).kept_.tolist() == [1]

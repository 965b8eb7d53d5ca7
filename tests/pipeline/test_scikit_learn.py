"""`Pipeline` follows scikit-learn's protocols."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sparsefeat as sf

TEXTS = ["cheap pills now", "lunch at noon", "cheap watches here", "meeting at ten"] * 3
LABELS = ["spam", "ham", "spam", "ham"] * 3
X = np.array([[1.0, 0], [2, 1], [300, 4], [4, 2], [5, 7], [6, 1]])
Y, WEIGHTS = np.array([1.0, 3, 2, 5, 9, 4]), np.arange(1.0, 7)
# scikit-learn's own Pipeline fails the first, and applies weights to no transformer either.
EXPECTED_FAILED_CHECKS = {
    "check_estimators_overwrite_params": "steps are fitted in place",
    "check_sample_weight_equivalence_on_dense_data": "column statistics count each row once",
    "check_sample_weight_equivalence_on_sparse_data": "column statistics count each row once",
}


class WeightRecorder(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None, sample_weight=None):
        self.weights_ = sample_weight
        return self

    def transform(self, X):
        return X


def fit_text_pipeline(*steps, **options):
    featurizer = sf.Featurizer(sf.Unigram() + 0.5 * sf.Bigram(), **options)
    return sf.Pipeline(featurizer, *steps, sf.JointClassifier()).fit(TEXTS, LABELS)


@pytest.fixture
def enable_routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "steps",
    [
        (sf.Scale(), sf.JointClassifier()),
        (sf.Scale(), sf.RidgeRegressor()),
        (sf.Scale(), sf.Normalize()),
        (sf.Scale(), LogisticRegression()),
    ],
    ids=repr,
)
def test_estimator_checks(steps):
    check_estimator(
        sf.Pipeline(*steps), expected_failed_checks=EXPECTED_FAILED_CHECKS, on_skip=None
    )


def test_slice_before_the_model_gives_its_input(tmp_path):
    model = fit_text_pipeline(sf.PruneRare(4), "passthrough", sf.TfIdf(log_tf=True))
    head, expected = model[:-1], model.transform_matrix(TEXTS).toarray()
    head.save(tmp_path / "head.model")
    for pipeline in (head, sf.load(tmp_path / "head.model")):
        np.testing.assert_array_equal(pipeline.transform(TEXTS).toarray(), expected)
    assert head[-1] is model[-2]
    assert head.get_feature_names_out().tolist() == model.get_feature_names_out().tolist()
    with pytest.raises(NotFittedError):
        clone(model)[:-1].transform(TEXTS)


@pytest.mark.parametrize("index", [1, 2, 3, 4])
def test_head_and_tail_slices_compose(index):
    steps = sf.DropInvalid({0: (0, 9)}), StandardScaler(with_mean=False), None, sf.Normalize()
    model = sf.Pipeline(*steps, Ridge()).fit(X, Y)
    head, tail = model[:index], model[index:]
    np.testing.assert_allclose(tail.predict(head.transform(X)), model.predict(X))
    assert (head.dropped_rows_.tolist(), tail.dropped_rows_.tolist()) == ([2], [])


def test_slice_keeps_step_names_and_rejects_a_stride():
    model = sf.Pipeline(sf.Scale(), sf.Scale("absolute"), Ridge())
    assert list(model[1:].named_steps) == ["scale-2", "ridge"]
    assert model.named_steps.ridge is model[-1]
    assert not hasattr(model.named_steps, "tfidf")
    with pytest.raises(ValueError, match="step of 1"):
        model[::2]


@pytest.mark.parametrize("n_features", [2**20, None])
def test_fitted_featurizer_gives_the_named_columns_of_the_next_step(n_features):
    model = fit_text_pipeline(keep_names=True, n_features=n_features)
    output, names = model[0].transform(["cheap lunch"]), model[0].get_feature_names_out()
    assert output.shape[1] == len(names) == model[1].n_features_in_
    expected = {"UNIGRAM:cheap": 1, "UNIGRAM:lunch": 1, "BIGRAM:# cheap": 0.5}
    assert dict(zip(names[output.indices], output.data, strict=True)) == expected


def test_parameters_round_trip():
    model = sf.Pipeline(sf.Scale(), Ridge()).set_params(ridge=sf.RidgeRegressor(alpha=3))
    for copy in (clone(model).set_params(**model.get_params()), clone(model)):
        assert copy.get_params()["ridge__alpha"] == 3
    assert sf.Pipeline(**model.get_params(deep=False)).steps == model.steps


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output_gives_named_data_frames(library):
    table = pd.DataFrame({"a": [1.0, 1], "b": [-4.0, 2]}, index=[7, 9])
    steps = sf.PruneLowVariance(), sf.Scale("absolute")
    model = clone(sf.Pipeline(*steps).set_output(transform=library))
    for output in (model.fit_transform(table), model[:2].transform(table)):
        assert type(output).__module__.startswith(library)
        assert (list(output.columns), list(output["b"])) == (["b"], [-1, 0.5])
    assert model.set_output(transform="default").transform(table).nnz == 2


def test_set_output_reaches_steps_inside_a_column_transformer():
    table = pd.DataFrame({"text": ["a b", "b"], "size": [2.0, 4]}, index=[7, 9])
    featurizer = sf.Featurizer(n_features=None, keep_names=True)
    transformer = make_column_transformer(
        (featurizer, "text"), (sf.Scale("absolute"), ["size"]), verbose_feature_names_out=False
    )
    actual = transformer.set_output(transform="pandas").fit_transform(table)
    assert actual.loc[9].to_dict() == {"UNIGRAM:a": 0, "UNIGRAM:b": 1, "size": 1}
    with pytest.raises(sf.LimitError, match="set_output"):
        sf.Featurizer().set_output(transform="pandas").transform(TEXTS * 100)


def test_frozen_estimators_are_not_refitted():
    model = fit_text_pipeline(sf.TfIdf())
    expected = model.decision_function(TEXTS)
    CalibratedClassifierCV(FrozenEstimator(model), cv=2).fit(TEXTS, LABELS[::-1])
    frozen = sf.Pipeline(*map(FrozenEstimator, model))
    for pipeline in (frozen, sf.Pipeline(FrozenEstimator(model[:-1]), frozen[-1])):
        actual = clone(pipeline).fit(TEXTS[:2], ["x", "y"]).decision_function(TEXTS)
        np.testing.assert_allclose(actual, expected, rtol=1e-6)
    np.testing.assert_array_equal(model.decision_function(TEXTS), expected)


def test_prefixed_fit_options_follow_the_kept_rows():
    model = sf.Pipeline(sf.DropInvalid({0: (0, 9)}), WeightRecorder(), sf.RidgeRegressor())
    expected = clone(model).fit(X, Y, WEIGHTS).predict(X)
    model.fit(X, Y, weightrecorder__sample_weight=Y, ridgeregressor__sample_weight=WEIGHTS)
    assert model[1].weights_.tolist() == [1, 3, 5, 9, 4]
    np.testing.assert_array_equal(model.predict(X), expected)
    for name in ("groups", "ridgeregressor__groups"):
        with pytest.raises(sf.SpecError, match="groups"):
            model.fit(X, Y, **{name: Y})


@pytest.mark.parametrize("estimator", [Ridge(), sf.RidgeRegressor()], ids=repr)
def test_metadata_is_routed_through_a_search(estimator, enable_routing):
    expected = clone(estimator).fit(X, Y, WEIGHTS)
    estimator = clone(estimator).set_fit_request(sample_weight="fit_weight")
    model = sf.Pipeline(
        WeightRecorder().set_fit_request(sample_weight=True),
        estimator.set_score_request(sample_weight=False),
    )
    search = GridSearchCV(model, {}, cv=2).fit(X, Y, sample_weight=Y, fit_weight=WEIGHTS)
    np.testing.assert_allclose(search.predict(X), expected.predict(X), rtol=1e-3)
    assert search.best_estimator_[0].weights_.tolist() == Y.tolist()


def test_weights_must_be_requested_or_declined(enable_routing):
    model = sf.Pipeline(sf.RidgeRegressor().set_fit_request(sample_weight=None))
    with pytest.raises(UnsetMetadataPassedError):
        model.fit(X, Y, WEIGHTS)
    model.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    expected = sf.RidgeRegressor().fit(X, Y, WEIGHTS).score(X, Y, WEIGHTS)
    assert model.fit(X, Y, WEIGHTS).score(X, Y, WEIGHTS) == expected

"""Pipelines that start from records."""

import pickle

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

import sparsefeat as sf
from sparsefeat.steps.selection.select import SCORES

RECORDS = [
    {"text": "cheap cheap pills", "size": 1.0, "kind": "a"},
    {"text": "cheap watches", "size": 3.0, "kind": "a"},
    {"text": "lunch today", "size": None, "kind": "b"},
    {"text": "lunch soon", "size": 5.0, "kind": "b"},
]
LABELS = ["spam", "spam", "ham", "ham"]


def get_named_rows(pipeline, records):
    names = pipeline.get_feature_names_out()
    return [
        dict(zip(names[row != 0], row[row != 0], strict=True))
        for row in pipeline.transform(records).toarray()
    ]


def test_a_mixed_template():
    template = sf.Unigram(counts=True) + 2 * sf.Numeric("size") + sf.Category("kind")
    steps = sf.TfIdf(), sf.Center(), sf.Scale(), sf.Normalize()
    pipeline = sf.Pipeline(sf.Featurizer(template, keep_names=True), *steps).fit(iter(RECORDS))
    new = [
        {"text": "cheap unseen", "size": 7, "kind": "b"},
        {"text": "", "size": None, "kind": "c"},
    ]
    first, second = get_named_rows(pipeline, new)
    assert first == pytest.approx({"UNIGRAM:cheap": 1, "size": 4, "kind=b": 1})
    assert second == {"size=missing": 2}


def test_on_takes_a_template():
    template = sf.Unigram() + sf.Numeric("size")
    steps = sf.Select(k=2, on=sf.Unigram()), sf.Scale("absolute", on=sf.Numeric("size"))
    pipeline = sf.Pipeline(sf.Featurizer(template, keep_names=True), *steps).fit(RECORDS, LABELS)
    assert get_named_rows(pipeline, RECORDS[1:3]) == [
        pytest.approx({"UNIGRAM:cheap": 1, "size": 0.6}),
        {"UNIGRAM:lunch": 1, "size=missing": 1},
    ]


def test_hashed_columns_are_those_of_the_plain_featurizer():
    pipeline = sf.Pipeline(sf.Featurizer(sf.Unigram(counts=True)), sf.PruneRare(1), sf.Select(k=2))
    actual = pipeline.fit_transform(RECORDS, LABELS).toarray()
    hashed = sf.Featurizer(sf.Unigram(counts=True)).fit_transform(RECORDS)
    np.testing.assert_array_equal(actual, hashed[:, pipeline.hashed_columns_].toarray())
    assert sorted(actual.sum(axis=0)) == [2, 3]


def test_a_search_over_templates():
    pipeline = sf.Pipeline(sf.Featurizer(sf.Unigram()), sf.TfIdf(), LogisticRegression())
    grid = {"featurizer__template": [sf.Numeric("size") * 1e-9, sf.Unigram()]}
    search = GridSearchCV(pipeline, grid, cv=2).fit(RECORDS, LABELS)
    model = pickle.loads(pickle.dumps(search.best_estimator_))
    assert model.predict(["lunch", "cheap"]).tolist() == ["ham", "spam"]


def test_no_records_and_no_features():
    pipeline = sf.Pipeline(sf.Featurizer(sf.Unigram()), sf.PruneRare(), sf.TfIdf(), sf.Normalize())
    assert pipeline.fit(RECORDS).transform([]).shape == (0, 2)
    assert pipeline.fit_transform(["one", "two", "three"]).shape == (3, 0)


@pytest.mark.parametrize("score", SCORES)
@pytest.mark.parametrize("y", [["a", "b", "c"], ["a"] * 3, [0.5, 1.5, 4]], ids=str)
@pytest.mark.parametrize("fdr", [None, 0.1])
def test_selecting_among_no_features(score, y, fdr):
    steps = sf.Select(score, k=5, fdr=fdr), sf.Center(), sf.Scale("absolute"), sf.Normalize("max")
    pipeline = sf.Pipeline(sf.Featurizer(sf.Unigram()), *steps)
    assert pipeline.fit_transform(["", "", ""], y).shape == (3, 0)

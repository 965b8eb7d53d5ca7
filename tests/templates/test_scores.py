import math
import pickle

import mmh3
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.preprocessing import KBinsDiscretizer

import sparsefeat as sf
from sparsefeat import limits
from sparsefeat.data.columns import collect_columns


def get_features(template, record):
    return sf.Featurizer(template).features(record)


def compute_column(namespace, value):
    return abs(mmh3.hash(value, mmh3.hash(namespace, signed=False))) % 2**20


@pytest.mark.parametrize(
    "score, names",
    [
        (0.7, ["B>0.4", "B>0.6"]),
        (0.6, ["B>0.4"]),
        (0.4, []),
        (np.nextafter(0.4, 1), ["B>0.4"]),
        ("0.9", ["B>0.4", "B>0.6", "B>0.8"]),
        (None, ["B=missing"]),
        (math.nan, ["B=missing"]),
    ],
)
def test_thermometer_is_strict_and_marks_missing_values(score, names):
    assert get_features(sf.Thermometer("B", [0.4, 0.6, 0.8]), {"B": score}) == dict.fromkeys(
        names, 1
    )


@pytest.mark.parametrize("n_thresholds", [1, 7, 8, 9, 16, 17, 100])
def test_thermometer_matches_reference(n_thresholds):
    random = np.random.default_rng(n_thresholds)
    thresholds = np.sort(random.choice(200, n_thresholds, replace=False))
    scores = random.integers(-5, 205, 300).astype(float)
    scores[random.random(300) < 0.1] = np.nan
    matrix = sf.Featurizer(sf.Thermometer("x", thresholds)).transform({"x": scores})
    for row, score in enumerate(scores):
        values = (
            ["missing"]
            if np.isnan(score)
            else [str(threshold) for threshold in thresholds if score > threshold]
        )
        assert matrix[[row]].indices.tolist() == sorted(
            compute_column("THERMOMETER(x)", v) for v in values
        )


SINGLE = np.array([0.4, 0.5], np.float32)


@pytest.mark.parametrize(
    "records",
    [
        {"B": SINGLE},
        {"B": SINGLE.astype(np.float16)},
        {"B": list(SINGLE)},
        {"B": [SINGLE[0], 0.5]},
        pa.table({"B": SINGLE}),
        pa.table({"B": pa.array(SINGLE).dictionary_encode()}),
        pd.DataFrame({"B": SINGLE}),
        pd.DataFrame({"B": pd.array(SINGLE, "Float32")}),
        pl.DataFrame({"B": SINGLE}),
    ],
)
@pytest.mark.parametrize("source", ["B", sf.BlackBox(np.float32, "B")])
def test_a_narrow_float_is_not_above_itself(records, source):
    matrix = sf.Featurizer(sf.Thermometer(source, [0.4])).transform(records)
    assert np.diff(matrix.indptr).tolist() == [0, 1]


def test_thresholds_have_one_canonical_string():
    variants = [0.4, 7], (0.4, 7.0), np.array([0.4, 7], np.float32), pd.Series([0.4, 7])
    assert len({sf.Thermometer("B", variant) for variant in variants}) == 1
    names = get_features(sf.Thermometer("B", [-2.5, -0.0, 1e-7, 7.0, 1e6]), {"B": 1e9})
    assert list(names) == ["B>-2.5", "B>0", "B>1e-07", "B>7", "B>1000000"]


def test_quantiles_give_the_bins_of_scikit_learn():
    scores = np.random.default_rng(0).lognormal(size=1003)
    featurizer = sf.Featurizer(sf.Thermometer("x", quantiles=10))
    levels = np.diff(featurizer.fit_transform({"x": scores}).indptr)
    reference = KBinsDiscretizer(10, encode="ordinal", quantile_method="inverted_cdf")
    thresholds = reference.fit(scores[:, None]).bin_edges_[0][1:-1]
    assert featurizer.atoms_[0].learned == tuple(thresholds)
    assert np.array_equal(levels, (scores[:, None] > thresholds).sum(axis=1))
    assert repr(featurizer.atoms_[0]) == "Thermometer('x', quantiles=10)"


@pytest.mark.parametrize(
    "scores, quantiles, learned",
    [
        (range(1, 101), [0.07, 0.5], (7, 50)),
        ([0] * 90 + [1] * 10, 10, (0,)),
        ([3] * 5, 4, ()),
        ([None, None], 4, ()),
        ([None, 1, 2, None], 2, (1,)),
        (np.array([0.1, 0.4, 0.7, 0.9], np.float32), 2, (0.4,)),
    ],
)
def test_learned_thresholds(scores, quantiles, learned):
    featurizer = sf.Featurizer(sf.Thermometer("x", quantiles=quantiles)).fit({"x": scores})
    assert featurizer.atoms_[0].learned == learned
    assert featurizer.features({"x": None}) == {"x=missing": 1}


@pytest.mark.parametrize(
    "arguments",
    [{}, {"thresholds": [1], "quantiles": 3}]
    + [{"thresholds": t} for t in ([], [2, 1], [1, 1], [math.nan], [math.inf], 0.5, "12", [[1]])]
    + [{"quantiles": q} for q in (1, 0, 2.5, True, [0, 0.5], [0.5, 1], [25, 50])],
)
def test_invalid_thermometers_are_rejected(arguments):
    with pytest.raises(sf.SpecError, match=r"Thermometer\('B'\) needs"):
        sf.Thermometer("B", **arguments)


@pytest.mark.parametrize(
    "arguments", [{"quantiles": 10**12}, {"thresholds": range(limits.THERMOMETER_THRESHOLDS + 1)}]
)
def test_too_many_thresholds_are_rejected(arguments):
    with pytest.raises(sf.LimitError, match="up to 4,096"):
        sf.Thermometer("B", **arguments)


def test_log_score_is_floored_and_never_reads_a_missing_value_as_a_number():
    assert get_features(sf.LogScore("B"), {"B": 0}) == {"log(B)": math.log(1e-6)}
    assert get_features(sf.LogScore("B", floor=0.5), {"B": 0.1}) == {"log(B)": math.log(0.5)}
    matrix = sf.Featurizer(sf.LogScore("B")).transform({"B": [1, None, math.e**2]})
    assert matrix.indptr.tolist() == [0, 0, 1, 2]
    assert matrix.indices.tolist() == [
        compute_column("LOG(B)", "missing"),
        compute_column("LOG(B)", ""),
    ]
    assert matrix.data.tolist() == [1, 2]


def test_log_score_rejects_negative_scores_and_floors():
    with pytest.raises(sf.InputError, match=r"LogScore\('B'\) needs scores of 0 or more, got -2"):
        get_features(sf.LogScore("B"), {"B": -2})
    with pytest.raises(sf.SpecError, match="floor above 0"):
        sf.LogScore("B", floor=0)


@pytest.mark.parametrize("method", ["fit_transform", "fit_blocks"])
def test_a_black_box_is_called_once_for_each_record(method):
    calls = []

    def box(text):
        calls.append(text)
        return int(text) / 40_000

    texts = [str(number) for number in range(40_000)]
    template = sf.Thermometer(box, quantiles=4) + sf.Thermometer(box, [0.1]) + sf.LogScore(box)
    featurizer = sf.Featurizer(template)
    getattr(featurizer, method)([*texts, None])
    assert calls == texts
    featurizer.transform(texts)
    assert calls == texts * 2
    assert featurizer.features(None) == {"box=missing": 2, "log(box)=missing": 1}


def test_a_pipeline_calls_a_black_box_once_for_each_record():
    calls = []
    box = sf.BlackBox(lambda text: calls.append(text) or len(text))
    texts = ["a" * size for size in range(1, 41)]
    template = sf.Thermometer(box, quantiles=4) * sf.ClassIs("long") + sf.ClassConjoined(
        sf.LogScore(box)
    )
    model = sf.Pipeline(sf.Featurizer(template + sf.ClassIs("short")), sf.JointClassifier())
    model.fit(texts, ["short"] * 20 + ["long"] * 20)
    assert model.predict(["a", "a" * 50]).tolist() == ["short", "long"]
    assert calls == [*texts, "a", "a" * 50]


def test_transform_leaves_no_scores_behind_in_the_records():
    records = collect_columns(["a", "ab"])
    sf.Featurizer(sf.LogScore(len)).transform(records)
    assert list(records.data) == ["text"]


def test_a_black_box_sees_only_its_fields():
    seen = []
    box = sf.BlackBox(seen.append, ["subject", "body"], name="B")
    record = {"subject": "a", "body": None, "label": "spam"}
    assert get_features(sf.LogScore(box) + sf.Category("label"), record)["log(B)=missing"] == 1
    assert seen == [{"subject": "a", "body": None}]


@pytest.mark.parametrize("box", [float, lambda text: [1, 2], lambda text: math.inf])
def test_a_failing_black_box_names_itself_and_the_record(box):
    with pytest.raises(sf.InputError, match="B failed on the record whose 'text' is 'oops'"):
        get_features(sf.LogScore(sf.BlackBox(box, name="B")), "oops")


def test_two_black_boxes_cannot_share_a_name():
    with pytest.raises(sf.SpecError, match="both called"):
        get_features(sf.LogScore(lambda text: 0.1) + sf.LogScore(lambda text: 0.2), "a")


def test_a_black_box_survives_clone_and_pickle():
    featurizer = sf.Featurizer(sf.Thermometer(len, quantiles=2) + sf.LogScore(len))
    expected = featurizer.fit(["a", "abc"]).features("ab")
    assert expected == {"len>1": 1, "log(len)": math.log(2)}
    assert clone(featurizer).fit(["a", "abc"]).features("ab") == expected
    assert pickle.loads(pickle.dumps(featurizer)).features("ab") == expected


def test_a_model_never_stores_a_callable(tmp_path):
    model = sf.Pipeline(sf.Featurizer(sf.LogScore(len)), sf.JointClassifier())
    model.fit(["a", "abc"] * 5, [0, 1] * 5)
    with pytest.raises(sf.StorageError, match="score_plugin"):
        model.save(tmp_path / "model")


@pytest.mark.parametrize(
    "template", [sf.Thermometer("B", [0.4]), sf.Thermometer("B", quantiles=3), sf.LogScore("B")]
)
def test_contracts(template):
    sf.check_template(template, {"B": [0.1, 0.5, None, 0.9, 0]}, workers=False)

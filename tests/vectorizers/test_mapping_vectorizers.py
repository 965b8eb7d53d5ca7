import pickle
import random
import sys
from collections import Counter, OrderedDict, defaultdict
from decimal import Decimal
from functools import partial
from types import MappingProxyType

import numpy as np
import pytest
from sklearn import feature_extraction
from support.vectorizers import assert_identical, assert_same_outcome, build_random_texts

import sparsefeat as sf
from sparsefeat.vectorizers import entry_reader

NUMBERS = [0, 1, -1, 7, True, False, 0.1, -2.7, 1e-3, np.float32(0.3), np.int64(5), np.float64(1.1)]
UNUSUAL_VALUES = [Decimal("1.5"), np.str_("s"), np.int8(3), 2**60 + 1, 70000, None]
DICT_TYPES = [dict, dict, Counter, partial(defaultdict, int)]


@pytest.fixture(autouse=True)
def use_small_batches(monkeypatch):
    monkeypatch.setattr(entry_reader, "_BATCH_ROW_COUNT", 8)


def build_random_dicts(rng, values, unusual_rate):
    keys = build_random_texts(rng, 60, 6)
    values = [*values, *keys[:8]]

    def build_row():
        row = {rng.choice(keys): rng.choice(values) for _ in range(rng.randrange(40))}
        if rng.random() >= unusual_rate:
            return rng.choice(DICT_TYPES)(row)
        return rng.choice([dict, OrderedDict, MappingProxyType])(
            row | {"u": rng.choice(UNUSUAL_VALUES)}
        )

    return [build_row() for _ in range(30)]


def build_pair(class_name, **parameters):
    return [getattr(module, class_name)(**parameters) for module in (sf, feature_extraction)]


def compare(models, method, *arguments):
    return assert_same_outcome(*(partial(getattr(m, method), *arguments) for m in models))


@pytest.mark.parametrize("input_type", ["dict", "pair", "string"])
def test_random_feature_hashers(input_type):
    rng, success_count = random.Random(input_type), 0
    convert = {"dict": lambda row: row, "pair": lambda row: [*row.items()] * 2, "string": list}
    for _ in range(60):
        rows = build_random_dicts(rng, NUMBERS, rng.choice([0, 0.05]))
        models = build_pair(
            "FeatureHasher",
            n_features=rng.choice([1, 5, 64, 2**20, 2**31 - 1]),
            input_type=input_type,
            dtype=rng.choice([np.float64, np.float32, np.int64, np.int16, np.uint8]),
            alternate_sign=rng.random() < 0.7,
        )
        success_count += compare(models, "transform", list(map(convert[input_type], rows)))
    assert success_count > 30


def test_random_dict_vectorizers():
    rng, success_count = random.Random(0), 0
    for _ in range(80):
        values = [*NUMBERS, ["a", "é", "a"], ("b",), []] + [None] * (rng.random() < 0.3)
        rows = build_random_dicts(rng, values, rng.choice([0, 0.05]))
        actual, expected = models = build_pair(
            "DictVectorizer",
            dtype=rng.choice([np.float64, np.float32, int, np.int16]),
            separator=rng.choice(["=", "", "→"]),
            sparse=rng.random() < 0.7,
            sort=rng.random() < 0.7,
        )
        if rng.random() < 0.3:
            actual.fit(rows[:20]), expected.fit(rows[:20])
        elif not compare(models, "fit_transform", rows[:20]):
            continue
        assert actual.feature_names_ == expected.feature_names_
        assert list(actual.vocabulary_.items()) == list(expected.vocabulary_.items())
        success_count += compare(models, "transform", rows[10:])
    assert success_count > 40


@pytest.mark.parametrize("class_name", ["FeatureHasher", "DictVectorizer"])
@pytest.mark.parametrize(
    "rows",
    [
        [],
        [{}],
        [{1: 2.0, 0: "a"}],
        [{b"bytes": 2.0}],
        [{"a": {"b": 1}}],
        [{"a": [1]}],
        [{"a": 10**400}],
        [{"a\ud800": 1}],
        [{"a": float("inf"), "b": float("nan")}],
        [{"a" * 10**6: 1, **{str(index): "x" for index in range(10**4)}}],
    ],
    ids=range(10),
)
def test_unusual_rows_give_the_outcome_of_scikit_learn(class_name, rows):
    compare(build_pair(class_name), "fit_transform", rows)


@pytest.mark.parametrize("class_name", ["FeatureHasher", "DictVectorizer"])
def test_generator_may_reuse_its_row(class_name):
    def iter_rows():
        row = {}
        for index in range(20):
            row[f"key{index % 5}"] = index
            yield row

    assert_identical(*(model.fit_transform(iter_rows()) for model in build_pair(class_name)))


def test_common_types_do_not_reach_scikit_learn(monkeypatch):
    rows = build_random_dicts(random.Random(0), NUMBERS, 0)
    monkeypatch.setattr(feature_extraction.FeatureHasher, "transform", None)
    monkeypatch.setattr(feature_extraction.DictVectorizer, "fit_transform", None)
    assert sf.FeatureHasher().transform(rows).nnz
    assert sf.FeatureHasher(input_type="pair").transform(row.items() for row in rows).nnz
    assert sf.FeatureHasher(input_type="string").transform(list(map(set, rows))).nnz
    assert sf.DictVectorizer().fit_transform([*rows, {"a": None, "b": ["c"]}]).nnz


def test_reading_leaves_reference_counts_unchanged():
    key, value = "".join(["ke", "ý"]), float("2.5")
    rows = [{key: value}]
    expected = list(map(sys.getrefcount, (key, value, rows[0])))
    sf.FeatureHasher().transform(rows)
    assert list(map(sys.getrefcount, (key, value, rows[0]))) == expected


@pytest.mark.parametrize("class_name", ["FeatureHasher", "DictVectorizer"])
def test_copies_give_the_same_results(class_name, tmp_path):
    rows = build_random_dicts(random.Random(0), NUMBERS, 0)
    model, reference = (model.fit(rows) for model in build_pair(class_name, dtype=np.float32))
    sf.save(model, tmp_path / "model")
    for restored in (sf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_identical(restored.transform(rows), reference.transform(rows))
        assert vars(restored) == vars(reference)

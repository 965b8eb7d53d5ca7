import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import FeatureUnion, make_pipeline
from sklearn.svm import LinearSVC
from support import reference

import sparsefeat as sf
from sparsefeat import limits
from sparsefeat.data import csr
from sparsefeat.data.columns import collect_columns
from sparsefeat.features.column_map import ColumnMap

TEMPLATE = sf.Multitask(sf.Unigram() + sf.Bigram()) + sf.Numeric("size") + sf.Category("kind")
COLUMNS = {
    "text": ["cheap viagra", None, "Café at noon", "", "noon"],
    "user": [7, None, 8, 7, 9],
    "size": [1.5, None, 0.0, 4.0, -2.0],
    "kind": ["a", "b", None, "a", "b"],
}
RECORDS = [dict(zip(COLUMNS, row, strict=True)) for row in zip(*COLUMNS.values(), strict=True)]


def make_chunked_table():
    table = pa.table(COLUMNS)
    return pa.concat_tables([table, table.slice(0, 2), table.slice(2, 0), table.slice(2)]).slice(5)


def iter_reused_dict():
    shared = {}
    for record in RECORDS:
        shared.update(record)
        yield shared


INPUTS = {
    "dicts": lambda: RECORDS,
    "dicts without missing values": lambda: [
        {k: v for k, v in r.items() if v is not None} for r in RECORDS
    ],
    "iterator": lambda: iter(RECORDS),
    "one dict reused": iter_reused_dict,
    "array of dicts": lambda: np.array(RECORDS),
    "columns": lambda: COLUMNS,
    "numpy": lambda: {**COLUMNS, **{k: np.array(COLUMNS[k], "f4") for k in ("user", "size")}},
    "numbers as text": lambda: {**COLUMNS, "size": ["1.5", "", "0", " 4", "-2e0"]},
    "bytes": lambda: {**COLUMNS, "text": [t and t.encode() for t in COLUMNS["text"]]},
    "pandas": lambda: pd.DataFrame(COLUMNS, index=[9, 3, 5, 1, 0]),
    "pandas objects": lambda: pd.DataFrame(COLUMNS).astype(object),
    "pandas nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas categories": lambda: pd.DataFrame(COLUMNS).astype("category"),
    "pandas records": lambda: pd.DataFrame(COLUMNS).convert_dtypes().to_dict("records"),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categories": lambda: pl.DataFrame(COLUMNS).cast({"kind": pl.Categorical}),
    "arrow": lambda: pa.table(COLUMNS),
    "arrow sliced and chunked": make_chunked_table,
    "arrow batches": lambda: iter(pa.table(COLUMNS).to_batches(2)),
}


@pytest.mark.parametrize("make", INPUTS.values(), ids=INPUTS)
def test_every_input_type_gives_the_same_matrix(make):
    expected, featurizer = reference.matrix(TEMPLATE, RECORDS, 2**20), sf.Featurizer(TEMPLATE)
    reference.assert_same(featurizer.fit_transform(make()), expected)
    reference.assert_same(
        featurizer.transform(collect_columns(make()).take([4, 0, 1])), expected[[4, 0, 1]]
    )


@pytest.mark.parametrize(
    "wrap",
    [
        list, tuple, iter, pd.Series, pl.Series, pa.array,
        lambda texts: np.array(texts, object),
        lambda texts: np.array(texts, object)[:, None],
        lambda texts: pd.DataFrame({"message": texts}),
        lambda texts: pa.array(texts, pa.string_view()),
        lambda texts: [text and text.split() for text in texts],
        lambda texts: pa.array([["skipped"], *(t and t.split() for t in texts)])[1:],
    ],
)  # fmt: skip
def test_single_column_is_the_text_field(wrap):
    texts, template = ["a b", None, "c"], sf.Unigram() + sf.Bigram()
    expected = reference.matrix(template, [{"text": text} for text in texts], 2**20)
    reference.assert_same(sf.Featurizer(template).transform(wrap(texts)), expected)


def test_missing_values_and_empty_input():
    X = sf.Featurizer().transform(["", None, float("nan"), pd.NA])
    assert (X.shape, X.nnz) == ((4, 2**20), 0)
    for nothing in ([], iter([]), {"text": []}, pa.table(COLUMNS).slice(0, 0)):
        assert sf.Featurizer(TEMPLATE).fit_transform(nothing).shape == (0, 2**20)


def test_bytes_under_an_arrow_null_are_not_read():
    buffers = [pa.py_buffer(b"\x02"), *pa.array(["hidden", "shown"]).buffers()[1:]]
    X = sf.Featurizer().transform(pa.Array.from_buffers(pa.string(), 2, buffers))
    reference.assert_same(X, sf.Featurizer().transform(["", "shown"]))


def test_malformed_utf8_in_arrow_stays_in_bounds():
    rng = np.random.default_rng(0)
    raw = pa.array([rng.bytes(size) for size in rng.integers(0, 50, 500)])
    template = sf.Bigram() + sf.CharNGram() + sf.SkipGram()
    reference.assert_canonical(sf.Featurizer(template).transform(raw.view(pa.string())))


@pytest.mark.parametrize(
    ("template", "records", "message"),
    [
        (sf.Unigram(), "cheap viagra", "bare string"),
        (sf.Unigram(), {"text": "one record"}, "put the dict in a list"),
        (sf.Unigram(), {"a", "b"}, "got set"),
        (sf.Unigram(), [{"text": "a"}, "b"], "all dicts or all texts"),
        (sf.Unigram(), ["b", {"text": "a"}], "got a dict"),
        (sf.Unigram(), [["a"], "b c"], "mixes lists"),
        (sf.Unigram(), [b"caf\xe9"], "not UTF-8"),
        (sf.Unigram("bdoy"), {"body": ["a"]}, "Did you mean 'body'"),
        (sf.Unigram("a") + sf.Unigram("body"), [{"a": "x", "Body": "y"}], "Did you mean 'Body'"),
        (sf.Unigram("body"), ["a"], "no field 'body'"),
        (TEMPLATE, {**COLUMNS, "size": [1]}, "equally long"),
        (sf.Numeric("n"), {"n": [1, "many"]}, "got 'many'"),
        (sf.Numeric("n"), {"n": [1, np.inf]}, "infinity"),
        (sf.Numeric("n"), {"n": [1e300]}, "too large for float32"),
        (sf.Numeric("n"), {"n": [[1, 2]]}, "one number per record"),
        (sf.Category("c"), {"c": [["a"]]}, "got a list"),
    ],
)
def test_invalid_input_raises(template, records, message):
    with pytest.raises(sf.InputError, match=message):
        sf.Featurizer(template).transform(records)


def test_text_over_size_limit_raises(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 100)
    assert sf.Featurizer().transform(["a" * 100] * 3).nnz == 3
    with pytest.raises(sf.LimitError, match="'text'"):
        sf.Featurizer().transform(["a" * 101])


def test_output_types(monkeypatch):
    X = sf.Featurizer(TEMPLATE).transform(RECORDS)
    assert type(X) is sparse.csr_array
    assert (X.dtype, X.indices.dtype, X.indptr.dtype) == (np.float32, np.int32, np.int32)
    assert sf.Featurizer(sf.Numeric("n"), dtype="float64").transform({"n": [0.1]}).data[0] == 0.1
    assert sf.Featurizer(sf.Numeric("n")).transform({"n": [1e-60]}).nnz == 0
    monkeypatch.setattr(csr, "INT32_LIMIT", 10)
    for records in (RECORDS, iter(pa.table(COLUMNS).to_batches(2))):
        wide = sf.Featurizer(TEMPLATE, 8).transform(records)
        assert (wide.indices.dtype, wide.indptr.dtype) == (np.int64, np.int64)
        reference.assert_same(wide, reference.matrix(TEMPLATE, RECORDS, 8))


def test_n_features_none_gives_one_column_per_hash():
    featurizer = sf.Featurizer(n_features=None, keep_names=True)
    with pytest.raises(NotFittedError):
        featurizer.transform(["a"])
    words = [f"w{number}" for number in range(3000)]
    assert featurizer.fit_transform(iter(words)).shape == (3000, 3000)
    ordered = sorted(words, key=lambda word: reference.atom("UNIGRAM", word))
    assert list(featurizer.get_feature_names_out()) == [f"UNIGRAM:{word}" for word in ordered]
    assert list(featurizer.transform(["w5 unseen"]).indices) == [ordered.index("w5")]


def test_collisions_show_in_the_names():
    featurizer = sf.Featurizer(n_features=1, keep_names=True).fit(["b a", "a"])
    assert list(featurizer.get_feature_names_out()) == ["UNIGRAM:a | UNIGRAM:b"]
    assert list(sf.Featurizer(n_features=2).fit(["a"]).get_feature_names_out()) == ["0", "1"]


def test_batches_with_merged_keys_match_one_fit():
    expected = sf.Featurizer(TEMPLATE).fit_blocks(RECORDS).tocsr()
    featurizer = sf.Featurizer(TEMPLATE)
    encoded = [featurizer.encode_blocks(batch) for batch in (RECORDS[:2], RECORDS[2:])]
    featurizer.keys_ = ColumnMap.merge_keys(encoded[0][1], encoded[1][1])
    stacked = sparse.vstack(
        [featurizer.block_columns.remap_matrix(*batch).tocsr() for batch in encoded]
    )
    np.testing.assert_array_equal(stacked.toarray(), expected.toarray())


def test_changed_settings_take_effect():
    featurizer = sf.Featurizer()
    featurizer.fit_transform(["a b"])
    assert featurizer.set_params(template=sf.Bigram(), n_features=9).transform(["a"]).shape == (
        1,
        9,
    )
    assert featurizer.features("a") == {"BIGRAM:# a": 1.0}


def test_works_inside_scikit_learn():
    texts, labels = ["cheap pills", "cheap watch", "team lunch", "team call"] * 3, [1, 1, 0, 0] * 3
    union = FeatureUnion([("a", sf.Featurizer()), ("b", sf.Featurizer(sf.Bigram(), None))])
    grid = {"featureunion__a__template": [sf.Unigram(), sf.CharNGram()]}
    search = GridSearchCV(make_pipeline(union, LinearSVC()), grid, cv=2).fit(texts, labels)
    assert list(pickle.loads(pickle.dumps(search)).predict(["cheap", "team"])) == [1, 0]
    assert clone(sf.Featurizer(TEMPLATE)).template == TEMPLATE


def _featurize(featurizer):
    return featurizer.transform(RECORDS * 9000)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_featurizer_is_thread_safe_and_fork_safe():
    featurizer = sf.Featurizer(TEMPLATE, n_jobs=2)
    expected = _featurize(featurizer)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(_featurize, [featurizer] * 8))
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(_featurize(featurizer)))
    child.start()
    assert receiver.poll(120)
    for X in [*results, receiver.recv()]:
        reference.assert_same(X, expected)
    child.join()


TREE = {"SPAM": ["FRAUD", "ADVERTISE"], "HAM": ["WORK"]}


def make_joint_featurizer(**options):
    template = sf.HierarchicalClass(sf.Unigram(), sf.Hierarchy(TREE)) + 2 * sf.ClassIs("SPAM")
    return sf.Featurizer(template, **options)


def test_joint_rows_hold_the_class_and_its_ancestors():
    word = reference.atom("UNIGRAM", "viagra")
    hashes = [
        reference.combine_hashes(word, reference.atom("CLASS", name)) for name in ("FRAUD", "SPAM")
    ]
    expected = {reference.column(h, 2**20): 1 for h in hashes}
    expected[reference.column(reference.atom("CLASS", "SPAM"), 2**20)] = 2
    X = make_joint_featurizer().transform_joint(["viagra"], ["FRAUD"])
    assert dict(zip(X.indices, X.data, strict=True)) == expected
    assert 27103 in expected
    assert make_joint_featurizer().features("viagra", "FRAUD") == {
        "UNIGRAM:viagra AND CLASS=FRAUD": 1,
        "UNIGRAM:viagra AND CLASS=SPAM": 1,
        "CLASS=SPAM": 2,
    }


@pytest.mark.parametrize("n_features", [2**20, None])
def test_candidates_are_the_joint_rows_of_every_class(n_features):
    texts = ["cheap viagra", "", "lunch"]
    featurizer = make_joint_featurizer(n_features=n_features).fit(
        texts, ["WORK", "FRAUD", "ADVERTISE"]
    )
    assert featurizer.classes_ == ["ADVERTISE", "FRAUD", "WORK"]
    joint = featurizer.transform_joint(np.repeat(texts, 3), featurizer.classes_ * 3)
    assert list(np.diff(joint.indptr)) == [5, 5, 4, 1, 1, 0, 3, 3, 2]
    reference.assert_same(featurizer.transform_candidates(texts), joint)


def test_label_cannot_leak_into_plain_features():
    for leak in (
        lambda: make_joint_featurizer().fit_transform(["a"], ["WORK"]),
        lambda: make_joint_featurizer().fit(["a", "b"], ["WORK", "FRAUD"]).transform(["a"]),
        lambda: make_pipeline(make_joint_featurizer(), LinearSVC()).fit(
            ["a", "b"], ["WORK", "FRAUD"]
        ),
    ):
        with pytest.raises(sf.SpecError, match="JointClassifier"):
            leak()
    with pytest.raises(sf.InputError, match="Did you mean 'WORK'"):
        make_joint_featurizer().fit(["a", "b"], ["WORK", "FRAUD"]).transform_joint(["a"], ["WROK"])

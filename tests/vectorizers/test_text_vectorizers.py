import copy
import gzip
import io
import json
import pickle
import random
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction import text as sklearn_text
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from support.catalogue import read_members, write_members
from support.vectorizers import assert_identical, assert_same_outcome, build_random_texts

import sparsefeat as sf
from sparsefeat.vectorizers import analyzer

CLASS_NAMES = ["CountVectorizer", "TfidfVectorizer"]
TEXTS = ["Cheap pills, cheap watches", "Lunch today?", "cheap lunch", "Pills with lunch today"]
COMPILED_PATTERNS = [
    *(r"(?u)\b\w\w+\b", r"\b\w+\b", r"(?u)\b\w+\b", r"\w+", r"\S+", r"[a-zA-Z]+"),
    *(r"\w{3,}", r"[^ ,]+", r"[\w'-][\w'-]+"),
]
PYTHON_PATTERNS = [r"\b[a-z]+\b", r"[a-z]*", r"a(\w)", r"\w+|\S", r"\w+?", r"[a][b]+", r"(a)(b)"]
CHOICES = {
    "analyzer": ["char", "char_wb", str.split, lambda text: list(enumerate(text[:3]))],
    "ngram_range": [(1, 2), (2, 2), (1, 3), (3, 5), (0, 1)],
    "lowercase": [False],
    "strip_accents": ["ascii", "unicode", str.swapcase],
    "token_pattern": COMPILED_PATTERNS[:6] + PYTHON_PATTERNS,
    "stop_words": ["english", ["ab", "The", "é"]],
    "min_df": [2, 3, 0.05, 0.9],
    "max_df": [0.5, 4, 0.1],
    "max_features": [1, 7, 40, 10**6],
    "binary": [True],
    "dtype": [np.float32, np.float64, np.int32, np.uint16, bool, float],
}
RARE_CHOICES = {
    "tokenizer": [str.split, lambda text: text.split("a")],
    "preprocessor": [str.upper],
    "vocabulary": [["the", "ab", "ab the", "Z", "a"], {"b": 1, "and": 0, " a": 2}, {"ab", "σσ"}],
}
TFIDF_CHOICES = {
    "norm": ["l1", None],
    "use_idf": [False],
    "smooth_idf": [False],
    "sublinear_tf": [True],
}


def build_pair(class_name, **parameters):
    return getattr(sf, class_name)(**parameters), getattr(sklearn_text, class_name)(**parameters)


def assert_drop_in(class_name, train_texts, test_texts, **parameters):
    actual, expected = build_pair(class_name, **parameters)

    def compare(method, *arguments):
        calls = (partial(getattr(model, method), *arguments) for model in (actual, expected))
        return assert_same_outcome(*calls)

    if not compare("fit_transform", train_texts):
        return False
    compare("transform", test_texts)
    compare("get_feature_names_out")
    assert list(actual.vocabulary_.items()) == list(expected.vocabulary_.items())
    if parameters.get("use_idf", class_name == "TfidfVectorizer"):
        assert_identical(actual.idf_, expected.idf_)
    return True


@pytest.mark.parametrize("class_name", CLASS_NAMES)
@pytest.mark.parametrize("seed", range(4))
def test_random_parameters_and_text(class_name, seed, monkeypatch):
    monkeypatch.setattr(analyzer, "BATCH_TEXT", 4000)
    rng, success_count = random.Random(f"{class_name}{seed}"), 0
    choices = CHOICES | (TFIDF_CHOICES if class_name == "TfidfVectorizer" else {})
    for _ in range(40):
        parameters = {
            name: rng.choice(values)
            for table, probability in ((choices, 0.25), (RARE_CHOICES, 0.08))
            for name, values in table.items()
            if rng.random() < probability
        }
        if "vocabulary" in parameters:
            parameters.pop("smooth_idf", None)  # An absent term's idf would be infinite.
        texts = build_random_texts(rng, 70)
        print(parameters)
        success_count += assert_drop_in(class_name, texts[:50], texts[40:], **parameters)
    assert success_count > 20


@pytest.mark.parametrize("pattern", COMPILED_PATTERNS + PYTHON_PATTERNS[:-1])
def test_token_patterns(pattern, monkeypatch):
    texts = build_random_texts(random.Random(pattern), 200)
    assert assert_drop_in("CountVectorizer", texts, texts[:9], token_pattern=pattern)
    monkeypatch.setattr(sklearn_text.CountVectorizer, "build_tokenizer", None)
    vectorizer = sf.CountVectorizer(token_pattern=pattern)
    if pattern in COMPILED_PATTERNS:
        vectorizer.fit(texts)
    else:
        with pytest.raises(TypeError, match="not callable"):
            vectorizer.fit(texts)


@pytest.mark.parametrize("strip_accents", ["ascii", "unicode"])
@pytest.mark.parametrize("kind", ["word", "char", "char_wb"])
def test_accent_stripping_of_every_code_point(kind, strip_accents):
    points = [*range(0xD800), *range(0xF900, 0x20000), *range(0x20000, 0x110000, 97)]
    # Each character appears between letters, and between spaces if a decomposition may begin so.
    texts = ["x".join(map(chr, points[i : i + 50])) for i in range(0, len(points), 50)]
    texts += ["\t".join(text[::2]) for text in texts if not text.isalpha()]
    parameters = {"analyzer": kind, "strip_accents": strip_accents}
    assert_identical(*(m.fit_transform(texts) for m in build_pair("CountVectorizer", **parameters)))


@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.uint32])
def test_ties_under_max_features(dtype):
    rng = random.Random(0)
    texts = [" ".join(f"w{rng.randrange(3000)}" for _ in range(30)) for _ in range(200)]
    assert assert_drop_in("CountVectorizer", texts, texts, max_features=700, dtype=dtype)


@pytest.mark.parametrize("parameters", [{"ngram_range": (1, 2)}, {"strip_accents": "unicode"}])
def test_the_whole_udhr(corpora, parameters):
    with gzip.open(corpora / "udhr.jsonl.gz", "rt") as lines:
        texts = [json.loads(line)["text"] for line in lines]
    assert assert_drop_in("TfidfVectorizer", texts[::2], texts[1::2], **parameters)


@pytest.mark.parametrize("class_name", CLASS_NAMES)
def test_counts_above_one_byte(class_name, monkeypatch):
    monkeypatch.setattr(analyzer, "BATCH_TEXT", 400)
    texts = [*TEXTS, "rare " + "cheap " * 256, "lunch " * 255, "pills " * 70_000 + "last", *TEXTS]
    assert assert_drop_in(class_name, texts, texts, min_df=2, max_features=3)


def test_lone_surrogates():
    texts = ["ab\ud800cd \udfff\ud800 \ue000", "\ud83d\ude00 😀"]
    assert assert_drop_in("CountVectorizer", texts, texts, token_pattern=r"\S+")


@pytest.mark.parametrize("class_name", CLASS_NAMES)
@pytest.mark.parametrize(
    ("parameters", "documents"),
    [
        ({}, "text"),
        ({}, []),
        ({}, ["a", ""]),
        ({}, ["words", np.nan]),
        ({}, [b"\xff\xfe"]),
        ({"ngram_range": (2, 1)}, TEXTS),
        ({"min_df": 0}, TEXTS),
        ({"min_df": 4}, TEXTS),
        ({"min_df": 3, "max_df": 2}, TEXTS),
        ({"analyzer": "line"}, TEXTS),
        ({"stop_words": "czech"}, TEXTS),
        ({"vocabulary": []}, TEXTS),
        ({"vocabulary": ["a", "a"]}, TEXTS),
        ({"vocabulary": {"a": 1}}, TEXTS),
    ],
)
def test_errors_equal_those_of_scikit_learn(class_name, parameters, documents):
    assert not assert_drop_in(class_name, documents, [], **parameters)


@pytest.mark.parametrize("class_name", CLASS_NAMES)
def test_empty_input_and_unfitted_state(class_name):
    assert assert_drop_in(class_name, TEXTS, [])
    assert assert_drop_in(class_name, ["", *TEXTS, "", ""], ["", "unknown"])
    vectorizer, reference = build_pair(class_name)
    assert vectorizer.get_params() == reference.get_params() | {"n_jobs": None}
    assert not hasattr(vectorizer, "vocabulary_")
    for call in (partial(vectorizer.transform, TEXTS), vectorizer.get_feature_names_out):
        with pytest.raises(NotFittedError):
            call()


def test_other_inputs(tmp_path):
    expected = sklearn_text.TfidfVectorizer().fit_transform(["café noir", "thé noir"])
    encoded = [text.encode("latin-1") for text in ("café noir", "thé noir")]
    for index, content in enumerate(encoded):
        (tmp_path / str(index)).write_bytes(content)
    for input_kind, documents in [
        ("content", tuple(encoded)),
        ("content", iter(["café noir", encoded[1]])),
        ("content", pd.Series(["café noir", "thé noir"], index=[5, 2])),
        ("content", np.array(["café noir", "thé noir"])),
        ("file", map(io.BytesIO, encoded)),
        ("filename", [tmp_path / "0", tmp_path / "1"]),
    ]:
        vectorizer = sf.TfidfVectorizer(input=input_kind, encoding="latin-1")
        assert_identical(vectorizer.fit_transform(documents), expected)
    rows = np.array([[3, 1], [1, 1]])
    assert assert_drop_in("CountVectorizer", rows, rows, analyzer=list)


def test_streams_threads_and_sparse_arrays(monkeypatch):
    monkeypatch.setattr(analyzer, "BATCH_TEXT", 4000)
    texts = build_random_texts(random.Random(1), 2500)
    with sklearn.config_context(sparse_interface="sparray"), joblib.parallel_config(n_jobs=2):
        actual, expected = build_pair("TfidfVectorizer", ngram_range=(1, 2))
        assert_identical(actual.fit_transform(iter(texts)), expected.fit_transform(texts))
        assert_identical(actual.transform(iter(texts)), expected.transform(texts))


@pytest.mark.parametrize(
    "edit",
    [
        lambda model: model.vocabulary_.update(dinner=len(model.vocabulary_)),
        lambda model: model.vocabulary_.__setitem__("dinner", model.vocabulary_.pop("lunch")),
        lambda model: model.vocabulary_.setdefault("dinner", 0),
        lambda model: setattr(model, "vocabulary_", {"dinner": 1, "cheap": 0, 7: 2}),
    ],
)
def test_edits_of_the_vocabulary_take_effect(edit):
    results = []
    for model in build_pair("CountVectorizer"):
        model.fit(TEXTS).transform(TEXTS)
        edit(model)
        results.append(model.transform(["cheap dinner, no lunch"]).toarray())
    assert_identical(*results)


def test_vocabulary_that_does_not_fit_is_rejected():
    counts, weights = sf.CountVectorizer().fit(TEXTS), sf.TfidfVectorizer().fit(TEXTS)
    counts.vocabulary_["cheap"] = 99
    weights.vocabulary_["dinner"] = len(weights.vocabulary_)
    with pytest.raises(sf.InputError, match="from 0 to 5, got 99"):
        counts.transform(TEXTS)
    with pytest.raises(sf.InputError, match=r"7 terms, but .* for 6"):
        weights.transform(TEXTS)


@pytest.mark.parametrize("class_name", CLASS_NAMES)
def test_overridden_methods_are_called(class_name):
    class Stemming:
        def build_analyzer(self):
            analyze = super().build_analyzer()
            return lambda document: (term[:2] for term in analyze(document))

    class Truncating:
        def _limit_features(self, X, vocabulary, high, low, limit):
            return super()._limit_features(X, vocabulary, high, 2, limit)

    for mixin in (Stemming, Truncating):
        models = [type("Custom", (mixin, type(model)), {})() for model in build_pair(class_name)]
        assert_identical(*(model.fit_transform(TEXTS) for model in models))
        assert_identical(*(model.transform(TEXTS) for model in models))


@pytest.mark.parametrize("class_name", CLASS_NAMES)
@pytest.mark.parametrize("parameters", [{"ngram_range": (1, 2)}, {"vocabulary": ["lunch", "x"]}])
def test_copies_give_the_same_results(class_name, parameters, tmp_path):
    model, reference = (model.fit(TEXTS) for model in build_pair(class_name, **parameters))
    copies = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]
    sf.save(model, tmp_path / "model")
    copies += [sf.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))]
    for restored in copies:
        assert_identical(restored.transform(TEXTS), reference.transform(TEXTS))
        assert list(restored.vocabulary_.items()) == list(reference.vocabulary_.items())
        assert restored.fixed_vocabulary_ == reference.fixed_vocabulary_
    assert type(pickle.loads(pickle.dumps(model.vocabulary_))) is dict
    assert json.loads(json.dumps(model.vocabulary_)) == reference.vocabulary_


@pytest.mark.filterwarnings("ignore:divide by zero")
def test_infinite_idf_is_an_error_only_where_it_applies(tmp_path):
    model, reference = build_pair("TfidfVectorizer", vocabulary=["lunch", "xx"], smooth_idf=False)
    assert_identical(model.fit_transform(TEXTS), reference.fit_transform(TEXTS))
    sf.save(model, tmp_path / "model")
    for vectorizer in (model, sf.load(tmp_path / "model"), reference):
        with pytest.raises(ValueError, match="Input contains infinity"):
            vectorizer.transform(["xx lunch"])


def test_saved_model_keeps_the_weighting_of_its_fit(tmp_path):
    model = sf.TfidfVectorizer(use_idf=False, norm="l1").fit(TEXTS).set_params(norm=None)
    sf.save(model, tmp_path / "model")
    assert_identical(sf.load(tmp_path / "model").transform(TEXTS), model.transform(TEXTS))


@pytest.mark.parametrize(
    "edit",
    [
        lambda state, arrays: state["terms_"].pop(),
        lambda state, arrays: state["terms_"].__setitem__(0, state["terms_"][1]),
        lambda state, arrays: state.pop("idf_"),
        lambda state, arrays: arrays[state["term_columns_"]["array"]].put(0, 6),
        lambda state, arrays: arrays[state["term_columns_"]["array"]].put(0, -1),
        lambda state, arrays: arrays[state["idf_"]["array"]].put(0, np.nan),
        lambda state, arrays: arrays.__setitem__(state["idf_"]["array"], np.ones(2)),
    ],
)
def test_inconsistent_model_file_is_rejected(edit, tmp_path):
    path = tmp_path / "model"
    sf.save(sf.TfidfVectorizer().fit(TEXTS), path)
    document, arrays = read_members(path)
    assert sf.load(write_members(path, document, arrays)).transform(TEXTS).nnz
    edit(document["model"]["state"], arrays)
    with pytest.raises(sf.StorageError):
        sf.load(write_members(path, document, arrays))


def test_grid_search_over_a_column_transformer():
    frame = pd.DataFrame({"subject": TEXTS * 3, "body": TEXTS[::-1] * 3})
    frame["tags"] = [{"size": index % 3, "kind": "ab"[index % 2]} for index in range(12)]
    searches = []
    for text_module, module in ((sf, sf), (sklearn_text, sklearn.feature_extraction)):
        columns = ColumnTransformer(
            [
                ("subject", text_module.TfidfVectorizer(), "subject"),
                ("body", text_module.CountVectorizer(), "body"),
                ("tags", module.DictVectorizer(), "tags"),
                ("hashed", module.FeatureHasher(8), "tags"),
            ]
        )
        grid = {"columntransformer__subject__ngram_range": [(1, 1), (1, 2)]}
        search = GridSearchCV(make_pipeline(columns, LogisticRegression()), grid, cv=2)
        searches.append(search.fit(frame, [0, 1, 1, 0] * 3))
    assert_identical(*(search.predict_proba(frame) for search in searches))
    assert "TfidfVectorizer" in searches[0].best_estimator_._repr_html_()


@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
def test_n_jobs_survives_cloning_and_changes_no_result(name):
    texts = [f"word{n % 997} other{n} text" for n in range(60_000)]
    threaded, serial = clone(getattr(sf, name)(min_df=2, n_jobs=2)), getattr(sf, name)(min_df=2)
    assert (threaded.n_jobs, threaded.min_df) == (2, 2)
    assert (threaded.fit_transform(texts) != serial.fit_transform(texts)).nnz == 0
    assert (threaded.transform(texts) != serial.transform(texts)).nnz == 0

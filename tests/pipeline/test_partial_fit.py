"""`Pipeline.partial_fit`: new columns, merged statistics, and continuing stored models."""

import pickle
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import SGDClassifier

import sparsefeat as sf

RELEASED_MODELS = Path(__file__).parents[1] / "release/0.1.0/models"
WORDS = sf.Unigram(counts=True) + 0.5 * sf.Bigram(counts=True)


def make_records(row_count, seed=0, classes=("a", "b", "c")):
    """Return records whose class shows in three of their words, with many rare words."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(classes, row_count).tolist()
    records = []
    for label in labels:
        words = [f"{label}{n}" for n in rng.integers(12, size=3)]
        words += [f"w{n}" for n in rng.zipf(1.2, size=8)]
        size = None if rng.random() < 0.1 else float(rng.normal(50, 10))
        city = f"city{rng.integers(30)}"
        records.append({"text": " ".join(words), "size": size, "city": city})
    return records, labels


def make_pipeline(*middle_steps, **featurizer_options):
    featurizer = sf.Featurizer(WORDS, **featurizer_options)
    steps = *middle_steps, sf.TfIdf(log_tf=True), sf.Normalize(), sf.JointClassifier()
    return sf.Pipeline(featurizer, *steps)


def learn_one_by_one(model, records, labels):
    for record, label in zip(records, labels, strict=True):
        model.partial_fit([record], [label])
    return model


def reload_model(model, directory):
    sf.save(model, directory / "saved.model")
    return sf.load(directory / "saved.model")


@pytest.mark.parametrize("n_features", [2**20, 1000, None])
@pytest.mark.parametrize("reloads", [False, True])
def test_uneven_batches_give_the_matrix_of_one_fit(n_features, reloads, tmp_path):
    def build():
        template = WORDS + sf.Numeric("size") + sf.Category("city")
        steps = sf.TfIdf(log_tf=True), sf.Normalize(), sf.Scale(), sf.Center()
        return sf.Pipeline(sf.Featurizer(template, n_features), *steps)

    records, _ = make_records(60)
    model = build()
    for rows in (slice(1), slice(1, 30), slice(30, 31), slice(31, 60)):
        model.partial_fit(records[rows])
        model = reload_model(model, tmp_path) if reloads else model
    expected = build().fit(records)
    assert_array_equal(model.hashed_columns_, expected.hashed_columns_)
    assert_allclose(model["tfidf"].idf_, expected["tfidf"].idf_, rtol=1e-12)
    assert_allclose(model["scale"].scale_, expected["scale"].scale_, rtol=1e-6)
    is_text = model["tfidf"].idf_ != 1
    actual, reference = (m.transform(records).toarray()[:, is_text] for m in (model, expected))
    assert_allclose(actual, reference, atol=1e-6)
    assert [(s.rows, s.columns) for s in model.summary()] == [
        (s.rows, s.columns) for s in expected.summary()
    ]


def test_compressed_model_learns(tmp_path):
    model = learn_one_by_one(make_pipeline(), *make_records(300))
    model = reload_model(sf.compress(model, max_bytes=20_000), tmp_path)
    assert model.score(*make_records(200, seed=3)) > 0.9
    classes = ("a", "b", "c", "new")
    learn_one_by_one(model, *make_records(200, seed=1, classes=classes))
    assert reload_model(model, tmp_path).score(*make_records(200, seed=2, classes=classes)) > 0.9


def test_record_that_changes_after_its_prediction_is_hashed_again():
    model, record = learn_one_by_one(make_pipeline(), *make_records(100)), {}
    for _ in range(4):
        record["text"] = "granite"
        model.predict([record])
        record["text"] = "tulip"
        model.partial_fit([record], ["garden"])
    assert model.predict(["tulip"]).tolist() == ["garden"]
    assert model.transform_matrix(["granite"]).data.size == 0


def test_bm25_continues_after_loading(tmp_path):
    records, _ = make_records(60)
    model, expected = (sf.Pipeline(sf.Featurizer(WORDS), sf.BM25()) for _ in range(2))
    model = reload_model(model.fit(records[:20]), tmp_path).partial_fit(records[20:])
    actual = model.transform(records).toarray()
    assert_allclose(actual, expected.fit_transform(records).toarray(), rtol=1e-6)


def test_means_are_those_of_one_fit(tmp_path):
    records, _ = make_records(60)
    model = sf.Pipeline(sf.Featurizer(WORDS + sf.Numeric("size")), sf.Center()).fit(records[:9])
    model = reload_model(model, tmp_path).partial_fit(records[9:])
    sizes = [record["size"] for record in records if record["size"] is not None]
    assert model["center"].mean_.max() == pytest.approx(np.mean(sizes))


@pytest.mark.parametrize("n_features", [2**20, 3000, None])
def test_single_records_end_with_the_columns_and_idf_of_one_fit(n_features):
    records, labels = make_records(500)
    model = learn_one_by_one(make_pipeline(n_features=n_features), records[:300], labels[:300])
    assert (model.hashed_columns_ < 0).any(), "the test must reach the reserved columns"
    assert model.score(*make_records(200, seed=1)) > 0.97
    model.partial_fit(records[300:], labels[300:])
    expected = make_pipeline(n_features=n_features).fit(records, labels)
    assert_array_equal(model.hashed_columns_, expected.hashed_columns_)
    assert_allclose(model["tfidf"].idf_, expected["tfidf"].idf_, rtol=1e-12)


def test_weights_follow_their_features_when_columns_are_renumbered():
    records, labels = make_records(200)
    model = sf.Pipeline(sf.Featurizer(WORDS, None), sf.PruneRare(), sf.JointClassifier())
    learn_one_by_one(model.fit(records[:100], labels[:100]), records[100:], labels[100:])
    before = model.decision_function(records) - model[-1].intercept_
    unrelated = [{"text": f"x{n} y{n}"} for n in range(300)]
    model.partial_fit(unrelated, ["a"] * 300)
    assert_allclose(model.decision_function(records) - model[-1].intercept_, before, atol=1e-9)


@pytest.mark.parametrize("start", ["nothing", "fit", "load"])
def test_new_words_and_classes_are_learned(start, tmp_path):
    records, labels = make_records(150)
    model = make_pipeline()
    model = (model.partial_fit if start == "nothing" else model.fit)(records, labels)
    model = reload_model(model, tmp_path) if start == "load" else model
    classes = ("a", "aa", "b", "c", "z")
    learn_one_by_one(model, *make_records(200, seed=1, classes=classes))
    assert model.classes_.tolist() == list(classes)
    assert model.score(*make_records(200, seed=2, classes=classes)) > 0.95


def test_new_user_is_learned():
    template = sf.Multitask(sf.Unigram(), by="user")
    model = sf.Pipeline(sf.Featurizer(template), sf.Normalize(), sf.JointClassifier())
    model.fit([{"text": "sale", "user": "bob"}, {"text": "lunch", "user": "bob"}], ["spam", "ham"])
    records = [{"text": "sale", "user": "ann"}, {"text": "sale", "user": "bob"}]
    learn_one_by_one(model, records * 4, ["ham", "spam"] * 4)
    assert model.predict(records).tolist() == ["ham", "spam"]


@pytest.mark.parametrize("copy", [reload_model, lambda m, _: pickle.loads(pickle.dumps(m))])
def test_copy_in_mid_stream_predicts_alike_and_continues(copy, tmp_path):
    records, labels = make_records(300)
    model = learn_one_by_one(make_pipeline(), records[:200], labels[:200])
    copied = copy(model, tmp_path)
    assert_array_equal(copied.predict_proba(records), model.predict_proba(records))
    assert learn_one_by_one(copied, records[200:], labels[200:]).score(records, labels) > 0.99


def test_selection_is_frozen_for_old_columns_and_keeps_new_ones():
    featurizer = sf.Featurizer(sf.Unigram(), keep_names=True)
    model = sf.Pipeline(featurizer, sf.PruneRare(min_count=2), sf.JointClassifier())
    model.fit(["pills rare", "pills", "lunch", "lunch"], ["spam", "spam", "ham", "ham"])
    model.partial_fit(["rare watches", "rare"], ["spam", "spam"])
    expected = ["UNIGRAM:lunch", "UNIGRAM:pills", "UNIGRAM:watches"]
    assert sorted(model.get_feature_names_out()) == expected


def test_new_words_pass_a_supervised_weighting():
    model = make_pipeline(sf.SupervisedWeight()).fit(*make_records(100))
    learn_one_by_one(model, [{"text": "tulip"}, {"text": "granite"}] * 3, ["a", "b"] * 3)
    assert model.predict(["tulip", "granite"]).tolist() == ["a", "b"]


def test_invalid_rows_are_still_dropped():
    model = sf.Pipeline(sf.DropInvalid({0: (0, 10)}), sf.Scale("absolute")).fit([[1], [2]])
    assert model.partial_fit([[4], [999]])["scale"].scale_.tolist() == [4]


def test_columns_are_bounded_by_n_features():
    model = learn_one_by_one(make_pipeline(n_features=256), *make_records(400))
    assert model.summary()[0].columns == 2 * 256
    assert model[-1].updates_.weights.size <= 2 * 256 * 3


def test_one_record_allocates_nothing_of_the_size_of_the_model():
    texts = [" ".join(f"w{n}" for n in range(row, 100_000, 100)) for row in range(100)]
    model = make_pipeline().fit(texts, ["a", "b"] * 50)
    records, labels = make_records(15, classes=("a", "b"))
    learn_one_by_one(model, records[:12], labels[:12])
    tracemalloc.start()
    learn_one_by_one(model, records[12:], labels[12:]).predict(records[:1])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < model.summary()[0].columns / 2


def test_explanation_adds_up_to_the_updated_score():
    records, labels = make_records(200, classes=("a", "b"))
    model = make_pipeline().fit(records[:50], labels[:50])
    learn_one_by_one(model, records[50:], labels[50:])
    explanations = sf.Explainer(model).contributions(records[-5:], label="b")
    assert_allclose([e.score for e in explanations], model.decision_function(records[-5:]), 1e-5)


@pytest.mark.parametrize(
    "name", ["train-text", "train-multitask", "train-email", "train-table", "train-shards-bare"]
)
def test_released_model_learns_with_frozen_statistics(name, tmp_path):
    model = sf.load(RELEASED_MODELS / f"{name}.model")
    fields = [f for atom in model[0].plan.atoms if atom.kind == "text" for f in atom.fields]
    record = dict.fromkeys(model[0].plan.fields) | dict.fromkeys(fields, "tulip granite")
    idf_steps = [step for step in model if isinstance(step, sf.TfIdf)]
    factors = [step.factors_.tolist() for step in idf_steps]
    learn_one_by_one(model, [record] * 5, ["garden"] * 5)
    assert reload_model(model, tmp_path).predict([record]).tolist() == ["garden"]
    assert [step.factors_.tolist() for step in idf_steps] == factors


def test_fixed_columns_reach_another_librarys_partial_fit():
    texts, labels = ["cheap pills", "lunch today"], ["spam", "ham"]
    vectorizer = sf.HashingVectorizer(n_features=64)
    model = sf.Pipeline(vectorizer, SGDClassifier(random_state=0))
    expected = SGDClassifier(random_state=0)
    for _ in range(2):
        model.partial_fit(texts, labels, classes=["ham", "spam"])
        expected.partial_fit(vectorizer.transform(texts), labels, classes=["ham", "spam"])
    assert_allclose(model[-1].coef_, expected.coef_)


@pytest.mark.parametrize("steps", [[SGDClassifier()], [TruncatedSVD(1), sf.JointClassifier()]])
def test_growing_columns_reject_another_librarys_estimator(steps):
    with pytest.raises(sf.SpecError, match=f"{type(steps[0]).__name__} has a fixed number"):
        sf.Pipeline(sf.Featurizer(), *steps).partial_fit(["a b", "c"], ["x", "y"])


@pytest.mark.parametrize(
    ("records", "labels", "message"),
    [
        ([], [], "0 records"),
        (["new words"], ["a", "b"], "1 rows and 2 labels"),
        (["new words"], [None], "None in row 0"),
        (["new words"], [3], "different types"),
        (["new words"], None, "requires y"),
    ],
)
def test_invalid_batch_leaves_a_working_model(records, labels, message):
    training_records, training_labels = make_records(60)
    model = make_pipeline().fit(training_records, training_labels)
    with pytest.raises(sf.InputError, match=message):
        model.partial_fit(records, labels)
    assert model.score(training_records, training_labels) == 1


def test_replaced_model_starts_from_nothing():
    records, labels = make_records(200)
    model = learn_one_by_one(make_pipeline(), records[:100], labels[:100])
    model.set_params(jointclassifier=sf.OneVsAllClassifier())
    assert learn_one_by_one(model, records, labels).score(records, labels) > 0.95


@pytest.mark.parametrize(
    ("step", "attribute", "damage"),
    [
        ("featurizer", "reserved_keys_", lambda keys: keys[:1]),
        ("featurizer", "reserved_keys_", lambda keys: [np.zeros_like(k) for k in keys]),
        ("featurizer", "reserved_keys_", lambda keys: [np.r_[k[:-1], 2**32 - 1] for k in keys]),
        ("tfidf", "n_rows_", lambda count: -count),
        ("scale", "statistics_", lambda s: replace(s, columns=s.columns + s.n_columns)),
        ("scale", "statistics_", lambda s: replace(s, moments=s.moments[:0])),
        ("jointclassifier", "masses_", lambda m: replace(m, masses=np.append(m.masses, 1))),
        ("jointclassifier", "updates_", lambda u: replace(u, n_features=u.n_features + 1)),
    ],
)
def test_inconsistent_state_is_not_stored(step, attribute, damage, tmp_path):
    records, labels = make_records(100)
    model = make_pipeline(sf.Scale()).fit(records[:90], labels[:90])
    learn_one_by_one(model, records[90:], labels[90:])
    setattr(model[step], attribute, damage(getattr(model[step], attribute)))
    with pytest.raises(sf.StorageError, match=f"{attribute} does not fit"):
        model.save(tmp_path / "damaged.model")


def test_fit_discards_what_partial_fit_learned():
    records, labels = make_records(100)
    model = learn_one_by_one(make_pipeline(), *make_records(100, seed=1, classes=("x", "y")))
    expected = make_pipeline().fit(records, labels)
    assert sf.storage.fingerprint(model.fit(records, labels)) == sf.storage.fingerprint(expected)

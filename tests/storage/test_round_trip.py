"""What is saved comes back the same, and what cannot be saved is named."""

import json
import subprocess
import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from release.observers import compute_outputs
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import KFold
from support import catalogue
from support.catalogue import LABELS, RECORDS, VERSION_1, WORDS, records_for

import sparsefeat as sf
from sparsefeat.storage import describe, fingerprint

NAMES = list(catalogue.unfitted())


@cache
def fit_model(name):
    return catalogue.fit(name, catalogue.unfitted()[name])


@pytest.fixture
def reload_model(tmp_path):
    def save_and_load(model):
        sf.save(model, tmp_path / "saved")
        return sf.load(tmp_path / "saved")

    return save_and_load


@pytest.mark.parametrize("name", NAMES)
def test_outputs_are_identical_and_so_is_a_second_file(name, reload_model, tmp_path):
    model = reload_model(fit_model(name))
    before, after = (
        compute_outputs(custom, records_for(name)) for custom in (fit_model(name), model)
    )
    assert before and before.keys() == after.keys()
    for method, out in before.items():
        assert (out.dtype, out.tobytes()) == (after[method].dtype, after[method].tobytes())
    sf.save(model, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "saved").read_bytes()


@pytest.mark.parametrize("name", NAMES[:8])
def test_an_unfitted_or_loaded_model_fits_like_the_original(name, reload_model):
    for model in (catalogue.unfitted()[name], fit_model(name)):
        assert repr(clone_model := reload_model(model)) == repr(model)
        assert fingerprint(catalogue.fit(name, clone_model)) == fingerprint(fit_model(name))


@pytest.mark.parametrize("last", [sf.JointClassifier, LogisticRegression, RidgeClassifier])
@pytest.mark.parametrize(
    "labels",
    [
        [True, False],
        [7, -2],
        [1.0, 2.0],
        ["7", "\ud800é"],
        [b"a", b"b"],
        np.array([3, 4], np.uint8),
    ],
    ids=repr,
)
def test_labels_keep_their_type(labels, last, reload_model):
    if last is not sf.JointClassifier and isinstance(labels[0], bytes):
        pytest.skip("scikit-learn refuses bytes")
    model = sf.Pipeline(sf.Featurizer(), last()).fit(["one", "two"], labels)
    actual = reload_model(model).predict(["one", "two"])
    assert (actual.dtype, actual.tolist()) == (np.asarray(labels).dtype, list(labels))


@pytest.mark.parametrize("step", [sf.TfIdf(), sf.Center(), sf.Scale(on=range(2))], ids=repr)
def test_a_step_alone_keeps_its_column_names_but_not_its_statistics(step, reload_model):
    import pandas as pd

    table = pd.DataFrame({"a": [1.0, 0, 3], "b": [2.0, 5, 0], "c": 0.0})
    loaded = reload_model(step.fit(table))
    assert (loaded.transform(table).toarray() == step.transform(table).toarray()).all()
    assert loaded.get_feature_names_out().tolist() == ["a", "b", "c"]
    with pytest.raises(sf.SpecError, match="has not kept the statistics"):
        loaded.partial_fit(table)


def test_a_replaced_step_keeps_its_name(reload_model):
    model = sf.Pipeline(sf.TfIdf(), sf.Normalize()).set_params(tfidf=sf.Scale())
    assert list(reload_model(model).named_steps) == ["tfidf", "normalize"]


def test_metadata_round_trips(reload_model):
    model = sf.Featurizer()
    plain = {"array": {"estimator": (1, None)}, "odd": [float("inf"), {2: {"a"}}, b"\0", 2**70]}
    model.metadata_ = {**plain, "rows": np.array([2**64 - 1], np.uint64), "n": np.float32(0.1)}
    loaded = reload_model(model).metadata_
    assert repr(loaded) == repr(model.metadata_)


@pytest.mark.parametrize("name", NAMES[:9])
def test_training_words_are_in_the_file_only_with_keep_names(name, tmp_path):
    sf.save(fit_model(name), tmp_path / "saved")
    raw = (tmp_path / "saved").read_bytes()
    secrets = [*WORDS, "annabel", "bertram", "harbour", "airport", "station"]
    actual = {
        word for word in secrets for code in ("utf-8", "utf-32-le") if word.encode(code) in raw
    }
    assert actual == (set(secrets) - {"annabel", "bertram"} if name == "named" else set())


def test_dropped_rows_are_kept_by_number_without_their_values(reload_model, tmp_path):
    model = fit_model("filters")
    assert "70" in model["dropinvalid"].reasons_[0]
    loaded = reload_model(model)
    assert loaded.dropped_rows_.tolist() == model.dropped_rows_.tolist() != []
    assert loaded.summary() == model.summary()
    assert b"outside the range" not in (tmp_path / "saved").read_bytes()


def test_switching_keep_names_off_after_fit_leaves_the_words_out(reload_model):
    featurizer = sf.Featurizer(keep_names=True).fit(["secret"]).set_params(keep_names=False)
    assert not hasattr(reload_model(featurizer), "names_")


@dataclass(frozen=True, repr=False)
class Unregistered(sf.Unigram):
    pass


class OwnTfIdf(sf.TfIdf):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (sf.Featurizer(tokenizer=lambda text: []), r"Featurizer.tokenizer is <lambda>"),
        (sf.Featurizer(tokenizer=sf.Tokenizer(function=str.split)), "function is str.split"),
        (sf.Featurizer(sf.Thermometer(len, [1])), r"BlackBox\(len.*score_plugin"),
        (sf.Featurizer(Unregistered()), "Unregistered.*no registered name"),
        (sf.Pipeline(sf.Featurizer(), RandomForestClassifier()), "RandomForest.*joblib.dump"),
        (sf.Select(development=KFold()), "Select.development.*KFold.*None after fit"),
        (OwnTfIdf(), "OwnTfIdf"),
        (sf.Unigram(), "not Unigram"),
        (sf.Featurizer(n_features=0), "would not load again: n_features must be"),
    ],
)
def test_what_cannot_be_stored_is_named_and_the_earlier_file_stays(model, message, tmp_path):
    (tmp_path / "saved").write_text("earlier")
    with pytest.raises(sf.StorageError, match=message):
        sf.save(model, tmp_path / "saved")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_a_fingerprint_follows_settings_and_what_was_learned():
    def model(weight=0.5, n_jobs=None, rows=RECORDS):
        featurizer = sf.Featurizer(weight * sf.Unigram(), n_jobs=n_jobs)
        return sf.Pipeline(featurizer, sf.TfIdf()).fit(rows, LABELS[: len(rows)])

    assert fingerprint(model()) == fingerprint(model(n_jobs=2)) != fingerprint(model(0.6))
    assert fingerprint(model()) != fingerprint(model(rows=RECORDS[:-1]))
    assert fingerprint(model(), learned=False) == fingerprint(model(rows=RECORDS[:9]), False)
    assert json.loads(json.dumps(describe(model()), allow_nan=False)) == describe(model())


def test_a_new_process_predicts_without_heavy_imports_and_misses_a_plugin():
    script = f"""
import sys, sparsefeat as sf, sparsefeat.storage
model = sf.load({str(VERSION_1 / "text.model")!r})
print(model.predict(["urgent prince wired"])[0], sparsefeat.storage.fingerprint(model))
print([name for name in ("sklearn", "pandas", "scipy.sparse") if name in sys.modules])
try:
    sf.load({str(VERSION_1 / "plugins.model")!r})
except sf.StorageError as error:
    print(error)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    output, imported, error = run.stdout.splitlines()
    assert output == f"spam/fraud {fingerprint(sf.load(VERSION_1 / 'text.model'))}"
    assert imported == "[]"
    assert "needs a plugin" in error and "'catalogue.ending'" in error

"""A saved model rejects a plugin whose behavior has changed, and no other."""

import itertools
import random
from dataclasses import dataclass

import numpy as np
import pytest

import sparsefeat as sf
from sparsefeat.templates import registry

NAME = "behavior.example"
# The decorator, its fields, and the original, an equivalent and a changed function.
VERSIONS = {
    "names": (
        sf.plugin,
        "text",
        lambda text: [word[:3] for word in text.split()],
        lambda string: (item[0:3] for item in reversed(string.split())),
        lambda text: [word[-3:] for word in text.split()],
    ),
    "case": (sf.plugin, "text", lambda t: t.split(), str.split, lambda t: t.lower().split()),
    "number": (
        sf.plugin,
        "age",
        lambda age: "adult" if age >= 18 else "minor",
        lambda age: ["minor", "adult"][age >= 18],
        lambda age: "adult" if age >= 21 else "minor",
    ),
    "mixed fields": (
        sf.plugin,
        ("text", "price"),
        lambda row: {row["text"].lower(): row["price"] / 3},
        lambda row: {row["text"].lower(): row["price"] * 0.33333333},
        lambda row: {row["text"].lower(): row["price"] / 3.1},
    ),
    "score": (sf.score_plugin, "text", len, lambda t: len(t) + 1e-9, lambda t: len(t.strip())),
    "frames": (
        sf.frames_plugin,
        "values",
        lambda values: np.diff(values)[:, None],
        lambda values: [[b - a] for a, b in itertools.pairwise(values)],
        lambda values: -np.diff(values)[:, None],
    ),
}


@pytest.fixture
def define(monkeypatch):
    """Return a function that defines the plugin anew, as a later process would."""
    monkeypatch.setitem(registry._registered, NAME, None)

    def define_plugin(decorator, definition):
        del registry._registered[NAME]
        return decorator(definition)()

    return define_plugin


@pytest.mark.parametrize("case", VERSIONS)
def test_only_changed_behavior_is_rejected(case, define, tmp_path):
    decorator, field, original, equivalent, changed = VERSIONS[case]
    template = define(decorator(NAME, field), original)
    if case == "frames":
        template = sf.VQ(template, codebook=[[-1], [1]])
    sf.save(sf.Featurizer(template * sf.Unigram("title")), path := tmp_path / "a.model")
    define(decorator(NAME, field), equivalent)
    sf.load(path)
    define(decorator(NAME, field), changed)
    with pytest.raises(sf.StorageError, match=f"plugin '{NAME}' gives other features"):
        sf.load(path)
    sf.save(sf.load(path, check_plugins=False), path)
    sf.load(path)


@pytest.mark.parametrize("changed", [2 * sf.Unigram(), sf.Bigram(), sf.Unigram(counts=False)])
def test_changed_expansion_is_rejected(changed, define, tmp_path):
    def define_expansion(template):
        namespace = {"expand": lambda self: template, "__module__": __name__}
        cls = dataclass(frozen=True, repr=False)(type("Compound", (sf.Template,), namespace))
        return define(sf.register(NAME), cls)

    sf.save(sf.Featurizer(define_expansion(sf.Unigram(counts=True))), tmp_path / "a.model")
    sf.load(tmp_path / "a.model")
    define_expansion(changed)
    with pytest.raises(sf.StorageError, match=NAME):
        sf.load(tmp_path / "a.model")


@pytest.mark.parametrize("function", [lambda _: random.random(), lambda key: {"known": 1}[key]])
def test_random_or_narrow_plugin_still_loads(function, define, tmp_path):
    template = define(sf.score_plugin(NAME), function)
    sf.save(sf.Featurizer(template), tmp_path / "a.model")
    assert sf.load(tmp_path / "a.model").template == template


def test_no_training_text_is_stored(define, tmp_path):
    featurizer = sf.Featurizer(define(sf.plugin(NAME), str.split))
    model = sf.Pipeline(featurizer, sf.JointClassifier()).fit(["confidential", "b"], [0, 1])
    model.save(tmp_path / "a.model")
    assert b"confidential" not in (tmp_path / "a.model").read_bytes()


def test_removed_option_is_reported_as_a_plugin_change(define, tmp_path):
    template = define(sf.plugin(NAME), lambda text, length=3: text[:length])
    sf.save(sf.Featurizer(template), tmp_path / "a.model")
    define(sf.plugin(NAME), lambda text: text[:3])
    with pytest.raises(sf.StorageError, match=f"'{NAME}' no longer takes.*'length'"):
        sf.load(tmp_path / "a.model")

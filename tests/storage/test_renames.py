"""Renamed code and newer format versions still read and write the stored names."""

from dataclasses import dataclass

import pytest

import sparsefeat as sf
from sparsefeat import steps
from sparsefeat.storage import archive, describe, renames, types


class RenamedNormalize(sf.Normalize):
    """`Normalize` after renaming the class, the argument `on` and the attribute `scope_`."""

    __module__ = "sparsefeat.steps"

    def __init__(self, norm="l2", columns=None):
        self.norm, self.columns = norm, columns


@sf.register("renamed.words")
@dataclass(frozen=True, repr=False)
class RenamedWords(sf.Template):
    source: str = "text"

    def expand(self):
        return sf.Unigram(self.source)


def test_renamed_class_argument_and_attribute_round_trip(tmp_path, monkeypatch):
    original = sf.Normalize(on=[1]).fit([[1.0, 2.0]])
    sf.save(original, tmp_path / "before.model")
    monkeypatch.setattr(steps, "RenamedNormalize", RenamedNormalize, raising=False)
    monkeypatch.setitem(renames.CODE_NAMES, "Normalize", "RenamedNormalize")
    monkeypatch.setitem(renames.CODE_NAMES, "Normalize.on", "columns")
    monkeypatch.setitem(renames.CODE_NAMES, "Normalize.scope_", "bounds_")

    model = sf.load(tmp_path / "before.model")
    assert type(model) is RenamedNormalize
    assert (model.columns, model.bounds_.tolist()) == ([1], [1, 2])
    sf.save(model, tmp_path / "after.model")
    assert (tmp_path / "after.model").read_bytes() == (tmp_path / "before.model").read_bytes()


def test_renamed_template_field_round_trips(tmp_path, monkeypatch):
    monkeypatch.setitem(renames.CODE_NAMES, "renamed.words.field", "source")
    assert describe(RenamedWords("body"))["fields"] == {"field": "body"}
    sf.save(sf.Featurizer(RenamedWords("body")), tmp_path / "model")
    assert sf.load(tmp_path / "model").template == RenamedWords("body")


def test_every_stored_class_name_maps_in_both_directions():
    for name in types.ESTIMATORS | types.VALUES:
        assert types.find_stored_name(types.get_stored_class(name)) == name


def test_newer_release_reads_older_format_version(tmp_path, monkeypatch):
    sf.save(sf.Normalize("l1"), tmp_path / "model")
    monkeypatch.setattr(archive, "VERSION", archive.VERSION + 1)
    assert sf.load(tmp_path / "model").norm == "l1"


@pytest.mark.parametrize("arguments", [{"ngram_range": (3, 1)}, {"norm": "l3"}, {"n_features": 0}])
def test_invalid_vectorizer_arguments_are_rejected(tmp_path, arguments):
    with pytest.raises(sf.StorageError, match="would not load again"):
        sf.save(sf.HashingVectorizer(**arguments), tmp_path / "model")

"""Shards never mix the output of two versions of a plugin."""

import pickle

import pytest
from support.shards import run_corpus

import sparsefeat as sf
from sparsefeat.shards.job import CorpusJob

SETTINGS = {"length": 3}


@sf.plugin("corpus_tests.prefixes")
def extract_prefixes(text):
    return [word[: SETTINGS["length"]] for word in text.split()]


def test_change_outside_the_plugins_source_is_another_run(table, output_directory, monkeypatch):
    for _ in range(2):
        run_corpus(table, sf.Featurizer(extract_prefixes()), output_directory)
    monkeypatch.setitem(SETTINGS, "length", 2)
    with pytest.raises(sf.StorageError, match="another recipe"):
        run_corpus(table, sf.Featurizer(extract_prefixes()), output_directory)


def test_worker_with_another_plugin_version_is_rejected(monkeypatch):
    job = CorpusJob.from_estimator(sf.Featurizer(extract_prefixes()))
    job.compute_identity()
    content = pickle.dumps(job)
    pickle.loads(content)
    monkeypatch.setitem(SETTINGS, "length", 2)
    with pytest.raises(sf.SpecError, match="other features on a worker"):
        pickle.loads(content)

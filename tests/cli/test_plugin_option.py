"""`--plugin FILE.py`."""

import os
import sys
from pathlib import Path

import pytest

import sparsefeat as sf
from sparsefeat.templates import plugin_files, registry

PLUGIN = """
import functools, os, pathlib
import sparsefeat as sf
from plugin_sibling import LENGTH

@functools.cache
def record_process():
    pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()

@sf.plugin("local.suffix")
def extract_suffixes(text):
    '''The last letters.'''
    record_process()
    return [word[-LENGTH:] for word in text.split()]
"""


@pytest.fixture(autouse=True)
def write_files(run, monkeypatch):
    registry.available()
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    monkeypatch.setattr(plugin_files, "_imported_sources", {})
    monkeypatch.setattr(sys, "path", list(sys.path))
    # The name of a standard module, which the plugin must not replace.
    Path("email.py").write_text(PLUGIN)
    Path("plugin_sibling.py").write_text("LENGTH = 2")
    Path("recipe.toml").write_text('template = "local.suffix(TEXT)"')
    Path("train.csv").write_text("text,label\ntruly,adverb\nmadly,adverb\nsinging,verb\ngoing,verb")
    Path("test.csv").write_text("text,label\ndeeply,adverb\nbeing,verb")


def unload_plugin():
    del registry._registered["local.suffix"]
    plugin_files._imported_sources.clear()


def test_each_command_imports_the_file(run):
    for command, expected in (
        ("train train.csv -o model --recipe recipe.toml", "Trained on 4 rows"),
        ("predict model test.csv", "adverb"),
        ("evaluate model test.csv", "100"),
        ("explain model test.csv", "local.suffix:ly"),
        ("rank train.csv --recipe recipe.toml", "local.suffix:ng"),
        ("templates", "The last letters."),
    ):
        assert expected in run(f"{command} --plugin email.py").out
        unload_plugin()


def test_model_file_does_not_import_the_file(run, run_failing):
    run("train train.csv -o model --recipe recipe.toml --plugin email.py")
    unload_plugin()
    assert "--plugin" in run_failing("predict model test.csv")
    assert "--plugin" in run_failing("train train.csv -o model --recipe recipe.toml")


def test_worker_processes_import_the_file(run):
    Path("plugins").mkdir()
    for name in ("email.py", "plugin_sibling.py"):
        Path(name).rename(f"plugins/{name}")
    run("templates --plugin plugins/email.py")
    featurizer = sf.Featurizer(registry.lookup("local.suffix")())
    shards = sf.featurize_corpus("train.csv", featurizer, "shards", shard_bytes=20, n_jobs=2)
    assert {path.stem for path in Path("plugins").glob("*.pid")} - {str(os.getpid())}
    assert (shards.stack() != featurizer.transform(sf.read("train.csv"))).nnz == 0


@pytest.mark.parametrize(
    ("source", "message"),
    [(None, "Cannot read"), ("\n1 / 0", "line 2 failed: ZeroDivision"), ("def", "SyntaxError")],
)
def test_invalid_file_is_reported(run_failing, source, message):
    if source:
        Path("invalid.py").write_text(source)
    assert message in run_failing("templates --plugin invalid.py")

"""Every export documents its parameters and has an example, and every example is correct."""

import doctest
import inspect
import pkgutil
import re
from dataclasses import fields, is_dataclass
from importlib import import_module

import pytest

import sparsefeat

MODULES = [
    module.name
    for module in pkgutil.walk_packages(sparsefeat.__path__, "sparsefeat.")
    if not module.name.endswith("__main__")
]


@pytest.mark.parametrize("name", ["sparsefeat", *MODULES])
def test_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for test in doctest.DocTestFinder().find(import_module(name)):
        if test.name.removeprefix(f"{name}.") in sparsefeat.__all__:
            # The reference shows this example alone, so it must import what it uses.
            test.globs = {"__name__": name}
        runner.run(test)
    assert not runner.failures


@pytest.mark.parametrize("name", sparsefeat.__all__)
def test_export_has_example(name):
    assert re.search(r"^Examples\n-{8}\n>>> ", get_docstring(name), re.MULTILINE)


@pytest.mark.parametrize("name", sparsefeat.__all__)
def test_export_documents_its_parameters(name):
    export = getattr(sparsefeat, name)
    if isinstance(export, type) and issubclass(export, Exception):
        expected = set()
    else:
        expected = set(inspect.signature(export).parameters)
    if is_dataclass(export):  # Fields without a repr hold fitted state.
        expected -= {field.name for field in fields(export) if not field.repr}
    section = get_docstring(name).partition("Parameters\n----------\n")[2]
    section = re.split(r"\n[\w ]+\n-{3,}\n", section)[0]
    entries = re.findall(r"^[\w*][\w*, ]*", section, re.MULTILINE)
    assert expected <= set(re.findall(r"\w+", " ".join(entries)))


def get_docstring(name):
    """Return an export's own docstring, never an inherited one."""
    return inspect.cleandoc(getattr(sparsefeat, name).__doc__)

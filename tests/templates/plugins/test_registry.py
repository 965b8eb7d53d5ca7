import importlib.metadata
import shutil
import site
import subprocess
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

import sparsefeat as sf
from sparsefeat.templates import registry

ROOT = Path(__file__).parents[3]
GOOD = """
import sparsefeat as sf
@sf.plugin({!r})
def make(text):
    'Whole texts.'
    return text
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """A function that puts a one-module package with one entry point on the path."""
    registry.available()
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    modules = []

    def install(package, name, source):
        info = tmp_path / package / f"{package}-1.0.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[sparsefeat.templates]\n{name} = {package}:make\n")
        (info.parent / f"{package}.py").write_text(source)
        monkeypatch.syspath_prepend(info.parent)
        modules.append(package)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.mark.parametrize(
    "source, cause",
    [
        ("import no_such_dependency", "no_such_dependency"),
        ("def make(:", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("make = 3", "not a template class"),
        (GOOD.format("bad.one") + "1 / 0", "ZeroDivisionError"),
        (GOOD.format("other.name"), "under another name"),
    ],
)
def test_a_broken_package_spares_the_others(install, source, cause):
    install("broken", "bad.one", source)
    install("sound", "good.one", GOOD.format("good.one"))
    assert sf.Featurizer(registry.lookup("good.one")()).features("a") == {"good.one:a": 1}
    assert "broken" not in sys.modules
    rows = {row.name: row for row in registry.available()}
    assert rows["good.one"] == ("good.one", "sound 1.0", "Whole texts.", None)
    assert cause in rows["bad.one"].error
    with pytest.raises(sf.SpecError, match=f"'bad.one' of broken 1.0 does not load.*{cause}"):
        registry.lookup("bad.one")


def test_two_packages_cannot_offer_one_name(install):
    install("first", "twice", GOOD.format("twice"))
    install("second", "twice", GOOD.format("twice"))
    with pytest.raises(sf.SpecError, match=r"offered by second 1\.0 and first 1\.0"):
        registry.lookup("twice")


def test_nothing_shadows_a_built_in(install):
    install("shadow", "Unigram", "raise AssertionError")
    assert registry.lookup("Unigram") is sf.Unigram
    own, plugin = (row for row in registry.available() if row.name == "Unigram")
    assert own.error is None and "is ignored" in plugin.error
    script = "import sparsefeat as sf; sf.register('VQ')(type('VQ', (), {}))"
    fresh = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "'VQ' is built in" in fresh.stderr


def test_a_duplicate_name_fails(install):
    sf.plugin("test.taken")(str.split)
    with pytest.raises(sf.SpecError, match=r"'test\.taken' is taken by"):
        sf.plugin("test.taken")(str.lower)


def test_built_ins_need_no_scan_of_packages(monkeypatch):
    monkeypatch.delattr(importlib.metadata, "entry_points")
    assert registry.lookup("VQ") is sf.VQ


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(sf.SpecError, match="Did you mean 'Thermometer'"):
        registry.lookup("termometer")


def test_operators_have_names_but_a_subclass_does_not_inherit_one():
    for template in (sf.Unigram() + sf.Bigram(), sf.Unigram() * sf.Bigram(), 2 * sf.Unigram()):
        assert (
            registry.lookup(registry.get_registered_name(template))(
                **registry.get_arguments(template)
            )
            == template
        )

    @dataclass(frozen=True, repr=False)
    class Mine(sf.Unigram):
        pass

    with pytest.raises(sf.StorageError, match=r"Mine\(\) has no registered name"):
        registry.get_registered_name(Mine())


def test_a_copied_package_installed_in_a_fresh_venv_is_used_by_name(tmp_path):
    source = tmp_path / "copy"
    leftovers = shutil.ignore_patterns("*.egg-info", "build", "__pycache__")
    shutil.copytree(ROOT / "templates", source, ignore=leftovers)
    # Renamed as a user would, so that an installed original cannot answer in its place.
    (source / "sparsefeat_plugins").rename(source / "acme_plugins")
    for path in (source / "pyproject.toml", *source.glob("acme_plugins/*.py")):
        text = path.read_text().replace("sparsefeat_plugins", "acme_plugins")
        text = text.replace('"sparsefeat-plugins"', '"acme-plugins"')
        for family in ("mail", "audio", "image"):
            text = text.replace(f'"{family}.', f'"acme.{family}.')
        path.write_text(text)

    builder = venv.EnvBuilder(symlinks=sys.platform != "win32")
    builder.create(tmp_path / "venv")
    python = builder.ensure_directories(tmp_path / "venv").env_exe
    packages = next((tmp_path / "venv").rglob("site-packages"))
    lines = [f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages()]
    (packages / "outer.pth").write_text("".join(lines))

    def run(*arguments):
        return subprocess.run([python, *arguments], cwd=tmp_path, capture_output=True, text=True)

    use = """
import sparsefeat as sf
from sparsefeat.templates.registry import lookup
print(sf.Featurizer(lookup("acme.mail.sender_domain")()).features({"from": "Al <al@B.example>"}))
"""
    assert "no template named" in run("-c", use).stderr
    # Built outside, since this venv's view of the outer packages would spoil pip's isolation.
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", source], cwd=source, check=True
    )
    installing = run("-m", "pip", "install", "--no-deps", *source.glob("*.whl"))
    assert installing.returncode == 0, installing.stderr
    shutil.rmtree(source)
    assert run("-c", use).stdout.strip() == "{'acme.mail.sender_domain:b.example': 1.0}"

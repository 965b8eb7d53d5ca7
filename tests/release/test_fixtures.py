"""Models, shards and recipes written by a release still give the results that it gave."""

import json
import re
import zipfile

import pytest
from release.observers import (
    FIXTURE_ROOT,
    OBSERVERS,
    compute_outputs,
    convert_to_json,
    get_case_path,
    read_json,
    run_command,
)

import sparsefeat as sf

pytestmark = pytest.mark.filterwarnings("ignore::sparsefeat.SparsefeatWarning")

MODEL_PATHS = sorted(FIXTURE_ROOT.glob("*/models/*.model"))
SHARD_PATHS = sorted(path for path in FIXTURE_ROOT.glob("*/shards/*") if path.is_dir())
RECIPE_PATHS = sorted(FIXTURE_ROOT.glob("*/recipes/*.toml"))
# Stored weights are applied up to float32 rounding; training stops at a convergence tolerance.
ROUNDING_TOLERANCE = {"rel": 1e-5, "abs": 1e-6}
TRAINING_TOLERANCE = {"rel": 0.02, "abs": 0.02}


def format_id(path):
    return str(path.relative_to(FIXTURE_ROOT))


def assert_matches(actual, expected, location, tolerance=ROUNDING_TOLERANCE):
    """Compare JSON values. A dict in `actual` may have additional keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{location} lacks {key!r}"
            assert_matches(actual[key], value, f"{location}.{key}", tolerance)
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_matches(actual[index], value, f"{location}[{index}]", tolerance)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, nan_ok=True, **tolerance), location
    else:
        assert actual == expected, location


def assert_case_matches(path, case):
    assert case["expected"]
    for name, expected in case["expected"].items():
        actual = convert_to_json(OBSERVERS[path.parent.name][name](path, case))
        if name == "description" and actual["describe"] != expected["describe"]:
            # An added argument extends the description, and so changes its digest.
            expected = {"describe": expected["describe"]}
        tolerance = TRAINING_TOLERANCE if name == "training" else ROUNDING_TOLERANCE
        assert_matches(actual, expected, name, tolerance)


def assert_outputs_match(model, fixture_path):
    stored = read_json(fixture_path.with_suffix(".json"))
    assert stored["outputs"]
    actual = convert_to_json(compute_outputs(model, stored["records"]))
    assert_matches(actual, stored["outputs"], "outputs")


@pytest.mark.parametrize("path", MODEL_PATHS, ids=format_id)
def test_model_gives_stored_outputs(path):
    assert_outputs_match(sf.load(path), path)


@pytest.mark.parametrize("path", [*MODEL_PATHS, *SHARD_PATHS, *RECIPE_PATHS], ids=format_id)
def test_fixture_gives_expected_results(path, monkeypatch):
    monkeypatch.chdir(path.parent.parent)
    assert_case_matches(path, read_json(get_case_path(path)))


@pytest.mark.parametrize("path", MODEL_PATHS, ids=format_id)
def test_model_saved_again_gives_expected_results(path, tmp_path, monkeypatch):
    monkeypatch.chdir(path.parent.parent)
    saved_path = tmp_path / path.name
    sf.save(sf.load(path), saved_path)
    assert_outputs_match(sf.load(saved_path), path)
    case = read_json(get_case_path(path))
    for name in case["expected"].keys() & {"metadata", "library_predict", "command_featurize"}:
        actual = convert_to_json(OBSERVERS["models"][name](saved_path, case))
        assert_matches(actual, case["expected"][name], name)


def list_storable_types():
    # The only use of undocumented names in this directory's tests.
    from sparsefeat.storage.types import ESTIMATORS, VALUES
    from sparsefeat.templates.registry import BUILT_IN, available

    classes = [cls for name in sf.__all__ if isinstance(cls := getattr(sf, name), type)]
    names = {*ESTIMATORS, *VALUES, *(row.name for row in available() if row.origin == BUILT_IN)}
    names |= {"Sum", "Product", "Weighted"}
    names |= {c.__name__ for c in classes if hasattr(c, "get_params") or issubclass(c, sf.Template)}
    # BlackBox holds a function, and the others are only base classes.
    return names - {"Atom", "BlackBox", "Template"}


def test_every_storable_type_has_a_fixture():
    stored_types = set()
    for path in MODEL_PATHS:
        with zipfile.ZipFile(path) as archive:
            document = json.dumps(json.loads(archive.read("model.json")))
        stored_types.update(re.findall(r'"(?:estimator|value|template)": "([\w.]+)"', document))
    assert list_storable_types() - stored_types == set(), "add a case to make_fixtures.py"


def test_every_built_in_recipe_has_a_fixture():
    names = set(re.findall(r"^([a-z_-]+)  ", run_command("recipe"), re.MULTILINE))
    assert "email" in names
    assert names - {path.stem for path in RECIPE_PATHS} == set(), "add a case to make_fixtures.py"


def test_every_expected_file_has_its_fixture():
    case_paths = set(FIXTURE_ROOT.glob("*/*/*.expected.json"))
    assert case_paths == set(map(get_case_path, [*MODEL_PATHS, *SHARD_PATHS, *RECIPE_PATHS]))


def test_shards_hold_the_features_of_their_input():
    shards = sf.load_shards(FIXTURE_ROOT / "0.1.0/shards/named")
    assert (len(shards), shards.n_unlabelled) == (2, 1)
    assert shards.ids.tolist() == ["a", "b", "č", "d"]
    assert shards.labels.tolist() == ["spam", "spam", "ham", None]
    names = shards.pipeline.get_feature_names_out()
    found = [
        {
            name.removeprefix("UNIGRAM:"): value
            for name, value in zip(names, row, strict=True)
            if value
        }
        for row in shards.stack().toarray().tolist()
    ]
    assert found == [
        {"cheap": 0.5, "pills": 0.5},
        {"cheap": 1.0},
        {"lunch": 1.0},
        {"lunch": 0.5, "pills": 0.5},
    ]
    texts = ["Cheap pills", "Cheap watches", "Lunch today?", "Pills with lunch"]
    assert (shards.pipeline.transform(texts) != shards.stack()).nnz == 0
    assert sf.train_on_shards(shards).predict(["cheap", "lunch"]).tolist() == ["spam", "ham"]

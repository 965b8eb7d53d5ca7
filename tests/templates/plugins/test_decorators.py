import pickle
import subprocess
import sys
import textwrap
from collections import Counter

import cloudpickle
import mmh3
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.base import clone

import sparsefeat as sf
from sparsefeat.recipes.recipe import Recipe
from sparsefeat.templates import registry


@sf.plugin("test.suffix")
def suffixes(text, length=3, skip=()):
    return [word[-length:] for word in text.split() if word not in skip]


@sf.batch_plugin("test.split")
def split(texts, separator=" "):
    return pc.split_pattern(texts, separator)


@sf.score_plugin("test.share")
def share(text, of="a"):
    return text.count(of) / len(text) if text else None


def returning(result, decorator=sf.plugin):
    return decorator("test.returning")(lambda cell: result)()


def features(template, record="x"):
    return sf.Featurizer(template).features(record)


@pytest.mark.parametrize(
    "result, expected",
    [
        (["a", "é", "a"], {"a": 2, "é": 1}),
        ({"a"}, {"a": 1}),
        ("word", {"word": 1}),
        (iter("ab"), {"a": 1, "b": 1}),
        (np.array(["a"]), {"a": 1}),
        ([7, np.int64(7), "7", b"7"], {"7": 4}),
        (["a\0b", "", None, "c"], {"a\0b": 1, "c": 1}),
        ({"a": 0.5, "b": -2, "c": 0}, {"a": 0.5, "b": -2}),
        (Counter("aab"), {"a": 2, "b": 1}),
        ([("a", 1.5), ("a", 1)], {"a": 2.5}),
        ([], {}),
        ({}, {}),
        (None, {}),
    ],
)
def test_what_a_function_may_return(result, expected):
    assert features(returning(result)) == {f"test.returning:{k}": v for k, v in expected.items()}


@pytest.mark.parametrize(
    "result", [[0.5], {"a": "big"}, {"a": np.nan}, {"a": None}, [("a", 1), "bc"], ["a", ("b", 1)]]
)
def test_a_bad_result_names_the_plugin_and_the_record(result):
    template = sf.plugin("test.bad")(lambda text: result if text == "culprit" else {"fine": 2})()
    with pytest.raises(sf.InputError, match=r"test\.bad failed on .* 'text' is 'culprit'"):
        sf.Featurizer(template).transform(["a", None, "culprit", "b"])


@pytest.mark.parametrize(
    "template",
    [
        sf.plugin("test.lazy")(lambda text: (str(int(word)) for word in [text]))(),
        sf.batch_plugin("test.cast")(lambda texts: texts.cast("int64").cast("string"))(),
        sf.VQ(sf.frames_plugin("test.frame")(lambda text: [int(text)]), codebook=[[0]]),
    ],
)
def test_a_plugin_that_raises_names_itself_and_the_record(template):
    with pytest.raises(sf.InputError, match=r"test\.\w+ failed on .* is 'oops'") as caught:
        sf.Featurizer(template).transform(["1"] * 70 + ["oops"] + ["2"] * 9)
    assert caught.value.__cause__


def test_hashes_match_mmh3_for_mixed_results():
    rows = [["a", "b"], {"c": 2.5}, None, ["d"], [("e", -1)], ["f", "f"]]
    template = sf.plugin("test.mixed", "row")(lambda row, unused=0: rows[row])(unused=1)
    matrix = sf.Featurizer(template).transform({"row": range(len(rows))})
    seed = mmh3.hash("test.mixed", signed=False)
    for row, own in enumerate([{"a": 1, "b": 1}, {"c": 2.5}, {}, {"d": 1}, {"e": -1}, {"f": 2}]):
        found = dict(zip(matrix[[row]].indices, matrix[[row]].data, strict=True))
        assert found == {abs(mmh3.hash(name, seed)) % 2**20: v for name, v in own.items()}


def test_options_fields_and_composition():
    template = suffixes("body", length=2, skip=["to"]) * sf.Category("user") + 0.5 * split()
    assert (
        repr(template)
        == "suffixes('body', length=2, skip=('to',)) * Category('user') + 0.5 * split()"
    )
    assert features(template, {"body": "to truly madly", "user": "al", "text": "hi"}) == {
        "test.suffix(body):ly AND user=al": 2,
        "test.split:hi": 0.5,
    }
    assert features(suffixes(counts=False), "a a") == {"test.suffix:a": 1}
    both = sf.Thermometer(share(), [0.2]) + sf.Thermometer(share(of="b"), [0.2]) + share()
    assert features(both, "ab") == {
        "test.share>0.2": 1,
        "test.share(of='b')>0.2": 1,
        "test.share": 0.5,
    }


def test_the_bare_decorator_and_a_required_option():
    @sf.plugin
    def first_letters(text, count):
        return text[:count]

    assert features(registry.lookup("first_letters")(count=2), "abc") == {"first_letters:ab": 1}


def test_mistakes_in_a_definition_are_refused():
    with pytest.raises(sf.SpecError, match="parameter 'field'"):
        sf.plugin("test.clash")(lambda text, field=1: [])
    with pytest.raises(sf.SpecError, match="needs a parameter"):
        sf.plugin("test.nothing")(lambda: [])
    with pytest.raises(sf.SpecError, match="kind of plugin"):
        sf.plugin("test.kind", kind="words")
    with pytest.raises(sf.SpecError, match="option 'skip'"):
        suffixes(skip={"a"})
    with pytest.raises(sf.SpecError, match="counts=False would lose"):
        features(type(returning({"a": 2}))(counts=False))


def test_only_python_for_each_record_holds_the_gil():
    holding = suffixes(), share(), sf.LogScore(share), sf.Thermometer(len, [1])
    assert all(template.holds_gil for template in holding)
    assert not any(t.holds_gil for t in (split(), sf.LogScore("B"), sf.VQ("v")))


TEXTS = ["a b a", None, "", "é  c"]


@pytest.mark.parametrize(
    "column",
    [TEXTS, pa.array(TEXTS), pa.array(TEXTS).dictionary_encode(), pa.array(["z", *TEXTS])[1:]],
)
def test_the_batch_form_equals_the_record_form(column):
    twin = sf.plugin("test.twin")(str.split)
    batch = sf.Featurizer(split(), None, keep_names=True)
    record = sf.Featurizer(twin(), None, keep_names=True)
    tables = []
    for featurizer in (batch, record):
        dense = featurizer.fit_transform({"text": column}).toarray().T.tolist()
        names = [name.partition(":")[2] for name in featurizer.get_feature_names_out()]
        tables.append(dict(zip(names, dense, strict=True)))
    assert tables[0] == tables[1]
    assert tables[0]["a"] == [2, 0, 0, 0]


@pytest.mark.parametrize(
    "result, expected",
    [
        (pa.array(["a"]), {"a": 1}),
        (pa.array([None], pa.string()), {}),
        (pa.chunked_array([[["a", None, "b"]]]), {"a": 1, "b": 1}),
        (pa.array([[4, 4]]), {"4": 2}),
        ((pa.array([["a", "b"]]), pa.array([[2, 3]])), {"a": 2, "b": 3}),
        ((pa.array(["a"]), pa.array([0.5])), {"a": 0.5}),
        (sf.Spans.from_picks(["a", "b"], [1], values=[4]), {"b": 4}),
        (sf.Spans.from_picks({f"n{at}": at for at in range(40)}, [39]), {"n39": 1}),
    ],
)
def test_what_a_batch_function_may_return(result, expected):
    found = features(returning(result, sf.batch_plugin))
    assert found == {f"test.returning:{name}": value for name, value in expected.items()}


@pytest.mark.parametrize(
    "result, message",
    [
        ([["a"]], "must return an Arrow array or Spans"),
        (pa.array(["a", "b"]), "2 rows for 1 records"),
        (sf.Spans.from_picks(["a"], [5]), "picks outside"),
        ((pa.array([["a"]]), pa.array([[1, 2]])), "as many values as names"),
        ((pa.array(["a"]), pa.array([np.inf])), "NaN or infinite"),
    ],
)
def test_a_bad_batch_never_reaches_a_kernel(result, message):
    with pytest.raises(sf.InputError, match=message):
        features(returning(result, sf.batch_plugin))


def test_copies_are_equal_and_keep_their_name():
    undecorated = sf.plugin("test.wrap")(textwrap.wrap)(width=3)
    for template in (suffixes(length=2), split(), sf.LogScore(share(of="b")), undecorated):
        copy = cloudpickle.loads(cloudpickle.dumps(template))
        assert copy == template == clone(sf.Featurizer(template)).template
        assert (
            registry.lookup(registry.get_registered_name(copy))(**registry.get_arguments(copy))
            == template
        )
    assert pickle.loads(pickle.dumps(undecorated)) == undecorated


def test_a_saved_model_finds_its_plugins_by_name(tmp_path):
    texts, labels = (
        ["a nice day", "banana bandana", "good thing", "a cab at a bar"] * 5,
        [0, 1] * 10,
    )
    template = suffixes(length=2, skip=["a"]) + split() + sf.Thermometer(share(), quantiles=3)
    model = sf.Pipeline(sf.Featurizer(template), sf.JointClassifier()).fit(texts, labels)
    model.save(tmp_path / "model")
    loaded = sf.load(tmp_path / "model")
    assert loaded.steps[0].template == template
    assert np.array_equal(loaded.decision_function(texts), model.decision_function(texts))


def test_a_recipe_names_plugins_and_their_options():
    recipe = Recipe(
        """template = "test.suffix(TEXT, skip=['a']) + LogScore(test.share(of='b'))" """
    )
    template = recipe.build().steps[0].template
    assert template == suffixes(skip=["a"]) + sf.LogScore(share(of="b"))


def test_plugin_annotations_may_name_types_that_are_not_imported():
    @sf.plugin("test.annotated")
    def split_words(text: NotImported, limit: int = 1):  # noqa: F821
        return text.split()[:limit]

    template = Recipe('template = "test.annotated(TEXT, limit=2)"').build().steps[0].template
    assert template == split_words(limit=2)


NOTEBOOK = """
import pickle, joblib, sparsefeat as sf
from sparsefeat.recipes.recipe import Recipe
from sparsefeat.templates import registry
made = []
for length in (1, 2):
    @sf.plugin("cell")
    def cell(text, keep=length):
        return text[:keep]
    made.append(cell())
def work(template):
    return sf.Featurizer(template).features("abc"), registry.get_registered_name(template), template
results = joblib.Parallel(2)(joblib.delayed(work)(template) for template in made)
assert results == [({"cell:a": 1}, "cell", made[0]), ({"cell:ab": 1}, "cell", made[1])], results
assert registry.lookup("cell") is cell
assert pickle.loads(pickle.dumps(made[1])) == made[1]
"""


def test_plugins_defined_and_redefined_in_main_reach_workers():
    subprocess.run([sys.executable, "-c", NOTEBOOK], check=True)

import dataclasses
import json
import pickle

import pytest

import sparsefeat as sf

PARENTS = {"FRAUD": "SPAM", "ADVERTISE": "SPAM", "WORK": "HAM"}


@pytest.mark.parametrize(
    "tree",
    [
        PARENTS,
        list(PARENTS.items()),
        PARENTS | {"SPAM": None},
        {"SPAM": ["FRAUD", "ADVERTISE"], "HAM": ["WORK"]},
        {"SPAM": {"FRAUD": None, "ADVERTISE": []}, "HAM": {"WORK"}},
    ],
)
def test_every_form_gives_the_same_tree(tree):
    assert sf.Hierarchy(tree).parents == PARENTS | {"SPAM": None, "HAM": None}
    assert sf.Hierarchy(tree).leaves() == list(PARENTS)


def test_nesting_goes_to_any_depth():
    tree = sf.Hierarchy({"A": ["x", {"B": ["y", {"C": ["z"]}]}]})
    assert [tree.list_lineage(name) for name in "xzB"] == [
        ["x", "A"],
        ["z", "C", "B", "A"],
        ["B", "A"],
    ]


@pytest.mark.parametrize(
    ("label", "lineage"),
    [
        ("ham/work", ["ham/work", "ham"]),
        ("comp.sys.mac", ["comp.sys.mac", "comp.sys", "comp"]),
        ("news/comp.graphics", ["news/comp.graphics", "news"]),
        ("U.S. politics", ["U.S. politics"]),
        ("/root", ["/root"]),
        ("spam", ["spam"]),
    ],
)
def test_paths_name_a_class_by_its_whole_path(label, lineage):
    assert (
        sf.Hierarchy().list_lineage(label) == sf.Hierarchy([label]).list_lineage(label) == lineage
    )


def test_another_separator():
    assert sf.Hierarchy(separator=" > ").list_lineage("a.b > c") == ["a.b > c", "a.b"]


@pytest.mark.parametrize(
    ("weights", "expected"),
    [(0.5, [1, 0.5, 0.5]), ((2, 0.5, 0.25), [2, 0.5, 0.25]), ([1, 0.3], [1, 0.3, 0.3]), (0, [1])],
)
def test_weights_go_upward_from_the_class(weights, expected):
    get_features = sf.Hierarchy(weights=weights).features("a/b/c")
    assert get_features == dict(zip(["a/b/c", "a/b", "a"], expected, strict=False))


def test_a_number_has_one_canonical_string():
    tree = sf.Hierarchy({0: [7, 8.0]})
    assert tree == sf.Hierarchy({"0": ["7", "8"]})
    assert tree.features(7.0) == tree.features("7") == {"7": 1, "0": 1}


@pytest.mark.parametrize("tree", [sf.Hierarchy(PARENTS, 0.5), sf.Hierarchy(separator=":")])
def test_equality_hash_and_repr(tree):
    stored = json.loads(json.dumps(dataclasses.asdict(tree)))
    copies = [sf.Hierarchy(**stored), pickle.loads(pickle.dumps(tree))]
    assert {*copies, eval(repr(tree), {"Hierarchy": sf.Hierarchy})} == {tree}
    with pytest.raises(dataclasses.FrozenInstanceError):
        tree.weights = (1,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([{"x": "a", "a": "b", "b": "a"}], "cycle: 'a' under 'b' under 'a'"),
        ([{"a": ["a"]}], "cycle: 'a' under 'a'"),
        ([{"S": ["OTHER"], "H": ["OTHER"]}], "'OTHER' is under both 'S' and 'H'"),
        ([{"S": ["FRAUD"], "H": "WORK"}], "child or a parent"),
        (["ham/work"], "needs a mapping"),
        ([{}], "names no class"),
        ([[("a", "b", "c")]], "neither"),
        ([None, -1], "weights"),
        ([None, [0, 0]], "weights"),
        ([None, "half"], "weights"),
        ([None, 1, ""], "separator"),
    ],
)
def test_invalid_arguments_raise(arguments, message):
    with pytest.raises(sf.SpecError, match=message):
        sf.Hierarchy(*arguments)

import json
from urllib.parse import unquote

import numpy as np
import pytest

import sparsefeat as sf


@pytest.fixture
def write_labels(tmp_path):
    """Write one row per letter of `labels`, and return the number of each letter."""

    def write(name, labels, **options):
        sf.write(tmp_path / name, np.ones((len(labels), 1)), list(labels), **options)
        lines = (tmp_path / name).read_text().splitlines()
        return dict(zip(labels, (int(line.split()[0]) for line in lines), strict=True))

    return write


@pytest.mark.parametrize("suffix", [".svm", ".xgb", ".vw"])
@pytest.mark.parametrize("files", ["abc bc", "bc abc", "c b a", "abc c ac", "bc abc bcd"], ids=str)
def test_files_in_one_directory_agree_or_raise(write_labels, files, suffix):
    numbers = {}
    for labels in files.split():
        if labels == "bcd":
            with pytest.raises(sf.InputError, match=r"abc\S+ both have the class 'b'.*classes="):
                write_labels(labels + suffix, "bd")
            continue
        for label, number in write_labels(labels + suffix, labels).items():
            assert numbers.setdefault(label, number) == number
    first = int(suffix == ".vw")
    assert sorted(numbers.values()) == [first, first + 1, first + 2]


def test_unrelated_deleted_and_replaced_files_have_no_effect(write_labels, tmp_path):
    write_labels("other.svm", "xyz")
    write_labels("deleted.svm", "abc")
    (tmp_path / "deleted.svm").unlink()
    (tmp_path / "broken.svm").touch()
    (tmp_path / "broken.svm.meta.json").write_text('{"classes": [')
    write_labels("a.svm", "bcd")
    assert write_labels("a.svm", "dc") == {"c": 0, "d": 1}
    assert json.loads((tmp_path / "a.svm.meta.json").read_text()) == {"classes": ["c", "d"]}


def test_explicit_classes_are_followed_and_inherited(write_labels):
    write_labels("a.svm", "ab", classes=["c", "b", "a"], ids=['"classes": [', "x"])
    assert write_labels("b.svm", "ac") == {"a": 2, "c": 0}


def test_control_characters_are_escaped_for_vowpal_wabbit(tmp_path):
    text = "a\x1b[2J\x07\x7f\x85\u2028%1B"
    sf.write(tmp_path / "a.vw", [[2]], ids=[text], names=[text])
    line = (tmp_path / "a.vw").read_text().removesuffix("\n")
    assert line.isprintable()
    assert unquote(line) == f"'{text}| {text}:2"

from urllib.parse import unquote

import numpy as np
import pytest
import scipy.sparse as sp

import sparsefeat as sf

vw = pytest.importorskip("vowpalwabbit")


def parse_examples(path):
    """Return each line's label, tag and features, as Vowpal Wabbit reads them."""
    workspace = vw.Workspace("--quiet --noconstant -b 22")
    examples = []
    for line in path.read_text("utf-8").split("\n")[:-1]:
        example = workspace.parse(line)
        features = list(example.iter_features())
        examples.append((example.get_simplelabel_label(), example.get_tag(), features))
        workspace.finish_example(example)
    return examples


def train_and_predict(path, options):
    """Let Vowpal Wabbit itself read the file, and return what it predicts as it learns."""
    output = path.with_name("predictions")
    vw.Workspace(arg_list=["--quiet", "-d", str(path), "-p", str(output), *options]).finish()
    return [line.split() for line in output.read_text().splitlines() if line.strip()]


def test_numbered_columns_labels_and_ids(tmp_path):
    X = np.array([[0.25, 0, -3.5e-7], [0, 0, 0], [0, 1, 2.5e20]], np.float32)
    ids = ["mail 1|a:b", "7", "100%\n"]
    sf.write(tmp_path / "x.vw", X, [1, -1, 0.5], ids)
    labels, tags, features = zip(*parse_examples(tmp_path / "x.vw"), strict=True)
    assert labels == (1, -1, 0.5)
    assert list(map(unquote, tags)) == ids
    for row, pairs in zip(X, features, strict=True):
        assert dict(pairs) == pytest.approx({j: row[j] for j in np.flatnonzero(row)}, rel=1e-6)


def test_special_characters_in_names_are_escaped(tmp_path):
    names = ["a b", "a:b", "a|b", "a_b", "a%20b", "a\tb", "a\nb", "x:2", "7", "007", "", "é", "é"]
    values = np.arange(1.0, len(names) + 1)
    sf.write(tmp_path / "x.vw", [values], [1], names=names)
    [(_, _, features)] = parse_examples(tmp_path / "x.vw")
    assert [value for _, value in features] == values.tolist()
    assert len(dict(features)) == len(names)
    written_names = [
        pair.rpartition(":")[0] for pair in (tmp_path / "x.vw").read_text("utf-8").split()
    ]
    assert list(map(unquote, written_names[2:12])) == names[:10]


def test_a_missing_label_makes_a_test_example(tmp_path):
    sf.write(tmp_path / "x.vw", np.eye(2), ["a", None], ids=[None, "second"])
    (label, tag, _), (no_label, second_tag, _) = parse_examples(tmp_path / "x.vw")
    assert (label, tag, second_tag) == (1, "", "second")
    assert no_label == np.finfo(np.float32).max


@pytest.mark.parametrize("name", ["x.vw", "x.vw.gz"])
def test_vw_learns_text_labels(tmp_path, name):
    codes = np.arange(60) % 3
    sf.write(tmp_path / name, np.eye(3)[codes], np.array(["fraud", "list", "work"])[codes])
    assert train_and_predict(tmp_path / name, ["--oaa", "3"])[-3:] == [["1"], ["2"], ["3"]]


def test_vw_learns_from_candidate_rows(tmp_path):
    codes, classes = np.arange(60) % 3, ["work", "fraud", "list"]
    candidates = sp.kron(np.eye(3)[codes], sp.eye_array(3))
    labels = [classes[code] for code in codes[:-3]] + [None] * 3
    path = tmp_path / "x.vw"
    sf.write(path, candidates, labels, [f"m{n}" for n in range(60)], "vw-ldf", classes=classes)
    assert path.read_text().startswith("1:0 'm0| 0:1\n2:1 'm0| 1:1\n3:1 'm0| 2:1\n\n1:1 'm1|")
    # There is a line per candidate, and 0 on those that lose.
    chosen = [
        line for line in train_and_predict(path, ["--csoaa_ldf", "multiline"]) if line[0] != "0"
    ]
    assert len(chosen) == 60
    assert chosen[-3:] == [["1", "m57"], ["2", "m58"], ["3", "m59"]]

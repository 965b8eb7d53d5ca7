import json

import numpy as np
import pyarrow as pa
import pytest
from sklearn.model_selection import cross_val_score

import sparsefeat as sf
from sparsefeat.cli import main
from sparsefeat.data.target import Target
from sparsefeat.workflows import folds

pytestmark = pytest.mark.filterwarnings("ignore:Select leaves")

RECIPE = """
template = "Unigram('text') + {extra}"
steps = ["Select('chi2', k=20)", "TfIdf()", "Normalize()"]
model = "JointClassifier()"
"""


def make_noise(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    texts = [" ".join(f"w{n}" for n in row) for row in rng.integers(2000, size=(n_rows, 60))]
    labels = rng.permutation(np.resize(["a", "b"], n_rows))
    return {"text": texts, "label": labels.tolist(), "size": rng.random(n_rows).tolist()}


@pytest.mark.parametrize("extra", ["Bigram('text')", "Thermometer('size', quantiles=4)"])
def test_fold_scores_equal_independent_fits(extra, tmp_path):
    (path := tmp_path / "recipe.toml").write_text(RECIPE.format(extra=extra))
    table = pa.table(make_noise(120))
    result, y = sf.cross_validate(table, path, folds=4), np.array(table["label"].to_pylist())
    target = Target.from_labels(y, y.size, None)
    row_folds = folds.assign_stratified(target, np.zeros(120, int), np.arange(120), 4)
    splits = [(np.flatnonzero(row_folds != n), np.flatnonzero(row_folds == n)) for n in range(4)]
    expected = cross_val_score(sf.Recipe.load(path).build({}), table.to_pylist(), y, cv=splits)
    assert [fold["accuracy"] for fold in result["folds"]] == pytest.approx(expected)
    assert result["standard_deviations"]["accuracy"] == pytest.approx(expected.std(ddof=1))
    # Selecting on all rows would score far above chance.
    assert result["rows"] == 120 and result["accuracy"] == pytest.approx(expected.mean())
    assert result["accuracy"] < 0.65


@pytest.mark.parametrize("options", [{}, {"group": "batch"}, {"time": "batch"}], ids=str)
def test_duplicates_do_not_leak(options):
    columns = make_noise(60)
    table = pa.table(
        {
            "text": columns["text"] * 3,
            "label": columns["label"] * 3,
            "batch": np.random.default_rng(0).permutation(180) // 10,
        }
    )
    assert sf.cross_validate(table, "text", **options)["accuracy"] < 0.7


def test_groups_stay_whole():
    authors = np.arange(200) % 40
    labels = np.random.default_rng(0).permutation(np.resize(["a", "b"], 40))[authors]
    texts = [f"x{author}y row{row}" for row, author in enumerate(authors)]
    table = pa.table({"text": texts, "label": labels, "author": authors})
    assert sf.cross_validate(table, ignore="author")["accuracy"] > 0.9
    grouped = sf.cross_validate(table, group="author")
    assert grouped["accuracy"] < 0.7 and [fold["rows"] for fold in grouped["folds"]] == [40] * 5


def test_time_folds_train_on_the_past_only():
    days = np.random.default_rng(0).permutation(120)
    # The last quarter reverses the meaning of the words.
    texts = [f"{['up', 'down'][day % 2]} n{day}" for day in days]
    labels = [["a", "b"][(day + (day >= 90)) % 2] for day in days]
    dates = (np.datetime64("2024-01-01") + days).astype(str)
    table = pa.table({"text": texts, "label": labels, "sent": dates})
    result = sf.cross_validate(table, "text", folds=3, time="sent")
    assert [(fold["rows"], fold["accuracy"]) for fold in result["folds"]] == [
        (30, 1),
        (30, 1),
        (30, 0),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "from 2 up"),
        ({"group": "size", "time": "size"}, "only one"),
        ({"time": "text"}, "date or number in every row"),
        ({"group": "sise"}, "Did you mean 'size'"),
    ],
)
def test_invalid_options_raise(options, message):
    with pytest.raises(sf.SparsefeatError, match=message):
        sf.cross_validate(pa.table(make_noise(20)), **options)


def test_command_prints_the_metrics_of_a_regression(tmp_path, capsys):
    (path := tmp_path / "line.csv").write_text(
        "x,label\n" + "".join(f"{n * 7 % 60 / 4},{n * 7 % 60 / 2 + 0.1}\n" for n in range(60))
    )
    assert main(["cross-validate", str(path), "--folds", "3", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["r2"] > 0.95 and len(result["folds"]) == 3
    assert main(["cross-validate", str(path)]) == 0
    assert "in 5 folds" in capsys.readouterr().out

"""`sparsefeat learn`: corrections for one user or for all, and bulk updates."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import sparsefeat as sf

RELEASE = Path(__file__).parents[1] / "release/0.1.0"
TOPICS = {
    "ham/easy": "lunch meeting agenda notes friday",
    "ham/hard": "newsletter issue release digest weekly",
    "spam": "cheap pills offer winner prize",
}
OFFER = "the cheap pills offer for you from tulip pharmacy"


def make_texts(label, count, seed=0):
    rng = random.Random(f"{label}{seed}")
    words = [(*rng.sample(TOPICS[label].split(), 3), f"w{rng.randrange(99)}") for _ in range(count)]
    return ["the {} {} {} for you from {}".format(*row) for row in words]


def write_table(path, rows, header="label,text"):
    Path(path).write_text("\n".join([header, *map(",".join, rows)]) + "\n")


@pytest.fixture(params=["no users", "users", "users without copies"])
def model_path(request, run):
    rows = [(label, text) for label in TOPICS for text in make_texts(label, 20)]
    if request.param == "no users":
        write_table("train.csv", rows)
    else:
        users = ("ann", "bob", "eve")
        write_table(
            "train.csv", [(*r, users[i % 3]) for i, r in enumerate(rows)], "label,text,user"
        )
    settings = "--set user_copies=0" if request.param == "users without copies" else ""
    run(f"train train.csv -o m.model {settings}")
    Path("offer.txt").write_text(OFFER + "\n")
    return "m.model"


def predict_probabilities(texts, user):
    return sf.load("m.model").predict_proba({"text": texts, "user": [user] * len(texts)})


def test_correction_changes_only_that_users_prediction(run, model_path):
    texts = [OFFER, *(text for label in TOPICS for text in make_texts(label, 5, seed=1))]
    before = {user: predict_probabilities(texts, user) for user in ("bob", "zoe", None)}
    assert "Learned 1 row." in run("learn m.model offer.txt --as-label ham --user-id ann").err
    assert run("predict m.model offer.txt --user-id ann").labels[0].startswith("ham/")
    for user, expected in before.items():
        np.testing.assert_allclose(predict_probabilities(texts, user), expected, atol=1e-6)
    assert sf.load(model_path).classes_.tolist() == list(TOPICS)


def test_correction_does_not_spread_through_common_words(run, model_path):
    Path("note.txt").write_text("the lunch meeting for you from tulip\n")
    run("learn m.model note.txt --as-label spam --user-id ann")
    assert run("predict m.model note.txt --user-id ann").labels == ["spam"]
    assert set(predict_probabilities(make_texts("ham/hard", 20, 1), "ann").argmax(axis=1)) == {1}


def test_users_correct_one_message_in_opposite_directions_and_back(run, model_path):
    for user, label in [("ann", "ham/easy"), ("zoe", "ham/hard"), ("ann", "SPAM")]:
        run(f"learn m.model offer.txt --as-label {label} --user-id {user}")
    labels = [run(f"predict m.model offer.txt --user-id {u}").labels for u in ("ann", "zoe", "bob")]
    assert labels == [["spam"], ["ham/hard"], ["spam"]]


def test_folder_that_is_already_predicted_surely_changes_no_score(run, model_path):
    Path("junk.txt").write_text("\n".join(make_texts("spam", 20)))
    texts = make_texts("ham/easy", 5)
    before = predict_probabilities(texts, "ann")
    run("learn m.model junk.txt --as-label spam --user-id ann")
    np.testing.assert_allclose(predict_probabilities(texts, "ann"), before, atol=1e-9)


def test_correction_meets_a_stored_threshold(run, model_path):
    model = sf.load(model_path)
    model.metadata_["positive"] = {"label": "spam", "threshold": 0.999}
    model.save(model_path)
    run("learn m.model - --as-label spam --user-id ann --format lines", stdin="lunch friday")
    assert predict_probabilities(["lunch friday"], "ann")[0, 2] >= 0.999


def test_label_sets_are_learned_and_corrected(run):
    rows = [([label, "mail"], text) for label in TOPICS for text in make_texts(label, 20)]
    tags, texts = map(list, zip(*rows, strict=True))
    model = sf.Pipeline(sf.Featurizer(), sf.Normalize(), sf.OneVsAllClassifier())
    model.fit(texts, tags).save("m.model")
    rows += [(["bills", "urgent"], f"invoice {n} is due") for n in range(20)]
    lines = (json.dumps({"labels": labels, "text": text}) for labels, text in rows)
    Path("more.jsonl").write_text("\n".join(lines))
    run("learn m.model more.jsonl")
    run("learn m.model - --as-label urgent --user-id ann --format lines", stdin="lunch friday")
    records = {"text": ["invoice is due", "lunch friday", "lunch friday"], "user": [*"xx", "ann"]}
    expected = [["bills", "urgent"], ["ham/easy", "mail"], ["urgent"]]
    assert sf.load("m.model").predict(records).tolist() == expected


def test_correction_without_a_user_applies_to_all(run, model_path):
    run("learn m.model - --as-label ham --format lines", stdin=OFFER)
    assert all(predict_probabilities([OFFER], user)[0, 2] < 0.5 for user in ("ann", None))


def test_one_users_new_class_is_not_predicted_for_others(run, model_path):
    result = run("learn m.model offer.txt --as-label health --user-id ann")
    assert "New class: 'health'" in result.err
    assert run("predict m.model offer.txt --user-id ann").labels == ["health"]
    assert "health" not in run("predict m.model train.csv --user-id bob").labels


def test_input_sorted_by_label_is_learned_with_its_ancestors(run, model_path):
    rows = [("ham", text) for text in make_texts("ham/hard", 30, seed=2)]
    rows += [("bills", f"invoice {n} is due") for n in range(30)]
    write_table("more.csv", [*rows, ("", "no label")])
    assert "1 row has no label" in run("learn m.model more.csv").err
    assert run("predict m.model more.csv").labels[:60] == ["ham/hard"] * 30 + ["bills"] * 30
    assert run("evaluate m.model train.csv --json").json["accuracy"] == 1
    assert run("evaluate m.model more.csv --json").json["rows_in_training"] == 60


def test_conflicting_corrections_are_reported(run, model_path):
    write_table("both.csv", [("spam", OFFER), ("ham", OFFER)])
    assert "1 of 2 rows are still predicted" in run("learn m.model both.csv --user-id ann").err


@pytest.mark.parametrize(
    "name", ["email", "email-user-header", "multitask", "table", "shards-bare"]
)
def test_released_model_takes_a_correction(run, name):
    shutil.copy(RELEASE / f"models/train-{name}.model", "m.model")
    lines = (RELEASE / "inputs/test/cells.csv").read_text("utf-8").splitlines()[:2]
    path = Path("one.csv" if name == "table" else "one.eml")
    path.write_text("\n".join(lines) if name == "table" else "Subject: refund\n\ncharged twice\n")
    (before,) = run("predict m.model", path).labels
    ancestor = "technical" if before.startswith("billing") else "billing"
    run(f"learn m.model --as-label {ancestor} --user-id Ann@example.org", path)
    assert run("predict m.model --user-id Ann@example.org", path).labels[0].startswith(ancestor)
    assert run("predict m.model", path).labels == [before]


def test_regression_learns_a_new_word(run):
    rows = [(str(n + 0.5), f"w{n} item") for n in range(30)]
    write_table("train.csv", rows)
    write_table("more.csv", [("100.5", "gold item"), *rows[:5]] * 20)
    run("train train.csv -o m.model")
    run("learn m.model more.csv")
    assert float(run("predict m.model more.csv").labels[0]) == pytest.approx(100.5, abs=15)


def test_integer_classes_stay_integers(run):
    sf.Pipeline(sf.Featurizer(), sf.JointClassifier()).fit(["a", "b"], [2, 10]).save("m.model")
    run("learn m.model - --as-label 7 --format lines", stdin="c")
    assert sf.load("m.model").predict(["a", "b", "c"]).tolist() == [2, 10, 7]
    assert (
        "cannot add" in run("learn m.model - --as-label x --format lines", stdin="c", status=1).err
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("offer.txt", "pass --as-label"),
        ("train.csv --label label --as-label spam", "Pass only one"),
        ("offer.txt --as-label=", "must name a class"),
        ("absent.txt --as-label spam", "absent.txt"),
    ],
)
@pytest.mark.parametrize("model_path", ["no users"], indirect=True)
def test_invalid_arguments_leave_the_file_unchanged(run, model_path, arguments, message):
    before = Path(model_path).read_bytes()
    assert message in run(f"learn m.model {arguments}", status=1).err
    assert Path(model_path).read_bytes() == before


def test_new_label_similar_to_a_class_warns(run, table, trained):
    table("new.csv", "text", [["refund"]])
    assert "similar to 'billing'" in run("learn m new.csv --as-label biling").err
    assert "similar" not in run("learn m new.csv --as-label shipping").err

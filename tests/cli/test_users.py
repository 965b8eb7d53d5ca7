import json
from pathlib import Path

import pytest

import sparsefeat as sf

EXAMPLES = [("cheap pills now", "spam"), ("lunch at noon", "ham")]


def build_message(text, recipient="team@example.org"):
    return f"From: news@example.org\nTo: {recipient}\nSubject: {text}\n\n{text}\n"


def write_message(name, text="garden newsletter", **headers):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(build_message(text, **headers))


@pytest.fixture
def user_model(run):
    """The model `m`, for which "garden newsletter" is spam for ann and ham for the others."""
    for user in ("ann", "bob", "cat"):
        examples = [*EXAMPLES, ("garden newsletter", "spam" if user == "ann" else "ham")] * 3
        for index, (text, label) in enumerate(examples):
            write_message(f"mail/{user}/{label}/{index}.eml", text, recipient=f"{user}@example.org")
    run("train mail --user folder --set user_copies=2 -o m")


def test_piped_message_gets_the_user_of_user_id(run, run_failing, user_model):
    message = build_message("garden newsletter")
    assert run("predict m - --user-id ann", stdin=message).labels == ["spam"]
    without_user = run("predict m -", stdin=message)
    assert without_user.labels == ["ham"] and "--user-id" in without_user.err
    assert run("predict m - --user-id zoe", stdin=message).out == without_user.out
    assert "--user-id ann" in run_failing("predict m - --user ann", stdin=message)


@pytest.mark.parametrize(
    "path", ["new/ann/inbox/1.eml", "new/ann/inbox", "new/ann", "new", "box/ann/inbox/cur/1"]
)
def test_user_is_found_in_the_path(run, user_model, path):
    write_message("new/ann/inbox/1.eml")
    write_message("box/ann/inbox/cur/1")
    result = run("predict m", path)
    assert result.labels == ["spam"] and not result.err


def test_named_files_keep_their_own_users(run, user_model):
    paths = ["new/ann/inbox/1.eml", "new/bob/inbox/1.eml", "ann/zoe/inbox/1.eml"]
    for path in paths:
        write_message(path)
    assert run("predict m", *paths).labels == ["spam", "ham", "ham"]


def test_every_command_that_applies_a_model_takes_user_id(run, user_model):
    write_message("new/spam/1.eml")
    write_message("new/ham/1.eml", "lunch at noon")
    assert json.loads(run("evaluate m new --json --user-id ann").out)["accuracy"] == 1
    assert json.loads(run("evaluate m new --json --user-id bob").out)["accuracy"] == 0.5
    assert "USER_ann-" in run("explain m new --user-id ann").out
    run("report m new --user-id ann -o report.html")
    assert "USER_ann-" not in run("explain m new --user-id bob").out
    for user in ("ann", "bob"):
        run(f"featurize new --model m --user-id {user} -o {user}.svm")
    assert Path("ann.svm").read_bytes() != Path("bob.svm").read_bytes()
    run("train mail --user-id ann -o other", status=2)


def test_user_id_is_an_address_for_a_header_model(run, user_model):
    run("train mail/ann mail/bob mail/cat --user to --set user_copies=2 -o m")
    message = build_message("garden newsletter")
    result = run("explain m - --user-id Ann@Example.org", stdin=message)
    assert "USER_ann@example.org-" in result.out


def test_user_id_fills_the_user_field_of_a_python_model(table):
    records = [{"text": "news", "owner": owner} for owner in (7, 8, 9)] * 3
    model = sf.Pipeline(sf.Featurizer(sf.Multitask(sf.Unigram(), "owner")), sf.JointClassifier())
    model.fit(records, ["spam", "ham", "ham"] * 3)
    [batch] = sf.predict(model, table("new.csv", "text,owner", [("news", 8)]), user_id=7)
    assert batch["label"].to_pylist() == ["spam"]


def test_user_id_has_no_effect_on_a_model_without_users(run, trained):
    assert run("predict m train.csv --user-id ann").out == run("predict m train.csv").out

"""End-to-end tasks, run as a new user would run them."""

import csv
import io
import mailbox
import random
from pathlib import Path

import pytest
from sklearn import feature_extraction, pipeline
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

import sparsefeat as sf
from sparsefeat.cli import main

QUEUES = {
    "Billing > Refund": "refund money back return",
    "Billing > Invoice": "invoice vat address copy",
    "Tech > Login": "password locked login reset",
    "Tech > Crash": "crash freeze error down",
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        status = main(list(arguments))
        out, err = capsys.readouterr()
        assert status == 0, err
        return out, err

    return run_command


def parse_csv(out):
    return list(csv.DictReader(io.StringIO(out)))


def make_tickets(count, seed):
    rng = random.Random(seed)
    queues = [list(QUEUES)[n % 4] for n in range(count)]
    words = (" ".join(rng.sample(QUEUES[queue].split(), 2)) for queue in queues)
    return [f"Hello, {keywords} please, case {rng.randrange(10**6)}" for keywords in words], queues


def export_tickets(name, count, seed, unit=""):
    """Save tickets as a spreadsheet in a German locale does."""
    rng = random.Random(seed)
    texts, queues = make_tickets(count, seed)
    with open(name, "w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow(["Ticket ID", "Description", "Plan", "Order Value", "Queue"])
        for n, (text, queue) in enumerate(zip(texts, queues, strict=True)):
            value = f"{rng.random() * 900:.2f}{unit}".replace(".", ",")
            writer.writerow([1000 + n, text, rng.choice(["Free", "Pro"]), value, queue])
    return queues


@pytest.mark.filterwarnings("ignore:.*same content as a training row")
def test_a_spam_filter_for_people_who_disagree(run):
    mailboxes = {
        "alice/ham": ["lunch today", "garden newsletter"],
        "alice/spam": ["cheap pills", "poker digest"],
        "bob/ham": ["lunch today", "poker digest"],
        "bob/spam": ["cheap pills", "garden newsletter"],
    }
    for name, subjects in mailboxes.items():
        Path("mail", name).parent.mkdir(parents=True, exist_ok=True)
        box = mailbox.mbox(f"mail/{name}.mbox")
        for n, subject in enumerate(subjects * 10):
            box.add(f"From: x@example.org\nSubject: {subject}\n\n{subject} {n}\n")
        box.close()
    assert "--user folder" in run("train", "mail", "-o", "m")[1]
    assert sf.load("m").classes_.tolist() == ["ham", "spam"]
    assert len(sf.train("mail", users=False).classes_) == 4
    for path in ["mail", "mail/alice", "mail/bob", "mail/bob/spam.mbox"]:
        assert sf.evaluate("m", path)["accuracy"] == 1
    labels = [row["label"] for row in parse_csv(run("predict", "m", "mail/alice")[0])]
    assert labels == ["ham"] * 20 + ["spam"] * 20


def test_a_ticket_router_from_a_spreadsheet(run):
    export_tickets("old.csv", 80, seed=0)
    queues = export_tickets("new.csv", 12, seed=1)
    _, stderr = run("train", "old.csv", "--label", "Queue", "-o", "m")
    assert "text: 'description'; as categories: 'plan'; as numbers: 'order value'" in stderr
    assert "Billing" in sf.load("m")[-1].hierarchy.features("Billing > Refund")
    routed = parse_csv(run("predict", "m", "new.csv", "--id", "Ticket ID")[0])
    assert [(row["id"], row["label"]) for row in routed] == [
        (str(1000 + n), queue) for n, queue in enumerate(queues)
    ]


def test_currency_column_is_numeric(run):
    export_tickets("old.csv", 40, seed=0, unit=" €")
    _, stderr = run("train", "old.csv", "--label", "Queue", "-o", "m")
    assert "as numbers: 'order value'" in stderr


def test_non_numeric_cell_is_missing_and_fullwidth_label_is_merged(run):
    rows = [f"{n * 1.5},{'ab'[n % 2]}" for n in range(30)]
    Path("t.csv").write_text(
        "\n".join(["text,sum,label", *(f"hi,{row}" for row in [*rows, "about 4,\uff41"])]), "utf-8"
    )
    out, stderr = run("train", "t.csv", "-o", "m")
    assert "'about 4' in column 'sum' is not a number" in stderr and "numbers: 'sum'" in stderr
    assert (
        sf.train("t.csv", types={"Sum": "text"}).metadata_["input"]["types"].get("sum") != "number"
    )
    assert "2 classes" in out + stderr


def test_grid_search_matches_scikit_learn(tmp_path):
    texts, queues = make_tickets(60, seed=0)

    def compute_scores(vectorizer):
        steps = [
            ("vect", vectorizer(n_features=2**12)),
            ("tfidf", feature_extraction.text.TfidfTransformer()),
            ("clf", LinearSVC(random_state=0)),
        ]
        grid = {"vect__ngram_range": [(1, 1), (1, 2)], "clf__C": [0.01, 1]}
        search = GridSearchCV(pipeline.Pipeline(steps), grid, cv=2).fit(texts, queues)
        return search.cv_results_["mean_test_score"].tolist()

    assert compute_scores(sf.HashingVectorizer) == compute_scores(
        feature_extraction.text.HashingVectorizer
    )

    model = sf.Pipeline(sf.Featurizer(sf.Unigram()), sf.TfIdf(), sf.JointClassifier())
    grid = {
        "featurizer__template": [sf.Unigram(), sf.Unigram() + sf.Bigram()],
        "jointclassifier__C": [0.1, 1],
    }
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    sf.save(search.fit(texts, queues).best_estimator_, tmp_path / "m")
    new, expected = make_tickets(8, seed=1)
    assert sf.load(tmp_path / "m").predict(new).tolist() == expected

"""Cross-validation, top-k prediction, feature ranking and the spam daemon, beside their peers."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
from harness import Case, extract_corpus, get_corpus_path, get_temporary_directory, pin_to_one_core
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import sparsefeat as sf

# The peer's features and nothing more.
WORDS_RECIPE = """
template = "Unigram('text', counts=True) + Bigram('text', counts=True)"
steps = ["TfIdf(log_tf=True)", "Normalize()"]
model = "JointClassifier()"
"""


def read_corpus(name: str) -> pa.Table:
    return sf.read(get_corpus_path(f"{name}.jsonl.gz")).table().select(["text", "label"])


def make_vectorizer() -> TfidfVectorizer:
    return TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2))


def check_accuracy(ours: dict, peer: np.ndarray) -> None:
    assert ours["accuracy"] > peer.mean() - 0.01, (ours["accuracy"], peer.mean())


def run_command(*arguments: object) -> dict:
    command = [sys.executable, "-m", "sparsefeat", *map(str, arguments)]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def list_cross_validation_cases() -> Iterator[Case]:
    (recipe := get_temporary_directory() / "words.toml").write_text(WORDS_RECIPE)
    for name in ("amazon", "banking77"):
        table = read_corpus(f"{name}.train")
        pipeline = make_pipeline(make_vectorizer(), LinearSVC())
        peer = partial(cross_val_score, pipeline, *(column.to_pylist() for column in table))
        path = get_corpus_path(f"{name}.train.jsonl.gz")
        for work, ours in {
            "the peer's features": partial(sf.cross_validate, table, recipe),
            "default recipe, whole command": partial(run_command, "cross-validate", path, "--json"),
        }.items():
            work = f"cross-validate {name}, {work}"
            yield Case(
                work, "cross_val_score", pin_to_one_core(ours), peer, 10, check_accuracy, 1, False
            )


def make_top_k_case() -> Case:
    training, test = read_corpus("banking77.train"), read_corpus("banking77.test")
    model, texts = sf.train(training), test["text"].to_pylist()
    peer = make_pipeline(make_vectorizer(), LogisticRegression(max_iter=5))
    peer.fit(*(column.to_pylist() for column in training))
    return Case(
        "top 3 of 77 classes",
        "predict_proba and argsort",
        lambda: list(sf.predict(model, test, top_k=3)),
        lambda: peer.classes_[np.argsort(-peer.predict_proba(texts))[:, :3]],
        2,
    )


def make_rank_case() -> Case:
    table = read_corpus("amazon.train")

    def rank_with_scikit_learn() -> np.ndarray:
        vectorizer = CountVectorizer(ngram_range=(1, 2), binary=True)
        scores, _ = chi2(vectorizer.fit_transform(table["text"].to_pylist()), table["label"])
        return vectorizer.get_feature_names_out()[np.argsort(-scores)[:20]]

    work, name = "rank the features of Amazon by name", "CountVectorizer and chi2"
    return Case(work, name, partial(sf.rank, table), rank_with_scikit_learn, 2, repeats=1)


def list_server_cases() -> Iterator[Case]:
    """Each side starts one process for each message."""
    if not (shutil.which("spamc") and shutil.which("bogofilter")):
        print("Install spamc and bogofilter for the daemon's row.", file=sys.stderr)
        return
    corpus, directory = extract_corpus("spamassassin"), get_temporary_directory()
    sf.train(corpus / "train").save(directory / "mail.model")
    bogofilter = ["bogofilter", "-C", "-d", str(directory / "bogofilter")]
    for label, option in (("spam", "-s"), ("ham", "-n")):
        paths = (str(path) for path in (corpus / "train" / label).rglob("*") if path.is_file())
        subprocess.run([*bogofilter, option, "-b"], input="\n".join(paths), text=True, check=True)
    messages = sorted(path for path in (corpus / "test").rglob("*") if path.is_file())[::5]

    def count_flagged(command: list[str], spam_status: int) -> int:
        statuses = []
        for path in messages:
            with path.open("rb") as file:
                statuses.append(subprocess.call(command, stdin=file, stdout=subprocess.DEVNULL))
        return statuses.count(spam_status)

    def check_counts(ours: int, peer: int) -> None:
        assert abs(ours - peer) < len(messages) / 10, (ours, peer)

    socket_path = str(directory / "socket")
    command = [sys.executable, "-m", "sparsefeat", "serve", directory / "mail.model"]
    with subprocess.Popen([*command, "--socket", socket_path], stderr=subprocess.PIPE) as server:
        try:
            next(line for line in server.stderr if b"Listening" in line)
            peer = partial(count_flagged, [*bogofilter, "-o", "0.5,0"], 0)
            check_all = partial(count_flagged, ["spamc", "-x", "-c", "-U", socket_path], 1)
            work = f"spamc -c, {len(messages)} messages"
            yield Case(work, "bogofilter", check_all, peer, 2, check_counts, in_process=False)
            start_only = partial(count_flagged, ["spamc", "-V"], 1)
            work = f"only starting spamc, {len(messages)} times"
            yield Case(work, "bogofilter", start_only, peer, in_process=False)
        finally:
            server.terminate()


def list_cases() -> Iterator[Case]:
    yield from list_server_cases()
    yield make_top_k_case()
    yield make_rank_case()
    yield from list_cross_validation_cases()

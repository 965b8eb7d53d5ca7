"""Whole commands beside the scripts that people would write, and one prediction in a process.

`python benchmarks/bench_cli.py` searches the settings of Vowpal Wabbit and fastText again, on the
last fifth of each class of the training posts, and prints every side's test accuracy.
"""

import itertools
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
from harness import Case, extract_corpus, get_corpus_path, get_temporary_directory

import sparsefeat as sf

SKLEARN = """
import pathlib, pickle, sys
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
files = sorted(pathlib.Path(sys.argv[1]).glob("*/*"))
model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
model.fit([file.read_text("latin-1") for file in files], [file.parent.name for file in files])
pathlib.Path(sys.argv[2]).write_bytes(pickle.dumps(model))
"""
PLAIN_RECIPE = """
template = "{}"
steps = ["TfIdf(log_tf=True)", "Normalize()"]
model = "JointClassifier()"
"""
UNIGRAMS = "Unigram('text', counts=True)"
WORDS = f"{UNIGRAMS} + 0.5 * Bigram('text', counts=True)"
# Both peers start from a file that is already in their format, which favours them.
VOWPAL = "import sys, vowpalwabbit; vowpalwabbit.Workspace(sys.argv[1]).finish()"
FASTTEXT = """
import ast, fasttext, sys
fasttext.train_supervised(sys.argv[1], **ast.literal_eval(sys.argv[3])).save_model(sys.argv[2])
"""
VOWPAL_BEST = "-l 0.1 --passes 6 --ngram 2 --loss_function logistic"
VOWPAL_QUICK = "-l 0.1 --passes 2 --loss_function logistic"
FASTTEXT_BEST = {"lr": 1.0, "epoch": 60, "wordNgrams": 1, "loss": "ova"}
VOWPAL_TRIED = [
    f"-l {rate} --passes {passes}{ngrams}{loss}"
    for rate, passes, ngrams, loss in itertools.product(
        (0.1, 0.5), (2, 6), ("", " --ngram 2"), ("", " --loss_function logistic")
    )
]
FASTTEXT_TRIED = [
    {"lr": 1.0, "epoch": epochs, "wordNgrams": n, "loss": loss}
    for epochs, n, loss in [
        (25, 1, "softmax"),
        (60, 1, "softmax"),
        (60, 1, "ova"),
        (60, 2, "softmax"),
    ]
]


def run_python(*arguments, env=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, env=env)


def run_command(*arguments, env=None):
    return run_python("-m", "sparsefeat", *arguments, env=env)


@cache
def load_posts(part):
    """Return the posts' words and class numbers. "train" splits into "fit" and "holdout"."""
    if part in ("fit", "holdout"):
        texts, labels = load_posts("train")
        position = np.arange(labels.size) - labels.searchsorted(labels)
        chosen = np.flatnonzero(
            (position >= 0.8 * np.bincount(labels)[labels]) == (part == "holdout")
        )
        return [texts[row] for row in chosen], labels[chosen]
    files = sorted((extract_corpus("20newsgroups") / part).glob("*/*"))
    texts = [" ".join(re.findall(r"\w+", file.read_text("latin-1").lower())) for file in files]
    return texts, np.unique([file.parent.name for file in files], return_inverse=True)[1]


@cache
def write_lines_file(part, style):
    texts, labels = load_posts(part)
    order = np.random.default_rng(0).permutation(labels.size)
    path = get_temporary_directory() / f"{part}-{len(style)}.txt"
    path.write_text("".join(style.format(labels[n] + 1, texts[n]) for n in order), "utf-8")
    return path


def train_ours(template=None):
    """Train by default, or with `template` on the whole text of each post, as the peers do."""
    corpus, model = extract_corpus("20newsgroups"), get_temporary_directory() / "news.model"
    (recipe := model.with_suffix(".toml")).write_text(PLAIN_RECIPE.format(template))
    options = ["--recipe", recipe, "--format", "text"] if template else []
    run_command("train", corpus / "train", "-o", model, *options)
    return lambda: sf.evaluate(model, corpus / "test")["accuracy"]


def train_sklearn():
    run_python(
        "-c",
        SKLEARN,
        extract_corpus("20newsgroups") / "train",
        get_temporary_directory() / "news.pickle",
    )

    def compute_accuracy():
        import pickle

        files = sorted((extract_corpus("20newsgroups") / "test").glob("*/*"))
        model = pickle.loads((get_temporary_directory() / "news.pickle").read_bytes())
        return model.score([f.read_text("latin-1") for f in files], [f.parent.name for f in files])

    return compute_accuracy


def train_vowpal(settings=VOWPAL_BEST, part="train", scored="test"):
    model, data = get_temporary_directory() / "news.vw", write_lines_file(part, "{} | {}\n")
    cache_path = get_temporary_directory() / "cache"
    fixed = f"--quiet --oaa 20 -b 24 --holdout_off -k --cache_file {cache_path}"
    run_python("-c", VOWPAL, f"{fixed} -d {data} -f {model} {settings}")

    def compute_accuracy():
        from vowpalwabbit import Workspace

        workspace, (texts, labels) = Workspace(f"--quiet -t -i {model}"), load_posts(scored)
        return np.mean([workspace.predict(f"| {text}") for text in texts] == labels + 1)

    return compute_accuracy


def train_fasttext(settings=FASTTEXT_BEST, part="train", scored="test"):
    model, style = get_temporary_directory() / "news.bin", "__label__{} {}\n"
    fixed = {"verbose": 0, "thread": os.cpu_count(), "dim": 32}
    run_python("-c", FASTTEXT, write_lines_file(part, style), model, fixed | settings)

    def compute_accuracy():
        import fasttext

        return fasttext.load_model(str(model)).test(str(write_lines_file(scored, style)))[1]

    return compute_accuracy


def check_accuracy(ours, theirs):
    # At equal features, the two differ by noise.
    assert ours() >= theirs() - 0.005, (ours(), theirs())


def make_one_record_case():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    source = sf.read(get_corpus_path("sms-spam.tsv"), names=["label", "text"])
    sf.train(source).save(get_temporary_directory() / "sms.model")
    rows, model = source.table().to_pydict(), sf.load(get_temporary_directory() / "sms.model")
    peer_estimator = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC()
    )
    peer_estimator.fit(rows["text"], rows["label"])
    record = ["You have won a free prize! Call now to claim it"]
    return Case(
        "a loaded model's predict, one short record",
        "TfidfVectorizer and LinearSVC",
        partial(model.predict, record),
        partial(peer_estimator.predict, record),
        target=5,
        check=np.testing.assert_array_equal,
    )


def make_data_frame_case():
    import pandas as pd
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    train, test = (
        pd.read_json(get_corpus_path(f"amazon.{part}.jsonl.gz"), lines=True)[["text", "label"]]
        for part in ("train", "test")
    )
    peer = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())

    def check_scores(our_score, peer_score):
        assert our_score > peer_score - 0.01

    return Case(
        "sf.train and score, a DataFrame of reviews", "TfidfVectorizer and LinearSVC",
        lambda: sf.train(train).score(test, test["label"]),
        lambda: peer.fit(train["text"], train["label"]).score(test["text"], test["label"]),
        2, check_scores,
    )  # fmt: skip


def make_first_run_case():
    sample = Path(__file__).parent.parent / "corpora" / "sample"
    train = partial(run_command, "train", sample, "-o", get_temporary_directory() / "sample.model")

    def train_with_empty_cache():
        directory = tempfile.mkdtemp(dir=get_temporary_directory())
        return train(env=os.environ | {"NUMBA_CACHE_DIR": directory})

    def check_compiled(first_run, _):
        assert b"compiling" in first_run.stderr

    return Case(
        "sparsefeat train on the sample, first run", "a later run", train_with_empty_cache, train,
        check=check_compiled, repeats=1, in_process=False,
    )  # fmt: skip


def list_cases() -> Iterator[Case]:
    for style in ("{} | {}\n", "__label__{} {}\n"):
        write_lines_file("train", style)
    two_passes = partial(train_vowpal, VOWPAL_QUICK)
    for features, template, name, peer, target in (
        ("default recipe", None, "TfidfVectorizer and LinearSVC", train_sklearn, 2),
        ("default recipe", None, "Vowpal Wabbit", train_vowpal, 1),
        ("default recipe", None, "fastText", train_fasttext, 1),
        ("1+2-grams", WORDS, "TfidfVectorizer and LinearSVC", train_sklearn, 12),
        ("unigrams", UNIGRAMS, "Vowpal Wabbit, 2 passes of unigrams", two_passes, 1),
    ):
        yield Case(
            f"sparsefeat train, 20 Newsgroups, {features}", name, partial(train_ours, template),
            peer, target, check_accuracy, repeats=1, in_process=False,
        )  # fmt: skip
    importing = partial(run_python, "-c", "import sklearn.feature_extraction.text")
    name, mails = "importing scikit-learn's text module", extract_corpus("spamassassin")
    yield Case(
        "sparsefeat --help", name, partial(run_command, "--help"), importing, 4, in_process=False
    )
    model, mail = get_temporary_directory() / "spam.model", min((mails / "test" / "spam").iterdir())
    run_command("train", mails / "train", "-o", model)
    one_mail = partial(run_command, "predict", model, mail)
    yield Case("sparsefeat predict, one mail", name, one_mail, importing, 0.7, in_process=False)
    yield make_first_run_case()
    yield make_one_record_case()
    yield make_data_frame_case()


if __name__ == "__main__":
    for train, tried in ((train_vowpal, VOWPAL_TRIED), (train_fasttext, FASTTEXT_TRIED)):
        scores = [train(settings, "fit", "holdout")() for settings in tried]
        best = tried[int(np.argmax(scores))]
        print(
            f"{train.__name__}: {best}; held out {max(scores):.4f}; test {train(best)():.4f}",
            flush=True,
        )
    for train in (train_sklearn, train_ours):
        print(f"{train.__name__}: test {train()():.4f}")

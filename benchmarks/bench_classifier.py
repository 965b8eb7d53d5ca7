"""JointClassifier and RidgeRegressor beside scikit-learn, on the same tf-idf matrices.

Run as a script, it prints both sides' test accuracy.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
from harness import Case, load_newsgroups
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC
from texts import read_json_lines

import sparsefeat as sf

CORPORA = {"20 Newsgroups": None, "Enron": "enron-spam", "Amazon": "amazon"}


def load_labeled(name, part):
    if CORPORA[name] is None:
        return load_newsgroups(part)
    rows = read_json_lines(f"{CORPORA[name]}.{part}")
    return [row["text"] for row in rows], [row["label"] for row in rows]


@cache
def build_matrices(name):
    """Return the training and the test matrix, each with its labels."""
    hasher = sf.HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None)
    (texts, y), (test_texts, y_test) = load_labeled(name, "train"), load_labeled(name, "test")
    tfidf = TfidfTransformer(sublinear_tf=True)
    X = tfidf.fit_transform(hasher.transform(texts))
    return (X, np.array(y)), (tfidf.transform(hasher.transform(test_texts)), np.array(y_test))


def check_accuracy(test, ours, theirs):
    assert ours.score(*test) >= theirs.score(*test) - 0.002


def list_cases() -> Iterator[Case]:
    for name in CORPORA:
        train, test = build_matrices(name)
        ours = partial(sf.JointClassifier(calibrate=False).fit, *train)
        peer, check = partial(LinearSVC().fit, *train), partial(check_accuracy, test)
        target = 8 if name == "20 Newsgroups" else 1
        yield Case(f"classifier fit, {name}", "LinearSVC", ours, peer, target, check, repeats=2)

    train, (X_test, _) = build_matrices("20 Newsgroups")
    model, svc = sf.JointClassifier(), LinearSVC()
    ours, peer = partial(model.fit, *train), partial(svc.fit, *train)
    yield Case("classifier fit with calibration, 20 Newsgroups", "LinearSVC", ours, peer, repeats=1)
    model, svc = ours(), peer()
    for rows, X in (("7,532 rows", X_test), ("one row", X_test[:1])):
        ours, peer = partial(model.predict, X), partial(svc.predict, X)
        yield Case(f"classifier predict, {rows}", "LinearSVC", ours, peer)

    (X, labels), _ = build_matrices("Amazon")
    y = (labels == labels[0]).astype(float)
    yield Case(
        "ridge fit, Amazon",
        "Ridge",
        partial(sf.RidgeRegressor().fit, X, y),
        partial(Ridge().fit, X, y),
        check=lambda a, b: np.testing.assert_allclose(a.predict(X), b.predict(X), atol=0.01),
    )


if __name__ == "__main__":
    for name in CORPORA:
        train, test = build_matrices(name)
        for model in (LinearSVC(), sf.JointClassifier(), sf.JointClassifier(solver="perceptron")):
            line = f"{name:14}{model!r:38}{100 * model.fit(*train).score(*test):6.2f}"
            if hasattr(model, "predict_proba"):
                confidence = model.predict_proba(test[0]).max(axis=1).mean()
                line += f"  mean confidence {100 * confidence:.1f}, {model.n_iter_} passes"
            print(line)

"""Each column step beside its scikit-learn equivalent, on hashed 20 Newsgroups.

Run as a script, it prints what each step does to accuracy.
"""

import gzip
import json
import warnings
from collections.abc import Iterator

import numpy as np
from harness import Case, get_corpus_path, load_newsgroups
from scipy import sparse
from sklearn import feature_selection, preprocessing
from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import sparsefeat as sf

K = 50_000


def suppress_warnings(job):
    """scikit-learn's scores warn of every unused column."""

    def run():
        with warnings.catch_warnings(action="ignore"):
            return job()

    return run


def check_same_matrix(ours, theirs):
    assert ours.shape == theirs.shape
    assert abs(ours - theirs).max() <= 1e-4 * abs(theirs).max()


def check_same_scores(select, theirs):
    scores = theirs[0] if isinstance(theirs, tuple) else abs(theirs)
    used = select.columns_
    np.testing.assert_allclose(select.column_scores_, scores[used], rtol=1e-3, atol=1e-4)


def list_cases() -> Iterator[Case]:
    texts, groups = load_newsgroups()
    hashing = HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None)
    X = sparse.csr_array(hashing.transform(texts))
    y = np.unique(groups, return_inverse=True)[1]
    amounts = np.log1p([len(text) for text in texts])

    chi2 = suppress_warnings(lambda: feature_selection.chi2(X, y))
    # scikit-learn's chi2 leaves out absence, so the scores differ by design.
    for score, target in {
        "chi2": 5,
        "information_gain": 2,
        "training_error": 2,
        "bns": None,
    }.items():
        select = suppress_warnings(lambda score=score: sf.Select(score, k=K).fit(X, y))
        yield Case(f"Select({score!r})", "chi2", select, chi2, target)
    for score, labels, peer, target in (
        ("anova", y, feature_selection.f_classif, 5),
        ("correlation", amounts, feature_selection.r_regression, 1),
    ):
        ours = suppress_warnings(
            lambda score=score, labels=labels: sf.Select(score, k=K).fit(X, labels)
        )
        theirs = suppress_warnings(lambda peer=peer, labels=labels: peer(X, labels))
        yield Case(f"Select({score!r})", peer.__name__, ours, theirs, target, check_same_scores)
    yield Case(
        "PruneLowVariance",
        "VarianceThreshold",
        lambda: sf.PruneLowVariance().fit(X),
        lambda: feature_selection.VarianceThreshold().fit(X),
        5,
        lambda ours, theirs: np.testing.assert_array_equal(ours.kept_, theirs.get_support(True)),
    )
    yield Case(
        "PruneRare",
        "SciPy column indexing",
        lambda: sf.PruneRare(2).fit_transform(X),
        lambda: X[:, np.flatnonzero(np.bincount(X.indices) >= 2)],
        2,
        check_same_matrix,
    )
    for step, peer_estimator in (
        (sf.TfIdf(log_tf=True), TfidfTransformer(norm=None, sublinear_tf=True)),
        (sf.Scale(), preprocessing.StandardScaler(with_mean=False)),
        (sf.Scale("absolute"), preprocessing.MaxAbsScaler()),
        (sf.Normalize(), preprocessing.Normalizer()),
    ):
        ours, theirs = (
            lambda e=estimator: e.fit_transform(X) for estimator in (step, peer_estimator)
        )
        yield Case(repr(step), type(peer_estimator).__name__, ours, theirs, 2, check_same_matrix)

    steps = sf.Pipeline(sf.Select("anova", k=K), sf.TfIdf(log_tf=True), sf.Normalize())
    twins = make_pipeline(feature_selection.SelectKBest(k=K), TfidfTransformer(sublinear_tf=True))
    suppress_warnings(lambda: (steps.fit(X, y), twins.fit(X, y)))()
    row = X[:1]
    yield Case(
        "select, tf-idf and normalize one row",
        "Pipeline",
        lambda: steps.transform(row),
        lambda: twins.transform(row),
        5,
    )

    tenth = X[::10], y[::10]
    yield Case(
        "Select('chi2') on all rows",
        "ten times a tenth",
        suppress_warnings(lambda: sf.Select(k=K).fit(X, y)),
        suppress_warnings(lambda: [sf.Select(k=K).fit(*tenth) for _ in range(10)]),
        0.8,
    )


def load_amazon(part):
    with gzip.open(get_corpus_path(f"amazon.{part}.jsonl.gz"), "rt", encoding="utf-8") as lines:
        reviews = [json.loads(line) for line in lines]
    return [review["text"] for review in reviews], [review["label"] for review in reviews]


def print_accuracy():
    usual = sf.TfIdf(log_tf=True), sf.Normalize()
    trials = [
        (sf.Normalize(),),
        (sf.TfIdf(), sf.Normalize()),
        usual,
        (sf.TfIdf(log_tf=True), sf.SupervisedWeight(), sf.Normalize()),
        (sf.TfIdf(log_tf=True), sf.SupervisedWeight("bns"), sf.Normalize()),
        (sf.PruneRare(), *usual),
        (sf.Select("chi2", k=2000), *usual),
        (sf.Select("chi2", k=2000, reserve=0), *usual),
        (sf.Scale(), sf.Normalize()),
    ]
    for load in (load_newsgroups, load_amazon):
        (train, labels), (test, truth) = load("train"), load("test")
        for steps in trials:
            words = sf.Featurizer(sf.Unigram(counts=True))
            model = sf.Pipeline(words, *steps, LinearSVC(random_state=0)).fit(train, labels)
            columns = model.summary()[-1].columns
            print(f"{load.__name__:10} {model.score(test, truth):.1%} {columns:7} {steps}")


if __name__ == "__main__":
    suppress_warnings(print_accuracy)()

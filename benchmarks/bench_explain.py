"""Saving, loading and naming, beside joblib and a scikit-learn pipeline with a vocabulary."""

from collections.abc import Iterator
from functools import partial

import joblib
import numpy as np
from harness import Case, get_temporary_directory, load_newsgroups
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import make_pipeline

import sparsefeat as sf


def find_top_by_vocabulary(model, k=10):
    names = model[0].get_feature_names_out()
    return [names[np.argpartition(-weights, k)[:k]] for weights in model[-1].coef_]


def explain_by_vocabulary(model, names, texts):
    matrix = model[:-1].transform(texts)
    explanations = []
    for row, best in zip(matrix, model[-1].decision_function(matrix).argmax(axis=1), strict=True):
        amounts = row.data * model[-1].coef_[best, row.indices]
        order = np.argsort(-np.abs(amounts))
        explanations.append(
            list(zip(names[row.indices[order]], amounts[order].tolist(), strict=True))
        )
    return explanations


def list_cases() -> Iterator[Case]:
    texts, labels = load_newsgroups()
    featurizer = sf.Featurizer(sf.Unigram(counts=True))
    ours = sf.Pipeline(featurizer, sf.TfIdf(), sf.Normalize(), sf.JointClassifier())
    theirs = make_pipeline(CountVectorizer(), TfidfTransformer(), SGDClassifier(random_state=0))
    ours, theirs = ours.fit(texts, labels), theirs.fit(texts, labels)
    our_file, their_file = (
        get_temporary_directory() / "news.model",
        get_temporary_directory() / "news.joblib",
    )
    save, dump = partial(ours.save, our_file), partial(joblib.dump, theirs, their_file)
    save(), dump()
    yield Case("save a model, 20 Newsgroups", "joblib.dump", save, dump)
    yield Case(
        "load a model and predict one post",
        "joblib.load",
        lambda: sf.load(our_file).predict(texts[:1]),
        lambda: joblib.load(their_file).predict(texts[:1]),
        check=np.testing.assert_array_equal,
    )
    # The peer paid for its vocabulary in fit; ours reads the training posts again here.
    explainer, names = sf.Explainer(ours), theirs[0].get_feature_names_out()
    yield Case(
        "name 10 top features a class, from the posts",
        "a kept vocabulary",
        partial(explainer.top_features, texts),
        partial(find_top_by_vocabulary, theirs),
    )
    for count in (1, 500):
        yield Case(
            f"contributions by name, {count} post{'s' * (count > 1)}",
            "a kept vocabulary",
            partial(explainer.contributions, texts[:count]),
            partial(explain_by_vocabulary, theirs, names, texts[:count]),
        )

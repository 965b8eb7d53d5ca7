"""Classifying and then learning one message at a time, beside scikit-learn's `partial_fit`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Case
from online import classify_then_learn, load_sms, load_spamassassin
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDClassifier

import sparsefeat as sf


def run_ours(texts, is_spam):
    featurizer = sf.Featurizer(sf.Unigram() + 0.5 * sf.Bigram())
    model = sf.Pipeline(featurizer, sf.TfIdf(), sf.Normalize(), sf.JointClassifier())
    return classify_then_learn(model, texts, is_spam) > 0.5


def run_scikit_learn(texts, is_spam):
    vectorizer = HashingVectorizer(ngram_range=(1, 2), binary=True)
    model, predictions = SGDClassifier(penalty=None, learning_rate="pa1", eta0=1.0), []
    for text, label in zip(texts, is_spam, strict=True):
        row = vectorizer.transform([text])
        predictions.append(bool(predictions) and model.predict(row)[0])
        model.partial_fit(row, [label], classes=[False, True])
    return np.array(predictions)


def check_errors(is_spam, ours, peer):
    assert np.count_nonzero(ours != is_spam) <= 1.1 * np.count_nonzero(peer != is_spam)


def list_cases() -> Iterator[Case]:
    mails, is_spam = load_spamassassin()
    messages = load_sms()
    streams = {
        "SpamAssassin mails": ([f"{mail['subject']}\n{mail['body']}" for mail in mails], is_spam),
        "SMS": ([row["text"] for row in messages], [row["label"] == "spam" for row in messages]),
    }
    for name, stream in streams.items():
        yield Case(
            f"classify, then learn, each of {len(stream[0]):,} {name}",
            "HashingVectorizer and SGDClassifier",
            partial(run_ours, *stream),
            partial(run_scikit_learn, *stream),
            target=10,
            check=partial(check_errors, stream[1]),
            repeats=1,
        )

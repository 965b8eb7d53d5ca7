"""Somebody else's spam filter as a feature, through thermometer and log features.

Needs the enron-spam files in the directory that SPARSEFEAT_CORPORA names. The black box is naive
Bayes trained on the first inbox. The five other users have labelled only 100 mails between them.
"""

import math
import os
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

import sparsefeat as sf

directory = Path(os.environ["SPARSEFEAT_CORPORA"])
train, test = (
    sf.read(directory / f"enron-spam.{part}.jsonl.gz").table().to_pylist()
    for part in ("train", "test")
)
vendor = train[0]["user"]
seen = {"ham": Counter(), "spam": Counter()}
for mail in train:
    if mail["user"] == vendor:
        seen[mail["label"]].update(set(mail["text"].split()))
ham_total, spam_total = (words.total() for words in seen.values())
evidence = {
    word: math.log((seen["spam"][word] + 0.5) / spam_total * ham_total / (seen["ham"][word] + 0.5))
    for word in seen["ham"] | seen["spam"]
}


@cache
def score_spam(text):
    known = [evidence[word] for word in set(text.split()) if word in evidence]
    return 1 / (1 + math.exp(-2 * math.fsum(known) / len(known))) if known else None


train, test = ([mail for mail in part if mail["user"] != vendor] for part in (train, test))
test = test[::2]
truth = np.array([mail["label"] for mail in test])
alone = np.mean([(score_spam(mail["text"]) or 0) > 0.5 for mail in test] == (truth == "spam"))
print(f"{'the black box above 0.5 (baseline)':36}{100 * alone:5.1f}%")

words = sf.Unigram(counts=True)
thermometer = sf.Thermometer(score_spam, [0.2, 0.4, 0.6, 0.8])
for name, template in {
    "words (baseline)": words,
    "words + thermometer": words + thermometer,
    "words + 0.25 * thermometer": words + 0.25 * thermometer,
    "words + log": words + sf.LogScore(score_spam),
}.items():
    accuracies = []
    for seed in range(5):
        few = np.random.default_rng(seed).choice(train, 100, replace=False).tolist()
        model = sf.Pipeline(
            sf.Featurizer(template), sf.TfIdf(log_tf=True), sf.Normalize(), sf.JointClassifier()
        ).fit(few, [mail["label"] for mail in few])
        accuracies.append(model.score(test, truth))
    print(f"{name:36}{100 * np.mean(accuracies):5.1f}%")

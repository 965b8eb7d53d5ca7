"""Accuracy against the number of words kept on 20 Newsgroups, for each score of Select.

Needs 20newsgroups.tar.xz in the directory that SPARSEFEAT_CORPORA names.
"""

import os
import warnings
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

import sparsefeat as sf

SCORES = ["chi2", "information_gain", "bns", "anova", "correlation", "training_error"]
KEPT = [100, 1000, 10_000]

# A hundred words leave many posts without any, which is part of what this measures.
warnings.filterwarnings("ignore", "Select leaves", sf.SparsefeatWarning)

posts = sf.read(Path(os.environ["SPARSEFEAT_CORPORA"], "20newsgroups.tar.xz")).table()
# A label is the post's directory, such as train/sci.space.
groups = np.array([label.rpartition("/")[2] for label in posts["label"].to_pylist()])
trains = pc.match_substring(posts["id"], "train/").to_numpy()
X = sf.Featurizer(sf.Unigram("subject", counts=True) + sf.Unigram("body", counts=True)).transform(
    posts
)
train, test = (X[trains], groups[trains]), (X[~trains], groups[~trains])


def measure_accuracy(select):
    steps = select, sf.TfIdf(log_tf=True), sf.Normalize(), sf.JointClassifier(calibrate=False)
    return 100 * sf.Pipeline(*steps).fit(*train).score(*test)


word_count = np.unique(train[0].indices).size
print(f"Test accuracy in %. All {word_count:,} words: {measure_accuracy(None):.1f}")
print(f"{'words kept':18}" + "".join(f"{k:8,}" for k in KEPT))
for score in SCORES:
    print(f"{score:18}" + "".join(f"{measure_accuracy(sf.Select(score, k=k)):8.1f}" for k in KEPT))

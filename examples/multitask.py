"""One model for everybody, one for each user, or shared weights plus a copy for each user.

Needs the Enron and Amazon files in the directory that SPARSEFEAT_CORPORA names. The users are six
inboxes, and five product domains.
"""

import gzip
import json
import os
from pathlib import Path

import sparsefeat as sf

words = sf.Unigram(counts=True) + 0.5 * sf.Bigram(counts=True)


def load_corpus(name):
    with gzip.open(Path(os.environ["SPARSEFEAT_CORPORA"], f"{name}.jsonl.gz")) as lines:
        return [json.loads(line) for line in lines]


def count_correct(template, train, test):
    model = sf.Pipeline(
        sf.Featurizer(template, n_features=2**22),
        sf.TfIdf(log_tf=True),
        sf.Normalize(),
        sf.JointClassifier(calibrate=False),
    ).fit(train, [row["label"] for row in train])
    return (model.predict(test) == [row["label"] for row in test]).sum()


def select_user_rows(user, rows):
    return [row for row in rows if row["user"] == user]


print(f"{'accuracy, %':12}{'pooled (baseline)':>19}{'per user':>11}{'multitask':>11}")
for corpus in ("enron-spam", "amazon"):
    train, test = load_corpus(f"{corpus}.train"), load_corpus(f"{corpus}.test")
    users = {row["user"] for row in train}
    right = (
        count_correct(words, train, test),
        sum(
            count_correct(words, select_user_rows(user, train), select_user_rows(user, test))
            for user in users
        ),
        count_correct(sf.Multitask(words, by="user", weight=0.5), train, test),
    )
    print("{:12}{:19.1f}{:11.1f}{:11.1f}".format(corpus, *(100 * n / len(test) for n in right)))

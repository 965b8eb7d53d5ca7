"""A flat and a hierarchical classifier on 20 Newsgroups, with few posts and with all of them.

Needs 20newsgroups.tar.xz in the directory that SPARSEFEAT_CORPORA names. The hierarchy is read from
the groups' names, such as comp.sys.mac.hardware.
"""

import os
import tarfile
from pathlib import Path

import numpy as np

import sparsefeat as sf

posts = {"train": ([], []), "test": ([], [])}
with tarfile.open(Path(os.environ["SPARSEFEAT_CORPORA"], "20newsgroups.tar.xz")) as archive:
    for member in archive:
        if member.isfile():
            *_, part, group, _ = member.name.split("/")
            posts[part][0].append(archive.extractfile(member).read().decode("latin-1"))
            posts[part][1].append(group)
(texts, groups), (test_texts, test_groups) = posts.values()

words = sf.Unigram(counts=True)
templates = {
    "flat (baseline)": sf.ClassConjoined(words),
    "ancestors at 1": sf.HierarchicalClass(words),
    "ancestors at 0.5": sf.HierarchicalClass(words, sf.Hierarchy(weights=0.5)),
    "ancestors at 0.25": sf.HierarchicalClass(words, sf.Hierarchy(weights=0.25)),
}
test_tops = np.strings.partition(np.array(test_groups), ".")[0]
shuffled = np.random.default_rng(0).permutation(len(texts))
print(f"{'posts':>6}  {'accuracy, %':20}{'group':>6}{'top level':>11}")
for count in (200, len(texts)):
    rows = shuffled[:count]
    for name, template in templates.items():
        model = sf.Pipeline(
            sf.Featurizer(template),
            sf.TfIdf(log_tf=True),
            sf.Normalize(),
            sf.JointClassifier(calibrate=False),
        ).fit([texts[row] for row in rows], [groups[row] for row in rows])
        predicted = model.predict(test_texts)
        right = np.mean(predicted == test_groups)
        top_right = np.mean(np.strings.partition(predicted, ".")[0] == test_tops)
        print(f"{count:6}  {name:20}{100 * right:6.1f}{100 * top_right:11.1f}")

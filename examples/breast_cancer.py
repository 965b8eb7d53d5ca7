"""Patients with the same record and different outcomes, and which attributes a model needs.

Needs breast-cancer.csv (Zwitter and Soklic, UCI) in the directory that SPARSEFEAT_CORPORA names.
"""

import os
from pathlib import Path

import numpy as np
from sklearn.model_selection import RepeatedStratifiedKFold

import sparsefeat as sf

table = sf.read(Path(os.environ["SPARSEFEAT_CORPORA"], "breast-cancer.csv")).table()
labels = np.array(table["event"].to_pylist())
template = sum(map(sf.Category, table.drop_columns(["id", "event"]).column_names))

conflicts = sf.DropConflicts("none")
sf.Pipeline(sf.Featurizer(template), conflicts).fit(table, labels)
n_rows, n_groups = len(conflicts.dropped_rows_), len(conflicts.sizes_)
print(f"{n_rows} of {len(table)} rows conflict, in {n_groups} groups")
print(f"    row {conflicts.dropped_rows_[0]}: {conflicts.reasons_[0]}")

steps = {
    "every row (baseline)": None,
    "DropConflicts()": sf.DropConflicts(),
    "DropConflicts('none')": sf.DropConflicts("none"),
    "Ablation()": sf.Ablation(),
}
folds = list(RepeatedStratifiedKFold(n_repeats=3, random_state=0).split(labels, labels))
print(f"Accuracy in %, over 3 x 5 folds:\n    {'majority guess':24}", end="")
print(f"{100 * np.unique_counts(labels).counts.max() / len(labels):.1f}")
for name, step in steps.items():
    model = sf.Pipeline(sf.Featurizer(template), step, sf.JointClassifier(calibrate=False))
    scores = [
        model.fit(table.take(train), labels[train]).score(table.take(test), labels[test])
        for train, test in folds
    ]
    print(f"    {name:24}{100 * np.mean(scores):.1f}")
print("Ablation keeps", ", ".join(model.fit(table, labels)["ablation"].chosen_))

"""Telling two leukemias apart from 7,129 genes of 38 patients, and naming the genes that do it.

Needs leukemia.train.csv.gz and leukemia.test.csv.gz (Golub et al. 1999) in the directory that
SPARSEFEAT_CORPORA names.
"""

import os
from pathlib import Path

import numpy as np

import sparsefeat as sf


def load_patients(part):
    table = sf.read(Path(os.environ["SPARSEFEAT_CORPORA"], f"leukemia.{part}.csv.gz")).table()
    return table.drop_columns(["id", "label"]), np.array(table["label"].to_pylist())


genes, labels = load_patients("train")
test_genes, test_labels = load_patients("test")
selections = {
    "all genes (baseline)": [],
    "best gene by training error": [sf.Select("training_error", k=1)],
    "50 by correlation": [sf.Select("correlation", k=50)],
    "false discovery rate 0.01": [sf.Select("anova", fdr=0.01)],
    "50, then forward search": [sf.Select("correlation", k=50), sf.ForwardSearch()],
    "L1 penalty": [sf.L1Select()],
}
print(f"{'selection':30}{'genes':>6}{f'errors of {len(test_labels)}':>14}")
for name, steps in selections.items():
    model = sf.Pipeline(*steps, sf.Center(), sf.Scale(), sf.JointClassifier()).fit(genes, labels)
    errors = np.count_nonzero(model.predict(test_genes) != test_labels)
    kept = model.get_feature_names_out()
    heaviest = kept[np.argsort(-abs(model[-1].coef_[0]))[:3]]
    print(f"{name:30}{len(kept):6}{errors:14}  {', '.join(heaviest)}")

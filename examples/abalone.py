"""Predicting an abalone's age from its measurements, with and without its outliers.

Needs abalone.csv (Nash et al., UCI) in the directory that SPARSEFEAT_CORPORA names. By custom its
first 3,133 rows train. Filters drop no test row.
"""

import os
from pathlib import Path

import numpy as np

import sparsefeat as sf

MEASUREMENTS = ["length", "diameter", "height", "whole", "meat", "gut", "shell"]

path = Path(os.environ["SPARSEFEAT_CORPORA"], "abalone.csv")
table = sf.read(path, names=["sex", *MEASUREMENTS, "rings"]).table()
train, test = table[:3133], table[3133:]
template = sf.Category("sex") + sum(map(sf.Numeric, MEASUREMENTS))

filters = {
    "no filter (baseline)": None,
    "DropInvalid": sf.DropInvalid({"height": (0.001, 0.6)}),
    "DropExtremes": sf.DropExtremes(),
    "DropIsolated": sf.DropIsolated(),
    "DropUnlikely, features": sf.DropUnlikely(of="features"),
    "DropUnlikely, target": sf.DropUnlikely(),
}
for name, row_filter in filters.items():
    model = sf.Pipeline(sf.Featurizer(template), row_filter, sf.Scale(), sf.RidgeRegressor())
    model.fit(train, train["rings"])
    error = np.sqrt(np.mean((model.predict(test) - test["rings"].to_numpy()) ** 2))
    print(f"{name}: {len(model.dropped_rows_)} dropped, test error {error:.3f} rings (RMS)")
    for at, row in enumerate(model.dropped_rows_[:2]):
        print(f"    row {row}: {row_filter.reasons_[at]}")

"""Tell true sentence pairs from shuffled ones by crossing the words of two languages.

Needs multi30k.en.gz and multi30k.de.gz in the directory that SPARSEFEAT_CORPORA names. Words alone
cannot do it, since every sentence occurs once in a true pair and once in a shuffled one.
"""

import gzip
import os
from pathlib import Path

import numpy as np

import sparsefeat as sf

directory = Path(os.environ["SPARSEFEAT_CORPORA"])
english, german = (
    gzip.decompress((directory / f"multi30k.{language}.gz").read_bytes())
    .decode()
    .split("\n")[:29_000]
    for language in ("en", "de")
)
order = np.random.default_rng(0).permutation(len(english))


def make_pairs(rows):
    """Each English sentence with its translation, and with that of another of these rows."""
    records = {
        "en": [english[row] for row in rows] * 2,
        "de": [german[row] for row in [*rows, *np.roll(rows, 1)]],
    }
    return records, ["true"] * len(rows) + ["shuffled"] * len(rows)


test, train = make_pairs(order[:4000]), make_pairs(order[4000:])
for name, template in {
    "en + de (baseline)": sf.Unigram("en") + sf.Unigram("de"),
    "en * de": sf.Unigram("en") * sf.Unigram("de"),
}.items():
    featurizer = sf.Featurizer(template, n_features=2**24)
    model = sf.Pipeline(featurizer, sf.TfIdf(), sf.Normalize(), sf.JointClassifier(calibrate=False))
    print(f"{name:20}{100 * model.fit(*train).score(*test):5.1f}%")

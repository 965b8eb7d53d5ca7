"""Small models that together hold every type a file can hold, and the data to fit them on."""

import json
import warnings
import zipfile

import numpy as np
from release.observers import FIRST_RELEASE
from release.plugins import count_characters, count_letters, extract_suffixes

import sparsefeat as sf
from sparsefeat.storage.types import ESTIMATORS, get_stored_class
from sparsefeat.templates.classes import Class
from sparsefeat.templates.multitask import User

VERSION_1 = FIRST_RELEASE / "models"
CLASSES = ["ham/work", "spam/ads", "spam/fraud"]
WORDS = [
    "minutes",
    "agenda",
    "budget",
    "quarter",
    "cheapest",
    "bargain",
    "discount",
    "offering",
    "urgent",
    "prince",
    "wired",
]
LABELS = [CLASSES[row % 3] for row in range(36)]
NUMERIC_TARGETS = [row % 3 + row / 50 for row in range(36)]
RECORDS = [
    {
        "text": " ".join(WORDS[(4 * (row % 3) + row * n % 5) % 11] for n in (1, 2, 4, 5)),
        "user": ["annabel", "bertram"][row % 2],
        "shop": ["harbour", "airport", "station", None][row % 4],
        "size": None if row % 7 == 0 else row % 3 + row % 5 / 4,
        "score": (1 + row % 3 * 3 + row % 2) / 10,
        "created": f"{row % 28 + 1}/{row % 3 + 1}/2024 {row % 5}:30",
        "attributes": {"color": WORDS[row % 4], "weight": row % 3 + 0.5},
        "embedding": [row % 3, row % 5 / 2, -1],
        "frames": [[row % 3, row % 2], [row % 5, 1]],
    }
    for row in range(36)
]
# A duplicate with another label and an impossible score, for the row filters to report.
RECORDS[35], RECORDS[32], RECORDS[1]["score"] = RECORDS[0], RECORDS[0], 70.0


def _build_models():
    words, numbers = sf.Unigram(counts=True), sf.Numeric("size") + sf.LogScore("score")
    tree = sf.Hierarchy({"ham": CLASSES[:1], "spam": CLASSES[1:]}, weights=0.5)
    traits = sf.ClassFeatures({CLASSES[0]: [], CLASSES[1]: "money", CLASSES[2]: {"money": 0.5}})
    every_text = words + 0.5 * sf.Bigram() + sf.NGram(n=(3, 4)) + sf.SkipGram() + sf.CharNGram(n=2)
    tokenizer = sf.Tokenizer(punctuation=True, stop_words=["the"])
    joint = (
        sf.HierarchicalClass(words, tree) + sf.ClassConjoined(sf.Category("shop")) + Class()
        + sf.Thermometer("score", [0.3, 0.6]) * sf.ClassIs("spam") + words * traits
    )  # fmt: skip
    learned = (
        sf.Thermometer("size", quantiles=3) + sf.VQ("frames", 3, n=(1, 2))
        + sf.VQ(["size", "score"], codebook=[[0, 0], [2, 1]]) + User() + numbers
    )  # fmt: skip
    plugins = extract_suffixes(length=3) + sf.Thermometer(count_characters(), [28])
    plugins += sf.VQ(count_letters(), 2)
    small = {"development": 0.4, "estimator": sf.JointClassifier(calibrate=False)}
    yield "text", sf.Pipeline(
        sf.Featurizer(sf.Multitask(every_text, weight=0.5), 2**10, tokenizer=tokenizer),
        sf.PruneRare(), sf.Select("chi2", k=60), None, sf.TfIdf(log_tf=True),
        sf.SupervisedWeight(), sf.Normalize("l1"), sf.JointClassifier(class_weight={CLASSES[0]: 2}),
    )  # fmt: skip
    yield "joint", sf.Pipeline(sf.Featurizer(joint, None), sf.JointClassifier())
    yield "plugins", sf.Pipeline(sf.Featurizer(plugins), sf.JointClassifier(hierarchy=tree))
    yield "regression", sf.Pipeline(
        sf.Featurizer(learned, dtype=np.float64), sf.PruneLowVariance(), sf.Center(on="all"),
        sf.Scale(on=numbers), sf.RidgeRegressor(),
    )  # fmt: skip
    yield "filters", sf.Pipeline(
        sf.Featurizer(words + sf.Numeric("score") + sf.Category("shop")), sf.DropConflicts(),
        sf.DropInvalid({"score": (0, 1)}), sf.DropExtremes(), sf.DropIsolated(), sf.DropUnlikely(),
        sf.JointClassifier(),
    )  # fmt: skip
    yield "searches", sf.Pipeline(
        sf.Featurizer(words + sf.Category("shop") + numbers), sf.Ablation(**small),
        sf.BackwardSearch(**small), sf.ForwardSearch(**small), sf.L1Select(k=1),
    )  # fmt: skip
    yield "one-vs-all", sf.Pipeline(
        sf.Featurizer(words * User()), sf.Center(), sf.OneVsAllClassifier(),
    )  # fmt: skip
    yield "bm25", sf.Pipeline(sf.Featurizer(words + numbers), sf.BM25(1.5, 0.5))
    cells = sf.DateParts("created") + sf.KeyValue("attributes") + sf.Vector("embedding")
    yield "cells", sf.Pipeline(sf.Featurizer(cells), sf.Scale(), sf.JointClassifier())
    yield "named", sf.Featurizer(words + sf.Category("shop"), None, signed=True, keep_names=True)
    yield "vectorizer", sf.Pipeline(sf.HashingVectorizer(n_features=32), sf.JointClassifier())
    counts = sf.CountVectorizer(ngram_range=(1, 2), min_df=2, stop_words=["wired"])
    yield "vectorizer-count", sf.Pipeline(counts, sf.JointClassifier())
    yield (
        "vectorizer-tfidf",
        sf.Pipeline(sf.TfidfVectorizer(sublinear_tf=True), sf.JointClassifier()),
    )
    yield "mapping-dict", sf.Pipeline(sf.DictVectorizer(separator=":"), sf.JointClassifier())
    yield "mapping-hasher", sf.Pipeline(sf.FeatureHasher(32), sf.JointClassifier())
    for name in (name for name in ESTIMATORS if name.startswith("sklearn.")):
        yield name, sf.Pipeline(sf.Featurizer(words, 8), get_stored_class(name)())


def unfitted():
    return dict(_build_models())


def records_for(name, records=RECORDS):
    if name.startswith("mapping"):
        return [{key: record[key] for key in ("text", "user", "score")} for record in records]
    return [record["text"] for record in records] if name.startswith("vectorizer") else records


def fit(name, model):
    from sklearn.base import is_regressor

    labels = NUMERIC_TARGETS if is_regressor(model) else LABELS
    if name == "one-vs-all":
        # Classes that belong to users have sparse weights.
        labels = [
            f"{label}/{record['user'][0]}" for record, label in zip(RECORDS, LABELS, strict=True)
        ]
    with warnings.catch_warnings(action="ignore"):
        return model.fit(records_for(name), labels)


def read_members(path):
    """Return a file's document and arrays, as any program could."""
    with zipfile.ZipFile(path) as archive:
        document = json.loads(archive.read("model.json"))
        count = len(archive.namelist()) - 1
        return document, [np.load(archive.open(f"{number}.npy")) for number in range(count)]


def write_members(path, document, arrays, compression=zipfile.ZIP_STORED):
    """Write a file with valid checksums, as an edit with a zip tool would."""
    with zipfile.ZipFile(path, "w", compression) as archive:
        archive.writestr("model.json", document if type(document) is str else json.dumps(document))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w") as member:
                member.write(array) if type(array) is bytes else np.save(member, array)
    return path

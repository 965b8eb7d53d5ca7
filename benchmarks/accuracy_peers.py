"""One peer's training script, which `accuracy.py` runs as a process. It does not import sparsefeat.

Usage: python accuracy_peers.py PEER TRAIN.jsonl TEST.jsonl OUTPUT_DIRECTORY

It writes the model and `result.json`, which has the time at which the model was saved, the seconds
to featurize and fit, and each test row's labels with their probabilities or scores, best first.
"""

import json
import pickle
import re
import sys
import time
from pathlib import Path

import numpy as np

# Each Han character is a token, since these scripts have no spaces.
TOKEN_PATTERN = r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]{2,}"
TOP_LABEL_COUNT = 20
# About the number of rows that fit into 1 MB, at fastText's default dimension.
QUANTIZED_ROW_COUNT = 13_000
LOGISTIC_PENALTIES = (1, 0.1, 0.01, 0.001)


def build_vectorizer(features, **options):
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_union

    def build_part(**part_options):
        return TfidfVectorizer(sublinear_tf=True, **part_options, **options)

    if features == "characters":
        return build_part(analyzer="char_wb", ngram_range=(1, 3))
    ngram_range = (1, 1 if features == "unigrams" else 2)
    words = build_part(token_pattern=TOKEN_PATTERN, ngram_range=ngram_range)
    if features == "words+characters":
        return make_union(words, build_part(analyzer="char_wb", ngram_range=(2, 5)))
    return words


def get_column(rows, name):
    return [row[name] for row in rows]


def get_single_labels(rows):
    return np.array([row["labels"][0] for row in rows])


def rank_labels(classes, scores):
    order = np.argsort(-scores, axis=1, kind="stable")
    return [
        [(str(classes[k]), float(row[k])) for k in top]
        for row, top in zip(scores, order, strict=True)
    ]


def save_pickle(model, directory):
    (directory / "model.pickle").write_bytes(pickle.dumps(model))


def fit_linear_svc(rows, features, directory):
    """Fit one model for each value of `user`, which is None unless classes belong to users."""
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    models = {}
    for user in set(get_column(rows, "user")):
        subset = [row for row in rows if row["user"] == user]
        model = make_pipeline(build_vectorizer(features), LinearSVC(random_state=0))
        models[user] = model.fit(get_column(subset, "text"), get_single_labels(subset))

    def predict(test_rows):
        labels = np.empty(len(test_rows), object)
        for user, model in models.items():
            indices = [i for i, row in enumerate(test_rows) if row["user"] == user]
            labels[indices] = model.predict([test_rows[i]["text"] for i in indices])
        return [[(str(label), 1.0)] for label in labels]

    return predict, lambda: save_pickle(models, directory)


def fit_logistic_regression(rows, features, directory):
    """Choose the penalty by the log loss on every fifth training row, and fit on all rows."""
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    if features == "table":
        columns = (OneHotEncoder(), [0]), (StandardScaler(), slice(1, None))
        vectorizer, field = make_column_transformer(*columns), "cells"
    else:
        vectorizer, field = build_vectorizer(features, min_df=2), "text"
    X, y = (
        vectorizer.fit_transform(np.array(get_column(rows, field), object)),
        get_single_labels(rows),
    )
    is_held_out = np.random.default_rng(0).permutation(y.size) % 5 == 0
    model, losses = LogisticRegression(warm_start=True), []
    for alpha in LOGISTIC_PENALTIES:
        model.set_params(alpha=alpha).fit(X[~is_held_out], y[~is_held_out])
        is_label = model.classes_ == y[is_held_out, None]
        losses.append(-np.log(model.predict_proba(X[is_held_out])[is_label] + 1e-15).mean())
        if losses[-1] > min(losses):
            break
    model = LogisticRegression(alpha=LOGISTIC_PENALTIES[np.argmin(losses)], max_iter=200).fit(X, y)

    def predict(test_rows):
        X = vectorizer.transform(np.array(get_column(test_rows, field), object))
        return rank_labels(model.classes_, model.predict_proba(X))

    return predict, lambda: save_pickle((vectorizer, model), directory)


def encode_label_sets(rows):
    classes = sorted({label for row in rows for label in row["labels"]})
    codes = {label: code for code, label in enumerate(classes)}
    return classes, [[codes[label] for label in row["labels"]] for row in rows]


def fit_one_vs_rest(rows, features, directory):
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MultiLabelBinarizer
    from sklearn.svm import LinearSVC

    binarizer = MultiLabelBinarizer()
    model = make_pipeline(build_vectorizer(features), OneVsRestClassifier(LinearSVC()))
    model.fit(get_column(rows, "text"), binarizer.fit_transform(get_column(rows, "labels")))

    def predict(test_rows):
        # The offset puts the decision boundary at 0.5, like the other peers'.
        scores = model.decision_function(get_column(test_rows, "text")) + 0.5
        return [ranked[:TOP_LABEL_COUNT] for ranked in rank_labels(binarizer.classes_, scores)]

    return predict, lambda: save_pickle(model, directory)


def fit_napkinxc(rows, features, directory):
    from napkinxc.models import PLT
    from scipy.sparse import csr_matrix

    vectorizer = build_vectorizer(features, dtype=np.float32)
    classes, label_sets = encode_label_sets(rows)
    model = PLT(str(directory / "model"), threads=1)
    model.fit(csr_matrix(vectorizer.fit_transform(get_column(rows, "text"))), label_sets)

    def predict(test_rows):
        X = csr_matrix(vectorizer.transform(get_column(test_rows, "text")))
        ranked = model.predict_proba(X, top_k=TOP_LABEL_COUNT)
        return [[(classes[code], float(p)) for code, p in pairs] for pairs in ranked]

    # `fit` has written the rest of the model.
    return predict, lambda: save_pickle(vectorizer, directory)


def fit_omikuji(rows, features, directory):
    import omikuji

    def iter_features(X):
        for start, stop in zip(X.indptr, X.indptr[1:], strict=False):
            yield sorted(
                zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True)
            )

    vectorizer = build_vectorizer(features)
    classes, label_sets = encode_label_sets(rows)
    X = vectorizer.fit_transform(get_column(rows, "text"))
    # Omikuji trains only from a file.
    with (directory / "train.txt").open("w") as file:
        print(*X.shape, len(classes), file=file)
        for codes, pairs in zip(label_sets, iter_features(X), strict=True):
            print(",".join(map(str, codes)), *(f"{c}:{v:.5f}" for c, v in pairs), file=file)
    model = omikuji.Model.train_on_data(str(directory / "train.txt"), n_threads=1)

    def predict(test_rows):
        X = vectorizer.transform(get_column(test_rows, "text"))
        ranked = (model.predict(pairs, top_k=TOP_LABEL_COUNT) for pairs in iter_features(X))
        return [[(classes[code], float(p)) for code, p in pairs] for pairs in ranked]

    return predict, lambda: (
        model.save(str(directory / "model")),
        save_pickle(vectorizer, directory),
    )


def fit_fasttext(rows, variant, directory):
    import fasttext

    def format_text(row):
        return " ".join(re.findall(r"\w+|[^\w\s]", row["text"].lower()))

    classes, label_sets = encode_label_sets(rows)
    path = directory / "train.txt"
    with path.open("w", encoding="utf-8") as file:
        for index in np.random.default_rng(0).permutation(len(rows)):
            labels = (f"__label__{code}" for code in label_sets[index])
            print(*labels, format_text(rows[index]), file=file)
    options = {"loss": "ova", "dim": 50, "bucket": 200_000} if variant == "ova" else {}
    model = fasttext.train_supervised(
        str(path), epoch=25, lr=0.5, wordNgrams=2, thread=1, verbose=0, **options
    )
    if variant == "quantize":
        model.quantize(str(path), cutoff=QUANTIZED_ROW_COUNT, retrain=True, qnorm=True, thread=1)

    def predict(test_rows):
        ranked = zip(
            *model.predict(list(map(format_text, test_rows)), TOP_LABEL_COUNT), strict=True
        )
        return [
            [(classes[int(name[9:])], float(p)) for name, p in zip(*pair, strict=True)]
            for pair in ranked
        ]

    return predict, lambda: model.save_model(str(directory / "model.bin"))


# Each takes the rows, a variant and a directory, and returns functions that predict and save.
PEERS = {
    "LinearSVC": fit_linear_svc,
    "LogisticRegression": fit_logistic_regression,
    "OneVsRestClassifier": fit_one_vs_rest,
    "napkinXC": fit_napkinxc,
    "Omikuji": fit_omikuji,
    "fastText": fit_fasttext,
}
PEER_MODULES = {"napkinXC": "napkinxc.models", "Omikuji": "omikuji", "fastText": "fasttext"}


def read_rows(path):
    with open(path, encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def main(peer, train_path, test_path, output_directory):
    name, _, variant = peer.partition(" ")
    directory, rows = Path(output_directory), read_rows(train_path)
    # Imports count toward the process's time, but not toward the fit's.
    __import__(PEER_MODULES.get(name, "sklearn.svm"))
    if name != "fastText":
        build_vectorizer("words")
    start = time.perf_counter()
    predict, save = PEERS[name](rows, variant, directory)
    fit_seconds = time.perf_counter() - start
    save()
    result = {"saved_at": time.time(), "fit_seconds": fit_seconds}
    files = [path for top in directory.glob("model*") for path in (top, *top.rglob("*"))]
    result["bytes"] = sum(path.stat().st_size for path in files if path.is_file())
    result["predictions"] = predict(read_rows(test_path))
    (directory / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])

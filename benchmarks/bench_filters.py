"""Row filters and searches beside the usual way to do each job.

Run as a script, it prints how many flipped labels DropUnlikely finds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from harness import Case, get_corpus_path, load_newsgroups
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestNeighbors

import sparsefeat as sf


def find_conflicts_by_dict(X, y):
    groups = defaultdict(list)
    for row, (start, stop) in enumerate(
        zip(X.indptr.tolist(), X.indptr[1:].tolist(), strict=False)
    ):
        if start < stop:
            groups[X.indices[start:stop].tobytes(), X.data[start:stop].tobytes()].append(row)
    dropped = []
    for rows in (rows for rows in groups.values() if len(rows) > 1):
        (label, votes), *others = Counter(y[rows].tolist()).most_common(2)
        dropped += [row for row in rows if y[row] != label or (others and others[0][1] == votes)]
    return sorted(dropped)


def find_isolated_by_neighbors(X, distance, metric):
    nearest = NearestNeighbors(n_neighbors=1, metric=metric).fit(X).kneighbors()[0]
    return np.flatnonzero(nearest > distance)


def list_cases() -> Iterator[Case]:
    same = np.testing.assert_array_equal
    rng = np.random.default_rng(0)
    texts, groups = load_newsgroups()
    y = np.unique(groups, return_inverse=True)[1]
    long = sf.Featurizer(sf.Unigram() + sf.Bigram()).transform(texts)
    short_texts = [line for text in texts[:6000] for line in text.splitlines()]
    short = sf.Featurizer(sf.Unigram()).transform(short_texts)
    for kind, X, labels in [
        ("posts", long, y),
        ("lines", short, rng.integers(2, size=short.shape[0])),
    ]:
        yield Case(
            f"DropConflicts, {X.shape[0]:,} {kind}",
            "a dict of row bytes",
            lambda X=X, labels=labels: sf.DropConflicts().fit(X, labels).dropped_rows_,
            lambda X=X, labels=labels: find_conflicts_by_dict(X, labels),
            check=same,
        )

    table = rng.standard_t(8, (50_000, 8))
    for kind, X, metric in [
        ("5,000 posts", long[:5000], "cosine"),
        ("50,000 x 8 table", table, "euclidean"),
    ]:
        step = sf.DropIsolated(metric=metric).fit(X)
        yield Case(
            f"DropIsolated, {kind}",
            "NearestNeighbors",
            lambda X=X, step=step: step.fit(X).dropped_rows_,
            lambda X=X, step=step: find_isolated_by_neighbors(X, step.distance_, step.metric),
            check=same,
        )

    X = table[:5000]
    target = X @ np.arange(8) + rng.normal(size=5000)
    peer = SequentialFeatureSelector(Ridge(), n_features_to_select=4, cv=KFold(5))
    yield Case(
        "ForwardSearch, 4 of 8 columns",
        "SequentialFeatureSelector",
        lambda: sf.ForwardSearch(k=4, development=KFold(5)).fit(X, target).get_support(),
        lambda: peer.fit(X, target).get_support(),
        check=same,
    )


def print_flipped_label_recall() -> None:
    table = sf.read(get_corpus_path("sms-spam.tsv"), names=["label", "text"]).table()
    spam = np.array(table["label"].to_pylist()) == "spam"
    train, test = table[:4000], table[4000:]
    print(f"{'flipped':>7}  {'filter':28}{'dropped':>8}{'of them flipped':>17}{'accuracy':>10}")
    for fraction in (0, 0.02, 0.1):
        flipped = np.random.default_rng(0).random(4000) < fraction
        for row_filter in (None, sf.DropUnlikely(), sf.DropUnlikely(fraction=0.05)):
            steps = sf.TfIdf(), sf.Normalize(), row_filter, sf.JointClassifier()
            model = sf.Pipeline(sf.Featurizer(sf.Unigram()), *steps)
            accuracy = 100 * model.fit(train, spam[:4000] ^ flipped).score(test, spam[4000:])
            gone = flipped[model.dropped_rows_]
            print(
                f"{flipped.sum():7}  {row_filter!r:28}{gone.size:8}{gone.sum():17}{accuracy:10.1f}"
            )


if __name__ == "__main__":
    print_flipped_label_recall()

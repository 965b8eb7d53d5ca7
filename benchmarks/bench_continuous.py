"""Thermometer, VQ and plugins, each beside its scikit-learn counterpart."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc
from harness import Case, load_newsgroups
from sklearn.cluster import KMeans
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

import sparsefeat as sf


@sf.plugin("bench.suffix")
def extract_suffixes(text):
    return [word[-3:] for word in text.split()]


@sf.plugin("bench.length")
def compute_lengths(text):
    return {word: len(word) for word in text.split()}


@sf.batch_plugin("bench.word")
def split_words(texts):
    return pc.utf8_split_whitespace(texts)


def list_thermometer_cases() -> Iterator[Case]:
    table = np.random.default_rng(0).lognormal(size=(1_000_000, 4))
    records = {f"x{number}": column.copy() for number, column in enumerate(table.T)}
    ours = sf.Featurizer(sum(sf.Thermometer(name, quantiles=10) for name in records))
    peer = KBinsDiscretizer(10, quantile_method="inverted_cdf", subsample=None, dtype=np.float32)

    def check_levels(levels, bins):
        # The two put a value that equals a threshold on opposite sides.
        passed = (bins.indices % 10).reshape(-1, 4).sum(axis=1)
        assert np.count_nonzero(np.diff(levels.indptr) != passed) <= 4 * 9

    work = "4 thermometers of 10 quantiles, 1M rows"
    yield Case(
        f"{work}, fit and transform", "KBinsDiscretizer",
        lambda: ours.fit_transform(records), lambda: peer.fit_transform(table), 3, check_levels,
    )  # fmt: skip
    ours.fit(records), peer.fit(table)
    yield Case(
        f"{work}, transform", "KBinsDiscretizer",
        lambda: ours.transform(records), lambda: peer.transform(table), 3, check_levels,
    )  # fmt: skip


def make_vq_case(n_rows: int, n_dimensions: int, dtype: type) -> Case:
    vectors = np.random.default_rng(0).normal(size=(n_rows, n_dimensions)).astype(dtype)
    means = KMeans(256, n_init=1, max_iter=5, random_state=0).fit(vectors[:5000])
    encoder = OneHotEncoder(dtype=np.float32).fit(np.arange(256)[:, None])
    ours = sf.Featurizer(sf.VQ("v", codebook=means.cluster_centers_))
    columns = ours.transform({"v": means.cluster_centers_}).indices

    def check_clusters(hashed, one_hot):
        # scikit-learn's shortcut for distances rounds a few near ties the other way.
        assert np.mean(hashed.indices != columns[one_hot.indices]) < 1e-4

    return Case(
        f"VQ, 256 centroids, {n_rows:,} vectors of {n_dimensions} {np.dtype(dtype)}",
        "KMeans.predict + OneHotEncoder",
        lambda: ours.transform({"v": vectors}),
        lambda: encoder.transform(means.predict(vectors)[:, None]),
        1,
        check_clusters,
    )


def make_plugin_case(work: str, template: sf.Template, function, input_type: str) -> Case:
    texts = load_newsgroups()[0]
    ours = sf.Featurizer(template)
    peer = FeatureHasher(input_type=input_type, alternate_sign=False, dtype=np.float32)

    def check_totals(mine, theirs):
        assert np.allclose(mine.sum(axis=1), np.ravel(theirs.sum(axis=1)))

    return Case(
        f"{work}, 20 Newsgroups", "the function + FeatureHasher",
        lambda: ours.transform(texts), lambda: peer.transform(map(function, texts)),
        1, check_totals,
    )  # fmt: skip


def list_cases() -> Iterator[Case]:
    yield from list_thermometer_cases()
    yield make_vq_case(500_000, 26, np.float32)
    yield make_vq_case(100_000, 128, np.float32)
    yield make_vq_case(100_000, 128, np.float64)
    yield make_plugin_case(
        "plugin of names", extract_suffixes(), extract_suffixes.function, "string"
    )
    yield make_plugin_case(
        "plugin of names and values", compute_lengths(), compute_lengths.function, "dict"
    )
    yield make_plugin_case("batch plugin", split_words(), str.split, "string")

"""Dense reference implementations of the steps, and random test matrices."""

from itertools import pairwise

import numpy as np
from scipy.stats import chi2_contingency, entropy, f_oneway, norm

from sparsefeat.data.layout import BlockInfo, Layout
from sparsefeat.data.validation import validate_matrix


def make_random_table(seed, signed=False, has_missing=False, shape=(48, 14)):
    """Counts or signed values of mixed density, with an empty row and an empty column."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 5, shape) * (rng.random(shape) < rng.uniform(0.1, 0.7, shape[1])) * 1.0
    if signed:
        X *= rng.normal(size=shape).round(1)
    if has_missing:
        X[rng.random(shape) < 0.08] = np.nan
    X[3], X[:, 2] = 0, 0
    return X


def make_random_classes(seed, n_classes, n_rows=48):
    return np.random.default_rng(seed + 100).permutation(np.arange(n_rows) ** 2 // 7 % n_classes)


def make_block_matrix(*parts, class_factor=None):
    """A Matrix with a layout, from (name, kind, weight, dense columns) for each block."""
    matrix = validate_matrix(np.column_stack([np.asarray(part[3], float) for part in parts]))
    bounds = np.cumsum([0, *(np.shape(part[3])[1] for part in parts)]).tolist()
    infos = tuple(BlockInfo(*part[:3], class_factor) for part in parts)
    matrix.layout = Layout(infos, tuple(bounds))
    return matrix


def build_presence_table(x, y):
    return np.array([[np.sum((y == c) & ((x != 0) == on)) for c in np.unique(y)] for on in (1, 0)])


def chi2(x, y):
    return chi2_contingency(build_presence_table(x, y), correction=False).statistic


def information_gain(x, y):
    table = build_presence_table(x, y)
    left = sum(row.sum() * entropy(row, base=2) for row in table) / y.size
    return entropy(table.sum(axis=0), base=2) - left


def bns(x, y):
    def quantile(values):
        return norm.ppf(np.clip(np.mean(values != 0), 0.0005, 0.9995))

    return max(abs(quantile(x[y == c]) - quantile(x[y != c])) for c in np.unique(y[x != 0]))


def anova(x, y):
    return f_oneway(*(x[y == c] for c in np.unique(y))).statistic


def correlation(x, y):
    class_means = np.array([x[y == c].mean() for c in y])
    return class_means.std() / x.std()


def _find_best_split(x, y, loss):
    splits = [loss(y[x <= low]) + loss(y[x > low]) for low, _ in pairwise(np.unique(x))]
    return loss(y) - min(splits)


def compute_error_reduction(x, y):
    return _find_best_split(
        x, y, lambda part: part.size - np.unique(part, return_counts=True)[1].max()
    )


def compute_squared_error_reduction(x, y):
    return _find_best_split(x, y, lambda part: part.var() * part.size)


def score_columns(score, X, y):
    """Score each column on its rows without a missing value; a constant one gets 0."""
    known = ~np.isnan(X)
    pairs = [(x[rows], y[rows]) for x, rows in zip(X.T, known.T, strict=True)]
    return np.array([score(x, labels) if np.ptp(x) else 0.0 for x, labels in pairs])


def center(X):
    return X - np.nanmean(X, axis=0)


def scale(X, method="variance"):
    sizes = np.nanstd(X, axis=0, ddof=1) if method == "variance" else np.nanmax(abs(X), axis=0)
    return X / np.where(sizes > 0, sizes, 1)


def normalize(X, kind="l2"):
    order = {"l2": 2, "l1": 1, "max": np.inf}[kind]
    lengths = np.linalg.norm(np.nan_to_num(X), order, axis=1, keepdims=True)
    return X / np.where(lengths > 0, lengths, 1)


def tfidf(X, log_tf=False):
    counts = np.where(X > 0, 1 + np.log(np.maximum(X, 1)), 0) if log_tf else X
    return counts * (1 + np.log((1 + len(X)) / (1 + (X != 0).sum(axis=0))))

"""DateParts, KeyValue, Vector and BM25, against pandas and scikit-learn."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from harness import Case
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import OneHotEncoder

import sparsefeat as sf

ROW_COUNT = 100_000


def check_same_count(ours: Any, theirs: Any) -> None:
    assert (ours.shape[0], ours.nnz) == (theirs.shape[0], theirs.nnz)


def encode_dates(frame: pd.DataFrame, pattern: str | None) -> Any:
    times = pd.to_datetime(frame["time"], format=pattern).dt
    return OneHotEncoder().fit_transform(np.column_stack([times.hour, times.weekday, times.month]))


def list_cases() -> Iterator[Case]:
    generator = np.random.default_rng(0)
    times = pd.Series(pd.to_datetime(generator.integers(2**30, size=ROW_COUNT), unit="s"))
    featurizer = sf.Featurizer(sf.DateParts("time"))
    for pattern in (None, "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%a, %d %b %Y %H:%M:%S"):
        frame = pd.DataFrame({"time": times.dt.strftime(pattern) if pattern else times})
        ours, peer = partial(featurizer.fit_transform, frame), partial(encode_dates, frame, pattern)
        work = f"DateParts, {pattern or 'timestamps'}"
        yield Case(work, "to_datetime + OneHotEncoder", ours, peer, 2, check_same_count)

    cells = [
        {"color": f"c{color}", "shop": f"s{shop}", "weight": weight + 0.5}
        for color, shop, weight in generator.integers(100, size=(ROW_COUNT, 3)).tolist()
    ]
    featurizer = sf.Featurizer(sf.KeyValue("cell"))
    peer = partial(DictVectorizer().fit_transform, cells)
    for name, column in (("dicts", cells), ("Arrow structs", pa.array(cells))):
        ours = partial(featurizer.transform, {"cell": column})
        yield Case(f"KeyValue, {name}", "DictVectorizer", ours, peer, 2, check_same_count)

    vectors = 1 + generator.random((ROW_COUNT, 32), np.float32)
    ours = partial(sf.Featurizer(sf.Vector("vector")).transform, {"vector": vectors})
    peer = partial(sparse.csr_array, vectors)
    yield Case("Vector, 32 components", "csr_array", ours, peer, 2, check_same_count)

    counts = sparse.random_array((ROW_COUNT, 50_000), density=1e-3, format="csr", rng=generator)
    counts.data = np.ceil(3 * counts.data)
    ours = partial(sf.BM25().fit_transform, counts)
    peer = partial(TfidfTransformer(sublinear_tf=True).fit_transform, counts)
    yield Case("BM25", "TfidfTransformer", ours, peer, 2, check_same_count)

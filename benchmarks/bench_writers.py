"""Each writer beside the usual way to write its format, on hashed 20 Newsgroups."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from harness import Case, get_temporary_directory, load_newsgroups
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import sparsefeat as sf


def check_same_svmlight(ours, theirs):
    (X, y), (their_X, their_y) = (
        load_svmlight_file(str(p), n_features=2**20) for p in (ours, theirs)
    )
    assert np.array_equal(y, their_y)
    assert abs(X - their_X).max() < 1e-7


def check_same_npz(ours, theirs):
    assert (sparse.load_npz(ours) != sparse.load_npz(theirs)).nnz == 0


def make_write_job(name, write):
    """Return a job that writes a file of that name and returns its path."""

    def job():
        write(str(get_temporary_directory() / name))
        return get_temporary_directory() / name

    return job


def write_vw_in_python(path, X, y):
    with open(path, "w") as file:
        for label, start, stop in zip(y.tolist(), X.indptr, X.indptr[1:], strict=False):
            pairs = zip(X.indices[start:stop].tolist(), X.data[start:stop].tolist(), strict=True)
            file.write(f"{label} | {' '.join([f'{j}:{value:.9g}' for j, value in pairs])}\n")


def write_parquet_with_pandas(path, X, y):
    rows = {"indices": X.indices, "values": X.data}
    columns = {name: np.split(flat, X.indptr[1:-1]) for name, flat in rows.items()}
    pd.DataFrame({"label": y, **columns}).to_parquet(path)


def list_cases() -> Iterator[Case]:
    texts, groups = load_newsgroups()
    y = np.unique(groups, return_inverse=True)[1] + 1
    counts = sf.Featurizer(sf.Unigram(counts=True), n_features=2**20).transform(texts)
    X = sf.Pipeline(sf.TfIdf(), sf.Normalize()).fit_transform(counts)

    for kind, M in {
        "counts": counts,
        "float32 tf-idf": X,
        "float64 tf-idf": X.astype(float),
    }.items():
        yield Case(
            f"Write svmlight, {kind}",
            "dump_svmlight_file",
            make_write_job("ours.svm", lambda path, M=M: sf.write(path, M, y)),
            make_write_job(
                "peer.svm", lambda path, M=M: dump_svmlight_file(M, y, path, zero_based=False)
            ),
            target=10,
            check=check_same_svmlight,
        )
    for suffix, peer_name, peer, check in [
        ("vw", "f-strings", lambda path: write_vw_in_python(path, X, y), None),
        (
            "npz",
            "save_npz, uncompressed",
            lambda path: sparse.save_npz(path, X, False),
            check_same_npz,
        ),
        ("parquet", "pandas", lambda path: write_parquet_with_pandas(path, X, y), None),
    ]:
        ours = make_write_job(f"ours.{suffix}", lambda path: sf.write(path, X, y))
        yield Case(
            f"Write {suffix}", peer_name, ours, make_write_job(f"peer.{suffix}", peer), check=check
        )

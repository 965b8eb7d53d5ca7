import pickle
import subprocess
import sys
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans

import sparsefeat as sf
from sparsefeat.data.columns import collect_columns
from sparsefeat.templates import frames
from sparsefeat.templates.batch import Batch

CODEBOOK = [[0, 0], [10, 10], [0, 10]]


def assign_clusters(template, records):
    """Each record's emitted strings."""
    spans = template.emit(Batch(collect_columns(records)))
    strings = spans.expand_to_entries(
        np.array(spans.pack_strings().decode_strings("replace"), object)
    )
    return [row.tolist() for row in np.split(strings, spans.offsets[1:-1])]


@sf.frames_plugin("test.pass_through", "v")
def pass_through(cell):
    return cell


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("rows, k, width", [(1, 1, 1), (15, 5, 3), (17, 6, 1), (200, 67, 33)])
def test_nearest_matches_exact_distances_and_ties_go_to_the_first(dtype, rows, k, width):
    random = np.random.default_rng(k)
    vectors, codebook = (random.integers(-3, 4, (n, width)).astype(dtype) for n in (rows, k))
    expected = cdist(vectors, codebook, "sqeuclidean").argmin(axis=1)
    assert assign_clusters(sf.VQ("v", codebook=codebook), {"v": vectors}) == [
        [str(c)] for c in expected
    ]


def test_fit_and_transform_agree_with_scikit_learn():
    vectors = np.random.default_rng(0).normal(size=(2000, 5))
    (fitted,) = sf.Featurizer(sf.VQ("v", k=12, seed=3)).fit({"v": vectors}).atoms_
    reference = KMeans(12, n_init=1, max_iter=100, random_state=3).fit(vectors)
    assert np.allclose(fitted.codebook, reference.cluster_centers_)
    assert assign_clusters(fitted, {"v": vectors}) == [[str(c)] for c in reference.predict(vectors)]
    assert repr(fitted) == "VQ('v', k=12, seed=3)"


def test_no_digits_are_lost_far_from_the_origin():
    codebook = np.array([[0], [1.7e9], [1.7e9 + 0.01]])
    assert assign_clusters(sf.VQ("v", codebook=codebook), {"v": codebook}) == [["0"], ["1"], ["2"]]


def test_near_ties_are_broken_identically_in_any_batch():
    random = np.random.default_rng(0)
    codebook = random.normal(size=(2, 40)).astype(np.float32)
    vectors = (codebook.mean(axis=0) + random.normal(0, 1e-7, (100, 40))).astype(np.float32)
    template = sf.VQ("v", codebook=codebook)
    together = assign_clusters(template, {"v": vectors})
    assert {row[0] for row in together} == {"0", "1"}
    assert together == [assign_clusters(template, [{"v": vector}])[0] for vector in vectors]


VECTORS = [[9, 9], None, [1, 9], [1, None]]
DENSE = np.array([[9, 9], [np.nan, np.nan], [1, 9], [1, np.nan]])


@pytest.mark.parametrize(
    "column",
    [
        VECTORS,
        DENSE,
        np.asfortranarray(DENSE, np.float32),
        list(DENSE),
        pd.Series(VECTORS),
        pl.Series(VECTORS),
        pa.array(VECTORS),
        pa.array(VECTORS, pa.list_(pa.float32(), 2)),
        pa.array([[5, 5], *VECTORS], pa.list_(pa.int8(), 2))[1:],
        pa.chunked_array([VECTORS[:1], VECTORS[1:]]),
    ],
)
@pytest.mark.parametrize("source", ["v", pass_through])
def test_every_form_of_vector(column, source):
    actual = assign_clusters(sf.VQ(source, codebook=CODEBOOK), {"v": column})
    assert actual == [["1"], ["missing"], ["2"], ["missing"]]


SEQUENCES = [None, [[9, 9], [0, 1], [8, 9]], [], None, None, [[1, 9], [None, 1]], None]


@pytest.mark.parametrize(
    "column",
    [
        SEQUENCES,
        [*SEQUENCES[:5], [[1, 9], None], None],
        pa.array([*SEQUENCES[:5], [[1, 9], None], None]),
        pa.array(SEQUENCES),
        pa.array(SEQUENCES, pa.large_list(pa.list_(pa.float32(), 2))),
        pa.array(SEQUENCES).to_pandas(),
        pl.Series(SEQUENCES),
    ],
)
@pytest.mark.parametrize("max_batch_cells", [1, 2**20])
def test_every_form_of_sequence(column, max_batch_cells, monkeypatch):
    monkeypatch.setattr(frames, "_MAX_BATCH_CELLS", max_batch_cells)
    missing = ["missing"]
    expected = [missing, ["1", "0", "1"], [], missing, missing, ["2", "missing"], missing]
    assert assign_clusters(sf.VQ("v", codebook=CODEBOOK), {"v": column}) == expected


def test_several_columns_and_single_numbers():
    featurizer = sf.Featurizer(sf.VQ(["x", "y"], codebook=CODEBOOK))
    assert featurizer.features({"x": 1, "y": 8}) == {"CLUSTER(x,y)=2": 1}
    assert featurizer.features({"x": 1, "y": None}) == {"CLUSTER(x,y)=missing": 1}
    assert featurizer.transform({"x": [], "y": []}).shape == (0, 2**20)
    for column in ([8, 1], np.array([8, 1]), pa.array([8, 1])):
        assert assign_clusters(sf.VQ("x", codebook=[[0], [9]]), {"x": column}) == [["1"], ["0"]]


@pytest.mark.parametrize("counts", [True, False])
def test_ngrams_match_reference(counts):
    ids = np.random.default_rng(0).choice([1, 2, 11], 60).tolist()
    template = sf.VQ("v", codebook=np.arange(12)[:, None], n=(1, 3), counts=counts)
    words = ["#", *map(str, ids)]
    runs = [
        " ".join(words[i : i + n]) for n in (1, 2, 3) for i in range(n == 1, len(words) - n + 1)
    ]
    expected = {f"CLUSTER(v)={run}": n if counts else 1 for run, n in Counter(runs).items()}
    assert sf.Featurizer(template).features({"v": np.array(ids)[:, None]}) == expected


def test_the_sample_is_seeded_and_spread_over_all_records(monkeypatch):
    records = {"v": list(np.arange(20_000.0).reshape(100, 200, 1))}

    def rendered(seed):
        template = sf.VQ("v", k=400, sample=400, seed=seed)
        return sf.Featurizer(template).fit(records).atoms_[0].codebook.ravel()

    first = rendered(0)
    assert np.histogram(first, 4, (0, 20_000))[0].min() > 70
    assert not np.array_equal(first, rendered(1))
    monkeypatch.setattr(frames, "_MAX_BATCH_CELLS", 500)
    assert np.array_equal(first, rendered(0))


def test_fitting_calls_a_plugin_for_the_sample_alone():
    calls = []
    source = sf.frames_plugin("test.counted", "v")(lambda cell: calls.append(cell) or [cell])
    template = sf.VQ(source, k=2, sample=20) + sf.VQ(source, k=2, sample=20, n=2)
    sf.Featurizer(template).fit({"v": list(range(500))})
    assert len(calls) == 20


def test_few_distinct_vectors_are_their_own_codebook():
    featurizer = sf.Featurizer(sf.VQ("v")).fit({"v": [[5, 5], None, [1, 1], [5, 5]] * 200})
    assert featurizer.atoms_[0].codebook.tolist() == [[1, 1], [5, 5]]


def test_a_codebook_is_part_of_the_value():
    codebook = np.array(CODEBOOK, float)
    template = sf.VQ("v", codebook=codebook)
    codebook[0] = 7
    assert len({template, sf.VQ("v", codebook=CODEBOOK), pickle.loads(pickle.dumps(template))}) == 1
    assert template != sf.VQ("v", codebook=codebook)
    assert repr(template) == "VQ('v', k=3)"


def test_two_codebooks_for_a_field_need_names():
    coarse = sf.VQ("v", codebook=CODEBOOK[:1])
    with pytest.raises(sf.SpecError, match="own name="):
        sf.Featurizer(coarse + sf.VQ("v", codebook=CODEBOOK)).features({"v": [0, 0]})
    named = sf.Featurizer(coarse + sf.VQ("v", codebook=CODEBOOK, name="fine"))
    assert named.features({"v": [0, 0]}) == {"CLUSTER(v)=0": 1, "CLUSTER(fine)=0": 1}


@pytest.mark.parametrize(
    "column, message",
    [
        ([[1, 2, 3]], "lengths 2 and 3"),
        ([[1, 2], [1]], "lengths 1 and 2"),
        (pa.array([[1, 2], [1]]), "lengths 1 and 2"),
        ([[[1, 2], [1]]], "must hold a vector"),
        (["song.wav"], "frames plugin"),
        ([{"a": 1}], "must hold a vector"),
        (np.zeros((1, 2, 2, 2)), "3 axes"),
        ([[1, np.inf]], "infinite or too large"),
        ([[1, 1e200]], "infinite or too large"),
    ],
)
def test_invalid_vectors_are_rejected(column, message):
    with pytest.raises(sf.InputError, match=message):
        sf.Featurizer(sf.VQ("v", codebook=CODEBOOK)).transform({"v": column})


@pytest.mark.parametrize("column, message", [([None], "no vector"), ([[np.inf]], "infinite")])
def test_fit_rejects_what_it_cannot_learn_from(column, message):
    with pytest.raises(sf.InputError, match=message):
        sf.Featurizer(sf.VQ("v")).fit({"v": column})


@pytest.mark.parametrize(
    "arguments",
    [{"k": 0}, {"k": 2.5}, {"k": 9, "sample": 8}, {"n": 0}, {"seed": None}]
    + [{"codebook": c} for c in ([1, 2], [[]], [[np.nan]], [[1], [1, 2]], "file")]
    + [{"codebook": CODEBOOK, "k": 2}],
)
def test_invalid_arguments_are_rejected(arguments):
    with pytest.raises(sf.SpecError, match="VQ needs"):
        sf.VQ("v", **arguments)


def test_frames_alone_point_to_vq():
    with pytest.raises(sf.SpecError, match=r"Write VQ\(pass_through\(\)\)"):
        sf.Featurizer(pass_through()).transform([{"v": [1]}])


def test_a_saved_model_predicts_alike_without_scikit_learn_or_pandas(tmp_path):
    random = np.random.default_rng(0)
    records = {"v": random.normal(size=(80, 3)).astype(np.float32), "B": random.random(80)}
    template = sf.VQ("v", k=5) + sf.Thermometer("B", quantiles=4) + sf.LogScore("B")
    model = sf.Pipeline(sf.Featurizer(template), sf.JointClassifier())
    model.fit(records, records["v"][:, 0] > 0).save(tmp_path / "model")
    np.savez(tmp_path / "data.npz", scores=model.decision_function(records), **records)
    script = """
import sys, numpy as np, pyarrow as pa, sparsefeat as sf
data = dict(np.load("data.npz"))
flat = pa.Array.from_buffers(pa.float32(), 240, [None, pa.py_buffer(data["v"])])
records = {"v": pa.FixedSizeListArray.from_arrays(flat, 3), "B": data["B"]}
assert np.array_equal(sf.load("model").decision_function(records), data["scores"])
assert not {"sklearn", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


@pytest.mark.parametrize("template", [sf.VQ("v", k=2), sf.VQ(pass_through, k=3, n=(1, 2))])
def test_contracts(template):
    sf.check_template(template, {"v": SEQUENCES}, workers=False)

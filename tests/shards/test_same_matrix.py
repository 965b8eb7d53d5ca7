"""Shards hold what a fit in memory gives."""

import gzip
import os

import numpy as np
import pytest
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from support.shards import (
    assert_same,
    fit_in_memory,
    make_full_pipeline,
    make_plugin_pipeline,
    read_files,
    run_corpus,
    write_table,
)

import sparsefeat as sf
from sparsefeat.shards import reading, step_passes

pytestmark = pytest.mark.filterwarnings("ignore:Select leaves")


def words(*steps, **options):
    return sf.Pipeline(sf.Featurizer(sf.Unigram() + sf.Numeric("size"), **options), *steps)


PIPELINES = {
    "full": make_full_pipeline,
    "no steps": words,
    "exact columns": lambda: words(sf.PruneRare(), n_features=None, dtype=np.float64),
    "supervised weight": lambda: words(sf.SupervisedWeight(), sf.Scale("absolute")),
    "variance": lambda: words(sf.PruneLowVariance(fraction=0.5), sf.Select("anova", k=90)),
    "conflicts": lambda: sf.Pipeline(sf.Featurizer(), sf.DropConflicts(), sf.TfIdf()),
    "three filters": lambda: words(
        sf.DropExtremes(), sf.PruneRare(), sf.DropInvalid({"size": (4, None)}), sf.DropExtremes(2.5)
    ),
    "quantiles": lambda: sf.Pipeline(sf.Featurizer(sf.Thermometer("size", quantiles=5))),
    "codebook": lambda: sf.Pipeline(sf.Featurizer(sf.VQ(["price"], k=4)), sf.Normalize(on="all")),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_steps_across_shards_give_the_fit_in_memory(name, table, output_directory):
    shards, baseline = run_corpus(table, PIPELINES[name](), output_directory), PIPELINES[name]()
    assert len(shards) > 5
    assert_same(shards.stack(), fit_in_memory(table, baseline))
    assert shards.pipeline.summary() == baseline.summary()
    rows = sf.read(table).table()
    assert shards.ids.tolist() == rows["id"].take(baseline.kept_rows_).to_pylist()
    assert shards.labels.tolist() == rows["label"].take(baseline.kept_rows_).to_pylist()
    assert_same(sf.load_shards(output_directory).pipeline.transform(rows), baseline.transform(rows))


@pytest.mark.parametrize("name", ["conflicts", "three filters"])
def test_filters_report_dropped_rows(name, table, output_directory):
    shards, baseline = run_corpus(table, PIPELINES[name](), output_directory), PIPELINES[name]()
    fit_in_memory(table, baseline)
    assert shards.pipeline.dropped_rows_.tolist() == baseline.dropped_rows_.tolist() != []
    for actual, expected in zip(shards.pipeline, baseline, strict=True):
        if hasattr(expected, "reasons_"):
            assert actual.dropped_rows_.tolist() == expected.dropped_rows_.tolist() != []
            assert actual.reasons_ == expected.reasons_
    named = {row.id for row in sf.load_shards(output_directory).dropped}
    assert named == {f"table.csv:{row + 1}" for row in baseline.dropped_rows_}


def test_dropping_a_class_warns_and_dropping_all_rows_raises(table, tmp_path):
    def prices(low):
        return sf.Pipeline(sf.Featurizer(sf.Numeric("price")), sf.DropInvalid({"price": (low, 99)}))

    with pytest.warns(sf.SparsefeatWarning, match="every row of class 'fraud'"):
        assert run_corpus(table, prices(1.5), tmp_path / "some").shape[0] == 400
    with pytest.raises(sf.InputError, match="drops every row"):
        run_corpus(table, prices(50), tmp_path / "all")


def test_selection_that_empties_rows_warns(table, output_directory):
    with pytest.warns(sf.SparsefeatWarning, match=r"Select leaves \d+ of 600"):
        run_corpus(table, sf.Pipeline(sf.Featurizer(), sf.Select(k=3)), output_directory)


def test_centering_stays_sparse(table, output_directory):
    def centered():
        return words(
            sf.PruneRare(), sf.Center(on="all"), sf.Scale(on="all"), sf.Normalize(on="all")
        )

    run_corpus(table, centered(), output_directory)
    expected, shards = fit_in_memory(table, centered()).toarray(), sf.load_shards(output_directory)
    np.testing.assert_allclose(shards.stack().toarray(), expected, atol=1e-6)
    np.testing.assert_allclose(shards[-1].X.toarray(), expected[-len(shards[-1]) :], atol=1e-6)
    assert shards.n_values < expected.size / 5


@pytest.mark.parametrize("n_features", [2**20, 64, None])
def test_bare_featurizer_keeps_n_features(n_features, table, output_directory):
    def featurizer():
        template = sf.Bigram() + 2 * sf.Thermometer("size", quantiles=3) + sf.Numeric("size")
        return sf.Featurizer(template, n_features, signed=True, keep_names=True)

    run_corpus(table, featurizer(), output_directory)
    shards, baseline = sf.load_shards(output_directory), featurizer()
    assert_same(shards.stack(), baseline.fit_transform(sf.read(table)))
    actual, expected = shards.pipeline.names_, baseline.names_
    assert (actual.names, actual.counts.tolist()) == (expected.names, expected.counts.tolist())
    files = [scipy.sparse.load_npz(path) for path in sorted(output_directory.glob("*.npz"))]
    assert_same(scipy.sparse.vstack(files), shards.stack())


@pytest.mark.parametrize("pipeline", [make_full_pipeline, make_plugin_pipeline])
def test_same_bytes_for_any_workers(pipeline, table, tmp_path):
    one = run_corpus(table, pipeline(), tmp_path / "one")
    assert_same(one.stack(), fit_in_memory(table, pipeline()))
    for prefer in ("threads", "processes"):
        run_corpus(table, pipeline(), tmp_path / prefer, n_jobs=2, prefer=prefer)
        assert read_files(tmp_path / prefer) == read_files(tmp_path / "one")


def test_python_plugins_run_in_other_processes(table, output_directory):
    process = sf.BlackBox(lambda text: os.getpid(), name="process")
    X = run_corpus(
        table, sf.Featurizer(process, dtype=np.float64), output_directory, n_jobs=2
    ).stack()
    assert X.nnz == 600
    assert os.getpid() not in X.data
    with pytest.raises(sf.StorageError, match="could not be stored"):
        _ = sf.load_shards(output_directory).pipeline


def test_tasks_that_hold_several_shards(table, output_directory, monkeypatch):
    monkeypatch.setattr(reading, "MAX_TASKS", 2)
    monkeypatch.setattr(reading, "_SHARD_BATCHES", 0.01)
    monkeypatch.setattr(step_passes, "MAX_TASKS", 2)
    totals = []
    shards = run_corpus(
        table,
        make_full_pipeline(),
        output_directory,
        progress=lambda _, n_finished, total: totals.append(total),
    )
    assert max(totals) <= 3 < len(shards)
    assert_same(shards.stack(), fit_in_memory(table, make_full_pipeline()))


def test_compressed_file_is_one_split_but_several_shards(tmp_path, output_directory):
    lines = [f"line {n} " + "word " * 200 for n in range(9000)]
    (tmp_path / "lines.txt.gz").write_bytes(gzip.compress("\n".join(lines).encode(), 1))
    shards = run_corpus(tmp_path / "lines.txt.gz", sf.Featurizer(), output_directory, n_jobs=2)
    assert len(shards) > 1
    assert shards.labels is None
    assert_same(shards.stack(), sf.Featurizer().transform(lines))


def test_fitted_pipeline_is_only_applied(table, tmp_path):
    test = write_table(tmp_path / "test.csv", 200, seed=1)
    fitted = run_corpus(table, PIPELINES["conflicts"](), tmp_path / "train").pipeline
    shards = run_corpus(test, fitted, tmp_path / "test", n_jobs=2)
    assert shards.shape[0] == 200
    assert_same(shards.stack(), fitted.transform(sf.read(test)))


def test_fitted_pipeline_may_have_non_streaming_steps(table, output_directory):
    fitted = sf.Pipeline(sf.Featurizer(), sf.Select("training_error", k=300), TfidfTransformer())
    expected = fit_in_memory(table, fitted)
    assert_same(run_corpus(table, fitted, output_directory).stack(), expected)


def test_rows_without_a_label_stay_out_of_supervised_steps_only(tmp_path, output_directory):
    path = write_table(tmp_path / "some.csv", unlabelled=0.3)
    rows = sf.read(path).table()
    known = np.array([label is not None for label in rows["label"].to_pylist()])
    shards = run_corpus(
        path, sf.Pipeline(sf.Featurizer(), sf.PruneRare(), sf.Select(k=150)), output_directory
    )
    pruned = sf.Pipeline(sf.Featurizer(), sf.PruneRare()).fit_transform(rows)
    select = sf.Select(k=150).fit(pruned[known], rows["label"].drop_null().to_pylist())
    assert_same(shards.stack(), select.transform(pruned))
    assert shards.n_unlabelled == np.count_nonzero(~known) > 100
    assert shards.labels.tolist() == rows["label"].to_pylist()
    assert np.concatenate([shard.labelled for shard in shards]).tolist() == known.tolist()


def test_any_column_can_hold_the_labels(table, output_directory):
    def pipeline():
        return sf.Pipeline(sf.Featurizer(), sf.Select("correlation", k=200))

    shards, rows = (
        run_corpus(table, pipeline(), output_directory, label="Price"),
        sf.read(table).table(),
    )
    assert shards.labels.tolist() == rows["price"].to_pylist()
    assert_same(shards.stack(), pipeline().fit_transform(rows, rows["price"].to_pylist()))


def test_quantiles_come_from_a_seeded_sample_of_the_whole_input(tmp_path):
    path = tmp_path / "sorted.csv"
    path.write_text("size,text\n" + "".join(f"{n},a\n" for n in range(8000)))

    def median(name, **options):
        featurizer = sf.Featurizer(sf.Thermometer("size", quantiles=2))
        shards = run_corpus(path, featurizer, tmp_path / name, sample_rows=400, **options)
        return shards.pipeline.atoms_[0].learned[0]

    assert median("one") == median("two", n_jobs=2) != median("other", random_state=1)
    assert median("one") == pytest.approx(4000, abs=600)


def test_real_mail(unpacked, output_directory):
    def pipeline():
        words = sf.Unigram("subject") + sf.Unigram("body")
        steps = sf.DropConflicts(), sf.PruneRare(), sf.Select(k=20_000), sf.TfIdf(), sf.Normalize()
        return sf.Pipeline(sf.Featurizer(words), *steps)

    directory = unpacked("spamassassin") / "test"
    shards, source = (
        sf.featurize_corpus(directory, pipeline(), output_directory, n_jobs=2),
        sf.read(directory),
    )
    assert len(shards) > 4
    assert_same(shards.stack(), fit_in_memory(directory, pipeline()))
    source.table()
    assert shards.problems == source.problems != []

"""Training by streaming over shards."""

import numpy as np
import pytest
from sklearn.svm import LinearSVC
from support.shards import make_full_pipeline, run_corpus, write_table

import sparsefeat as sf


def make_joint_pipeline():
    tree = sf.Hierarchy({"spam": ["fraud"], "ham": ["list", "work"]})
    template = sf.HierarchicalClass(sf.Unigram(), tree) + sf.ClassIs("spam")
    return sf.Pipeline(sf.Featurizer(template), sf.PruneRare(), sf.Normalize())


def make_centered_pipeline():
    template = sf.Unigram() + sf.Numeric("size")
    return sf.Pipeline(sf.Featurizer(template), sf.Normalize(), sf.Center(on="all"), sf.Scale())


@pytest.mark.parametrize(
    "stages", [make_full_pipeline, make_joint_pipeline, make_centered_pipeline]
)
def test_model_is_the_one_fitted_in_memory(stages, table, output_directory, tmp_path):
    rows, test = sf.read(table).table(), sf.read(write_table(tmp_path / "new.csv", 90, seed=1))
    pipeline = sf.Pipeline(*stages(), sf.JointClassifier(C=0.5))
    pipeline.metadata_ = {"recipe": "mine"}
    run_corpus(table, pipeline, output_directory)
    assert not hasattr(pipeline[0], "keys_")
    sf.train_on_shards(output_directory).save(tmp_path / "model")
    model = sf.load(tmp_path / "model")
    assert (model.metadata_, model[-1].C) == ({"recipe": "mine"}, 0.5)
    pipeline.fit(rows, rows["label"].to_pylist())
    np.testing.assert_allclose(model.predict_proba(test), pipeline.predict_proba(test), atol=1e-3)


@pytest.mark.parametrize("options", [{}, {"n_features": 50, "signed": True}, {"n_features": None}])
def test_model_of_bare_featurizer_predicts_from_records(options, table, output_directory, tmp_path):
    template = sf.Unigram() + 0.5 * sf.Bigram() + 0.1 * sf.Numeric("size")
    featurizer = sf.Featurizer(template + sf.Thermometer("price", [1, 2, 3, 4, 5]), **options)
    featurizer.metadata_ = {"a": 1}
    shards, test = (
        run_corpus(table, featurizer, output_directory),
        sf.read(write_table(tmp_path / "new.csv", 90, 1)),
    )
    sf.train_on_shards(shards).save(tmp_path / "model")
    model = sf.load(tmp_path / "model")
    plain = sf.JointClassifier().fit(shards.stack(), shards.labels)
    expected = plain.decision_function(shards.pipeline.transform(test))
    np.testing.assert_allclose(model.decision_function(test), expected, atol=1e-4)
    assert model.metadata_ == {"a": 1}


def test_regression_leaves_out_rows_without_a_target(table, output_directory):
    shards = run_corpus(
        table, sf.Pipeline(sf.Featurizer(), sf.Normalize()), output_directory, label="size"
    )
    known = ~np.isnan(shards.labels)
    assert shards.n_unlabelled == 36
    model = sf.train_on_shards(shards, sf.RidgeRegressor())
    plain = sf.RidgeRegressor().fit(shards.stack()[known], shards.labels[known])
    np.testing.assert_allclose(model.predict(sf.read(table)), plain.predict(shards.stack()), 1e-3)


def test_untrainable_input_raises(table, tmp_path):
    shards = run_corpus(table, make_joint_pipeline(), tmp_path / "joint")
    with pytest.raises(sf.SpecError, match="depends on the class"):
        shards.stack()
    with pytest.raises(sf.SpecError, match="LinearSVC cannot learn shard by shard"):
        sf.train_on_shards(shards, LinearSVC())
    with pytest.raises(sf.InputError, match="has a label"):
        sf.train_on_shards(run_corpus(table, sf.Featurizer(), tmp_path / "bare", label=None))


def test_classes_are_counted_and_renamed_in_a_view(tmp_path, output_directory):
    (tmp_path / "a.csv").write_text("label,text\nSpam,pills\n,hello\nspam,watch\nham,lunch\n")
    shards = run_corpus(tmp_path / "a.csv", sf.Featurizer(), output_directory)
    view = shards.map_classes(str.upper)
    assert view.count_labels()[:3] == ({"SPAM": 2, "HAM": 1}, False, "a.csv:2")
    assert shards.count_labels().class_counts == {"Spam": 1, "spam": 1, "ham": 1}
    assert sf.train_on_shards(view).predict(["pills", "lunch"]).tolist() == ["SPAM", "HAM"]

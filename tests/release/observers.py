"""Compute what a fixture yields, as JSON values, through the documented API only.

`make_fixtures.py` stores these results as the expected values, and `test_fixtures.py` computes them
again. Each observer takes the fixture's path and the case stored beside it. Paths in a case are
relative to the release directory, which must be the working directory.
"""

import contextlib
import csv
import gc
import io
import json
import runpy
import tempfile
from pathlib import Path
from unittest import mock

import release.plugins  # noqa: F401
import scipy.sparse

import sparsefeat as sf
from sparsefeat.storage import describe, fingerprint

FIXTURE_ROOT = Path(__file__).parent
FIRST_RELEASE = FIXTURE_ROOT / "0.1.0"


def read_json(path):
    return json.loads(Path(path).read_text("utf-8"))


def convert_to_json(value):
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def run_command(*arguments):
    """Run `python -m sparsefeat` in this process, and return its standard output."""
    thresholds, exit_status = gc.get_threshold(), 0
    with (
        mock.patch("sys.argv", ["sparsefeat", *map(str, arguments)]),
        contextlib.redirect_stdout(io.StringIO()) as stdout,
        contextlib.redirect_stderr(io.StringIO()) as stderr,
    ):
        try:
            runpy.run_module("sparsefeat", run_name="__main__")
        except SystemExit as error:
            exit_status = error.code
        finally:
            gc.set_threshold(*thresholds)
    if exit_status:
        raise RuntimeError(f"{arguments} exited with {exit_status}: {stderr.getvalue()}")
    return stdout.getvalue()


def compute_outputs(model, records):
    """Return the result of each prediction or transform method that `model` has."""
    methods = ("predict", "predict_proba", "decision_function", "transform")
    found = {name: getattr(model, name)(records) for name in methods if hasattr(model, name)}
    return {name: out.toarray() if name == "transform" else out for name, out in found.items()}


def encode_matrix(matrix):
    dense_or_sparse = matrix if scipy.sparse.issparse(matrix) else matrix.toarray()
    csr = scipy.sparse.csr_array(dense_or_sparse)
    return {"shape": csr.shape, "indptr": csr.indptr, "indices": csr.indices, "data": csr.data}


def read_records(model_path):
    return read_json(model_path.with_suffix(".json"))["records"]


def get_metadata(path, case):
    return sf.load(path).metadata_


def describe_model(path, case):
    model = sf.load(path)
    return {"describe": describe(model), "fingerprint": fingerprint(model)}


def list_column_names(path, case):
    return sf.load(path).get_feature_names_out()


def list_features(path, case):
    model = sf.load(path)
    featurizer = model[0] if isinstance(model, sf.Pipeline) else model
    return sorted(featurizer.features(read_records(path)[0]).items())


def explain_records(path, case):
    explanations = sf.Explainer(sf.load(path)).contributions(read_records(path)[1:3])
    return [sorted(explanation.by_name().items()) for explanation in explanations]


def predict_with_library(path, case):
    batches = sf.predict(sf.load(path), case["test_input"])
    return [row for batch in batches for row in batch.to_pylist()]


def predict_with_command(path, case):
    rows = list(csv.DictReader(io.StringIO(run_command("predict", path, case["test_input"]))))
    for row in rows:
        # Without a probability, `label` is a regression estimate or a class name.
        column = "probability" if row["probability"] else "label"
        with contextlib.suppress(ValueError):
            row[column] = float(row[column])
    return rows


def evaluate_with_library(path, case):
    figures = sf.evaluate(sf.load(path), case["test_input"])
    return {key: value for key, value in figures.items() if key != "warnings"}


def evaluate_with_command(path, case):
    figures = json.loads(run_command("evaluate", path, case["test_input"], "--json"))
    return {key: value for key, value in figures.items() if key != "warnings"}


def featurize_with_command(path, case):
    with tempfile.TemporaryDirectory() as directory:
        output_path = Path(directory, "matrix.npz")
        run_command("featurize", case["test_input"], "--model", path, "-o", output_path)
        return encode_matrix(scipy.sparse.load_npz(output_path))


def read_shards(path, case):
    shards = sf.load_shards(path)
    return {
        "shard_ids": [shard.ids for shard in shards],
        "labelled": [shard.labelled for shard in shards],
        "labels": shards.labels,
        "sizes": [shards.shape, shards.n_values, shards.n_unlabelled],
        "dropped": shards.dropped,
        "matrix": encode_matrix(shards.stack()),
    }


def featurize_with_shard_pipeline(path, case):
    [stages_path] = path.glob("shard-*-stages.model")
    return featurize_with_command(stages_path, case)


def train_and_predict(path, case):
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "trained.model")
        run_command("train", *case["train_arguments"], "-o", model_path)
        return predict_with_command(model_path, case)


# The keys are stored in the fixtures. The first level is the subdirectory of a release.
OBSERVERS = {
    "models": {
        "metadata": get_metadata,
        "description": describe_model,
        "column_names": list_column_names,
        "features": list_features,
        "explanations": explain_records,
        "library_predict": predict_with_library,
        "command_predict": predict_with_command,
        "library_evaluate": evaluate_with_library,
        "command_evaluate": evaluate_with_command,
        "command_featurize": featurize_with_command,
    },
    "shards": {
        "contents": read_shards,
        "command_featurize": featurize_with_shard_pipeline,
        "training": train_and_predict,
    },
    "recipes": {"training": train_and_predict},
}


def get_case_path(fixture_path):
    return fixture_path.with_name(f"{fixture_path.name}.expected.json")

"""The `predict` workflow: a fitted model's predictions for files, batch by batch."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import from_strings, wrap_numpy_array
from sparsefeat.workflows.decisions import NO_LABEL, DecisionOptions, DecisionPolicy
from sparsefeat.workflows.messages import report_problems
from sparsefeat.workflows.model_input import open_model_input
from sparsefeat.workflows.models import ModelOrPath, is_classifier, load_predictor
from sparsefeat.workflows.options import InputOptions, Inputs, ProgressCallback


def predict(
    model: ModelOrPath,
    inputs: Inputs,
    *,
    top_k: int | None = None,
    threshold: float | None = None,
    level: int | None = None,
    id_column: str | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> Iterator[pa.RecordBatch]:
    """Yield a `pyarrow.RecordBatch` of `id`, `label` and `probability` for each batch of input.

    After a regression `label` is the estimate. `probability` is null there, and for a model that
    has none. With `top_k` or label sets a record has one row for each label, best first, and a
    record without a label has one row with a null.

    Parameters
    ----------
    model : fitted Pipeline, or the path of its file
    inputs : what `sf.read` takes or returns, or a pandas, Polars or Arrow table
    top_k : int, optional
        Return up to this many labels for each record.
    threshold : float, optional
        Omit labels with a lower probability. If that leaves none, return the deepest ancestor whose
        total probability reaches it, or else a null. For label sets it replaces the model's own.
    level : int, optional
        Sum the probabilities under each class of this level of the hierarchy; 1 is the top.
    id_column : str, optional
        The column that identifies the rows, if not `id`.
    progress : callable, optional
        Called with a stage's name, the completed count and the total.
    **options
        `text`, `label` and `user`, for columns that are not named as in training, and the
        arguments of `sf.read`. `user_id` makes one user the owner of every row.

    Examples
    --------
    >>> import pathlib, tempfile, sparsefeat as sf
    >>> model = sf.Pipeline(sf.Featurizer(), sf.JointClassifier())
    >>> model = model.fit(["cheap pills", "lunch today"], ["spam", "ham"])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "new.txt")
    ...     _ = path.write_text("Pills!\\nLunch?\\n")
    ...     [batch["label"].to_pylist() for batch in sf.predict(model, path)]
    [['spam', 'ham']]
    """
    model, input_options = load_predictor(model), InputOptions.from_keywords(**options)
    decision_options = DecisionOptions(top_k, threshold, level)
    decision_options.check_model(model)
    source = open_model_input(model, inputs, input_options, progress, id_column, read_labels=False)
    if is_classifier(model):
        policy = DecisionPolicy(model, decision_options)
        names = from_strings(policy.names)
        for batch in source:
            yield from _classify_batch(policy, names, batch)
    else:
        for batch in source:
            yield _build_batch(batch["id"], wrap_numpy_array(model.predict(batch)), None)
    report_problems(source.problems)


def _classify_batch(
    policy: DecisionPolicy, names: pa.Array, batch: pa.RecordBatch
) -> Iterator[pa.RecordBatch]:
    start = 0
    for decisions in policy.iter_decisions(batch):
        ids = batch["id"].take(wrap_numpy_array(decisions.records + start))
        labels = names.take(wrap_numpy_array(decisions.labels, decisions.labels != NO_LABEL))
        start += decisions.n_records
        yield _build_batch(ids, labels, decisions.probabilities)


def _build_batch(ids: pa.Array, labels: pa.Array, probabilities: Array | None) -> pa.RecordBatch:
    column = (
        pa.nulls(len(ids), pa.float64())
        if probabilities is None
        else wrap_numpy_array(probabilities.astype(float, copy=False))
    )
    return pa.RecordBatch.from_arrays([ids, labels, column], ["id", "label", "probability"])

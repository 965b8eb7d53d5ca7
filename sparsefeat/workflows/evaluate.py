"""The `evaluate` workflow: a fitted model's metrics on labeled files, batch by batch."""

from typing import Any

from sparsefeat.base.messages import emit_warning
from sparsefeat.errors import InputError
from sparsefeat.workflows.digests import compute_row_digests, match_digests
from sparsefeat.workflows.evaluation_labels import EvaluationLabels
from sparsefeat.workflows.messages import report_problems
from sparsefeat.workflows.metadata import read_metadata
from sparsefeat.workflows.metrics import create_metrics
from sparsefeat.workflows.model_input import open_model_input
from sparsefeat.workflows.models import ModelOrPath, get_class_names, get_input_spec, load_predictor
from sparsefeat.workflows.options import InputOptions, Inputs, ProgressCallback


def evaluate(
    model: ModelOrPath,
    inputs: Inputs,
    *,
    level: int | None = None,
    id_column: str | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Compare a model's predictions with the labels in files.

    Parameters
    ----------
    model, inputs, level, id_column, progress, **options
        As for `predict`.

    Returns
    -------
    dict
        `rows`; `accuracy` from 0 to 1 and its `standard_error`; `classes`, with the `precision`,
        `recall` and `rows` of each; and `confusion`, as counts by true and then predicted class.
        With probabilities: `log_loss`, `calibration_error`, `coverage` (the fraction of rows that
        reach each threshold, and their accuracy) and, for two classes, `roc_auc`. Label sets have
        `precision_at_1`, `precision_at_3`, `precision_at_5`, `micro_f1` and `macro_f1`.
        A regression has `r2`, `rmse` and `mae` instead. `unlabelled_rows` were left out.
        `rows_in_training` counts rows whose content the model was trained on, or is None if the
        model does not know. `warnings` repeats what is warned about these metrics.

    Examples
    --------
    >>> import pathlib, tempfile, sparsefeat as sf
    >>> model = sf.Pipeline(sf.Featurizer(), sf.JointClassifier())
    >>> model = model.fit(["cheap pills", "lunch today"], ["spam", "ham"])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "test.csv")
    ...     _ = path.write_text("text,label\\npills,Spam\\nlunch,spam\\n")
    ...     sf.evaluate(model, path)["classes"]["spam"]
    {'precision': 1.0, 'recall': 0.5, 'rows': 2}
    """
    model, input_options = load_predictor(model), InputOptions.from_keywords(**options)
    source = open_model_input(model, inputs, input_options, progress, id_column)
    spec, training_digests = get_input_spec(model), read_metadata(model).training_digests
    if "label" not in source.columns:
        raise InputError(
            f"The input has no labels: no column {spec.label_column or 'label'!r}, and no "
            "directory for each class. Name the column with label=, or use predict."
        )
    classes = get_class_names(model)
    metrics = create_metrics(model, level)
    labels, overlap_count = EvaluationLabels(classes), 0
    for batch in source:
        rows, target = labels.select_labeled(batch)
        if len(rows):
            metrics.add(rows, target)
            if training_digests is not None:
                digests = compute_row_digests(rows, model)
                overlap_count += int(match_digests(digests, training_digests).sum())
    report_problems(source.problems)
    labels.check_labels()
    counts, messages = labels.counts, metrics.list_warnings()
    if overlap_count:
        messages.append(
            f"{overlap_count:,} of these {counts.labeled_count:,} rows have the same content as a "
            "training row, so the metrics may be better than on new data."
        )
    for message in messages:
        emit_warning(message)
    return {
        "rows": counts.labeled_count,
        **metrics.compute_metrics(),
        "unlabelled_rows": counts.unlabeled_count,
        "rows_in_training": None if training_digests is None else overlap_count,
        "warnings": messages,
    }

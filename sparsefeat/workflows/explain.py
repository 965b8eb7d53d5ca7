"""The `explain` workflow: feature contributions for the records of a source."""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any

from sparsefeat.data.columns import ColumnBatch, collect_columns
from sparsefeat.errors import InputError
from sparsefeat.explain.explainer import Explainer
from sparsefeat.explain.results import Explanation
from sparsefeat.workflows.decisions import DecisionOptions, DecisionPolicy
from sparsefeat.workflows.mapped_source import MappedSource

_BATCH_ROWS = 100


def explain_records(
    explainer: Explainer, source: MappedSource, ids: Sequence[str] | None, **options: Any
) -> Iterator[tuple[str, list[Explanation]]]:
    """Yield each record's id and an explanation of each label; with `ids`, of those records."""
    pending_ids = dict.fromkeys(ids or ())
    for batch in source:
        row_ids = batch["id"].to_pylist()
        selected = (row for row, row_id in enumerate(row_ids) if not ids or row_id in ids)
        for rows in batched(selected, _BATCH_ROWS, strict=False):
            records = collect_columns(batch).take(list(rows))
            explanations = _explain_labels(explainer, records, **options)
            for row, by_label in zip(rows, explanations, strict=True):
                pending_ids.pop(row_ids[row], None)
                yield row_ids[row], by_label
    if pending_ids:
        raise InputError(
            f"No record has the id {next(iter(pending_ids))!r}. predict lists the ids."
        )


def _explain_labels(
    explainer: Explainer, records: ColumnBatch, label: str | None = None, **options: Any
) -> Iterator[list[Explanation]]:
    """Explain `label`, or else each label that `predict` gives a record."""
    form, explanations = explainer.form, explainer.contributions(records, label, **options)
    if label is not None or not form.classes:
        yield from ([explanation] for explanation in explanations)
        return
    if not form.is_multilabel:
        # Under a stored threshold, the predicted class need not have the highest score.
        batches = DecisionPolicy(explainer.model, DecisionOptions()).iter_decisions(records)
        names = (form.classes[index] for batch in batches for index in batch.labels)
        for row, (best, name) in enumerate(zip(explanations, names, strict=True)):
            yield (
                [best]
                if name == best.label
                else explainer.contributions(records.take([row]), name, **options)
            )
        return
    predicted = explainer.model.predict_indicator(records)
    for row, best in enumerate(explanations):
        others = [form.classes[index] for index in predicted[[row]].indices]
        record = records.take([row])
        yield [best] + [
            explainer.contributions(record, name, **options)[0]
            for name in others
            if name != best.label
        ]

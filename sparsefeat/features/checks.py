"""Test a template against the contracts that the rest of the package relies on."""

import copy
import dataclasses
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from sparsefeat.data.columns import ColumnBatch, collect_columns, convert_to_list
from sparsefeat.data.matrix import Matrix
from sparsefeat.errors import InputError, SpecError
from sparsefeat.features.featurizer import Featurizer
from sparsefeat.features.naming import count_names
from sparsefeat.features.plan import emit_spans
from sparsefeat.templates.base import Template, require_template
from sparsefeat.templates.batch import Batch
from sparsefeat.templates.registry import get_arguments, get_registered_name, lookup


def check_template(template: Template, records: Any, y: Any = None, workers: bool = True) -> None:
    """Run a template on some records, and raise a `SpecError` that lists each broken contract.

    Parameters
    ----------
    template : Template
        Put a frames plugin inside a `VQ`.
    records
        A few varied records; the template is also fitted on them.
    y : sequence, optional
        Labels, for a template that depends on the class.
    workers : bool
        Also run it in a worker process, which takes a second or two to start.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.check_template(sf.Bigram(), ["cheap viagra", "lunch?"], workers=False)
    """
    require_template(template, "check_template")
    context = _CheckContext(template, records, y)
    failures = []
    for check in (*_CHECKS, _check_worker_process) if workers else _CHECKS:
        try:
            failure = check(context)
        except Exception as error:
            failure = f"{type(error).__name__}: {error}"
        if failure:
            failures.append(
                f"\n- {check.__name__.removeprefix('_check_').replace('_', ' ')}: {failure}"
            )
    if failures:
        raise SpecError(f"{template!r} fails these checks:{''.join(failures)}")


class _CheckContext:
    """A template, fitted on a copy of the records, and its output rows as bytes."""

    def __init__(self, template: Template, records: Any, y: Any) -> None:
        self.template, self.y = template, y
        self._columns = columns = collect_columns(records)
        fields = Featurizer(template).unfitted_plan.fields
        # Reading by field also reassembles a mapping from its flattened columns.
        if absent_fields := [field for field in fields if field not in columns.data]:
            data = collect_columns(columns.data, absent_fields).data | columns.data
            self._columns = dataclasses.replace(columns, data=data)
        self.n_rows = len(self._columns)
        if self.n_rows < 2:
            raise InputError(f"check_template needs 2 records or more, got {self.n_rows}.")
        self.featurizer = self.fit(template)
        self.rows = self.transform(self.copy_records())

    def copy_records(self) -> ColumnBatch:
        columns = self._columns
        return dataclasses.replace(columns, data=copy.deepcopy(columns.data))

    def fit(self, template: Template) -> Featurizer:
        featurizer = Featurizer(template, None, dtype=np.float64)
        featurizer.fit_blocks(self.copy_records(), self.y)
        return featurizer

    def transform(self, records: Any) -> list[bytes]:
        return _serialize_rows(self.featurizer.transform_blocks(records))


def _serialize_rows(matrix: Matrix) -> list[bytes]:
    indices, data = (np.split(a, matrix.indptr[1:-1]) for a in (matrix.indices, matrix.data))
    return [
        columns.tobytes() + values.tobytes() for columns, values in zip(indices, data, strict=True)
    ]


def _describe_difference(context: _CheckContext, rows: list[bytes]) -> str | None:
    different_rows = (
        row for row, pair in enumerate(zip(context.rows, rows, strict=True)) if len(set(pair)) > 1
    )
    return next((f"record {row} has different features" for row in different_rows), None)


def _check_nonempty_output(context: _CheckContext) -> str | None:
    return None if any(context.rows) else "no record has a feature, so other checks are vacuous"


def _check_immutability(context: _CheckContext) -> str | None:
    template = context.template
    duplicate = copy.deepcopy(template)
    if (duplicate, hash(duplicate), repr(duplicate)) != (template, hash(template), repr(template)):
        return "a copy differs; use @dataclass(frozen=True, repr=False) with plain fields"
    return None


def _check_serialization(context: _CheckContext) -> str | None:
    for template in (context.template, *context.featurizer.atoms_):
        if _rebuild_value(template) != template:
            return f"{get_registered_name(template)}(**its fields) is not equal to {template!r}"
    return None


def _rebuild_value(value: Any) -> Any:
    if isinstance(value, Template):
        return lookup(get_registered_name(value))(**_rebuild_value(get_arguments(value)))
    if isinstance(value, dict):
        return {key: _rebuild_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_rebuild_value, value))
    is_builtin = dataclasses.is_dataclass(value) and value.__module__.startswith("sparsefeat.")
    if (
        is_builtin
        or value is None
        or isinstance(value, int | float | str | np.ndarray | np.generic)
    ):
        return value
    raise TypeError(f"a model file cannot hold {value!r:.60}; use numbers, strings, tuples, arrays")


def _check_fit(context: _CheckContext) -> str | None:
    unfitted = [atom for block in context.template.blocks() for atom in block.inputs]
    fitted = [atom for block in context.featurizer.plan.blocks for atom in block.inputs]
    for before, after in zip(unfitted, fitted, strict=True):
        if after.learns or repr(after) != repr(before):
            return f"{before!r}.fit must return an atom with the same repr and `learns` False"
    return _describe_difference(
        context,
        _serialize_rows(context.fit(context.template).transform_blocks(context.copy_records())),
    )


def _check_batch_independence(context: _CheckContext) -> str | None:
    reversed_indices = np.arange(context.n_rows)[::-1]
    records = context.copy_records()
    single_rows = [context.transform(records.take([row]))[0] for row in range(context.n_rows)]
    reversed_rows = context.transform(context.copy_records().take(reversed_indices))[::-1]
    return _describe_difference(context, single_rows) or _describe_difference(
        context, reversed_rows
    )


def _check_missing_values(context: _CheckContext) -> str | None:
    records = context.copy_records()
    data = {name: [None, *convert_to_list(column)] for name, column in records.data.items()}
    with_missing = dataclasses.replace(records, data=data, n_rows=context.n_rows + 1)
    batch_rows, single_rows = (
        context.transform(with_missing),
        context.transform(with_missing.take([0])),
    )
    if batch_rows[0] != single_rows[0]:
        return "a record of missing values has different features alone than in a batch"
    return _describe_difference(context, batch_rows[1:])


def _check_input_unchanged(context: _CheckContext) -> str | None:
    records = context.copy_records()
    before = {name: pickle.dumps(column) for name, column in records.data.items()}
    context.transform(records)
    changed = [name for name in before if pickle.dumps(records.data[name]) != before[name]]
    return f"it wrote to the field {changed[0]!r}; copy before changing" if changed else None


def _check_declared_fields(context: _CheckContext) -> str | None:
    records = context.copy_records()
    fields = context.featurizer.plan.fields
    records.data = {name: column for name, column in records.data.items() if name in fields}
    return _describe_difference(context, context.transform(records))


def _check_vocabulary_and_repeats(context: _CheckContext) -> str | None:
    plan = context.featurizer.plan
    for atom in plan.atoms:
        spans = emit_spans(atom, Batch(context.copy_records()))
        strings = spans.expand_to_entries(
            np.array(spans.pack_strings().decode_strings("replace"), object)
        )
        vocabulary = atom.vocabulary()
        if vocabulary is not None and (unlisted := set(strings) - set(vocabulary)):
            return f"{atom!r} gave {min(unlisted)!r}, which is not in its vocabulary()"
        rows = np.split(strings, spans.offsets[1:-1])
        if atom.repeats == "never" and any(len(set(row)) < len(row) for row in rows):
            return f"{atom!r} gave one record a string twice, but its `repeats` is 'never'"
        if atom.repeats == "once" and spans.values is not None:
            return f"{atom!r} gave values, which are lost while its `repeats` is 'once'"
    return None


def _check_unique_names(context: _CheckContext) -> str | None:
    names = count_names(context.featurizer.plan, context.copy_records()).to_names()
    hashes: dict[tuple[int, str], int] = {}
    for block, name, feature_hash in zip(
        names.blocks.tolist(), names.names, names.hashes, strict=True
    ):
        if hashes.setdefault((block, name), feature_hash) != feature_hash:
            return f"different features are all displayed as {name!r}"
    return None


def _check_worker_process(context: _CheckContext) -> str | None:
    from joblib.externals.loky import ProcessPoolExecutor

    # joblib fails on a reusable loky executor that it did not start, so use a private one.
    with ProcessPoolExecutor(1) as pool:
        future = pool.submit(context.featurizer.transform_blocks, context.copy_records())
    failure = _describe_difference(context, _serialize_rows(future.result()))
    return failure and f"{failure}; hash(), id() and global state differ between processes"


_CHECKS: tuple[Callable[[_CheckContext], str | None], ...] = (
    _check_nonempty_output,
    _check_immutability,
    _check_serialization,
    _check_fit,
    _check_batch_independence,
    _check_missing_values,
    _check_input_unchanged,
    _check_declared_fields,
    _check_vocabulary_and_repeats,
    _check_unique_names,
)

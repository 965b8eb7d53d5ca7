"""The passes that fit a featurizer's atoms, hashes and names."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce
from operator import iadd
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from sparsefeat.arrays import Array
from sparsefeat.data.arrow import wrap_numpy_array
from sparsefeat.data.columns import collect_columns
from sparsefeat.errors import InputError
from sparsefeat.features.assembly import find_distinct_keys
from sparsefeat.features.naming import NameCounter, count_names
from sparsefeat.features.plan import ExecutionPlan
from sparsefeat.pipeline.driver import merge_results
from sparsefeat.shards.directory import RunDirectory
from sparsefeat.shards.job import CorpusJob
from sparsefeat.shards.reading import iter_shard_tables
from sparsefeat.shards.workers import Payload, WorkerPool
from sparsefeat.templates.base import Atom

type ReadTables = Callable[[Any], Iterator[pa.Table]]

# A split may contribute this many times its fraction of the sample, in case its rows are short.
_OVERSAMPLING = 16


class _ReservoirSample(NamedTuple):
    table: pa.Table
    random_keys: Array


def fit_template(
    job: CorpusJob,
    splits: Sequence[Any],
    workers: WorkerPool,
    *,
    shard_bytes: int,
    sample_rows: int,
    random_state: int,
    processes: bool,
) -> None:
    """Learn codebooks and thresholds from a sample, and from all rows any hashes and names."""
    featurizer, plan = job.featurizer, job.unfitted_plan
    read = partial(
        iter_shard_tables, workers.directory, plan=plan, shard_bytes=shard_bytes, fitting=True
    )
    reduce_splits = partial(workers.reduce, processes=processes)
    featurizer.atoms_ = []
    if plan.trainable_atoms:
        fields = list(dict.fromkeys(name for atom in plan.trainable_atoms for name in atom.fields))
        total_bytes = max(sum(split.total_bytes for split in splits), 1)
        fractions = [min(_OVERSAMPLING * max(s.total_bytes, 1) / total_bytes, 1) for s in splits]
        draws = [
            (split, (random_state, index), math.ceil(fraction * sample_rows))
            for index, (split, fraction) in enumerate(zip(splits, fractions, strict=True))
        ]
        draw = partial(_sample_split, workers.directory, read, fields)
        if not (payloads := reduce_splits("Sampling", draw, draws)):
            raise make_no_rows_error()
        # A task too, because the sample holds text if a black box reads it.
        fit = partial(_fit_atoms, plan, sample_rows)
        featurizer.atoms_ = workers.reduce("Fitting the template", fit, [payloads])
    if featurizer.n_features is None and job.chain is None:
        find_hashes = partial(_reduce_tables, read, featurizer.find_hashes, _merge_hashes)
        hashes = reduce_splits("Listing hashes", find_hashes, splits, _merge_hashes)
        featurizer.hashes_ = np.empty(0, np.uint32) if hashes is None else hashes
    if featurizer.keep_names:
        count = partial(_reduce_tables, read, partial(count_names, featurizer.plan), iadd)
        counter = reduce_splits("Naming", count, splits, iadd)
        featurizer.names_ = (counter or NameCounter()).to_names()


def make_no_rows_error() -> InputError:
    return InputError("The input has no rows to learn from.")


def _sample_split(
    directory: RunDirectory,
    read: ReadTables,
    fields: list[str],
    draw: tuple[Any, tuple[int, int], int],
) -> list[Payload]:
    split, seed, quota = draw
    generator = np.random.default_rng(seed)
    samples = (
        _ReservoirSample(table.select(fields), generator.random(len(table)))
        for table in read(split)
    )
    sample = _select_lowest(samples, quota)
    return [Payload.from_value(sample, directory)] if sample else []


def _fit_atoms(plan: ExecutionPlan, size: int, payloads: list[Payload]) -> list[Atom]:
    sample = _select_lowest((payload.load() for payload in payloads), size)
    assert sample
    return plan.fit_atoms(collect_columns(sample.table))


def _select_lowest(samples: Iterable[_ReservoirSample], size: int) -> _ReservoirSample | None:
    """Return the `size` rows with the lowest random keys, in input order."""
    sample = None
    for table, random_keys in samples:
        if sample:
            table = pa.concat_tables([sample.table, table])
            random_keys = np.append(sample.random_keys, random_keys)
        rows = np.sort(np.argsort(random_keys, kind="stable")[:size])
        sample = _ReservoirSample(table.take(wrap_numpy_array(rows)), random_keys[rows])
    return sample


def _reduce_tables[T](
    read: ReadTables, function: Callable[[pa.Table], T], merge: Callable[[T, T], T], split: Any
) -> T | None:
    results = map(function, read(split))
    return cast("T | None", reduce(partial(merge_results, merge=merge), results, None))


def _merge_hashes(first: Array, second: Array) -> Array:
    return find_distinct_keys([first, second], None)

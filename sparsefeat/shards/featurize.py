"""`featurize_corpus`: from files to a directory of shards."""

import os
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

import numpy as np

from sparsefeat import __version__
from sparsefeat.base.estimator import has_methods
from sparsefeat.base.parallel import resolve_n_jobs
from sparsefeat.errors import InputError, SpecError, StorageError
from sparsefeat.io.filesystem.atomic import reject_url
from sparsefeat.io.reading import read
from sparsefeat.shards import reading
from sparsefeat.shards.cluster import connect_client
from sparsefeat.shards.dataset import MODEL_FILE, SHIFT_FILE, STAGES_FILE, Shards, load_shards
from sparsefeat.shards.directory import RunDirectory, lock_directory, read_manifest
from sparsefeat.shards.encoding import EncodingResult, SplitEncoder
from sparsefeat.shards.identity import compute_digest
from sparsefeat.shards.job import CorpusJob, build_model_input, count_output_columns
from sparsefeat.shards.shard_file import write_arrays
from sparsefeat.shards.step_passes import fit_steps
from sparsefeat.shards.template_passes import fit_template
from sparsefeat.shards.workers import Progress, WorkerPool
from sparsefeat.storage import describe, save


def featurize_corpus(
    source: Any,
    pipeline: Any,
    directory: str | os.PathLike[str],
    *,
    label: str | int | None = "label",
    n_jobs: int | None = -1,
    scheduler: Any = None,
    prefer: Literal["threads", "processes"] | None = None,
    progress: Progress | None = None,
    overwrite: bool = False,
    shard_bytes: int | None = None,
    sample_rows: int = 100_000,
    random_state: int = 0,
) -> Shards:
    """Featurize files of any size into a shard directory, on every core or on a Dask cluster.

    The shards are the same bytes for any workers. After an interruption, another call resumes
    from the finished shards. A directory of another pipeline or input is rejected.

    Parameters
    ----------
    source : what `sf.read` returns, or takes
    pipeline : Pipeline or Featurizer
        An unfitted one is fitted across the shards, and a fitted one only applied, as to test
        data. A bare featurizer keeps its `n_features` columns. The object is not modified:
        the fitted copy is the result's `pipeline`.
    directory : path
        It is created if necessary. Other files in it are not modified.
    label : column name or number, or None
        Rows without a label stay in the shards, and out of supervised steps and of training.
    n_jobs : int
        Workers on this machine; -1 is every core.
    scheduler : address or distributed.Client, optional
        A Dask cluster to use instead, whose workers see the input and `directory` under the same
        paths. The default is the active client, if there is one.
    prefer : {"threads", "processes"}, optional
        The default is processes for Python plugins and for more than 128 MB of mail.
    progress : callable, optional
        Called with a pass's name, the number of finished tasks and the total.
    overwrite : bool
        Delete the shards of any earlier run first.
    shard_bytes : int, optional
        The input per shard: by default 16 MB, less for a small corpus. Memory grows with it.
    sample_rows, random_state : int
        The size and seed of the sample on which codebooks and quantiles are fitted.

    Examples
    --------
    >>> import pathlib, tempfile, sparsefeat as sf
    >>> stages = sf.Pipeline(sf.Featurizer(), sf.PruneRare(min_count=2))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     texts = pathlib.Path(directory, "texts.csv")
    ...     _ = texts.write_text("text\\nCheap pills\\nCheap watches\\nLunch?\\nDinner?\\n")
    ...     sf.featurize_corpus(texts, stages, f"{directory}/shards").stack().toarray().tolist()
    [[1.0], [1.0], [0.0], [0.0]]
    """
    job, n_workers = CorpusJob.from_estimator(pipeline), resolve_n_jobs(n_jobs)
    reject_url(directory)
    path = Path(directory).absolute()
    source = source if has_methods(source, "splits") else read(source)
    source = job.unfitted_plan.preserve_text(source)
    if shard_bytes is None:
        shard_bytes = reading.choose_shard_bytes(source.total_bytes)
    _check_options(prefer, shard_bytes, sample_rows, random_state)
    reading.reject_nested_output(source, path)
    label = reading.resolve_label_column(source, label)
    _check_label(job, label)
    settings = [__version__, label, int(shard_bytes), int(sample_rows), int(random_state)]
    run = compute_digest([source.fingerprint, job.compute_identity(), settings])
    processes = job.holds_gil or reading.benefits_from_processes(source)
    processes = processes if prefer is None else prefer == "processes"
    with connect_client(scheduler) as client, lock_directory(path, run, overwrite) as locked:
        if (finished := _load_finished(locked, job)) is not None:
            reading.get_reader(source).check_files_unchanged()
            return finished
        with (
            locked.start_attempt() as attempt,
            WorkerPool(attempt, n_workers, client, progress) as workers,
        ):
            # A task, so that on a cluster a worker scans the large files.
            split_source = partial(reading.split_source, shard_bytes)
            splits = workers.reduce("Splitting", split_source, [source])
            original_n_jobs = job.featurizer.n_jobs
            is_single_task = len(splits) == 1 and client is None and not job.holds_gil
            job.featurizer.n_jobs = n_workers if is_single_task else 1
            if not job.is_fitted:
                fit_template(
                    job, splits, workers, shard_bytes=shard_bytes, sample_rows=sample_rows,
                    random_state=random_state, processes=processes,
                )  # fmt: skip
            # If a resumed run fits a different codebook, the old shards must not be reused.
            fingerprint = compute_digest([run, job.featurizer.atoms_], with_code=False)
            encoder = SplitEncoder(attempt, fingerprint, job, label, shard_bytes)
            threads = prefer == "threads" or not reading.get_reader(source).is_parsed_in_python
            manifest = _write_shards(encoder, splits, workers, processes, threads)
            job.featurizer.n_jobs = original_n_jobs
            manifest["problems"] = manifest["problems"] if splits else source.problems
            return _publish(attempt, job.stages, job.model, manifest)


def _write_shards(
    encoder: SplitEncoder, splits: list[Any], workers: WorkerPool, processes: bool, threads: bool
) -> dict[str, Any]:
    """Write the finished shards, and return their manifest fields."""
    job, tasks = encoder.job, list(enumerate(splits))
    encoded = workers.reduce("Featurizing", encoder, tasks, processes=processes, threads=threads)
    encoded = encoded or EncodingResult()
    entries, dropped = encoded.entries, list[Any]()
    if encoded.users is not None and not job.is_fitted:
        job.featurizer.users_ = encoded.users
    if encoder.is_raw:
        entries, dropped = fit_steps(job, encoded, encoder.fingerprint, workers)
    row = None if job.chain is None else build_model_input(job.stages)
    shift = row.shift if row else None
    if shift is not None:
        write_arrays(encoder.directory.get_path(SHIFT_FILE), encoder.fingerprint, {"shift": shift})
    return {
        "stamp": encoder.fingerprint,
        "rows": sum(entry.rows for entry in entries),
        "columns": count_output_columns(job.stages),
        "dtype": np.dtype(row.data.dtype if row else job.featurizer.dtype).name,
        "centered": shift is not None,
        "class_dependent": job.unfitted_plan.is_class_dependent,
        "shards": [entry._asdict() for entry in entries],
        "problems": encoded.problems,
        "dropped": dropped,
    }


def _publish(directory: RunDirectory, stages: Any, model: Any, manifest: dict[str, Any]) -> Shards:
    """Store the stages and the model, mark the directory as finished, and delete other files."""
    stored = {
        "stages": _store(stages, directory.get_path(STAGES_FILE)),
        "model": model is not None and _store(model, directory.get_path(MODEL_FILE)),
    }
    directory.write_manifest(**manifest | stored | {"complete": True})
    needed = {directory.get_path(name).name for name in (STAGES_FILE, MODEL_FILE, SHIFT_FILE)}
    directory.delete_files(keep=needed | {entry["file"] for entry in manifest["shards"]})
    shards = load_shards(directory.path)
    shards.pipeline, shards.model = stages, model
    return shards


def _store(estimator: Any, path: Path) -> bool | str:
    """Save an estimator and return True, or return why a model file cannot hold it."""
    try:
        describe(estimator, learned=False)
    except StorageError as error:
        return str(error)
    save(estimator, path)
    return True


def _load_finished(directory: RunDirectory, job: CorpusJob) -> Shards | None:
    """Return this run's shards if they are complete and valid."""
    try:
        shards = load_shards(directory.path)
        stages = job.stages if job.is_fitted else shards.pipeline
        for _ in shards:
            pass
    except StorageError:
        return None
    # Metadata and model parameters do not affect the shards, so they may have changed.
    if metadata := job.stages.get_metadata():
        stages.metadata_ = metadata
    return _publish(directory, stages, job.model, read_manifest(directory.path))


def _check_options(prefer: Any, shard_bytes: Any, sample_rows: Any, random_state: Any) -> None:
    if prefer not in (None, "threads", "processes"):
        raise SpecError(f"prefer must be 'threads', 'processes' or None, got {prefer!r}.")
    for name, value, minimum in (
        ("shard_bytes", shard_bytes, 1),
        ("sample_rows", sample_rows, 1),
        ("random_state", random_state, 0),
    ):
        if not isinstance(value, Integral) or int(value) < minimum:
            raise SpecError(f"{name} must be an integer >= {minimum}, got {value!r}.")


def _check_label(job: CorpusJob, label: str | None) -> None:
    if label in job.unfitted_plan.fields:
        raise SpecError(
            f"The template reads the column {label!r}, which holds the labels. Remove it from "
            "the template, or pass another column or None as label=."
        )
    for step in job.steps_to_fit if label is None else ():
        if step.needs_labels:
            raise InputError(
                f"{type(step).__name__} needs labels, and the input has no column 'label'. "
                "Pass the label column as label=."
            )

"""Whole corpora: raw mail beside an ordinary script, two jobs beside one, and Dask beside Dask."""

import email
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import scipy.sparse
from harness import Case, extract_corpus, get_temporary_directory
from scale import build_stages, generate_growing_lines, write_text
from selectolax.lexbor import LexborHTMLParser
from sklearn.feature_extraction.text import HashingVectorizer

import sparsefeat as sf

PARTITIONS, PARTITION_MEGABYTES = 8, 8


def extract_mail_text(raw: bytes) -> str:
    message = email.message_from_bytes(raw)
    texts = [str(message["subject"] or "")]
    for part in message.walk():
        if part.get_content_maintype() == "text":
            payload = part.get_payload(decode=True)
            try:
                text = payload.decode(part.get_content_charset() or "latin-1", "replace")
            except LookupError:
                text = payload.decode("latin-1")
            is_html = part.get_content_subtype() == "html"
            texts.append(LexborHTMLParser(text).text(separator=" ") if is_html else text)
    return "\n".join(texts)


def run_peer_script(directory: Path) -> scipy.sparse.csr_matrix:
    files = sorted(path for path in directory.rglob("*") if path.is_file())
    vectorizer = HashingVectorizer(alternate_sign=False, norm=None, binary=True)
    return vectorizer.transform(extract_mail_text(path.read_bytes()) for path in files)


def featurize_to_shards(source: object, recipe: object, **options: object) -> object:
    return sf.featurize_corpus(
        source, recipe, get_temporary_directory() / "shards", overwrite=True, **options
    )


def check_similar_size(ours: object, theirs: object) -> None:
    """The tokenizers differ: scikit-learn's drops single letters and symbols."""
    assert ours.shape == theirs.shape, (ours.shape, theirs.shape)
    assert 0.8 < ours.nnz / theirs.nnz < 1.25, (ours.nnz, theirs.nnz)


def list_mail_cases() -> Iterator[Case]:
    directory = extract_corpus("spamassassin")
    featurizer = sf.Featurizer(sf.Unigram("subject") + sf.Unigram("body"))
    for work, options, target in (
        ("one core", {"n_jobs": 1}, 6),
        ("two cores, default at this size", {"n_jobs": 2}, 10),
        ("two cores, processes already started", {"n_jobs": 2, "prefer": "processes"}, 10),
    ):
        yield Case(
            f"6,046 raw mails to a matrix through shards, {work}",
            "email (compat32), selectolax, HashingVectorizer",
            lambda options=options: featurize_to_shards(directory, featurizer, **options).stack(),
            partial(run_peer_script, directory),
            target,
            check_similar_size,
            in_process=False,
        )


def check_same_shards(ours: object, theirs: object) -> None:
    assert (ours.shape, ours.n_values) == (theirs.shape, theirs.n_values)


def list_job_cases() -> Iterator[Case]:
    path = write_text(get_temporary_directory() / "jobs.tsv", 128)
    for work, recipe in (
        ("featurize", build_stages()[0]),
        ("featurize, prune, select, normalize", build_stages()),
    ):
        run = partial(featurize_to_shards, path, recipe)
        two, one = partial(run, n_jobs=2), partial(run, n_jobs=1)
        yield Case(
            f"128 MB: {work}, two jobs",
            "one job",
            two,
            one,
            1.7,
            check_same_shards,
            in_process=False,
        )


def list_dask_cases() -> Iterator[Case]:
    import dask.bag
    from dask_ml.feature_extraction.text import HashingVectorizer as DaskHashingVectorizer
    from distributed import Client

    lines, paths = (
        generate_growing_lines(),
        [get_temporary_directory() / f"part{n}.tsv" for n in range(PARTITIONS)],
    )
    for path in paths:
        write_text(path, PARTITION_MEGABYTES, lines)
    cluster = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(**cluster, dashboard_address=None, set_as_default=False) as client:

        def peer(longest: int) -> tuple[int, int]:
            """Leave the matrices on the workers, which spares the peer writing them."""
            rows = dask.bag.read_text([str(path) for path in paths], encoding="utf-8")
            texts = rows.filter("label\ttext\n".__ne__).map(lambda row: row.partition("\t")[2])
            options = {"alternate_sign": False, "norm": None, "binary": True}
            X = DaskHashingVectorizer(ngram_range=(1, longest), **options).transform(texts)
            sizes = [dask.delayed(lambda b: (b.shape[0], b.nnz))(b) for b in X.to_delayed().flat]
            return tuple(map(sum, zip(*client.compute(sizes, sync=True), strict=True)))

        def check(ours: object, theirs: tuple[int, int]) -> None:
            assert ours.shape[0] == theirs[0], (ours.shape, theirs)
            assert 0.8 < ours.n_values / theirs[1] < 1.25, (ours.n_values, theirs)

        for name, template, longest in (
            ("words", sf.Unigram(), 1),
            ("words and bigrams", sf.Unigram() + sf.Bigram(), 2),
        ):
            # One split for each file, as the peer has one partition.
            options = {"scheduler": client, "shard_bytes": PARTITION_MEGABYTES * 1_100_000}
            yield Case(
                f"{PARTITIONS * PARTITION_MEGABYTES} MB on two Dask workers, {name}",
                "dask-ml HashingVectorizer",
                partial(featurize_to_shards, paths, sf.Featurizer(template), **options),
                partial(peer, longest),
                8,
                check,
                in_process=False,
            )


def list_cases() -> Iterator[Case]:
    yield from list_mail_cases()
    yield from list_job_cases()
    yield from list_dask_cases()

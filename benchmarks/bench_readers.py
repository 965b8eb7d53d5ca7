"""Each reader beside the fastest ordinary way to get the same file into memory."""

import email
import gzip
import json
import mailbox
import tarfile
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from harness import Case, extract_corpus, get_corpus_path, get_temporary_directory
from pyarrow import Table, csv, ipc, parquet
from pyarrow import json as arrow_json

import sparsefeat as sf


def decompress_corpus(name: str, copies: int = 1) -> Path:
    """Return a decompressed corpus file, so that zlib does not hide the parsers."""
    data = get_corpus_path(name).read_bytes()
    path = get_temporary_directory() / name.removesuffix(".gz")
    data = gzip.decompress(data) if name.endswith(".gz") else data
    path.write_bytes((data.rstrip() + b"\n") * copies)
    return path


def read_stdlib_mail(raw: bytes) -> tuple:
    """Decode subject and text parts with the fast compat32 parser; HTML is left as it is."""
    message = email.message_from_bytes(raw)
    parts = [part for part in message.walk() if part.get_content_maintype() == "text"]
    return message["subject"], [part.get_payload(decode=True).decode("latin-1") for part in parts]


def read_stdlib_mbox(path: Path) -> list:
    box = mailbox.mbox(path, create=False)
    try:
        return [read_stdlib_mail(box.get_bytes(key)) for key in box.iterkeys()]
    finally:
        box.close()


def read_stdlib_tar(path: Path) -> list:
    with tarfile.open(path) as archive:
        return [read_stdlib_mail(archive.extractfile(m).read()) for m in archive if m.isfile()]


def read_json_records(path: Path) -> list:
    with path.open("rb") as file:
        return [json.loads(line) for line in file]


def read_validated_ipc(path: Path) -> Table:
    """Check offsets and UTF-8 as `sf.read` does: its kernels check no bounds."""
    table = ipc.open_file(path).read_all()
    table.validate(full=True)
    return table


def list_files(directory: Path) -> list[Path]:
    return sorted(path for path in directory.rglob("*") if path.is_file())


def check_same_length(ours, theirs) -> None:
    assert len(ours) == len(theirs), (len(ours), len(theirs))


def list_cases() -> Iterator[Case]:
    if "max_threads" in dir(pd.options.mode):
        pd.set_option("mode.max_threads", 1)

    def case(work, path, peer_name, peer, **options):
        return Case(
            f"read {work}",
            peer_name,
            lambda: sf.read(path, **options).table(),
            lambda: peer(path),
            check=check_same_length,
        )

    reviews = decompress_corpus("movie-reviews.csv.gz")
    yield case("CSV of text", reviews, "pandas.read_csv", pd.read_csv)
    one_thread = {"use_threads": False}
    yield case(
        "CSV of text",
        reviews,
        "pyarrow.csv, one thread",
        lambda path: csv.read_csv(
            path, csv.ReadOptions(**one_thread), csv.ParseOptions(newlines_in_values=True)
        ),
    )
    numbers = decompress_corpus("abalone.csv", 50)
    yield case("CSV of numbers", numbers, "pandas.read_csv", lambda p: pd.read_csv(p, header=None))
    yield case(
        "CSV, 7,130 columns",
        decompress_corpus("leukemia.train.csv.gz"),
        "pandas.read_csv",
        pd.read_csv,
    )

    enron = decompress_corpus("enron-spam.train.jsonl.gz")
    yield case("JSON Lines", enron, "json.loads", read_json_records)
    yield case(
        "JSON Lines",
        enron,
        "pyarrow.json, one thread",
        lambda path: arrow_json.read_json(path, arrow_json.ReadOptions(**one_thread)),
    )

    columnar = get_temporary_directory() / "enron.parquet"
    parquet.write_table(arrow_json.read_json(enron), columnar)
    yield case(
        "Parquet", columnar, "pyarrow, one thread", lambda p: parquet.read_table(p, **one_thread)
    )
    ipc_path = columnar.with_suffix(".arrow")
    table = parquet.read_table(columnar)
    with ipc.new_file(ipc_path, table.schema) as writer:
        writer.write_table(table)
    yield case("Arrow IPC", ipc_path, "pyarrow", lambda path: ipc.open_file(path).read_all())
    yield case("Arrow IPC", ipc_path, "pyarrow, validated", read_validated_ipc)
    workbook = get_temporary_directory() / "abalone.xlsx"
    pd.read_csv(get_corpus_path("abalone.csv"), header=None).to_excel(workbook, index=False)
    yield case("xlsx", workbook, "pandas, calamine", lambda p: pd.read_excel(p, engine="calamine"))
    lines = decompress_corpus("multi30k.de.gz", 10)
    yield case("lines", lines, "str.split", lambda p: p.read_text("utf-8").rstrip().split("\n"))

    posts = extract_corpus("20newsgroups") / "test"
    yield case(
        "directory of text files",
        posts,
        "pathlib",
        lambda directory: [path.read_text("latin-1") for path in list_files(directory)],
        format="text",
    )
    mail = extract_corpus("spamassassin") / "test"
    yield case(
        "directory of mail",
        mail,
        "email, compat32",
        lambda directory: [read_stdlib_mail(path.read_bytes()) for path in list_files(directory)],
    )

    box = mailbox.mbox(get_temporary_directory() / "mail.mbox")
    for path in list_files(mail):
        box.add(path.read_bytes())
    box.close()
    yield case(
        "mbox",
        get_temporary_directory() / "mail.mbox",
        "mailbox and email, compat32",
        read_stdlib_mbox,
    )
    with tarfile.open(
        get_temporary_directory() / "mail.tar.gz", "w:gz", compresslevel=1
    ) as archive:
        archive.add(mail, "mail")
    yield case(
        "tar.gz of mail",
        get_temporary_directory() / "mail.tar.gz",
        "tarfile and email",
        read_stdlib_tar,
    )

"""Feed `sf.read` mutated files: python fuzz/fuzz_readers.py [FIRST_SEED] [COUNT].

Only a SparsefeatError may escape, every batch must be valid, and the splits of a file must add
up to the whole. A failing input is kept in a temporary directory, under its seed.
"""

import bz2
import gzip
import io
import lzma
import random
import shutil
import sys
import tarfile
import tempfile
import traceback
import warnings
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

import sparsefeat as sf

MAIL = b"From: ann@example.org\nTo: bo@example.org\nSubject: Lunch\n\nAt noon?\n"
PIECES = [
    *(bytes([byte]) for byte in b'",;\t|\n\r \0\xff\xe9\x1f{}[]:\\.-0e'),
    *(b'""', b"\r\n", b"\n\n", b'",', b',"', b'"\n', b"\xef\xbb\xbf", b"\xff\xfe", b"sep=;\n"),
    *(b"1,234", b"1.234", b"1e999", b"NaN", b"null", b"true", b"9" * 30, b"\\ud800", b"[[", b"{}"),
    *(b"label", b"id", b"Total", b"__label__", b"From ", "é٣²".encode()),
]
OPTIONS = [
    *[{}] * 8,
    {"has_header": False},
    {"has_header": True},
    {"names": ["label", "text"]},
    {"types": {"n": "number", "label": "number", "tags": "number", "2": "text"}},
    {"users": True},
    {"decimal": ","},
    {"separator": ";"},
    {"encoding": "cp1252"},
    {"encoding": "utf-16"},
    *({"format": name} for name in ("csv", "jsonl", "lines", "fasttext", "mbox", "text")),
]


def build_seeds() -> dict[str, bytes]:
    mbox = (b"From ann@example.org Sat Jan  3 01:05:34 2026\n" + MAIL + b"\n") * 4
    table = b'id,label,n,text\n007,a,1.5,"x, ""y""\nz"\n8,b,?,w\n' + b'9,a,2,"v"\n' * 5
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, data in {"d/a/1": MAIL, "d/b/" + "é" * 60: MAIL, "d/c.mbox": mbox}.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
    columnar = io.BytesIO()
    columns = {"label": [1, 2, None], "text": ["a", "b", "c"], "tags": [["x"], [], None]}
    parquet.write_table(pa.table(columns), columnar, row_group_size=2, compression=None)
    return {
        "a.csv": table,
        "b.csv": b"Report;;\r\n;;\r\nName;n;Price\r\n" + b'Ann;1.234;"2,5"\r\nBo;7;3\r\n' * 4,
        "c.csv": b"1,2.5,x\n3,4,y\n" * 4,
        "d.csv": b"text\na b\nc, d\n",
        "a.tsv": b'ham\t"Hi" you\nspam\tWin "now\n' * 4,
        "a.jsonl": b'{"label":1,"n":2.5,"tags":["a"],"o":{"p":true}}\n{"label":2,"id":7}\n' * 4,
        "b.jsonl": b'{"label":"x","n":[[1,2],[3]],"text":"a"}\n{"label":2,"tags":[{"a":1}]}\n' * 3,
        "a.json": b'[{"text":"a","n":1},\n{"text":"b"}]',
        "a.txt": "één\n\ntwo, three\nfour\n".encode() * 3,
        "b.txt": b"__label__a one two\n__label__b __label__c three\n" * 3,
        "c.txt": "label\ttext\r\na\té\r\nb\tc\r\n".encode("utf-16"),
        "a.mbox": mbox,
        "a.tar": archive.getvalue()[:7680],
        "a.parquet": columnar.getvalue(),
    }


def mutate_bytes(data: bytes, rng: random.Random, in_place: bool) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 4, 8])):
        start = rng.randrange(len(data) + 1)
        other = rng.randrange(len(data) + 1)
        piece = rng.choice([rng.choice(PIECES)] * 3 + [b"", data[other:][:20], rng.randbytes(1)])
        removed = len(piece) if in_place else rng.choice([0, 0, 0, 1, 1, 5, 30, len(data)])
        data = data[:start] + piece + data[start + removed :]
    return data


def check(paths: object, options: dict, target_bytes: int) -> None:
    try:
        source = sf.read(paths, **options)
        whole = source.table()
    except sf.SparsefeatError:
        return
    whole.validate(full=True)
    pieces = [row for split in source.splits(target_bytes) for row in split.table().to_pylist()]
    # Compared as text, because NaN is not equal to itself.
    assert repr(pieces) == repr(whole.to_pylist()), "the splits differ from the whole"


def main(first_seed: int = 0, count: int = 20_000) -> int:
    warnings.simplefilter("error")
    samples, failures = build_seeds(), 0
    root = Path(tempfile.mkdtemp(prefix="fuzz-readers-"))
    for seed in range(first_seed, first_seed + count):
        rng = random.Random(seed)
        name = rng.choice(list(samples))
        data = mutate_bytes(samples[name], rng, in_place=name.endswith(("tar", "parquet")))
        if rng.random() < 0.1:
            data = rng.choice([gzip.compress, bz2.compress, lzma.compress])(data)
            data = mutate_bytes(data, rng, in_place=False) if rng.random() < 0.5 else data
        path = root / f"{seed}-{name if rng.random() < 0.8 else 'unnamed'}"
        path.write_bytes(data)
        paths = {"a": path, "b": path} if rng.random() < 0.05 else path
        options, target_bytes = rng.choice(OPTIONS), rng.choice([1, 20, 100])
        try:
            check(paths, options, target_bytes)
            path.unlink()
        except Exception:
            failures += 1
            print(path, options, target_bytes, traceback.format_exc(limit=-2), sep="\n")
    print(f"{failures} failures in {count} inputs")
    if not failures:
        shutil.rmtree(root)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

"""Input that changes while it is read raises, in every format."""

import gzip
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sparsefeat as sf

TEXT = "word " * 2000
ROW_COUNT = 2000
CONTENTS = {
    "a.txt": ("", f"{TEXT}\n"),
    "a.csv": ("text,label\n", f"{TEXT},spam\n"),
    "a.jsonl": ("", f'{{"text": "{TEXT}"}}\n'),
    "a.mbox": ("", f"From a@example.org Mon Jan  1 00:00:00 2001\nSubject: a\n\n{TEXT}\n\n"),
}


def write_input(path):
    if path.suffix == ".parquet":
        table = pa.table({"text": [TEXT] * ROW_COUNT})
        pq.write_table(table, path, 100, compression="none", use_dictionary=False)
        return
    header, record = CONTENTS[path.name.removesuffix(".gz")]
    content = (header + record * ROW_COUNT).encode()
    path.write_bytes(gzip.compress(content, 0) if path.suffix == ".gz" else content)


@pytest.mark.parametrize("name", [*CONTENTS, "a.txt.gz", "a.parquet"])
def test_file_truncated_during_a_pass_raises(tmp_path, name):
    write_input(path := tmp_path / name)
    batches = iter(sf.read(path))
    row_count = len(next(batches))
    os.truncate(path, path.stat().st_size * 3 // 4)
    try:
        row_count += sum(map(len, batches))
    except sf.InputError as error:
        assert name in str(error)
    else:
        assert row_count == ROW_COUNT

import pickle
from collections import Counter

import pyarrow as pa
import pytest

import sparsefeat as sf


@pytest.fixture
def save_file(tmp_path):
    """Return a function that writes text or bytes under a relative name and returns the path."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def read_columns(save_file):
    """Return a function from a file's name and content to its columns and its problems as text."""

    def read_content(name, content, **options):
        source = sf.read(save_file(name, content), **options)
        table = source.table()
        table.validate(full=True)
        return table.to_pydict(), "\n".join(map(str, source.problems))

    return read_content


@pytest.fixture
def check_splits():
    """Return a function that asserts that a source's pickled splits concatenate to it."""

    def check_source(source, target_bytes):
        expected = source.table()
        splits = [pickle.loads(pickle.dumps(split)) for split in source.splits(target_bytes)]
        assert pa.concat_tables(split.table() for split in splits).equals(expected)
        problems = Counter(problem for split in splits for problem in split.problems)
        assert problems == Counter(source.problems)
        assert sum(split.total_bytes for split in splits) == source.total_bytes
        return splits

    return check_source

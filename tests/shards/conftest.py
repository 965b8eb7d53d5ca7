import pytest
from support.shards import write_table


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("input") / "table.csv")


@pytest.fixture
def output_directory(tmp_path):
    return tmp_path / "shards"

import os
import tarfile
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def corpora():
    """The folder of real corpora; tests that need it skip without it."""
    folder = os.environ.get("SPARSEFEAT_CORPORA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("SPARSEFEAT_CORPORA names no folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def unpacked(corpora, tmp_path_factory):
    """A function from an archive's name, such as "spamassassin", to its unpacked folder."""
    scratch = tmp_path_factory.mktemp("corpora")

    def unpack(name):
        if not (scratch / name).exists():
            with tarfile.open(corpora / f"{name}.tar.xz") as archive:
                archive.extractall(scratch)
        return scratch / name

    return unpack


@pytest.fixture(scope="session")
def sample_mailbox():
    return Path(__file__).parent.parent / "corpora" / "sample"

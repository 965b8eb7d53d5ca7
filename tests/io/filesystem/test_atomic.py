import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

from sparsefeat.errors import StorageError
from sparsefeat.io.filesystem.atomic import atomic_write


@pytest.fixture
def existing_file(tmp_path):
    (tmp_path / "out").write_bytes(b"earlier")
    return tmp_path / "out"


def test_the_file_changes_only_when_the_block_ends(existing_file):
    with atomic_write(existing_file) as file:
        file.write(b"new")
        file.flush()
        assert existing_file.read_bytes() == b"earlier"
    assert existing_file.read_bytes() == b"new"
    assert os.listdir(existing_file.parent) == ["out"]


@pytest.mark.parametrize(
    ("failure", "raised", "message"),
    [
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (OSError(errno.ENOSPC, "No space"), StorageError, "out. The disk is full"),
    ],
)
def test_failure_keeps_existing_file_and_removes_temporary(existing_file, failure, raised, message):
    with pytest.raises(raised, match=message), atomic_write(existing_file) as file:
        file.write(b"half")
        raise failure
    assert existing_file.read_bytes() == b"earlier"
    assert os.listdir(existing_file.parent) == ["out"]


@pytest.mark.parametrize(("name", "cause"), [("no/out", "does not exist"), ("", "is a directory")])
def test_invalid_path_error_names_cause(tmp_path, name, cause):
    with pytest.raises(StorageError, match=cause), atomic_write(tmp_path / name):
        pass


def test_permissions_are_those_of_a_plain_write(existing_file):
    new = existing_file.with_name("n" * 255)
    plain_mode = existing_file.stat().st_mode
    existing_file.chmod(0o640)
    for path in (existing_file, new):
        with atomic_write(path):
            pass
    assert stat.S_IMODE(existing_file.stat().st_mode) == 0o640
    assert new.stat().st_mode == plain_mode


def test_a_link_stays_a_link(existing_file):
    link = existing_file.with_name("link")
    link.symlink_to(existing_file)
    with atomic_write(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert existing_file.read_bytes() == b"new"


def test_standard_output_appended_to_a_file_does_not_replace_it(existing_file):
    script = (
        "from sparsefeat.io.filesystem.atomic import atomic_write\n"
        "with atomic_write('/dev/stdout') as file: file.write(b' and more')"
    )
    with existing_file.open("ab") as output:
        subprocess.run([sys.executable, "-c", script], stdout=output, check=True)
    assert existing_file.read_bytes() == b"earlier and more"


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_termination_signal_leaves_the_previous_file_alone(tmp_path, name):
    (tmp_path / "model").write_text("previous")
    script = f"""
import signal
from sparsefeat.io.filesystem.atomic import atomic_write
signal.signal(signal.{name}, signal.SIG_DFL)
with atomic_write("model") as file:
    file.write(b"new")
    signal.raise_signal(signal.{name})
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert result.returncode == 128 + signal.Signals[name]
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model": "previous"}

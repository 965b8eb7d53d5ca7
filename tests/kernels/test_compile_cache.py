import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sparsefeat

SCRIPT = """
import numpy as np
from sparsefeat.data.hashing import combine_hashes
print(combine_hashes(np.array([4034474214], "u4"), np.array([0], "u4"))[0])
"""


@pytest.fixture
def run_kernel(tmp_path):
    """Run one small kernel from a copy of the package whose directory cannot hold a cache."""
    package = tmp_path / "sparsefeat"
    shutil.copytree(Path(sparsefeat.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # Permissions do not stop root, but a file at the directory's path does.
    (package / "kernels" / "__pycache__").touch()

    def run_kernel(user_cache, prelude=""):
        environment = {**os.environ, "XDG_CACHE_HOME": str(user_cache), "NUMBA_CACHE_DIR": ""}
        command = [sys.executable, "-c", prelude + SCRIPT]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )

    return run_kernel


def test_compiles_once_and_again_when_a_callee_changes(run_kernel, tmp_path):
    first, second = run_kernel(tmp_path / "cache"), run_kernel(tmp_path / "cache")
    assert first.stderr.count("compiling") == 1
    assert (second.stdout, second.stderr) == (first.stdout, "")
    lanes = tmp_path / "sparsefeat" / "kernels" / "lanes.py"
    lanes.write_text(lanes.read_text().replace("IRBuilder.lshr", "IRBuilder.shl"))
    assert run_kernel(tmp_path / "cache").stdout != first.stdout


def test_works_without_a_writable_cache(run_kernel, tmp_path):
    (tmp_path / "file").touch()
    result = run_kernel(tmp_path / "file")
    assert result.stdout.strip().isdigit()
    assert "NUMBA_CACHE_DIR" in result.stderr


def test_damaged_cache_is_compiled_again(run_kernel, tmp_path):
    expected = run_kernel(tmp_path / "cache").stdout
    [path] = (tmp_path / "cache").rglob("*.bin")
    content = path.read_bytes()
    code_start = content.index(b"\x7fELF") if b"\x7fELF" in content else len(content) // 4
    zeroed = content[: code_start + 64] + bytes(512) + content[code_start + 576 :]
    for damaged in (content[: len(content) // 2], zeroed):
        path.write_bytes(damaged)
        result = run_kernel(tmp_path / "cache")
        assert (result.stdout, result.stderr.count("compiling")) == (expected, 1)
    assert run_kernel(tmp_path / "cache").stderr == ""


def test_full_cache_disk_costs_only_the_compile_time(run_kernel, tmp_path):
    pytest.importorskip("resource")
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_kernel(tmp_path / "cache", prelude).stdout.strip().isdigit()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_cached_kernel_loads_without_the_compiler_registries(run_kernel, tmp_path):
    prelude = "import atexit, sys; atexit.register(lambda: print('numba.np.linalg' in sys.modules))"
    compiled, cached = (run_kernel(tmp_path / "cache", prelude).stdout.split() for _ in range(2))
    assert (compiled[1], cached) == ("True", [compiled[0], "False"])

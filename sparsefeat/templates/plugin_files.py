"""Importing plugins from Python files that the user names. No stored file ever names one."""

import hashlib
import os
import sys
import traceback
from importlib.machinery import SourceFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path

from sparsefeat.errors import SpecError

# The source with which each file was imported, in order.
_imported_sources: dict[Path, bytes] = {}


def import_plugin_file(path: str | os.PathLike[str]) -> None:
    """Run a Python file as a module, which registers its templates, unless that has been done.

    The file can import the modules beside it. Worker processes import it from the same path.
    """
    file = Path(path).resolve()
    try:
        source = file.read_bytes()
    except OSError as error:
        raise SpecError(f"Cannot read the plugin file {path}: {error.strerror}.") from error
    if _imported_sources.get(file) == source:
        return
    # The digest keeps a file such as email.py from replacing another module.
    name = f"{file.stem.replace('.', '_')}_{hashlib.sha256(bytes(file)).hexdigest()[:8]}"
    loader = SourceFileLoader(name, str(file))
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    if str(file.parent) not in sys.path:
        sys.path.append(str(file.parent))
    try:
        # Cached bytecode would miss an edit that keeps the size and the modification second.
        exec(loader.source_to_code(source, str(file)), vars(module))
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        _imported_sources.pop(file, None)
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(file)]
        raise SpecError(
            f"The plugin file {path}{''.join(lines[-1:])} failed: {type(error).__name__}: {error}"
        ) from error
    _imported_sources[file] = source


def list_plugin_files() -> tuple[Path, ...]:
    """Return the imported files that still exist, for a worker process to import."""
    return tuple(file for file in _imported_sources if file.exists())

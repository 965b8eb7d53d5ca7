"""The `--plugin` option."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Option

_PluginFiles = Annotated[
    list[Path] | None,
    Option(metavar="FILE.py", help="A Python file of templates to import; may be repeated."),
]


def add_plugin_option(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option `--plugin`, whose files are imported before it runs."""

    @wraps(command)
    def run_command(plugin: list[Path] | None = None, **keywords: Any) -> None:
        for path in plugin or ():
            from sparsefeat.templates.plugin_files import import_plugin_file

            import_plugin_file(path)
        command(**keywords)

    option = inspect.Parameter(
        "plugin", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_PluginFiles
    )
    parameters = [*inspect.signature(command).parameters.values(), option]
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {**command.__annotations__, "plugin": _PluginFiles}
    return run_command

"""The entry point: it registers the commands, and turns an error into a message and a status."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from sparsefeat import __version__
from sparsefeat.cli.compress import compress
from sparsefeat.cli.cross_validate import cross_validate
from sparsefeat.cli.demo import demo
from sparsefeat.cli.evaluate import evaluate
from sparsefeat.cli.explain import explain
from sparsefeat.cli.featurize import featurize
from sparsefeat.cli.help import SectionedCommand
from sparsefeat.cli.learn import learn
from sparsefeat.cli.listings import recipe, templates
from sparsefeat.cli.plugins import add_plugin_option
from sparsefeat.cli.predict import predict
from sparsefeat.cli.rank import rank
from sparsefeat.cli.report import report
from sparsefeat.cli.serve import serve
from sparsefeat.cli.terminal import print_message, show_library_messages
from sparsefeat.cli.train import train
from sparsefeat.cli.translation import translate_message
from sparsefeat.errors import SparsefeatError
from sparsefeat.io.filesystem.termination import exit_on_termination

_COMMANDS = (
    train,
    evaluate,
    cross_validate,
    predict,
    learn,
    explain,
    report,
    featurize,
    rank,
    compress,
    serve,
    recipe,
    templates,
    demo,
)
# Typer exports no name for the base of its usage errors in every supported version.
_UsageError: Any = typer.BadParameter.__base__
_INTERRUPTED = 130


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"sparsefeat {__version__}")
        raise typer.Exit


def _parse_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Sparse features and linear models from mail, text and tables."""


def create_app() -> typer.Typer:
    # Help drawn by rich takes longer to import than everything else here together.
    app = typer.Typer(
        callback=_parse_global_options,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    for command in _COMMANDS:
        register = app.command(cls=SectionedCommand)
        register(command if command in (recipe, demo) else add_plugin_option(command))
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    argv = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if arguments is None:
        # Numba's modules are many long-lived objects, which the collector would scan repeatedly.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with exit_on_termination(), show_library_messages(argv):
            command = typer.main.get_command(create_app())
            status = command.main(argv, "sparsefeat", standalone_mode=False) or 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return 1
    except _UsageError as error:
        name = error.ctx.command_path if error.ctx else "sparsefeat"
        print_message(f"error: {error.format_message()} See '{name} --help'.")
        return 2
    except SparsefeatError as error:
        print_message(f"error: {translate_message(str(error), argv)}")
        return 1
    except OSError as error:
        print_message(
            f"error: {error.filename or 'Input or output failed'}: {error.strerror or error}."
        )
        _discard_output()
        return 1
    except MemoryError:
        print_message(
            "error: Out of memory. Run featurize into a directory of shards, and train on that."
        )
        return 1
    if status == _INTERRUPTED:
        print_message("Interrupted.")
    return status


def _discard_output() -> None:
    """Keep Python from failing once more on standard output as it exits."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)

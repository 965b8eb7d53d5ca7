"""The arguments and options that several commands share."""

import inspect
import logging
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sparsefeat.cli.help import COLUMN_OPTIONS, FORMAT_OPTIONS, RECIPE_OPTIONS
from sparsefeat.errors import SpecError, StorageError

# Plain assignments, not `type` statements: Typer reads these annotations at run time.
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file.")]
Inputs = Annotated[
    list[str],
    Argument(metavar="INPUT", help="Files, directories, archives, or - for standard input."),
]
RecipeName = Annotated[
    str | None,
    Option(
        "--recipe",
        metavar="RECIPE",
        help="email, text, multitask, table or a TOML file. [default: inferred]",
        rich_help_panel=RECIPE_OPTIONS,
    ),
]
Ignore = Annotated[
    list[str] | None,
    Option(
        metavar="COLUMN",
        help="A column to leave out; may be repeated.",
        rich_help_panel=COLUMN_OPTIONS,
    ),
]
Task = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="classes or regression. [default: classes, unless clearly continuous]",
        rich_help_panel=RECIPE_OPTIONS,
    ),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="NAME=VALUE",
        help="Override a recipe definition; may be repeated.",
        rich_help_panel=RECIPE_OPTIONS,
    ),
]
IdColumn = Annotated[
    str | None,
    Option("--id", metavar="COLUMN", help="The column of row ids.", rich_help_panel=COLUMN_OPTIONS),
]
# Keyword arguments for `sf.train`, `sf.evaluate`, `InputOptions.from_keywords` and similar.
type InputKeywords = dict[str, Any]


def _parse_input_options(
    text: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="A column of text; may be repeated.",
            rich_help_panel=COLUMN_OPTIONS,
        ),
    ] = None,
    label: Annotated[
        list[str] | None,
        Option(
            metavar="COLUMN",
            help="The column of labels; repeat it for 0/1 columns.",
            rich_help_panel=COLUMN_OPTIONS,
        ),
    ] = None,
    label_separator: Annotated[
        str | None,
        Option(
            metavar="TEXT",
            help="Split each label cell into a set of labels.",
            rich_help_panel=COLUMN_OPTIONS,
        ),
    ] = None,
    user: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="The column of users, 'folder', or a header such as 'to'.",
            rich_help_panel=COLUMN_OPTIONS,
        ),
    ] = None,
    user_id: Annotated[
        str | None,
        Option(metavar="NAME", help="The user of every row.", rich_help_panel=COLUMN_OPTIONS),
    ] = None,
    types: Annotated[
        list[str] | None,
        Option(
            "--type",
            metavar="COLUMN=TYPE",
            help="Read a column as 'text' or as 'number'.",
            rich_help_panel=COLUMN_OPTIONS,
        ),
    ] = None,
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The input format, such as mail, lines or csv.",
            rich_help_panel=FORMAT_OPTIONS,
        ),
    ] = None,
    names: Annotated[
        str | None,
        Option(
            metavar="A,B,...",
            help="Column names for a file without a header.",
            rich_help_panel=FORMAT_OPTIONS,
        ),
    ] = None,
    has_header: Annotated[
        bool | None,
        Option(
            "--has-header/--no-header",
            help="Whether the file has a header row.",
            rich_help_panel=FORMAT_OPTIONS,
        ),
    ] = None,
    separator: Annotated[
        str | None,
        Option(metavar="CHAR", help="The cell separator.", rich_help_panel=FORMAT_OPTIONS),
    ] = None,
    decimal: Annotated[
        str | None, Option(metavar="CHAR", help="The decimal mark.", rich_help_panel=FORMAT_OPTIONS)
    ] = None,
    encoding: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The input encoding, such as cp1252.",
            rich_help_panel=FORMAT_OPTIONS,
        ),
    ] = None,
    table: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The workbook sheet or JSON key to read.",
            rich_help_panel=FORMAT_OPTIONS,
        ),
    ] = None,
    verbose: Annotated[
        bool, Option("--verbose", "-v", help="List every problem in the input.")
    ] = False,
) -> InputKeywords:
    if verbose:
        logging.getLogger("sparsefeat").setLevel(logging.DEBUG)
    pairs = [item.rpartition("=") for item in types or ()]
    if not all(column for column, _, _ in pairs):
        raise SpecError("--type takes a column and its type, as in --type zip=text.")
    options = {
        "text": text or None,
        "label": label or None,
        "label_separator": label_separator,
        "user": user,
        "user_id": user_id,
        "types": {column: kind for column, _, kind in pairs} or None,
        "format": format,
        "names": names and names.split(","),
        "has_header": has_header,
        "separator": separator,
        "decimal": decimal,
        "encoding": encoding,
        "table": table,
    }
    return {name: value for name, value in options.items() if value is not None}


def add_input_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command every input option, collected in its keyword-only argument `input_options`."""
    command_parameters = [
        p for p in inspect.signature(command).parameters.values() if p.name != "input_options"
    ]
    shared = dict(inspect.signature(_parse_input_options).parameters)
    if all(parameter.name != "model" for parameter in command_parameters):
        del shared["user_id"]
    parameters = [*command_parameters, *(p.replace(kind=p.KEYWORD_ONLY) for p in shared.values())]

    @wraps(command)
    def run_command(**keywords: Any) -> None:
        input_options = _parse_input_options(**{name: keywords.pop(name) for name in shared})
        command(**keywords, input_options=input_options)

    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command


def prepare_output_path(path: Path, inputs: Sequence[str | Path | None] = ()) -> None:
    """Create an output file's directory, and reject an unusable path before any long work."""
    from sparsefeat.io.filesystem.atomic import reject_url
    from sparsefeat.io.filesystem.outputs import require_not_input

    reject_url(path)
    if path.is_dir():
        raise StorageError(f"Cannot write {path}. It is a directory. Give the name of a file.")
    require_not_input(path, list(filter(None, inputs)))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise StorageError(
            f"Cannot create the directory {path.parent}: {error.strerror}."
        ) from error


def parse_fit_options(
    ignore: list[str] | None, task: str | None, assignments: list[str] | None
) -> dict[str, Any]:
    """Return those of `Ignore`, `Task` and `Settings` that were given, as keyword arguments."""
    pairs = [item.partition("=") for item in assignments or ()]
    if not all(value for _, _, value in pairs):
        raise SpecError("--set takes a definition and its value, as in --set bigrams=0.")
    settings = {name.strip(): value for name, _, value in pairs}
    options = {"ignore": ignore, "task": task, "settings": settings}
    return {name: value for name, value in options.items() if value}

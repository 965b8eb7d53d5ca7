"""`sparsefeat recipe` and `sparsefeat templates`."""

import inspect
from typing import Annotated

from typer import Argument

from sparsefeat.cli.terminal import escape_text, print_table
from sparsefeat.recipes.builtin_recipes import BUILTIN_RECIPE_NAMES, read_builtin_recipe


def recipe(
    name: Annotated[
        str | None, Argument(metavar="NAME", help=", ".join(BUILTIN_RECIPE_NAMES))
    ] = None,
) -> None:
    """Print a built-in recipe to edit, or list them."""
    if name:
        print(read_builtin_recipe(name), end="")
    else:
        summaries = (
            read_builtin_recipe(item).removeprefix("# ").partition(".")[0]
            for item in BUILTIN_RECIPE_NAMES
        )
        print_table(list(zip(BUILTIN_RECIPE_NAMES, summaries, strict=True)), left_count=2)


def templates(
    name: Annotated[str | None, Argument(metavar="NAME", help="The template to describe.")] = None,
) -> None:
    """List the templates, including plugins."""
    from sparsefeat.templates import registry

    if name:
        for line in (inspect.getdoc(registry.lookup(name)) or name).splitlines():
            print(escape_text(line))
    else:
        rows = [
            (item.name, item.origin, item.error or item.summary) for item in registry.available()
        ]
        print_table(rows, left_count=3)

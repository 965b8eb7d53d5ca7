"""The layout of a command's `--help` page."""

from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperOption

# Values of `rich_help_panel`, in the order of their sections.
STEP_OPTIONS = "Steps"
SHARD_OPTIONS = "Shards"
RECIPE_OPTIONS = "Recipe"
COLUMN_OPTIONS = "Columns"
FORMAT_OPTIONS = "File format (detected by default)"
_SECTIONS = (
    "Arguments",
    "Options",
    STEP_OPTIONS,
    SHARD_OPTIONS,
    RECIPE_OPTIONS,
    COLUMN_OPTIONS,
    FORMAT_OPTIONS,
)


class SectionedCommand(TyperCommand):
    """Plain-text help in sections. Typer groups options only when rich draws the page."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (p for p in self.get_params(ctx) if isinstance(p, TyperArgument))
        return ["[OPTIONS]", *map(_format_argument, arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in _SECTIONS}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, TyperArgument):
                sections["Arguments"].append((_format_argument(parameter), parameter.help or ""))
            elif isinstance(parameter, TyperOption) and (row := parameter.get_help_record(ctx)):
                sections[parameter.rich_help_panel or "Options"].append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)


def _format_argument(argument: TyperArgument) -> str:
    name = f"{argument.metavar}{'...' if argument.nargs == -1 else ''}"
    return name if argument.required else f"[{name}]"

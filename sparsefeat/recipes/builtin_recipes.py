"""The built-in recipes, as text."""

from pathlib import Path

from sparsefeat.errors import SpecError, suggest_name

BUILTIN_RECIPE_NAMES = ("text", "email", "multitask", "table")


def read_builtin_recipe(name: str) -> str:
    """Return a built-in recipe's TOML, to read or to edit."""
    if name not in BUILTIN_RECIPE_NAMES:
        raise SpecError(
            f"There is no built-in recipe {name!r}. {suggest_name(name, BUILTIN_RECIPE_NAMES)}"
        )
    return Path(__file__).with_name(f"{name}.toml").read_text("utf-8")

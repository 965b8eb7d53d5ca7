"""Translating the Python parameters that library messages name to command-line options."""

import ast
import re
import shlex
from collections.abc import Sequence

# From parameter to option. Add a row with each new option that a library message can name.
_OPTIONS = {
    "as_label": "--as-label",
    "classes": "--classes",
    "decimal": "--decimal",
    "encoding": "--encoding",
    "folds": "--folds",
    "format": "--format",
    "group": "--group",
    "has_header": "--has-header",
    "id_column": "--id",
    "ignore": "--ignore",
    "label": "--label",
    "label_separator": "--label-separator",
    "level": "--level",
    "max_bytes": "--max-bytes",
    "max_fpr": "--max-fpr",
    "model": "--model",
    "names": "--names",
    "output_as": "--output-format",
    "overwrite": "--overwrite",
    "positive": "--positive",
    "recipe": "--recipe",
    "scheduler": "--scheduler",
    "score": "--score",
    "separator": "--separator",
    "settings": "--set",
    "table": "--table",
    "task": "--task",
    "text": "--text",
    "threshold": "--threshold",
    "time": "--time",
    "top_k": "--top-k",
    "tune": "--tune",
    "types": "--type",
    "user": "--user",
    "user_id": "--user-id",
}
# Phrases that do not follow the rule from `parameter=value` to `--option value`.
_PHRASES = {
    "has_header=False": "--no-header",
    "types={...}": "--type COLUMN=TYPE",
    "file imported first": "file imported with --plugin",
    "written by sf.save": "written by train",
    "Logging at DEBUG": "--verbose",
    "sf.save(result.model, path)": "--save-model",
}
_STRING = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_LITERAL = rf"{_STRING}|True|\[(?:{_STRING}|[, ])+\]|\{{{_STRING}: {_STRING}\}}"
# A quoted value, a call such as Hierarchy(a, separator='/'), or a path up to its file extension.
_VERBATIM = rf"(?<!\w){_STRING}|\w\([^()]*\)|(?<=\w)/(?:[^,:;.'\"]|\.(?! ))*?\.\w+"
_WORD_END = r"(?=[.,;:)]*(?:\s|$))"


def translate_message(message: str, arguments: Sequence[str] = ()) -> str:
    """Replace parameters by options. Quoted values, paths and `arguments` stay unchanged.

    >>> translate_message("The cell 'see label= ' is no number. Use task='classes'.")
    "The cell 'see label= ' is no number. Use --task classes."
    """
    literals = sorted((text for text in arguments if "=" in text), key=len, reverse=True)
    verbatim = "|".join([*map(re.escape, literals), _VERBATIM])
    phrases = "|".join(map(re.escape, _PHRASES))
    parameter = rf"(?P<name>{'|'.join(_OPTIONS)})=(?P<value>{_LITERAL})?"
    pattern = rf"{verbatim}|(?<![^\s(])(?:(?P<phrase>{phrases})|{parameter}){_WORD_END}"
    return re.sub(pattern, _format_option, message)


def _format_option(match: re.Match[str]) -> str:
    if not match["name"]:
        return _PHRASES[match["phrase"]] if match["phrase"] else match[0]
    option = _OPTIONS[match["name"]]
    if match["value"] in (None, "True"):
        return option
    try:
        value = ast.literal_eval(match["value"])
    except SyntaxError, ValueError:
        return match[0]
    if isinstance(value, dict):
        value = "=".join(*value.items())
    return f"{option} {shlex.quote(','.join(value) if isinstance(value, list) else value)}"

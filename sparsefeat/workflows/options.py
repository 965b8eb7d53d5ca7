"""The options that several workflows share."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sparsefeat.errors import SpecError

# What `sf.read` takes or returns, or a pandas, Polars or Arrow table.
type Inputs = Any
type ColumnSelection = str | Sequence[str] | None
# Called with the name of a stage, the completed count and the total count.
type ProgressCallback = Callable[[str, int, int], None]

USER_FROM_DIRECTORY = "folder"


@dataclass(frozen=True)
class InputOptions:
    """How to read the input, as `train` documents. `read_options` are passed to `sf.read`."""

    text: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # Several are 0/1 columns.
    user: str | None = None
    read_options: Mapping[str, Any] = field(default_factory=dict)
    user_id: str | int | None = None  # The user of every row, for a fitted model.
    label_separator: str | None = None  # "" keeps each cell whole; None decides by the cells.

    @property
    def label(self) -> str | None:
        return next(iter(self.labels), None)

    @classmethod
    def from_keywords(
        cls,
        text: ColumnSelection = None,
        label: ColumnSelection = None,
        user: str | None = None,
        user_id: str | int | None = None,
        label_separator: str | None = None,
        **read_options: object,
    ) -> InputOptions:
        labels = list(dict.fromkeys(to_string_list(label)))
        if not isinstance(label_separator, str | None):
            raise SpecError(f"label_separator= must be a string, got {label_separator!r}.")
        if len(labels) > 1 and label_separator:
            raise SpecError("label_separator= splits one column, but label= names several.")
        if user and user_id is not None:
            raise SpecError("user= reads each row's user and user_id= sets it. Pass only one.")
        return cls(to_string_list(text), labels, user, read_options, user_id, label_separator)


@dataclass(frozen=True)
class FitOptions:
    """How to fit a recipe to the input, as `train` documents."""

    ignore: ColumnSelection = None
    task: str = "auto"
    settings: Mapping[str, Any] | None = None

    @property
    def is_default(self) -> bool:
        return not (self.ignore or self.settings) and self.task == "auto"


def to_string_list(names: Any) -> list[str]:
    """Convert one name or path, several or None to a list."""
    is_scalar = isinstance(names, str | int | os.PathLike)
    return [str(name) for name in ([names] if is_scalar else names or ())]

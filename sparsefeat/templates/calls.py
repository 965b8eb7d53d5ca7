"""The base class of templates that call a user's function on each record."""

import os
import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from sparsefeat.data.columns import DEFAULT_FIELD
from sparsefeat.errors import InputError, SpecError
from sparsefeat.templates.base import Template, format_namespace, require_field
from sparsefeat.templates.batch import Batch

_EXCERPT_REPR = reprlib.Repr()
_EXCERPT_REPR.maxstring = _EXCERPT_REPR.maxother = 80


@dataclass(frozen=True, repr=False)
class FunctionTemplate(Template):
    """A template around a function. A decorator adds a field for each of the function's options.

    The function sees the one `field`, or a dict of the several, and nothing else of a record.
    """

    function: ClassVar[Callable[..., Any]]
    title: ClassVar[str]
    options: ClassVar[tuple[str, ...]] = ()

    field: Any = DEFAULT_FIELD

    def __post_init__(self) -> None:
        object.__setattr__(self, "field", validate_fields(self.field, self))
        for option in self.options:
            try:
                object.__setattr__(self, option, normalize_option(getattr(self, option)))
            except TypeError:
                raise SpecError(
                    f"The option {option!r} of {self.title} takes a number, a string, None or a "
                    f"list of those, so that it can be saved; got {getattr(self, option)!r:.60}."
                ) from None

    @property
    def fields(self) -> tuple[str, ...]:
        return (self.field,) if isinstance(self.field, str) else tuple(self.field)

    def format_title(self, with_options: bool) -> str:
        """Return the title, with the field and options in brackets unless they are the defaults."""
        defaults = self.__dataclass_fields__
        changed = [] if self.field == defaults["field"].default else list(self.fields)
        for option in self.options if with_options else ():
            if getattr(self, option) != defaults[option].default:
                changed.append(f"{option}={getattr(self, option)!r}")
        return format_namespace(self.title, ",".join(changed), default="")

    def bind_options(self) -> Callable[[Any], Any]:
        options = {option: getattr(self, option) for option in self.options}
        function: Any = self.function
        return partial(function, **options) if options else function

    def read_arguments(self, batch: Batch) -> list[Any]:
        """Return what the function gets for each record; None where it is not called."""
        if isinstance(self.field, str):
            return batch.objects(self.field)
        rows = zip(*map(batch.objects, self.field), strict=True)
        return [
            dict(zip(self.field, row, strict=True)) if any(c is not None for c in row) else None
            for row in rows
        ]

    def iter_results(self, batch: Batch, convert: Callable[[Any], Any]) -> Iterator[Any]:
        """Yield each record's converted result; that of a missing value is `convert(None)`."""
        function = self.bind_options()
        for cell in self.read_arguments(batch):
            try:
                result = convert(None if cell is None else function(cell))
            except Exception as error:
                raise self.build_error(cell, error) from error
            yield result

    def build_error(self, cell: Any, error: Exception) -> InputError:
        excerpt = " ".join(_EXCERPT_REPR.repr(cell).split())
        return InputError(
            f"{self.title} failed on the record whose {' and '.join(map(repr, self.fields))} is "
            f"{excerpt}: {type(error).__name__}: {error}"
        )


def normalize_option(value: Any) -> Any:
    """Return an option as a hashable value that a recipe can express, or raise TypeError."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return tuple(map(normalize_option, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(type(value).__name__)


def validate_fields(fields: Any, owner: Template) -> str | tuple[str, ...]:
    """Return one field's name, or a tuple of several."""
    is_sequence = isinstance(fields, list | tuple) and len(fields) > 0
    for field in fields if is_sequence else [fields]:
        require_field(field, owner)
    return tuple(fields) if is_sequence else str(fields)


def require_unique_name(batch: Batch, name: str, definition: object, fix: str) -> None:
    """Reject a second definition of `name` in one template: their features would be summed."""
    if batch.compute_once(("definition", name), lambda: definition) != definition:
        raise SpecError(f"Two different parts of the template are both called {name!r}. {fix}")

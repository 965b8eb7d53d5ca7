"""Templates by name: the built-in ones, decorated ones, and those of installed packages."""

import dataclasses
import sys
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from sparsefeat.errors import SpecError, StorageError, suggest_name
from sparsefeat.templates.base import Product, Sum, Template, Weighted

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ENTRY_POINT_GROUP = "sparsefeat.templates"
BUILT_IN = "built in"
_BUILT_IN_MODULES = (
    "words", "tables", "multitask", "classes", "scores", "dates", "key_value", "vector", "vq",
)  # fmt: skip
# Model files need these by name; users write them as + and *.
_OPERATORS = (Sum, Product, Weighted)
# The name is stored on the class, so that it survives pickling by value.
NAME_ATTRIBUTE = "_registered_as"

_registered: dict[str, Callable[..., Any]] = {}


class TemplateListing(NamedTuple):
    """A template that can be asked for by name. `error` says why a plugin does not load."""

    name: str
    origin: str
    summary: str
    error: str | None = None


def register[Factory: Callable[..., Any]](name: str) -> Callable[[Factory], Factory]:
    """Return a decorator that makes a template class known to recipes and model files.

    The class is a frozen dataclass whose fields are its arguments. A name is taken once, but
    running the same definition again, as in a notebook, replaces the earlier one.

    Parameters
    ----------
    name : str
        The name in recipes and model files, with a prefix of your own, as in "acme.phrases".

    Examples
    --------
    >>> from sparsefeat.templates.registry import lookup
    >>> from dataclasses import dataclass
    >>> import sparsefeat as sf
    >>> @sf.register("example.phrases")
    ... @dataclass(frozen=True, repr=False)
    ... class Phrases(sf.Template):
    ...     field: str = "text"
    ...
    ...     def expand(self):
    ...         return sf.Unigram(self.field) + 0.5 * sf.Bigram(self.field)
    >>> lookup("example.phrases")(field="body")
    Phrases('body')
    """
    if not isinstance(name, str) or not all(part.isidentifier() for part in name.split(".")):
        raise SpecError(
            f"A template's name is words joined by dots, such as 'acme.suffix'; got {name!r}."
        )

    def decorate(factory: Factory) -> Factory:
        if not _is_built_in(factory):
            _import_built_ins(name)
        previous = _registered.get(name, factory)
        if _get_qualified_name(previous) != _get_qualified_name(factory):
            qualified_name = _get_qualified_name(previous)
            owner = BUILT_IN if _is_built_in(previous) else f"taken by {qualified_name}"
            raise SpecError(f"The template name {name!r} is {owner}. Pick another name.")
        if NAME_ATTRIBUTE not in vars(factory):
            setattr(factory, NAME_ATTRIBUTE, name)
        _registered[name] = factory
        return factory

    return decorate


def lookup(name: str) -> Callable[..., Any]:
    """Return the template class named `name`. At most the one plugin of that name is imported."""
    _import_built_ins(name)
    if name not in _registered:
        installed = _find_entry_points()
        if name not in installed:
            hint = suggest_name(name, [*_get_public_templates(), *installed])
            raise SpecError(
                f"There is no template named {name!r}. {hint} A plugin must be installed, or its "
                "file imported first."
            )
        _load_plugin(name, installed[name])
    return _registered[name]


def get_registered_name(template: Template | Callable[..., Any]) -> str:
    """Return the name under which `lookup` finds a template's class."""
    factory = type(template) if isinstance(template, Template) else template
    if NAME_ATTRIBUTE not in vars(factory):
        raise StorageError(
            f"{template!r} has no registered name, and a file never holds code. Decorate a black "
            "box with @sf.score_plugin(name), or a template class with @sf.register(name)."
        )
    return str(vars(factory)[NAME_ATTRIBUTE])


def get_arguments(template: Any) -> dict[str, Any]:
    """Return the arguments with which the registered class makes an equal template."""
    return {f.name: getattr(template, f.name) for f in dataclasses.fields(template) if f.init}


def available() -> list[TemplateListing]:
    """Return every template, built-in ones first. This imports all installed plugins."""
    _import_built_ins()
    origins, failed = {}, []
    for name, entries in _find_entry_points().items():
        origin = " and ".join(map(_format_distribution, entries))
        try:
            _load_plugin(name, entries)
        except SpecError as error:
            failed.append(TemplateListing(name, origin, "", str(error)))
        else:
            origins[name] = origin
    loaded = []
    for name, factory in _get_public_templates().items():
        origin = BUILT_IN if _is_built_in(factory) else origins.get(name, factory.__module__)
        summary = (factory.__doc__ or "").strip().partition("\n")[0]
        loaded.append(TemplateListing(name, origin, summary))
    return sorted(loaded + failed, key=lambda row: (row.origin != BUILT_IN, row.name))


def _get_public_templates() -> dict[str, Callable[..., Any]]:
    return {name: factory for name, factory in _registered.items() if factory not in _OPERATORS}


def _import_built_ins(until: str | None = None) -> None:
    for module in _BUILT_IN_MODULES:
        if until not in _registered:
            import_module(f"sparsefeat.templates.{module}")


def _find_entry_points() -> dict[str, list[EntryPoint]]:
    from importlib.metadata import entry_points

    by_name: dict[str, list[EntryPoint]] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        by_name.setdefault(entry.name, []).append(entry)
    return by_name


def _load_plugin(name: str, entries: list[EntryPoint]) -> None:
    """Import and register an installed plugin, or raise a SpecError that says why not."""
    packages = " and ".join(map(_format_distribution, entries))
    if name in _registered and _is_built_in(_registered[name]):
        raise SpecError(f"The plugin {name!r} of {packages} is ignored: that name is {BUILT_IN}.")
    if len(entries) > 1:
        raise SpecError(f"The template {name!r} is offered by {packages}. Uninstall all but one.")
    before = set(_registered)
    try:
        factory = entries[0].load()
        if not callable(factory):
            raise TypeError(f"{entries[0].value} is not a template class")
        if vars(factory).get(NAME_ATTRIBUTE, name) != name:
            raise TypeError(
                f"it is registered under another name, {get_registered_name(factory)!r}"
            )
        register(name)(factory)
    except (Exception, SystemExit) as error:
        # A module that failed halfway has registered templates that cannot be trusted.
        for added in set(_registered) - before:
            if _registered[added].__module__ not in sys.modules:
                del _registered[added]
        raise SpecError(
            f"The plugin {name!r} of {packages} does not load ({type(error).__name__}: {error}). "
            "Repair or uninstall that package."
        ) from error


def _format_distribution(entry: EntryPoint) -> str:
    return f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.module


def _get_qualified_name(factory: Callable[..., Any]) -> str:
    return f"{factory.__module__}.{factory.__qualname__}"


def _is_built_in(factory: Callable[..., Any]) -> bool:
    package, _, module = factory.__module__.rpartition(".")
    return package == __package__ and module in (*_BUILT_IN_MODULES, "base")


for _operator in _OPERATORS:
    register(_operator.__name__)(_operator)

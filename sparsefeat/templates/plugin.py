"""Decorators that turn a function into a registered template class."""

import dataclasses
import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, get_args

from sparsefeat.data.columns import DEFAULT_FIELD
from sparsefeat.data.layout import Kind
from sparsefeat.errors import SpecError
from sparsefeat.templates.calls import FunctionTemplate, normalize_option
from sparsefeat.templates.frames import FramesFunction
from sparsefeat.templates.plugin_names import BatchPlugin, RecordPlugin
from sparsefeat.templates.registry import NAME_ATTRIBUTE, get_arguments, register
from sparsefeat.templates.scores import ScoreFunction

type Function = Callable[..., Any]
type Fields = str | Sequence[str]


def plugin(
    name: str | Function, field: Fields = DEFAULT_FIELD, *, counts: bool = True, kind: Kind = "text"
) -> Any:
    """Make a template from a function of one record's field.

    The function returns names (a list, set or generator; or one string), or names with values
    (a dict, or pairs). It is not called for a missing value. Its other parameters become the
    template's options.

    Parameters
    ----------
    name : str
        What recipes, model files and feature names call it. Used bare, the function's name.
    field : str or sequence of str
        The default field. For several, the function gets a dict of them.
    counts : bool
        The default of the option `counts`: a repeated name adds up, or else gives 1.
    kind : {"text", "category", "numeric", "indicator"}
        Which steps take the features by default: `TfIdf` text, `Scale` numeric ones.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> @sf.plugin("example.suffix")
    ... def suffixes(text, length=3):
    ...     return [word[-length:] for word in text.split()]
    >>> sf.Featurizer(suffixes(length=2)).features("truly madly")
    {'example.suffix:ly': 2.0}
    """
    return _build_decorator(RecordPlugin, name, field, counts, kind)


def batch_plugin(
    name: str | Function, field: Fields = DEFAULT_FIELD, *, counts: bool = True, kind: Kind = "text"
) -> Any:
    """Make a template from a function of an Arrow array that holds many records' field.

    No Python runs for each record or name. The function returns an Arrow array with a name or a
    list of names for each record, a pair of such arrays (names, values), or `Spans`. Missing
    values are nulls.

    Parameters
    ----------
    name, field, counts, kind
        As for `plugin`.

    Examples
    --------
    >>> import pyarrow.compute as pc
    >>> import sparsefeat as sf
    >>> @sf.batch_plugin("example.tag", "tags")
    ... def tags(cells, separator=","):
    ...     return pc.split_pattern(cells, separator)
    >>> sf.Featurizer(tags()).features({"tags": "urgent,to do"})
    {'example.tag:urgent': 1.0, 'example.tag:to do': 1.0}
    """
    return _build_decorator(BatchPlugin, name, field, counts, kind)


def score_plugin(name: str | Function, field: Fields = DEFAULT_FIELD) -> Any:
    """Make a black box that recipes and saved models can refer to by name.

    The function returns one record's score, or None if missing. Use the template inside
    `Thermometer` or `LogScore`, or alone as a number.

    Parameters
    ----------
    name, field
        As for `plugin`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> @sf.score_plugin("example.capitals")
    ... def capitals(text):
    ...     return sum(map(str.isupper, text)) / len(text) if text else None
    >>> sf.Featurizer(sf.Thermometer(capitals(), [0.2, 0.8])).features("BUY now")
    {'example.capitals>0.2': 1.0}
    """
    return _build_decorator(ScoreFunction, name, field)


def frames_plugin(name: str | Function, field: Fields = DEFAULT_FIELD) -> Any:
    """Make a source of vectors for `VQ`.

    The function returns one record's frames as an array of shape (frames, dimensions), or one
    vector, or None if missing.

    Parameters
    ----------
    name, field
        As for `plugin`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> @sf.frames_plugin("example.steps", "prices")
    ... def steps(prices):
    ...     return [[after - before] for before, after in zip(prices, prices[1:])]
    >>> sf.Featurizer(sf.VQ(steps(), codebook=[[-1], [1]])).features({"prices": [5, 4, 6, 7]})
    {'CLUSTER(example.steps)=0': 1.0, 'CLUSTER(example.steps)=1': 2.0}
    """
    return _build_decorator(FramesFunction, name, field)


def _build_decorator(
    base: Any, name: str | Function, field: Fields, counts: bool | None = None,
    kind: Kind | None = None,
) -> Any:  # fmt: skip
    if callable(name):
        return _build_decorator(base, getattr(name, "__name__", ""), field, counts, kind)(name)
    kinds = [known for known in get_args(Kind.__value__) if known != "bias"]
    if kind is not None and kind not in kinds:
        raise SpecError(f"The kind of plugin {name!r} must be one of {kinds}, got {kind!r}.")
    register_class, fields = register(name), field if isinstance(field, str) else tuple(field)
    return lambda function: register_class(
        _define_class(base, name, function, fields, counts, kind)
    )


@cache
def _define_class(
    base: type[FunctionTemplate], name: str, function: Function, field: Fields, counts: bool | None,
    kind: Kind | None,
) -> type[FunctionTemplate]:  # fmt: skip
    if isinstance(function, type) or not callable(function):
        raise SpecError(f"The plugin {name!r} needs a function; a class takes @sf.register.")
    options = _get_option_defaults(name, function, base)
    class_fields: list[Any] = [("field", Any, dataclasses.field(default=field))]
    defaults = options if counts is None else options | {"counts": counts}
    for option, default in defaults.items():
        class_fields.append((option, Any, dataclasses.field(default=default, kw_only=True)))
    namespace = {
        "function": staticmethod(function),
        "title": name,
        NAME_ATTRIBUTE: name,
        "options": tuple(options),
        "_definition": (base, name, function, field, counts, kind),
        "__reduce__": _reduce_template,
        "__doc__": function.__doc__ or f"The plugin {name}.",
    } | ({"kind": kind} if kind else {})
    class_name = getattr(function, "__name__", "")
    class_name = class_name if class_name.isidentifier() else name.rpartition(".")[2]
    cls = dataclasses.make_dataclass(
        class_name, class_fields, bases=(base,), namespace=namespace, frozen=True, repr=False
    )
    # The class takes the function's qualified name, by which pickle looks it up.
    cls.__module__ = getattr(function, "__module__", None) or __name__
    cls.__qualname__ = getattr(function, "__qualname__", class_name)
    return cls


def _get_option_defaults(
    name: str, function: Function, base: type[FunctionTemplate]
) -> dict[str, Any]:
    """Return the defaults of the parameters after the first that a recipe can express."""
    try:
        signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        _, *parameters = signature.parameters.values()
    except ValueError:
        if inspect.isfunction(function):
            raise SpecError(f"The plugin {name!r} needs a parameter for the field.") from None
        return {}  # Some compiled functions have no signature.
    options = {}
    for parameter in parameters:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            continue
        required = parameter.default is parameter.empty
        try:
            options[parameter.name] = (
                dataclasses.MISSING if required else normalize_option(parameter.default)
            )
        except TypeError:
            continue
        if hasattr(base, parameter.name) or parameter.name in ("function", "title"):
            raise SpecError(
                f"The plugin {name!r} has a parameter {parameter.name!r}, a name that templates "
                "use themselves. Rename it."
            )
    return options


def _reduce_template(template: Any) -> tuple[Any, ...]:
    """Pickle the class by name or, if that name still refers to the function, its definition."""
    cls = type(template)
    module_attribute = reduce(
        lambda owner, part: getattr(owner, part, None),
        cls.__qualname__.split("."),
        sys.modules.get(cls.__module__),
    )
    by_definition = module_attribute is cls.function or not inspect.isfunction(cls.function)
    return _rebuild_template, (
        vars(cls).get("_definition", cls) if by_definition else cls,
        get_arguments(template),
    )


def _rebuild_template(cls: Any, arguments: dict[str, Any]) -> Any:
    return (_define_class(*cls) if isinstance(cls, tuple) else cls)(**arguments)

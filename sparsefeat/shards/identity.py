"""Fingerprints of pipelines, including those with code that a model file cannot store."""

import dataclasses
import hashlib
import inspect
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from sparsefeat.base.estimator import Estimator
from sparsefeat.errors import StorageError
from sparsefeat.shards.cluster import pickle_value
from sparsefeat.storage import fingerprint
from sparsefeat.storage.plugin_behavior import is_plugin
from sparsefeat.templates.base import Template
from sparsefeat.text.tokenizer import Tokenizer

_CALLABLE_ATTRIBUTES = ("function", "box", "field", "tokenizer")


def compute_digest(value: Any, learned: bool = True, with_code: bool = True) -> str:
    """Return `storage.fingerprint`, falling back on pickles for the components that it rejects.

    Equal objects need not pickle alike, so as little as possible is pickled.
    """
    with suppress(StorageError):
        return fingerprint(value, learned)
    components = _list_components(value, learned)
    if components is None:
        return hashlib.sha256(pickle_value(value) if with_code else b"").hexdigest()
    return fingerprint(
        [type(value).__qualname__, *(compute_digest(p, learned, with_code) for p in components)]
    )


def iter_user_source(values: Iterable[Any]) -> Iterator[str]:
    """Yield the source of user classes and functions, since edits change the features."""
    for value in values:
        definition = value if inspect.isroutine(value) else type(value)
        if not str(getattr(definition, "__module__", "")).startswith(("sparsefeat.", "builtins")):
            with suppress(OSError, TypeError):
                yield inspect.getsource(definition)
        if isinstance(value, Template | Tokenizer):
            components = (getattr(value, name, None) for name in _CALLABLE_ATTRIBUTES)
            yield from iter_user_source(
                component for component in components if component is not None
            )


def iter_plugins(values: Iterable[object]) -> Iterator[Template]:
    """Yield the plugins among these templates and their arguments."""
    for value in values:
        if isinstance(value, Template) and dataclasses.is_dataclass(value):
            yield from [value] if is_plugin(value) else []
            yield from iter_plugins(_list_components(value, learned=False) or ())


def _list_components(value: Any, learned: bool) -> list[Any] | None:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Template | Tokenizer) and dataclasses.is_dataclass(value):
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    if not isinstance(value, Estimator):
        return None
    attributes = value.get_params(deep=False)
    attributes |= {
        name: component for name, component in vars(value).items() if learned and name.endswith("_")
    }
    return [pair for pair in attributes.items() if pair[0] not in ("n_jobs", "metadata_")]

"""Encoding objects as JSON. A type that JSON lacks is an object whose first key is a tag."""

import dataclasses
import json
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.base.estimator import has_methods
from sparsefeat.errors import SpecError, StorageError
from sparsefeat.storage.archive import ARRAY_KINDS
from sparsefeat.storage.renames import ADDED_MEMBERS, get_code_name, get_stored_name
from sparsefeat.storage.types import (
    ESTIMATORS,
    VALUES,
    find_stored_name,
    get_stored_class,
    validate_object,
)
from sparsefeat.templates import registry
from sparsefeat.templates.base import Template

_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
_NUMBER_TYPES: dict[str, Any] = {"Python float": float, "Python int": int, "Python bool": bool} | {
    name: np.dtype(name).type
    for name in ("bool", "float32", "float64", "int8", "int16", "int32", "int64", "uint8")
}


@dataclasses.dataclass(frozen=True)
class ModelEncoder:
    """`store_array` returns an array's JSON value. Members named in `omitted` are skipped."""

    store_array: Callable[[Array], object]
    learned: bool = True
    omitted: tuple[str, ...] = ()
    # Receives every template that is encoded, nested ones included.
    visit_template: Callable[[Template], object] = lambda template: None

    def encode(self, value: Any, location: str) -> Any:
        """Return `value` as JSON values. `location` identifies it in error messages."""
        value_type = type(value)
        if value is None or value_type in (bool, int, str):
            return value
        if value_type is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if value_type is list and set(map(type, value)) <= {str}:
            return value
        if value_type is list or value_type in _COLLECTIONS.values():
            items = [self.encode(item, location) for item in value]
            if value_type in (set, frozenset):
                items.sort(key=json.dumps)
            return items if value_type is list else {value_type.__name__: items}
        if isinstance(value, Mapping):
            return {"dict": [self.encode([k, v], f"{location}[{k!r}]") for k, v in value.items()]}
        if value_type is range:
            return list(value)
        if value_type is bytes:
            return {"bytes": value.hex()}
        if value_type is np.ndarray and value.dtype.kind in ARRAY_KINDS:
            return {"array": self.store_array(value)}
        if value_type is np.ndarray and value.dtype.kind == "O" and value.ndim == 1:
            return {"objects": self.encode(value.tolist(), location)}
        if isinstance(value, np.generic) and value.dtype.kind in ARRAY_KINDS:
            return {"scalar": self.store_array(np.asarray(value))}
        for name, number_type in _NUMBER_TYPES.items():
            if value is number_type or (isinstance(value, np.dtype) and value.type is number_type):
                return {"dtype": name}
        return self._encode_object(value, location)

    def _encode_object(self, value: Any, location: str) -> dict[str, Any]:
        name = find_stored_name(type(value))
        if name in ESTIMATORS:
            return self._encode_estimator(name, value)
        if name is None and not isinstance(value, Template):
            raise _build_unsupported_error(value, location)
        if name is None:
            self.visit_template(value)
        tag, name = ("value", name) if name else ("template", registry.get_registered_name(value))
        return {tag: name, "fields": self._encode_members(registry.get_arguments(value), name)}

    def _encode_estimator(self, name: str, estimator: Any) -> dict[str, Any]:
        schema = ESTIMATORS[name]
        attributes = [get_code_name(name, key) for key in (*schema.rules, "metadata_")]
        if name == "Featurizer" and not estimator.keep_names:
            attributes.remove(get_code_name(name, "names_"))
        learned = schema.get_state(estimator, attributes) if self.learned else {}
        arguments = self._encode_members(schema.get_arguments(estimator), name)
        state = self._encode_members(learned, name)
        return {"estimator": name, "arguments": arguments, "state": state}

    def _encode_members(self, members: Mapping[str, object], owner: str) -> dict[str, Any]:
        return {
            get_stored_name(name, owner): self.encode(value, f"{owner}.{name}")
            for name, value in members.items()
            if name not in self.omitted
        }


def decode(node: Any, arrays: dict[int, Array]) -> Any:
    """Rebuild and validate `ModelEncoder` output. An invalid node may raise any built-in error.

    Each array is removed from `arrays`, so that a small file cannot have one copied many times.
    """

    def decode_members(owner: str, nodes: dict[str, Any]) -> dict[str, Any]:
        values = {get_code_name(owner, key): decode(item, arrays) for key, item in nodes.items()}
        # A number type is callable, and would be accepted as a tokenizer or a score function.
        if any(isinstance(value, type) for name, value in values.items() if name != "dtype"):
            raise ValueError("only dtype may be a type")
        return ADDED_MEMBERS.get(owner, {}) | values

    match node:
        case list():
            return node if set(map(type, node)) <= {str} else [decode(n, arrays) for n in node]
        case {"array": int(index)}:
            return arrays.pop(index)
        case {"scalar": int(index)}:
            return arrays.pop(index).reshape(())[()]
        case {"objects": list(items)}:
            return np.fromiter(decode(items, arrays), object, len(items))
        case {"float": str(text)}:
            return float(text)
        case {"bytes": str(text)}:
            return bytes.fromhex(text)
        case {"dict": list(pairs)}:
            return dict(decode(pairs, arrays))
        case {"dtype": str(name)}:
            return _NUMBER_TYPES[name]
        case {"template": str(name), "fields": dict(fields)}:
            return _build_template(name, decode_members(name, fields))
        case {"value": str(name), "fields": dict(fields)}:
            value = _get_known_class(name, VALUES)(**decode_members(name, fields))
            validate_object(name, value, {})
            return value
        case {"estimator": str(name), "arguments": dict(arguments), "state": dict(state)}:
            return _build_estimator(
                name, decode_members(name, arguments), decode_members(name, state)
            )
        case dict():
            [(tag, items)] = node.items()
            return _COLLECTIONS[tag](decode(items, arrays))
    return node


def _build_estimator(name: str, arguments: dict[str, Any], state: dict[str, Any]) -> object:
    cls = _get_known_class(name, ESTIMATORS)
    estimator = ESTIMATORS[name].construct(cls, arguments)
    if "metadata_" in state:
        estimator.metadata_ = dict(state.pop("metadata_"))
    known = {get_code_name(name, key) for key in ESTIMATORS[name].rules}
    if unknown := sorted(state.keys() - known):
        raise ValueError(f"{name} has no {unknown[0]!r:.40}")
    ESTIMATORS[name].set_state(estimator, state)
    if name == "sklearn.RidgeClassifier" and "classes_" in state:
        from sklearn.preprocessing import LabelBinarizer

        # Its predict method reads this attribute, which only fit sets.
        estimator._label_binarizer = LabelBinarizer(neg_label=-1).fit(state["classes_"])
    validate_object(name, estimator, state)
    average = state.get("_average_intercept")
    if average is not None and np.array_equal(average, state["intercept_"]):
        # Averaged SGD updates the two through one array.
        estimator.intercept_ = average
    return estimator


def _get_known_class(name: str, table: Mapping[str, object]) -> Any:
    if name not in table:
        raise StorageError(
            f"It contains a {name!r:.60}, which this release of sparsefeat does not know. "
            "If a later release wrote it, upgrade sparsefeat."
        )
    return get_stored_class(name)


def _build_template(name: str, arguments: dict[str, Any]) -> Any:
    try:
        factory = registry.lookup(name)
    except SpecError as error:
        raise StorageError(f"It needs a plugin. {error}") from error
    try:
        return factory(**arguments)
    except TypeError as error:
        if factory.__module__.startswith("sparsefeat."):
            raise
        raise StorageError(
            f"The plugin {name!r} no longer takes the saved arguments ({error!s:.200}). Restore "
            "its earlier version, or train the model again."
        ) from error


def _build_unsupported_error(value: object, location: str) -> StorageError:
    if callable(value) and hasattr(value, "__qualname__"):
        return StorageError(
            f"{location} is {value.__qualname__}, and a model file holds no code. Make it a "
            "registered plugin, or if only training needs it, set it to None after fit."
        )
    fix = "Use numbers, strings, arrays, lists and dicts."
    if has_methods(value, "get_n_splits"):
        fix = "Only training needs a splitter, so set that argument to None after fit."
    elif has_methods(value, "fit"):
        supported = (name.partition(".")[2] for name in ESTIMATORS if "." in name)
        fix = (
            "It supports sparsefeat's classes and these scikit-learn classes: "
            f"{', '.join(sorted(supported))}. For anything else use joblib.dump."
        )
    return StorageError(
        f"{location} has the type {type(value).__module__}.{type(value).__qualname__}, "
        f"which a model file cannot hold. {fix}"
    )

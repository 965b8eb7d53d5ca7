"""The model file: versioned JSON plus arrays, without pickle."""

import hashlib
import io
import json
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, BinaryIO

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.errors import StorageError
from sparsefeat.io.filesystem.atomic import atomic_write
from sparsefeat.io.filesystem.locking import lock_file
from sparsefeat.storage.archive import read_archive, write_archive
from sparsefeat.storage.codec import ModelEncoder, decode
from sparsefeat.storage.plugin_behavior import is_plugin, record_behavior, require_same_behavior
from sparsefeat.storage.types import ESTIMATORS, find_stored_name
from sparsefeat.templates.base import Template


def save(model: object, path: str | os.PathLike[str]) -> None:
    """Write a pipeline, featurizer, step or model, fitted or not, as one file.

    The file holds what prediction needs, and `model.metadata_` if you set it to a dict of plain
    values and arrays. It holds no code, and words of the training text only with `keep_names`.
    If anything cannot be stored, a `StorageError` names it and an existing file is left intact.

    Parameters
    ----------
    model : estimator
        One of sparsefeat's estimators, or a supported scikit-learn model.
    path : str or path
        The file to write. It is replaced atomically.

    Examples
    --------
    >>> import tempfile, sparsefeat as sf
    >>> model = sf.Pipeline(sf.Featurizer(), sf.JointClassifier())
    >>> model = model.fit(["cheap pills", "lunch today"], ["spam", "ham"])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     sf.save(model, f"{directory}/mail.model")
    ...     sf.load(f"{directory}/mail.model").predict(["cheap"]).tolist()
    ['spam']
    """
    write_model = prepare_model_writer(model, path)
    with ExitStack() as stack:
        # A running `learn` must finish first, or it would replace this file with the old model.
        if os.path.isfile(path):
            with suppress(OSError):
                stack.enter_context(lock_file(path))
        write_model(stack.enter_context(atomic_write(path)))


def prepare_model_writer(model: object, path: str | os.PathLike[str]) -> Callable[[BinaryIO], None]:
    """Encode and validate `model`, and return the function that writes it to an open file."""
    arrays: list[Array] = []

    def store_array(array: Array) -> int:
        arrays.append(array)
        return len(arrays) - 1

    if isinstance(model, str | os.PathLike):
        raise StorageError("sf.save takes the model first and the path second.")
    try:
        templates: list[Template] = []
        node = ModelEncoder(store_array, visit_template=templates.append).encode(model, "The model")
        # Detect an unloadable model while the training data is still available.
        _decode_model(node, arrays)
        plugins = [
            {
                "template": ModelEncoder(store_array).encode(plugin, "The model"),
                "behavior": record_behavior(plugin),
            }
            for plugin in dict.fromkeys(filter(is_plugin, templates))
        ]
    except StorageError as error:
        raise StorageError(f"Cannot save {os.fspath(path)}. {error}") from error
    except Exception as error:
        raise StorageError(
            f"Cannot save {os.fspath(path)}, because it would not load again: "
            f"{_format_cause(error)}. Fit the model again."
        ) from error
    document = {"model": node} | ({"plugins": plugins} if plugins else {})
    return lambda file: write_archive(file, document, arrays)


def load(path: str | os.PathLike[str], *, check_plugins: bool = True) -> Any:
    """Return what `save` wrote. It predicts exactly as before, bit for bit.

    Nothing that the file names is imported or run, except templates that are registered or
    installed as plugins. A corrupt, unrecognized or newer file raises `StorageError`.

    Parameters
    ----------
    path : str or path
        A model file.
    check_plugins : bool
        Raise `StorageError` if a plugin's results on synthetic inputs have changed since `save`.

    Examples
    --------
    >>> import tempfile, sparsefeat as sf
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     sf.save(sf.Featurizer(sf.Bigram()), f"{directory}/bigrams.model")
    ...     sf.load(f"{directory}/bigrams.model").template
    Bigram()
    """
    name = os.fspath(path)
    try:
        file = open(name, "rb")  # noqa: SIM115
    except OSError as error:
        raise StorageError(f"Cannot load {name}. {error.strerror}.") from error
    try:
        with file:
            document, arrays = read_archive(file if file.seekable() else io.BytesIO(file.read()))
        model = _decode_model(document["model"], arrays)
        unused_arrays = dict(enumerate(arrays))
        for entry in document.get("plugins", ()) if check_plugins else ():
            plugin = decode(entry["template"], unused_arrays)
            require_same_behavior(plugin, entry["behavior"])
        return model
    except StorageError as error:
        raise StorageError(f"Cannot load {name}. {error}") from error
    # Every error from zipfile, json, NumPy or a constructor has the same fix.
    except Exception as error:
        raise StorageError(
            f"Cannot load {name}. It is damaged: {_format_cause(error)}. Copy it again, or retrain."
        ) from error


def describe(value: object, learned: bool = True) -> Any:
    """Return an estimator, a template or plain data as JSON values, with a digest for each array.

    `n_jobs` and `metadata_` are left out, since no result depends on them; with `learned=False`,
    so is the fitted state. What `save` rejects raises `StorageError` here too.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> describe(sf.Normalize())
    {'estimator': 'Normalize', 'arguments': {'norm': 'l2', 'on': None}, 'state': {}}
    """
    return ModelEncoder(_compute_digest, learned, ("n_jobs", "metadata_")).encode(
        value, "The value"
    )


def fingerprint(value: object, learned: bool = True) -> str:
    """Return a hexadecimal digest of `describe(value, learned)`, the same in every process."""
    return hashlib.sha256(json.dumps(describe(value, learned), sort_keys=True).encode()).hexdigest()


def _decode_model(node: Any, arrays: list[Array]) -> Any:
    model = decode(node, dict(enumerate(arrays)))
    if find_stored_name(type(model)) not in ESTIMATORS:
        raise StorageError(
            f"A model file holds a pipeline, featurizer, step or model, not {type(model).__name__}."
        )
    return model


def _compute_digest(array: Array) -> dict[str, Any]:
    digest = hashlib.sha256(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return {"dtype": array.dtype.str, "shape": list(array.shape), "sha256": digest.hexdigest()}


def _format_cause(error: Exception) -> str:
    """Return one printable line: the text may quote the file."""
    text = str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"
    return "".join(c if c.isprintable() else " " for c in text[:300]).rstrip(".")

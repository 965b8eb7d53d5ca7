"""Errors that name the invalid value, the rule and the fix, under one base class."""

from collections.abc import Iterable
from difflib import get_close_matches


class SparsefeatError(Exception):
    """The base class of every error that the caller can fix.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> try:
    ...     sf.load("absent.model")
    ... except sf.SparsefeatError as error:
    ...     print(type(error).__name__)
    StorageError
    """


class SpecError(SparsefeatError, ValueError):
    """A template, step, recipe or option is not valid.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Thermometer("score", [2, 1])
    Traceback (most recent call last):
    sparsefeat.errors.SpecError: ...increasing...
    """


class InputError(SparsefeatError, ValueError):
    """Records, a matrix, labels or a file cannot be used as they are.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Featurizer(sf.Numeric("age")).transform({"name": ["Ann"]})
    Traceback (most recent call last):
    sparsefeat.errors.InputError: ...'age'...
    """


class LimitError(InputError):
    """Input exceeds one of the limits in `sparsefeat.limits`.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.Thermometer("score", range(5000))
    Traceback (most recent call last):
    sparsefeat.errors.LimitError: ...4,096 thresholds...
    """


class StorageError(SparsefeatError, ValueError):
    """A model, a shard directory or an output cannot be written or read back.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> sf.load("absent.model")
    Traceback (most recent call last):
    sparsefeat.errors.StorageError: ...absent.model...
    """


class MissingExtraError(SparsefeatError, ImportError):
    """An optional dependency is not installed."""


class SparsefeatWarning(UserWarning):
    """The category of all warnings about input or settings.

    Examples
    --------
    >>> import sparsefeat as sf
    >>> import warnings
    >>> with warnings.catch_warnings(record=True, action="always") as caught:
    ...     _ = sf.Select("chi2", k=1).fit([[1, 0], [1, 0], [0, 1]], ["a", "a", "b"])
    >>> caught[0].category is sf.SparsefeatWarning
    True
    """


def suggest_name(name: object, known_names: Iterable[object]) -> str:
    """Return a sentence that suggests the closest known name, or lists the known names."""
    by_folded = {str(option).casefold(): str(option) for option in known_names}
    matches = get_close_matches(str(name).casefold(), by_folded, n=1)
    if matches:
        return f"Did you mean {by_folded[matches[0]]!r}?"
    options = [repr(option) for option in by_folded.values()]
    return f"Known: {', '.join(options[:20]) or 'none'}{', ...' if len(options) > 20 else ''}."

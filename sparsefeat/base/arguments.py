"""Validating an estimator's constructor arguments when it is fitted."""

import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

from sparsefeat.base.estimator import Estimator
from sparsefeat.errors import SpecError, suggest_name


def require_choice(owner: Estimator, name: str, choices: Collection[str]) -> None:
    value = owner.get_params(deep=False)[name]
    if not isinstance(value, str) or value not in choices:
        hint = suggest_name(value, choices)
        raise SpecError(f"{type(owner).__name__} has no {name} {value!r}. {hint}")


def require_number(
    owner: Estimator, name: str, value: object, rule: str, is_valid: Callable[[Any], object]
) -> None:
    """Reject a `value` that is not a number for which `is_valid` holds; `rule` describes that."""
    if isinstance(value, bool) or not isinstance(value, Real) or not is_valid(value):
        raise SpecError(f"{type(owner).__name__} needs {name} to be {rule}, got {value!r}.")


def require_positive(owner: Estimator, name: str, below: float = math.inf) -> None:
    rule = "a positive number" if below == math.inf else f"between 0 and {below:g}"
    value = owner.get_params(deep=False)[name]
    require_number(owner, name, value, rule, lambda value: 0 < value < below)


def require_count(owner: Estimator, name: str) -> None:
    rule, value = "a positive integer", owner.get_params(deep=False)[name]
    require_number(owner, name, value, rule, lambda n: isinstance(n, Integral) and int(n) > 0)

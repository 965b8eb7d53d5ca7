"""A pipeline's steps as a sequence and as scikit-learn parameters, regardless of any fit."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, cast

from sparsefeat.base.estimator import Estimator, has_methods
from sparsefeat.base.routing import (
    Alias,
    StepOptions,
    accepts_weights,
    build_router,
    is_routing_enabled,
    route_options,
    split_prefixed_options,
)
from sparsefeat.errors import SpecError
from sparsefeat.pipeline.stages import Stages, is_model, is_skipped, name_steps, validate_steps

if TYPE_CHECKING:
    from sklearn.utils import Tags


class NamedSteps(dict[str, Any]):
    """Steps by name, which are also attributes."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"No step is named {name!r}: use {', '.join(self)}.") from None

    def __dir__(self) -> list[str]:
        return list(self)


class StepContainer(Estimator):
    """The base of `Pipeline`: access to its steps, their parameters and metadata routing."""

    # scikit-learn requires a signature whose parameters are the keys of `get_params`.
    __signature__ = inspect.signature(lambda *, steps=(): None)

    def __init__(self, *estimators: Any, steps: Any = ()) -> None:
        if estimators and steps:
            raise SpecError("Pass the estimators either one by one or as steps=, not both.")
        self.steps = list(estimators) or steps
        # Empty while the names are the generated ones.
        self._names: Sequence[str] = ()

    @property
    def named_steps(self) -> NamedSteps:
        names = self._names if len(self._names) == len(self.steps) else name_steps(self.steps)
        return NamedSteps(zip(names, self.steps, strict=True))

    def set_step_names(self, names: Iterable[str]) -> Self:
        """Replace the generated step names, which a clone or a loaded model must preserve."""
        self._names = [str(name) for name in names]
        return self

    @property
    def stages(self) -> Stages:
        """The steps by role, behind the interfaces of `sparsefeat.base`."""
        return self._stages

    def __getitem__(self, key: int | str | slice) -> Any:
        """Return a step by index or name, or a pipeline that shares a slice of the steps."""
        if isinstance(key, slice):
            return self._slice_steps(key)
        return self.named_steps[key] if isinstance(key, str) else self.steps[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.steps)

    def __len__(self) -> int:
        return len(self.steps)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"steps": self.steps} | (super().get_params() if deep else {})

    def set_params(self, **params: Any) -> Self:
        """Replace steps by name, or set their arguments as `name__argument`."""
        for name in self._list_caches():
            vars(self).pop(name, None)
        if "steps" in params:
            previous, self.steps = self.steps, params.pop("steps")
            if _list_types(previous) != _list_types(self.steps):
                self._names = ()
        if params and list in _list_types(self.steps):
            validate_steps(self.steps, self.steps[-1])
        return super().set_params(**params)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a dense "pandas" or "polars" DataFrame, or the "default"."""
        super().set_output(transform=transform)
        for step in self.steps:
            # Other libraries' inner steps must stay free to return sparse matrices.
            if isinstance(step, Estimator) or (is_model(step) and has_methods(step, "set_output")):
                step.set_output(transform=transform)
        return self

    def get_metadata_routing(self) -> Any:
        return build_router(self, self._get_active_steps(), self.stages.predictor is not None)

    def __repr__(self) -> str:
        return f"Pipeline({', '.join(map(repr, self.steps))})"

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__().set_step_names(self._names)

    def __sklearn_tags__(self) -> Tags:
        tags, model = super().__sklearn_tags__(), self.steps[-1]
        if is_model(model) and has_methods(model, "__sklearn_tags__"):
            tags = replace(model.__sklearn_tags__(), transformer_tags=tags.transformer_tags)
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _get_arguments(self) -> dict[str, Any]:
        return self.named_steps

    def _set_argument(self, name: str, value: object) -> None:
        steps = self.named_steps | {name: value}
        self._names, self.steps = list(steps), list(steps.values())

    @cached_property
    def _stages(self) -> Stages:
        return Stages.from_steps(self.named_steps)

    def _get_active_steps(self) -> dict[str, Any]:
        return {name: step for name, step in self.named_steps.items() if not is_skipped(step)}

    def _slice_steps(self, key: slice) -> Self:
        if key.step not in (1, None):
            raise SpecError(f"A pipeline's slice must have a step of 1, got {key.step!r}.")
        result = self._copy_settings(type(self)(*self.steps[key]))
        return result.set_step_names(list(self.named_steps)[key])

    def _request_weights(self, method: str, alias: Alias) -> Self:
        """Make the request in each step that takes weights."""
        for step in self._get_active_steps().values():
            if accepts_weights(step, method):
                getattr(step, f"set_{method}_request")(sample_weight=alias)
        return self

    def _route_model_options(self, method: str, options: dict[str, Any]) -> dict[str, Any]:
        if not is_routing_enabled():
            return options
        return route_options(self, method, options).get(list(self.named_steps)[-1], {})

    def _route_fit_options(
        self, sample_weight: object, options: Mapping[str, Any]
    ) -> tuple[object, StepOptions]:
        """Return the weights that all steps share, and each step's own options."""
        steps = self._get_active_steps()
        if is_routing_enabled():
            return None, route_options(self, "fit", {"sample_weight": sample_weight, **options})
        by_step = split_prefixed_options(options, steps)
        for name, step_options in by_step.items():
            if isinstance(step := steps[name], Estimator):
                try:
                    inspect.signature(cast(Any, step).fit).bind_partial(**step_options)
                except TypeError as error:
                    raise SpecError(f"{type(step).__name__}.fit {error}.") from None
        return sample_weight, by_step


def _list_types(steps: object) -> list[type]:
    """Return each step's type. Until `fit` validates it, `steps` may be any value."""
    return list(map(type, steps)) if isinstance(steps, list | tuple) else []

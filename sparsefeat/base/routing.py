"""scikit-learn's metadata routing: what an estimator requests, and what a pipeline passes on."""

import inspect
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sparsefeat.errors import SpecError

if TYPE_CHECKING:
    from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter

# True requests a parameter, False declines it, None makes it an error, and a string is an alias.
type Alias = bool | str | None
# Step name -> keyword arguments.
type StepOptions = dict[str, dict[str, Any]]

WEIGHTED_METHODS = ("fit", "partial_fit", "score")
_MODEL_METHODS = (
    "predict", "predict_proba", "predict_log_proba", "decision_function", "score", "partial_fit"
)  # fmt: skip


def is_routing_enabled() -> bool:
    sklearn = sys.modules.get("sklearn")
    return sklearn is not None and bool(sklearn.get_config()["enable_metadata_routing"])


def accepts_weights(estimator: object, method_name: str) -> bool:
    method = getattr(estimator, method_name, None)
    return method is not None and "sample_weight" in inspect.signature(method).parameters


def build_request(estimator: object, aliases: Mapping[str, Alias]) -> MetadataRequest:
    """Return the requests for `sample_weight`, given the alias that each method has been set to."""
    from sklearn.utils.metadata_routing import MetadataRequest, MethodMetadataRequest

    request = MetadataRequest(owner=estimator)
    for name in WEIGHTED_METHODS:
        if accepts_weights(estimator, name):
            method_request = MethodMetadataRequest(estimator, name, {"sample_weight": None})
            method_request.add_auto_request("sample_weight")
            if name in aliases:
                method_request.add_request(param="sample_weight", alias=aliases[name])
            setattr(request, name, method_request)
    return request


def build_router(pipeline: object, steps: Mapping[str, object], has_model: bool) -> MetadataRouter:
    """Route `fit` to all `steps`, and the other methods to the last if it is a model."""
    from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

    router = MetadataRouter(owner=pipeline)
    for index, (name, step) in enumerate(steps.items(), 1):
        mapping = MethodMapping().add(caller="fit", callee="fit")
        for method in _MODEL_METHODS if has_model and index == len(steps) else ():
            mapping.add(caller=method, callee=method)
        router.add(method_mapping=mapping, **{name: step})
    return router


def route_options(pipeline: object, method: str, options: Mapping[str, Any]) -> StepOptions:
    """Return the options of each step that requests any of them for `method`."""
    from sklearn.utils.metadata_routing import process_routing

    options = {name: value for name, value in options.items() if value is not None}
    routed = process_routing(pipeline, method, **options) if options else {}
    return {name: dict(methods[method]) for name, methods in routed.items() if methods.get(method)}


def split_prefixed_options(options: Mapping[str, Any], steps: Mapping[str, object]) -> StepOptions:
    """Group `step__parameter` options by step, as scikit-learn does with routing disabled."""
    result: StepOptions = {}
    for key, value in options.items():
        name, _, parameter = key.partition("__")
        if name not in steps or not parameter:
            raise SpecError(
                f"Pipeline.fit has no parameter {key!r}. Write a step's parameter as "
                f"step__parameter, where step is one of {', '.join(steps)}."
            )
        result.setdefault(name, {})[parameter] = value
    return result

"""scikit-learn's estimator protocol, without the second that importing scikit-learn takes."""

import inspect
from collections.abc import Mapping
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from sparsefeat import limits
from sparsefeat.arrays import Array
from sparsefeat.base.routing import Alias, accepts_weights, build_request, is_routing_enabled
from sparsefeat.data.dataframes import is_pandas
from sparsefeat.data.validation import get_column_names, validate_matrix
from sparsefeat.errors import InputError, LimitError, SpecError, suggest_name

if TYPE_CHECKING:
    from sklearn.utils import Tags

_TRAINING_METADATA = ("positive", "classes", "rows", "training_rows", "tuning")
_OUTPUT_FORMATS = ("default", "pandas", "polars")


class Estimator:
    """Base of featurizers, steps and models: `__init__` only stores, learned names end in `_`.

    A `cached_property` holds derived state, which is neither pickled nor kept by `reset`.
    """

    # The learned attribute that a successful fit sets.
    fitted_attribute: ClassVar[str] = "n_features_in_"
    n_features_in_: int
    metadata_: dict[str, Any]
    # Set by `set_output` and the `set_*_request` methods, and kept by `clone`.
    _output_format = "default"
    _weight_aliases: Mapping[str, Alias] = {}

    @classmethod
    @cache
    def get_defaults(cls) -> Mapping[str, object]:
        """Return the default of each constructor parameter."""
        parameters = inspect.signature(cls).parameters.values()
        return {p.name: p.default for p in parameters if p.kind is not p.VAR_POSITIONAL}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, and with `deep` those of nested estimators."""
        params = self._get_arguments()
        for name, value in list(params.items()) if deep else ():
            if has_methods(value, "get_params"):
                params |= {f"{name}__{key}": item for key, item in value.get_params().items()}
        return params

    def set_params(self, **params: object) -> Self:
        """Change arguments; `a__b` is argument `b` of the nested estimator `a`."""
        # An estimator is replaced before its own arguments are set.
        for key in sorted(params, key=lambda key: "__" in key):
            name, _, nested_name = key.partition("__")
            arguments = self._get_arguments()
            if name not in arguments:
                raise SpecError(
                    f"Invalid parameter {name!r} for {type(self).__name__}. "
                    + suggest_name(name, arguments)
                )
            if nested_name:
                arguments[name].set_params(**{nested_name: params[key]})
            else:
                self._set_argument(name, params[key])
        return self

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a dense "pandas" or "polars" DataFrame, or the "default"."""
        if transform not in (*_OUTPUT_FORMATS, None):
            raise SpecError(f"transform must be one of {_OUTPUT_FORMATS}, got {transform!r}.")
        self._output_format = transform or self._output_format
        return self

    def set_fit_request(self, *, sample_weight: Alias) -> Self:
        """Request `sample_weight` for `fit`, under scikit-learn's metadata routing."""
        return self._request_weights("fit", sample_weight)

    def set_partial_fit_request(self, *, sample_weight: Alias) -> Self:
        """Request `sample_weight` for `partial_fit`, under scikit-learn's metadata routing."""
        return self._request_weights("partial_fit", sample_weight)

    def set_score_request(self, *, sample_weight: Alias) -> Self:
        """Request `sample_weight` for `score`, under scikit-learn's metadata routing."""
        return self._request_weights("score", sample_weight)

    def get_metadata_routing(self) -> Any:
        return build_request(self, self._weight_aliases)

    @property
    def is_fitted(self) -> bool:
        return self.fitted_attribute in vars(self)

    def require_fitted(self, attribute: str | None = None) -> None:
        """Raise `NotFittedError` unless `attribute` (default: `fitted_attribute`) is learned."""
        if (attribute or self.fitted_attribute) not in vars(self):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def reset(self) -> None:
        """Delete the learned attributes, and whatever was derived from them.

        `metadata_` stays, except for the entries that describe the previous training rows.
        """
        metadata = {k: v for k, v in self.get_metadata().items() if k not in _TRAINING_METADATA}
        for name in list(vars(self)):
            if name.endswith("_") or name in self._list_caches():
                del vars(self)[name]
        if metadata:
            self.metadata_ = metadata

    def get_metadata(self) -> dict[str, Any]:
        """Return `metadata_`, or an empty dict if it is not set."""
        return dict(vars(self).get("metadata_", {}))

    def get_input_names(self) -> Array | None:
        """Return `feature_names_in_`, or None unless `fit` received a table with names."""
        return vars(self).get("feature_names_in_")

    def store_input_names(self, names: Array | None) -> None:
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names

    def require_input_names(self, X: object) -> None:
        """Reject a table whose columns differ, in names or order, from those seen in `fit`."""
        expected = self.get_input_names()
        actual = None if expected is None else get_column_names(X)
        if expected is None or actual is None or np.array_equal(actual, expected):
            return
        pairs = zip(actual, expected, strict=False)
        mismatches = [f"{new!r} for {old!r}" for new, old in pairs if new != old]
        raise InputError(
            "The feature names should match those that were passed during fit, in the same "
            f"order; got {', '.join(mismatches[:5]) or f'{len(actual)} for {len(expected)}'}."
        )

    def resolve_input_names(self, names: object, n_columns: int, columns: Array | None) -> Array:
        """Name the input `columns` (None: all) by `names`, by `feature_names_in_` or by index."""
        names = self.get_input_names() if names is None else names
        if names is None:
            indices = range(n_columns) if columns is None else columns.tolist()
            return np.array([f"x{index}" for index in indices], object)
        array = np.array(names, object)
        if array.shape != (n_columns,):
            raise InputError(
                "input_features should have length equal to the number of features, "
                f"{n_columns}, got {array.size}."
            )
        return array if columns is None else array[columns]

    def __repr__(self) -> str:
        defaults = self.get_defaults()
        arguments = {name: repr(value) for name, value in self._get_arguments().items()}
        changed = [f"{k}={text}" for k, text in arguments.items() if text != repr(defaults[k])]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, object]:
        caches = self._list_caches()
        return {name: value for name, value in vars(self).items() if name not in caches}

    def __sklearn_clone__(self) -> Self:
        from sklearn.base import clone

        return self._copy_settings(type(self)(**clone(self.get_params(deep=False), safe=False)))

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags() if has_methods(self, "transform") else None,
        )

    def _copy_settings(self, other: Self) -> Self:
        """Give `other` this estimator's output format and metadata requests, and return it."""
        names = vars(self).keys() & {"_output_format", "_weight_aliases"}
        vars(other).update({name: vars(self)[name] for name in names})
        return other

    def _request_weights(self, method: str, alias: Alias) -> Self:
        if not is_routing_enabled():
            raise RuntimeError(
                f"set_{method}_request requires sklearn.set_config(enable_metadata_routing=True)."
            )
        if not accepts_weights(self, method):
            raise TypeError(f"{type(self).__name__}.{method} takes no sample_weight.")
        aliases = {**self._weight_aliases, method: alias}
        build_request(self, aliases)  # Validates the alias.
        self._weight_aliases = aliases
        return self

    def _format_output(self, output: Any, X: Any) -> Any:
        """Return the result of transforming `X` in the format chosen with `set_output`."""
        if self._output_format == "default":
            return output
        matrix = validate_matrix(output)
        if not matrix.fits_dense_limit(matrix.n_columns):
            raise LimitError(
                f"set_output(transform={self._output_format!r}) would make {matrix.shape[0]:,} "
                f"rows by {matrix.n_columns:,} columns dense, and the limit is "
                f"{limits.DENSE_CELLS:,} cells. Select fewer columns, or use transform='default'."
            )
        names = cast(Any, self).get_feature_names_out().tolist()
        library = import_module(self._output_format)
        if self._output_format == "polars":
            return library.DataFrame(matrix.toarray(), schema=names, orient="row")
        return library.DataFrame(matrix.toarray(), X.index if is_pandas(X) else None, names)

    def _get_arguments(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.get_defaults()}

    def _set_argument(self, name: str, value: object) -> None:
        setattr(self, name, value)

    @classmethod
    @cache
    def _list_caches(cls) -> list[str]:
        members = (member for base in cls.__mro__ for member in vars(base).items())
        return [name for name, value in members if isinstance(value, cached_property)]

    def _refresh_caches(self) -> None:
        """Recompute derived state after a change to the learned attributes."""
        for name in self._list_caches():
            vars(self).pop(name, None)
        self._fill_caches()

    def _fill_caches(self) -> None:
        """Compute derived state now: scikit-learn expects `transform` to change no attribute."""
        for name in self._list_caches():
            getattr(self, name)


def has_methods(estimator: object, *names: str) -> bool:
    """Return whether an instance has all these methods, which is scikit-learn's only interface."""
    return not isinstance(estimator, type) and all(hasattr(estimator, name) for name in names)

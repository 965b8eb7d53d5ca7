"""Every type that a model file may name, its stored attributes and the rule of each.

Keys are stored names, which `renames.py` maps to code names. Kernels do not check bounds, so every
rule is checked on loading.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from sparsefeat.base.messages import emit_warning
from sparsefeat.storage import rules
from sparsefeat.storage.renames import get_code_name, get_stored_name

# Takes an attribute's value and its owner, whose earlier attributes have passed their rules.
type Rule = Callable[[Any, Any], Any]


def _get_attributes(owner: object, names: list[str]) -> dict[str, Any]:
    return {name: getattr(owner, name) for name in names if name in vars(owner)}


@dataclass(frozen=True)
class StoredSchema:
    """A fitted object has all of `state`, and any object may have some of `optional`."""

    module: str
    state: Mapping[str, Rule] = field(default_factory=dict)
    optional: Mapping[str, Rule] = field(default_factory=dict)
    # Validates the object as a whole, including the arguments that prediction reads.
    validate: Callable[[Any], Any] = lambda owner: True
    get_arguments: Callable[[Any], dict[str, Any]] = lambda owner: owner.get_params(deep=False)
    construct: Callable[[Any, dict[str, Any]], Any] = lambda cls, arguments: cls(**arguments)
    # For a type whose stored state is not its attributes as they are.
    get_state: Callable[[Any, list[str]], dict[str, Any]] = _get_attributes
    set_state: Callable[[Any, dict[str, Any]], None] = lambda owner, state: vars(owner).update(
        state
    )

    @property
    def rules(self) -> dict[str, Rule]:
        return {**self.state, **self.optional}


def _get_joint_arguments(model: Any) -> dict[str, Any]:
    """Omit the default `loss`, so that the files and fingerprints of 0.1.0 stay as they are."""
    arguments = model.get_params(deep=False).items()
    return {name: value for name, value in arguments if name != "loss" or value != "hinge"}


def _define_vocabulary_owner(
    module: str, validate: Callable[[Any], Any], **optional: Rule
) -> StoredSchema:
    return StoredSchema(
        f"sparsefeat.vectorizers.{module}",
        {
            "terms_": lambda terms, _: isinstance(terms, list),
            "term_columns_": rules.are_term_columns,
        },
        optional,
        validate,
        get_state=lambda owner, _: owner.export_state() | _get_attributes(owner, ["metadata_"]),
        set_state=lambda owner, state: owner.import_state(state) if state else None,
    )


_BASE: dict[str, Rule] = {"n_features_in_": rules.is_column_count}
_INPUT_NAMES: dict[str, Rule] = {"feature_names_in_": rules.is_name_array}
_USER_CLASSES: dict[str, Rule] = {"user_classes_": rules.matches_classes}
_STATISTICS: dict[str, Rule] = {"statistics_": rules.are_valid_statistics}
_IDF_STATISTICS = _STATISTICS | {"n_rows_": lambda count, _: rules.is_count(count)}
_ONLINE = _INPUT_NAMES | {"masses_": rules.are_valid_masses, "updates_": rules.are_valid_updates}
_COLUMNS = _BASE | {"columns_": rules.is_column_subset}
_FACTORS = _COLUMNS | {
    "factors_": rules.is_per_column,
    "unseen_factor_": rules.is_finite_float,
    "scope_": rules.is_valid_scope,
}
_ROWS: dict[str, Rule] = {"dropped_rows_": lambda rows, _: rules.is_increasing(rows, 2**63)}
_SELECTORS = "Ablation BackwardSearch ForwardSearch L1Select PruneLowVariance PruneRare Select"
_FILTERS = "DropConflicts DropExtremes DropInvalid DropIsolated DropUnlikely"
_CLASSES = _BASE | {"classes_": rules.is_class_array}
_LINEAR: dict[str, Rule] = {"coef_": rules.is_valid_coef, "intercept_": rules.is_valid_intercept}
_BAYES = _CLASSES | {
    "class_log_prior_": rules.is_per_class,
    "feature_log_prob_": rules.is_class_table,
}
_GAUSSIAN: dict[str, Rule] = {"theta_": rules.is_class_table, "var_": rules.is_class_table}
# What `partial_fit` continues from. Without `t_`, SGD restarts at its highest learning rate.
_SGD_PROGRESS: dict[str, Rule] = {
    "t_": lambda value, owner: rules.is_finite_float(value, owner) and value >= 1,
    **dict.fromkeys(["_standard_coef", "_average_coef"], rules.is_valid_coef),
    **dict.fromkeys(["_standard_intercept", "_average_intercept"], rules.is_valid_intercept),
}
_BAYES_COUNTS: dict[str, Rule] = {
    "class_count_": rules.is_per_class,
    "feature_count_": rules.is_class_table,
}
_SCOPED = _BASE | {"scope_": rules.is_valid_scope}
_JOINT_CLASSIFIER: dict[str, Rule] = {
    "classes_": rules.is_class_array,
    "intercept_": lambda value, model: rules.is_finite(value, rules.FLOATS, model.classes_.size),
    "weights_": rules.is_weight_matrix,
    "sharpness_": lambda value, model: (
        value is None or (rules.is_finite_float(value, model) and value > 0)
    ),
    "layout_": rules.is_valid_layout,
    "C_": rules.is_finite_float,
}
_ONE_VS_ALL_CLASSIFIER: dict[str, Rule] = {
    "classes_": lambda value, _: (
        isinstance(value, np.ndarray) and value.shape == (value.size or 1,)
    ),
    **{name: _JOINT_CLASSIFIER[name] for name in ("intercept_", "weights_", "C_")},
    "label_format_": rules.is_label_format,
    "calibration_": lambda value, model: (
        value is None or value.is_multilabel is model.is_multilabel
    ),
    "threshold_": lambda value, model: rules.is_finite_float(value, model) and 0 <= value <= 1,
    "min_labels_": lambda value, _: rules.is_count(value) and value <= 1,
}
_RIDGE_REGRESSOR: dict[str, Rule] = {
    "intercept_": lambda value, _: rules.is_finite(value, "float64", 1),
    "weights_": rules.is_weight_matrix,
}
_LINEAR_CLASSIFIERS = "LogisticRegression Perceptron RidgeClassifier SGDClassifier"
_LINEAR_REGRESSORS = "ElasticNet Lasso LinearRegression Ridge SGDRegressor"


def _get_changed_arguments(estimator: Any) -> dict[str, Any]:
    """Omit the defaults, because scikit-learn releases add and remove parameters."""
    defaults = type(estimator)().get_params(deep=False)
    arguments = estimator.get_params(deep=False)
    return {name: value for name, value in arguments.items() if repr(value) != repr(defaults[name])}


def _construct_external(cls: Any, arguments: dict[str, Any]) -> object:
    known = cls().get_params(deep=False)
    if removed := [name for name in arguments if name not in known]:
        emit_warning(
            f"This scikit-learn's {cls.__name__} has no argument {removed[0]!r}, which the model "
            "file sets. The weights are loaded without it."
        )
    return cls(**{name: value for name, value in arguments.items() if name in known})


def _define_steps(
    names: str, state: Mapping[str, Rule], optional: dict[str, Rule] | None = None, **hooks: Any
) -> dict[str, StoredSchema]:
    schema = StoredSchema("sparsefeat.steps", state, _INPUT_NAMES | (optional or {}), **hooks)
    return dict.fromkeys(names.split(), schema)


def _define_external(
    module: str, names: str, state: Mapping[str, Rule], optional: Mapping[str, Rule] | None = None
) -> dict[str, StoredSchema]:
    hooks: Any = {"get_arguments": _get_changed_arguments, "construct": _construct_external}
    schema = StoredSchema(f"sklearn.{module}", state, {**_INPUT_NAMES, **(optional or {})}, **hooks)
    return {f"sklearn.{name}": schema for name in names.split()}


ESTIMATORS: dict[str, StoredSchema] = {
    "Pipeline": StoredSchema(
        "sparsefeat.pipeline.estimator",
        {
            "sizes_": rules.are_valid_sizes,
            "dropped_rows_": lambda rows, p: rules.is_increasing(rows, p.sizes_[0].rows),
        },
        {"n_features_in_": lambda count, p: count == p.sizes_[0].columns} | _INPUT_NAMES,
        get_arguments=lambda model: {"steps": list(model.steps), "names": list(model.named_steps)},
        construct=lambda cls, stored: cls(*stored["steps"]).set_step_names(stored["names"]),
    ),
    "Featurizer": StoredSchema(
        "sparsefeat.features.featurizer",
        optional={
            "atoms_": rules.are_valid_atoms,
            "reserved_keys_": rules.are_valid_reserved_keys,
            "keys_": rules.are_valid_keys,
            "users_": rules.are_valid_users,
            "hashes_": lambda hashes, _: rules.is_increasing(hashes, 2**32, "uint32"),
            "classes_": lambda classes, _: isinstance(classes, list),
            "names_": rules.are_valid_names,
        },
        validate=rules.is_valid_featurizer,
    ),
    "HashingVectorizer": StoredSchema(
        "sparsefeat.vectorizers.hashing", validate=rules.is_valid_vectorizer
    ),
    "CountVectorizer": _define_vocabulary_owner("count", rules.is_valid_vectorizer),
    "TfidfVectorizer": _define_vocabulary_owner(
        "count",
        rules.is_valid_vectorizer,
        idf_=rules.is_valid_idf,
        weighting_=lambda weighting, _: weighting["norm"] in (None, "l1", "l2"),
    ),
    "DictVectorizer": _define_vocabulary_owner("dict_vectorizer", rules.has_valid_parameters),
    "FeatureHasher": StoredSchema(
        "sparsefeat.vectorizers.feature_hasher", validate=rules.has_valid_parameters
    ),
    **_define_steps(_SELECTORS, _BASE | {"kept_": rules.is_column_subset}),
    **_define_steps(_FILTERS, _BASE | _ROWS),
    **_define_steps("SupervisedWeight", _FACTORS),
    **_define_steps("Scale", _FACTORS, _STATISTICS),
    **_define_steps("TfIdf", _FACTORS, _IDF_STATISTICS),
    **_define_steps(
        "BM25",
        _FACTORS
        | {"mean_length_": lambda mean, step: rules.is_finite_float(mean, step) and mean > 0},
        _IDF_STATISTICS,
        validate=lambda step: 0 <= step.k1 < math.inf and 0 <= step.b <= 1,
    ),
    **_define_steps(
        "Center",
        _COLUMNS | {"column_means_": rules.is_per_column, "full_": rules.is_column_mask},
        _STATISTICS,
    ),
    **_define_steps("Normalize", _SCOPED, validate=lambda step: step.norm in ("l2", "l1", "max")),
    "JointClassifier": StoredSchema(
        "sparsefeat.linear_model",
        _COLUMNS | _JOINT_CLASSIFIER,
        _ONLINE | _USER_CLASSES,
        get_arguments=_get_joint_arguments,
    ),
    "OneVsAllClassifier": StoredSchema(
        "sparsefeat.linear_model", _COLUMNS | _ONE_VS_ALL_CLASSIFIER, _ONLINE | _USER_CLASSES
    ),
    "RidgeRegressor": StoredSchema("sparsefeat.linear_model", _COLUMNS | _RIDGE_REGRESSOR, _ONLINE),
    **_define_external("linear_model", _LINEAR_CLASSIFIERS, _CLASSES | _LINEAR, _SGD_PROGRESS),
    **_define_external("linear_model", _LINEAR_REGRESSORS, _BASE | _LINEAR, _SGD_PROGRESS),
    **_define_external("svm", "LinearSVC", _CLASSES | _LINEAR),
    **_define_external("svm", "LinearSVR", _BASE | _LINEAR),
    **_define_external(
        "naive_bayes", "BernoulliNB ComplementNB MultinomialNB", _BAYES, _BAYES_COUNTS
    ),
    **_define_external(
        "naive_bayes",
        "GaussianNB",
        _CLASSES | {"class_prior_": rules.is_per_class} | _GAUSSIAN,
        _BAYES_COUNTS,
    ),
}

# Frozen dataclasses, stored as their fields. Templates are stored under their registered name.
VALUES = {
    **dict.fromkeys(["BlockInfo", "Layout"], StoredSchema("sparsefeat.data.layout")),
    "Calibration": StoredSchema(
        "sparsefeat.linear_model.calibration", validate=rules.is_valid_calibration
    ),
    "SparseWeights": StoredSchema(
        "sparsefeat.linear_model.sparse_weights", validate=rules.is_valid_sparse_weights
    ),
    **dict.fromkeys(
        ["ColumnMasses", "WeightUpdates"], StoredSchema("sparsefeat.linear_model.updates")
    ),
    "ColumnStatistics": StoredSchema("sparsefeat.steps.statistics"),
    "Hierarchy": StoredSchema("sparsefeat.templates.hierarchy"),
    "Names": StoredSchema("sparsefeat.features.naming"),
    "StageSize": StoredSchema("sparsefeat.pipeline.summary"),
    "Tokenizer": StoredSchema("sparsefeat.text.tokenizer", validate=rules.is_valid_tokenizer),
    "UserClasses": StoredSchema(
        "sparsefeat.linear_model.user_classes", validate=rules.is_valid_user_classes
    ),
}
_SCHEMAS = ESTIMATORS | VALUES


def get_stored_class(name: str) -> Any:
    """Return the class for a name in one of the tables. No other module is ever imported."""
    return getattr(import_module(_SCHEMAS[name].module), get_code_name(name))


def find_stored_name(cls: type) -> str | None:
    """Return the stored name of exactly this class: a subclass could behave differently."""
    package = cls.__module__.partition(".")[0]
    name = get_stored_name(cls.__name__) if package == "sparsefeat" else f"{package}.{cls.__name__}"
    return name if name in _SCHEMAS and get_stored_class(name) is cls else None


def validate_object(name: str, owner: object, state: Mapping[str, object]) -> None:
    """Raise ValueError unless `owner` and its `state`, keyed by code name, pass all rules."""
    schema = _SCHEMAS[name]
    if not schema.validate(owner):
        raise ValueError(f"the arguments of {name} are not valid")
    for stored_name, rule in schema.rules.items() if state else ():
        attribute = get_code_name(name, stored_name)
        if attribute not in state and stored_name in schema.state:
            raise ValueError(f"{name}.{stored_name} is missing")
        if attribute in state and not rule(state[attribute], owner):
            raise ValueError(f"{name}.{stored_name} does not fit the rest of the model")

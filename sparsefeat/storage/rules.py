"""Predicates that loading applies to stored attributes, since kernels do not check bounds."""

import math
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np

from sparsefeat import limits
from sparsefeat.templates.base import ClassFactor

FLOATS = "float32 float64"


def is_array(value: object, dtypes: str, *shape: int | None) -> bool:
    """Whether `value` has one of the `dtypes`, and that shape, where None is any length."""
    return (
        isinstance(value, np.ndarray)
        and value.dtype.name in dtypes.split()
        and value.ndim == len(shape)
        and all(
            expected in (None, length) for expected, length in zip(shape, value.shape, strict=True)
        )
    )


def is_finite(value: Any, dtypes: str, *shape: int | None) -> bool:
    return is_array(value, dtypes, *shape) and bool(np.isfinite(value).all())


def is_increasing(value: Any, limit: int, dtypes: str = "int32 int64") -> bool:
    return is_array(value, dtypes, None) and (
        not value.size
        or (value[0] >= 0 and int(value[-1]) < limit and bool((value[1:] > value[:-1]).all()))
    )


def is_count(value: object) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < 2**63


def is_finite_float(value: object, owner: object) -> bool:
    return isinstance(value, float | np.floating) and math.isfinite(value)


def is_column_count(value: Any, owner: Any) -> bool:
    return is_count(value) and value <= limits.MATRIX_COLUMNS


def is_column_subset(value: Any, owner: Any) -> bool:
    return is_increasing(value, owner.n_features_in_)


def is_per_column(value: object, owner: Any) -> bool:
    return is_finite(value, FLOATS, owner.columns_.size)


def is_column_mask(value: object, owner: Any) -> bool:
    return is_array(value, "bool", owner.columns_.size)


def is_valid_scope(value: Any, owner: Any) -> bool:
    return is_increasing(value, owner.n_features_in_ + 1) and value.size % 2 == 0


def is_name_array(value: object, owner: Any) -> bool:
    return is_array(value, "object", owner.n_features_in_)


def is_class_array(value: object, owner: object) -> bool:
    # `partial_fit` may have seen only one class so far.
    min_size = 1 if "updates_" in vars(owner) else 2
    return isinstance(value, np.ndarray) and value.ndim == 1 and value.size >= min_size


def is_weight_matrix(value: Any, owner: Any) -> bool:
    shape = owner.columns_.size, owner.intercept_.size
    if not isinstance(value, np.ndarray):
        from sparsefeat.linear_model.sparse_weights import SparseWeights

        return isinstance(value, SparseWeights) and value.shape == shape
    return is_finite(value, FLOATS, *shape) and value.flags.c_contiguous


def is_valid_sparse_weights(weights: Any) -> bool:
    indptr, outputs, n_outputs = weights.indptr, weights.output_indices, weights.n_outputs
    return bool(
        is_count(n_outputs)
        and is_array(indptr, "int32 int64", None)
        and is_array(outputs, "uint8 uint16 uint32", None)
        and (indptr[0], indptr[-1]) == (0, outputs.size)
        and (indptr[:-1] <= indptr[1:]).all()
        and outputs.max(initial=0) < n_outputs
        and is_finite(weights.values, "float32" if weights.scales is None else "int8", outputs.size)
        and (weights.scales is None or is_finite(weights.scales, "float32", n_outputs))
        and (
            weights.direction is None
            or (
                is_finite(weights.direction, "float32", indptr.size - 1)
                and is_finite(weights.direction_coefficients, "float64", n_outputs)
            )
        )
    )


def is_valid_calibration(calibration: Any) -> bool:
    return bool(
        is_finite(calibration.knots, "float64", None)
        and (np.diff(calibration.knots) > 0).all()
        and is_finite(calibration.slopes, "float64", calibration.knots.size + 1)
        and (calibration.slopes > 0).all()
        and is_finite_float(calibration.offset, calibration)
    )


def is_label_format(value: Any, model: Any) -> bool:
    if value is None:
        return is_class_array(model.classes_, model)
    return value in ("lists", "sparse") or (type(value) is str and np.dtype(value).kind in "biuf")


def is_valid_layout(layout: Any, owner: Any) -> bool:
    bounds = layout.bounds
    return (
        all(map(is_count, bounds))
        and (bounds[0], bounds[-1], len(bounds) - 1)
        == (0, owner.n_features_in_, len(layout.blocks))
        and all(start <= stop for start, stop in pairwise(bounds))
        and all(isinstance(block.class_factor, ClassFactor) for block in layout.blocks)
    )


def are_valid_atoms(atoms: Any, featurizer: Any) -> bool:
    trainable = [atom for atom in featurizer.unfitted_plan.atoms if atom.learns]
    # A plugin's atom may still report `learns` after `fit`.
    has_unfitted = any(a.learns and type(a).__module__.startswith("sparsefeat.") for a in atoms)
    return list(map(type, atoms)) == list(map(type, trainable)) and not has_unfitted


def are_valid_keys(keys: Any, featurizer: Any) -> Any:
    increasing = all(is_increasing(array, 2**32, "uint32") for array in keys)
    return increasing and len(keys) == len(featurizer.plan.blocks) and featurizer.block_columns


def are_valid_names(names: Any, featurizer: Any) -> bool:
    size = len(names.names)
    return (
        is_array(names.blocks, "int32", size)
        and is_array(names.hashes, "uint32", size)
        and is_array(names.counts, "int64", size)
        and isinstance(names.names, list)
        and set(map(type, names.names)) <= {str}
        and ((names.blocks >= 0) & (names.blocks < len(featurizer.plan.blocks))).all()
    )


def are_valid_users(users: Any, featurizer: Any) -> bool:
    increasing = all(is_increasing(array, 2**32, "uint32") for array in users)
    return increasing and len(users) == len(featurizer.plan.user_atoms)


def is_valid_user_classes(table: Any) -> bool:
    return (
        is_increasing(table.user_ids, 2**32, "int64")
        and is_array(table.class_indices, "int64", None)
        # Strictly increasing offsets leave every user a class.
        and is_increasing(table.indptr, 2**63, "int64")
        and table.indptr.size == table.user_ids.size + 1 > 1
        and (table.indptr[0], table.indptr[-1]) == (0, table.class_indices.size)
    )


def matches_classes(table: Any, model: Any) -> bool:
    return bool(0 <= table.class_indices.min() <= table.class_indices.max() < model.classes_.size)


def are_valid_reserved_keys(reserved_keys: Any, featurizer: Any) -> bool:
    """Whether each block's reserved keys are distinct hashes, followed by -1 for unused columns."""
    for keys in reserved_keys:
        if not is_array(keys, "int64", None) or not ((keys >= -1) & (keys < 2**32)).all():
            return False
        if not is_increasing(np.sort(keys[: np.count_nonzero(keys >= 0)]), 2**32):
            return False
    return len(reserved_keys) == len(featurizer.keys_)


def are_valid_statistics(statistics: Any, step: Any) -> bool:
    """Whether the statistics have the arrays that the step computes, one row for each column."""
    size, name = statistics.columns.size, type(step).__name__
    has_max_abs = name == "Scale" and step.method == "absolute"
    has_moments = name != "TfIdf" and not has_max_abs
    return (
        is_count(statistics.n_rows)
        and statistics.n_columns == step.n_features_in_
        and is_column_subset(statistics.columns, step)
        and is_array(statistics.counts, "int32 int64", size)
        and any(is_array(statistics.n_missing, "int32 int64", n) for n in (0, size))
        and any(is_finite(statistics.moments, "float64", n, 2) for n in (size, size * has_moments))
        and is_finite(statistics.max_abs, "float64", size * has_max_abs)
        and is_array(statistics.products, "float64", 0)
    )


def are_valid_masses(masses: Any, model: Any) -> bool:
    return (
        is_column_subset(masses.columns, model)
        and is_finite(masses.masses, "float32", masses.columns.size)
        and is_finite_float(masses.total_weight, model)
        and min(masses.masses.min(initial=0), masses.total_weight) >= 0
    )


def are_valid_updates(updates: Any, model: Any) -> bool:
    """`WeightUpdates` has validated its own arrays."""
    shape = updates.n_features, updates.intercept_variances.size
    return shape == (model.n_features_in_, model.intercept_.size)


def is_valid_featurizer(featurizer: Any) -> bool:
    options = featurizer.signed in (True, False) and isinstance(featurizer.n_jobs, Integral | None)
    return options and bool(featurizer.unfitted_plan)


def is_valid_tokenizer(tokenizer: Any) -> bool:
    flags = tokenizer.keep_case, tokenizer.punctuation, tokenizer.pretokenized
    return tokenizer.function is None and all(flag in (True, False) for flag in flags)


def has_valid_parameters(vectorizer: Any) -> bool:
    from sparsefeat.vectorizers.settings import validate_parameters

    validate_parameters(vectorizer)
    return np.dtype(vectorizer.dtype).kind in "biuf"


def is_valid_vectorizer(vectorizer: Any) -> bool:
    if not has_valid_parameters(vectorizer):
        return False
    low, high = vectorizer.ngram_range
    if vectorizer.analyzer == "word":
        vectorizer.build_tokenizer()
    return is_count(low) and is_count(high) and low <= high


def are_term_columns(columns: Any, vectorizer: Any) -> bool:
    size = len(vectorizer.vocabulary_)
    return is_array(columns, "int64", size) and bool(((columns >= 0) & (columns < size)).all())


def is_valid_idf(idf: Any, vectorizer: Any) -> bool:
    # Without smoothing, a given term that no document had has an infinite weight.
    return is_array(idf, FLOATS, len(vectorizer.vocabulary_)) and not np.isnan(idf).any()


def are_valid_sizes(sizes: Any, pipeline: Any) -> bool:
    """Whether each step's input column count equals the previous step's output column count."""
    counts = [n for size in sizes for n in (size.rows, size.columns, size.values, size.emptied)]
    if not all(map(is_count, counts)) or not all(isinstance(size.name, str) for size in sizes):
        return False
    from sparsefeat.base.step import Transformer
    from sparsefeat.features.featurizer import Featurizer

    source, n_columns = pipeline.stages.source, sizes[0].columns
    if isinstance(source, Featurizer):
        n_columns = source.block_columns.layout.bounds[-1]
    column_counts = [n_columns]
    for step in pipeline.stages.chain.steps:
        if step.n_features_in_ != column_counts[-1]:
            return False
        kept = step.get_source_columns() if isinstance(step, Transformer) else None
        column_counts.append(len(kept) if isinstance(kept, np.ndarray) else column_counts[-1])
    if pipeline.stages.predictor is not None and pipeline[-1].n_features_in_ != column_counts[-1]:
        return False
    return column_counts == [size.columns for size in sizes]


def is_valid_coef(value: object, owner: Any) -> bool:
    n_classes = len(getattr(owner, "classes_", ()))
    shapes = [(), (None,)] if not n_classes else [(), (1,)] if n_classes == 2 else [(n_classes,)]
    return any(is_finite(value, FLOATS, *s, owner.n_features_in_) for s in shapes)


def is_valid_intercept(value: object, owner: Any) -> bool:
    outputs = len(np.atleast_2d(owner.coef_))
    return is_finite_float(value, owner) or is_finite(value, FLOATS, outputs)


def is_per_class(value: object, owner: Any) -> bool:
    return is_array(value, FLOATS, owner.classes_.size)


def is_class_table(value: object, owner: Any) -> bool:
    return is_array(value, FLOATS, owner.classes_.size, owner.n_features_in_)

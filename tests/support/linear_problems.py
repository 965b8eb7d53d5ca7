"""Small seeded problems, and a reference solver for the objective."""

from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array

import sparsefeat as sf
from sparsefeat.data.validation import validate_matrix


def make_topic_data(n_rows=300, n_classes=4, n_columns=60, seed=0, signal=0.2):
    """Return unit rows in which each class favors some columns."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    is_frequent = np.arange(n_columns) % n_classes == y[:, None]
    X = (rng.random(is_frequent.shape) < 0.1 + signal * is_frequent) * rng.random(is_frequent.shape)
    return csr_array(X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-9)), y


def center_matrix(X, seed=0):
    """Return X minus a rank-one matrix, as centering and then normalizing rows gives."""
    factors = np.random.default_rng(seed).uniform(0.5, 1.5, X.shape[0])
    matrix = validate_matrix(csr_array(X * factors[:, None]))
    return replace(matrix, shift=np.asarray(X.mean(axis=0)).ravel(), shift_rows=factors)


def make_exact_classifier(**options):
    return sf.JointClassifier(**{"tol": 1e-7, "calibrate": False, "max_iter": 5000} | options)


def compute_optimal_scores(candidates, y, costs):
    """Minimize the primal over explicit f(x, y), given as rows by classes by features."""
    n_rows, n_classes, n_features = candidates.shape
    differences = (candidates[np.arange(n_rows), y][:, None] - candidates).reshape(-1, n_features)
    slacks = np.repeat(np.eye(n_rows), n_classes, axis=0)
    margins = (np.arange(n_classes) != y[:, None]).ravel()
    constraints, curvature = np.hstack([differences, slacks]), np.r_[np.ones(n_features), costs]
    solution = minimize(
        lambda z: (0.5 * curvature @ z**2, curvature * z),
        np.zeros(curvature.size),
        jac=True,
        method="SLSQP",
        constraints={
            "type": "ineq",
            "fun": lambda z: constraints @ z - margins,
            "jac": lambda z: constraints,
        },
        options={"ftol": 1e-11, "maxiter": 500},
    )
    return candidates @ solution.x[:n_features]

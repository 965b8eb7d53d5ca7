"""Names and contributions behind a model's columns and predictions."""

from sparsefeat.explain.explainer import Explainer

__all__ = ["Explainer"]

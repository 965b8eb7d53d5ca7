"""The pipeline estimator and the fit driver."""

from sparsefeat.pipeline.estimator import Pipeline

__all__ = ["Pipeline"]

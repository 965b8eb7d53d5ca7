"""Linear models that accept a matrix with its block layout and implicit centering."""

from sparsefeat.linear_model.joint import JointClassifier
from sparsefeat.linear_model.one_vs_all import OneVsAllClassifier
from sparsefeat.linear_model.ridge import RidgeRegressor

__all__ = ["JointClassifier", "OneVsAllClassifier", "RidgeRegressor"]

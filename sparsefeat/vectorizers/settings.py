"""The global settings of scikit-learn that the drop-ins follow."""

from typing import Any

from scipy.sparse import csr_array, csr_matrix
from sklearn import get_config


def get_csr_class() -> Any:
    """Return `csr_array` or `csr_matrix`, as `sparse_interface` says."""
    return csr_array if get_config()["sparse_interface"] == "sparray" else csr_matrix


def validate_parameters(estimator: Any) -> None:
    """Run scikit-learn's parameter checks, unless `skip_parameter_validation` is set."""
    if not get_config()["skip_parameter_validation"]:
        estimator._validate_params()

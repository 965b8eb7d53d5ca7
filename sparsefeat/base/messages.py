"""Warnings that point at the user's code."""

import os
import warnings

from sparsefeat.errors import SparsefeatWarning

_PACKAGE_PREFIX = os.path.dirname(os.path.dirname(__file__)) + os.sep


def emit_warning(message: str, category: type[Warning] = SparsefeatWarning) -> None:
    """Warn at the first caller outside the package, whose depth varies with the entry point."""
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE_PREFIX,))

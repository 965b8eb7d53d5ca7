"""The array and integer types that annotations and kernels share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

type Array = np.ndarray[Any, np.dtype[Any]]
type ArrowArray = pa.Array | pa.ChunkedArray

# In a kernel this gives a plain integer, which type checkers cannot know.
i64: Callable[[Any], Any] = np.int64

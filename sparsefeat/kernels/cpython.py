"""The functions of CPython's C API that kernels call. An object is its address.

All but `move_memory` require the GIL, which a kernel takes with `acquire_gil`.
"""

from typing import Any

import numpy as np
from numba import types

from sparsefeat.arrays import Array, i64
from sparsefeat.kernels.byte_access import load_pointer
from sparsefeat.kernels.jit import subkernel

# `ob_type` is the last field of a PyObject.
_TYPE_OFFSET = object.__basicsize__ - np.dtype(np.intp).itemsize


def _declare(name: str, result_type: Any, argument_count: int) -> Any:
    return types.ExternalFunction(name, result_type(*[types.intp] * argument_count))


acquire_gil = _declare("PyGILState_Ensure", types.intc, 0)
release_gil = types.ExternalFunction("PyGILState_Release", types.void(types.intc))
clear_error = _declare("PyErr_Clear", types.void, 0)
get_error = _declare("PyErr_Occurred", types.intp, 0)
get_list_size = _declare("PyList_Size", types.intp, 1)
get_list_item = _declare("PyList_GetItem", types.intp, 2)
get_tuple_size = _declare("PyTuple_Size", types.intp, 1)
get_tuple_item = _declare("PyTuple_GetItem", types.intp, 2)
get_next_dict_item = _declare("PyDict_Next", types.intc, 4)
get_utf8 = _declare("PyUnicode_AsUTF8AndSize", types.intp, 2)
get_string_data = _declare("PyUnicode_DATA", types.intp, 1)
get_string_kind = _declare("PyUnicode_KIND", types.intc, 1)
get_string_length = _declare("PyUnicode_GetLength", types.intp, 1)
convert_to_double = _declare("PyFloat_AsDouble", types.float64, 1)
move_memory = _declare("memmove", types.intp, 3)


@subkernel
def get_type(address: int) -> int:
    return int(load_pointer(address + _TYPE_OFFSET))


@subkernel
def get_item_address(array: Array, index: int) -> int:
    return int(i64(array.ctypes.data) + index * array.itemsize)

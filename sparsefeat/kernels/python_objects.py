"""Reading Python dicts and lists through CPython's stable ABI, without interpreting bytecode.

An object is its address. The kernel holds the GIL and accepts only exact built-in types, so no
Python code runs and its borrowed references stay valid.
"""

import numpy as np

from sparsefeat.arrays import Array
from sparsefeat.kernels.cpython import (
    acquire_gil,
    clear_error,
    convert_to_double,
    get_error,
    get_item_address,
    get_list_item,
    get_list_size,
    get_next_dict_item,
    get_tuple_item,
    get_tuple_size,
    get_type,
    get_utf8,
    move_memory,
    release_gil,
)
from sparsefeat.kernels.jit import kernel, subkernel

u64 = np.uint64

# What `read_rows` returns.
COMPLETE, BUFFER_FULL, UNSUPPORTED = range(3)
# What a row is. A RECORDS row is a dict whose values may also be None or lists of strings.
STRINGS, PAIRS, DICTS, RECORDS = range(4)
# Indices in `type_addresses`. The dict types end at FLOAT, and the number types at the end.
STR, LIST, TUPLE, NONE, DICT = range(5)
FLOAT = DICT + 3
# Indices in `state`: the C functions' output arguments, then the counts written so far.
_POSITION, _KEY, _VALUE, _SIZE, _ENTRY_COUNT, _TEXT_SIZE = range(6)
STATE_SIZE = 6


@subkernel
def _is_among(type_address: int, type_addresses: Array, start: int, stop: int) -> bool:
    while start < stop and type_addresses[u64(start)] != type_address:
        start += 1
    return start < stop


@subkernel
def _count_items(sequence: int, type_addresses: Array) -> int:
    """Return the length of a list or tuple, or -1 for any other object."""
    if get_type(sequence) == type_addresses[LIST]:
        return int(get_list_size(sequence))
    return int(get_tuple_size(sequence)) if get_type(sequence) == type_addresses[TUPLE] else -1


@subkernel
def _get_item(sequence: int, index: int, type_addresses: Array) -> int:
    is_list = get_type(sequence) == type_addresses[LIST]
    return int(get_list_item(sequence, index) if is_list else get_tuple_item(sequence, index))


@subkernel
def _append_string(string: int, type_addresses: Array, state: Array, text: Array) -> int:
    if get_type(string) != type_addresses[STR]:
        return UNSUPPORTED
    source = get_utf8(string, get_item_address(state, _SIZE))
    if not source:
        return UNSUPPORTED
    if state[_TEXT_SIZE] + state[_SIZE] > text.size:
        return BUFFER_FULL
    move_memory(get_item_address(text, state[_TEXT_SIZE]), source, state[_SIZE])
    state[_TEXT_SIZE] += state[_SIZE]
    return COMPLETE


@subkernel
def _append_entry(
    key: int, separator: int, suffix: int, value: float, type_addresses: Array, state: Array,
    text: Array, edges: Array, values: Array,
) -> int:  # fmt: skip
    """Append the name `key`, followed by `separator` and `suffix` unless that is 0."""
    status = _append_string(key, type_addresses, state, text)
    if suffix:
        status = max(status, _append_string(separator, type_addresses, state, text))
        status = max(status, _append_string(suffix, type_addresses, state, text))
    entry = state[_ENTRY_COUNT]
    if entry == values.size:
        return max(status, BUFFER_FULL)
    values[u64(entry)], edges[u64(entry + 1)] = value, state[_TEXT_SIZE]
    state[_ENTRY_COUNT] += 1
    return status


@subkernel
def _read_row(
    row: int, row_kind: int, separator: int, type_addresses: Array, state: Array, text: Array,
    edges: Array, values: Array,
) -> int:  # fmt: skip
    is_dict, item_count = row_kind >= DICTS, _count_items(row, type_addresses)
    if not _is_among(get_type(row), type_addresses, DICT, FLOAT) if is_dict else item_count < 0:
        return UNSUPPORTED
    state[_POSITION], status = 0, COMPLETE
    while status == COMPLETE:
        if is_dict:
            outputs = (
                get_item_address(state, _POSITION),
                get_item_address(state, _KEY),
                get_item_address(state, _VALUE),
            )
            if not get_next_dict_item(row, outputs[0], outputs[1], outputs[2]):
                break
            key, value = state[_KEY], state[_VALUE]
        elif state[_POSITION] == item_count:
            break
        else:
            key, value = _get_item(row, state[_POSITION], type_addresses), 0
            state[_POSITION] += 1
            if row_kind == PAIRS:
                if _count_items(key, type_addresses) != 2:
                    return UNSUPPORTED
                key, value = _get_item(key, 0, type_addresses), _get_item(key, 1, type_addresses)
        number, suffix, list_size = 1.0, 0, -1
        if value:
            value_type = get_type(value)
            if value_type == type_addresses[STR]:
                suffix = value
            elif _is_among(value_type, type_addresses, FLOAT, type_addresses.size):
                number = convert_to_double(value)
                if number == -1 and get_error():
                    return UNSUPPORTED
            elif row_kind == RECORDS and value_type == type_addresses[NONE]:
                number = np.nan
            else:
                list_size = _count_items(value, type_addresses)
                if row_kind != RECORDS or list_size < 0:
                    return UNSUPPORTED
        index = 0
        while index < abs(list_size) and status == COMPLETE:
            if list_size > 0:
                suffix = _get_item(value, index, type_addresses)
            status = _append_entry(
                key, separator, suffix, number, type_addresses, state, text, edges, values
            )
            index += 1
    return status


@kernel
def read_rows(
    rows: int, row_kind: int, separator: int, type_addresses: Array, state: Array, text: Array,
    edges: Array, values: Array, offsets: Array,
) -> int:  # fmt: skip
    """Write the name and value of each entry in the list `rows`, and return a status.

    A string value is appended to its key after the str `separator`, and counts 1. Name `e` is
    `text[edges[e] : edges[e + 1]]`. `state` is zeros, and `offsets` has one item more than `rows`.
    """
    gil_state, status = acquire_gil(), COMPLETE
    row = offsets[0] = edges[0] = 0
    while row < offsets.size - 1 and status == COMPLETE:
        status = _read_row(
            get_list_item(rows, row), row_kind, separator, type_addresses, state, text, edges,
            values,
        )  # fmt: skip
        row += 1
        offsets[row] = state[_ENTRY_COUNT]
    clear_error()
    release_gil(gil_state)
    return status

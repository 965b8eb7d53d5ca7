"""Renumbering the columns for the one-vs-all solver."""

import numpy as np

from sparsefeat.kernels.column_order import GROUP_COUNT, renumber_columns


def test_frequent_columns_come_first_and_the_last_stays_last():
    original = np.array([5, 3, 9, 0, 3, 9, 3, 7, 9, 3, 7, 9], np.int32)
    indices, (states, columns) = original.copy(), np.zeros((2, 10), np.int32)
    count = renumber_columns(indices, states, np.zeros(GROUP_COUNT, int), columns)
    assert columns[:count].tolist() == [3, 7, 5, 0, 9]
    assert columns[indices].tolist() == original.tolist()

"""The nearest centroid of each vector.

Distances are sums of squared differences in a fixed order, one vector to a lane. Unlike a matrix
product, that gives the same bits in any batch and loses no digits far from the origin. Floats
are passed as unsigned integers of the same bits: those order as distances do, with NaN last.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from sparsefeat.arrays import Array
from sparsefeat.kernels.jit import kernel, subkernel
from sparsefeat.kernels.lanes import Lanes, count_lanes, lanewise_min, load, store_until

u64 = np.uint64


@intrinsic  # type: ignore[untyped-decorator]
def _add_squared_difference(_: Any, total: Any, left: Any, right: Any) -> Any:
    bits = total.dtype.bitwidth
    floats = ir.VectorType(ir.FloatType() if bits == 32 else ir.DoubleType(), total.count)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        partial_sum, first, second = (builder.bitcast(argument, floats) for argument in arguments)
        multiply_add = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(floats, [floats] * 3),
            f"llvm.fmuladd.v{total.count}f{bits}",
        )
        difference = builder.fsub(first, second)
        result = builder.call(multiply_add, [difference, difference, partial_sum])
        return builder.bitcast(result, total.llvm)

    return total(total, total, total), emit


@subkernel
def _update_nearest(
    best: Lanes, best_indices: Lanes, distances: Lanes, centroid: int
) -> tuple[Lanes, Lanes]:
    return lanewise_min(best, distances), best_indices ^ (
        (best_indices ^ centroid) & (distances < best)
    )


@kernel
def find_nearest_centroids(
    vectors: Array, codebook: Array, infinity: int, tile: Array, nearest: Array
) -> None:
    """Write the first nearest centroid's index, or their count where no distance is finite.

    All arrays have one unsigned type. `vectors` and `codebook` have equally many columns, and
    `tile` has a vector of lanes for each of them. There is at least one.
    """
    n_vectors, dimensions = vectors.shape
    last, n_lanes = codebook.shape[0] - 1, count_lanes(tile)
    zero = load(tile, 0) & 0
    for first in range(0, n_vectors, n_lanes):
        for lane in range(n_lanes if first + n_lanes < n_vectors else n_vectors - first):
            for axis in range(dimensions):
                tile[u64(axis * n_lanes + lane)] = vectors[u64(first + lane), u64(axis)]
        best, best_indices = zero | infinity, zero | (last + 1)
        # Six sums at a time hide the latency of each, and still fit the registers of AVX2.
        for a in range(0, last + 1, 6):
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            e, f = min(a + 4, last), min(a + 5, last)
            to_a = to_b = to_c = to_d = to_e = to_f = zero
            for axis in range(dimensions):
                values = load(tile, axis * n_lanes)
                to_a = _add_squared_difference(to_a, values, zero | codebook[u64(a), u64(axis)])
                to_b = _add_squared_difference(to_b, values, zero | codebook[u64(b), u64(axis)])
                to_c = _add_squared_difference(to_c, values, zero | codebook[u64(c), u64(axis)])
                to_d = _add_squared_difference(to_d, values, zero | codebook[u64(d), u64(axis)])
                to_e = _add_squared_difference(to_e, values, zero | codebook[u64(e), u64(axis)])
                to_f = _add_squared_difference(to_f, values, zero | codebook[u64(f), u64(axis)])
            best, best_indices = _update_nearest(best, best_indices, to_a, a)
            best, best_indices = _update_nearest(best, best_indices, to_b, b)
            best, best_indices = _update_nearest(best, best_indices, to_c, c)
            best, best_indices = _update_nearest(best, best_indices, to_d, d)
            best, best_indices = _update_nearest(best, best_indices, to_e, e)
            best, best_indices = _update_nearest(best, best_indices, to_f, f)
        store_until(nearest, first, n_vectors, best_indices)

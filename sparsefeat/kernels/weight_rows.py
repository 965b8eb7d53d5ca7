"""Vector instructions that LLVM does not find in loops as short as a row of class weights."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sparsefeat.kernels.lanes import get_element_pointer

_INT32 = ir.IntType(32)


def _make_add_scaled(lanes: int) -> Any:
    """Make `f(target, offset, source, start, x)`: `target[offset:] += x * source[start:]`.

    It handles `lanes` values of contiguous float32 arrays, whatever their shape.
    """
    vector, count = ir.VectorType(ir.FloatType(), lanes), ir.IntType(64)(lanes)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target, source = (
            builder.bitcast(
                get_element_pointer(
                    context, builder, signature.args[i], arguments[i], arguments[i + 1], count
                ),
                vector.as_pointer(),
            )
            for i in (0, 2)
        )
        first = builder.insert_element(vector(ir.Undefined), arguments[4], _INT32(0))
        broadcast = builder.shuffle_vector(first, first, ir.VectorType(_INT32, lanes)(None))
        product = builder.fmul(builder.load(source, align=4), broadcast)
        builder.store(builder.fadd(builder.load(target, align=4), product), target, align=4)

    def add_scaled(typing: Any, target: Any, offset: Any, source: Any, start: Any, x: Any) -> Any:
        return types.void(target, types.int64, source, types.int64, types.float32), generate

    return intrinsic(add_scaled)


add_scaled_4 = _make_add_scaled(4)
add_scaled_8 = _make_add_scaled(8)

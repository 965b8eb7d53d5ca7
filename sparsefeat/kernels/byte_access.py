"""Intrinsics for random access to memory: prefetching, and short strings' comparison and order."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from sparsefeat.kernels.lanes import get_element_pointer

# Half a vector: most terms fit, and the load crosses a cache line half as often.
COMPARED_BYTES = 32
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line of `array[index]`. An index out of bounds is harmless."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        pointer = builder.bitcast(builder.gep(data, [arguments[1]]), _I8.as_pointer())
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        # A read, into every cache level, of data.
        builder.call(function, [pointer, _I32(0), _I32(3), _I32(1)])

    return types.void(array, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def count_equal_bytes(_: Any, left: Any, left_index: Any, right: Any, right_index: Any) -> Any:
    """Return the length of the common prefix of two byte arrays, up to `COMPARED_BYTES`."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def read(array_type: Any, array: Any, index: Any) -> Any:
            pointer = get_element_pointer(
                context, builder, array_type, array, index, _I64(COMPARED_BYTES)
            )
            vector_type = ir.VectorType(_I8, COMPARED_BYTES)
            return builder.load(builder.bitcast(pointer, vector_type.as_pointer()), align=1)

        flags = builder.icmp_unsigned("!=", read(left, *arguments[:2]), read(right, *arguments[2:]))
        bits = builder.bitcast(flags, ir.IntType(COMPARED_BYTES))
        return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), _I64)

    return types.int64(left, types.int64, right, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def load_big_endian(_: Any, text: Any, index: Any) -> Any:
    """Read `text[index : index + 8]` as a uint64 that sorts as those bytes do."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer = get_element_pointer(context, builder, text, arguments[0], arguments[1], _I64(8))
        return builder.bswap(builder.load(builder.bitcast(pointer, _I64.as_pointer()), align=1))

    return types.uint64(text, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def load_pointer(_: Any, address: Any) -> Any:
    """Read the pointer that is stored at `address`, as an integer."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(builder.inttoptr(arguments[0], arguments[0].type.as_pointer()))

    return types.intp(types.intp), emit

"""A 64-byte vector of unsigned integers for kernels, with the usual operators.

LLVM turns its generic vector instructions into AVX-512, AVX2 or NEON for the host processor; only
`store_compressed` depends on which. Unlike Numba's scalars, lanes keep their width and wrap
around. A comparison gives lanes of all ones or all zeros. Loads and stores honor NUMBA_BOUNDSCHECK.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

type Lanes = Any

VECTOR_BYTES = 64
_I1, _I32, _I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic(prefer_literal=True)
# For each byte, the positions of its set bits and then those of the others.
_SET_BITS_FIRST = bytes(
    bit for byte in range(256) for bit in sorted(range(8), key=lambda bit: -(byte >> bit & 1))
)


class LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = 8 * VECTOR_BYTES // dtype.bitwidth
        super().__init__(name=f"Lanes({dtype})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.count)


register_model(LanesType)(lambda manager, lanes: models.PrimitiveModel(manager, lanes, lanes.llvm))


def _make_constant(values: Any, element: Any = _I32) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(element, len(values)), values)


def _broadcast(builder: Any, scalar: Any, count: int) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, count)(None), scalar, _I32(0))
    return builder.shuffle_vector(vector, vector, _make_constant([0] * count))


def _convert_to_lanes(
    context: Any, builder: Any, value: Any, value_type: Any, lanes: LanesType
) -> Any:
    if value_type == lanes:
        return value
    return _broadcast(builder, context.cast(builder, value, value_type, lanes.dtype), lanes.count)


def _call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _format_type_suffix(vector: Any) -> str:
    return f"v{vector.count}i{vector.element.width}"


def _define_operator(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Make `function(lanes, lanes or integer)` work in kernels."""

    def typer(left: Any, right: Any) -> Any:
        is_supported = isinstance(left, LanesType) and (
            right == left or isinstance(right, types.Integer)
        )
        return left if is_supported else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, value_type = signature.args
        return emit(
            builder,
            arguments[0],
            _convert_to_lanes(context, builder, arguments[1], value_type, lanes),
        )

    type_callable(function)(lambda context: typer)
    lower_builtin(function, LanesType, types.Any)(lower)


def _make_comparison(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.sext(builder.icmp_unsigned(sign, a, b), a.type)


def _make_min_max(sign: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.icmp_unsigned(sign, a, b), a, b)


def lanewise_min(left: Lanes, right: Lanes) -> Lanes:
    """Return the smaller value in each lane. For kernels only."""


def lanewise_max(left: Lanes, right: Lanes) -> Lanes:
    """Return the larger value in each lane. For kernels only."""


for _function, _emit in {
    operator.add: ir.IRBuilder.add,
    operator.sub: ir.IRBuilder.sub,
    operator.mul: ir.IRBuilder.mul,
    operator.and_: ir.IRBuilder.and_,
    operator.or_: ir.IRBuilder.or_,
    operator.xor: ir.IRBuilder.xor,
    operator.lshift: ir.IRBuilder.shl,
    operator.rshift: ir.IRBuilder.lshr,
    operator.eq: _make_comparison("=="),
    operator.ne: _make_comparison("!="),
    operator.lt: _make_comparison("<"),
    operator.gt: _make_comparison(">"),
    lanewise_min: _make_min_max("<"),
    lanewise_max: _make_min_max(">"),
}.items():
    _define_operator(_function, _emit)


def get_element_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, count: Any
) -> Any:
    """Return a pointer to `array[index]`, from which `count` items will be accessed."""
    fields = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        with builder.if_then(builder.icmp_signed(">", count, _I64(0))):
            for end in (index, builder.add(index, builder.sub(count, _I64(1)))):
                outside = builder.icmp_unsigned(">=", end, fields.nitems)
                with builder.if_then(outside):
                    context.call_conv.return_user_exc(builder, IndexError, ("lanes out of bounds",))
    return builder.gep(fields.data, [index])


def _get_lanes_type(array: Any) -> LanesType:
    if array.layout != "C":
        raise TypeError("Lanes need a contiguous array.")
    return LanesType(array.dtype)


def _build_prefix_mask(builder: Any, lanes: LanesType, index: Any, stop: Any) -> tuple[Any, Any]:
    """Return how many lanes lie before `stop` (which is >= `index`), and their mask."""
    count = _make_min_max("<")(builder, builder.sub(stop, index), _I64(lanes.count))
    element = lanes.llvm.element
    limit = count if element.width == 64 else builder.trunc(count, element)
    positions = _make_constant(range(lanes.count), element)
    return count, builder.icmp_unsigned("<", positions, _broadcast(builder, limit, lanes.count))


@_intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Read one vector from `array[index:]`."""
    lanes = _get_lanes_type(array)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer = get_element_pointer(
            context, builder, array, arguments[0], arguments[1], _I64(lanes.count)
        )
        return builder.load(builder.bitcast(pointer, lanes.llvm.as_pointer()), align=1)

    return lanes(array, types.int64), emit


@_intrinsic
def store(_: Any, array: Any, index: Any, values: Any) -> Any:
    """Write one vector to `array[index:]`."""
    lanes = _get_lanes_type(array)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer = get_element_pointer(
            context, builder, array, arguments[0], arguments[1], _I64(lanes.count)
        )
        builder.store(arguments[2], builder.bitcast(pointer, lanes.llvm.as_pointer()), align=1)

    return types.void(array, types.int64, lanes), emit


@_intrinsic
def load_until(_: Any, array: Any, index: Any, stop: Any) -> Any:
    """Read up to one vector from `array[index:stop]`. The lanes past `stop` are all ones."""
    lanes = _get_lanes_type(array)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        count, mask = _build_prefix_mask(builder, lanes, *arguments[1:])
        pointer = get_element_pointer(context, builder, array, arguments[0], arguments[1], count)
        ones = _make_constant([-1] * lanes.count, lanes.llvm.element)
        name = f"llvm.masked.load.{_format_type_suffix(lanes.llvm)}.p0"
        pointer = builder.bitcast(pointer, lanes.llvm.as_pointer())
        return _call_llvm(builder, name, lanes.llvm, pointer, _I32(1), mask, ones)

    return lanes(array, types.int64, types.int64), emit


@_intrinsic
def store_until(_: Any, array: Any, index: Any, stop: Any, values: Any) -> Any:
    """Write up to one vector to `array[index:stop]`."""
    lanes = _get_lanes_type(array)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        count, mask = _build_prefix_mask(builder, lanes, *arguments[1:3])
        pointer = get_element_pointer(context, builder, array, arguments[0], arguments[1], count)
        name = f"llvm.masked.store.{_format_type_suffix(lanes.llvm)}.p0"
        pointer = builder.bitcast(pointer, lanes.llvm.as_pointer())
        # Without AVX-512, a masked store takes several times as long as a plain one.
        with builder.if_else(builder.icmp_signed("==", count, _I64(lanes.count))) as (full, part):
            with full:
                builder.store(arguments[3], pointer, align=1)
            with part:
                _call_llvm(builder, name, ir.VoidType(), arguments[3], pointer, _I32(1), mask)

    return types.void(array, types.int64, types.int64, lanes), emit


@_intrinsic
def store_compressed(_: Any, array: Any, index: Any, values: Any, keep_bits: Any) -> Any:
    """Append the uint32 lanes whose bits are set in `keep_bits`, and return the next index.

    Up to a whole vector from `index` on is overwritten.
    """
    lanes = LanesType(types.uint32)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        position, vector, keep_bits = arguments[1:]
        # In halves without AVX-512, because AVX2 permutes eight lanes at once.
        count = 16 if "+avx512f" in context.codegen().magic_tuple()[2] else 8
        for first in range(0, 16, count):
            chunk = builder.shuffle_vector(
                vector, vector, _make_constant(range(first, first + count))
            )
            bits = builder.trunc(builder.lshr(keep_bits, _I64(first)), ir.IntType(count))
            packed = _compress_lanes(context, builder, chunk, bits)
            pointer = get_element_pointer(
                context, builder, array, arguments[0], position, _I64(count)
            )
            builder.store(packed, builder.bitcast(pointer, chunk.type.as_pointer()), align=1)
            position = builder.add(position, builder.zext(builder.ctpop(bits), _I64))
        return position

    return types.int64(array, types.int64, lanes, types.int64), emit


def _compress_lanes(context: Any, builder: Any, vector: Any, bits: Any) -> Any:
    if vector.type.count == 16:
        mask = builder.bitcast(bits, ir.VectorType(_I1, 16))
        name = "llvm.x86.avx512.mask.compress.v16i32"
        return _call_llvm(builder, name, vector.type, vector, vector, mask)
    # By a table, because LLVM's generic "compress" would branch.
    orders = context.insert_const_bytes(builder.module, _SET_BITS_FIRST, "set_bits_first")
    orders = builder.bitcast(orders, _I64.as_pointer())
    order = builder.load(builder.gep(orders, [builder.zext(bits, _I64)]), align=1)
    order = builder.zext(builder.bitcast(order, ir.VectorType(ir.IntType(8), 8)), vector.type)
    packed = vector.type(None)
    for lane in map(_I32, range(8)):
        item = builder.extract_element(vector, builder.extract_element(order, lane))
        packed = builder.insert_element(packed, item, lane)
    return packed


@_intrinsic
def gather_words(_: Any, text: Any, positions: Any) -> Any:
    """Read sixteen bytes at each position of `text`, as four vectors of little-endian uint32."""
    lanes = LanesType(types.uint32)
    result = types.UniTuple(lanes, 4)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def load_words(lane: int) -> Any:
            position = builder.zext(builder.extract_element(arguments[1], _I32(lane)), _I64)
            pointer = get_element_pointer(context, builder, text, arguments[0], position, _I64(16))
            words = builder.bitcast(pointer, ir.VectorType(_I32, 4).as_pointer())
            return builder.load(words, align=1)

        def concatenate(low: Any, high: Any) -> Any:
            return builder.shuffle_vector(low, high, _make_constant(range(2 * low.type.count)))

        def interleave(left: Any, right: Any, *selectors: int) -> Any:
            order = (quarter + selector for quarter in (0, 4, 8, 12) for selector in selectors)
            return builder.shuffle_vector(left, right, _make_constant(order))

        # One wide load for each string and a transposition cost far less than four gathers.
        rows = [
            concatenate(*(concatenate(load_words(n), load_words(n + 4)) for n in (row, row + 8)))
            for row in range(4)
        ]
        words = []
        for selectors in ((0, 16, 1, 17), (2, 18, 3, 19)):
            upper, lower = (
                interleave(rows[0], rows[1], *selectors),
                interleave(rows[2], rows[3], *selectors),
            )
            words += [
                interleave(upper, lower, 0, 1, 16, 17),
                interleave(upper, lower, 2, 3, 18, 19),
            ]
        return context.make_tuple(builder, result, words)

    return result(text, lanes), emit


@_intrinsic
def widen_lanes(_: Any, values: Any, like: Any) -> Any:
    """Return as many of the first lanes as fill a vector of the type of `like`."""
    lanes = _get_lanes_type(like)

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first = builder.shuffle_vector(
            arguments[0], arguments[0], _make_constant(range(lanes.count))
        )
        return builder.zext(first, lanes.llvm)

    return lanes(values, like), emit


@_intrinsic
def make_lane_indices(_: Any, like: Any) -> Any:
    """Return 0, 1, 2 and so on, in lanes of the type of `like`."""
    lanes = _get_lanes_type(like)
    return lanes(like), lambda *_: _make_constant(range(lanes.count), lanes.llvm.element)


@_intrinsic
def count_lanes(_: Any, array: Any) -> Any:
    """Return how many items of `array` make one vector."""
    return types.int64(array), lambda *_: _I64(_get_lanes_type(array).count)


@_intrinsic
def to_bitmask(_: Any, comparison: Any) -> Any:
    """Return an integer whose bit `i` says that lane `i` of a comparison is true."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        flags = builder.icmp_signed("<", arguments[0], comparison.llvm(None))
        bits = builder.bitcast(flags, ir.IntType(comparison.count))
        return bits if comparison.count == 64 else builder.zext(bits, _I64)

    return types.int64(comparison), emit


@_intrinsic
def find_lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit, or 64 if there is none."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], _I1(0))


@_intrinsic
def count_leading_zeros(_: Any, bits: Any) -> Any:
    """Return how many of the 64 bits lie above the highest set one."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctlz(args[0], _I1(0))


@_intrinsic
def store_word(_: Any, text: Any, index: Any, word: Any) -> Any:
    """Write the eight bytes of a uint64 to `text[index:]`, lowest first."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer = get_element_pointer(context, builder, text, arguments[0], arguments[1], _I64(8))
        builder.store(arguments[2], builder.bitcast(pointer, _I64.as_pointer()), align=1)

    return types.void(text, types.int64, types.uint64), emit


@_intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    """Return the number of set bits."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@_intrinsic
def reverse_lanes(_: Any, values: Any) -> Any:
    """Return the lanes in opposite order."""

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        order = _make_constant(reversed(range(values.count)))
        return builder.shuffle_vector(arguments[0], arguments[0], order)

    return values(values), emit


@_intrinsic
def order_pairs(_: Any, values: Any, xor_mask: Any) -> Any:
    """Put each pair of lanes `i` and `i ^ xor_mask` in order. `xor_mask` is a constant.

    Nothing happens if the partners lie outside the vector, so one network sorts any lane width.
    """

    def emit(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector, count = arguments[0], values.count
        if xor_mask.literal_value >= count:
            return vector
        partner = [lane ^ xor_mask.literal_value for lane in range(count)]
        partners = builder.shuffle_vector(vector, vector, _make_constant(partner))
        low, high = (_make_min_max(sign)(builder, vector, partners) for sign in "<>")
        selectors = (lane if lane < partner[lane] else count + lane for lane in range(count))
        return builder.shuffle_vector(low, high, _make_constant(selectors))

    return values(values, xor_mask), emit

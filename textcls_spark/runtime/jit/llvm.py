"""LLVM lowering of the primitives. Imported only when a kernel has to be compiled.

LLVM maps the ``LANES``-wide vectors to the vector registers of the target CPU.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import boolean, float32, float64, int64, intp, types, uint64, uintp, void
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from textcls_spark.runtime.jit.constants import LANES

INDEX = ir.IntType(32)
VECTOR, INDICES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(INDEX, LANES)
ALIGNMENT = 4  # bytes; rows are packed, so only float32 alignment is guaranteed


class LanesType(types.Type):  # type: ignore[misc]
    pass


lanes_type = LanesType("lanes")
register_model(LanesType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, VECTOR)
)


@intrinsic
def select(typing_context: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    def emit(builder: Any, *arguments: Any) -> Any:
        selected = builder.select(*arguments)
        # Without this metadata, LLVM converts the select to a branch.
        selected.set_metadata("unpredictable", builder.module.add_metadata([]))
        return selected

    result_type = float64 if isinstance(if_true, types.Float) else int64
    return result_type(boolean, result_type, result_type), _make_codegen(emit)


@intrinsic
def count_set_bits(typing_context: Any, mask: Any) -> Any:
    return int64(uint64), _make_codegen(lambda builder, mask: builder.ctpop(mask))


@intrinsic
def count_trailing_zeros(typing_context: Any, mask: Any) -> Any:
    return int64(uint64), _make_codegen(lambda builder, mask: builder.cttz(mask, cgutils.false_bit))


@intrinsic
def load_int64(typing_context: Any, data: Any, offset: Any) -> Any:
    def emit(builder: Any, data: Any, offset: Any) -> Any:
        address = builder.bitcast(builder.gep(data.data, [offset]), ir.IntType(64).as_pointer())
        value = builder.load(address, align=1, typ=ir.IntType(64))
        return value if sys.byteorder == "little" else builder.bswap(value)

    return int64(data, intp), _make_codegen(emit)


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(builder: Any, array: Any, index: Any) -> None:
        for size in cgutils.unpack_tuple(builder, array.shape)[1:]:
            index = builder.mul(index, size)
        address = builder.bitcast(builder.gep(array.data, [index]), cgutils.voidptr_t)
        options = INDEX(0), INDEX(3), INDEX(1)  # for reading, into all cache levels, as data
        _emit_intrinsic_call(builder, "prefetch.p0", ir.VoidType(), address, *options)

    return void(array, uintp), _make_codegen(emit)


@intrinsic
def zeros(typing_context: Any) -> Any:
    return lanes_type(), _make_codegen(lambda builder: VECTOR(None))


@intrinsic
def load(typing_context: Any, table: Any, row: Any, column: Any) -> Any:
    def emit(builder: Any, *location: Any) -> Any:
        address, remaining = _emit_address(builder, *location)
        result = cgutils.alloca_once(builder, VECTOR)
        is_full = builder.icmp_signed(">=", remaining, INDEX(LANES))
        with builder.if_else(is_full) as (full_vector, partial_vector):
            with full_vector:
                builder.store(builder.load(address, align=ALIGNMENT, typ=VECTOR), result)
            with partial_vector:
                mask = _emit_lane_mask(builder, remaining)
                arguments = address, INDEX(ALIGNMENT), mask, VECTOR(None)
                loaded = _emit_intrinsic_call(builder, "masked.load.v16f32.p0", VECTOR, *arguments)
                builder.store(loaded, result)
        return builder.load(result)

    return lanes_type(_check_table_type(table), uintp, intp), _make_codegen(emit)


@intrinsic
def store(typing_context: Any, table: Any, row: Any, column: Any, values: Any) -> Any:
    def emit(builder: Any, table: Any, row: Any, column: Any, values: Any) -> None:
        address, remaining = _emit_address(builder, table, row, column)
        is_full = builder.icmp_signed(">=", remaining, INDEX(LANES))
        with builder.if_else(is_full) as (full_vector, partial_vector):
            with full_vector:
                builder.store(values, address, ALIGNMENT)
            with partial_vector:
                _emit_partial_store(builder, values, address, remaining)

    return void(_check_table_type(table), uintp, intp, lanes_type), _make_codegen(emit)


@intrinsic
def horizontal_sum(typing_context: Any, values: Any) -> Any:
    def emit(builder: Any, values: Any) -> Any:
        for stride in (8, 4, 2, 1):  # a fixed order gives identical rounding on every CPU
            shuffle_mask = INDICES([lane ^ stride for lane in range(LANES)])
            values = builder.fadd(values, builder.shuffle_vector(values, values, shuffle_mask))
        return builder.extract_element(values, INDEX(0))

    return float32(lanes_type), _make_codegen(emit)


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    """Lower ``operators`` to ``instruction`` for vector-vector and scalar-vector operands."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(_emit_splat(builder, left, VECTOR), right)

    def infer_type(left: Any, right: Any) -> Any:
        return lanes_type if left in (lanes_type, float32) and right == lanes_type else None

    for operation in operators:
        type_callable(operation)(lambda context: infer_type)
        for left in (lanes_type, float32):
            lower_builtin(operation, left, lanes_type)(_make_codegen(emit))


def _make_codegen(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Adapt ``emit(builder, *values)`` to numba's codegen signature, passing arrays as structs."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = (
            context.make_array(numba_type)(context, builder, value)
            if isinstance(numba_type, types.Array)
            else value
            for numba_type, value in zip(signature.args, arguments, strict=True)
        )
        return emit(builder, *values)

    return codegen


def _check_table_type(table: Any) -> Any:
    if (table.dtype, table.ndim, table.layout) != (float32, 2, "C"):
        raise TypeError(f"table must be a C-contiguous 2-D float32 array; got {table}.")
    return table


def _emit_address(builder: Any, table: Any, row: Any, column: Any) -> tuple[Any, Any]:
    """Return the address of ``table[row, column]`` and the number of entries left in the row."""
    width = builder.extract_value(table.shape, 1)
    address = builder.gep(table.data, [builder.add(builder.mul(row, width), column)])
    remaining = builder.trunc(builder.sub(width, column), INDEX)
    return builder.bitcast(address, VECTOR.as_pointer()), remaining


def _emit_partial_store(builder: Any, values: Any, address: Any, count: Any) -> None:
    """Store the first ``count`` lanes in chunks of 8, 4, 2 and 1.

    On AMD CPUs without AVX-512, a masked store is many times slower.
    """
    address = builder.bitcast(address, VECTOR.element.as_pointer())
    for size in (8, 4, 2, 1):
        stored_count = builder.and_(count, INDEX(size))
        should_store = builder.icmp_signed("!=", stored_count, INDEX(0))
        head, tail = _emit_slice(builder, values, 0, size), _emit_slice(builder, values, size, size)
        with builder.if_then(should_store):
            builder.store(head, builder.bitcast(address, head.type.as_pointer()), ALIGNMENT)
        values = builder.select(should_store, tail, head)
        address = builder.gep(address, [stored_count])


def _emit_slice(builder: Any, values: Any, first: int, size: int) -> Any:
    shuffle_mask = ir.VectorType(INDEX, size)([*range(first, first + size)])
    return builder.shuffle_vector(values, values, shuffle_mask)


def _emit_lane_mask(builder: Any, remaining: Any) -> Any:
    return builder.icmp_signed(
        "<", INDICES([*range(LANES)]), _emit_splat(builder, remaining, INDICES)
    )


def _emit_splat(builder: Any, value: Any, vector_type: Any) -> Any:
    if value.type == vector_type:
        return value
    first = builder.insert_element(vector_type(None), value, INDEX(0))
    return builder.shuffle_vector(first, first, INDICES(None))


def _emit_intrinsic_call(builder: Any, name: str, return_type: Any, *arguments: Any) -> Any:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}")
    return builder.call(function, arguments)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fmul", operator.mul)
_define_arithmetic("fdiv", operator.truediv)

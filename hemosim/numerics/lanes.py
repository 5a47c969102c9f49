"""A Numba type that holds one number for each of several samples, as an LLVM vector.

Arithmetic is overloaded, so a formula written once serves floats, arrays and lanes. No operation
mixes lanes, which is why a sample cannot depend on its neighbours. LLVM splits the vectors to fit
whatever registers the CPU has. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.datamodel import DataModelManager
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing import Context
from numba.core.typing.templates import AttributeTemplate, Signature
from numba.extending import infer_getattr, intrinsic, models, overload, register_model

# For annotations. These exist only in compiled code, so a type checker can know no more of them.
Lanes = Any  # lanes inside a kernel, floats or arrays outside
Row = Any  # what `row` returns: each attribute is a set of lanes
Record = Any  # one record of a NumPy record array: each attribute is a scalar

# An intrinsic is called with Numba's types, and returns a signature and what generates its code.
Intrinsic = tuple[Signature, Callable[..., ir.Value | None]]
Emitter = Callable[..., ir.Value]  # takes a builder and LLVM values, and adds an instruction
Operation = Callable[..., Any]

# Nothing calls these from C, and a wrapper is slow to compile.
_UNWRAPPED = {"no_cfunc_wrapper": True}
LOAD_WIDTH = 8  # lanes that `load` and `store` move
_ALIGNMENT = 4  # bytes that LLVM may assume: those of one float32, since a run starts anywhere


class LanesType(types.Type):
    """`width` floats, or the booleans that comparing them gives."""

    def __init__(self, dtype: types.Type, width: int) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Lanes({dtype}x{width})")

    @property
    def llvm(self) -> ir.VectorType:
        scalars = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
        return ir.VectorType(scalars.get(self.dtype, ir.IntType(1)), self.width)


class RowType(types.Type):
    """A reference to one record of a table whose every field is one set of lanes."""

    def __init__(self, record: types.Record) -> None:
        self.fields = list(record.fields)
        first = record.typeof(self.fields[0])
        self.lanes = LanesType(first.dtype, first.shape[0])
        super().__init__(f"Row({self.lanes}, {','.join(self.fields)})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: LanesType) -> None:
        super().__init__(manager, kind, kind.llvm)


@register_model(RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, kind: RowType) -> None:
        super().__init__(manager, kind, kind.lanes.llvm.as_pointer())


@intrinsic
def row(_: Context, table: types.Array, index: types.Integer) -> Intrinsic:
    """Record `index` of a contiguous table. Its fields are read and assigned as attributes."""
    kind = RowType(table.dtype)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        data = context.make_array(table)(context, builder, args[0]).data
        position = context.cast(builder, args[1], index, types.intp)
        return builder.bitcast(builder.gep(data, [position]), kind.lanes.llvm.as_pointer())

    return kind(table, index), generate


def _run_pointer(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, args[0]).data
    start = builder.gep(data, [context.cast(builder, args[1], index, types.intp)])
    return builder.bitcast(start, LanesType(array.dtype, LOAD_WIDTH).llvm.as_pointer())


@intrinsic
def load(_: Context, array: types.Array, index: types.Integer) -> Intrinsic:
    """LOAD_WIDTH neighbouring numbers of a contiguous array, from the flat `index` on, as lanes."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return builder.load(_run_pointer(context, builder, signature, args), align=_ALIGNMENT)

    return LanesType(array.dtype, LOAD_WIDTH)(array, index), generate


@intrinsic
def store(_: Context, array: types.Array, index: types.Integer, lanes: LanesType) -> Intrinsic:
    """The inverse of `load`."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        pointer = _run_pointer(context, builder, signature, args)
        builder.store(args[2], pointer, align=_ALIGNMENT)

    return types.void(array, index, lanes), generate


@infer_getattr
class _RowFields(AttributeTemplate):
    key = RowType

    def generic_resolve(self, kind: RowType, name: str) -> LanesType | None:
        return kind.lanes if name in kind.fields else None


def _field_pointer(builder: ir.IRBuilder, kind: RowType, pointer: ir.Value, name: str) -> ir.Value:
    return builder.gep(pointer, [ir.IntType(32)(kind.fields.index(name))])


@lower_getattr_generic(RowType)
def _read_field(
    context: BaseContext, builder: ir.IRBuilder, kind: RowType, pointer: ir.Value, name: str
) -> ir.Value:
    return builder.load(_field_pointer(builder, kind, pointer, name), align=_ALIGNMENT)


@lower_setattr_generic(RowType)
def _write_field(
    context: BaseContext,
    builder: ir.IRBuilder,
    signature: Signature,
    args: Sequence[ir.Value],
    name: str,
) -> None:
    record, value = args
    pointer = _field_pointer(builder, signature.args[0], record, name)
    builder.store(value, pointer, align=_ALIGNMENT)


def _broadcast(
    context: BaseContext, builder: ir.IRBuilder, value: ir.Value, kind: types.Type, lanes: LanesType
) -> ir.Value:
    """`value` as lanes: a scalar is rounded to their precision and copied to each."""
    if isinstance(kind, LanesType):
        return value
    empty = ir.Constant(lanes.llvm, ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), lanes.width), None)
    # A shuffle whose every index is 0 copies the first lane to all.
    return builder.shuffle_vector(first, empty, zeros)


def _lanes_among(*kinds: types.Type) -> types.Type:
    """The first that is a `LanesType`. None leaves the operation to Numba's own overloads."""
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _define_binary(functions: list[Operation], emit: Emitter, compares: bool = False) -> None:
    @intrinsic
    def apply(_: Context, a: types.Type, b: types.Type) -> Intrinsic:
        lanes = _lanes_among(a, b)

        def generate(
            context: BaseContext,
            builder: ir.IRBuilder,
            signature: Signature,
            args: Sequence[ir.Value],
        ) -> ir.Value:
            pairs = zip(args, signature.args, strict=True)
            return emit(builder, *(_broadcast(context, builder, *pair, lanes) for pair in pairs))

        result = LanesType(types.boolean, lanes.width) if compares else lanes
        return result(a, b), generate

    # This gets types, but Numba demands the same annotations as on the implementation.
    def resolve(a: Lanes, b: Lanes) -> Operation | None:
        def implementation(a: Lanes, b: Lanes) -> Lanes:
            return apply(a, b)

        return implementation if _lanes_among(a, b) else None

    for function in functions:
        overload(function, _UNWRAPPED)(resolve)


def _define_unary(function: Operation, emit: Emitter, result: types.Type | None = None) -> None:
    @intrinsic
    def apply(_: Context, a: types.Type) -> Intrinsic:
        return (result or a)(a), lambda context, builder, signature, args: emit(builder, args[0])

    @overload(function, _UNWRAPPED)
    def resolve(a: Lanes) -> Operation | None:
        def implementation(a: Lanes) -> Lanes:
            return apply(a)

        return implementation if _lanes_among(a) else None


def _arithmetic(instruction: str) -> Emitter:
    # "contract" allows fused multiply-add and nothing else of fast-math.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Emitter:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _choice(sign: str) -> Emitter:
    # A NaN in the first argument comes through.
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, b, a), b, a)


def _builtin(name: str) -> Emitter:
    def emit(builder: ir.IRBuilder, a: ir.Value) -> ir.Value:
        full_name = f"llvm.{name}.v{a.type.count}{a.type.element.intrinsic_name}"
        signature = ir.FunctionType(a.type, [a.type])
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, [a])

    return emit


def _any(builder: ir.IRBuilder, mask: ir.Value) -> ir.Value:
    bits = ir.IntType(mask.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, bits), bits(0))


_define_binary([operator.add, operator.iadd], _arithmetic("fadd"))
_define_binary([operator.sub, operator.isub], _arithmetic("fsub"))
_define_binary([operator.mul, operator.imul], _arithmetic("fmul"))
_define_binary([operator.truediv], _arithmetic("fdiv"))
_define_binary([operator.lt], _comparison("<"), compares=True)
_define_binary([operator.gt], _comparison(">"), compares=True)
_define_binary([np.minimum], _choice("<"))
_define_binary([np.maximum], _choice(">"))
_define_unary(operator.neg, lambda builder, a: builder.fneg(a))
_define_unary(abs, _builtin("fabs"))
_define_unary(np.sqrt, _builtin("sqrt"))
_define_unary(np.any, _any, types.boolean)


@intrinsic
def where(_: Context, mask: LanesType, a: types.Type, b: types.Type) -> Intrinsic:
    """`a` in the lanes where `mask` holds and `b` in the others. One of them may be a scalar."""
    lanes = _lanes_among(a, b)

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        if_true = _broadcast(context, builder, args[1], signature.args[1], lanes)
        if_false = _broadcast(context, builder, args[2], signature.args[2], lanes)
        return builder.select(args[0], if_true, if_false)

    return lanes(mask, a, b), generate


@intrinsic
def full_like(_: Context, like: LanesType, value: types.Number) -> Intrinsic:
    """The scalar `value` in every lane."""

    def generate(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return _broadcast(context, builder, args[1], signature.args[1], like)

    return like(like, value), generate

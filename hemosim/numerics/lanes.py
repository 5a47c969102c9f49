"""A Numba type that holds one number for each of several samples, as an LLVM vector.

Arithmetic is overloaded, so a formula written once serves floats, arrays and lanes. No operation
mixes lanes, which is why a sample cannot depend on its neighbours. LLVM splits the vectors to fit
whatever registers the CPU has. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, intrinsic, models, overload, register_model

Lanes = Any  # in annotations: lanes inside a kernel, floats or arrays outside
_UNWRAPPED = {
    "no_cfunc_wrapper": True
}  # nothing calls these from C, and a wrapper is slow to compile
RUN = 8  # lanes that `load` and `store` move


class LanesType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype}x{width})")

    @property
    def llvm(self) -> Any:
        scalars = {types.float32: ir.FloatType(), types.float64: ir.DoubleType()}
        return ir.VectorType(scalars.get(self.dtype, ir.IntType(1)), self.width)


class RowType(types.Type):
    """A reference to one record of a table whose every field is one set of lanes."""

    def __init__(self, record: Any) -> None:
        self.fields = list(record.fields)
        first = record.typeof(self.fields[0])
        self.lanes = LanesType(first.dtype, first.shape[0])
        super().__init__(f"Row({self.lanes}, {','.join(self.fields)})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, kind.llvm)


@register_model(RowType)
class _RowModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: RowType) -> None:
        super().__init__(manager, kind, kind.lanes.llvm.as_pointer())


@intrinsic
def row(_: Any, table: Any, index: Any) -> Any:
    """Record `index` of a contiguous table. Its fields are read and assigned as attributes."""
    kind = RowType(table.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(table)(context, builder, args[0]).data
        position = context.cast(builder, args[1], index, types.intp)
        return builder.bitcast(builder.gep(data, [position]), kind.lanes.llvm.as_pointer())

    return kind(table, index), generate


def _run(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, args[0]).data
    start = builder.gep(data, [context.cast(builder, args[1], index, types.intp)])
    return builder.bitcast(start, LanesType(array.dtype, RUN).llvm.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """RUN neighbouring numbers of a contiguous array, from the flat `index` on, as lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_run(context, builder, signature, args), align=4)

    return LanesType(array.dtype, RUN)(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _run(context, builder, signature, args), align=4)

    return types.void(array, index, lanes), generate


@infer_getattr
class _RowFields(AttributeTemplate):
    key = RowType

    def generic_resolve(self, kind: RowType, name: str) -> Any:
        return kind.lanes if name in kind.fields else None


def _field(builder: Any, kind: RowType, pointer: Any, name: str) -> Any:
    return builder.gep(pointer, [ir.IntType(32)(kind.fields.index(name))])


@lower_getattr_generic(RowType)
def _load(context: Any, builder: Any, kind: RowType, pointer: Any, name: str) -> Any:
    return builder.load(_field(builder, kind, pointer, name), align=4)


@lower_setattr_generic(RowType)
def _store(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    builder.store(args[1], _field(builder, signature.args[0], args[0], name), align=4)


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: LanesType) -> Any:
    """`value` as lanes: a scalar is rounded to their precision and copied to each."""
    if isinstance(kind, LanesType):
        return value
    empty = ir.Constant(lanes.llvm, ir.Undefined)
    scalar = context.cast(builder, value, kind, lanes.dtype)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    zeros = ir.Constant(ir.VectorType(ir.IntType(32), lanes.width), None)
    return builder.shuffle_vector(first, empty, zeros)


def _lanes_among(*kinds: Any) -> Any:
    return next((kind for kind in kinds if isinstance(kind, LanesType)), None)


def _define_binary(functions: list[Any], emit: Callable[..., Any], compares: bool = False) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        lanes = _lanes_among(a, b)

        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return emit(builder, *(_spread(context, builder, *pair, lanes) for pair in pairs))

        return (LanesType(types.boolean, lanes.width) if compares else lanes)(a, b), generate

    def resolve(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if _lanes_among(a, b) else None

    for function in functions:
        overload(function, _UNWRAPPED)(resolve)


def _define_unary(function: Any, emit: Callable[..., Any], result: Any = None) -> None:
    @intrinsic
    def apply(_: Any, a: Any) -> Any:
        return (result or a)(a), lambda context, builder, signature, args: emit(builder, args[0])

    @overload(function, _UNWRAPPED)
    def resolve(a: Any) -> Any:
        def implementation(a: Any) -> Any:
            return apply(a)

        return implementation if _lanes_among(a) else None


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # "contract" allows fused multiply-add and nothing else of fast-math.
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


def _choice(sign: str) -> Callable[..., Any]:
    # A NaN in the first argument comes through.
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(sign, b, a), b, a)


def _builtin(name: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any) -> Any:
        full_name = f"llvm.{name}.v{a.type.count}{a.type.element.intrinsic_name}"
        signature = ir.FunctionType(a.type, [a.type])
        function = cgutils.get_or_insert_function(builder.module, signature, full_name)
        return builder.call(function, [a])

    return emit


def _any(builder: Any, mask: Any) -> Any:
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
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes where `mask` holds and `b` in the others. One of them may be a scalar."""
    lanes = _lanes_among(a, b)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        yes, no = (_spread(context, builder, args[i], signature.args[i], lanes) for i in (1, 2))
        return builder.select(args[0], yes, no)

    return lanes(mask, a, b), generate


@intrinsic
def full_like(_: Any, like: Any, value: Any) -> Any:
    """The scalar `value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _spread(context, builder, args[1], signature.args[1], like)

    return like(like, value), generate

"""The sweep's innermost steps, written on LLVM's vectors, which it fits to any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hingefit.linear.intrinsics import LANES

VECTOR = ir.VectorType(ir.DoubleType(), LANES)


@intrinsic  # type: ignore[untyped-decorator]
def add_products(_: Any, sums: Any, slot: Any, left: Any, right: Any) -> Any:
    """sums[slot, :LANES] += left · right, for two tuples of `LANES` floats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cell = _vector_at(context, builder, signature, args, 0, args[1], args[1].type(0))
        _add(builder, cell, *(_pack(builder, cgutils.unpack_tuple(builder, values)) for values in args[2:]))

    return types.void(sums, types.intp, left, right), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_lanes(_: Any, sums: Any, slot: Any, values: Any, row: Any, offset: Any) -> Any:
    """sums[slot] += (values[row], values[row] · offset), for rows whose length is a multiple of `LANES`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        slot, row, offset = args[1], args[3], _pack(builder, [args[4]] * LANES)
        width = builder.extract_value(context.make_array(signature.args[2])(context, builder, args[2]).shape, 1)
        source = _vector_at(context, builder, signature, args, 2, row, row.type(0))
        plain, shifted = (_vector_at(context, builder, signature, args, 0, slot, at) for at in (row.type(0), width))

        def add(k: Any) -> None:
            part = builder.load(builder.gep(source, [k]), align=8)
            _add(builder, builder.gep(plain, [k]), part, VECTOR([1] * LANES))
            _add(builder, builder.gep(shifted, [k]), part, offset)

        vectors = builder.udiv(width, row.type(LANES))
        with builder.if_then(builder.trunc(vectors, ir.IntType(1))):
            add(row.type(0))
        with cgutils.for_range_slice(builder, builder.and_(vectors, row.type(1)), vectors, row.type(2)) as (k, _):
            add(k)
            add(builder.add(k, row.type(1)))

    return types.void(sums, types.intp, values, types.intp, offset), generate


@intrinsic  # type: ignore[untyped-decorator]
def turn_tile(_: Any, out: Any, lanes: Any, scales: Any, lane: Any, row: Any) -> Any:
    """out[i, j] = lanes[j, i] · scales[0, i], for `LANES` i from `row` and as many j from `lane`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def cell(which: int, i: Any, step: int, j: Any) -> Any:
            return _vector_at(context, builder, signature, args, which, builder.add(i, i.type(step)), j)

        lane, row = args[3:]
        scale = builder.load(cell(2, lane.type(0), 0, row), align=8)
        parts = [builder.fmul(builder.load(cell(1, lane, j, row), align=8), scale) for j in range(LANES)]
        low, high = (_shuffle(builder, parts[k], parts[k + 1], range(2 * LANES)) for k in (0, 2))
        for i in range(LANES):
            builder.store(_shuffle(builder, low, high, range(i, LANES * LANES, LANES)), cell(0, row, i, lane), align=8)

    return types.void(out, lanes, scales, types.intp, types.intp), generate


def _vector_at(context: Any, builder: Any, signature: Any, args: Any, which: int, i: Any, j: Any) -> Any:
    """A pointer to the vector that starts at [i, j] of an argument."""
    array = context.make_array(signature.args[which])(context, builder, args[which])
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, signature.args[which], array, [i, j]), VECTOR.as_pointer()
    )


def _pack(builder: Any, values: list[Any]) -> Any:
    packed = VECTOR(ir.Undefined)
    for position, value in enumerate(values):
        packed = builder.insert_element(packed, value, ir.IntType(32)(position))
    return packed


def _shuffle(builder: Any, first: Any, second: Any, positions: range) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(positions))(list(positions)))


def _add(builder: Any, cell: Any, left: Any, right: Any) -> None:
    product = builder.fmul(left, right, flags=["contract"])
    builder.store(builder.fadd(builder.load(cell, align=8), product, flags=["contract"]), cell, align=8)

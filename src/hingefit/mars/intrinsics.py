"""The sweep's innermost steps, written on LLVM's vectors, which it fits to any processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hingefit.linear.intrinsics import LANES

VECTOR = ir.VectorType(ir.DoubleType(), LANES)
GROUP = 4


@intrinsic  # type: ignore[untyped-decorator]
def add_products(_: Any, sums: Any, slot: Any, left: Any, right: Any) -> Any:
    """sums[slot, :LANES] += left · right, for two tuples of `LANES` floats."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        cell = _vector_at(context, builder, signature, args, 0, args[1], args[1].type(0))
        _add(builder, cell, *(_pack(builder, cgutils.unpack_tuple(builder, values)) for values in args[2:]))

    return types.void(sums, types.intp, left, right), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_rows(_: Any, sums: Any, slots: Any, offsets: Any, values: Any) -> Any:
    """sums[slots[i]] += (values[i], values[i] · offsets[i]) for each i, in rows of a multiple of `LANES` values.

    It walks the rows once for each `GROUP` of vectors, so that the loop over rows holds no other.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _, slots, offsets, values = (
            context.make_array(t)(context, builder, a) for t, a in zip(signature.args, args, strict=True)
        )
        rows, width = builder.extract_value(slots.shape, 0), builder.extract_value(values.shape, 1)
        index = rows.type

        def add_group(lane: Any, vectors: int) -> None:
            with cgutils.for_range(builder, rows) as loop:
                slot, offset = (builder.load(builder.gep(array.data, [loop.index])) for array in (slots, offsets))
                source = _vector_at(context, builder, signature, args, 3, loop.index, lane)
                parts = [builder.load(builder.gep(source, [index(k)]), align=8) for k in range(vectors)]
                for at, factor in (
                    (lane, VECTOR([1] * LANES)),
                    (builder.add(lane, width), _pack(builder, [offset] * LANES)),
                ):
                    target = _vector_at(context, builder, signature, args, 0, builder.zext(slot, index), at)
                    for k, part in enumerate(parts):
                        _add(builder, builder.gep(target, [index(k)]), part, factor)

        rest = builder.urem(width, index(GROUP * LANES))
        whole = builder.sub(width, rest)
        with cgutils.for_range_slice(builder, index(0), whole, index(GROUP * LANES)) as (lane, _):
            add_group(lane, GROUP)
        for vectors in range(1, GROUP):
            with builder.if_then(builder.icmp_unsigned("==", rest, index(vectors * LANES))):
                add_group(whole, vectors)

    return types.void(sums, slots, offsets, values), generate


@intrinsic  # type: ignore[untyped-decorator]
def lowest_bit(_: Any, mask: Any) -> Any:
    """The position of the lowest bit that is set."""
    return mask(mask), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.true_bit)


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

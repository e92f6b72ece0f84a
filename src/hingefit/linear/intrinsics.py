"""Processor operations that Numba does not expose. LLVM lowers them for whichever machine it runs on."""

from functools import reduce
from itertools import product
from math import inf
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hingefit.data.column import Floats
from hingefit.kernel import summing

LANES = 4
TALL, WIDE = 3, 4  # twelve sums and their operands just fill the sixteen vector registers of AVX2


@intrinsic  # type: ignore[untyped-decorator]
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, rounded once."""
    return types.float64(a, b, c), lambda context, builder, signature, args: builder.fma(*args)


@summing
def inner(a: Floats, b: Floats) -> float:
    """The dot product of `a` and as much of `b`."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@intrinsic  # type: ignore[untyped-decorator]
def add_tile(_: Any, total: Any, block: Any, row: Any, column: Any, size: Any) -> Any:
    """total[i, j] += block[i, :size] · block[j, :size], for `TALL` i from `row` and `WIDE` j from `column`.

    `size` is a multiple of `LANES`. On narrow tables this is several times as fast as BLAS, which repacks its input.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector, index = ir.VectorType(ir.DoubleType(), LANES), args[4].type
        multiply_add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{LANES}f64"
        )

        def cell(which: int, i: Any, j: Any) -> Any:
            array = context.make_array(signature.args[which])(context, builder, args[which])
            return cgutils.get_item_pointer(context, builder, signature.args[which], array, [i, j])

        rows = [builder.add(args[2], index(i)) for i in range(TALL)]
        columns = [builder.add(args[3], index(j)) for j in range(WIDE)]
        sums = {key: cgutils.alloca_once_value(builder, vector(None)) for key in product(range(TALL), range(WIDE))}
        with cgutils.for_range_slice(builder, index(0), args[4], index(LANES)) as (at, _):
            left = [_load(builder, cell(1, i, at), vector) for i in rows]
            for j in range(WIDE):
                right = _load(builder, cell(1, columns[j], at), vector)
                for i in range(TALL):
                    builder.store(builder.call(multiply_add, [left[i], right, builder.load(sums[i, j])]), sums[i, j])
        for (i, j), slot in sums.items():
            a, b, c, d = _lanes(builder, slot)
            target = cell(0, rows[i], columns[j])
            found = builder.fadd(builder.fadd(a, c), builder.fadd(b, d))
            builder.store(builder.fadd(builder.load(target), found), target)

    return types.void(total, block, types.intp, types.intp, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def scan(_: Any, values: Any, w: Any, size: Any) -> Any:
    """The least, the greatest and the weighted sum of the first `size` values, a multiple of 4 · `LANES`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, index = ir.VectorType(ir.DoubleType(), 4 * LANES), args[2].type
        data = [context.make_array(signature.args[k])(context, builder, args[k]).data for k in range(2)]

        def keep(sign: str) -> Any:
            return lambda a, b: builder.select(builder.fcmp_ordered(sign, a, b), a, b)

        merges = keep("<"), keep(">"), builder.fadd
        slots = [cgutils.alloca_once_value(builder, vector([v] * vector.count)) for v in (inf, -inf, 0.0)]
        with cgutils.for_range_slice(builder, index(0), args[2], index(vector.count)) as (at, _):
            v, weight = (_load(builder, builder.gep(pointer, [at]), vector) for pointer in data)
            for slot, merge, new in zip(slots, merges, (v, v, builder.fmul(v, weight)), strict=True):
                builder.store(merge(builder.load(slot), new), slot)
        results = [reduce(merge, _lanes(builder, slot)) for slot, merge in zip(slots, merges, strict=True)]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(types.float64, 3)(values, w, types.intp), generate


def _load(builder: Any, pointer: Any, vector: Any) -> Any:
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=8)


def _lanes(builder: Any, slot: Any) -> list[Any]:
    vector = builder.load(slot)
    return [builder.extract_element(vector, ir.IntType(32)(k)) for k in range(vector.type.count)]

"""Processor operations that Numba does not expose. LLVM lowers them for whichever machine it runs on."""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 4
TALL, WIDE = 3, 4  # twelve sums and their operands just fill the sixteen vector registers of AVX2


@intrinsic  # type: ignore[untyped-decorator]
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, rounded once."""
    return types.float64(a, b, c), lambda context, builder, signature, args: builder.fma(*args)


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

        def load(i: Any, at: Any) -> Any:
            return builder.load(builder.bitcast(cell(1, i, at), vector.as_pointer()), align=8)

        rows = [builder.add(args[2], index(i)) for i in range(TALL)]
        columns = [builder.add(args[3], index(j)) for j in range(WIDE)]
        sums = {key: cgutils.alloca_once_value(builder, vector(None)) for key in product(range(TALL), range(WIDE))}
        with cgutils.for_range_slice(builder, index(0), args[4], index(LANES)) as (at, _):
            left = [load(i, at) for i in rows]
            for j in range(WIDE):
                right = load(columns[j], at)
                for i in range(TALL):
                    builder.store(builder.call(multiply_add, [left[i], right, builder.load(sums[i, j])]), sums[i, j])
        for (i, j), lanes in sums.items():
            a, b, c, d = (builder.extract_element(builder.load(lanes), index(k)) for k in range(LANES))
            target = cell(0, rows[i], columns[j])
            found = builder.fadd(builder.fadd(a, c), builder.fadd(b, d))
            builder.store(builder.fadd(builder.load(target), found), target)

    return types.void(total, block, types.intp, types.intp, types.intp), generate

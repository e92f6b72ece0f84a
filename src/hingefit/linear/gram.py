"""The weighted inner products of terms and targets, in one pass and without the whole matrix of term values."""

import numpy as np

from hingefit.data.column import Floats
from hingefit.data.rows import Rows, Shard
from hingefit.kernel import kernel, subkernel
from hingefit.linear.intrinsics import LANES, TALL, WIDE, add_tile
from hingefit.model.basis import BLOCK, POWER, Basis, evaluate_term, or_fill

STAGGER = 8  # keeps the rows of a block out of each other's cache sets


def gram(rows: Rows, basis: Basis, centre: Floats | None = None) -> Floats:
    """The (terms + outputs, terms + outputs) weighted Gram matrix of [terms..., y − centre...]."""
    return rows.reduce(shard_gram, basis, centre)


def shard_gram(shard: Shard, basis: Basis, centre: Floats | None = None) -> Floats:
    """One shard's part of `gram`. A `centre` longer than the outputs also shifts the terms before them."""
    size = len(basis.starts) - 1 + len(shard.y)
    shift, products = np.zeros(size), np.zeros((size + WIDE, size + WIDE))
    if centre is not None:
        shift[size - len(centre) :] = centre
    _accumulate(basis, shard.x, shard.y, np.sqrt(shard.w), shift, products)
    return products[:size, :size]


@kernel
def _accumulate(basis: Basis, x: Floats, y: Floats, root: Floats, shift: Floats, total: Floats) -> None:
    """`root` is the root of the weights. `total` has room for tiles that overhang."""
    terms = len(basis.starts) - 1
    block = np.zeros((len(shift) + WIDE, min(BLOCK, len(root) // LANES * LANES) + STAGGER))  # Numba's are aligned
    for start in range(0, len(root), BLOCK):
        scale = root[start : start + BLOCK]
        size = len(scale)
        padded = (size + LANES - 1) // LANES * LANES
        for t in range(len(shift)):
            out, centre = block[t, :size], shift[t]
            if t >= terms:
                values = y[t - terms, start : start + size]
                for i in range(size):
                    out[i] = (values[i] - centre) * scale[i]
            elif _is_column(basis, t):  # all that a linear model has, so worth one loop in place of three
                factor = basis.factors[basis.starts[t]]
                values, fill, origin = x[int(factor[1]), start : start + size], factor[2], factor[5]
                for i in range(size):
                    out[i] = (or_fill(values[i], fill) - origin - centre) * scale[i]
            else:
                evaluate_term(basis, t, x, start, out)
                for i in range(size):
                    out[i] = (out[i] - centre) * scale[i]
            for i in range(size, padded):
                block[t, i] = 0.0
        for row in range(0, len(shift), TALL):
            for column in range(0, row + TALL, WIDE):
                if column < len(shift):
                    add_tile(total, block, row, column, padded)
    for row in range(len(shift)):
        for column in range(row):
            total[column, row] = total[row, column]


@subkernel
def _is_column(basis: Basis, term: int) -> bool:
    """Whether a term is just a column less a centre: not scaled, raised to a power or held in a range."""
    if basis.starts[term + 1] - basis.starts[term] != 1:
        return False
    factor = basis.factors[basis.starts[term]]
    return bool(factor[0] == POWER and factor[6] == factor[7] == 1 and -factor[3] == factor[4] == np.inf)

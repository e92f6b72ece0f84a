"""The search's one pass over the rows: moments by bin, from which every knot's inner products follow.

For a parent B and a lane v, a bin gets Σ w B v and Σ w B v (x − origin). Lanes go in pairs, so that the four sums are
one vector addition. Only the rows where B ≠ 0 are visited.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Shard
from hingefit.kernel import kernel
from hingefit.mars.grid import NUMBER, Grid, bin_codes
from hingefit.model.basis import Basis, evaluate_term

BLOCK = 1024
TILE = 12  # axes at a time, so that one parent's bins stay in the first-level cache

Indexes = NDArray[np.uint32]


class Request(NamedTuple):
    """What one sweep is to gather."""

    old: Ints  # parents whose lanes are the two rows of `mix`
    mix: Floats  # (2, terms) the newest orthonormal directions, as combinations of the terms
    new: Ints  # parents whose lanes are every term, then every target
    centre: Floats  # (outputs,) taken from the targets


class Moments(NamedTuple):
    old: Floats  # (old parents, 1, bins, 4) first lane, second lane, and each times the offset
    new: Floats  # (new parents, pairs of lanes, bins, 4) likewise
    squares: Floats  # (new parents, bins, 5) w B² times 1, offset and offset²; rows; and rows away from the origin


def sweep(shard: Shard, basis: Basis, grid: Grid, first_axis: int | None, request: Request) -> Moments:
    """`first_axis` says where the grid's codes begin among the shard's. None bins the rows now."""
    codes = bin_codes(grid, shard.x) if first_axis is None else shard.codes[first_axis:]
    bins, lanes = len(grid.origins), len(basis.starts) - 1 + len(shard.y)
    moments = Moments(*_allocate(len(request.old), len(request.new), (lanes + 1) // 2, bins))
    _sweep(basis, grid, request, shard.x, codes, shard.y, shard.w, shard.counts, moments)
    return moments


@kernel
def _allocate(old: int, new: int, pairs: int, bins: int) -> tuple[Floats, Floats, Floats]:
    """Numba aligns its arrays to a whole vector, which NumPy does not."""
    return np.zeros((old, 1, bins, 4)), np.zeros((new, pairs, bins, 4)), np.zeros((new, bins, 5))


@kernel
def _sweep(
    basis: Basis,
    grid: Grid,
    request: Request,
    x: Floats,
    codes: NDArray[np.uint16],
    y: Floats,
    w: Floats,
    counts: Floats,
    out: Moments,
) -> None:
    terms, old, axes = len(basis.starts) - 1, len(request.old), len(grid.axes)
    parents, tiles = old + len(request.new), (axes + TILE - 1) // TILE
    lanes = np.zeros((terms + len(y) + 3, BLOCK + 8))  # terms, targets, a spare, and the two mixtures
    support, sizes = np.empty((parents, BLOCK), np.uint32), np.empty(parents, np.int64)
    slots, offsets = np.empty(BLOCK * TILE, np.uint32), np.empty(BLOCK * TILE)
    for start in range(0, len(w), BLOCK):
        stop = min(start + BLOCK, len(w))
        weights = w[start:stop]
        _fill_lanes(basis, request, x, y, start, stop, lanes)
        for k in range(parents):
            parent = lanes[request.old[k] if k < old else request.new[k - old]]
            sizes[k] = _find_support(parent, weights, support[k])
        for tile in range(tiles):
            first, last = tile * axes // tiles, (tile + 1) * axes // tiles
            _locate(grid, first, last, x, codes, start, stop, slots, offsets)
            for k in range(parents):
                rows, parent = support[k, : sizes[k]], lanes[request.old[k] if k < old else request.new[k - old]]
                sums, lane = (out.old[k], len(lanes) - 2) if k < old else (out.new[k - old], 0)
                for pair in range(len(sums)):
                    one, two = lanes[lane + 2 * pair], lanes[lane + 2 * pair + 1]
                    _scatter(sums[pair], rows, parent, weights, one, two, slots, offsets, last - first)
                if k >= old:
                    squares = out.squares[k - old]
                    _scatter_squares(squares, rows, parent, weights, counts[start:stop], slots, offsets, last - first)


@kernel
def _fill_lanes(basis: Basis, request: Request, x: Floats, y: Floats, start: int, stop: int, lanes: Floats) -> None:
    terms, size = len(basis.starts) - 1, stop - start
    one, two = lanes[-2], lanes[-1]
    for i in range(size):
        one[i] = two[i] = 0.0
    for term in range(terms):
        values = lanes[term, :size]
        evaluate_term(basis, term, x, start, values)
        if len(request.old):
            first, second = request.mix[0, term], request.mix[1, term]
            for i in range(size):
                one[i] += first * values[i]
                two[i] += second * values[i]
    for output in range(len(y)):
        values, target, centre = lanes[terms + output, :size], y[output, start:stop], request.centre[output]
        for i in range(size):
            values[i] = target[i] - centre


@kernel
def _find_support(parent: Floats, weights: Floats, rows: Indexes) -> int:
    size = np.uint64(0)
    for i in range(len(weights)):
        rows[size] = i
        size += np.uint64(parent[i] * weights[i] != 0)
    return np.int64(size)  # type: ignore[return-value]


@kernel
def _locate(
    grid: Grid,
    first: int,
    last: int,
    x: Floats,
    codes: NDArray[np.uint16],
    start: int,
    stop: int,
    slots: Indexes,
    offsets: Floats,
) -> None:
    """Lays out, row by row, each axis's bin and the offset from its origin."""
    width = np.uint64(last - first)
    for a in range(first, last):
        values, bins, fill = x[grid.axes[a, 0], start:stop], codes[a, start:stop], grid.fills[a]
        base, at, is_number = np.uint64(grid.axes[a, 2]), np.uint64(a - first), grid.axes[a, 1] == NUMBER
        for i in range(len(values)):
            slot = base + np.uint64(bins[i])
            slots[at] = slot
            offsets[at] = (values[i] if values[i] == values[i] else fill) - grid.origins[slot] if is_number else 0.0
            at += width


@kernel
def _scatter(
    sums: Floats,
    rows: Indexes,
    parent: Floats,
    weights: Floats,
    one: Floats,
    two: Floats,
    slots: Indexes,
    offsets: Floats,
    width: int,
) -> None:
    for k in range(len(rows)):
        i = rows[k]
        scale = parent[i] * weights[i]
        first, second, at = scale * one[i], scale * two[i], np.uint64(i * width)
        for a in range(np.uint64(width)):
            _add_pair(sums, slots[at + np.uint64(a)], first, second, offsets[at + np.uint64(a)])


@kernel
def _scatter_squares(
    sums: Floats,
    rows: Indexes,
    parent: Floats,
    weights: Floats,
    counts: Floats,
    slots: Indexes,
    offsets: Floats,
    width: int,
) -> None:
    for k in range(len(rows)):
        i = rows[k]
        square, count, at = parent[i] * parent[i] * weights[i], counts[i], np.uint64(i * width)
        for a in range(np.uint64(width)):
            slot, offset = slots[at + np.uint64(a)], offsets[at + np.uint64(a)]
            sums[slot, 0] += square
            sums[slot, 1] += square * offset
            sums[slot, 2] += square * offset * offset
            sums[slot, 3] += count
            sums[slot, 4] += count * (offset != 0)


@intrinsic  # type: ignore[untyped-decorator]
def _add_pair(_: Any, sums: Any, slot: Any, first: Any, second: Any, offset: Any) -> Any:
    """sums[slot] += (first, second, first · offset, second · offset), as one vector that LLVM fits to any processor."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array, index, one, two, shift = args
        vector, unit = ir.VectorType(ir.DoubleType(), 4), ir.DoubleType()(1)

        def pack(*values: Any) -> Any:
            packed = vector(ir.Undefined)
            for position, value in enumerate(values):
                packed = builder.insert_element(packed, value, ir.IntType(32)(position))
            return packed

        data = context.make_array(signature.args[0])(context, builder, array).data
        cell = builder.gep(builder.bitcast(data, vector.as_pointer()), [builder.zext(index, ir.IntType(64))])
        part = builder.fmul(pack(one, two, one, two), pack(unit, unit, shift, shift))
        builder.store(builder.fadd(builder.load(cell, align=8), part), cell, align=8)

    return types.void(sums, slot, first, second, offset), generate

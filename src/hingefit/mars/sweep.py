"""The search's one pass over the rows: moments by bin, from which every knot's inner products follow.

For a parent B and a lane v, a bin gets Σ w B v and Σ w B v (x − origin). Neighbouring lanes go together, so that
their sums are one vector addition. Only the rows where B ≠ 0 are visited.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from hingefit.data.column import Floats, Ints
from hingefit.data.rows import Shard
from hingefit.kernel import kernel, subkernel
from hingefit.mars.grid import NUMBER, Grid, bin_codes
from hingefit.model.basis import Basis, evaluate_term

BLOCK = 1024
GROUP = 8  # lanes of a new parent that are added at once
GATHER_COST = 25  # of copying a row, in evaluations of a term on it
TILE = 12  # axes at a time, so that one parent's bins stay in the first-level cache

Indexes = NDArray[np.uint32]


class Request(NamedTuple):
    """What one sweep is to gather. The lanes are `terms`, then the targets, and `old` and `new` are lanes too."""

    terms: Ints
    old: Ints  # parents to sweep against the two rows of `mix`
    mix: Floats  # (2, terms) the newest orthonormal directions, as combinations of the terms
    new: Ints  # parents to sweep against the first `width` lanes
    width: int  # where that takes in the targets, the parents' squares are gathered too
    centre: Floats  # (outputs,) taken from the targets


class Moments(NamedTuple):
    old: Floats  # (old parents, bins, 4) first lane, second lane, and each times the offset
    new: Floats  # (new parents, groups of lanes, bins, 2 · lanes in a group) likewise
    squares: Floats  # (new parents, bins, 5) w B² times 1, offset and offset²; rows; and rows away from the origin


def sweep(shard: Shard, basis: Basis, grid: Grid, first_axis: int | None, request: Request) -> Moments:
    """`first_axis` says where the grid's codes begin among the shard's. None bins the rows now."""
    x, y, w, counts = shard[:4]
    codes = shard.codes[:0] if first_axis is None else shard.codes[first_axis : first_axis + len(grid.axes)]
    if len(w) > BLOCK and not len(request.old):
        rows = _reached(basis, request.terms[request.new], x, w)
        if len(rows) < len(w) * (1 - GATHER_COST / (GATHER_COST + len(request.terms) + 4 * len(grid.axes))):
            x, codes, y, w, counts = _gather(rows, basis, grid, x, codes, y, w, counts)
    if first_axis is None:
        codes = bin_codes(grid, x)
    return Moments(*_sweep(basis, grid, request, x, codes, y, w, counts))


@kernel
def _reached(basis: Basis, terms: Ints, x: Floats, w: Floats) -> Indexes:
    """The rows of positive weight where some of the terms is not zero."""
    rows, size, values, total = np.empty(len(w), np.uint32), np.uint64(0), np.empty(BLOCK), np.empty(BLOCK)
    for start in range(0, len(w), BLOCK):
        weights = w[start : start + BLOCK]
        for k in range(len(terms)):
            evaluate_term(basis, terms[k], x, start, values[: len(weights)])
            for i in range(len(weights)):
                total[i] = abs(values[i]) * weights[i] + (total[i] if k else 0.0)
        for i in range(len(weights)):
            rows[size] = start + i
            size += np.uint64(total[i] > 0)
    return rows[:size]


@kernel
def _gather(
    rows: Indexes, basis: Basis, grid: Grid, x: Floats, codes: NDArray[np.uint16], y: Floats, w: Floats, counts: Floats
) -> tuple[Floats, NDArray[np.uint16], Floats, Floats, Floats]:
    """Those rows alone. Columns that neither the terms nor the grid use are left unwritten."""
    used, floats = np.zeros(len(x)), np.empty((len(x) + len(y) + 2, len(rows)))
    for f in range(len(basis.factors)):
        used[int(basis.factors[f, 1])] = 1
    for a in range(len(grid.axes)):
        used[grid.axes[a, 0]] = 1
    for j in range(len(floats)):
        if j >= len(x) or used[j]:
            source = (
                x[j] if j < len(x) else y[j - len(x)] if j < len(floats) - 2 else w if j < len(floats) - 1 else counts
            )
            out = floats[j]
            for k in range(len(rows)):
                out[k] = source[rows[k]]
    bins = np.empty((len(codes), len(rows)), np.uint16)
    for a in range(len(codes)):
        for k in range(len(rows)):
            bins[a, k] = codes[a, rows[k]]
    return floats[: len(x)], bins, floats[len(x) : -2], floats[-2], floats[-1]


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
) -> tuple[Floats, Floats, Floats]:
    terms, old, axes, bins = len(request.terms), len(request.old), len(grid.axes), len(grid.origins)
    # Allocated here because Numba aligns its arrays to a whole vector, which NumPy does not.
    pairs, squares = np.zeros((old, bins, 4)), np.zeros((len(request.new), bins, 5))
    together = 2 if request.width <= 2 else GROUP
    groups = np.zeros((len(request.new), (request.width + together - 1) // together, bins, 2 * together))
    parents, tiles, block = old + len(request.new), (axes + TILE - 1) // TILE, min(BLOCK, len(w))
    lanes = np.empty((terms + len(y) + GROUP + 2, block + 8))  # terms, targets, padding, and the two mixtures
    for lane in range(terms + len(y), len(lanes)):
        for i in range(block):
            lanes[lane, i] = 0.0
    support, sizes = np.empty((parents, block), np.uint32), np.empty(parents, np.int64)
    slots, offsets = np.empty(block * TILE, np.uint32), np.empty(block * TILE)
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
                if k < old or together == 2:
                    sums, lane = (pairs[k], len(lanes) - 2) if k < old else (groups[k - old, 0], 0)
                    for i in rows:
                        _add_pair(sums, lanes, lane, i, parent[i] * weights[i], slots, offsets, last - first)
                else:
                    for group in range(groups.shape[1]):
                        sums = groups[k - old, group]
                        for i in rows:
                            _add_group(
                                sums, lanes, group * GROUP, i, parent[i] * weights[i], slots, offsets, last - first
                            )
                if k >= old and request.width > terms:
                    _add_squares(
                        squares[k - old], rows, parent, weights, counts[start:stop], slots, offsets, last - first
                    )
    return pairs, groups, squares


@subkernel
def _fill_lanes(basis: Basis, request: Request, x: Floats, y: Floats, start: int, stop: int, lanes: Floats) -> None:
    terms, size = len(request.terms), stop - start
    one, two = lanes[-2], lanes[-1]
    for i in range(size * (len(request.old) > 0)):
        one[i] = two[i] = 0.0
    for term in range(terms):
        values = lanes[term, :size]
        evaluate_term(basis, request.terms[term], x, start, values)
        if len(request.old):
            first, second = request.mix[0, term], request.mix[1, term]
            for i in range(size):
                one[i] += first * values[i]
                two[i] += second * values[i]
    for output in range(len(y)):
        values, target, centre = lanes[terms + output, :size], y[output, start:stop], request.centre[output]
        for i in range(size):
            values[i] = target[i] - centre


@subkernel
def _find_support(parent: Floats, weights: Floats, rows: Indexes) -> int:
    size = np.uint64(0)
    for i in range(len(weights)):
        rows[size] = i
        size += np.uint64(parent[i] * weights[i] != 0)
    return np.int64(size)  # type: ignore[return-value]


@subkernel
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


@subkernel
def _add_squares(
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
            cell = sums[slot, 0], sums[slot, 1], sums[slot, 2], sums[slot, 3]
            sums[slot, 0], sums[slot, 1] = cell[0] + square, cell[1] + square * offset
            sums[slot, 2], sums[slot, 3] = cell[2] + square * offset * offset, cell[3] + count
            sums[slot, 4] += count * (offset != 0)


def _row_adder(group: int) -> Any:
    """Adds one row to its bin on each of `width` axes, for `group` lanes from `lane`.

    A bin gets v = scale · lanes, then v · offset. Written on LLVM's vectors, which it fits to any processor.
    """

    def add(
        _: Any, sums: Any, lanes: Any, lane: Any, row: Any, scale: Any, slots: Any, offsets: Any, width: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            sums, lanes, slots, offsets = (
                context.make_array(signature.args[k])(context, builder, args[k]) for k in (0, 1, 5, 6)
            )
            lane, row, scale, width = args[2], args[3], args[4], args[7]
            vector, stride = ir.VectorType(ir.DoubleType(), 2 * group), builder.extract_value(lanes.shape, 1)

            def pack(values: list[Any]) -> Any:
                packed = vector(ir.Undefined)
                for position, value in enumerate(values):
                    packed = builder.insert_element(packed, value, ir.IntType(32)(position))
                return packed

            def load(array: Any, index: Any) -> Any:
                return builder.load(builder.gep(array.data, [index]))

            values = [
                load(lanes, builder.add(builder.mul(builder.add(lane, lane.type(k)), stride), row))
                for k in range(group)
            ]
            scaled = builder.fmul(pack(values * 2), pack([scale] * 2 * group))
            with cgutils.for_range(builder, width) as axis:
                at = builder.add(builder.mul(row, width), axis.index)
                cell = builder.gep(
                    builder.bitcast(sums.data, vector.as_pointer()), [builder.zext(load(slots, at), at.type)]
                )
                part = builder.fmul(
                    scaled, pack([ir.DoubleType()(1)] * group + [load(offsets, at)] * group), flags=["contract"]
                )
                builder.store(builder.fadd(builder.load(cell, align=8), part, flags=["contract"]), cell, align=8)

        return types.void(sums, lanes, types.intp, types.intp, scale, slots, offsets, types.intp), generate

    return intrinsic(add)


_add_pair, _add_group = _row_adder(2), _row_adder(GROUP)

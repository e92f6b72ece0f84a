"""Picks the best candidate from the running statistics.

A candidate's gain is the fall in RSS if it were added. Candidates differ in how much freedom their search had, so they
are compared by the RSS that they leave, times exp(charge / n): to first order, a charge in units of RSS / n.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hingefit.data.column import Floats, Ints
from hingefit.kernel import inlined, kernel, subkernel
from hingefit.linear.intrinsics import inner
from hingefit.mars.candidates import TIE, Candidates
from hingefit.mars.grid import NUMBER

ADMISSIBLE = 1e-9  # a candidate with less of its squared norm outside the model is lost in rounding
CLOSED, LINE_ONLY, OPEN = range(3)  # what a parent may do along an axis
NOTHING, LINE, PAIR, LIGHT, HEAVY, SET = range(6)  # the last hinges are the lighter or heavier of a pair, alone


class Rules(NamedTuple):
    rss: float
    floor: float  # gains that differ by less are equal but for rounding
    n: float
    knot_charge: float
    level_charge: float  # for each level beyond the second
    least_rows: float  # on each side of a set, under any parent but the first, which is the constant
    terms: int  # in the model so far
    room: int  # for how many more


class Choice(NamedTuple):
    score: float
    gain: float
    shape: int
    parent: int
    axis: int
    slot: int  # the bin along the axis; for a set, how many of the ordered levels it takes


@kernel
def pick(
    state: Candidates, allowed: NDArray[np.int8], rules: Rules, to_beat: float
) -> tuple[float, float, int, int, int, int]:
    """The fields of the best `Choice`. Of near-equals, the earliest parent, axis and knot wins."""
    best = (to_beat, 0.0, NOTHING, 0, 0, 0)
    order, keys = (
        np.empty(len(state.origins), np.int64),
        np.empty(len(state.origins) + rules.terms + state.pull.shape[1]),
    )
    for parent in range(len(allowed)):
        level, min_rows = 0, rules.least_rows if parent else 0.0
        for a in range(len(state.axes)):
            first, split, stop = state.axes[a, 2], state.axes[a, 3], state.axes[a, 4]
            if allowed[parent, a] == CLOSED:
                pass
            elif state.axes[a, 1] == NUMBER:
                gain = single_gain(state, parent, split - 1)
                best = _better(best, gain, 0.0, rules, LINE, parent, a, split - 1 - first)
                if allowed[parent, a] == OPEN:
                    gain, shape, slot = best_hinge(state, parent, a, gain, best[0], rules)
                    best = _better(best, gain, rules.knot_charge, rules, shape, parent, a, slot - first)
            else:
                levels = _order_levels(state, parent, first, stop, order, keys)
                gain, size = _best_set(state, parent, order[:levels], level - first, rules.terms, min_rows, keys)
                best = _better(best, gain, rules.level_charge * (levels - 2), rules, SET, parent, a, size)
            level += (stop - first) * (state.axes[a, 1] != NUMBER)
    return best


@kernel
def order_levels(state: Candidates, parent: int, first: int, stop: int) -> Ints:
    """The bins of a category's levels, in the order whose prefixes `pick` scores."""
    order = np.empty(stop - first, np.int64)
    return order[: _order_levels(state, parent, first, stop, order, np.empty(stop - first))]


@subkernel
def _order_levels(state: Candidates, parent: int, first: int, stop: int, order: Ints, keys: Floats) -> int:
    """Sorts the levels that have rows by their own coefficients on the output that they explain best. Counts them."""
    norm, free, strongest, strength = state.norm[parent], state.free[parent], 0, 0.0
    for output in range(state.pull.shape[1]):
        total = 0.0
        for j in range(first, stop):
            total += state.pull[parent, output, j] ** 2 / free[j] if free[j] > ADMISSIBLE * norm[j] > 0 else 0.0
        if total > strength * (1 + TIE):
            strongest, strength = output, total
    size = 0
    for j in range(first, stop):
        if norm[j] > 0:
            keys[j - first] = state.pull[parent, strongest, j] / free[j] if free[j] > ADMISSIBLE * norm[j] else 0.0
            order[size] = j
            size += 1
    # Shell's sort: NumPy's sorts take Numba seconds to compile.
    gap = size
    while gap > 1:
        gap = max(1, gap * 5 // 11)
        for i in range(gap, size):
            j, k = order[i], i
            while k >= gap and (keys[order[k - gap] - first], order[k - gap]) > (keys[j - first], j):
                order[k] = order[k - gap]
                k -= gap
            order[k] = j
    return size


@subkernel
def _better(
    best: tuple[float, float, int, int, int, int],
    gain: float,
    charge: float,
    rules: Rules,
    shape: int,
    parent: int,
    axis: int,
    slot: int,
) -> tuple[float, float, int, int, int, int]:
    if gain <= 0 or gain < best[0]:
        return best
    score = gain - max(rules.rss - gain, 0.0) * math.expm1(charge / rules.n)
    return (score, gain, shape, parent, axis, slot) if score > best[0] + _margin(gain, rules.rss, rules.floor) else best


@subkernel
def _margin(gain: float, rss: float, floor: float) -> float:
    """By how much a candidate must beat another. Near an exact fit, small differences in gain are real."""
    return max(TIE * min(gain, rss - gain), 1e-11 * gain, floor)


@subkernel
def single_gain(state: Candidates, parent: int, j: int) -> float:
    """Of one candidate alone, or −1 where it is struck or already in the model."""
    if not state.free[parent, j] > ADMISSIBLE * state.norm[parent, j] > 0:
        return -1.0
    total = 0.0
    for output in range(state.pull.shape[1]):
        total += state.pull[parent, output, j] ** 2
    return total / state.free[parent, j]  # type: ignore[no-any-return]


@inlined
def best_hinge(
    state: Candidates, parent: int, a: int, line_gain: float, to_beat: float, rules: Rules
) -> tuple[float, int, int]:
    """A pair spans its lighter hinge and the line, so its gain is the line's plus the hinge's once the line is out.

    Gains below `to_beat` are passed over.
    """
    first, line, stop = state.axes[a, 2], state.axes[a, 3] - 1, state.axes[a, 4]
    norm, free, cross, pull = state.norm[parent], state.free[parent], state.cross[parent], state.pull[parent]
    paired = line_gain >= 0 and rules.room > 1
    line_free, line_pull, turn = free[line], pull[0, line], state.turns[parent, a, 0]
    inverse = 1 / line_free if paired else 0.0
    best, bar, shape, slot = 0.0, max(to_beat - line_gain * paired, 0.0), NOTHING, 0
    for heavy in range(1 + (line_gain >= 0 and not paired)):
        for j in range(np.uint64(first), np.uint64(stop)):
            # The candidate is h − share · ℓ: h with the line projected out, or h's mirror image.
            share = (-1.0 if np.int64(j) < turn else 1.0) if heavy else cross[j] * inverse
            left = free[j] - share * (2 * cross[j] - share * line_free)
            total = (pull[0, j] - share * line_pull) ** 2
            for output in range(1, len(pull)):
                total += (pull[output, j] - share * pull[output, line]) ** 2
            if total <= bar * left or norm[j] == 0 or np.int64(j) == line:
                continue
            if left > ADMISSIBLE * (norm[j] + heavy * norm[line]):
                best, shape, slot = total / left, PAIR if paired else HEAVY if heavy else LIGHT, int(np.int64(j))
                bar = best + _margin(best, rules.rss - line_gain * paired, rules.floor)
    return best + line_gain * (shape == PAIR), shape, slot


@subkernel
def _best_set(
    state: Candidates, parent: int, order: Ints, shift: int, terms: int, min_rows: float, scratch: Floats
) -> tuple[float, int]:
    """The best prefix of the ordered levels. A level's row in `level_u` is its bin plus `shift`."""
    u, pull = scratch[:terms], scratch[terms : terms + state.pull.shape[1]]
    for i in range(len(u) + len(pull)):
        scratch[i] = 0.0
    norm = rows = all_rows = best = 0.0
    size = 0
    for j in order:
        all_rows += state.cross[parent, j]
    for k in range(len(order) - 1):
        j = order[k]
        norm += state.norm[parent, j]
        rows += state.cross[parent, j]
        total, level_u = 0.0, state.level_u[parent, j + shift]
        for term in range(len(u)):
            u[term] += level_u[term]
        free = norm - inner(u, u)
        for output in range(len(pull)):
            pull[output] += state.pull[parent, output, j]
            total += pull[output] ** 2
        if free > ADMISSIBLE * norm and total > best * (1 + TIE) * free and min(rows, all_rows - rows) >= min_rows:
            best, size = total / free, k + 1
    return best, size

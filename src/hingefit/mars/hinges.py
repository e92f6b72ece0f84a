"""From moments by bin to the products of the hinges at the bins' origins, by a scan from each end of an axis."""

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.kernel import ONE, inlined, subkernel
from hingefit.mars.grid import NUMBER


@subkernel
def scan_axes(moments: Floats, lane: int, axes: Ints, origins: Floats, turns: Ints, one: Floats, two: Floats) -> None:
    """Each candidate's inner products with a pair of lanes."""
    for a in range(len(axes)):
        axis = axes[a]
        if axis[1] != NUMBER:
            for j in range(axis[2], axis[4]):
                one[j], two[j] = moments[j, lane], moments[j, lane + 1]
            continue
        turn, centre, line = turns[a, 0], turns[a, 1], axis[3] - 1
        left = _scan(moments, lane, axis, origins, -1, centre, one, two)
        right = _scan(moments, lane, axis, origins, 1, centre, one, two)
        if centre < turn:
            one[centre], two[centre] = left
        one[line], two[line] = right[0] - left[0], right[1] - left[1]


@inlined
def _scan(
    moments: Floats, lane: int, axis: Ints, origins: Floats, sign: int, last: int, one: Floats, two: Floats
) -> tuple[float, float]:
    """Products of the hinges of one sign, from the end of the axis where they vanish, up to the bin `last`."""
    split, start = axis[3], axis[2] if sign < 0 else axis[4] - 1
    mass, moment = np.uint64(lane), np.uint64(lane + moments.shape[1] // 2)
    mass_one = mass_two = sum_one = sum_two = late_one = late_two = 0.0
    previous, steps = origins[start], abs(last - start) + 1
    to_middle = min(steps, abs(split - start) + (sign > 0))
    for k in range(to_middle):  # a bin's rows lie under the hinge at its own origin
        j = np.uint64(start - sign * k)
        gap, previous = abs(previous - origins[j]), origins[j]
        one[j] = sum_one = sum_one + (gap * mass_one + sign * moments[j, moment])
        two[j] = sum_two = sum_two + (gap * mass_two + sign * moments[j, moment + ONE])
        mass_one, mass_two = mass_one + moments[j, mass], mass_two + moments[j, mass + ONE]
    for k in range(to_middle, steps):  # past the middle, only under the next
        j = np.uint64(start - sign * k)
        gap, previous = abs(previous - origins[j]), origins[j]
        one[j] = sum_one = sum_one + (gap * mass_one + late_one)
        two[j] = sum_two = sum_two + (gap * mass_two + late_two)
        late_one, late_two = sign * moments[j, moment], sign * moments[j, moment + ONE]
        mass_one, mass_two = mass_one + moments[j, mass], mass_two + moments[j, mass + ONE]
    return sum_one, sum_two


@inlined
def scan_squares(squares: Floats, axis: Ints, origins: Floats, sign: int, out: Floats) -> None:
    """For each hinge h of one sign: ‖h‖², ⟨h, B⟩ and the rows where it is not zero."""
    first, split, stop = axis[2], axis[3], axis[4]
    start = first if sign < 0 else stop - 1
    s0 = s1 = s2 = rows = 0.0
    previous = origins[start]
    for k in range(stop - first):
        j = np.uint64(start - sign * k)
        gap, previous = abs(previous - origins[j]), origins[j]
        s2 += gap * (2 * s1 + gap * s0)
        s1 += gap * s0
        out[0, j], out[1, j], out[2, j] = s2, s1, rows
        s2 += squares[j, 2]
        s1 += sign * squares[j, 1]
        s0 += squares[j, 0]
        if (np.int64(j) < split) == (sign < 0):
            out[0, j], out[1, j], out[2, j] = s2, s1, rows + squares[j, 3] - squares[j, 4]
        rows += squares[j, 3]


@subkernel
def line_products(moments: Floats, origins: Floats, knot: float, sign: int, out: Floats) -> None:
    """The lanes' products with sign · (x − knot) over the rows of some bins."""
    half = moments.shape[1] // 2
    for lane in range(len(out)):
        out[lane] = 0.0
    for j in range(len(moments)):
        masses, offsets, shift = moments[j, :half], moments[j, half:], origins[j] - knot
        for lane in range(len(out)):
            out[lane] += sign * (offsets[lane] + shift * masses[lane])


@subkernel
def line_squares(squares: Floats, origins: Floats, knot: float) -> tuple[float, float, float, float]:
    """The first four squares of some bins taken as one, whose origin is the knot."""
    mass = first = second = rows = 0.0
    for j in range(len(squares)):
        shift = origins[j] - knot
        mass += squares[j, 0]
        first += squares[j, 1] + shift * squares[j, 0]
        second += squares[j, 2] + shift * (2 * squares[j, 1] + shift * squares[j, 0])
        rows += squares[j, 3]
    return mass, first, second, rows

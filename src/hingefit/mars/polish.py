"""Prunes again while the knots are free to move, so that two real breakpoints come out as two knots.

The forward pass places one knot at a time. It may put two around one breakpoint, or leave one that only stands in for a
line. So each additive effect is first written as a line plus one hinge for each knot. Terms are then dropped by what
they are worth when the other knots may move to make up for them. Last, a line goes where one segment is flat.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hingefit.data.column import Floats
from hingefit.linear.reweight import Fit
from hingefit.mars.cost import parameters
from hingefit.mars.forward import count_fixed
from hingefit.mars.knots import Mover, Placed
from hingefit.mars.reweighted import Reweighted
from hingefit.mars.squared import Squared
from hingefit.model.terms import Hinge, Power, Term

MAX_ROUNDS = 12
SEGMENT_WORTH: dict[type, float] = {Power: 1.0, Hinge: 1.5}  # times log n: Schwarz's for a slope, and half for a place
TRIED_ALONE, DOUBT = 2, 5.0  # the quadratic overstates the cost of merging two near knots, by up to this factor
MAX_WORK = 2e10  # rows × columns² of all the Gram passes, after which a large model keeps the knots that it has


class Change(NamedTuple):
    """Drops a term, which sets the products of the parameters with `zeros` to zero."""

    term: int
    zeros: Floats
    signs: dict[int, int]  # for the hinges that must then face another way


def polish(
    method: Squared | Reweighted,
    terms: list[Term],
    start: Floats | None,
    penalty: float,
    dispersion: float | None,
    alpha: float,
) -> tuple[list[Term], Floats]:
    """The new terms, and coefficients to start their fit from."""
    mover, n, fixed = Mover(method), method.problem.n, count_fixed(terms, method.space, method.settings)
    before = method.trial(terms, start)
    room = max(1 - parameters(len(terms), 0, penalty) / n, 0.1)
    noise = (dispersion or before.dispersion) / room + method.least_noise
    kinked = {hinge.column for hinge in _additive_hinges(terms).values()}

    def worth(term: Term) -> float:
        """What a term must take from the loss. People read an additive effect's segments, so each must earn more."""
        in_segments = len(term) == 1 and term[0].column in kinked
        return noise * max(2 + penalty, SEGMENT_WORTH.get(type(term[0]), 0) * math.log(n) if in_segments else 0)

    def score(terms: list[Term], fit: Fit) -> float:
        return fit.deviance + sum(map(worth, terms))

    def simplify(placed: Placed, options: Callable[[Placed, int], Iterator[Change]], max_work: float) -> Placed:
        """Tries all the changes that look worthwhile at once, then the likeliest few alone."""
        for _ in range(MAX_ROUNDS):
            ranked = _ranked(placed, options(placed, fixed), worth)
            batch = _on_separate_columns(placed.terms, [change for ratio, change in ranked if ratio < 1])
            alone = [[change] for ratio, change in ranked[:TRIED_ALONE] if ratio < DOUBT]
            for changes in [batch] * (len(batch) > 1) + alone:
                if mover.work > max_work:
                    return placed
                simpler = mover.settle(*_applied(mover, placed, changes), MAX_WORK)
                if score(*simpler[:2]) < score(*placed[:2]):
                    placed = simpler
                    break
            else:
                break
        return placed

    placed = mover.settle(*_with_lines(terms, before.coef), MAX_WORK)
    placed = simplify(simplify(placed, _drops, MAX_WORK), _flat_segments, 2 * MAX_WORK)
    # The ridge was tuned on the old terms. It can weigh far more on new ones, such as a line that reaches an outlier.
    new, old = (score(own, method.trial(own, fit.coef, alpha)) for own, fit in (placed[:2], (terms, before)))
    most = min(method.settings.max_kept or np.inf, max(method.settings.max_terms, len(terms)))
    return (placed.terms, placed.fit.coef) if new < old and len(placed.terms) <= most else (terms, before.coef)


def _with_lines(terms: list[Term], coef: Floats) -> tuple[list[Term], Floats]:
    """The same function, with a line for each additive effect and no two of its hinges at one knot."""
    coefs = dict(zip(terms, coef.copy(), strict=True))
    lines = {term[0].column: term[0] for term in terms if len(term) == 1 and isinstance(term[0], Power)}
    for hinge in _additive_hinges(terms).values():
        line = lines.setdefault(hinge.column, Power(hinge.column, hinge.knot))
        coefs.setdefault((line,), 0 * coef[0])
        if hinge.sign > 0 and (mirror := (replace(hinge, sign=-1),)) in coefs:
            slope = coefs.pop((hinge,))  # (x − t)₊ = (t − x)₊ + (x − c) + (c − t)
            coefs[mirror] += slope
            coefs[line,] += slope
            coefs[()] += slope * (line.centre - hinge.knot)
    return list(coefs), np.array(list(coefs.values()))


def _drops(placed: Placed, fixed: int) -> Iterator[Change]:
    """Each term alone, but for the lines that `_flat_segments` decides on."""
    terms, size = placed.terms, placed.fit.coef.size
    unit, outputs = np.eye(len(placed.quadratic.best)), placed.fit.coef.shape[1]
    knots = [{(f.column, f.knot) for f in term if isinstance(f, Hinge)} for term in terms]
    users = [[k for k, own in enumerate(knots) if knot in own] for knot in placed.quadratic.knots]
    for k in range(fixed, len(terms)):
        if len(terms[k]) > 1 or not isinstance(terms[k][0], Power):
            idle = [size + i for i, using in enumerate(users) if using == [k]]
            yield Change(k, unit[[*range(k * outputs, (k + 1) * outputs), *idle]], {})


def _flat_segments(placed: Placed, fixed: int) -> Iterator[Change]:
    """Where a segment has no slope, hinges that face away from it need no line."""
    terms, outputs = placed.terms, placed.fit.coef.shape[1]
    for k in range(fixed, len(terms)):
        if len(terms[k]) == 1 and isinstance(line := terms[k][0], Power):
            hinges = {i: hinge for i, hinge in _additive_hinges(terms).items() if hinge.column == line.column}
            for left in [-np.inf, *(hinge.knot for hinge in hinges.values())]:
                signs, slope = {i: 1 if hinge.knot > left else -1 for i, hinge in hinges.items()}, np.eye(len(terms))[k]
                for i, hinge in hinges.items():
                    slope[i] = hinge.sign * (hinge.sign != signs[i])
                zeros = np.pad(np.kron(slope, np.eye(outputs)), [(0, 0), (0, len(placed.quadratic.knots))])
                yield Change(k, zeros, signs)


def _ranked(placed: Placed, changes: Iterator[Change], worth: Callable[[Term], float]) -> list[tuple[float, Change]]:
    """Each change with its expected cost as a share of what it saves, cheapest first."""
    costs = [(placed.quadratic.constrained(change.zeros)[0], change) for change in changes]
    return sorted(
        ((cost / worth(placed.terms[change.term]), change) for cost, change in costs), key=lambda pair: pair[0]
    )


def _on_separate_columns(terms: list[Term], changes: list[Change]) -> list[Change]:
    chosen, touched = [], set[int]()
    for change in changes:
        if touched.isdisjoint(columns := {factor.column for factor in terms[change.term]}):
            chosen.append(change)
            touched |= columns
    return chosen


def _applied(mover: Mover, placed: Placed, changes: list[Change]) -> tuple[list[Term], Floats]:
    """The terms and coefficients after the changes, with the knots moved to make up for them."""
    _, best = placed.quadratic.constrained(np.vstack([change.zeros for change in changes]))
    coef = best[: placed.fit.coef.size].reshape(placed.fit.coef.shape)
    terms = mover.moved(placed.terms, placed.quadratic.knots, best[coef.size :])
    for change in changes:
        hinges, line = _additive_hinges(terms), terms[change.term][0]
        for i, sign in change.signs.items():
            if sign != hinges[i].sign and isinstance(line, Power):
                terms[i] = (replace(hinges[i], sign=sign),)
                coef[0] += coef[i] * sign * (hinges[i].knot - line.centre)
    dropped = {change.term for change in changes}
    kept = list({terms[k]: k for k in range(len(terms)) if k not in dropped}.values())
    return [terms[k] for k in kept], coef[kept]


def _additive_hinges(terms: list[Term]) -> dict[int, Hinge]:
    return {k: term[0] for k, term in enumerate(terms) if len(term) == 1 and isinstance(term[0], Hinge)}

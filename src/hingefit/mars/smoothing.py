"""Friedman's cubic rounding of the hinges, for a continuous slope."""

from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from hingefit.data.column import Floats
from hingefit.mars.reweighted import Reweighted
from hingefit.mars.squared import Squared
from hingefit.model.terms import Factor, Hinge, Term, knots_by_column

NARROWER, MOST_NARROWINGS = 3, 5

Bend = tuple[frozenset[int], int, float]  # a term's columns, and one of them with its knot
Reaches = dict[Bend, tuple[float, float]]


def smoothed(method: Squared | Reweighted, terms: list[Term], start: Floats | None) -> tuple[list[Term], Floats]:
    """The rounded terms, and coefficients to start their fit from.

    A column's bends start at their widest, and narrow while that improves the fit, so a real kink stays tight.
    """
    reaches = dict(_reaches(method, terms))
    widths = dict.fromkeys(knots_by_column(terms), 1.0)
    best = method.trial(_rounded(terms, reaches, widths), start)
    for column in widths:
        for _ in range(MOST_NARROWINGS):
            narrower = widths | {column: widths[column] / NARROWER}
            trial = method.trial(_rounded(terms, reaches, narrower), best.coef)
            if not trial.deviance < best.deviance - 2 * best.dispersion:
                break
            widths, best = narrower, trial
    return _rounded(terms, reaches, widths), best.coef


def _reaches(method: Squared | Reweighted, terms: list[Term]) -> Iterator[tuple[Bend, tuple[float, float]]]:
    """How far below and above its knot each hinge may bend: midway to its neighbours among terms of the same columns.

    Beyond the outer knots it is also at most midway by rank, as the range may end in an outlier. A monotone column's
    hinges bend equally on both sides, since only then does the slope stay between those of the two segments.
    """
    for group in {_columns(term) for term in terms}:
        for j, knots in knots_by_column(term for term in terms if _columns(term) == group).items():
            tally = method.space.tallies[j]
            first, last = tally.values.searchsorted([knots[0], knots[-1]]).tolist()
            gaps = [(b - a) / 2 for a, b in pairwise([tally.values.item(0), *knots, tally.values.item(-1)])]
            gaps[0] = min(gaps[0], knots[0] - tally.around(knots[0], tally.ranks[first - 1] / 2)[0])
            gaps[-1] = min(gaps[-1], tally.around(knots[-1], (tally.ranks[-1] - tally.ranks[last]) / 2)[1] - knots[-1])
            for knot, sides in zip(knots, pairwise(gaps), strict=True):
                yield (group, j, knot), (min(sides), min(sides)) if j in method.settings.monotone else sides


def _rounded(terms: list[Term], reaches: Reaches, widths: dict[int, float]) -> list[Term]:
    def bent(factor: Factor, group: frozenset[int]) -> Factor:
        if not isinstance(factor, Hinge):
            return factor
        before, after = reaches[group, factor.column, factor.knot][:: factor.sign]
        return replace(factor, before=before * widths[factor.column], after=after * widths[factor.column])

    return [tuple(bent(factor, _columns(term)) for factor in term) for term in terms]


def _columns(term: Term) -> frozenset[int]:
    return frozenset(factor.column for factor in term)

import numpy as np
import pytest
from synthetic import term_values

from hingefit.data.column import Column
from hingefit.model.basis import combine, empty_basis, evaluate, flatten, write_terms
from hingefit.model.terms import Gap, Hinge, Levels, Power

COLUMNS = [Column("a", fill=0.3), Column("b", fill=-1.0), Column("c", "category", ("p", "q", "r"), fill=2.0)]
TERMS = [
    (),
    (Hinge(0, 0.1, 1),),
    (Power(1, 0.5, 0.25, 3), Hinge(0, 0.2, -1)),
    (Levels(2, (0, 2)), Power(0, 0.1)),
    (Gap(0), Levels(2, (1,)), Hinge(1, 0.0, 1)),
]


@pytest.mark.parametrize("rows", [1, 7, 1300])
def test_terms_match_their_definitions(rows, rng):
    x = np.vstack([rng.normal(size=(2, rows)), rng.integers(0, 3, rows)])
    x[rng.random(x.shape) < 0.2] = np.nan
    expected, coef = np.array([term_values(t, x, [0.3, -1, 2]) for t in TERMS]), rng.normal(size=(5, 2))
    basis = write_terms(write_terms(empty_basis(len(TERMS), 30), 0, TERMS[:3], COLUMNS), 3, TERMS[3:], COLUMNS)
    assert evaluate(basis, x, 0, rows) == pytest.approx(expected)
    assert combine(basis, coef, x) == pytest.approx(coef.T @ expected)


def test_rounded_hinge_is_friedmans_cubic():
    low, knot, high, x = -1.0, 0.0, 3.0, np.linspace(-2, 4, 25)
    p, r = (2 * high + low - 3 * knot) / (high - low) ** 2, (2 * knot - high - low) / (high - low) ** 3
    expected = np.where(x <= low, 0, np.where(x >= high, x - knot, p * (x - low) ** 2 + r * (x - low) ** 3))
    assert evaluate(flatten([(Hinge(0, knot, 1, 1.0, 3.0),)], COLUMNS), x[None], 0, 25)[0] == pytest.approx(expected)

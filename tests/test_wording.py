import numpy as np

from hingefit.wording import counted, first_few


def test_counted():
    assert [counted(n, "row") for n in (0, 1, np.float64(1), 2.5, 1200)] == [
        "0 rows",
        "1 row",
        "1 row",
        "2.5 rows",
        "1,200 rows",
    ]


def test_first_few():
    assert [first_few(["a", "b", "c"], most) for most in (2, 3, 4)] == ["a, b and 1 more", "a, b, c", "a, b, c"]

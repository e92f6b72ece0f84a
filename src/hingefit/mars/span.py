"""The span of the model's terms, known only through their Gram matrix G = L Lᵀ."""

import numpy as np

from hingefit.data.column import Floats
from hingefit.kernel import kernel, subkernel
from hingefit.linear.intrinsics import inner

PIVOT = 1e-10  # of a term's own squared norm, below which it is a combination of the others
CANCELLED = 1e-12  # the same, of the squared norms of that combination's parts, which bound its rounding error
RSS_FLOOR = 1e-13  # of the TSS: a Gram matrix cannot tell smaller sums of squares from zero


class Span:
    """Grows one term at a time. A term that is already in the span keeps its place, with a row of zeros in L⁻¹."""

    def __init__(self, capacity: int, squares: Floats) -> None:
        """`squares` holds each target's sum of squares."""
        self.size = 0  # setting it lower takes the last terms back
        self._explained = [0.0] * (capacity + 1)  # at each size
        self.total, self._squares = float(squares.sum()), squares
        self.gram = np.zeros((capacity, capacity + len(squares)))  # lower triangle, then the products with the targets
        self._inverse = np.zeros((capacity, capacity))
        self._z = np.zeros((capacity, len(squares)))

    @classmethod
    def of(cls, gram: Floats, terms: int, capacity: int) -> "Span":
        """From the Gram matrix of the terms and then the targets."""
        span = cls(capacity, gram.diagonal()[terms:].copy())
        span.extend(
            np.ascontiguousarray(gram[:terms]), terms, gram.diagonal()[:terms].copy(), np.ones(len(gram) - terms)
        )
        return span

    @property
    def inverse(self) -> Floats:
        """L⁻¹, whose rows combine the terms into orthonormal directions."""
        return self._inverse[: self.size, : self.size].copy()

    @property
    def z(self) -> Floats:
        """The (terms, outputs) coordinates of the targets along those directions."""
        return self._z[: self.size]

    @property
    def rss(self) -> float:
        return max(self.total - self._explained[self.size], 0.0)

    def independent(self) -> list[int]:
        return [k for k, pivot in enumerate(self._inverse.diagonal()[: self.size].tolist()) if pivot]

    def directions(self, first: int) -> Floats:
        """The two rows of L⁻¹ from `first`. Where only one term came, the second means nothing."""
        return self._inverse[first : first + 2, : self.size].copy()

    def products(self, terms: list[int]) -> Floats:
        """The Gram matrix of some terms and then the targets, but for the products of two different targets."""
        lower = np.zeros((self.size + len(self._squares),) * 2)
        lower[: self.size, : self.size] = self.gram[: self.size, : self.size]
        lower[self.size :, : self.size] = self.gram[: self.size, len(self.gram) :].T
        full = lower + lower.T
        np.fill_diagonal(full, np.concatenate((lower.diagonal()[: self.size], self._squares)))
        chosen = [*terms, *range(self.size, len(full))]
        return full.take(chosen, axis=0).take(chosen, axis=1)

    def extend(self, rows: Floats, known: int, norms: Floats, scale: Floats) -> list[float]:
        """Adds terms, and gives the fall in RSS from each, or −1 where it adds nothing.

        A row holds a term's products with the first `known` terms, and then with the targets before they are scaled.
        Its products with later terms are zero.
        """
        gains: list[float] = _extend(self.gram, self._inverse, self._z, self.size, rows, known, norms, scale).tolist()
        for gain in gains:
            self._explained[self.size + 1] = self._explained[self.size] + max(gain, 0.0)
            self.size += 1
        return gains


@kernel
def _extend(
    gram: Floats, inverse: Floats, z: Floats, size: int, rows: Floats, known: int, norms: Floats, scale: Floats
) -> Floats:
    gains = np.empty(len(rows))
    for k in range(len(rows)):
        m = size + k
        for j in range(m):
            gram[m, j], inverse[m, j] = rows[k, j] if j < known else 0.0, 0.0
        for output in range(len(scale)):
            gram[m, len(gram) + output] = z[m, output] = rows[k, known + output] * scale[output]
        gram[m, m] = norms[k]
        gains[k] = _orthogonalise(gram, inverse, z, m)
    return gains


@subkernel
def _orthogonalise(gram: Floats, inverse: Floats, z: Floats, m: int) -> float:
    """Fills row m of L⁻¹, and turns row m of z from products with the targets into coordinates."""
    row, outputs, norm, pivot = inverse[m], z.shape[1], gram[m, m], gram[m, m]
    for i in range(m):
        u = inner(inverse[i, : i + 1], gram[m])
        pivot -= u * u
        for j in range(i + 1):
            row[j] -= u * inverse[i, j]
        for output in range(outputs):
            z[m, output] -= u * z[i, output]
    parts, row[m] = 0.0, 1.0
    for j in range(m + 1):
        parts += row[j] * row[j] * gram[j, j]
    independent = pivot > max(PIVOT * norm, CANCELLED * parts)
    scale, gain = 1 / np.sqrt(pivot) if independent else 0.0, 0.0
    for j in range(m + 1):
        row[j] *= scale
    for output in range(outputs):
        z[m, output] *= scale
        gain += z[m, output] ** 2
    return gain if independent else -1.0

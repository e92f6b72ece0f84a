"""The span of the model's terms, known only through their Gram matrix G = L Lᵀ."""

import numpy as np

from hingefit.data.column import Floats, Ints
from hingefit.kernel import kernel, subkernel
from hingefit.linear.intrinsics import inner

PIVOT = 1e-10  # of a term's own squared norm, below which it is a combination of the others
CANCELLED = 1e-12  # the same, of the squared norms of that combination's parts, which bound its rounding error
RSS_FLOOR = 1e-13  # of the TSS: a Gram matrix cannot tell smaller sums of squares from zero


class Span:
    """Grows one term at a time. A term that is already in the span keeps its place, with a row of zeros in L⁻¹.

    Its lanes are the targets and then the terms.
    """

    def __init__(self, capacity: int, squares: Floats) -> None:
        """`squares` holds each target's sum of squares."""
        self.outputs, self.total = len(squares), sum(squares.tolist())
        self._explained = np.zeros(capacity + 1)  # at each size
        self._gram = np.zeros((self.outputs + capacity,) * 2)  # of the lanes, but for two different targets
        for output, square in enumerate(squares):
            self._gram[output, output] = square
        self._lanes = np.arange(-self.outputs, capacity)
        self._inverse = np.zeros((capacity, capacity))
        self._z = np.zeros((capacity, self.outputs))
        self.resize(0)

    @classmethod
    def of(cls, gram: Floats, terms: int, capacity: int) -> "Span":
        """From the Gram matrix of the terms and then the targets."""
        span = cls(capacity, gram.diagonal()[terms:])
        span.extend(np.hstack((gram[:terms, terms:], gram[:terms, :terms])), gram.diagonal()[:terms].copy())
        return span

    def resize(self, size: int) -> None:
        """Keeps only the first terms."""
        self.size, self.rss = size, max(self.total - self._explained.item(size), 0.0)
        self.lanes: Ints = self._lanes[: self.outputs + size]  # as `sweep_terms` numbers them
        # The rows of L⁻¹ combine the terms into orthonormal directions. Zeros fill them up to the capacity.
        self.inverse: Floats = self._inverse[:size]
        self.z: Floats = self._z[:size]  # (terms, outputs) the targets' coordinates along those directions

    def independent(self) -> list[int]:
        return [k for k, pivot in enumerate(self.inverse.diagonal().tolist()) if pivot]

    def gram_row(self, term: int) -> Floats:
        """A term's products with the lanes."""
        return self._gram[self.outputs + term, : self.outputs + self.size]

    def products(self, terms: list[int]) -> Floats:
        """The Gram matrix of some terms and then the targets, but for the products of two different targets."""
        lanes = np.array([*(self.outputs + term for term in terms), *range(self.outputs)])
        return self._gram.take(lanes, axis=0).take(lanes, axis=1)

    def extend(self, rows: Floats, norms: Floats) -> tuple[int, float]:
        """Adds terms. Gives how many of them enlarge the span, and the fall in RSS.

        A row holds a term's products with the first lanes. Its products with the others are zero.
        """
        added = _extend(self._gram, self._inverse, self._z, self._explained, self.size, rows, norms)
        self.resize(self.size + len(rows))
        return added


@kernel
def _extend(
    gram: Floats, inverse: Floats, z: Floats, explained: Floats, size: int, rows: Floats, norms: Floats
) -> tuple[int, float]:
    outputs, rank, total = z.shape[1], 0, 0.0
    for k in range(len(rows)):
        lane = outputs + size + k
        for j in range(lane):
            gram[lane, j] = gram[j, lane] = rows[k, j] if j < rows.shape[1] else 0.0
        gram[lane, lane] = norms[k]
        gain = _orthogonalise(gram, inverse, z, size + k)
        explained[size + k + 1] = explained[size + k] + gain
        rank, total = rank + (inverse[size + k, size + k] != 0), total + gain
    return rank, total


@subkernel
def _orthogonalise(gram: Floats, inverse: Floats, z: Floats, m: int) -> float:
    """Fills row m of L⁻¹ and of z, and gives the fall in RSS."""
    row, outputs = inverse[m], z.shape[1]
    products = gram[outputs + m, outputs:]
    norm = pivot = products[m]
    for j in range(m):
        row[j] = 0.0
    for output in range(outputs):
        z[m, output] = gram[outputs + m, output]
    for i in range(m):
        u = inner(inverse[i, : i + 1], products)
        pivot -= u * u
        for j in range(i + 1):
            row[j] -= u * inverse[i, j]
        for output in range(outputs):
            z[m, output] -= u * z[i, output]
    parts, row[m] = 0.0, 1.0
    for j in range(m + 1):
        parts += row[j] * row[j] * gram[outputs + j, outputs + j]
    independent = pivot > max(PIVOT * norm, CANCELLED * parts)
    scale, gain = 1 / np.sqrt(pivot) if independent else 0.0, 0.0
    for j in range(m + 1):
        row[j] *= scale
    for output in range(outputs):
        z[m, output] *= scale
        gain += z[m, output] ** 2
    return gain

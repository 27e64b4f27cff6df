"""Whether columns explain more of y than chance would.

If k columns have nothing to do with y, and y has f degrees of freedom left, then the share of its
squares that they leave unexplained has the distribution Beta((f - k) / 2, k / 2). This is the
partial F test of a linear model. The level is divided among the tests, by Bonferroni's rule.

What is suspected of being rounding is tested so, since digits alone cannot tell it from signal.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from fastreg._linalg import decompositions, tiled
from fastreg._types import Flags, Floats, Indices

LEVEL = 1e-4  # Pure rounding passes for signal this often, and then gets a huge coefficient.
FEW_DEGREES = 30  # With this many degrees of freedom, a strong signal can still show.
# Cross-products cannot tell a gain below this share of the squares of y from none.
LEAST_GAIN = 1e-13
LEAST_PIVOT = 1e-10  # A unit column with a smaller pivot adds nothing to the others.
LEAST_NEW_PART = 1e-5  # A suspect must have this share of its norm outside the span of the others.
# At most this many other columns are fitted to y before the suspects are tested.
MOST_ACCOUNTED = 1024
# A dense copy of those columns holds at most this many values: 128 MB.
MOST_ACCOUNTED_VALUES = 2**24
# After this many rounds that each find more signal, all the suspects count as signal.
MOST_ROUNDS = 4


class RowCount(NamedTuple):
    """How much evidence the rows hold."""

    n_rows: int
    effective_rows: float  # This is less than the number of rows if their weights are uneven.
    centred: bool

    def degrees_of_freedom(self, rank: int) -> float:
        """Return the degrees of freedom that a fit of this rank leaves to the residuals."""
        n_fitted = rank + 1 if self.centred else rank
        # A few very heavy rows bring the effective number near 1, but they are fitted exactly.
        return min(self.n_rows - n_fitted, max(self.effective_rows - n_fitted, FEW_DEGREES))

    @property
    def level(self) -> float:
        """The significance level. Under some twenty rows it is relaxed, or no signal could pass."""
        return max(LEVEL, float(self.n_rows) ** -3)


class Unexplained(NamedTuple):
    """What a fit leaves of y."""

    residuals: Floats  # These have a column for each target, in any orthonormal coordinates.
    least_gains: Floats  # The fall in each target's squares that arithmetic alone could cause.
    degrees_of_freedom: float
    level: float

    def explained_by(self, suspects: Floats, n_searched: int = 0) -> Flags:
        """Flag the suspects that each explain some target, or else all if together they do.

        They are columns in the coordinates of the residuals, and in units of their arithmetic
        error. If they were picked for their fit, `n_searched` says from how many.
        """
        norms = np.linalg.norm(suspects, axis=0)
        is_real = norms > 1
        if not is_real.any():
            return is_real
        real = suspects[:, is_real]
        is_signal = np.zeros(len(norms), bool)
        gains = tiled.product((real / norms[is_real]).T, self.residuals) ** 2
        is_signal[is_real] = self._are_beyond_chance(gains, 1, max(len(gains), n_searched))
        if is_signal.any() or len(gains) == 1:
            return is_signal
        directions, values, _ = decompositions.svd(real, full_matrices=False)
        along = tiled.product(directions[:, values > 1].T, self.residuals)
        (is_joint_signal,) = self._are_beyond_chance((along**2).sum(axis=0)[None], len(along), 1)
        return is_real & is_joint_signal

    def _are_beyond_chance(self, gains: Floats, n_directions: int, n_tests: int) -> Flags:
        """Test each row of `gains`, which holds the fall in the squares of each target."""
        if self.degrees_of_freedom <= n_directions:
            return np.zeros(len(gains), bool)
        squares = (self.residuals**2).sum(axis=0)
        level = self.level / n_tests / len(squares)
        least_left = betaincinv(
            (self.degrees_of_freedom - n_directions) / 2, n_directions / 2, level
        )
        return ((squares - gains < least_left * squares) & (gains > self.least_gains)).any(axis=1)


class Regression(NamedTuple):
    """Targets and the columns that may explain them. All are rows of 2-D arrays."""

    targets: Floats
    # This gives the columns of these increasing features, with norm one.
    columns: Callable[[Indices], Floats]
    correlate: Callable[[Floats], Floats]  # This multiplies some vectors by all such columns.
    rows: RowCount

    @classmethod
    def of_products(cls, products: Floats, n_features: int, count: RowCount) -> "Regression":
        """Return a few rows with these cross-products of [X, y], which are overwritten."""
        norms = np.sqrt(products.diagonal().clip(0))
        norms[norms == 0] = 1.0
        products /= norms
        products /= norms[:, None]
        upper, order = _pivoted_factor(products, LEAST_GAIN / 10)
        columns, targets = np.vsplit(upper.T[np.argsort(order)], [n_features])
        return cls(targets, columns.__getitem__, lambda vectors: vectors @ columns.T, count)

    def signal_among(self, suspects: Floats, others: Indices) -> Flags:
        """Flag the suspects, of norm one, that explain y beyond what the other features do."""
        is_signal = np.zeros(len(suspects), bool)
        for _ in range(MOST_ROUNDS):
            left = np.flatnonzero(~is_signal)
            for basis in self._bases(suspects[is_signal], others):
                is_found = self._unexplained(basis).explained_by(
                    _outside(basis, suspects[left]).T / LEAST_NEW_PART
                )
                if is_found.any():
                    break
            is_signal[left] = is_found
            if is_signal.all() or not is_found.any():
                return is_signal
        return np.ones(len(suspects), bool)

    def _unexplained(self, basis: Floats) -> Unexplained:
        least_gains = LEAST_GAIN * (self.targets**2).sum(axis=1)
        degrees_of_freedom = self.rows.degrees_of_freedom(len(basis))
        return Unexplained(
            _outside(basis, self.targets).T, least_gains, degrees_of_freedom, self.rows.level
        )

    def _bases(self, known: Floats, others: Indices) -> Iterator[Floats]:
        """Yield orthonormal rows that span the known columns and the others.

        If those are too many to fit at once, ever more of them are taken by forward selection.
        """
        spare_rows = self.rows.n_rows - len(known) - 3
        most = min(MOST_ACCOUNTED, MOST_ACCOUNTED_VALUES // max(self.targets.shape[1], 1))
        if len(others) > spare_rows:
            most = min(most, spare_rows // 2)
        chosen = others[:0]
        if len(others) <= min(most, max(spare_rows - FEW_DEGREES, spare_rows // 2)):
            chosen = others
        while True:
            columns = np.vstack([known, self.columns(chosen)]) if len(chosen) else known
            basis = _orthonormal(columns)
            yield basis
            left = np.setdiff1d(others, chosen)
            if len(chosen) >= most or not len(left):
                return
            slopes = np.linalg.norm(self.correlate(_outside(basis, self.targets)), axis=0)
            n_more = min(max(len(chosen), 1), most - len(chosen))
            chosen = np.union1d(chosen, left[np.argsort(-slopes[left], kind="stable")[:n_more]])


def _pivoted_factor(products: Floats, least_pivot: float) -> tuple[Floats, Indices]:
    """Return as many rows of the Cholesky factor as its rank, and the order of its columns."""
    order, rank = decompositions.pivoted_cholesky(products, least_pivot)
    return np.triu(products[:rank]), order


def _orthonormal(vectors: Floats) -> Floats:
    """Return rows with the same span, which are orthonormal to six digits or more."""
    if not vectors.any():
        return vectors[:0]
    upper, order = _pivoted_factor(tiled.square(vectors.T), LEAST_PIVOT)
    rank = len(upper)
    return tiled.divide(vectors[order[:rank]], upper[:, :rank], transposed=True)


def _outside(basis: Floats, vectors: Floats) -> Floats:
    """Remove the vectors' parts in the basis's span.

    A second projection makes up for an inexact basis.
    """
    for _ in range(2):
        vectors = vectors - tiled.product(tiled.product(vectors, basis.T), basis)
    return vectors

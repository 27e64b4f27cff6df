"""Ridge and least squares on tall data, from its moments."""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from fastreg._data.source import Source
from fastreg._design.centred import CentredOperator
from fastreg._design.flat import flat_in_moments, flattened
from fastreg._design.moment_loops import MOST_ROUNDING
from fastreg._design.moments import MomentSummary
from fastreg._design.precision import Precision
from fastreg._linalg import decompositions, rank_revealing, tiled
from fastreg._linalg.chance import RowCount
from fastreg._linalg.factors import (
    REFINABLE_RCOND,
    TRUSTED_RCOND,
    ScaledCholesky,
    cholesky,
    exact_rcond,
)
from fastreg._ridge.dependence import Filled, fill_null_space
from fastreg._ridge.rank import ColumnNoise, Trust, confirmed_cut, first_trust, left_by
from fastreg._ridge.spectrum import Spectrum, Whitening, spectrum
from fastreg._ridge.system import DirectSystem
from fastreg._types import Flags, Floats, Indices


class Cut(NamedTuple):
    """A small X with its rounding taken out, and the basis that shows its rank."""

    X: Floats
    features: Indices  # The features that vary, in the order of the basis's steps.
    basis: rank_revealing.RankRevealingBasis


class Primal(DirectSystem):
    """The system of the moments. Rows in memory refine it, and are factored only if need be."""

    def __init__(
        self, source: Source, centred: bool, orthogonal: bool = False, least_alpha: float = 0.0
    ) -> None:
        self.source = source
        self.centred = centred
        self.orthogonal = orthogonal
        self.least_alpha = least_alpha
        self._first_trust = first_trust(least_alpha)
        moments = source.moments(with_factor=not source.rows)
        self._is_flat = flat_in_moments(moments, least_alpha / moments.weight)
        if np.count_nonzero(self._is_flat):
            moments = flattened(replace(moments, is_flat=self._is_flat))
        self.moments = moments
        self._nullity = 0  # The number of directions that were filled in the last factor.
        p = moments.n_features
        with np.errstate(over="ignore"):
            products = moments.second_moments(centred)
        if not np.isfinite(products.diagonal()).all():
            raise ValueError("X or y has values so large that their squares overflow.")
        self.x_unit = moments.unit[:p]
        self.y_unit = moments.unit[p]
        self._products = products[:p, :p]
        self._correlations = products[p:, :p] * self.x_unit
        self.n_rows = moments.n_samples
        self.weight = moments.weight
        mean = moments.mean if centred else np.zeros_like(moments.mean)
        spread = np.sqrt(products.diagonal().clip(0))
        self.x_mean = mean[:p] * self.x_unit
        self.x_spread = spread[:p] * self.x_unit
        self.y_mean = mean[p:]
        self.y_spread = spread[p:].min()
        magnitudes = np.where(self.x_spread > 0, np.hypot(self.x_mean, self.x_spread), 0.0)
        self._column_noise = ColumnNoise(self.x_spread, magnitudes, moments.schema.dtype)
        self._noise = self._column_noise.of(self._first_trust)

    def solve(self, penalty: float, targets: Indices) -> Floats:
        factor = self._cholesky(penalty, REFINABLE_RCOND if self.source.rows else TRUSTED_RCOND)
        if factor is None:
            _, image, projected = self._whiten_orthogonally(penalty)
            return tiled.product(image, projected[:, targets]).T
        coef = factor.solve(self._correlations[targets])
        if self.source.rows and factor.rcond < exact_rcond(self.moments.schema.dtype):
            coef += factor.solve(self._slopes_on_rows(coef, targets) - penalty * coef)
        return coef

    def _slopes_on_rows(self, coef: Floats, targets: Indices) -> Floats:
        """Return X'(y - X coef), with none of the moments' rounding."""
        design = self._design
        assert design is not None
        residuals = design.targets[targets] - design.apply(coef * design.size)
        return design.correlate(residuals) * design.size

    def rank_and_singular_values(self) -> tuple[int, Floats]:
        if self.method == "svd":
            rank = len(self._reduced[1])
            values = decompositions.singular_values(self.rows[0])
        else:
            rank = int(np.count_nonzero(self.x_spread)) - self._nullity
            values = self._singular_values(rank)
        return rank, values * np.sqrt(self.weight)

    def _singular_values(self, rank: int) -> Floats:
        """Return the singular values, from the moments' eigenvalues if those keep the least one."""
        live = np.flatnonzero(self.x_spread)
        spreads = self.x_spread[live]
        if rank and (spreads.min() / spreads.max()) ** 2 > TRUSTED_RCOND:
            factors = self.x_unit[live] / spreads.max()
            scaled = self._products[np.ix_(live, live)]
            scaled *= factors
            scaled *= factors[:, None]
            squares = decompositions.eigenvalues(scaled)[::-1][:rank]
            if squares[-1] > TRUSTED_RCOND * squares[0]:
                return np.sqrt(squares) * spreads.max()
        if self._nullity:
            return decompositions.singular_values(self.rows[0])
        factor = cholesky(self._products, 0.0, 0.0, self.x_unit)
        assert factor is not None
        return decompositions.singular_values(factor.upper * self.x_spread)

    @cached_property
    def _design(self) -> CentredOperator | None:
        if not self.source.rows:
            return None
        return CentredOperator(replace(self.source.rows, is_flat=self._is_flat), self.centred)

    @cached_property
    def _filled(self) -> Filled | None:
        """The moments with their exact dependences filled in.

        It is None if a dependence holds only to rounding, since that must be checked against y.
        """
        return fill_null_space(self._products, self._design) if self._design else None

    @cached_property
    def rows(self) -> tuple[Floats, Floats]:
        """A small X and y that pose the same problem."""
        X, y = self._root
        if self._has_rounding:
            X = self._cut.X
        return X, y

    @cached_property
    def _factored_moments(self) -> MomentSummary:
        return flattened(replace(self.source.moments(with_factor=True), is_flat=self._is_flat))

    @cached_property
    def _root(self) -> tuple[Floats, Floats]:
        X, y = np.hsplit(self._factored_moments.root(self.centred), [len(self.x_unit)])
        return X * self.x_unit, y

    @property
    def _has_rounding(self) -> bool:
        """Whether some columns may depend on each other but for the rounding that digits show."""
        if self._first_trust > Trust.DIGITS or self._factored_moments.factor is None:
            return False
        return bool(self._rounding[1].any())

    @cached_property
    def _cut(self) -> Cut:
        trust = np.full(len(self.x_unit), self._first_trust)
        return confirmed_cut(trust, self._cut_at, self._dropped_signal)

    def _cut_at(self, trust: Indices) -> Cut:
        X = self._root[0]
        noise = self._column_noise.at(trust)
        if self._has_rounding:
            may_depend, errors = self._rounding
            errors = np.where(trust == Trust.DIGITS, errors, 0.0)
            X = rank_revealing.without_rounding(X, noise, may_depend, errors)
        groups = rank_revealing.tiers(self.x_spread)
        basis = rank_revealing.rank_revealing_basis(
            np.eye(len(X)), ((X[:, group], noise[group]) for group in groups)
        )
        return Cut(X, np.concatenate([np.empty(0, np.intp), *groups]), basis)

    def _dropped_signal(self, cut: Cut) -> Flags:
        """Return the columns of which the cut drops a part that explains y."""
        X, y = self._root
        features = cut.features
        is_signal = np.zeros(len(self.x_unit), bool)
        if len(cut.basis.steps) == len(features):
            return is_signal
        noise = self._noise + self._rounding[1] if self.is_y_fitted else self._noise
        count = RowCount(self.n_rows, self.moments.effective_rows, self.centred)
        dropped = tiled.product(cut.basis.rest.T, X[:, features])
        dropped /= self._column_noise.arithmetic[features]
        is_signal[features] = left_by(cut.basis, y, noise[features], count).explained_by(dropped)
        return is_signal

    @cached_property
    def _rounding(self) -> tuple[Flags, Floats]:
        precision = self.source.rows.precision() if self.source.rows else self.moments.precision
        precision = precision or Precision.unknown(len(self.x_unit))
        means = self.x_mean / self.x_unit
        spreads = self.x_spread / self.x_unit
        may_depend, errors = precision.rounding(np.hypot(means, spreads), spreads)
        return may_depend, errors * self.x_unit

    def _cholesky(self, penalty: float, least_rcond: float) -> ScaledCholesky | None:
        factor = None
        self._nullity = 0
        if not self.orthogonal:
            factor = self._clear_factor(self._products, penalty, least_rcond)
            if factor is None and self._filled:
                products, self._nullity = self._filled
                factor = self._clear_factor(products, penalty, TRUSTED_RCOND)
        self.method = "svd" if factor is None else "cholesky"
        return factor

    def _clear_factor(
        self, products: Floats, penalty: float, least_rcond: float
    ) -> ScaledCholesky | None:
        """Return a factor whose weakest direction is clear of the columns' noise, or else None."""
        factor = cholesky(products, least_rcond, penalty, self.x_unit)
        if factor is None:
            return None
        is_clear = partial(rank_revealing.above_noise, factor.rcond, factor.scale)
        if factor.rcond > TRUSTED_RCOND or self._first_trust > Trust.DIGITS:
            return factor if is_clear(self._noise) else None
        # The bound on rounding usually settles it, with no look at the columns' digits.
        most = self._noise + MOST_ROUNDING * self.x_spread
        return factor if is_clear(most) or is_clear(self._noise + self._rounding[1]) else None

    @cached_property
    def _reduced(self) -> tuple[Floats, Floats, Floats]:
        """An orthonormal basis for coefficients of least norm, and the square problem in it."""
        X, features, (span, steps, _) = self._cut
        inner, square = rank_revealing.graded_qr(steps.T)
        basis = np.zeros((X.shape[1], len(steps)))
        if len(features):
            basis[features] = inner
        return basis, square.T, tiled.product(span.T, self._root[1])

    def _reduced_rows(self) -> Floats:
        return self._reduced[1]

    def _whiten_orthogonally(self, penalty: float) -> Whitening:
        basis, square, y = self._reduced
        whitener, whitened = rank_revealing.penalised_qr(square, penalty)
        basis = tiled.product(basis, whitener)
        return Whitening(basis, basis, tiled.product(whitened.T, y))

    def _spectrum(self, penalties: Floats, chosen: Indices) -> Spectrum:
        factor = self._cholesky(penalties[0], TRUSTED_RCOND)
        if factor is None:
            whitening = self._whiten_orthogonally(penalties[0])
        else:
            basis = factor.whitener()
            basis[self.x_spread == 0] = 0.0
            whitening = Whitening(basis, basis, tiled.product(self._correlations, basis).T)
        return spectrum(whitening, chosen, penalties - penalties[0])

    def _coefs(self, spectrum: Spectrum, penalties: Floats) -> Floats:
        return spectrum.combined(spectrum.whitening.image).T

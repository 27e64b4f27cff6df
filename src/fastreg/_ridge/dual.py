"""Ridge and least squares on wide data, from the products K = A A' of its rows:

    coef = A'c,   c = (K + penalty)^-1 y,   left-out error = c / diag((K + penalty)^-1).

See Rifkin and Lippert (2007).
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._design.linear_fit import LinearFit
from fastreg._design.moment_loops import MOST_ROUNDING
from fastreg._linalg import decompositions, factors, rank_revealing, tiled
from fastreg._linalg.woodbury import Woodbury, woodbury
from fastreg._native import cost
from fastreg._native.threads import blocks
from fastreg._ridge import dual_iteration
from fastreg._ridge.large_columns import find_large_columns
from fastreg._ridge.pruning import contending_scores
from fastreg._ridge.rank import ColumnNoise, Trust, confirmed_cut, first_trust
from fastreg._ridge.spectrum import Spectrum, Whitening, spectrum
from fastreg._ridge.system import LEAST_SHARE, DirectSystem, penalties_at_once
from fastreg._ridge.tiers import TieredCut, cut_in_tiers, drops_signal, expand
from fastreg._types import Flags, Floats, Indices

STRAY_SHARE = 1e-20  # A row with less of its square outside the span of X is inside it.
FEW_PENALTIES = 4  # A Cholesky factor for each costs less than one eigendecomposition.
ACCURATE_RCOND = 1e-5  # An eigendecomposition this well conditioned keeps eleven digits.
# The final fit takes this many targets at a time, which repays a pass over X.
TARGETS_AT_ONCE = 512

Inverse = factors.ScaledCholesky | Woodbury


class AccurateSpectrum(NamedTuple):
    """A spectrum of all the penalties, so accurate that the final fit needs no other factor."""

    band: Spectrum
    squares: Floats  # The eigenvalues of K.
    penalty: float  # The least of the penalties.


class Dual(DirectSystem):
    def __init__(self, design: CentredOperator, orthogonal: bool = False) -> None:
        self.design = design
        self.orthogonal = orthogonal
        self._describe(design)
        self._first_trust = first_trust(design.least_penalty)
        self._column_noise = ColumnNoise(design.norms, design.magnitudes, design.data.schema.dtype)
        self._least_noise = self._column_noise.of(self._first_trust)
        self._large = None if orthogonal else find_large_columns(design)
        self._others = np.arange(len(design.norms), dtype=np.intp)
        if self._large:
            self._others = np.delete(self._others, self._large.features)
        norms = design.norms[self._others]
        # The null space of centring is filled with this mean eigenvalue of K.
        self._filling = float(norms @ norms) / self.n_rows
        self._accurate: AccurateSpectrum | None = None

    def fit(self, alphas: Floats) -> LinearFit:
        penalties = self.design.scaled(alphas / self.weight)
        has_products = "_products" in vars(self)  # Once they are made, an iteration saves nothing.
        coef = None
        if self._accurate and penalties.min() >= self._accurate.penalty:
            coef = self._solve_by_spectrum(self._accurate, penalties)
        elif not has_products and 0 < penalties.min() == penalties.max():
            coef = None if self.orthogonal else self._solve_by_iteration(penalties[0])
        if coef is None:
            return super().fit(alphas)
        return self.model(np.divide(coef, self.design.size, out=coef))

    def solve(self, penalty: float, targets: Indices) -> Floats:
        design = self.design
        penalty = self.design.scaled(penalty)
        factor = self._cholesky(penalty)
        inverse = factor and self._with_large_columns(factor)
        self.method = "svd" if inverse is None else "cholesky"
        whitening = self._whiten_orthogonally(penalty) if inverse is None else None

        def step(residuals: Floats) -> tuple[Floats, Floats]:
            if inverse is not None:
                dual = inverse.solve(residuals)
                return self._from_duals(dual, residuals, penalty), penalty * dual
            assert whitening is not None
            projected = tiled.product(residuals, whitening.basis)
            explained = tiled.product(projected * penalty, whitening.basis.T)
            return self._expand(tiled.product(projected, whitening.image.T)), explained

        y = design.targets[targets]
        coef, left_over = step(y)
        exact_rcond = factors.exact_rcond(design.data.schema.dtype)
        if factor is None or inverse is None or factor.rcond < exact_rcond:
            coef += step(y - design.apply(coef) - left_over)[0]
        return np.divide(coef, design.size, out=coef)

    def degrees_of_freedom(self, alpha: float, coef: Floats) -> float:
        """Return the trace of the hat matrix, from the Cholesky factor of K if there is one."""
        penalty = self.design.scaled(alpha / self.weight)
        factor = None if self._large else self._cholesky(penalty)
        if factor is None:
            return super().degrees_of_freedom(alpha, coef)
        trace = self.n_rows - penalty * float(np.square(factor.whitener()).sum())
        if self.design.centred:  # The direction that centring took out was filled in.
            trace -= self._filling / (self._filling + penalty)
        return trace

    def _solve_by_iteration(self, penalty: float) -> Floats | None:
        design = self.design
        others = self._others
        large = self._large
        ys = self.design.targets
        sides = np.vstack([ys, large.columns.T]) if large else ys
        if not dual_iteration.repays_iteration(design, others, len(sides)):
            return None
        solved = dual_iteration.solve_plainly(design, others, sides, penalty)
        if solved is None:
            products = design.row_products(others, self._filling, in_float32=True)
            factor = self._clear_factor(products, penalty, dual_iteration.FLOAT32_RCOND)
            solved = factor and dual_iteration.solve(design, others, sides, penalty, factor.solve)
        if solved is None:
            return None
        return large.all_coefs(design, solved) if large else design.correlate(solved)

    def _solve_by_spectrum(self, accurate: AccurateSpectrum, penalties: Floats) -> Floats:
        basis, _, projected = accurate.band.whitening
        coef = np.empty((len(penalties), len(self.x_mean)))
        for at in blocks(slice(0, len(coef)), TARGETS_AT_ONCE):
            mixes = projected.T[at] * (accurate.squares + accurate.penalty)
            mixes /= accurate.squares + penalties[at, None]
            coef[at] = self.design.correlate(tiled.product(mixes, basis.T))
        return coef

    def _from_duals(self, duals: Floats, y: Floats, penalty: float) -> Floats:
        coef = self.design.correlate(duals)
        large = self._large
        if large:
            coef[:, large.features] = large.coefs(y, duals, self._products, penalty)
        return coef

    def rank_and_singular_values(self) -> tuple[int, Floats]:
        if self.method == "svd":
            values = decompositions.singular_values(self._basis.steps)
        else:
            if self._large:
                factor = self._cholesky(0.0)
                assert factor is not None
                rows = np.vstack([self._large.columns.T, factor.upper * factor.scale])
                values = decompositions.singular_values(rows)
            else:
                values = np.sqrt(decompositions.eigenvalues(self._products)[::-1].clip(0))
            if self.design.centred:
                values = np.delete(values, np.abs(values - np.sqrt(self._filling)).argmin())
        return len(values), values * self.design.size * np.sqrt(self.weight)

    def left_out_errors(
        self, band: Spectrum, penalties: Floats
    ) -> Iterator[tuple[Indices, Floats]]:
        """Yield the errors for a few of the band's penalties at a time.

        NaN marks a row that needs a refit.
        """
        y = self.design.targets
        basis = band.whitening.basis
        typical = np.abs(y).mean(axis=1)[:, None]
        squares = basis**2
        for piece in band.pieces(penalties_at_once(y.size)):
            duals = piece.combined(basis)
            diagonal = (squares @ piece.filters)[:, None, :]
            # A row that alone holds a huge value has a dual too small to survive the others' noise.
            sizes = np.abs(duals)
            is_lost = sizes < LEAST_SHARE * sizes.max(axis=0) - typical * diagonal
            if not band.whitening.is_own_image:
                # In directions that X does not span, the penalty acts alone.
                rest = self._basis.rest
                penalty = self.design.scaled(penalties[piece.chosen])
                shares = (rest**2).sum(axis=1)
                is_stray = shares > STRAY_SHARE
                duals[is_stray] = (
                    duals[is_stray] * penalty + (rest[is_stray] @ (y @ rest).T)[:, :, None]
                )
                diagonal[is_stray] = diagonal[is_stray] * penalty + shares[is_stray, None, None]
                is_lost[is_stray] = False
            duals[is_lost] = np.nan
            duals /= np.where(
                diagonal > 0, diagonal * self.design.sample.roots[:, None, None], np.nan
            )
            yield piece.chosen, duals

    def pruned_scores(self, per_target: bool) -> Floats | None:
        """Return the last spectrum's `contending_scores`, if that is quicker and exact."""
        is_even = self.design.sample.weights.max() <= 0.5
        if not (self._accurate and is_even and len(self.y_mean) >= cost.FEWEST_PRUNED_TARGETS):
            return None
        band, squares, penalty = self._accurate
        scores = contending_scores(band, 1 / (squares + penalty), per_target)
        return scores[:, np.argsort(band.chosen)]

    @cached_property
    def _noise(self) -> Floats:
        """Each column's noise, with its rounding unless some may have been computed from others."""
        if self._first_trust > Trust.DIGITS:
            return self._least_noise
        design = self.design
        to_stored = design.size / design.data.x_unit
        may_depend, errors = design.data.precision().rounding(
            design.magnitudes * to_stored, design.norms * to_stored
        )
        if not may_depend[design.norms > 0].all():
            return self._least_noise
        return self._least_noise + errors / to_stored

    def _is_above_noise(self, square: float) -> bool:
        most = (self._least_noise + MOST_ROUNDING * self.design.norms)[self._others]
        return bool(square > most @ most or square > np.sum(self._noise[self._others] ** 2))

    @cached_property
    def _products(self) -> Floats:
        """K without the large columns. Centring's null space, where y has no part, is filled."""
        return self.design.row_products(self._others, self._filling)

    @cached_property
    def _eigen(self) -> tuple[Floats, Floats]:
        return decompositions.eigh(self._products)

    def _cholesky(self, penalty: float) -> factors.ScaledCholesky | None:
        if self.orthogonal:
            return None
        # Refinement does not reach the part of the dual that the large columns decide.
        least_rcond = factors.TRUSTED_RCOND if self._large else factors.REFINABLE_RCOND
        return self._clear_factor(self._products, penalty, least_rcond)

    def _clear_factor(
        self, products: Floats, penalty: float, least_rcond: float
    ) -> factors.ScaledCholesky | None:
        factor = factors.cholesky(products, least_rcond, penalty)
        if factor is None:
            return None
        # Scaling the diagonal to one would hide a row that is nothing but rounding noise.
        smallest = factor.rcond * (products.diagonal().min() + penalty)
        is_visible = smallest > rank_revealing.EPSILON * self._filling
        return factor if is_visible and self._is_above_noise(smallest) else None

    def _with_large_columns(self, factor: factors.ScaledCholesky) -> Inverse | None:
        return woodbury(factor, self._large.columns) if self._large else factor

    @cached_property
    def _cut(self) -> TieredCut:
        """The cut in the rank. All columns share one trust, since a tier is reduced as a whole."""

        def cut_at(trust: Indices) -> TieredCut:
            level = Trust(trust[0])
            noise = self._noise if level == Trust.DIGITS else self._column_noise.of(level)
            return cut_in_tiers(self.design, noise)

        def find_signal(cut: TieredCut) -> Flags:
            if self.is_y_fitted:
                return np.array([False])
            return np.array([drops_signal(self.design, cut, self._least_noise)])

        return confirmed_cut(np.array([self._first_trust]), cut_at, find_signal)

    @property
    def _basis(self) -> rank_revealing.RankRevealingBasis:
        return self._cut.basis

    def _reduced_rows(self) -> Floats:
        return self._basis.steps * self.design.size

    def _whiten_orthogonally(self, penalty: float) -> Whitening:
        span, steps, _ = self._basis
        whitener, image = rank_revealing.penalised_qr(steps.T, penalty)
        basis = tiled.product(span, whitener)
        return Whitening(basis, image, tiled.product(self.design.targets, basis).T)

    def _expand(self, reduced: Floats) -> Floats:
        return expand(self.design, self._cut.tiers, reduced)

    def _spectrum(self, penalties: Floats, chosen: Indices) -> Spectrum:
        penalties = self.design.scaled(penalties)
        is_few = len(penalties) <= FEW_PENALTIES
        extra = penalties - penalties[0]
        if (is_few or self._large) and (inverse := self._trusted_inverse(penalties[0])):
            served = slice(1 if is_few else None)
            return spectrum(self._centred(inverse.whitener()), chosen[served], extra[served])
        if not self._large and (band := self._eigen_spectrum(penalties, chosen)):
            return band
        self.method = "svd"
        return spectrum(self._whiten_orthogonally(penalties[0]), chosen, extra)

    def spectra(self, penalties: Floats) -> Iterator[Spectrum]:
        for band in super().spectra(penalties):
            if len(band.chosen) < len(penalties):
                self._accurate = None
            yield band

    def _eigen_spectrum(self, penalties: Floats, chosen: Indices) -> Spectrum | None:
        squares, vectors = self._eigen
        smallest = squares[0] + penalties[0]
        if smallest <= factors.TRUSTED_RCOND * squares[-1] or not self._is_above_noise(smallest):
            return None
        del self._eigen  # This band serves every penalty that is left.
        shifted = squares[:, None] + penalties
        whitening = self._centred(np.divide(vectors, np.sqrt(shifted[:, 0]), out=vectors))
        band = Spectrum(chosen, whitening, shifted[:, :1] / shifted)
        if smallest > ACCURATE_RCOND * squares[-1]:
            self._accurate = AccurateSpectrum(band, squares, penalties[0])
        return band

    def _trusted_inverse(self, penalty: float) -> Inverse | None:
        """Return an inverse if it needs no refinement, even where the rows differ in size."""
        factor = self._cholesky(penalty)
        if factor is None:
            return None
        rcond = factor.rcond * (factor.scale.min() / factor.scale.max()) ** 2
        return self._with_large_columns(factor) if rcond > factors.TRUSTED_RCOND else None

    def _centred(self, whitener: Floats) -> Whitening:
        self.method = "cholesky"
        basis = self.design.centre(whitener.T).T
        return Whitening(basis, basis, tiled.product(self.design.targets, basis).T)

    def _coefs(self, spectrum: Spectrum, penalties: Floats) -> Floats:
        reduced = spectrum.combined(spectrum.whitening.image).T
        n_penalties, n_targets, width = reduced.shape
        is_orthogonal = not spectrum.whitening.is_own_image
        to_coefs = self._expand if is_orthogonal else self.design.correlate
        coefs = to_coefs(reduced.reshape(n_penalties * n_targets, width))
        coefs = coefs.reshape(n_penalties, n_targets, -1)
        if (large := self._large) and not is_orthogonal:
            y = self.design.targets
            penalties = self.design.scaled(penalties)
            for coef, duals, penalty in zip(coefs, reduced, penalties, strict=True):
                coef[:, large.features] = large.coefs(y, duals, self._products, penalty)
        return np.divide(coefs, self.design.size, out=coefs)

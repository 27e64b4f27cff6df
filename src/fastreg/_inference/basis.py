"""An orthonormal basis for the columns, less each one that depends on earlier ones.

Derivatives in that basis are well conditioned, however collinear the columns are.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastreg._design.centred import CentredOperator, CentredRows
from fastreg._design.flat import flattened
from fastreg._design.moments import MomentSummary, measure, rescaled
from fastreg._inference.columns import ScaledColumns, Scales
from fastreg._inference.problem import FittedProblem
from fastreg._linalg import blas, tiled
from fastreg._linalg.factors import TRUSTED_RCOND, cholesky
from fastreg._linalg.rank_revealing import rounding_noise
from fastreg._native.threads import blocks
from fastreg._ridge.dependence import LEAST_PIVOT, confirmed_root
from fastreg._types import Floats, Indices

BLOCK_COLUMNS = 64
SAMPLED_ROWS_PER_COLUMN = 50
FEWEST_SAMPLED = 5000
LEAST_SHARE = 0.01  # A sample that shows less of a column's variance has missed its rare values.
CLEAR_PIVOT = 1e-2  # A column of norm one that adds this much to the span is surely independent.
# In a factor of cross-products, a dependent column adds no more than this to the span.
PRODUCTS_NOISE = 1e-8
# Past this inflation of a variance, cross-products are taken of the basis, and not of the columns.
MOST_INFLATION = 1e5
# A fit that has terms this many times its y relies on the last digits of their columns.
CANCELLING = 1e3


class Basis(NamedTuple):
    """The basis is `columns[:, kept] @ whitener`, with the constant after it if there is one."""

    kept: Indices
    triangle: Floats  # The kept columns are the basis times this.
    whitener: Floats
    aliased: Indices
    mixes: Floats  # The aliased columns are the kept ones times this.
    has_constant: bool

    @classmethod
    def of_products(cls, products: Floats, order: Indices, has_constant: bool) -> "Basis | None":
        """Take the columns in this order, if their cross-products are well conditioned."""
        products = products[np.ix_(order, order)]
        factor = cholesky(products, TRUSTED_RCOND)
        if factor is None or not (products.diagonal() > LEAST_SHARE).all():
            return None
        triangle = np.triu(factor.upper) * factor.scale
        no_mixes = np.empty((len(order), 0))
        return cls(order, triangle, tiled.inverse(triangle), order[:0], no_mixes, has_constant)

    @classmethod
    def of_root(cls, root: Floats, order: Indices, noise: Floats, has_constant: bool) -> "Basis":
        """Take the columns in this order, given rows that have their cross-products.

        This is Gram-Schmidt in blocks, with each projection done twice.
        """
        span = np.zeros((min(len(root), len(order)), len(root)))
        steps = np.zeros((len(span), len(order)))
        places: list[int] = []
        for at in blocks(slice(0, len(order)), BLOCK_COLUMNS):
            block = root[:, order[at]]
            first = len(places)
            steps[:first, at] = _project_out(span[:first], block)
            for place, column in enumerate(block.T, start=at.start):
                rank = len(places)
                steps[first:rank, place] = _project_out(span[first:rank], column[:, None])[:, 0]
                pivot = float(np.linalg.norm(column))
                doubt = noise[order[place]]
                if doubt < pivot < CLEAR_PIVOT and rank:  # A mix inherits its parts' noise.
                    mix = linalg.solve_triangular(steps[:rank, places], steps[:rank, place])
                    doubt = np.hypot(doubt, np.linalg.norm(mix * noise[order[places]]))
                if pivot > doubt and rank < len(span):
                    span[rank] = column / pivot
                    steps[rank, place] = pivot
                    places.append(place)
        triangle = steps[: len(places), places]
        whitener = tiled.inverse(triangle)
        mixes = tiled.product(whitener, np.delete(steps[: len(places)], places, axis=1))
        return cls(order[places], triangle, whitener, np.delete(order, places), mixes, has_constant)

    @property
    def size(self) -> int:
        return len(self.kept) + int(self.has_constant)

    def folded(self, coefs: Floats) -> Floats:
        """Return coefficients that predict the same, and are zero for the aliased columns."""
        coefs = coefs.copy()
        coefs[:, self.kept] += coefs[:, self.aliased] @ self.mixes.T
        coefs[:, self.aliased] = 0.0
        return coefs

    def from_columns(self, products: Floats) -> Floats:
        """Turn rows of products with the scaled columns into products with the basis."""
        whitened = tiled.product(products[:, self.kept], self.whitener)
        return np.hstack([whitened, products[:, -1:]]) if self.has_constant else whitened

    def to_columns(self, coefs: Floats, n_features: int) -> Floats:
        """Turn rows of coefficients of the basis into those of the scaled columns."""
        out = np.zeros((len(coefs), n_features + 1))
        out[:, self.kept] = tiled.product(coefs[:, : len(self.kept)], self.whitener.T)
        if self.has_constant:
            out[:, -1] = coefs[:, -1]
        return out

    def gram(self, columns: ScaledColumns, weights: Floats) -> Floats:
        """Return the mean cross-products of the basis, under these weights."""
        if not self.kept.size or np.linalg.norm(self.whitener, axis=1).max() ** 2 < MOST_INFLATION:
            return self.from_columns(self.from_columns(columns.gram(weights)).T)
        weights = weights * columns.sample.weights
        products = np.zeros((self.size, self.size))
        for at in blocks(slice(0, len(weights)), 4 * tiled.SLAB_ROWS):
            block = self.from_columns(columns.block(at, np.ones(at.stop - at.start)))
            products += tiled.product(block.T * weights[at], block)
        return products

    def narrowed(self, information: Floats, n_features: int, size: float) -> "Basis":
        """Leave out too the columns to which this information, of about this size, is blind."""
        k = len(self.kept)
        upper = information[:k, :k] / size
        if not (k and upper.diagonal().max() > LEAST_PIVOT):
            upper = upper[:0]
            pivots: Indices = np.arange(k)
        else:
            pivots, rank = blas.pivoted_cholesky(upper, LEAST_PIVOT)
            upper = np.triu(upper[:rank])
        root = np.zeros((len(upper), n_features))
        root[:, self.kept] = upper[:, pivots.argsort()] @ self.triangle
        noise = np.full(n_features, PRODUCTS_NOISE)
        return Basis.of_root(root, self.kept, noise, self.has_constant)


class Factored(NamedTuple):
    n_samples: int
    scales: Scales
    basis: Basis
    # The mean products of the first target with the basis, without its constant.
    # A basis from a sample of the rows has none.
    target_products: Floats


def factor_columns(problem: FittedProblem) -> Factored:
    """Find the basis from the moments, and from a factor of the rows if those are too inexact."""
    source = problem.source
    centred = problem.model.fit_intercept
    moments = flattened(source.moments(with_factor=source.rows is None))
    scales = Scales.of_moments(moments, centred)
    p = moments.n_features
    factors = np.append(scales.factors, np.ones(source.schema.n_targets)) * moments.unit
    order = _order_of_columns(problem, scales)
    second = moments.second_moments(centred)
    products = rescaled(second, factors)

    def from_products(basis: Basis) -> Factored:
        return Factored(moments.n_samples, scales, basis, products[p, basis.kept] @ basis.whitener)

    basis = Basis.of_products(products, order, problem.has_intercept)
    if basis is not None:
        return from_products(basis)
    if source.rows is not None:
        root = confirmed_root(products[:p, :p], CentredOperator(source.rows, centred))
        if root is not None:
            noise = np.full(p, PRODUCTS_NOISE)
            basis = Basis.of_root(root, order, noise, problem.has_intercept)
            if cholesky(products[np.ix_(basis.kept, basis.kept)], TRUSTED_RCOND):
                return from_products(basis)
    moments = flattened(source.moments(with_factor=True))
    root = moments.root(centred) * factors
    basis = Basis.of_root(root, order, _noise_of(problem, moments, scales), problem.has_intercept)
    span = np.linalg.qr(root[:, basis.kept])
    along = root[:, p] @ span.Q * np.sign(span.R.diagonal())
    return Factored(moments.n_samples, scales, basis, along)


def factor_few_rows(problem: FittedProblem) -> Factored | None:
    """A sample of tall data gives a basis that is orthonormal enough for a further product."""
    data = problem.source.rows
    if data is None:
        return None
    few = data.thinned(max(SAMPLED_ROWS_PER_COLUMN * data.schema.n_features, FEWEST_SAMPLED))
    if few is data:
        return None
    centred = problem.model.fit_intercept
    scales = Scales.of_rows(CentredRows(data, centred))
    moments = measure(few)
    factors = np.append(scales.factors, np.ones(data.schema.n_targets)) * moments.unit
    products = rescaled(moments.second_moments(centred), factors)
    basis = Basis.of_products(products, _order_of_columns(problem, scales), problem.has_intercept)
    return None if basis is None else Factored(len(data.sample.rows), scales, basis, np.empty(0))


def _order_of_columns(problem: FittedProblem, scales: Scales) -> Indices:
    """Put each category's reference after its other levels, so that it is the one to be aliased."""
    order = np.arange(problem.source.schema.n_features)
    for levels in problem.with_levels(scales.factors > 0).categories:
        order[np.sort(levels)] = np.roll(levels, -1)
    is_used = ~problem.is_excluded & (scales.factors > 0)
    return order[is_used[order]]


def _noise_of(problem: FittedProblem, moments: MomentSummary, scales: Scales) -> Floats:
    """Return the error of each scaled column.

    That includes the rounding that its digits suggest, unless the fit made use of those digits.
    """
    p = moments.n_features
    factors = scales.factors * moments.unit[:p]
    spreads = np.sqrt(moments.covariance.diagonal()[:p])
    magnitudes = np.hypot(moments.mean[:p], spreads)
    terms = np.abs(scales.to_columns(problem.coef, problem.intercept)[:, :-1])
    size = scales.y_spread if problem.model.loss.ratio_name is None else 1.0
    if terms.max() > CANCELLING * size:
        return rounding_noise(np.ones(p), magnitudes * factors, np.dtype(float))
    noise = rounding_noise(np.ones(p), magnitudes * factors, moments.schema.dtype)
    if moments.precision is None:
        return noise
    return noise + moments.precision.rounding(magnitudes, spreads)[1] * factors


def _project_out(span: Floats, columns: Floats) -> Floats:
    """Take the span's part off the columns, and return its coefficients."""
    total = np.zeros((len(span), columns.shape[1]))
    for _ in range(2):
        along = tiled.product(span, columns)
        columns -= tiled.product(span.T, along)
        total += along
    return total

"""X and y, centred and weighted without a copy of X."""

from collections.abc import Callable
from functools import cached_property
from math import frexp, ldexp
from typing import TypeVar

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.flat import flat_in_rows
from fastreg._design.scaling import Scaling
from fastreg._design.storage import in_place
from fastreg._design.targets import weigh
from fastreg._linalg import tiled
from fastreg._native.threads import parallel_map
from fastreg._types import Floats, Indices

# From this many vectors, BLAS on a centred copy of each block of columns beats a scan.
MANY_VECTORS = 48

LARGEST_PENALTY = np.finfo(float).max / 4  # This leaves room to add to a penalty without overflow.

Penalties = TypeVar("Penalties", float, Floats)


class CentredRows:
    """The columns' means and scales from one pass over X, and y centred and weighted.

    Unless `centred`, the means are zero.
    """

    x: Scaling
    # This is y, centred and weighted, with a row for each target. Indicators of classes have none.
    targets: Floats

    def __init__(self, data: Dataset, centred: bool, penalty: float = 0.0) -> None:
        """`penalty` is the least that an L2 term will put on the user's coefficients."""
        self.data = data
        self.storage = data.storage
        self.sample = data.sample
        self.centred = centred
        first_deviations = self._measure_targets()
        first_target = first_deviations / (sum(self.y_squares.tolist()) ** 0.5 or 1.0)
        self.sums = sums = data.storage.column_sums(data.sample, first_target)
        data.require_finite(sums.second)
        means = sums.shift + sums.first
        variances = sums.second - sums.first**2
        self.is_flat = flat_in_rows(data, means, variances, penalty)
        variances[self.is_flat] = 0.0
        self.x = Scaling(data.x_unit, means, variances, centred)
        self.shift = sums.shift if centred else self.x.mean

    def _measure_targets(self) -> Floats:
        """Set `y_mean` and `y_squares`, and return the first target less its mean."""
        data = self.data
        if data.has_indicators:
            classes = data.targets.argmax(axis=1)[self.sample.rows]
            shares = np.bincount(classes, self.sample.weights, data.targets.shape[1])
            self.y_mean = shares if self.centred else np.zeros(len(shares))
            self.y_squares = shares * (1 - self.y_mean).clip(0)
            return (classes == 0) - self.y_mean[0]
        self.y_mean, deviations = data.centred_targets()
        sample = self.sample
        self.y_squares, first = weigh(
            deviations, self.y_mean, sample.weights, sample.roots, self.centred
        )
        self.targets = deviations
        if not self.centred:
            self.y_mean = np.zeros(len(self.y_mean))
        return first


class CentredOperator(CentredRows):
    """A = (X - x_mean) * sample.roots[:, None] / size. Vectors are the rows of 2-D arrays.

    `size` is a power of two in the middle of the columns' spreads, which keeps products of A within
    range.
    """

    def __init__(self, data: Dataset, centred: bool, penalty: float = 0.0) -> None:
        super().__init__(data, centred, penalty)
        self.least_penalty = penalty
        self.x_mean = self.x.mean * data.x_unit
        spread = np.where(self.x.factors > 0, self.x.scale, 0.0)
        sizes = np.maximum(spread * data.x_unit, np.sqrt(penalty))
        largest = float(sizes.max()) or 1.0
        least = float(sizes.min()) or float(sizes.min(where=sizes > 0, initial=largest))
        self.size = ldexp(1.0, (frexp(least)[1] + frexp(largest)[1]) // 2)
        # These take the stored columns to those of A. A column that does not vary has zero.
        self.factors = np.where(spread > 0, data.x_unit / self.size, 0.0)
        self._spreads = spread
        self.norms = spread * self.factors  # These are the norms of the columns of A.

    @property
    def magnitudes(self) -> Floats:
        """The norms of the columns before centring."""
        return np.hypot(self.norms, np.where(self.norms > 0, self.x_mean, 0.0) / self.size)

    @cached_property
    def _multiply(self) -> Callable[[Floats], Floats]:
        return in_place.multiplier(self.storage, self.sample, self.shift, self._spreads)

    def scaled(self, penalty: Penalties) -> Penalties:
        """Convert a penalty on the coefficients of X to the equal one on those of A."""
        with np.errstate(over="ignore"):
            return np.minimum(penalty / self.size / self.size, LARGEST_PENALTY)

    def centre(self, vectors: Floats) -> Floats:
        """Take out the part that an intercept would fit."""
        if not self.centred:
            return vectors
        roots = self.sample.roots
        return tiled.plus_product(vectors, -(vectors @ roots)[:, None], roots[None])

    def apply(self, coefs: Floats) -> Floats:
        """Return coefs @ A.T."""
        return self.centre(self._multiply(coefs * self.factors) * self.sample.roots)

    def correlate(self, vectors: Floats) -> Floats:
        """Return vectors @ A."""
        if len(vectors) >= MANY_VECTORS and not self.storage.is_sparse and self._is_wide:
            return self._correlate_many(self.centre(vectors))
        weighted = self.sample.spread(self.centre(vectors) * self.sample.roots)
        return self.storage.scan(weighted, self.shift) * self.factors

    @property
    def _is_wide(self) -> bool:
        return len(self.sample.rows) <= len(self.norms)

    def _correlate_many(self, vectors: Floats) -> Floats:
        out = np.empty((len(vectors), len(self.norms)))
        features = np.arange(len(self.norms))

        def multiply(at: slice) -> None:
            block = self.storage.shifted_columns(self.sample, features[at], self.shift)
            block *= self.factors[at]
            out[:, at] = tiled.product(vectors, block)

        parallel_map(multiply, tiled.strips(len(features)))
        return out

    def columns(self, features: Indices) -> Floats:
        """Return A[:, features].T, for features in increasing order."""
        shifted = self.storage.shifted_columns(self.sample, features, self.shift)
        return self.centre((shifted * self.factors[features]).T)

    def row_products(
        self, features: Indices, filling: float = 0.0, in_float32: bool = False
    ) -> Floats:
        """Return A[:, features] @ A[:, features].T.

        Centring gives that matrix an eigenvalue of zero, which is replaced by `filling`.
        """
        if in_float32:  # Shift by the exact mean, as float32 has no digits to spare.
            arguments = self.sample, features, self.x.mean, self.factors
            products = self.storage.dense_row_products(*arguments, np.float32)
        else:
            products = self.storage.row_products(self.sample, features, self.shift, self.factors)
        if self.centred:
            roots = self.sample.roots
            along = products @ roots
            along -= roots * ((along @ roots + filling) / 2)
            left = np.column_stack([along, roots])
            right = np.vstack([roots, along])
            tiled.plus_product(products, -left, right, out=products)
        return products

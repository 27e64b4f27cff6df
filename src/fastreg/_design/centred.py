"""X and y, centred and weighted without a copy of X."""

from collections.abc import Callable
from functools import cached_property
from typing import TypeVar

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.flat import flat_in_rows
from fastreg._design.scaling import Scaling
from fastreg._design.storage import in_place
from fastreg._design.storage.storage import RoundTrip
from fastreg._linalg import tiled
from fastreg._native.threads import parallel_map
from fastreg._types import Floats, Indices

# From this many vectors, BLAS on a centred copy of each block of columns beats a scan.
MANY_VECTORS = 48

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
        if self.centred:  # Centre a second time, because a large mean is rounded coarsely.
            deviations -= data.sample.weights @ deviations
        else:
            deviations = deviations + self.y_mean
            self.y_mean = 0 * self.y_mean
        self.targets = np.multiply(deviations.T, data.sample.roots, order="C")
        self.y_squares = np.einsum("ij,ij->i", self.targets, self.targets)
        return deviations[:, 0]


class CentredOperator(CentredRows):
    """A = (X - x_mean) * sample.roots[:, None] / size. Vectors are the rows of 2-D arrays.

    `size` is a power of two in the middle of the columns' spreads, which keeps products of A within
    range.
    """

    def __init__(self, data: Dataset, centred: bool, penalty: float = 0.0) -> None:
        super().__init__(data, centred, penalty)
        self.least_penalty = penalty
        self.x_mean = self.x.mean * data.x_unit
        spread = self.x.scale * (self.x.factors > 0)
        sizes = np.maximum(spread * data.x_unit, np.sqrt(penalty))
        ends = [sizes[sizes > 0].min(), sizes.max()] if sizes.any() else [1.0, 1.0]
        self.size = float(np.ldexp(1.0, np.frexp(ends)[1].sum() // 2))
        self._factors = np.where(spread > 0, data.x_unit / self.size, 0.0)
        self._spreads = spread
        self.norms = spread * self._factors  # These are the norms of the columns of A.

    @property
    def magnitudes(self) -> Floats:
        """The norms of the columns before centring."""
        return np.hypot(self.norms, np.where(self.norms > 0, self.x_mean, 0.0) / self.size)

    @cached_property
    def _multiply(self) -> Callable[[Floats], Floats]:
        return in_place.multiplier(self.storage, self.sample, self.shift, self._spreads)

    @cached_property
    def _round_trip(self) -> RoundTrip:
        return self.storage.round_trip(self.sample, self.shift)

    def scaled(self, penalty: Penalties) -> Penalties:
        """Convert a penalty on the coefficients of X to the equal one on those of A."""
        with np.errstate(over="ignore"):
            return np.minimum(penalty / self.size / self.size, np.finfo(float).max / 4)

    def centre(self, vectors: Floats) -> Floats:
        """Take out the part that an intercept would fit."""
        if not self.centred:
            return vectors
        roots = self.sample.roots
        return tiled.plus_product(vectors, -(vectors @ roots)[:, None], roots[None])

    def apply(self, coefs: Floats) -> Floats:
        """Return coefs @ A.T."""
        return self.centre(self._multiply(coefs * self._factors) * self.sample.roots)

    def correlate(self, vectors: Floats) -> Floats:
        """Return vectors @ A."""
        if len(vectors) >= MANY_VECTORS and not self.storage.is_sparse and self._is_wide:
            return self._correlate_many(self.centre(vectors))
        weighted = self.sample.spread(self.centre(vectors) * self.sample.roots)
        return self.storage.scan(weighted, self.shift) * self._factors

    @property
    def _is_wide(self) -> bool:
        return len(self.sample.rows) <= len(self.norms)

    def _correlate_many(self, vectors: Floats) -> Floats:
        out = np.empty((len(vectors), len(self.norms)))
        features = np.arange(len(self.norms))

        def multiply(at: slice) -> None:
            block = self.storage.shifted_columns(self.sample, features[at], self.shift)
            block *= self._factors[at]
            out[:, at] = tiled.product(vectors, block)

        parallel_map(multiply, tiled.strips(len(features)))
        return out

    def round_trip(self, coef: Floats) -> tuple[Floats, Floats]:
        """Return A @ coef and A.T @ A @ coef, for one vector."""
        image, back = self._round_trip(coef * self._factors)
        if self.centred:
            mean = self.sample.weights @ image
            image -= mean
            back -= mean * self.sums.first  # The shift is only near the mean, and leaves this much.
        image *= self.sample.roots
        back *= self._factors
        return image, back

    def columns(self, features: Indices) -> Floats:
        """Return A[:, features].T, for features in increasing order."""
        shifted = self.storage.shifted_columns(self.sample, features, self.shift)
        return self.centre((shifted * self._factors[features]).T)

    def row_products(
        self, features: Indices, filling: float = 0.0, in_float32: bool = False
    ) -> Floats:
        """Return A[:, features] @ A[:, features].T.

        Centring gives that matrix an eigenvalue of zero, which is replaced by `filling`.
        """
        if in_float32:  # Shift by the exact mean, as float32 has no digits to spare.
            arguments = self.sample, features, self.x.mean, self._factors
            products = self.storage.dense_row_products(*arguments, np.float32)
        else:
            products = self.storage.row_products(self.sample, features, self.shift, self._factors)
        if self.centred:
            roots = self.sample.roots
            along = products @ roots
            along -= roots * ((along @ roots + filling) / 2)
            left = np.column_stack([along, roots])
            right = np.vstack([roots, along])
            tiled.plus_product(products, -left, right, out=products)
        return products

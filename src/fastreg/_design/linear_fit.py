"""A fitted linear model, and its rounding to the dtype of X."""

from dataclasses import dataclass

import numpy as np

from fastreg._design.precision import FLOAT32_EPSILON
from fastreg._linalg import tiled
from fastreg._types import Floats, SingleOrDouble

# float32 is kept while rounding moves predictions by less than this share of the spread of y.
FLOAT32_LOSS = 1e-3
OVERFLOW = (
    "The fit has non-finite parameter values, because y is too large for the units of X. "
    "Rescale one of them."
)


@dataclass(frozen=True)
class LinearFit:
    """Predicts `(X - x_mean) @ coef.T + y_mean`. Everything is float64, in the user's units."""

    coef: Floats  # (n_targets, n_features)
    x_mean: Floats  # Both means are zero without an intercept.
    y_mean: Floats  # With another loss than the squared one, each solution has its own.
    x_spread: Floats  # Each column's root mean square about its mean.
    y_spread: float

    def rounded(self, dtype: np.dtype) -> tuple[Floats, Floats]:
        """Return the coefficients and intercepts in `dtype`, unless that would spoil the fit."""
        # Counting is quicker than all().
        if np.count_nonzero(np.isfinite(self.coef)) < self.coef.size:
            raise ValueError(OVERFLOW)
        coef = self.rounded_coef(dtype)
        if coef.dtype == np.float64:
            return coef, self.y_mean - coef @ self.x_mean
        at_mean = np.einsum("...j,j", coef, self.x_mean)  # `@` would copy coef to float64
        return coef, self._narrowed(self.y_mean - at_mean, 1.0)

    def rounded_coef(self, dtype: np.dtype) -> Floats:
        if dtype == np.float64 or self._has_large_terms():
            return self.coef
        return self._narrowed(self.coef, self.x_spread)

    def _has_large_terms(self) -> bool:
        """Whether a float32 product `X @ coef` would lose the fit, as it does for a timestamp."""
        largest = max(self.coef.max(initial=0.0), -self.coef.min(initial=0.0))
        harmless = FLOAT32_LOSS * self.y_spread / FLOAT32_EPSILON
        with np.errstate(over="ignore"):
            if largest * np.abs(self.x_mean).sum() <= harmless:  # this bound needs no copy of coef
                return False
            return bool((np.abs(self.coef) @ np.abs(self.x_mean)).max() > harmless)

    def _narrowed(self, values: Floats, effect: Floats | float) -> Floats:
        narrow: SingleOrDouble = np.empty(values.shape, np.float32)

        def is_faithful(at: slice) -> bool:
            with np.errstate(over="ignore", invalid="ignore"):
                narrow[at] = values[at]
                loss = np.max(np.abs(narrow[at] - values[at]) * effect, initial=0.0)
            return bool(loss <= FLOAT32_LOSS * self.y_spread)

        # Check a few rows at a time, or many targets would take three times their memory.
        return narrow if all(tiled.by_rows(is_faithful, len(values), values[0].size)) else values

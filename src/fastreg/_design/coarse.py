"""Coarse scans, which read a 16-bit copy of Z in place of X, and bound their own errors.

Outside the working set a gradient only has to be shown to stay under its threshold. Most are far
under it, so a few digits will do.
"""

from collections.abc import Sequence
from threading import Lock
from typing import NamedTuple, Protocol

import numpy as np

from fastreg._design.sample import Sample
from fastreg._design.scaling import Scaling
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.fixed_point import FixedPointMatrix
from fastreg._design.storage.storage import Storage
from fastreg._native import cost
from fastreg._types import Floats

# The errors grow with the rows, and the thresholds shrink. Past this many, they come too close.
MOST_ROWS = 10_000
FEWEST_COLUMNS = 500  # Fewer columns cannot be shared among threads.
LEAST_WEIGHT = 1e-20  # A lighter row may hold values beyond the range of float32.


class Scan(NamedTuple):
    gradients: Floats  # This is R'Z, with a row for each residual.
    errors: Floats  # No gradient in a row is further than this from the true one.


class ScannedRows(Protocol):
    """A design on some of the rows."""

    sample: Sample
    x: Scaling

    def gradient_from_scan(self, products: Floats, residuals: Floats) -> Floats: ...


class CoarseScanner:
    """Scans for the design of all the rows, and for those of its folds.

    The copy is made for the first scan.
    """

    def __init__(self, storage: DenseStorage, x: Scaling) -> None:
        self._storage = storage
        self._x = x
        self._lock = Lock()
        self._copy: FixedPointMatrix | None = None

    @classmethod
    def if_useful(cls, storage: Storage, sample: Sample, x: Scaling) -> "CoarseScanner | None":
        n_rows, n_columns = storage.shape
        has_shape = n_rows <= MOST_ROWS and n_columns >= FEWEST_COLUMNS
        has_size = cost.FEWEST_COARSE <= n_rows * n_columns <= cost.MOST_COARSE
        if not (has_shape and has_size and isinstance(storage, DenseStorage)):
            return None
        if sample.spread(sample.weights).min() < LEAST_WEIGHT:
            return None
        return cls(storage, x)

    def scan(self, designs: Sequence[ScannedRows], residuals: Sequence[Floats]) -> list[Scan]:
        x = self._x
        with self._lock:
            if self._copy is None:
                self._copy = FixedPointMatrix(self._storage.array, x.mean, x.factors)
        stacked = [
            design.sample.spread(rows * design.sample.roots)
            for design, rows in zip(designs, residuals, strict=True)
        ]
        products, errors = self._copy.scan(np.concatenate(stacked))
        scans = []
        start = 0
        for design, rows in zip(designs, residuals, strict=True):
            own = slice(start, start + len(rows))
            start = own.stop
            products[own] *= x.scale
            gradients = design.gradient_from_scan(products[own], rows)
            scans.append(Scan(gradients, errors[own] * self._largest_growth(design)))
        return scans

    def _largest_growth(self, design: ScannedRows) -> float:
        """Return the most by which this design scales up a column of the copy."""
        factors = design.x.factors
        if factors[self._x.factors == 0].any():  # The copy has lost a column that the design uses.
            return np.inf
        return float((factors * self._x.scale).max())

"""The squared errors of some solutions on some test rows."""

from typing import NamedTuple

from fastreg._types import Floats


class SquaredErrors(NamedTuple):
    """Weighted means over some test rows, for a y that was divided by `y_unit`."""

    errors: Floats  # (n_targets, n_solutions)
    variances: Floats  # The variance of each target.
    n_rows: int
    y_unit: float

    def for_target(self, target: int) -> "SquaredErrors":
        return self._replace(errors=self.errors[[target]], variances=self.variances[[target]])

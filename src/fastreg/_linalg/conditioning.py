"""Recognises the problems on which cross-products lose the answer."""

import numpy as np

from fastreg._linalg.factors import cholesky
from fastreg._types import Floats

LEAST_RCOND = 1e-9  # Cross-products this well conditioned give the objective to rounding level.
DEPENDENT = 1e-11  # A singular value this small is rounding, and its direction is left alone.


def is_nearly_singular(gram: Floats) -> bool:
    return cholesky(gram, LEAST_RCOND) is None


def is_barely_spanning(columns: Floats) -> bool:
    """Whether some direction is weak but real. Exact dependence, as of dummies, does no harm."""
    values = np.linalg.svd(columns, compute_uv=False)
    return bool(((values > DEPENDENT) & (values**2 < len(values) * LEAST_RCOND)).any())

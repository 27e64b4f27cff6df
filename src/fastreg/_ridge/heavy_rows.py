"""Non-negative fits on many columns, where a few rows outweigh all the others.

A heavy row is how a constraint, such as a sum of one, is put into least squares. Gradient methods
stall on it, with a gradient that looks like rounding. Lawson and Hanson's method does not, and here
it runs on a growing working set, so that only the columns near the support are made dense.
"""

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._native import cost
from fastreg._ridge.active_sets import GRADIENT_NOISE, LawsonHanson
from fastreg._types import Floats

# Beside a row of this many times the ordinary length, gradient methods lose five digits.
HEAVY = 300.0
# This quantile of the rows' lengths is ordinary, so a quarter of them may be heavy.
ORDINARY_QUANTILE = 0.75
N_PROBES = 4  # The rows' lengths are estimated from this many random mixes of the columns.
FEWEST_ADDED = 50  # At least this many columns join the working set in a round.
MOST_FEATURES = 2500  # With this many features in the working set, a round takes about a minute.
MOST_ROUNDS = 30


def has_heavy_rows(design: CentredOperator) -> bool:
    rng = np.random.default_rng(0)
    roots = design.sample.roots
    mixes = design.apply(rng.standard_normal((N_PROBES, len(design.norms)))) / roots
    if design.centred:  # A heavy row drags the mean with it, but not the median.
        mixes -= np.median(mixes, axis=1, keepdims=True)
    lengths = np.linalg.norm(mixes, axis=0) * roots
    return bool(lengths.max() > HEAVY * np.quantile(lengths, ORDINARY_QUANTILE))


def by_working_sets(design: CentredOperator, y: Floats, penalty: float) -> Floats | None:
    """Return the exact coefficients, or None if the support outgrows the limits."""
    norms = design.norms
    scale = np.where(norms > 0, np.hypot(norms, np.sqrt(penalty)), np.inf)
    most = int(min(MOST_FEATURES, cost.LARGEST_STEP_MATRIX / len(y)))
    coef = np.zeros(len(norms))
    residual = y
    features = np.empty(0, np.intp)
    for _ in range(MOST_ROUNDS):
        slopes = design.correlate(residual[None])[0] / scale
        slopes[features] = 0.0
        n_violators = np.count_nonzero(slopes > GRADIENT_NOISE * np.linalg.norm(residual))
        if not n_violators:
            return coef
        count = min(int(n_violators), max(len(features), FEWEST_ADDED), most - len(features))
        if count <= 0:
            return None
        features = np.union1d(features, np.argsort(-slopes)[:count])
        method = LawsonHanson(design.columns(features).T, norms[features], penalty)
        coef[features], residual = method.solve(y)
    return None

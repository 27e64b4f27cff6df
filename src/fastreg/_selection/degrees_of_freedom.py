"""The degrees of freedom of an elastic-net fit. With S the coefficients that are free to move,

    df = trace(Z_S (Z_S'Z_S + L2)^-1 Z_S'),

which for the lasso is their number. See Tibshirani and Taylor (2012).
"""

import numpy as np

from fastreg._design.design import Design
from fastreg._linalg import conjugate_gradients, tiled
from fastreg._linalg.factors import cholesky
from fastreg._native import cost
from fastreg._path.path import SolvedSegment
from fastreg._path.support_gram import SupportGram
from fastreg._penalty.penalty import are_free
from fastreg._types import Floats, Indices

# This stands in for an L2 term of zero, so that the matrices can be inverted.
LEAST_L2 = 1e-10
# Right where it enters, a feature may have a coefficient of this size, which is only rounding.
ROUNDING = 1e-14
# With this many probes, Hutchinson's estimate of a trace t is within about sqrt(t) / 2.
N_PROBES = 8


def degrees_of_freedom(solved: SolvedSegment, gram: SupportGram) -> Floats:
    """Return the degrees of freedom of each solution, not counting the intercept."""
    problem, segment = solved
    table = problem.scaled_penalty.table[segment.features]
    counts = np.empty(len(segment.alphas))
    for i, (alpha, coef) in enumerate(zip(segment.alphas, segment.coefs, strict=True)):
        is_free = are_free(coef, table) & (np.abs(coef[0]) > ROUNDING)
        features = segment.features[is_free]
        l2_terms = alpha * table[is_free, 1]
        if l2_terms.any():
            order = features.argsort()
            l2_terms = np.maximum(l2_terms[order], LEAST_L2)
            counts[i] = _hat_trace(problem.design, features[order], l2_terms, gram)
        else:
            counts[i] = len(features)
    return counts


def _hat_trace(design: Design, features: Indices, l2_terms: Floats, gram: SupportGram) -> float:
    """Return the trace of the hat matrix on these features.

    With A = Z_S / sqrt(L2), it is the trace of I - (I + M)^-1, for M = A'A or for M = AA'.
    """
    size = len(features)
    n_rows = design.n_samples
    roots = np.sqrt(l2_terms)
    limit = cost.LARGEST_TRACE
    has_fewer_rows = n_rows <= min(size / 2, limit) or n_rows <= limit < size
    columns = None
    if has_fewer_rows and size * n_rows <= 4 * cost.LARGEST_STEP_MATRIX:
        columns = design.columns(features)
    if columns is not None:
        products = tiled.square(columns / roots[:, None])
    elif size <= limit:
        products = gram.of(design, features) / roots / roots[:, None]
    else:
        return _estimated_hat_trace(design, features, l2_terms)
    factor = cholesky(products, 0.0, 1.0)
    assert factor is not None
    inverse_root = factor.whitener()
    return len(products) - float(np.einsum("ij,ij", inverse_root, inverse_root))


def _estimated_hat_trace(design: Design, features: Indices, l2_terms: Floats) -> float:
    """Estimate the trace as Hutchinson (1989) does, with fixed probes so that it repeats."""
    shape = (N_PROBES, len(features))
    scale = 1 / np.sqrt(1 + l2_terms)
    probes = np.random.default_rng(0).choice([-1.0, 1.0], shape) * np.sqrt(l2_terms) * scale

    def multiply(vectors: Floats) -> Floats:
        scaled = vectors * scale
        return (design.times_gram(features, scaled) + l2_terms * scaled) * scale

    solved = conjugate_gradients.solve(multiply, probes, rtol=1e-3, max_iter=200)
    return len(features) - float(np.vdot(solved, probes)) / N_PROBES

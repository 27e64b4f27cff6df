"""Finds a basis in which nearly dependent columns with no penalty are orthonormal.

A quartic in calendar years adds a direction of length 2e-9 to the span of the lower powers. No
gradient shows what a fit could gain along it, so a solver would stop short and certify the result.
Without a penalty only the span matters, and the solver can be given any basis of it.

A Cholesky factor with pivoting splits the columns into strong ones, and weak ones that those nearly
span. The weak ones' residuals come from the columns themselves, by the corrected semi-normal
equations (Björck, 1987), and a QR factor with pivoting makes them orthonormal.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastreg._design.basis import ChangeOfBasis
from fastreg._design.design import Design, MomentDesign, RowDesign
from fastreg._design.rebased import ExactDesign, rebased
from fastreg._design.sparse_moments import SparseMomentDesign
from fastreg._linalg import conjugate_gradients, decompositions, tiled
from fastreg._linalg.rank_revealing import rounding_noise
from fastreg._native import cost
from fastreg._native.threads import blocks, checkpoint
from fastreg._path.support_gram import SupportGram
from fastreg._types import Floats, Indices

# A column is weak if the others leave less than this share of its variance. Above it, a gradient
# within the default tol hides at most a ten-thousandth of the variance of y.
WEAK_VARIANCE = 1e-4
# Tall data is first probed in one row of this many, if that leaves enough rows.
PROBE_STEP = 32
FEWEST_PROBED = 500
MOST_SUSPECTS = 500  # If there are too many columns to factor, this many are examined.
# This many columns may be replaced however long they are. More must fit a limit on memory.
FEWEST_REPLACED = 32
# Each round fits what the last has left. It gains eight digits with a factor, and five without.
FACTORED_ROUNDS = 2
ITERATIVE_ROUNDS = 3
# Conjugate gradients take a few iterations on dummies. A rough fit still gives a basis.
MOST_ITERATIONS = 100
RIDGE = 1e-8  # This ridge keeps those iterations off the exact dependences among dummies.


class StrengthSplit(NamedTuple):
    """Some features of a design. `strong` and `weak` are positions among them."""

    features: Indices
    strong: Indices
    weak: Indices
    upper: Floats | None  # The strong columns' Cholesky factor, unless they are too many.


def well_conditioned(design: Design, features: Indices) -> Design:
    """Return the design, in a basis in which no column of these is weak unless it adds nothing."""
    if not len(features):
        return design
    assert isinstance(design, ExactDesign)
    split = split_by_strength(design, features)
    basis = None if split is None else find_basis(design, split)
    return design if basis is None else rebased(design, basis)


def split_by_strength(design: Design, features: Indices) -> StrengthSplit | None:
    """Sort features into strong ones and weak ones, or return None if none is weak."""
    features = features[design.x.factors[features] > 0]
    if len(features) <= min(design.n_samples - 1, cost.LARGEST_DENSE_STEP):
        return _split_by_pivoting(design, features)
    suspects = _furthest_from_zero(design, features)
    among_suspects = _split_by_pivoting(design, features[suspects])
    if among_suspects is None:
        return None
    # Those that nearly cancel may also be near the span of the rest, as powers of a year are near
    # the sum of a set of dummies. So all of them count as weak.
    weak = suspects[_cancelling(design, among_suspects)]
    return StrengthSplit(features, np.setdiff1d(np.arange(len(features)), weak), weak, None)


def find_basis(design: ExactDesign, split: StrengthSplit) -> ChangeOfBasis | None:
    """Find a basis without weak columns, or None if they add only rounding, like a last dummy."""
    x = design.x
    features = split.features
    magnitudes = np.hypot(x.mean[features], x.scale[features]) / x.scale[features]
    noise = rounding_noise(np.ones(len(features)), magnitudes, np.dtype(float))
    weak, mixing, residuals = _real_residuals(design, split, noise)
    if not len(weak):
        return None
    triangle, order = decompositions.abandonable(
        lambda: linalg.qr(residuals.T, mode="r", pivoting=True), residuals.size * len(residuals)
    )
    # In units of their noise, later residuals may be no more than combinations of earlier ones.
    count = int(np.count_nonzero(np.abs(triangle.diagonal()) > 1))
    mixing = linalg.solve_triangular(triangle[:count, :count], mixing[order[:count]], trans="T")
    is_real = np.linalg.norm(mixing * noise, axis=1) < 1
    count = int(np.append(is_real, False).argmin())
    if not count:
        return None
    return ChangeOfBasis(features, features[weak[order[:count]]], mixing[:count])


def collinear_features(design: ExactDesign, split: StrengthSplit) -> Indices:
    """Return the features that cancel in some weak direction. A change of basis needs no others."""
    basis = find_basis(design, split)
    if basis is None:
        return split.features[:0]
    return basis.features[np.abs(basis.mixing).max(axis=0) > 1]


def _split_by_pivoting(design: Design, features: Indices) -> StrengthSplit | None:
    if len(features) < 2 or _is_strong_in_few_rows(design, features):
        return None
    upper = np.array(_gram(design, features), order="F")
    pivots, rank = decompositions.pivoted_cholesky(upper, WEAK_VARIANCE)
    if rank == len(features):
        return None
    strong, weak = np.split(pivots, [rank])
    return StrengthSplit(features, strong, weak, np.triu(upper[:rank, :rank]))


def _is_strong_in_few_rows(design: Design, features: Indices) -> bool:
    """Whether a share of the rows of tall data shows that no column is weak.

    Further rows can only add to what the other columns leave of each.
    """
    if not isinstance(design, RowDesign) or design.storage.is_sparse:
        return False
    if design.n_samples < PROBE_STEP * max(10 * len(features), FEWEST_PROBED):
        return False
    gram = _gram_of_rows(design, features, PROBE_STEP)
    _, rank = decompositions.pivoted_cholesky(gram.T, WEAK_VARIANCE)
    return rank == len(features)


def _furthest_from_zero(design: Design, features: Indices) -> Indices:
    """Return the positions of the columns with the least spread for their size, such as dates."""
    x = design.x
    variation = x.deviation[features] / np.hypot(x.mean[features], x.scale[features])
    count = min(MOST_SUSPECTS, design.n_samples // 2)
    return np.sort(variation.argsort(kind="stable")[:count])


def _cancelling(design: Design, split: StrengthSplit) -> Indices:
    """Return the positions of the weak columns, and of the strong ones that they depend on."""
    cross_products = _gram(design, split.features)[np.ix_(split.strong, split.weak)]
    slopes = linalg.cho_solve((split.upper, False), cross_products)
    is_involved = np.abs(slopes).max(axis=1) > WEAK_VARIANCE**0.5
    return np.concatenate([split.strong[is_involved], split.weak])


def _gram(design: Design, features: Indices) -> Floats:
    if isinstance(design, MomentDesign | SparseMomentDesign):
        return design.gram_of(features)
    assert isinstance(design, RowDesign)
    if design.storage.is_sparse:
        return SupportGram().of(design, features)
    if design.n_samples * len(features) <= cost.LARGEST_EXPANDED:
        columns = design.columns(features)
        return columns @ columns.T
    return _gram_of_rows(design, features, 1)


def _gram_of_rows(design: RowDesign, features: Indices, step: int) -> Floats:
    """Return the part of Z'Z that comes from one row in every so many."""
    rows = design.sample.rows[::step]
    roots = design.sample.roots[::step]
    x = design.x

    def write(at: slice, out: Floats) -> None:
        shifted = design.storage.gather(rows[at], features).T - x.mean[features]
        np.multiply(shifted * x.factors[features], roots[at, None], out=out)

    return tiled.gram(write, (len(rows), len(features)), "C")


def _real_residuals(
    design: ExactDesign, split: StrengthSplit, noise: Floats
) -> tuple[Indices, Floats, Floats]:
    """Return the weak columns whose residuals on the strong ones exceed their noise.

    The result also has the combinations that give those residuals, and the residuals themselves.
    Both are divided by that noise.
    """
    length = design.target.shape[1]
    most = max(int(max(cost.LARGEST_STEP_MATRIX, design.scan_work / 2) // length), FEWEST_REPLACED)
    parts = []
    for at in blocks(slice(0, len(split.weak)), max(cost.MOST_RESIDUALS // length, 1)):
        checkpoint()
        mixing = _residual_combinations(design, split, at)
        mixing /= np.linalg.norm(mixing * noise, axis=1, keepdims=True)
        residuals = design.combine(split.features, mixing)
        is_real = np.linalg.norm(residuals, axis=1) > 1
        parts.append((split.weak[at][is_real], mixing[is_real], residuals[is_real]))
        if sum(len(part[0]) for part in parts) >= most:
            break
    weak, mixing, residuals = map(np.concatenate, zip(*parts, strict=True))
    return weak, mixing, residuals


def _residual_combinations(design: ExactDesign, split: StrengthSplit, at: slice) -> Floats:
    """Return each of these weak columns less its least-squares fit by the strong ones."""
    weak = split.weak[at]
    strong = split.features[split.strong]
    mixing = np.zeros((len(weak), len(split.features)))
    mixing[np.arange(len(weak)), weak] = 1.0
    for _ in range(ITERATIVE_ROUNDS if split.upper is None else FACTORED_ROUNDS):
        products = design.correlate(design.combine(split.features, mixing))[:, strong]
        mixing[:, split.strong] -= _solve_normal_equations(design, split, products)
    return mixing


def _solve_normal_equations(design: ExactDesign, split: StrengthSplit, products: Floats) -> Floats:
    """Solve the strong columns' normal equations, for each row of products with them."""
    if split.upper is not None:
        return linalg.cho_solve((split.upper, False), products.T).T
    strong = split.features[split.strong]

    def multiply(coef: Floats) -> Floats:
        return design.correlate(design.combine(strong, coef[None]))[0, strong] + RIDGE * coef

    return np.array(
        [conjugate_gradients.solve(multiply, row, 1e-5, MOST_ITERATIONS) for row in products]
    )

"""Hessians that are formed outright, from weighted cross-products of all the columns."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Protocol

import numpy as np

from fastreg._design.design import RowDesign
from fastreg._design.panels.gram import GramPanel
from fastreg._design.panels.panel import Panel
from fastreg._design.storage.storage import Squarer
from fastreg._linalg import tiled
from fastreg._loss.loss import HessianProduct, RowLoss
from fastreg._native.cost import GEMM_WORK, PYTHON_WORK
from fastreg._native.threads import blocks
from fastreg._solver.proximal_newton.iterate import DAMPING, Iterate
from fastreg._solver.proximal_newton.matrices import scaled_complement
from fastreg._types import Floats, Indices

LEAST_WEIGHT = 1e-280  # Smaller weights may underflow in a sum.
COUPLED_VALUES = 2**21  # This many values of the columns are multiplied by a Hessian at once.


class Columns(Protocol):
    def to_array(self, slots: Indices) -> Floats:
        """Return Z[:, slots].T."""

    def correlate(self, vectors: Floats) -> Floats:
        """Return vectors @ Z."""


def weighted_gram(square: Squarer, mean: Floats, factors: Floats, weights: Floats) -> Floats:
    """Return the weighted cross-products of [(X - mean) * factors, 1]."""
    if not weights.max() > LEAST_WEIGHT:
        return np.zeros((len(mean) + 1, len(mean) + 1))
    shift, products = square(weights)
    offsets = np.append(shift - mean, 0.0)
    factors = np.append(factors, 1.0)
    sums = products[-1] + offsets * (products[-1, -1] / 2)
    products += np.array([offsets, sums]).T @ np.array([sums, offsets])
    products *= factors
    return np.multiply(products, factors[:, None], out=products)


def full_hessian(row_loss: RowLoss, curvatures: Floats, gram: Callable[[Floats], Floats]) -> Floats:
    """Return the Hessian by class, column, class and column. The last column is the intercept's."""
    count = len(curvatures)
    if count == 1:
        return gram(curvatures[0])[None, :, None]
    out = None
    for first, second in combinations_with_replacement(range(count), 2):
        block = gram(np.abs(row_loss.hessian_entries(curvatures, first, second)))
        if out is None:
            out = np.empty((count, len(block), count, len(block)))
        out[first, :, second] = out[second, :, first] = block if first == second else -block
    assert out is not None
    return out


def class_hessian(design: RowDesign, probabilities: Floats) -> Floats:
    """Return the `full_hessian` of several classes from one product, whose rows are p ⊗ x.

    That product is minus the blocks off the diagonal. The blocks of a row sum to zero, which gives
    the others without cancellation.
    """
    count = len(probabilities)
    width = len(design.x.mean) + 1
    sample = design.sample

    def write(at: slice, out: Floats) -> None:
        block = np.empty((len(out), width))
        design.storage.centred_rows(sample.rows[at], sample.roots[at], design.x.mean, block[:, :-1])
        block[:, :-1] *= design.x.factors
        block[:, -1] = sample.roots[at]
        by_class = out.reshape(len(out), count, width)
        np.einsum("ki,ij->ikj", probabilities[:, at], block, out=by_class)

    products = tiled.gram(write, (design.n_samples, count * width), "C")
    hessian = np.negative(products, out=products).reshape(count, width, count, width)
    for k in range(count):
        hessian[k, :, k] = 0.0
        hessian[k, :, k] = -hessian[k].sum(axis=1)
    return hessian


def class_hessian_work(design: RowDesign) -> float:
    order = design.n_tasks * (len(design.x.mean) + 1)
    return PYTHON_WORK * design.n_tasks + design.n_samples * order * (6 + GEMM_WORK * order / 2)


def split_intercepts(hessian: Floats, whitener: Floats) -> tuple[Floats, Floats]:
    """Return a square block B and loadings L, such that eliminating intercepts leaves B - L'L."""
    count = hessian.shape[0]
    width = hessian.shape[1] - 1
    loadings = whitener @ hessian[:, -1, :, :-1].reshape(count, -1)
    return hessian[:, :-1, :, :-1].reshape(count * width, -1), loadings


def gram_panel(
    hessian: Floats, point: Iterate, classes: Indices, slots: Indices
) -> tuple[Panel, Floats]:
    """Return these coefficients' Hessian as a panel, scaled to a unit diagonal.

    With it come the roots of the diagonal that it had before.
    """
    block, loadings = split_intercepts(hessian, point.whitener)
    at = classes * (hessian.shape[1] - 1) + slots
    if len(at) < len(block):
        block = block[np.ix_(at, at)]
        loadings = loadings[:, at]
    return _as_panel(block, loadings, point)


def coupled_panel(
    columns: Columns, roots: Floats, hessian: HessianProduct, point: Iterate, slots: Indices
) -> tuple[Panel, Floats]:
    """Do as `gram_panel` does, for a loss that couples its rows, and that no intercept changes."""
    products = np.empty((len(slots), len(slots)))
    for at in blocks(slice(0, len(slots)), max(COUPLED_VALUES // len(roots), 4)):
        block = columns.to_array(slots[at])
        images = hessian(block / roots)
        images *= roots
        if len(block) == len(slots):
            products[at] = tiled.product(images, block.T)
        else:
            products[at] = columns.correlate(images)[:, slots]
    return _as_panel((products + products.T) / 2, products[:0], point)


def panel_by_parts(
    gram: Floats, columns: Columns, roots: Floats, parts: Floats, point: Iterate, slots: Indices
) -> tuple[Panel, Floats]:
    """Do as `gram_panel` does, with an intercept for each of a loss's `curvature_parts`.

    `gram` is that of the slots, weighted by the whole curvatures.
    """
    totals = np.maximum(parts @ roots**2, LEAST_WEIGHT)
    centred = (parts - totals[:, None]) * roots  # A scan needs vectors that sum to zero.
    loadings = columns.correlate(centred)[:, slots] / np.sqrt(totals)[:, None]
    return _as_panel(gram, loadings, point)


def _as_panel(block: Floats, loadings: Floats, point: Iterate) -> tuple[Panel, Floats]:
    least = DAMPING * point.curvature
    gram, scales = scaled_complement(block, loadings, np.zeros(1), np.ones(1), least, 1.0)
    return GramPanel(gram, np.zeros((1, len(block))), 0.0), 1 / scales

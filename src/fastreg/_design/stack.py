"""Many small designs as arrays: one for each target, or for each row that is left out.

With C the covariance, and a row that has the share w of the weight and lies at d from the mean,
the other rows have, as in `remainder`, the mean `mean - w d / (1 - w)` and the covariance

    (C - w d d' / (1 - w)) / (1 - w).
"""

from typing import NamedTuple

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.design import MomentDesign
from fastreg._design.flat import flattened
from fastreg._design.moments import MomentSummary
from fastreg._design.remainder import LEAST_KEPT
from fastreg._design.scaling import Scaling
from fastreg._types import Flags, Floats, Indices


class DesignStack(NamedTuple):
    """The attributes of several `Design`s, each with one more axis in front. They may share X."""

    x: Scaling  # The features of one design follow those of another.
    grams: Floats
    correlations: Floats
    y_scale: Floats
    y_unit: float

    @property
    def n_tasks(self) -> int:
        return int(self.correlations.shape[1])


def stack_of_targets(design: MomentDesign, targets: slice) -> DesignStack:
    y_scale = _root_or_one(design.task_squares[targets] * design.y_scale**2)
    correlations = design.correlations[targets] * (design.y_scale / y_scale)[:, None]
    correlations = np.ascontiguousarray(correlations[:, None])
    return DesignStack(design.x, design.gram[None], correlations, y_scale, design.y_unit)


class LeftOutRows:
    """Some rows, each to be left out in turn. `at` gives their positions in the sample."""

    def __init__(self, data: Dataset, moments: MomentSummary, centred: bool, at: Indices) -> None:
        self.moments = flattened(moments)
        self.centred = centred
        rows = data.sample.rows[at]
        p = moments.n_features
        self.shares = data.sample.weights[at, None]
        self.deviations = np.empty((len(rows), len(moments.unit)))
        data.storage.centred_rows(
            rows, np.ones(len(rows)), moments.origin[:p], self.deviations[:, :p]
        )
        self.deviations[:, p:] = data.targets[rows] - moments.origin[p:]
        self.deviations -= moments.offset
        self.deviations *= self.moments.covariance.diagonal() > 0

    def have_high_leverage(self) -> Flags:
        """Mark the rows that hold nearly all of the weight, or of some column's variance."""
        kept = 1 - self.shares
        variances = self.moments.covariance.diagonal()
        dominates = self.shares * self.deviations**2 > (1 - LEAST_KEPT) * kept * variances
        return dominates.any(axis=1) | (kept[:, 0] < LEAST_KEPT)

    def designs(self) -> DesignStack:
        """Return for each row the design of all the others.

        None of the rows may have high leverage.
        """
        moments = self.moments
        p = self.moments.n_features
        kept = 1 - self.shares
        taken = self.deviations * np.sqrt(self.shares / kept)
        means = moments.mean - self.deviations * (self.shares / kept)
        variances = (moments.covariance.diagonal() - taken**2) / kept
        x = Scaling(moments.unit[:p], means[:, :p].ravel(), variances[:, :p].ravel(), self.centred)
        y_squares = variances[:, p:] if self.centred else variances[:, p:] + means[:, p:] ** 2
        y_scale = _root_or_one(y_squares.sum(axis=1))

        factors = np.empty_like(means)
        factors[:, :p] = x.factors.reshape(-1, p)
        factors[:, p:] = 1 / y_scale[:, None]
        scales = factors / np.sqrt(kept)

        def products(of: slice) -> Floats:
            out = _outer(taken[:, of], -taken[:, :p])
            out += moments.covariance[of, :p]
            out *= scales[:, None, :p]
            out *= scales[:, of, None]
            if not self.centred:
                out += _outer((means * factors)[:, of], (means * factors)[:, :p])
            return out

        grams = products(slice(p))
        correlations = products(slice(p, None))
        return DesignStack(x, grams, correlations, y_scale, float(moments.unit[p]))

    def squared_errors(self, designs: DesignStack, coefs: Floats) -> Floats:
        """Return each row's squared errors under the solutions of its own design.

        The result has the shape (n_rows, n_solutions, n_targets).
        """
        p = self.moments.n_features
        if self.centred:  # Each row is measured from the mean of the others.
            rows = self.deviations / (1 - self.shares)
        else:
            rows = self.deviations + self.moments.mean
        scaled = rows[:, :p] / designs.x.scale.reshape(-1, p) * designs.y_scale[:, None]
        fitted = coefs.reshape(len(rows), -1, p) @ scaled[:, :, None]
        return (rows[:, None, p:] - fitted.reshape(coefs.shape[:3])) ** 2


def _outer(left: Floats, right: Floats) -> Floats:
    return np.einsum("ki,kj->kij", left, right, order="C")


def _root_or_one(squares: Floats) -> Floats:
    return np.sqrt(np.where(squares > 0, squares, 1.0))

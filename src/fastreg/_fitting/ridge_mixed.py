"""Wide ridge from float32 products, which take half the time, refined to float64 accuracy."""

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.factors import Cholesky, cholesky
from fastreg._fitting.ridge_dual import Dual
from fastreg._types import Floats, Indices

LEAST_ROWS_PER_TARGET = 400  # with fewer, refinement costs what float32 saves
LEAST_WIDTH = 8  # features per row, so that the trial below is a small part of the whole
TRIAL_WIDTH = 2  # this many features per row show whether the products are well conditioned
LEAST_RCOND = 1e-5  # each refinement then gains two digits or more
LIKE_UNITS = 1e6  # columns further apart than this could leave the range of float32
REFINED = 1e-12  # the relative residual at which refinement ends
MOST_STEPS = 7


def is_worth_refining(data: Dataset, n_rows: int) -> bool:
    return (
        not data.matrix.is_sparse
        and n_rows >= LEAST_ROWS_PER_TARGET * data.schema.n_targets
        and data.schema.n_features >= LEAST_WIDTH * n_rows
    )


class MixedDual(Dual):
    """Falls back on float64 products wherever the float32 ones do not lead to the answer."""

    def solve(self, penalty: float, targets: Indices) -> Floats:
        design, scaled = self.design, self.design.scaled(penalty)
        factor = self._rough_factor(scaled) if penalty and not self.orthogonal else None
        if factor is not None:
            y: Floats = design.targets[targets]
            residual, dual = y, np.zeros_like(y)
            for _ in range(MOST_STEPS):
                dual += factor.solve(residual)
                coef = design.correlate(dual)
                residual = design.centre(y - design.apply(coef) - scaled * dual)
                if (np.abs(residual).max(axis=1) <= REFINED * np.abs(y).max(axis=1)).all():
                    return coef / design.size
        return super().solve(penalty, targets)

    def _rough_factor(self, penalty: float) -> Cholesky | None:
        norms = self.design.norms
        if not 1 / LIKE_UNITS < norms.max() < LIKE_UNITS:
            return None
        features = np.arange(len(norms))
        trial, rest = np.split(features, [TRIAL_WIDTH * self._n_rows])
        share = len(trial) / len(features)
        products = self.design.row_products(trial, np.float32)
        if cholesky(self._filled(products / share), LEAST_RCOND, penalty) is None:
            return None
        products += self.design.row_products(rest, np.float32)
        return cholesky(self._filled(products), LEAST_RCOND, penalty)

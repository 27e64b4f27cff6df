"""Non-negative ridge on well-conditioned data, in fewer passes than its moments would take.

Projected steps of Barzilai and Borwein (1988) work on a float32 copy of the columns, and find a
correction to w. The gradient g then comes afresh from X in float64. With P its projection on the
feasible directions, the objective is within |P g|^2 / penalty of its minimum, which certifies.
"""

import numpy as np

from fastreg._design.centred import CentredOperator
from fastreg._linalg import tiled
from fastreg._native import cost
from fastreg._native.threads import blocks, checkpoint, parallel_map, split
from fastreg._types import Flags, Floats, Indices

GAP = 1e-16  # of the objective at zero: its own rounding
LEAST_OBJECTIVE = 1e-7  # of that at zero: under it, as beside a heavy row, the gap says too little
LEAST_PENALTY = 1e-10  # of the largest square: under it the gradient's rounding exceeds the gap
SCOUTING_GAIN = 3e-2  # the fall in the gradient by which the support is nearly known
NEARLY_PULLED = 0.25  # of the gradient's norm: a feature with a smaller slope may yet enter
ROUND_GAIN = 3e-6  # the fall in the gradient that float32 can be relied on for
FEATURES_PER_STEP = 10  # the moments cost about one step for so many features
CACHED_VALUES = 2**17  # of the copy: they are still in cache for the second product
PROBATION = 16  # steps, after which the rate must promise to finish within the budget


def descend(design: CentredOperator, y: Floats, penalty: float) -> Floats | None:
    """The coefficients of A, or None once the moments would have been quicker."""
    if not penalty > LEAST_PENALTY * design.norms.max() ** 2:
        return None
    scale, length = np.hypot(design.norms, np.sqrt(penalty)), np.linalg.norm(y) or 1.0
    y, hessian = y[None] / length, _Hessian(design, scale, penalty)
    residual = -y
    coef, gradient = np.zeros(len(scale)), -design.correlate(y)[0] / scale
    first, enough = projected_norm(gradient, coef), np.sqrt(GAP * penalty) / scale.max()
    budget, step, n_steps = len(scale) // FEATURES_PER_STEP, 1.0, 0
    while (size := projected_norm(gradient, coef)) > enough:
        goal, least = max((ROUND_GAIN if n_steps else SCOUTING_GAIN) * size, enough / 2), size
        if n_steps:
            hessian.narrow(
                (coef > 0) | (gradient < 0), (coef > 0) | (gradient < NEARLY_PULLED * size)
            )
        part, slopes = coef[hessian.features], gradient[hessian.features]
        while least > goal:
            checkpoint()
            lag = (n_steps - PROBATION) / budget
            if lag > 0 and least > first * (enough / first) ** lag:
                return None
            move = np.maximum(-step * slopes, -part)
            turn = hessian.times(move)
            if not move @ turn > 0:
                return None
            part, slopes = part + move, slopes + turn
            step, n_steps = move @ move / (move @ turn), n_steps + 1
            least = min(least, projected_norm(slopes, part))
        coef[hessian.features] = part
        residual = design.apply(coef[None] / scale) - y
        gradient = (design.correlate(residual)[0] + penalty * coef / scale) / scale
    coef /= scale
    if np.vdot(residual, residual) + penalty * coef @ coef < LEAST_OBJECTIVE:
        return None
    return coef * length


def projected_norm(gradient: Floats, coef: Floats) -> float:
    """The norm of the gradient, without the parts that a bound at zero blocks."""
    return float(np.linalg.norm(np.where(coef > 0, gradient, gradient.clip(max=0))))


class _Hessian:
    """For some of the columns, divided by `scale`. It is in float32 if a copy of them is small."""

    def __init__(self, design: CentredOperator, scale: Floats, penalty: float) -> None:
        self.design, self.scale, self.diagonal = design, scale, penalty / scale**2
        self.features: Indices = np.arange(len(scale))
        is_small = len(design.sample.rows) * len(scale) <= cost.LARGEST_FLOAT32_COPY
        self._is_copied = is_small and not design.storage.is_sparse
        if self._is_copied:
            self._all = self._some = design.float32_copy(scale)

    def narrow(self, needed: Flags, likely: Flags) -> None:
        """Turn to the `likely` features, unless it has turned to all that are `needed` already."""
        has_all = needed[self.features].sum() == needed.sum()
        if self._is_copied and not (has_all and self._some is not self._all):
            self.features = np.flatnonzero(likely)
            self._some = self._all.take(self.features, axis=1)

    def times(self, move: Floats) -> Floats:
        if not self._is_copied:
            return self.design.round_trip(move / self.scale)[1] / self.scale + self.diagonal * move
        columns, narrow = self._some, move.astype(np.float32)

        def multiply(part: slice) -> Floats:
            rows = (columns[at] for at in blocks(part, max(CACHED_VALUES // len(move), 1)))
            return tiled.total(np.dot(np.dot(block, narrow), block) for block in rows)

        images = parallel_map(multiply, split(len(columns), columns.size))
        return tiled.total(images) + self.diagonal[self.features] * move

"""Semismooth Newton on the proximal-point problem (Li, Sun and Toh, 2018). It has no size limit.

Each outer step adds |w - centre|^2 / (2 sigma) to the objective, and raises sigma. The dual of that
problem is smooth in the residual y - Z v, and its minimum has v = w(v), where

    w(v) = prox(centre + sigma * Z'(y - Z v)).

So any number of features enter and leave at once. A Newton step solves with Z'Z + 1/sigma + the
penalty's Hessian on the free features, by conjugate gradients, which need only products with Z'Z.
"""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from fastreg._linalg.conjugate_gradients import ConjugateGradients
from fastreg._penalty.penalty import are_free, proximal_point
from fastreg._solver.newton.support import norms
from fastreg._types import Floats, Indices

# Beyond the last sigma, the gradient's rounding moves the coefficients.
FIRST_SIGMA, LAST_SIGMA = 30.0, 1e11
# After this many steps in one call, sweeps carry on from wherever it stops.
MOST_NEWTON_STEPS = 120
MOST_ITERATIONS = 400  # One solve takes at most this many iterations of conjugate gradients.
INEXACTNESS = 0.1  # A solve, or an outer step, may leave this share of its residual.

Solve = Callable[[Floats], Floats]


class GramProducts(Protocol):
    """Z'Z on a working set. Vectors have one row per task."""

    def times(self, slots: Indices, vectors: Floats, out_slots: Indices) -> Floats:
        """Return vectors @ Z[:, slots].T @ Z[:, out_slots]."""

    def factor(self, slots: Indices, diagonal: Floats) -> Solve:
        """Return the function that multiplies by the inverse of Z'Z + diagonal, on these slots."""

    def iterations_per_factor(self, size: int) -> float:
        """Return how many products cost as much as `factor`, or infinity past its size limit."""

    def is_over_budget(self) -> bool:
        """Whether the step has cost so much more than was forecast that it should stop."""


class SemismoothNewton:
    """The method's state. `sigma` and `needs_factor` carry over from one call to the next."""

    sigma = FIRST_SIGMA
    needs_factor = False

    def minimise(
        self, products: GramProducts, table: Floats, coef: Floats, gradient: Floats, allowed: Floats
    ) -> tuple[Floats, bool]:
        """Return better coefficients, and whether no KKT violation exceeds `allowed`.

        `table` has the penalty's terms and bounds for each feature.
        """
        self.table = table
        every = np.arange(len(table), dtype=np.intp)
        self.sigma = max(self.sigma / 1e3, FIRST_SIGMA)
        centre = coef
        dual = coef
        n_inner = 0
        for _ in range(MOST_NEWTON_STEPS):
            coef = proximal_point(centre + self.sigma * gradient, table, self.sigma)
            excess = coef - dual
            moving = np.flatnonzero(excess.any(axis=0))
            image = products.times(moving, excess[:, moving], every)
            violations = norms(proximal_point(coef + gradient - image, table, 1.0) - coef)
            if (violations <= allowed).all():
                return coef, True
            if products.is_over_budget():
                break
            error = np.vdot(excess, image)
            move = coef - centre
            if n_inner and error <= INEXACTNESS * np.vdot(move, move) / self.sigma:
                growth = 20 if n_inner <= 2 else 5 if n_inner <= 5 else 2
                centre = coef
                self.sigma = min(growth * self.sigma, LAST_SIGMA)
                n_inner = 0
                continue
            step = excess - self._correction(products, coef, image, np.sqrt(abs(error)))
            moving = np.flatnonzero(step.any(axis=0))
            image = products.times(moving, step[:, moving], every)
            share = self._line_search(centre + self.sigma * gradient, dual, step, image, excess)
            if not share and not n_inner:
                break
            dual = dual + share * step
            gradient = gradient - share * image
            n_inner += 1
        return centre, False

    def _correction(
        self, products: GramProducts, coef: Floats, image: Floats, error: float
    ) -> Floats:
        """Solve on the free features for what Woodbury's identity takes off the plain step."""
        free = np.flatnonzero(are_free(coef, self.table))
        correction = np.zeros_like(coef)
        if not len(free):
            return correction
        l1, l2 = self.table[free, :2].T
        radial = l2 + 1 / self.sigma
        tangential = 0.0
        units = np.zeros((1, 1))
        if len(coef) > 1:  # A norm curves across its direction, and not along it.
            lengths = np.maximum(norms(coef[:, free]), np.finfo(float).tiny)
            tangential = l1 / lengths
            units = coef[:, free] / lengths

        def blocks(vectors: Floats, along: Floats, across: Floats) -> Floats:
            if len(coef) == 1:
                return along * vectors
            return (
                across * vectors + (along - across) * np.einsum("ij,ij->j", units, vectors) * units
            )

        def hessian(vectors: Floats) -> Floats:
            own = blocks(vectors, radial, radial + tangential)
            return own + products.times(free, vectors, free)

        def jacobi(vectors: Floats) -> Floats:
            return blocks(vectors, 1 / (1 + radial), 1 / (1 + radial + tangential))

        rhs = image[:, free]
        rounding = 1e-28 * np.vdot(rhs, rhs)

        def is_small(residual: Floats) -> bool:
            if np.vdot(residual, residual) <= rounding:
                return True
            left = blocks(residual, 1 / radial, 1 / (radial + tangential))
            return bool(np.linalg.norm(left) <= INEXACTNESS * error)

        # A factor is computed once conjugate gradients have cost as much as it would.
        price = products.iterations_per_factor(len(free))
        is_solved = False
        if not (self.needs_factor and price < MOST_ITERATIONS):
            iteration = ConjugateGradients(hessian, rhs, jacobi)
            is_solved = iteration.run(is_small, int(min(price, MOST_ITERATIONS)))
            correction[:, free] += iteration.solution
            rhs = iteration.residual
        if not is_solved and price < np.inf:
            self.needs_factor = True
            iteration = ConjugateGradients(hessian, rhs, products.factor(free, radial + tangential))
            iteration.run(is_small, MOST_ITERATIONS)
            correction[:, free] += iteration.solution
        return correction

    def _line_search(
        self, point: Floats, dual: Floats, step: Floats, image: Floats, excess: Floats
    ) -> float:
        """Return a step length near the root of the dual's slope, which rises along the step."""

        def slope(share: float) -> float:
            coef = proximal_point(point - self.sigma * share * image, self.table, self.sigma)
            return float(np.vdot(dual + share * step - coef, image))

        first = -float(np.vdot(excess, image))
        low = 0.0
        high = 1.0
        at_low = first
        at_high = slope(1.0)
        if first >= 0 or at_high <= -INEXACTNESS * first:
            return 1.0 if first < 0 else 0.0
        for _ in range(30):
            share = low + (high - low) * min(max(at_low / (at_low - at_high), 0.1), 0.9)
            value = slope(share)
            if abs(value) <= -3 * INEXACTNESS * first:
                return share
            if value < 0:
                low = share
                at_low = value
            else:
                high = share
                at_high = value
        return low

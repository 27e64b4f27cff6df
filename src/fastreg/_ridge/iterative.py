"""Ridge and least squares for sparse data too large to factor by choice.

Conjugate gradients come first, with any nearly dependent columns eliminated. If they fall short,
more columns are eliminated, and after that X is factored, if its size allows.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from fastreg._design.centred import CentredOperator
from fastreg._ridge import elimination
from fastreg._ridge.matrix_free import MatrixFreeSolver, Shortfall, in_odd_units
from fastreg._ridge.system import RidgeSystem
from fastreg._types import Floats, Indices
from fastreg._warnings import warn

STEPS_PER_DIMENSION = 10  # Exact arithmetic would need one step for each dimension.
FEWEST_STEPS = 1000  # The default limit is at least this, since steps on a small X cost little.


class Iterative(RidgeSystem):
    """Iterates, and falls back on the system of `make_direct` if there is one.

    A `max_iter` of the user's bounds the work, so no other method follows a solve that it stops.
    """

    method = "sparse_cg"

    def __init__(
        self,
        design: CentredOperator,
        tol: float,
        max_iter: int | None,
        make_direct: Callable[[], RidgeSystem] | None,
    ) -> None:
        self.design = design
        self.tol = tol
        dimension = min(len(design.sample.rows), len(design.norms))
        self.max_iter = max_iter or max(FEWEST_STEPS, STEPS_PER_DIMENSION * dimension)
        self._is_capped = bool(max_iter)
        self._make_direct = make_direct
        self._describe(design)

    def solve(self, penalty: float, targets: Indices) -> Floats:
        scaled = self.design.scaled(penalty)
        is_too_dependent = self._has_too_many_weak_columns(scaled)
        if is_too_dependent and self._make_direct:
            return self._solve_directly(penalty, targets)

        excluded = self._weak_columns(scaled)
        coefs, shortfall = self._iterate(excluded, scaled, targets)
        may_go_on = not (self._is_capped and shortfall is Shortfall.OUT_OF_STEPS)
        can_eliminate_more = len(excluded) < len(self._suspects) <= self._most_eliminated
        if shortfall and may_go_on and can_eliminate_more:
            coefs, shortfall = self._iterate(self._suspects, scaled, targets)
        if shortfall and may_go_on and self._make_direct:
            return self._solve_directly(penalty, targets)

        if is_too_dependent:
            shortfall = Shortfall.NEAR_DEPENDENCE
        if shortfall:
            warn(shortfall.value.format(max_iter=self.max_iter), ConvergenceWarning)
        self.method = "sparse_cg"
        return coefs / self.design.size

    def _iterate(
        self, excluded: Indices, penalty: float, targets: Indices
    ) -> tuple[Floats, Shortfall | None]:
        solver = MatrixFreeSolver(self.design, self.max_iter, excluded)
        ys = self.design.targets[targets]
        if len(excluded):
            coefs = elimination.solve_by_elimination(solver, ys, penalty, self.tol)
        else:
            coefs = solver.solve(ys, penalty, self.tol)
        return coefs, solver.shortfall

    def _solve_directly(self, penalty: float, targets: Indices) -> Floats:
        coefs = self._direct.solve(penalty, targets)
        self.method = self._direct.method
        return coefs

    def _weak_columns(self, penalty: float) -> Indices:
        """Return the columns to eliminate from the start."""
        norms = self.design.norms
        if not _is_negligible(penalty, norms.max()):
            return np.empty(0, np.intp)
        # Odd columns may nearly depend on ordinary ones, as times do on the dummies of their
        # sessions. With no penalty the search for the least norm notices that.
        if penalty and _is_negligible(penalty, float(np.median(norms[norms > 0]))):
            odd = np.flatnonzero(in_odd_units(norms, self.design.storage.fill()))
            if len(odd) <= self._most_eliminated:
                return np.union1d(self._nearly_dependent, odd)
        return self._nearly_dependent

    def _has_too_many_weak_columns(self, penalty: float) -> bool:
        norms = self.design.norms
        if not _is_negligible(penalty, norms.max()):
            return False
        return _is_negligible(penalty, norms[self._left_dependent].max(initial=0.0))

    @cached_property
    def _direct(self) -> RidgeSystem:
        assert self._make_direct is not None
        return self._make_direct()

    @cached_property
    def _most_eliminated(self) -> int:
        return elimination.most_eliminated(self.design)

    @cached_property
    def _suspects(self) -> Indices:
        return elimination.suspects(self.design)

    @cached_property
    def _candidates(self) -> Indices:
        return np.union1d(self._suspects, elimination.on_shared_rows(self.design))

    @cached_property
    def _nearly_dependent(self) -> Indices:
        return elimination.nearly_dependent(self.design, self._candidates)

    @cached_property
    def _left_dependent(self) -> Indices:
        """Columns that are still nearly dependent once `_nearly_dependent` are eliminated."""
        if not len(self._nearly_dependent):
            return self._nearly_dependent
        others = np.setdiff1d(self._candidates, self._nearly_dependent)
        return elimination.nearly_dependent(self.design, others)


def _is_negligible(penalty: float, norm: float) -> bool:
    """Whether the penalty leaves weak directions among columns of this norm."""
    return penalty < elimination.WEAK * norm**2

"""The active-set method for one task on an updated QR factor, for when Z'Z has lost the answer.

With [Z; sqrt(l2)] = QR on the free features and signs s, the step to their minimum is

    R d = Q'[r; -sqrt(l2) w] - R'^-1 (l1 s).

The residual follows by Q, and never by Z w, which would cancel. So it resolves gradients far below
the rounding of huge coefficients. One feature enters at a time, as in Osborne, Presnell and Turlach
(2000); one that the others span takes the place of the first that it drives to zero.
"""

import numpy as np
from scipy.linalg import lapack, qr_delete

from fastreg._linalg.conditioning import DEPENDENT
from fastreg._native.threads import checkpoint
from fastreg._solver.newton.support import PenaltyTerms
from fastreg._types import Floats, Indices

NOISE = 2e-15  # The rounding error of a gradient, per unit of such a residual.
# One call may change the active set this often per row. From a poor start it takes ten or twenty.
CHANGES_PER_ROW = 40


class UpdatedQR:
    """The QR factor of some columns, each of which has one more entry in a row of its own."""

    def __init__(self, n_rows: int, has_extras: bool) -> None:
        self.n_rows = n_rows
        self.has_extras = has_extras
        self.q = np.zeros((n_rows, 0))
        self.r = np.zeros((0, 0))
        self.members: list[int] = []
        self.rows: list[int] = []  # The rows of the members' extra entries.
        self._spare_rows: list[int] = []

    def _grow(self) -> None:
        more = 16 + len(self.r) // 8
        last = self.n_rows + len(self.r)
        more_rows = more if self.has_extras else 0
        self.q = np.asfortranarray(np.pad(self.q, [(0, more_rows), (0, more)]))
        self.r = np.asfortranarray(np.pad(self.r, (0, more)))
        self._spare_rows += range(last, last + more)

    def solve(self, vector: Floats, transposed: bool = False) -> Floats:
        size = len(self.members)  # The leading columns are contiguous, so LAPACK needs no copy.
        return lapack.dtrtrs(self.r[:, :size], vector, trans=transposed)[0] if size else vector

    def append(self, member: int, column: Floats, extra: float) -> Floats | None:
        """Add a column. If the members span it, leave it out and return it as a mix of them."""
        if not self._spare_rows:
            self._grow()
        size = len(self.members)
        rest = np.zeros(len(self.q))
        rest[: self.n_rows] = column
        if self.has_extras:
            rest[self._spare_rows[-1]] = extra
        basis = self.q[:, :size]
        weights = np.zeros(size)
        for _ in range(2):  # Gram-Schmidt is done twice, for orthogonality.
            part = rest @ basis
            weights += part
            rest -= basis @ part
        length = np.linalg.norm(rest)
        if length <= DEPENDENT:
            return self.solve(weights)
        self.q[:, size] = rest / length
        self.r[:size, size] = weights
        self.r[size, size] = length
        self.members.append(member)
        self.rows.append(self._spare_rows.pop())
        return None

    def delete(self, position: int) -> None:
        size = len(self.members)
        if position < size - 1:
            tail = slice(position, size)
            q, r = qr_delete(
                self.q[:, tail], self.r[tail, tail], 0, which="col", overwrite_qr=True,
                check_finite=False,
            )  # fmt: skip
            kept = slice(position, size - 1)
            self.q[:, kept] = q[:, : len(r.T)]
            self.r[kept, kept] = r[: len(r.T)]
            self.r[:position, kept] = self.r[:position, position + 1 : size]
        del self.members[position]
        self._spare_rows.insert(0, self.rows.pop(position))


class ActiveSet:
    """The method's state. It changes `coef` and `residual` in place, and `columns` is Z.T."""

    def __init__(
        self, columns: Floats, terms: PenaltyTerms, coef: Floats, residual: Floats
    ) -> None:
        self.columns = columns
        self.terms = terms
        self.coef = coef
        self.residual = residual
        self.roots = np.sqrt(terms.l2)
        self.signs = np.sign(coef)
        self.heading = 0.0  # The sign of the move that the entering feature is to make.
        self.factor = UpdatedQR(len(residual), bool(terms.l2.any()))
        self.is_stuck = np.zeros(len(coef), bool)  # Rounding keeps these features from entering.

    def minimise(self) -> bool:
        """Return whether the KKT conditions came to hold."""
        free = np.flatnonzero(self.terms.are_free(self.coef[None]))
        for feature in free[np.argsort(self.terms.l1[free], kind="stable")].tolist():
            checkpoint()
            self.factor.append(feature, self.columns[feature], self.roots[feature])
        entering = None
        for _ in range(CHANGES_PER_ROW * len(self.residual)):
            checkpoint()
            if self.factor.members and not self._step(entering):
                entering = None
            elif (entering := self._worst_violator()) is None:
                return True
            else:
                self._admit(entering)
        return False

    def _step(self, entering: int | None) -> bool:
        """Move towards the minimum on the factor's members. Return whether the step got there."""
        factor = self.factor
        members = np.array(self.factor.members)
        basis = factor.q[:, : len(members)]
        residual = np.zeros(len(factor.q))
        residual[: factor.n_rows] = self.residual
        if factor.has_extras:
            residual[factor.rows] = -(self.roots * self.coef)[members]
        slopes = (self.terms.l1 * self.signs)[members]
        projected = residual @ basis - factor.solve(slopes, transposed=True)
        share, blocker = self._move(members, factor.solve(projected), 1.0)
        self.residual -= share * (basis @ projected)[: factor.n_rows]
        if blocker is not None:
            self.is_stuck[members[blocker]] = not share and members[blocker] == entering
            factor.delete(blocker)
        return blocker is None

    def _worst_violator(self) -> int | None:
        l1, l2, lower, upper = self.terms
        gradient = self.columns @ self.residual - l2 * self.coef
        signs = np.where(self.coef, np.sign(self.coef), np.sign(gradient))
        slopes = np.where((self.coef != 0) | (np.abs(gradient) > l1), gradient - l1 * signs, 0.0)
        may_move = np.where(slopes > 0, self.coef < upper, self.coef > lower) & ~self.is_stuck
        may_move[self.factor.members] = False
        noise = NOISE * max(float(np.linalg.norm(self.residual)), NOISE)
        ratios = may_move * (np.abs(slopes) - noise) / (l1 + noise)
        worst = int(ratios.argmax())
        if ratios[worst] <= 1e-9:
            return None
        self.signs[worst] = signs[worst]
        self.heading = np.sign(slopes[worst])
        return worst

    def _admit(self, feature: int) -> None:
        column = self.columns[feature]
        root = self.roots[feature]
        while (mix := self.factor.append(feature, column, root)) is not None:
            moving = np.array([*self.factor.members, feature])
            direction = self.heading * np.append(-mix, 1.0)
            is_gain = (self.terms.l1 * self.signs)[moving] @ direction < 0
            blocker = self._move(moving, direction, np.inf)[1] if is_gain else None
            if blocker is None or blocker == len(mix):
                self.is_stuck[feature] = blocker is None
                return
            self.factor.delete(blocker)

    def _move(self, features: Indices, direction: Floats, most: float) -> tuple[float, int | None]:
        """Move by the ratio test.

        Return the share of the direction taken, and the position that stopped it.
        """
        l1, _, lower, upper = self.terms.take(features)
        limits = np.where(direction > 0, upper, lower)
        crosses = (
            (l1 > 0) & (self.signs[features] * direction < 0) & ((limits > 0) == (direction > 0))
        )
        limits[crosses] = 0.0
        with np.errstate(over="ignore"):
            shares = np.divide(
                limits - self.coef[features], direction, out=l1 + np.inf, where=direction != 0
            )
        first = int(shares.argmin())
        share = max(min(shares[first], most), 0.0)
        if share < np.inf:
            self.coef[features] += share * direction
        if shares[first] >= most:
            return share, None
        self.coef[features[first]] = limits[first]
        return share, first

"""A workload's data and alphas, and a judge of answers that uses only NumPy."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
from scipy import sparse

L1_JOBS = ("fit", "path", "cv")
FOLDS = 5
# scikit-learn's default tol, with room for rounding in a solver that stops right on it.
ITERATIVE_GAP = 1.001e-4
DIRECT_GAP = 1e-7  # dense ridge and least squares have no tolerance to hide behind


def best_time(run, seconds=0.5):
    """The least time of repeated calls, made for about so many seconds; and the last result."""
    times = []
    while not times or sum(times) < seconds:
        start = perf_counter()
        result = run()
        times.append(perf_counter() - start)
    return min(times), result


@dataclass
class Problem:
    job: str
    X: np.ndarray | sparse.csr_matrix
    y: np.ndarray
    alphas: np.ndarray
    l1_ratio: float

    @classmethod
    def of(cls, workload):
        X, y = workload.load()
        if workload.job == "path":  # path functions fit no intercept
            y -= y.mean(axis=0)
            if not sparse.issparse(X):
                X -= X.mean(axis=0)
        problem = cls(workload.job, X, y, np.array([workload.alpha]), workload.l1_ratio)
        if workload.job == "ridgecv":
            problem.alphas = np.geomspace(1e-2, 1e4, 20)
        elif workload.depth:
            grid = problem.alpha_max() * np.geomspace(1, 1 / workload.depth, 100)
            problem.alphas = grid[-1:] if workload.job == "fit" else grid
        return problem

    @property
    def targets(self):
        """y, centred, with a column per task."""
        return (self.y - self.y.mean(axis=0, dtype=float)).reshape(len(self.y), -1)

    @property
    def is_direct(self):
        return self.job not in L1_JOBS and not sparse.issparse(self.X)

    @property
    def target_gap(self):
        return DIRECT_GAP if self.is_direct else ITERATIVE_GAP

    def alpha_max(self):
        products = self.X.T @ self.targets.astype(self.X.dtype)
        return float(np.linalg.norm(products, axis=1).max()) / len(self.y) / self.l1_ratio

    def gap(self, alphas, coefs):
        """The worst duality gap of these solutions over ||y - mean(y)||^2, in float64."""
        X, Y = self.X.astype(float, copy=False), self.targets
        measure = self._lasso_gap if self.job in L1_JOBS else self._ridge_gap
        gaps = []
        for alpha, coef in zip(alphas, coefs, strict=True):
            W = coef.reshape(X.shape[1], -1).astype(float)
            R = Y - X @ W
            if self.job != "path":
                R -= R.mean(axis=0)
            gaps.append(measure(X, Y, W, R, alpha))
        return float(np.max(gaps) / np.sum(Y**2))

    def _lasso_gap(self, X, Y, W, R, alpha):
        l1, l2 = len(Y) * alpha * self.l1_ratio, len(Y) * alpha * (1 - self.l1_ratio)
        smooth = (np.sum(R**2) + l2 * np.sum(W**2)) / 2
        primal = smooth + l1 * np.linalg.norm(W, axis=1).sum()
        shrink = l1 / max(l1, np.linalg.norm(X.T @ R - l2 * W, axis=1).max())
        return primal - (shrink * np.sum(R * Y) - shrink**2 * smooth)

    def _ridge_gap(self, X, Y, W, R, alpha):
        gradient = X.T @ R - alpha * W
        if alpha > 0:
            return np.sum(gradient**2) / (2 * alpha)
        # Least squares: the part of the residual that the columns could still explain.
        centred = X - X.mean(axis=0)
        return np.sum(gradient * np.linalg.solve(centred.T @ centred, gradient)) / 2

    def floor(self):
        """The name and NumPy's time of one step that a solver can hardly avoid."""
        X = self.X
        is_tall_search = self.job == "cv" and not sparse.issparse(X) and X.shape[0] > X.shape[1]
        if self.is_direct or is_tall_search:
            A = X if X.shape[0] > X.shape[1] else X.T
            return "X'X", best_time(lambda: A.T @ A, 0.1)[0]
        ones = np.ones(X.shape[0], X.dtype)
        return "pass", best_time(lambda: X.T @ ones, 0.1)[0]

"""What the solver is told, and what it hands back."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from fastreg._design.coarse import Scan
from fastreg._types import Flags, Floats, Indices


class SolverOptions(NamedTuple):
    tol: float = 1e-4
    # The most iterations for one alpha: sweeps for the squared loss, and Newton steps for others.
    max_iter: int = 1000
    # With a seed, sweeps visit the features in random order.
    seed: int | None = None
    # A path ends before a solution has more penalised features than this.
    max_features: int | None = None
    # Whether to show a progress bar.
    verbose: bool = False

    def with_max_features(self, max_features: int | None) -> "SolverOptions":
        return self._replace(max_features=max_features)


class Accuracy(NamedTuple):
    tol: float
    residual_scale: float  # The root mean square residual of the null model.
    polish_work: float  # The work that may go into each solution beyond tol.


class Segment(NamedTuple):
    """The solutions for some consecutive alphas of a path, in the solver's units."""

    positions: slice  # The places of these alphas in the path's grid.
    alphas: Floats
    features: Indices  # The coefficients of all other features are zero.
    coefs: Floats  # (n_alphas, n_tasks, len(features))
    gaps: Floats
    n_iter: Indices
    is_converged: Flags  # False where the solver ran out of iterations.
    # The linear predictors at the columns' means, of shape (n_alphas, n_tasks). The squared loss
    # has none: they are the means of y.
    intercepts: Floats | None = None

    @classmethod
    def concatenate(cls, parts: Sequence["Segment"]) -> "Segment":
        """Join consecutive segments that have intercepts, and the same features."""
        if len(parts) == 1:
            return parts[0]
        _, alphas, _, *others = zip(*parts, strict=True)
        positions = slice(parts[0].positions.start, parts[-1].positions.stop)
        joined = [np.concatenate(values) for values in others]
        return cls(positions, np.concatenate(alphas), parts[0].features, *joined)

    def within(self, max_features: int | None, is_penalised: Flags) -> "Segment":
        """Return the solutions before the first that has more penalised features than this."""
        if max_features is None:
            return self
        sizes = (self.coefs.any(axis=1) & is_penalised[self.features]).sum(axis=1)
        return self.head(int(np.append(sizes > max_features, True).argmax()))

    def head(self, count: int) -> "Segment":
        """Return the first solutions, without the features that only the others use."""
        start = self.positions.start
        is_used = self.coefs[:count].any(axis=(0, 1))
        return Segment(
            slice(start, start + count),
            self.alphas[:count],
            self.features[is_used],
            self.coefs[:count].compress(is_used, axis=2),
            self.gaps[:count],
            self.n_iter[:count],
            self.is_converged[:count],
            None if self.intercepts is None else self.intercepts[:count],
        )

    def support_sizes(self) -> Indices:
        """Count the features that each solution uses."""
        return self.coefs.any(axis=1).sum(axis=1)


class AlphaSolver(Protocol):
    """Solves for each alpha of a path in turn. `PathSolver` describes the attributes."""

    stop: int
    end: int
    scan_request: Floats | None

    def advance(self, scanned: Scan | None = None) -> Iterator[Segment]:
        """Yield solutions until the stop, or until `scan_request` must be answered."""

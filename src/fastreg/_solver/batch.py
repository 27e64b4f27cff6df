"""Solutions for consecutive alphas of a path, as they pass from descent to the caller."""

from dataclasses import dataclass

import numpy as np

from fastreg._solver.descent import Status
from fastreg._types import Flags, Floats, Indices


@dataclass(frozen=True)
class Stopping:
    tol: float
    max_sweeps: int  # for each alpha
    seed: int | None = None  # for sweeps in random order


@dataclass(frozen=True)
class Segment:
    """Certified solutions, in the solver's units, from position `start` of the path."""

    start: int
    features: Indices  # in increasing order; all others are zero
    coefs: Floats  # (n_alphas, n_tasks, len(features))
    gaps: Floats
    n_sweeps: Indices
    fell_short: Flags

    @property
    def positions(self) -> slice:
        return slice(self.start, self.start + len(self.gaps))


class Batch:
    """Solutions on a working set, not yet checked against the features outside it."""

    def __init__(
        self, alphas: Floats, sweeps_left: Indices, shape: tuple[int, int], n_samples: int
    ) -> None:
        count, (n_tasks, size) = len(alphas), shape
        self.alphas, self.sweeps_left = alphas, sweeps_left
        self.n_guesses = 0
        self.coefs = np.zeros((count, n_tasks, size))
        self.residuals = np.empty((count, n_tasks, n_samples))
        self.gaps, self.noises = np.empty((2, count))
        self.statuses = np.empty(count, np.intp)

    @property
    def is_rough(self) -> bool:
        return bool(self.statuses[0] == Status.ROUGH)

    def segment(self, part: slice, start: int, features: Indices, max_sweeps: int) -> Segment:
        coefs = self.coefs[part]
        used = np.flatnonzero(coefs.any(axis=(0, 1)))
        used = used[np.argsort(features[used])]
        return Segment(
            start,
            features[used],
            coefs.take(used, axis=2),
            self.gaps[part],
            max_sweeps - self.sweeps_left[part],
            self.statuses[part] == int(Status.OUT_OF_SWEEPS),
        )

"""Estimates the share of the work that is done, along paths whose last alphas cost the most.

An alpha with s features in its support costs about

    ALPHA_WORK + scan_work * (SCANS + SWEEPS * s / n_features) + PAIR_WORK * s^2.

Beyond the alphas solved so far, s follows a logistic curve towards the largest possible support.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Lock

import numpy as np

from fastreg._design.design import Design
from fastreg._types import Floats, Indices

# A grid is cut into at most this many stages of consecutive alphas, so that an update stays cheap.
MAX_STAGES = 100
# The growth of the support is extrapolated from this many of the latest stages.
TREND_STAGES = 10
# The work of one alpha, however small its support.
ALPHA_WORK = 1e5
# The scans of X for each alpha and path. There are so few because paths share their scans.
SCANS = 0.1
# The sweeps over the support for each alpha and path.
SWEEPS = 20.0
# The work for each pair of features in the support, in Gram matrices and Newton steps.
PAIR_WORK = 20.0
BAR_FORMAT = "{l_bar}{bar}| [{elapsed}<{remaining}{postfix}]"

# A display is given the share of the work that is done, the fits that are done, and all the fits.
Display = Callable[[float, int, int], None]


class Progress:
    def __init__(self, display: Display) -> None:
        self._display = display
        self._lock = Lock()

    def expect(self, design: Design, n_alphas: int, n_paths: int) -> None:
        n_tasks, self._n_features = design.correlations.shape
        self._scan_work = design.scan_work * n_tasks
        self._largest_support = min(self._n_features, design.n_samples * n_tasks)
        self._n_paths = n_paths
        self._stages_per_alpha = min(n_alphas, MAX_STAGES) / n_alphas
        # These two hold, for each stage, the number of solutions and the sum of their sizes.
        self._n_done = np.zeros(0)
        self._total_sizes = np.zeros(0)
        self._lay_out_stages(n_alphas)

    def record(self, first: int, sizes: Indices) -> None:
        """Count the solutions from position `first` on, given each path's row of support sizes."""
        with self._lock:
            stop = first + sizes.shape[1]
            if stop > len(self._stages):  # An open grid has gone on further than was expected.
                self._lay_out_stages(stop + len(self._stages) // 4)
            stages = self._stages[first:stop]
            np.add.at(self._n_done, stages, len(sizes))
            np.add.at(self._total_sizes, stages, sizes.sum(axis=0))
            work = self._work_per_alpha(self._support_sizes())
            share = min(float(self._n_done @ work / (self._n_expected @ work)), 1.0)
            self._display(share, int(self._n_done.sum()), int(self._n_expected.sum()))

    def _lay_out_stages(self, n_alphas: int) -> None:
        self._stages = (np.arange(n_alphas) * self._stages_per_alpha).astype(int)
        self._n_expected = self._n_paths * np.bincount(self._stages)
        n_new = len(self._n_expected) - len(self._n_done)
        self._n_done = np.pad(self._n_done, (0, n_new))
        self._total_sizes = np.pad(self._total_sizes, (0, n_new))

    def _support_sizes(self) -> Floats:
        """Return the mean size of the support at each stage, as seen or else as forecast."""
        n_seen = np.count_nonzero(self._n_done)
        seen = self._total_sizes[:n_seen] / self._n_done[:n_seen]
        recent = seen[-TREND_STAGES:] + 1
        ceiling = max(self._largest_support, seen.max()) + 2
        logits = np.log(recent / (ceiling - recent))
        growth = max(logits[-1] - logits[0], 0.0) / max(len(recent) - 1, 1)
        ahead = logits[-1] + growth * np.arange(1, len(self._n_done) - n_seen + 1)
        return np.concatenate([seen, ceiling / (1 + np.exp(-ahead))])

    def _work_per_alpha(self, sizes: Floats) -> Floats:
        passes = SCANS + SWEEPS * sizes / self._n_features
        return ALPHA_WORK + self._scan_work * passes + PAIR_WORK * sizes**2


@contextmanager
def progress_bar() -> Iterator[Progress]:
    from tqdm.auto import tqdm

    # Without smoothing, the time left follows from the share done, even after that was revised.
    with tqdm(total=1.0, smoothing=0, miniters=0, bar_format=BAR_FORMAT) as bar:

        def display(share: float, n_done: int, n_fits: int) -> None:
            bar.set_postfix_str(f"{n_done}/{n_fits} fits", refresh=False)
            bar.n = share
            bar.update(0)

        yield Progress(display)
        bar.n = 1.0  # The count may fall short, since folds without weight are passed over.

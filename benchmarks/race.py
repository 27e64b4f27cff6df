"""Times each library, in a process of its own, at the loosest tolerance that reaches the gap."""

import subprocess
import sys
from dataclasses import dataclass
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Timer
from time import perf_counter

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from .exchange import load_answer, save_problem, save_problem_for_r
from .problem import L1_JOBS

DEFAULT = 0  # stands for a library's own default tolerance
# Theirs bound a change in the objective, not a gap, and so must go much lower.
CHANGE_TOLERANCES = (DEFAULT, 1e-9, 1e-10, 1e-11, 1e-12, 1e-14, 1e-17)
GAP_TOLERANCES = (DEFAULT, 1e-5, 1e-6, 1e-8)
TOLERANCES = {
    "fastreg": (DEFAULT,),
    "scikit-learn": (DEFAULT, 1e-4, 1e-5, 1e-6),
    "adelie": CHANGE_TOLERANCES,
    "glmnet": CHANGE_TOLERANCES,
    "celer": GAP_TOLERANCES,
    "skglm": GAP_TOLERANCES,
    "intelex": GAP_TOLERANCES,
}
JOBS = {
    "adelie": ("fit", "path"),
    "glmnet": L1_JOBS,
    "celer": L1_JOBS,
    "skglm": ("fit", "path"),
    "intelex": ("fit", "ridge", "ols"),
}
LEAD_IN = 15  # alphas by which the path solvers may approach a single fit, as their authors advise
REPEAT_SECONDS = 0.4  # a certified run is repeated for this long, and the least time counts
CHEAP_SECONDS = 0.3  # a run shorter than this is tightened even when it cannot win
NOISY_SECONDS = 2.0  # a run longer than this is not repeated


@dataclass
class Result:
    seconds: float  # a lower bound, unless certified; NaN if the library failed
    gap: float = inf
    certified: bool = False


class Contender:
    """A library's worker process. It lives on between problems, so skglm compiles only once."""

    def __init__(self, name, command):
        self.name, self.command = name, command
        self._start()

    def _start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(
            self.command, cwd=Path(__file__).parent.parent, text=True, **pipes
        )
        self.version = self._reply()
        if self.version is None:
            sys.exit(f"{self.name} did not start: {' '.join(self.command)}")

    def _reply(self):
        """The next message, among whatever the library prints; None if the worker has ended."""
        return next((line[1:].strip() for line in self.process.stdout if line[0] == "@"), None)

    def close(self):
        self.process.kill()
        self.process.communicate()

    def can_do(self, problem):
        if self.name == "intelex" and (sparse.issparse(problem.X) or problem.y.ndim == 2):
            return False  # it leaves these to scikit-learn
        return self.name not in JOBS or problem.job in JOBS[self.name]

    def run(self, problem, folder, tol, repeat_seconds, limit):
        print(tol, repeat_seconds, folder, file=self.process.stdin, flush=True)
        self._reply()
        start = perf_counter()
        watchdog = Timer(limit, self.process.kill)
        watchdog.start()
        reply = self._reply()
        watchdog.cancel()
        if reply is None:
            timed_out = perf_counter() - start >= limit
            self.close()
            self._start()
            return Result(limit if timed_out else np.nan)
        seconds, alphas, coefs = load_answer(folder)
        if len(coefs) != len(alphas):
            return Result(seconds)
        with threadpool_limits(1):  # or BLAS's idle threads would spin during the next timing
            gap = problem.gap(alphas, coefs)
        return Result(seconds, gap, gap <= problem.target_gap)


def tighten(contender, problem, folder, best, limit):
    """Lower the tolerance until the gap is reached, time is up or the run is slower than `best`."""
    spent = 0.0
    for tol in TOLERANCES[contender.name][: 1 if problem.is_direct else None]:
        result = contender.run(problem, folder, tol, 0, limit)
        if result.certified and result.seconds < NOISY_SECONDS:
            again = contender.run(problem, folder, tol, REPEAT_SECONDS, limit + REPEAT_SECONDS)
            result.seconds = min(result.seconds, again.seconds)
        spent += result.seconds
        if result.certified or not (result.seconds < max(best, CHEAP_SECONDS) and spent < limit):
            break
    return result


def race(problem, contenders, limit):
    """The result of each contender that can do the job, by name."""
    results = {}
    best = inf  # among fastreg's rivals
    with TemporaryDirectory() as name:
        folder = Path(name)
        save_problem(problem, folder)
        for contender in contenders:
            if not contender.can_do(problem):
                continue
            if contender.name == "glmnet":
                save_problem_for_r(problem, folder)
            grids = [problem.alphas]
            if problem.job == "fit" and contender.name in ("adelie", "glmnet"):
                grids.insert(0, np.geomspace(problem.alpha_max(), problem.alphas[0], LEAD_IN))
            tries = []
            for alphas in grids:
                alphas.tofile(folder / "alphas.bin")
                # scikit-learn is the baseline of every row, so it is worth a longer wait.
                patience = 3 * limit if contender.name == "scikit-learn" else limit
                tries.append(tighten(contender, problem, folder, best, patience))
                if tries[-1].certified and contender.name != "fastreg":
                    best = min(best, tries[-1].seconds)
            results[contender.name] = min(tries, key=lambda t: (not t.certified, t.seconds))
    return results

"""Times one Python library for `compare`, in the interpreter that has it installed.

Each line of input is "tol seconds folder", where a tol of 0 means the library's default. The reply
is "@ready" when timing starts and "@done" when the answer is in the folder. glmnet.R does the same.
"""

import sys
import warnings
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse

from .contenders import solver
from .exchange import load_problem, save_answer
from .problem import best_time

DISTRIBUTIONS = {"intelex": "scikit-learn-intelex"}


def warm_up(library, problem):
    """Solve a corner of the problem, so that imports and compilation are not timed."""
    X = problem.X[:50, :10]
    X = X if sparse.issparse(X) else X.copy(order="K")
    corner = replace(problem, X=X, y=problem.y[:50])
    corner.alphas = corner.alpha_max() * np.array([0.1, 0.01])
    solver(library, corner)()


def main(library):
    warnings.simplefilter("ignore")
    print("\n@" + version(DISTRIBUTIONS.get(library, library)), flush=True)
    for line in sys.stdin:
        tol, seconds, folder = line.rstrip("\n").split(" ", 2)
        problem = load_problem(Path(folder))
        warm_up(library, problem)
        solve = solver(library, problem, float(tol))
        print("\n@ready", flush=True)
        best, answer = best_time(solve, float(seconds))
        save_answer(best, *answer, Path(folder))
        print("\n@done", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])

"""Problems and answers as files, which other interpreters can read whatever their versions."""

import numpy as np
from scipy import sparse

from .problem import Problem


def save_problem(problem, folder):
    if sparse.issparse(problem.X):
        sparse.save_npz(folder / "X.npz", problem.X, compressed=False)
    else:
        np.save(folder / "X.npy", problem.X)
    np.savez(folder / "rest.npz", y=problem.y, job=problem.job, l1_ratio=problem.l1_ratio)


def load_problem(folder):
    is_sparse = (folder / "X.npz").exists()
    X = sparse.load_npz(folder / "X.npz") if is_sparse else np.load(folder / "X.npy")
    alphas = np.fromfile(folder / "alphas.bin")
    with np.load(folder / "rest.npz") as rest:
        return Problem(str(rest["job"]), X, rest["y"], alphas, float(rest["l1_ratio"]))


def save_problem_for_r(problem, folder):
    arrays = {"head": [*problem.X.shape, problem.l1_ratio], "y": problem.y.T}
    if sparse.issparse(problem.X):
        columns = problem.X.tocsc()
        arrays |= {"X": columns.data, "rows": columns.indices, "starts": columns.indptr}
    else:
        arrays["X"] = problem.X.T
    for name, values in arrays.items():
        np.ascontiguousarray(values, dtype=float).tofile(folder / f"{name}.bin")
    (folder / "job.txt").write_text(problem.job + "\n")


def save_answer(seconds, alphas, coefs, folder):
    np.concatenate([[seconds, len(alphas)], alphas, np.ravel(coefs)]).tofile(folder / "answer.bin")


def load_answer(folder):
    """Seconds, alphas, and a row of coefficients per alpha: none if the solver gave up."""
    (seconds, count), rest = np.split(np.fromfile(folder / "answer.bin"), [2])
    alphas, coefs = np.split(rest, [int(count)])
    return seconds, alphas, coefs.reshape(len(alphas), -1) if coefs.size else coefs

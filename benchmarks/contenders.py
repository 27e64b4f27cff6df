"""How each Python library is asked to solve a problem."""

from importlib import import_module

import numpy as np
from scipy import sparse

from .problem import FOLDS

MODULES = {"scikit-learn": "sklearn.linear_model", "intelex": "sklearnex.linear_model"}
MANY_ITERATIONS = 100_000  # once a tolerance is given, it alone should stop the solver


def solver(library, problem, tol=None):
    """A function that solves the problem, and returns its alphas and the coefficients of each."""
    if library == "adelie":
        return _adelie(problem, tol)
    is_preview = library == "intelex" and problem.job == "fit"
    module = import_module(
        "sklearnex.preview.linear_model" if is_preview else MODULES.get(library, library)
    )
    options = {"tol": tol, "max_iter": MANY_ITERATIONS} if tol else {}
    if problem.job == "path":
        return _path(library, module, problem, options)

    def solve():
        model = estimator(module, problem, **options).fit(problem.X, problem.y)
        return [getattr(model, "alpha_", problem.alphas[0])], [model.coef_.T]

    return solve


def estimator(module, problem, **options):
    """The model for the problem, from a module with scikit-learn's class names."""
    if problem.job == "ols":
        return module.LinearRegression()
    if problem.job == "ridge":
        return module.Ridge(alpha=problem.alphas[0], **options)
    if problem.job == "ridgecv":
        return module.RidgeCV(alphas=problem.alphas)
    name = "MultiTask" if problem.y.ndim == 2 else ""
    if problem.l1_ratio == 1:
        name += "Lasso"
    else:
        name += "ElasticNet"
        options["l1_ratio"] = problem.l1_ratio
    if problem.job == "cv":
        return getattr(module, name + "CV")(alphas=problem.alphas, cv=FOLDS, **options)
    return getattr(module, name)(alpha=problem.alphas[-1], **options)


def _path(library, module, problem, options):
    if library in ("celer", "skglm"):
        path, options = estimator(module, problem, fit_intercept=False, **options).path, {}
    else:
        path, options = module.enet_path, options | {"l1_ratio": problem.l1_ratio}
    alphas = problem.alphas
    return lambda: (alphas, path(problem.X, problem.y, alphas=alphas, **options)[1].T)


def _adelie(problem, tol):
    adelie = import_module("adelie")
    X, y = problem.X, problem.y
    kept = slice(len(problem.alphas) - 1 if problem.job == "fit" else 0, None)

    def solve():
        is_sparse = sparse.issparse(X)
        state = adelie.grpnet(
            adelie.matrix.sparse(X.tocsc(), method="naive") if is_sparse else np.asfortranarray(X),
            adelie.glm.multigaussian(y) if y.ndim == 2 else adelie.glm.gaussian(y),
            alpha=problem.l1_ratio,
            lmda_path=problem.alphas / y[0].size,  # its loss is a mean over tasks too
            penalty=np.ones(X.shape[1], X.dtype),
            intercept=problem.job == "fit",
            early_exit=False,
            progress_bar=False,
            **({"tol": tol} if tol else {}),
        )
        return problem.alphas[kept], state.betas[kept].toarray()

    return solve

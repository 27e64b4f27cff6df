"""`ridge_regression`: the coefficients of `Ridge`, without an estimator."""

from typing import Any

from numpy.typing import ArrayLike

from fastreg._estimators import parameters
from fastreg._estimators.declaration import declared
from fastreg._estimators.ridge import Ridge
from fastreg._types import Data, Seed


@declared(parameters.RIDGE_FUNCTION)
def ridge_regression(
    X: Data,
    y: Data,
    alpha: float | ArrayLike,
    *,
    sample_weight: Data | None = None,
    solver: str = "auto",
    max_iter: int | None = None,
    tol: float = 1e-4,
    verbose: bool | int = 0,
    positive: bool = False,
    random_state: Seed = None,
    return_n_iter: bool = False,
    return_intercept: bool = False,
    check_input: bool = True,
) -> Any:
    """Minimise `sum(sample_weight * (y - X @ coef) ** 2) + alpha * sum(coef ** 2)`.

    {parameters}

    Returns
    -------
    coef : ndarray of shape (n_features,) or (n_targets, n_features)
    n_iter : ndarray or None
        Only with `return_n_iter`. It is set by "lsqr", "sag" and "saga".
    intercept : float or ndarray of shape (n_targets,)
        Only with `return_intercept`.

    Examples
    --------
    >>> from fastreg import ridge_regression
    >>> ridge_regression([[1], [2], [3]], [2, 4, 6], alpha=14).round(6)
    array([1.])
    """
    if positive and solver not in ("auto", "lbfgs"):
        raise ValueError(f"With positive=True, only 'lbfgs' solver can be used. Got {solver!r}.")
    if return_intercept and solver not in ("auto", "sag"):
        raise ValueError(
            "In Ridge, only 'sag' solver and 'auto' go with return_intercept=True. Choose one of "
            "them, or use the Ridge class."
        )
    model = Ridge(
        alpha,
        fit_intercept=return_intercept,
        max_iter=max_iter,
        tol=tol,
        solver=solver,
        positive=positive,
        random_state=random_state,
    )
    model.fit(X, y, sample_weight)
    results = [model.coef_]
    if return_n_iter:
        results.append(model.n_iter_)
    if return_intercept:
        results.append(model.intercept_)
    return tuple(results) if len(results) > 1 else model.coef_

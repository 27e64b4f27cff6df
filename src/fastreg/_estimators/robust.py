"""`HuberRegressor` and `QuantileRegressor`."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fastreg._data.categories import Categories
from fastreg._data.outcomes import read_amounts
from fastreg._data.reading import paired_in_memory, read_rows
from fastreg._data.source import Source
from fastreg._data.validation import is_dask
from fastreg._design.linear_fit import LinearFit
from fastreg._design.sample import Sample
from fastreg._estimators import parameters
from fastreg._estimators.base import LinearModel, without_moments
from fastreg._estimators.declaration import declared
from fastreg._estimators.feature_options import factors_on, read_factors
from fastreg._robust.huber import HuberOptions, fit_huber
from fastreg._robust.normal_equations import WIDEST_DENSE_FACTOR
from fastreg._robust.problem import RobustFit, RobustProblem
from fastreg._robust.quantile import MOST_INTERIOR_STEPS, fit_quantile
from fastreg._types import Data, Factors, Floats
from fastreg._warnings import warn

LEAST_SCALE = 10 * np.finfo(float).eps  # scikit-learn floors `scale_` here too.
# A residual below this share of the typical size of y is rounding, even if the scale is less.
LEAST_OUTLIER = 1e-8


class RobustModel(LinearModel):
    """Reads the data and stores the fit of a loss that has its own solver."""

    fit_moments = without_moments("Moments determine only the squared loss.")

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        if is_dask(X):
            raise TypeError(f"{type(self).__name__} needs X in memory. Pass X.compute().")
        y, sample_weight = paired_in_memory(X, y, sample_weight)
        return read_rows(X, *read_amounts(lambda _: None, y, sample_weight))

    def _problem(self, source: Source) -> RobustProblem:
        assert source.rows is not None
        factors = read_factors(factors_on(self.penalty_factor, source), source.schema)
        return RobustProblem(source.rows, self.fit_intercept, self.standardize, factors)

    def _store_result(self, source: Source, result: RobustFit, **attributes: Any) -> Self:
        """As in scikit-learn, the coefficients are float64 whatever X is."""
        coef, intercept = result.fit.rounded(np.dtype(float))
        return self._store(
            source.schema,
            coef_=coef[0],
            intercept_=intercept[0] if self.fit_intercept else 0.0,
            n_iter_=result.n_iter,
            _deviations=(np.arange(coef.shape[1]), result.deviations),
            **attributes,
        )


@declared(parameters.HUBER)
class HuberRegressor(RobustModel, linear_model.HuberRegressor):
    """Linear regression in which rows with large residuals count for less.

    With H(z) equal to z^2 up to `epsilon`, and going on in a straight line, it minimises over the
    coefficients and the scale s::

        sum(s + s * H((y - Xw - c) / s)) + alpha * |w|^2

    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    scale_ : float
        With over half as many features as rows it may be next to zero.
    outliers_ : ndarray of shape (n_samples,)
        Whether each row's residual is over `epsilon * scale_`.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from fastreg import HuberRegressor
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0.1, 0.9, 2.1, 30, 3.9, 5.1]
    >>> HuberRegressor().fit(X, y).coef_.round(1).tolist()
    [1.0]
    """

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        max_iter: int = 100,
        alpha: float = 0.0001,
        warm_start: bool = False,
        fit_intercept: bool = True,
        tol: float = 1e-05,
        penalty_factor: Factors = None,
        standardize: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.epsilon = epsilon
        self.max_iter = max_iter
        self.alpha = alpha
        self.warm_start = warm_start
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _fit(self, source: Source) -> Self:
        problem = self._problem(source)
        options = HuberOptions(self.epsilon, self.alpha, self.max_iter, self.tol)
        start = None
        if self._start(source.schema) is not None:
            start = self.coef_, float(self.intercept_)
        result, scale = fit_huber(problem, options, start)
        if not result.is_converged:
            warn(self._convergence_message(result.n_iter), ConvergenceWarning)
        scale = max(scale, LEAST_SCALE)
        limit = max(self.epsilon * scale, LEAST_OUTLIER * problem.y_unit)
        is_outlier = np.abs(_residuals(source, result.fit)) > limit
        return self._store_result(source, result, scale_=scale, outliers_=is_outlier)

    def _convergence_message(self, n_iter: int) -> str:
        if n_iter == self.max_iter:
            return (
                f"HuberRegressor did not converge in max_iter={n_iter} steps. Raise max_iter, or "
                "alpha. (In scikit-learn's words: lbfgs failed to converge.)"
            )
        return (
            "HuberRegressor stopped short of the minimum. Its scale fell to zero, as it does if "
            "the fit can pass through about half the rows, and the exact method for that takes "
            f"sparse X of at most {WIDEST_DENSE_FACTOR:,} rows or columns. Raise alpha."
        )


@declared(parameters.QUANTILE)
class QuantileRegressor(RobustModel, linear_model.QuantileRegressor):
    """Linear regression of a quantile of y, with an L1 penalty.

    With r = y - Xw - c and q the quantile, it minimises::

        mean(max(q * r, (q - 1) * r)) + alpha * |w|_1

    Where several fits are equally good, it gives one from among them, and not always a vertex.

    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : float
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from fastreg import QuantileRegressor
    >>> X, y = [[0], [1], [2], [3], [4]], [0, 1, 2, 30, 4]
    >>> QuantileRegressor(alpha=0).fit(X, y).coef_.round(6).tolist()
    [1.0]
    """

    def __init__(
        self,
        *,
        quantile: float = 0.5,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "highs",
        solver_options: dict[str, Any] | None = None,
        penalty_factor: Factors = None,
        standardize: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.quantile = quantile
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.solver_options = solver_options
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _fit(self, source: Source) -> Self:
        if source.is_sparse and not self.solver.startswith("highs"):
            raise ValueError(
                f"Solver {self.solver} does not support sparse X. Use solver 'highs' for example."
            )
        max_iter = (self.solver_options or {}).get("maxiter", MOST_INTERIOR_STEPS)
        result = fit_quantile(self._problem(source), self.quantile, self.alpha, max_iter)
        if not result.is_converged:
            warn(
                f"Linear programming for QuantileRegressor did not succeed in {max_iter} steps. "
                "Raise the 'maxiter' of solver_options.",
                ConvergenceWarning,
            )
        return self._store_result(source, result._replace(n_iter=max(result.n_iter, 1)))


def _residuals(source: Source, fit: LinearFit) -> Floats:
    """Return the residuals of all the rows, with or without weight."""
    data = source.rows
    assert data is not None
    assert source.given is not None
    y = source.given[1] if data.offset is None else source.given[1] - data.offset[:, 0]
    n_rows, n_features = data.storage.shape
    every = Sample(n_rows, np.arange(n_rows))
    shift = fit.x_mean / data.x_unit
    products = data.storage.project(every, np.arange(n_features), shift, data.x_unit, fit.coef)
    return y - products[0] / every.roots - fit.y_mean[0]

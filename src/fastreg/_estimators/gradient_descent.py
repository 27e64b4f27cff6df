"""Batch gradient descent, for teaching and study."""

from typing import Literal, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from fastreg._data.categories import Categories
from fastreg._data.reading import read_in_memory
from fastreg._data.source import Source
from fastreg._estimators import parameters
from fastreg._estimators.base import LinearModel, without_moments
from fastreg._estimators.declaration import declared
from fastreg._estimators.ridge_results import ridge_attributes
from fastreg._ridge.gradient_descent import descend
from fastreg._types import Data
from fastreg._warnings import warn


@declared(parameters.GRADIENT_DESCENT)
class GradientDescentRegressor(LinearModel, RegressorMixin, BaseEstimator):
    """Linear regression by batch gradient descent. `Ridge` reaches the same answer directly.

    Minimises `mean((y - X @ coef - intercept) ** 2) / 2 + alpha * sum(coef ** 2) / 2`, summed over
    targets. The mean is weighted by `sample_weight`.

    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    loss_curve_ : list of float
        The objective after each step.
    n_iter_ : int
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from fastreg import GradientDescentRegressor
    >>> model = GradientDescentRegressor(learning_rate=0.1).fit([[0], [1], [2]], [1, 3, 5])
    >>> model.coef_.round(4), model.loss_curve_[0] > model.loss_curve_[-1]
    (array([2.]), True)
    """

    fit_moments = without_moments("it descends on the rows. Ridge gives the same answer.")

    def __init__(
        self,
        learning_rate: float | Literal["auto"] = "auto",
        *,
        alpha: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int = 50_000,
        tol: float = 1e-8,
        categorical_features: Categories = None,
    ) -> None:
        self.learning_rate = learning_rate
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.categorical_features = categorical_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        return read_in_memory(X, y, sample_weight)

    def _fitted_strength(self) -> tuple[float, float]:
        return self.alpha, 0.0

    def _fit(self, source: Source) -> Self:
        assert source.rows is not None
        rate = None if self.learning_rate == "auto" else float(self.learning_rate)
        fit, losses, is_converged = descend(
            source.rows, self.fit_intercept, self.alpha, rate, self.max_iter, self.tol
        )
        if not is_converged:
            warn(
                f"Gradient descent did not converge in {self.max_iter} steps. It is slow on "
                "correlated columns: raise max_iter, or solve directly with Ridge.",
                ConvergenceWarning,
            )
        attributes = ridge_attributes(
            source.schema, fit, self.fit_intercept, flattens_column_y=False
        )
        return self._store(source.schema, **attributes, loss_curve_=losses, n_iter_=len(losses))

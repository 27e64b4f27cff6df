"""Batch gradient descent, for teaching and study."""

from typing import ClassVar, Literal, Self

from sklearn.exceptions import ConvergenceWarning

from fastreg._data.memory import read_dataset
from fastreg._data.reading import paired_in_memory
from fastreg._data.validation import is_dask
from fastreg._estimators.base import public
from fastreg._estimators.parameters import BOOLEAN, either, integer, one_of, real
from fastreg._estimators.quadratic import QuadraticModel
from fastreg._native.threads import own_threads
from fastreg._ridge.gradient_descent import descend
from fastreg._types import Data
from fastreg._warnings import warn


@public
class GradientDescentRegressor(QuadraticModel):
    """Linear regression by batch gradient descent. `Ridge` reaches the same answer directly.

    Minimises `mean((y - X @ coef - intercept) ** 2) / 2 + alpha * sum(coef ** 2) / 2`, summed over
    targets. The mean is weighted by `sample_weight`.

    Parameters
    ----------
    learning_rate : "auto" or float, default="auto"
        "auto" descends on standardised columns, with a step that is safe for their curvature.
        A number multiplies the plain gradient, starting from zero; divergence is a ValueError.
    alpha : float, default=0.0
    fit_intercept : bool, default=True
    max_iter : int, default=50_000
    tol : float, default=1e-8
        Stop when no standardised gradient exceeds this share of the spread of y.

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

    _flattens_one_target = False
    _rules: ClassVar = {
        "learning_rate": either(one_of("auto"), real(strict=True)),
        "alpha": real(),
        "fit_intercept": BOOLEAN,
        "max_iter": integer(),
        "tol": real(),
    }

    def __init__(
        self,
        learning_rate: float | Literal["auto"] = "auto",
        *,
        alpha: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int = 50_000,
        tol: float = 1e-8,
    ) -> None:
        self.learning_rate, self.alpha, self.fit_intercept = learning_rate, alpha, fit_intercept
        self.max_iter, self.tol = max_iter, tol

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : float or array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        self._check_parameters()
        rate = None if self.learning_rate == "auto" else float(self.learning_rate)
        if not is_dask(X):  # which is refused below, before anything is computed
            y, sample_weight = paired_in_memory(X, y, sample_weight)
        with own_threads():
            data = read_dataset(X, y, sample_weight)
            fit, losses, converged = descend(
                data, self.fit_intercept, self.alpha, rate, self.max_iter, self.tol
            )
        if not converged:
            warn(
                f"Gradient descent did not converge in {self.max_iter} steps. It is slow on "
                "correlated columns: raise max_iter, or solve directly with Ridge.",
                ConvergenceWarning,
            )
        return self._store_fit(data.schema, fit, loss_curve_=losses, n_iter_=len(losses))

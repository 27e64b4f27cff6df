"""Least squares with an L2 penalty."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.utils import Tags

from fastreg._data.memory import read_dataset
from fastreg._data.reading import paired_in_memory
from fastreg._data.source import Source
from fastreg._data.validation import is_dask, read_features
from fastreg._design.schema import Schema
from fastreg._design.storage.storage import Storage
from fastreg._estimators.base import SingleFit, public
from fastreg._estimators.parameters import RIDGE_RULES, SKLEARN_SOLVERS
from fastreg._estimators.quadratic import QuadraticModel
from fastreg._ridge.forms import RidgeOptions
from fastreg._types import Data, Floats, Seed


@public
class Ridge(QuadraticModel, SingleFit, linear_model.Ridge):
    """Least squares with an L2 penalty.

    Minimises `sum(sample_weight * (y - X @ coef - intercept) ** 2) + alpha * sum(coef ** 2)`.

    Parameters
    ----------
    alpha : float or array-like of shape (n_targets,), default=1.0
    fit_intercept : bool, default=True
    copy_X : bool, default=True
        Has no effect: X is never changed.
    max_iter : int, optional
        The limit for iterative solvers.
    tol : float, default=1e-4
        The accuracy of iterative solvers.
    solver : {"auto", "cholesky", "svd", "sparse_cg", "lsqr", "sag", "saga", "lbfgs"}
        The default, "auto", is exact unless X is large and sparse. The last four are
        run by scikit-learn.
    positive : bool, default=False
        Keep the coefficients from being negative.
    random_state : int or RandomState, optional
        For "sag" and "saga".
    standardize : bool, default=False
        Penalise as if each column had variance one. `coef_` stays in the original units.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    n_iter_ : ndarray of shape (n_targets,) or None
        Set by "lsqr", "sag" and "saga".
    solver_ : str
        scikit-learn's name for the kind of method used.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from fastreg import Ridge
    >>> Ridge(alpha=2.0).fit([[0], [1], [2]], [0, 1, 2]).coef_.round(6)
    array([0.5])
    """

    _rules = RIDGE_RULES
    standardize = False  # for older pickles

    def __init__(
        self,
        alpha: float | ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Seed = None,
        standardize: bool = False,
    ) -> None:
        self.alpha, self.fit_intercept, self.copy_X = alpha, fit_intercept, copy_X
        self.max_iter, self.tol, self.solver, self.positive = max_iter, tol, solver, positive
        self.random_state, self.standardize = random_state, standardize

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : float or array-like of shape (n_samples,), optional

        Returns
        -------
        self
        """
        if self.solver not in SKLEARN_SOLVERS or is_dask(X):  # without rows, ours stands in
            return super().fit(X, y, sample_weight)
        self._check_parameters()
        return self._fit_with_sklearn(X, y, sample_weight)

    def _fit(self, source: Source) -> Self:
        if source.rows and source.rows.storage.is_sparse and not self._takes_sparse():
            self._refuse_sparse()
        alphas = self._alphas(source.schema)
        options = RidgeOptions(
            self.fit_intercept, alphas.min(), self.positive, self.solver, self.tol, self.max_iter,
            self.standardize,
        )  # fmt: skip
        fit = self._fit_system(system := options.system(source), alphas)
        return self._store_fit(source.schema, fit, n_iter_=None, solver_=system.method)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse()
        return tags

    def _takes_sparse(self) -> bool:
        return self.solver != "svd" and not (self.solver == "cholesky" and self.fit_intercept)

    def _refuse_sparse(self) -> None:
        advice = "Use solver='auto', which is exact unless X is large."
        if self.fit_intercept:
            raise ValueError(
                f"solver={self.solver!r} does not support fitting the intercept on sparse data. "
                + advice
            )
        raise TypeError(f"SVD solver does not support sparse inputs. {advice}")

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.solver == "lbfgs" and not self.positive:
            raise ValueError("'lbfgs' solver can be used only when positive=True.")
        if self.standardize and self.solver in SKLEARN_SOLVERS:
            raise ValueError(
                f"solver={self.solver!r} is run by scikit-learn, which has no standardize. Use "
                "solver='auto'."
            )
        if self.positive and self.solver not in ("auto", "lbfgs"):
            raise ValueError(
                f"solver={self.solver!r} does not support positive fitting. Use 'auto' or 'lbfgs'."
            )

    def _alphas(self, schema: Schema) -> Floats:
        alphas = np.asarray(self.alpha, dtype=float).ravel()
        if len(alphas) not in (1, schema.n_targets):
            raise ValueError(
                "Number of targets and number of penalties do not correspond: "
                f"{len(alphas)} != {schema.n_targets}"
            )
        if not 0 <= alphas.min() <= alphas.max() < np.inf:
            raise ValueError(f"Each alpha must be finite and not negative. Got {alphas}.")
        return np.full(schema.n_targets, alphas)

    def _fit_with_sklearn(self, X: Data, y: Data, sample_weight: Data | None) -> Self:
        """The input is read and checked as for any other solver, and scikit-learn copies X."""
        y, sample_weight = paired_in_memory(X, y, sample_weight)
        data = read_dataset(X, y, sample_weight)
        data.require_finite(data.storage.column_sums(data.sample, data.sample.weights).second)
        self._alphas(data.schema)  # which checks them
        matrix = read_features(X)[0]
        if isinstance(matrix, Storage):
            matrix = np.asarray(X, float)
        shared = Ridge._rules.keys() - {"standardize", "copy_X"}
        theirs = linear_model.Ridge(**{name: getattr(self, name) for name in shared})
        theirs.fit(matrix, y, data.weights)
        fitted = ("coef_", "intercept_", "n_iter_", "solver_")
        return self._store(data.schema, **{name: getattr(theirs, name) for name in fitted})

"""Least squares with an L2 penalty."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import linear_model
from sklearn.utils import Tags

from fastreg._data.categories import Categories
from fastreg._data.source import Source
from fastreg._data.validation import as_matrix
from fastreg._design.schema import Schema
from fastreg._estimators import parameters
from fastreg._estimators.base import LinearModel
from fastreg._estimators.declaration import declared
from fastreg._estimators.ridge_results import (
    fit_by_descent,
    needs_descent,
    ridge_attributes,
    scaling_of,
    solve_system,
)
from fastreg._estimators.solver_names import SKLEARN_RIDGE_SOLVERS
from fastreg._path.model import Model
from fastreg._ridge.forms import RidgeOptions
from fastreg._types import Bounds, Factors, Floats, Seed


class RidgeModel(LinearModel):
    """The fit of `Ridge` and of `RidgeClassifier`."""

    _may_sieve = False

    alpha: float | ArrayLike
    solver: str

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        if source.is_sparse and not self._takes_sparse():
            self._refuse_sparse()
        alphas = self._alphas(schema)
        # scikit-learn needs the original X and y. Without them, our own solver stands in.
        if self.solver in SKLEARN_RIDGE_SOLVERS and source.given:
            return self._fit_with_sklearn(source)
        scaling = scaling_of(self, source)
        least_alpha = min(alphas.tolist())
        largest_alpha = max(alphas.tolist())
        options = RidgeOptions(
            self.fit_intercept,
            least_alpha,
            self.positive,
            self.solver,
            self.tol,
            self.max_iter,
            scaling,
            is_for_one_fit=least_alpha == largest_alpha,
        )
        is_constrained = needs_descent(self, scaling)
        if is_constrained and least_alpha < largest_alpha:
            raise ValueError(
                "bounds, and a penalty_factor of 0 or infinity, need one alpha for all targets."
            )
        if is_constrained or (
            least_alpha == largest_alpha and options.suits_coordinate_descent(source)
        ):
            attributes = fit_by_descent(self, source, scaling, alphas[0], flattens_column_y=True)
            return self._store(schema, **attributes, n_iter_=None, solver_="lbfgs")
        system = options.system(source)
        fit = solve_system(system, alphas, scaling)
        attributes = ridge_attributes(schema, fit, self.fit_intercept, flattens_column_y=True)
        return self._store(schema, **attributes, n_iter_=None, solver_=system.method)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse()
        return tags

    def _model(self, source: Source, l1_ratio: float) -> Model:
        return super()._model(source, 0.0)._replace(sums_loss=True)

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
        if self.solver in SKLEARN_RIDGE_SOLVERS:
            is_set = {
                "standardize": self.standardize,
                "penalty_factor": self.penalty_factor is not None,
                "bounds": self.bounds is not None,
            }
            for name in is_set:
                if is_set[name]:
                    raise ValueError(
                        f"solver={self.solver!r} is run by scikit-learn, which has no {name}. Use "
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
        if not all(0 <= alpha < np.inf for alpha in alphas.tolist()):
            raise ValueError(f"Each alpha must be finite and not negative. Got {alphas}.")
        return np.full(schema.n_targets, alphas)

    def _fit_with_sklearn(self, source: Source) -> Self:
        """The input is checked as for any other solver, and scikit-learn copies X."""
        data = source.rows
        assert data is not None
        assert source.given is not None
        data.require_finite(data.storage.column_sums(data.sample, data.sample.weights).second)
        shared = linear_model.Ridge().get_params().keys() & Ridge._rules.keys() - {"copy_X"}
        theirs = linear_model.Ridge(**{name: getattr(self, name) for name in shared})
        X, y = source.given
        if source.schema.classes is not None:
            y = data.targets
        elif data.offset is not None:
            y = (data.targets * data.y_unit).reshape(np.shape(y))
        theirs.fit(as_matrix(X), y, data.weights)
        return self._store(
            source.schema,
            coef_=theirs.coef_,
            intercept_=theirs.intercept_,
            n_iter_=theirs.n_iter_,
            solver_=theirs.solver_,
        )


@declared(parameters.RIDGE)
class Ridge(RidgeModel, linear_model.Ridge):
    """Least squares with an L2 penalty.

    Minimises `sum(sample_weight * (y - X @ coef - intercept) ** 2) + alpha * sum(coef ** 2)`.

    {parameters}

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
        penalty_factor: Factors = None,
        bounds: Bounds = None,
        categorical_features: Categories = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.standardize = standardize
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.categorical_features = categorical_features

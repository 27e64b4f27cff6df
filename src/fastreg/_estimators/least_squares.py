"""Ordinary least squares."""

from typing import Self

import numpy as np
from sklearn import linear_model
from sklearn.utils import Tags

from fastreg._data.categories import Categories
from fastreg._data.source import Source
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
from fastreg._ridge.forms import RidgeOptions
from fastreg._ridge.system import DirectSystem
from fastreg._types import Bounds, Factors


@declared(parameters.LEAST_SQUARES)
class LinearRegression(LinearModel, linear_model.LinearRegression):
    """Least squares, whatever the units of the columns.

    Minimises `sum(sample_weight * (y - X @ coef - intercept) ** 2)`. Where columns depend on each
    other to within rounding, the coefficients are those of least norm, unless there are `bounds`
    or a `penalty_factor` is 0 or infinite. `positive` needs dense X.

    {parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    rank_ : int
        The rank of the centred, weighted X. Not set for sparse X, or with `positive`, `bounds`
        or `penalty_factor`.
    singular_ : ndarray of shape (min(n_samples, n_features),)
        Its singular values, likewise.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from fastreg import LinearRegression
    >>> model = LinearRegression().fit([[0, 1], [1, 1], [2, 3], [3, 2]], [3, 4, 9, 8])
    >>> model.coef_.round(6)
    array([1., 2.])
    """

    _may_sieve = False

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        penalty_factor: Factors = None,
        bounds: Bounds = None,
        categorical_features: Categories = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.penalty_factor = penalty_factor
        self.bounds = bounds
        self.categorical_features = categorical_features

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.positive
        return tags

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        if source.is_sparse and self.positive:
            raise TypeError(
                "Sparse data was passed for X, but dense data is required when positive=True. "
                "Use '.toarray()', or Ridge(alpha=0, positive=True)."
            )
        scaling = scaling_of(self, source)
        if needs_descent(self, scaling):
            attributes = fit_by_descent(self, source, scaling, 0.0, flattens_column_y=False)
            return self._store(schema, **attributes)
        options = RidgeOptions(
            self.fit_intercept,
            positive=self.positive,
            tol=self.tol,
            scaling=scaling,
            is_for_one_fit=source.is_sparse,
        )
        system = options.system(source)
        fit = solve_system(system, np.zeros(schema.n_targets), scaling)
        attributes = ridge_attributes(schema, fit, self.fit_intercept, flattens_column_y=False)
        if self.positive or source.is_sparse or scaling.factors is not None:
            return self._store(schema, **attributes)
        assert isinstance(system, DirectSystem)
        rank, values = system.rank_and_singular_values()
        n_rows = system.n_rows if source.weights is None else len(source.weights)
        singular = np.zeros(min(n_rows, schema.n_features), schema.dtype)
        singular[: len(values)] = values[: len(singular)]
        return self._store(schema, **attributes, rank_=rank, singular_=singular)

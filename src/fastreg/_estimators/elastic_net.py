"""`ElasticNet`, `Lasso` and their multi-task forms."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn import get_config, linear_model

from fastreg._data.categories import Categories
from fastreg._data.reading import threads_for
from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators import parameters
from fastreg._estimators.base import LinearModel
from fastreg._estimators.declaration import declared
from fastreg._estimators.path_functions import enet_path
from fastreg._estimators.solver_options import Precompute, Selection, read_gram, warn_of_zero_alpha
from fastreg._path.fit import fit_path
from fastreg._path.grid import GivenGrid
from fastreg._path.solutions import Solutions
from fastreg._penalty.spec import MultiTaskSpec
from fastreg._types import Bounds, Data, Factors, Seed


@declared(parameters.SINGLE_FIT)
class ElasticNet(LinearModel, linear_model.ElasticNet):
    """Linear regression with an L1 and an L2 penalty.

    Minimises, for each target on its own::

        |y - Xw - c|^2 / (2 n) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    {parameters}

    {fit_attributes}

    Examples
    --------
    >>> from fastreg import ElasticNet
    >>> ElasticNet(alpha=0.5).fit([[0], [2]], [0, 4]).coef_.round(2).tolist()
    [1.4]
    """

    path = staticmethod(enet_path)

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Precompute = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        categorical_features: Categories = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.categorical_features = categorical_features

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: Data | None = None,
        check_input: bool = True,
        *,
        offset: Data | None = None,
    ) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
        sample_weight : float or array-like of shape (n_samples,), default=None
            Only their proportions matter.
        check_input : bool, default=True
            If False, a Gram matrix that does not belong to X is ignored and is not an error.
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.
        """
        self._check_parameters()
        with threads_for(X, y):
            return self._fit(self._source(X, y, sample_weight, offset), check_input)

    @property
    def sparse_coef_(self) -> sparse.csr_array | sparse.csr_matrix:
        """`coef_` as a two-dimensional CSR matrix."""
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(np.atleast_2d(self.coef_))

    def _fit(self, source: Source, check_input: bool = True) -> Self:
        schema = source.schema
        gram = read_gram(self.precompute, check_input)
        self._check_target(schema)
        solution = fit_path(
            source,
            self._model(source, self.l1_ratio),
            GivenGrid.of_one(self.alpha),
            self._solver_options(),
            self._start(schema),
            gram,
        )
        return self._store(schema, **self._attributes_for_targets(schema, solution))

    def _check_target(self, schema: Schema) -> None:
        warn_of_zero_alpha(self.alpha)

    def _attributes_for_targets(self, schema: Schema, solution: Solutions) -> dict[str, Any]:
        """The attributes have scikit-learn's shapes, which follow that of y."""
        if schema.y_ndim == 1:
            return self._fit_attributes(schema, solution)
        attributes = self._fit_attributes(schema, solution, outputs=slice(None))
        if schema.n_targets == 1:
            return attributes | {"coef_": attributes["coef_"][0]}
        return attributes | {"dual_gap_": solution.gaps, "n_iter_": solution.n_iter.tolist()}


@declared(parameters.SINGLE_FIT)
class Lasso(ElasticNet, linear_model.Lasso):
    """Linear regression with an L1 penalty.

    Minimises, for each target on its own::

        |y - Xw - c|^2 / (2 n) + alpha * |w|_1

    {parameters}

    {fit_attributes}

    Examples
    --------
    >>> from fastreg import Lasso
    >>> Lasso(alpha=0.5).fit([[0, 1], [2, 1]], [0, 4]).coef_.round(2).tolist()
    [1.5, 0.0]
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Precompute = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        categorical_features: Categories = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.l1_ratio = 1.0
        self.categorical_features = categorical_features


@declared(parameters.SINGLE_FIT)
class MultiTaskElasticNet(ElasticNet, linear_model.MultiTaskElasticNet):
    """An elastic net for several targets, which selects the same features for all of them.

    With W_j the coefficients of feature j across the tasks, it minimises::

        |Y - XW - c|^2 / (2 n) + alpha * sum_j (l1_ratio * |W_j| + (1 - l1_ratio) * |W_j|^2 / 2)

    {parameters}

    {fit_attributes}

    Examples
    --------
    >>> from fastreg import MultiTaskElasticNet
    >>> model = MultiTaskElasticNet(alpha=2).fit([[0], [2]], [[0, 0], [6, 8]])
    >>> model.coef_.round(2).tolist()
    [[1.2], [1.6]]
    """

    _penalty_type = MultiTaskSpec
    precompute = False

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.categorical_features = categorical_features

    def _check_target(self, schema: Schema) -> None:
        if schema.y_ndim == 1:
            single = "Lasso" if isinstance(self, MultiTaskLasso) else "ElasticNet"
            raise ValueError(f"For mono-task outputs, use {single}")

    def _attributes_for_targets(self, schema: Schema, solution: Solutions) -> dict[str, Any]:
        return self._fit_attributes(schema, solution) | {"eps_": self.tol * solution.total_squares}


@declared(parameters.SINGLE_FIT)
class MultiTaskLasso(MultiTaskElasticNet, linear_model.MultiTaskLasso):
    """A lasso for several targets, which selects the same features for all of them.

    With W_j the coefficients of feature j across the tasks, it minimises::

        |Y - XW - c|^2 / (2 n) + alpha * sum_j |W_j|

    {parameters}

    {fit_attributes}

    Examples
    --------
    >>> from fastreg import MultiTaskLasso
    >>> MultiTaskLasso(alpha=1).fit([[0], [2]], [[0, 0], [6, 8]]).coef_.round(2).tolist()
    [[2.4], [3.2]]
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: Factors = None,
        standardize: bool = False,
        categorical_features: Categories = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state
        self.selection = selection
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.l1_ratio = 1.0
        self.categorical_features = categorical_features

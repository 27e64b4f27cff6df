"""`ElasticNet`, `Lasso` and their multi-task forms."""

from typing import Self

import numpy as np
from scipy import sparse
from sklearn import get_config, linear_model

from fastreg._data.reading import read_source
from fastreg._design.schema import Schema
from fastreg._estimators.base import SingleFit, public, threads_for
from fastreg._estimators.docstrings import document
from fastreg._estimators.parameters import ARRAY, BOOLEAN, L1_RATIO, LASSO_RULES, either, real
from fastreg._estimators.path_functions import enet_path
from fastreg._estimators.penalised_fit import PenalisedFit
from fastreg._estimators.solver_options import Precompute, Selection
from fastreg._path.instance import Instance
from fastreg._path.solutions import Solutions
from fastreg._types import Bounds, Data, PerFeature, Seed


@public
@document
class ElasticNet(PenalisedFit, linear_model.ElasticNet):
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

    _rules = LASSO_RULES | {
        "l1_ratio": L1_RATIO,
        "alpha": real(),
        "warm_start": BOOLEAN,
        "precompute": either(BOOLEAN, ARRAY),
    }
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
        penalty_factor: PerFeature = None,
        standardize: bool = False,
        bounds: Bounds = None,
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.precompute, self.max_iter, self.copy_X, self.tol = precompute, max_iter, copy_X, tol
        self.warm_start, self.positive, self.random_state = warm_start, positive, random_state
        self.selection, self.penalty_factor = selection, penalty_factor
        self.standardize, self.bounds = standardize, bounds

    def fit(
        self, X: Data, y: Data, sample_weight: Data | None = None, check_input: bool = True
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
        """
        self._check_parameters()
        with threads_for(X, y):
            return self._fit(read_source(X, y, sample_weight, may_sieve=True), check_input)

    @property
    def sparse_coef_(self) -> sparse.csr_array | sparse.csr_matrix:
        """`coef_` as a two-dimensional CSR matrix."""
        as_array = get_config().get("sparse_interface") == "sparray"
        return (sparse.csr_array if as_array else sparse.csr_matrix)(np.atleast_2d(self.coef_))


@public
@document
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
        penalty_factor: PerFeature = None,
        standardize: bool = False,
        bounds: Bounds = None,
    ) -> None:
        self.alpha, self.fit_intercept, self.precompute = alpha, fit_intercept, precompute
        self.copy_X, self.max_iter, self.tol, self.warm_start = copy_X, max_iter, tol, warm_start
        self.positive, self.random_state, self.selection = positive, random_state, selection
        self.penalty_factor, self.standardize, self.bounds = penalty_factor, standardize, bounds
        self.l1_ratio = 1.0


@public
@document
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

    _is_joint = True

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
        penalty_factor: PerFeature = None,
        standardize: bool = False,
    ) -> None:
        self.alpha, self.l1_ratio, self.fit_intercept = alpha, l1_ratio, fit_intercept
        self.copy_X, self.max_iter, self.tol, self.warm_start = copy_X, max_iter, tol, warm_start
        self.random_state, self.selection = random_state, selection
        self.penalty_factor, self.standardize = penalty_factor, standardize

    fit = SingleFit.fit  # type: ignore[assignment]

    def _check_target(self, schema: Schema) -> None:
        if schema.y_ndim == 1:
            single = "Lasso" if isinstance(self, MultiTaskLasso) else "ElasticNet"
            raise ValueError(f"For mono-task outputs, use {single}")

    def _progress(self, instance: Instance, fit: Solutions) -> dict[str, object]:
        eps = self.tol * instance.mean_square_of_y * instance.design.n_samples
        return super()._progress(instance, fit) | {"eps_": eps}


@public
@document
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
        penalty_factor: PerFeature = None,
        standardize: bool = False,
    ) -> None:
        self.alpha, self.fit_intercept, self.copy_X = alpha, fit_intercept, copy_X
        self.max_iter, self.tol, self.warm_start = max_iter, tol, warm_start
        self.random_state, self.selection = random_state, selection
        self.penalty_factor, self.standardize = penalty_factor, standardize
        self.l1_ratio = 1.0

"""`LogisticRegressionPath`: a whole path, and no folds."""

from functools import partial
from typing import Any, Self

from numpy.typing import ArrayLike

from fastreg._data.categories import Categories
from fastreg._data.labelled import LabelledRows
from fastreg._data.outcomes import ClassWeight
from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators import parameters
from fastreg._estimators.base import LinearModel
from fastreg._estimators.declaration import declared
from fastreg._estimators.grouping import Groups, GroupWeights
from fastreg._estimators.logistic import LogisticRegression
from fastreg._estimators.path_models import CriterionPath
from fastreg._estimators.sklearn_version import fit_between_callbacks
from fastreg._selection.criteria import Criterion
from fastreg._types import Bounds, Data, Factors


@declared(parameters.COUNTS)
class LogisticRegressionPath(CriterionPath, LogisticRegression):
    """`LogisticRegression` at every alpha of a grid, with one chosen by an information criterion.

    {parameters}

    {likelihood_path_attributes}

    Examples
    --------
    >>> import numpy as np
    >>> from fastreg import LogisticRegressionPath
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((500, 20))
    >>> y = X[:, 3] + rng.logistic(size=500) > 0
    >>> list(LogisticRegressionPath(max_features=1).fit(X, y).nonzero_coef_)
    ['x3']
    """

    _plain_type = LogisticRegression
    # The parameters that scikit-learn is retiring are always at their defaults here.
    solver = "auto"
    dual = "deprecated"

    def __init__(
        self,
        *,
        l1_ratio: float = 1.0,
        eps: float = 1e-2,
        alphas: int | ArrayLike = 100,
        max_features: int | None = None,
        criterion: Criterion = "bic",
        fit_intercept: bool = True,
        class_weight: ClassWeight = None,
        max_iter: int = 100,
        tol: float = 1e-4,
        verbose: bool | int = 0,
        penalty_factor: Factors = None,
        standardize: bool = False,
        bounds: Bounds = None,
        positive: bool = False,
        groups: Groups = None,
        group_weights: GroupWeights = None,
        categorical_features: Categories = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.max_features = max_features
        self.criterion = criterion
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.penalty_factor = penalty_factor
        self.standardize = standardize
        self.bounds = bounds
        self.positive = positive
        self.groups = groups
        self.group_weights = group_weights
        self.categorical_features = categorical_features

    def fit(  # type: ignore[override]
        self, X: Data, y: Data, sample_weight: Data | None = None, *, offset: Data | None = None
    ) -> Self:
        """Solve the path, and choose alpha.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, wide Dask array}
        y : array-like of shape (n_samples,)
            Labels of any type.
        sample_weight : float or array-like of shape (n_samples,), default=None
        offset : float or array-like of shape (n_samples,) or (n_samples, n_outputs), default=None
            A known term of the linear predictor. A model that was fitted with one needs one.
        """
        fit = partial(LinearModel.fit, self, X, y, sample_weight, offset=offset)
        fit_between_callbacks(self, fit, X, y)
        return self

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        rows = LabelledRows(X, y, sample_weight, self.class_weight)
        source = rows.source(rows.classes.encode)
        source.schema = source.schema.with_classes(rows.classes.labels, is_multilabel=False)
        return source

    def _check_target(self, schema: Schema) -> None:
        """The labels were checked as they were read."""

    def _store(self, schema: Schema, **attributes: Any) -> Self:
        return super()._store(schema, classes_=schema.classes, **attributes)

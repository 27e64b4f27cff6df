"""`LassoPath` and `ElasticNetPath`: a whole path with an intercept, and no folds."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fastreg._data.source import Source
from fastreg._design.schema import Schema
from fastreg._estimators.base import SingleFit, public
from fastreg._estimators.docstrings import document
from fastreg._estimators.grid_model import GridModel
from fastreg._estimators.grid_warning import check_end_of_path
from fastreg._estimators.parameters import BOOLEAN, L1_RATIO, NONE, PATH_RULES, either, one_of, real
from fastreg._estimators.solver_options import Selection, read_grid, solving, warn_of_column_y
from fastreg._estimators.units_warning import check_lasso_units
from fastreg._path.columns import kept_columns
from fastreg._path.designs import design_for_path
from fastreg._path.grid import AutomaticGrid
from fastreg._path.information import (
    LEAST_VARIANCE,
    VARIANCE_GRID,
    count_distinct_rows,
    count_rows,
    lasso_for_variance,
    least_squares_variance,
    summarise_path,
    wide_variance,
)
from fastreg._path.instance import Instance
from fastreg._path.problem import pose
from fastreg._path.room import require_room
from fastreg._path.whole_path import WholePath
from fastreg._selection.criteria import Criterion, information
from fastreg._types import Bounds, PerFeature, Seed


class CriterionPath(GridModel, SingleFit):
    _rules = {name: rule for name, rule in PATH_RULES.items() if name != "copy_X"} | {
        "criterion": one_of("aic", "bic"),
        "noise_variance": either(NONE, real(strict=True)),
        "frequency_weights": BOOLEAN,
    }

    eps: float
    alphas: int | ArrayLike
    criterion: Criterion
    noise_variance: float | None
    frequency_weights: bool = False  # older pickles lack it

    def _fit(self, source: Source) -> Self:
        schema, grid = source.schema, read_grid(self.alphas, self.eps)
        self._check_target(schema)
        require_room(grid.size, schema.n_features * (not schema.is_lazy))
        objective = self._objective(schema, getattr(self, "l1_ratio", 1.0))
        source, objective = kept_columns(source, objective, grid)
        with solving(self._solver_options()) as settings:
            design = design_for_path(source, self.fit_intercept, grid.size, 1, self.max_features)
            design, (objective,), (alphas,) = pose(source, design, [objective], grid)
            if settings.progress:
                settings.progress.expect(design, grid.size, n_paths=1)
            instance = Instance(design, objective)
            whole = WholePath(instance, alphas, settings := settings.limited(self.max_features))
            alphas = alphas[: whole.extend(len(alphas))]

            summary, unit = summarise_path(whole), design.y_unit
            n_rows = count_rows(source, self.frequency_weights)
            variance = self.noise_variance and self.noise_variance / unit / unit
            if variance is None:
                variance = least_squares_variance(source, design, n_rows, self.fit_intercept)
            if variance is None:
                n_rows = min(n_rows, count_distinct_rows(source))
                is_usual = (
                    objective.l1_ratio == 1
                    and isinstance(grid, AutomaticGrid)
                    and grid == VARIANCE_GRID
                )
                lasso = whole if is_usual else lasso_for_variance(instance, n_rows, settings)
                known = summary if is_usual else summarise_path(lasso)
                variance = wide_variance(lasso, known, n_rows, schema.n_features)

        path, variance = whole.solutions(), max(variance, LEAST_VARIANCE * design.y_scale**2)
        values = information(self.criterion, n_rows, *summary, variance)
        best = path.only(chosen := int(values.argmin()))
        check_lasso_units(instance, best)
        if isinstance(grid, AutomaticGrid) and len(alphas) == grid.size:
            errors = np.maximum(summary.errors, variance)
            check_end_of_path(instance, alphas, errors, self._solver_options(), path.start(-1))
        return self._store(
            schema,
            **self._fitted(schema, best, 0),
            **self._stored_path(schema, path, len(alphas), 0),
            alphas_=alphas,
            alpha_=alphas[chosen],
            criterion_=values + 2 * n_rows * np.log(unit),
            degrees_of_freedom_=summary.freedom,
            noise_variance_=variance * unit**2,
            dual_gap_=best.gaps[0],
            n_iter_=int(path.n_sweeps.sum()),
        )

    def _check_target(self, schema: Schema) -> None:
        if schema.n_targets > 1:
            raise ValueError(
                f"{type(self).__name__} takes one target, but y has {schema.n_targets}. Fit each "
                "in turn, or use a multi-task CV class with store_path=True."
            )
        if schema.y_ndim == 2:
            warn_of_column_y()


@public
@document
class LassoPath(CriterionPath):
    """The lasso at every alpha of a grid, with one chosen by an information criterion.

    Each fit minimises::

        |y - Xw - c|^2 / (2 n) + alpha * |w|_1

    {parameters}

    {path_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import LassoPath
    >>> model = LassoPath(max_features=3).fit(*load_diabetes(return_X_y=True))
    >>> list(model.nonzero_coef_)
    ['x2', 'x3', 'x8']
    """

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        max_features: int | None = None,
        criterion: Criterion = "bic",
        noise_variance: float | None = None,
        frequency_weights: bool = False,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        verbose: bool | int = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: PerFeature = None,
        standardize: bool = False,
        bounds: Bounds = None,
    ) -> None:
        self.eps, self.alphas, self.max_features = eps, alphas, max_features
        self.criterion, self.noise_variance = criterion, noise_variance
        self.frequency_weights = frequency_weights
        self.fit_intercept, self.max_iter, self.tol = fit_intercept, max_iter, tol
        self.verbose, self.positive, self.random_state = verbose, positive, random_state
        self.selection, self.penalty_factor = selection, penalty_factor
        self.standardize, self.bounds = standardize, bounds


@public
@document
class ElasticNetPath(CriterionPath):
    """The elastic net at every alpha of a grid, with one chosen by an information criterion.

    Each fit minimises::

        |y - Xw - c|^2 / (2 n) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    {parameters}

    {path_attributes}

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from fastreg import ElasticNetPath
    >>> model = ElasticNetPath(alphas=20).fit(*load_diabetes(return_X_y=True))
    >>> model.coef_path_.shape
    (10, 20)
    """

    _rules = CriterionPath._rules | {"l1_ratio": L1_RATIO}

    def __init__(
        self,
        *,
        l1_ratio: float = 0.5,
        eps: float = 1e-3,
        alphas: int | ArrayLike = 100,
        max_features: int | None = None,
        criterion: Criterion = "bic",
        noise_variance: float | None = None,
        frequency_weights: bool = False,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        verbose: bool | int = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: Selection = "cyclic",
        penalty_factor: PerFeature = None,
        standardize: bool = False,
        bounds: Bounds = None,
    ) -> None:
        self.eps, self.alphas, self.max_features = eps, alphas, max_features
        self.criterion, self.noise_variance = criterion, noise_variance
        self.frequency_weights = frequency_weights
        self.fit_intercept, self.max_iter, self.tol = fit_intercept, max_iter, tol
        self.verbose, self.positive, self.random_state = verbose, positive, random_state
        self.selection, self.penalty_factor = selection, penalty_factor
        self.standardize, self.bounds = standardize, bounds
        self.l1_ratio = l1_ratio

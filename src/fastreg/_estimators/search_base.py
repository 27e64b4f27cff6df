"""What the four cross-validating lasso and elastic-net classes share."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.model_selection import check_cv
from sklearn.utils import Tags

from fastreg._data.reading import read_source
from fastreg._data.source import Folds
from fastreg._design.schema import Schema
from fastreg._estimators.fold_search import FoldSearch
from fastreg._estimators.grid_model import deviations_of
from fastreg._estimators.grid_search import GridSearch
from fastreg._estimators.parameters import ARRAY, L1_RATIO, SEARCH_RULES
from fastreg._estimators.scoring import Scoring
from fastreg._estimators.solver_options import Eps, read_grid, warn_of_column_y
from fastreg._native.threads import own_threads
from fastreg._path.curve import Judging
from fastreg._path.grid import AutomaticGrid
from fastreg._types import Data, Floats, Metadata

USUAL_GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)


class AlphaSearch(GridSearch, FoldSearch):
    _rules = SEARCH_RULES

    eps: Eps
    alphas: int | ArrayLike
    # Not every class takes these, and older pickles lack them.
    relax: bool | ArrayLike = False
    alpha_per_target: bool = False

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, **params: object) -> Self:
        """Choose alpha by cross-validation, and fit the model to all the data with it.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,), or (n_samples, n_targets)
            The latter for the multi-task classes, or with `alpha_per_target`.
        sample_weight : float or array-like of shape (n_samples,), default=None
            They weigh the fits and the held-out errors. Only their proportions matter.
        **params : dict
            For the splitter, such as `groups`, or the scorer. They need metadata routing.
        """
        self._check_parameters()
        self._check_metadata(X, params)
        with own_threads(self.n_jobs):
            source, splitter = (
                read_source(X, y, sample_weight, may_sieve=self._may_sieve),
                check_cv(self.cv),
            )
            for_splitter, for_scorer = self._route(splitter, sample_weight, params)
            return self._search(source.folds(splitter, for_splitter, validated=True), for_scorer)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._is_joint or self.alpha_per_target is True
        return tags

    def _search(self, folds: Folds, for_scorer: Metadata | None = None) -> Self:
        schema, ratios, gammas = folds.whole.schema, self._l1_ratios(), self._gammas()
        grid, is_apart = read_grid(self.alphas, self.eps), self._check_target(schema)
        scoring = None
        if self.scoring is not None:
            scoring = Scoring(self, self.scoring, folds.whole, for_scorer or {})
        objective, judging = self._objective(schema, ratios.min()), Judging(gammas, scoring)
        choices = self._choices(folds, objective, ratios, grid, judging, is_apart)

        self._check_end_of_grid(choices, grid)
        length = max(choice.grids.shape[1] for choice in choices)
        is_shared = not isinstance(grid, AutomaticGrid)
        each = [self._results(schema, choice, ratios, length, is_shared) for choice in choices]
        if ARRAY.accepts(self.relax) or self.relax:
            each = [
                one | {"gamma_": choice.gamma} for one, choice in zip(each, choices, strict=True)
            ]
        results = _by_target(each, self.fit_intercept) if is_apart else each[0]
        fits = [fit for choice in choices for fit in choice.whole_fits]
        return self._store(schema, **results | {"_deviations": deviations_of(fits)})

    def _gammas(self) -> Floats:
        """From the least relaxed down, so that it wins a tie."""
        if not ARRAY.accepts(self.relax) and not self.relax:
            return np.ones(1)
        given = np.ravel(self.relax if ARRAY.accepts(self.relax) else USUAL_GAMMAS).tolist()
        for gamma in given or [[]]:
            L1_RATIO.require(type(self).__name__, "relax", gamma)
        if self.positive or self.bounds is not None:
            option = "positive=True" if self.positive else "bounds"
            raise ValueError(
                f"relax cannot be combined with {option}: least squares on the support would not "
                "keep to the limits."
            )
        return np.unique(given)[::-1].astype(float)

    def _check_target(self, schema: Schema) -> bool:
        """Return whether each target gets a search of its own."""
        name = type(self).__name__
        if self.alpha_per_target and schema.y_ndim == 2:
            return True
        if self._is_joint and schema.y_ndim == 1:
            raise ValueError(f"For mono-task outputs, use {name.removeprefix('MultiTask')}")
        if not self._is_joint and schema.n_targets > 1:
            raise ValueError(
                f"For multi-task outputs, use MultiTask{name}. To search for each target on its "
                "own, set alpha_per_target=True."
            )
        if not self._is_joint and schema.y_ndim == 2:
            warn_of_column_y()
        return False


def _by_target(each: list[dict[str, object]], has_intercept: bool) -> dict[str, object]:
    """The same attributes, with targets on a new first axis."""
    names = each[0].keys() - {"_deviations"}
    results: dict[str, object] = {
        name: (list if sparse.issparse(each[0][name]) else np.array)([one[name] for one in each])
        for name in names
    }
    return results if has_intercept else results | {"intercept_": 0.0}

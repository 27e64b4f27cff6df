"""What a search is asked to do, beyond the models and the grid."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator

from fastreg._design.dataset import Dataset
from fastreg._path.solutions import Solutions
from fastreg._penalty.spec import PenaltySpec
from fastreg._selection.rules import AlphaRule
from fastreg._selection.scoring import Scoring
from fastreg._types import Floats, Indices


class CVOptions(NamedTuple):
    rule: AlphaRule = "min"
    # Without a scoring, the choice goes by the held-out deviance.
    scoring: Scoring | None = None
    # This turns one solution and its l1_ratio into an estimator, for a scorer of the user's own.
    as_estimator: Callable[[Solutions, float], BaseEstimator] | None = None
    # The gammas of the relaxed fits, in falling order. A gamma of 1 is the penalised fit itself.
    gammas: Floats = np.ones(1)
    # Whether to hand over the fits to all the rows at every alpha.
    keeps_path: bool = False
    # Whether to hand over every fit on every fold.
    keeps_fold_fits: bool = False
    # The places of the alphas, in the order in which they win ties. All l1_ratios then share one
    # grid, so that a place means one alpha.
    tie_order: Indices | None = None
    # The option that gives an open grid, for the warning that this grid ends too soon. None means
    # that the user spelt out the alphas, and wants no such warning.
    open_grid_option: str | None = None
    # Whether to hand over each row's predictors from the folds that hold it out.
    keeps_predictors: bool = False
    # Whether the scoring is applied once, to the predictions of all the folds together.
    pools_scores: bool = False
    # This gives the penalty for a fold's training rows, if its factors depend on the data.
    penalty_for: Callable[[Dataset], PenaltySpec] | None = None

    @property
    def needs_predictors(self) -> bool:
        return self.keeps_predictors or self.pools_scores

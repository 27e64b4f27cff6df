"""The baseline hazard of a Cox model, by Breslow's estimate or Efron's, and curves from it."""

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastreg._data.row_groups import read_row_groups
from fastreg._data.survival import Survival
from fastreg._design.sample import Sample
from fastreg._loss.cox import CoxRows, Ties
from fastreg._types import Data, Floats, Indices


class BaselineHazard(NamedTuple):
    """Models store it as a dict, so that their pickles hold only standard types."""

    times: Floats  # The times of events, by stratum and then in order.
    strata: Indices  # The stratum of each time.
    log_hazards: Floats  # The log of the cumulative hazard at each time, at a log risk of zero.
    labels: list[Hashable] | None  # The label of each stratum, if there are strata.

    @classmethod
    def of(
        cls, survival: Survival, log_risks: Floats, weights: Floats | None, ties: Ties
    ) -> "BaselineHazard":
        sample = Sample.from_weights(np.ones(len(log_risks)) if weights is None else weights)
        rows = CoxRows(survival.follow_up.take(sample.rows), sample.weights, ties)
        log_hazards = rows.log_baseline(log_risks[None, sample.rows])
        times, strata, *_ = rows.risk_sets
        return cls(times, strata, log_hazards, survival.labels)

    def survival(self, log_risks: Floats, given_times: ArrayLike, strata: Data | None) -> Floats:
        """Return the chance of no event up to each time, inclusive, by row and time."""
        times = np.atleast_1d(np.asarray(given_times, float))
        if times.ndim != 1 or np.isnan(times).any():
            raise ValueError("times must be a number or a list of numbers, with no NaN.")
        stratum = self._strata_of(strata, len(log_risks))
        used, places = np.unique(stratum, return_inverse=True)
        log_hazards = np.array([self._log_hazards_at(times, each) for each in used.tolist()])
        with np.errstate(over="ignore"):
            return np.exp(-np.exp(log_hazards[places] + log_risks[:, None]))

    def _log_hazards_at(self, times: Floats, stratum: int) -> Floats:
        own = slice(*self.strata.searchsorted([stratum, stratum + 1]))
        places = self.times[own].searchsorted(times, side="right")
        return np.append(-np.inf, self.log_hazards[own])[places]

    def _strata_of(self, strata: Data | None, n_rows: int) -> Indices:
        if self.labels is None:
            if strata is not None:
                raise ValueError("strata were given, but this model was fitted without any.")
            return np.zeros(n_rows, np.intp)
        if strata is None:
            raise ValueError("This model was fitted with strata, and needs them here too.")
        places, labels = read_row_groups(strata, n_rows, "strata")
        known = {label: stratum for stratum, label in enumerate(self.labels)}
        for label in labels:
            if label not in known:
                raise ValueError(f"The stratum {label!r} was not in the fit, so it has no hazard.")
        return np.array([known[label] for label in labels])[places]

"""How long each row was watched, and whether its event came."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fastreg._design.risk_sets import RiskSets
from fastreg._types import Flags, Floats, Indices


@dataclass(frozen=True)
class FollowUp:
    """A row is at risk after its entry and up to its time, beside the others of its stratum."""

    time: Floats
    event: Flags
    entry: Floats  # It is minus infinity for a row that was at risk from the start.
    stratum: Indices

    @cached_property
    def risk_sets(self) -> RiskSets:
        return RiskSets.of(self.time, self.event, self.entry, self.stratum)

    def take(self, rows: Indices) -> "FollowUp":
        if np.array_equal(rows, np.arange(len(self.time))):  # The risk sets need no second sort.
            return self
        return FollowUp(self.time[rows], self.event[rows], self.entry[rows], self.stratum[rows])

from enum import IntEnum

from fastreg._solver.batch import Batch
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats, Indices

class Status(IntEnum):
    CONVERGED = 0
    ROUGH = 1
    OUT_OF_SWEEPS = 2

class Descent:
    def __init__(
        self, working: WorkingSet, tol: float, allowance: float, seed: int | None
    ) -> None: ...
    def admit(self, slots: Indices, features: Indices, start: Floats | float) -> None: ...
    def solve(self, batch: Batch, rough_change: float, rough_work: float) -> None: ...

from fastreg._solver.batch import Batch
from fastreg._solver.lookout import Lookout
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats, Indices

class Admission:
    def __init__(self, working: WorkingSet, lookout: Lookout, scan_work: float) -> None: ...
    def plan(self, alphas: Floats, last: Batch | None) -> tuple[int, Indices, Indices, float]: ...

from fastreg._types import Floats, Indices

class Panel:
    size: int
    n_tasks: int
    n_samples: int
    read_work: float
    def fill(self, slots: Indices, features: Indices, size: int) -> None: ...
    def gram(self, slots: Indices, first: int = 0) -> Floats: ...

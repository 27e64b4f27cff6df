from fastreg._types import Floats

class Scaling:
    unit: Floats
    mean: Floats
    scale: Floats
    factors: Floats
    deviation: Floats
    def __init__(self, unit: Floats, mean: Floats, variance: Floats, centred: bool) -> None: ...

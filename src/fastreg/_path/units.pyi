from fastreg._design.design import Design
from fastreg._design.stack import DesignStack
from fastreg._path.model import Model
from fastreg._penalty.penalty import Penalty
from fastreg._types import Floats, Indices

class UnitConversion:
    penalty: Penalty
    def __init__(
        self, model: Model, design: Design | DesignStack, strength: float = 1.0
    ) -> None: ...
    def to_solver(self, coef: Floats) -> Floats: ...
    def to_user(self, features: Indices, coefs: Floats) -> Floats: ...

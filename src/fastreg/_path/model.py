"""What is minimised, as a value with no data in it."""

from typing import NamedTuple

from fastreg._loss.loss import Loss
from fastreg._penalty.spec import PenaltySpec


class Model(NamedTuple):
    """The weighted mean of a loss over the rows, plus alpha times a penalty."""

    loss: Loss
    penalty: PenaltySpec
    fit_intercept: bool = True
    # Whether the penalty applies as if each column had variance one.
    standardize: bool = False
    # Whether the loss is summed over the rows and not averaged. Alpha is then scikit-learn's 1 / C.
    sums_loss: bool = False

    def with_penalty(self, penalty: PenaltySpec) -> "Model":
        return self._replace(penalty=penalty)

    def with_l1_ratio(self, l1_ratio: float) -> "Model":
        return self.with_penalty(self.penalty.with_l1_ratio(l1_ratio))

    def separates_targets(self, n_targets: int) -> bool:
        """Whether so many targets make several problems, which have nothing in common but X."""
        return n_targets > 1 and not (self.loss.couples_targets or self.penalty.couples_targets)

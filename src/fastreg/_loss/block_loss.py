"""A loss that is evaluated a block of rows at a time, so that no table holds all rows by classes.

Arrays have a row for each sample and a column for each predictor, in float32 or float64. The loss
is a sum over the rows, with weights whose mean is one.
"""

from abc import ABC, abstractmethod

from fastreg._types import Floats


class BlockLoss(ABC):
    @abstractmethod
    def to_gradient(
        self, at: slice, products: Floats, intercepts: Floats, curvatures: Floats
    ) -> float:
        """Return these rows' loss at `products + intercepts`, and overwrite the products.

        They become the weighted derivatives. `curvatures` receives the weighted trace of each row's
        Hessian.
        """

    @abstractmethod
    def mean_hessian(self, predictors: Floats, shares: Floats, in_full: bool) -> Floats:
        """Return the mean of some rows' Hessians, each scaled to a trace of one.

        `shares` are the rows' weights in the mean. Unless `in_full`, only the diagonal is returned.
        """

    def to_variances(self, at: slice, products: Floats, intercepts: Floats) -> None:
        """Overwrite the products with the weighted diagonal of each row's Hessian.

        Only a loss with several predictors needs this method and the next.
        """
        raise NotImplementedError

    def row_hessians(self, predictors: Floats) -> Floats:
        """Return each row's Hessian without its weight."""
        raise NotImplementedError

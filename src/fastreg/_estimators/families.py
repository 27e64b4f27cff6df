"""What the generalised linear models of counts and amounts share."""

from functools import partial
from numbers import Real
from typing import Self

from sklearn.utils import Tags

from fastreg._data.outcomes import read_amounts
from fastreg._data.prediction import predict_linear
from fastreg._data.reading import read_encoded
from fastreg._data.source import Source
from fastreg._estimators.base import LOSS_NEEDS_ROWS, LinearModel
from fastreg._estimators.solver_names import reported_solver
from fastreg._loss.loss import Family
from fastreg._path.model import Model
from fastreg._selection.model_scores import d2_of
from fastreg._types import Data, Floats


class FamilyMixin(LinearModel):
    """The predictions and the score of a generalised linear model. A subclass gives the `_loss`."""

    fit_moments = LOSS_NEEDS_ROWS

    def predict(self, X: Data, *, offset: Data | None = None) -> Floats:
        """Return the expected y, which under a log link is `exp(X @ coef_ + intercept_ + offset)`.

        It is lazy if X is.
        """
        return predict_linear(self, X, self._loss.mean, offset)

    def score(
        self, X: Data, y: Data, sample_weight: Data | None = None, *, offset: Data | None = None
    ) -> float:
        """Return D², the share of the deviance of a constant that the model explains.

        With an offset, that constant is fitted beside it.
        """
        return d2_of(self, self._loss, X, y, sample_weight, offset)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        power = getattr(self, "power", 1)
        tags.target_tags.positive_only = isinstance(power, Real) and float(power) > 0
        return tags

    @property
    def _loss(self) -> Family:
        raise NotImplementedError

    def _read(self, X: Data, y: Data, sample_weight: Data | None) -> Source:
        encode = partial(read_amounts, self._loss.check_targets)
        return read_encoded(X, y, sample_weight, encode, self._may_sieve)

    def _model(self, source: Source, l1_ratio: float) -> Model:
        if self._loss.has_domain and not self.fit_intercept:
            raise ValueError(
                "With the identity link and a power other than 0, every prediction must be above "
                "0, which needs fit_intercept=True."
            )
        return super()._model(source, l1_ratio)


class FamilyRegressor(FamilyMixin):
    """A generalised linear model that is fitted at one alpha."""

    alpha: float
    l1_ratio: float
    solver: str

    @property
    def _may_sieve(self) -> bool:
        return self.alpha * self.l1_ratio > 0

    def _fit(self, source: Source) -> Self:
        schema = source.schema
        model = self._model_at(source, self.alpha, self.l1_ratio)
        solver = reported_solver(self.solver, model.penalty.l1_ratio > 0, source.is_wide)
        return self._store(schema, **self._solve_at(source, model, self.alpha), solver_=solver)

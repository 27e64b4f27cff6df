"""The Tweedie losses, for a y whose variance is a power p of its mean mu (Jorgensen, 1987).

Half the deviance is Q(mu) - Q(y), where Q(mu) = mu^(2-p) / (2-p) - y mu^(1-p) / (1-p). A term whose
exponent is zero is a logarithm instead. The powers 0, 1 and 2 are the normal, Poisson and Gamma
losses. Between 1 and 2, y is a Poisson sum of Gamma amounts, and so may be zero.
"""

from abc import abstractmethod
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from fastreg._loss import saturated
from fastreg._loss.loops import LossLoops
from fastreg._loss.loss import CompiledRows, Evaluation, Family, RowLoss, log_of_mean
from fastreg._loss.margins import Margins, SignedMargins
from fastreg._loss.poisson import Poisson, capped_exp
from fastreg._loss.saturated import Fixed, LogLikelihood, NormalPeak, Weights
from fastreg._loss.tweedie_loops import GammaLoops, IdentityLinkLoops, LogLinkLoops, NormalLoops
from fastreg._types import Floats

Link: TypeAlias = Literal["auto", "identity", "log"]

LEAST_Y = np.finfo(float).tiny


def tweedie(power: float, link: Link) -> Family:
    """As in scikit-learn, the "auto" link is the logarithm for a positive power."""
    if link == "identity" or (link == "auto" and power <= 0):
        return Normal() if power == 0 else IdentityTweedie(power)
    if power == 1:
        return Poisson()
    return Gamma() if power == 2 else LogTweedie(power)


class Tweedie(Family):
    has_dispersion = True
    _loops_type: type

    def __init__(self, power: float) -> None:
        self.power = power

    def check_targets(self, y: Floats) -> None:
        least = y.min()
        if self.power >= 2 and least <= 0:
            advice = "Drop such rows, or use a power between 1 and 2, which allows zeros."
            self._refuse(f"y must be above 0, but one value is {least:g}. {advice}")
        if self.power > 0 and least < 0:
            self._refuse(f"y cannot be negative, but one value is {least:g}.")

    def half_deviances(self, y: Floats, predictors: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self._varying_part(y, self.mean(predictors)) + self._constants(y)

    def bind(self, y: Floats, weights: Floats) -> RowLoss:
        return TweedieRows(self, y, weights)

    def loops_for(self, y: Floats, weights: Floats) -> LossLoops:
        loops: LossLoops = self._loops_type(y, weights, self._constants(y), self.power)
        return loops

    def magnitude(self, mean: float) -> float:
        if not mean > 0:
            return 0.0
        means = np.array(mean)
        p = self.power
        return float(abs(_primitive(means, 2 - p)) + mean * abs(_primitive(means, 1 - p)))

    @abstractmethod
    def expected_curvatures(self, predictors: Floats) -> Floats:
        """Return the squared slope of the mean, over the variance."""

    @abstractmethod
    def curvature_per_residual(self, predictors: Floats) -> Floats | float:
        """Return what each unit of a row's residual adds to its expected curvature."""

    def saturated(self, rows: RowLoss, weights: Weights) -> LogLikelihood:
        """The densities of powers other than these are not known in any useful form."""
        y = rows.y[0]
        if self.power == 0:
            return NormalPeak.of(*weights)
        if 1 < self.power < 2:
            return partial(saturated.of_compound_poisson, y, weights, self.power)
        if self.power == 2:
            return partial(saturated.of_gamma, y, weights)
        if self.power == 3:  # This is the inverse Gaussian.
            return NormalPeak.of(weights.repeats, weights.precisions / y**3)
        return Fixed(np.nan)

    def _varying_part(self, y: Floats, means: Floats) -> Floats:
        return _primitive(means, 2 - self.power) - y * _primitive(means, 1 - self.power)

    def _constants(self, y: Floats) -> Floats:
        """Return minus the least Q of each row. A y of zero or less has it at a mean of zero."""
        p = self.power
        positive = np.maximum(y, LEAST_Y)
        if p in (1, 2):
            constants = -self._varying_part(positive, positive)
        else:
            constants = np.power(positive, 2 - p, out=positive)
            constants /= (1 - p) * (2 - p)
        constants *= y > 0  # Indexing by this mask would take several times as long.
        return constants

    def _refuse(self, cause: str) -> None:
        """The first sentence is that of scikit-learn, which names its own class for the loss."""
        raise ValueError(
            f"Some value(s) of y are out of the valid range of the loss {self._sklearn_name!r}. "
            f"With a power of {self.power:g}, {cause}"
        )

    @property
    def _sklearn_name(self) -> str:
        return "HalfTweedieLoss"

    def _positive(self, mean: Floats) -> Floats:
        if mean.min() <= 0 and not self.may_lack_minimum:
            raise ValueError(
                f"With a power of {self.power:g} and this link, every prediction is above 0, but "
                f"the mean of y is {mean.min():g}. Use power=0 with the identity link."
            )
        return mean


class LogTweedie(Tweedie):
    ratio_name = "ratio of means"
    _loops_type: type = LogLinkLoops

    def __init__(self, power: float) -> None:
        super().__init__(power)
        self.is_convex = 1 <= power <= 2
        self.may_lack_minimum = 0 < power < 2

    def link(self, mean: Floats) -> Floats:
        return log_of_mean(self._positive(mean))

    def mean(self, predictors: Floats) -> Floats:
        return capped_exp(predictors)

    def residual_factor(self, mean: Floats) -> float:
        """A model with no intercept gives a mean of zero, and starts by predicting one."""
        return float(mean[0] ** (1 - self.power)) if mean[0] > 0 else 1.0

    def expected_curvatures(self, predictors: Floats) -> Floats:
        return capped_exp((2 - self.power) * predictors)

    def curvature_per_residual(self, predictors: Floats) -> float:
        return self.power - 1


class Gamma(LogTweedie):
    _loops_type = GammaLoops

    def __init__(self) -> None:
        super().__init__(2.0)

    @property
    def _sklearn_name(self) -> str:
        return "HalfGammaLoss"


class IdentityTweedie(Tweedie):
    is_convex = False
    has_domain = True
    _loops_type: type = IdentityLinkLoops

    def link(self, mean: Floats) -> Floats:
        return self._positive(mean)

    def mean(self, predictors: Floats) -> Floats:
        return predictors

    def residual_factor(self, mean: Floats) -> float:
        return float(self.link(mean)[0] ** -self.power)

    def predictor_unit(self, mean: Floats) -> float:
        return float(self.link(mean)[0])

    def expected_curvatures(self, predictors: Floats) -> Floats:
        return predictors**-self.power

    def curvature_per_residual(self, predictors: Floats) -> Floats:
        return self.power / predictors


class Normal(Tweedie):
    _loops_type = NormalLoops

    def __init__(self) -> None:
        super().__init__(0.0)

    def link(self, mean: Floats) -> Floats:
        return mean

    def mean(self, predictors: Floats) -> Floats:
        return predictors

    def half_deviances(self, y: Floats, predictors: Floats) -> Floats:
        return (y - predictors) ** 2 / 2

    def magnitude(self, mean: float) -> float:
        return 0.0

    def expected_curvatures(self, predictors: Floats) -> Floats:
        return np.ones(predictors.shape)

    def curvature_per_residual(self, predictors: Floats) -> float:
        return 0.0

    def likeliest_dispersion(self, mean_deviance: float, by_pearson: float) -> float:
        return mean_deviance

    def _constants(self, y: Floats) -> Floats:
        return np.zeros(len(y))


class TweedieRows(CompiledRows):
    def __init__(self, loss: Tweedie, y: Floats, weights: Floats) -> None:
        super().__init__(y, weights, loss.loops_for(y[0], weights))
        self.magnitude = loss.magnitude(float(y[0] @ weights))
        self._loss = loss

    def expected_curvatures(self, predictors: Floats, at: Evaluation) -> Floats:
        return self._loss.expected_curvatures(predictors)

    def observed_curvatures(self, predictors: Floats, at: Evaluation) -> Floats:
        excess = at.residuals * self._loss.curvature_per_residual(predictors)
        return self._loss.expected_curvatures(predictors) + excess

    def margins(self, at: Evaluation) -> Margins:
        """No predictor may rise without end, and only that of a zero may fall."""
        is_positive = self.y > 0
        signs = np.vstack([np.full(self.y.shape, -1.0), is_positive])
        # Any positive amount may be added to both multipliers of a row.
        shared = is_positive * at.curvatures
        falling = np.maximum(-at.residuals, 0) + shared
        return SignedMargins(signs, np.vstack([falling, np.maximum(at.residuals, 0) + shared]))


def _primitive(means: Floats, exponent: float) -> Floats:
    return means**exponent / exponent if exponent else np.log(means)

"""A loss with an offset answers as the plain loss does at the shifted predictors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fastreg._loss.loss import OffsetRows
from fastreg._loss.tweedie import tweedie


@pytest.mark.parametrize("power", [1.5, 2, 3])
def test_curvatures_of_a_log_link_include_the_offset(power):
    rng = np.random.default_rng(0)
    y = rng.gamma(2.0, size=(1, 20))
    predictors, offset = rng.standard_normal((2, 1, 20))
    rows = OffsetRows(tweedie(power, "log").bind(y, np.full(20, 0.05)), offset)
    at = rows.at(predictors)
    means = np.exp(predictors + offset)
    observed = (2 - power) * means ** (2 - power) + (power - 1) * y * means ** (1 - power)
    assert_allclose(rows.expected_curvatures(predictors, at), means ** (2 - power))
    assert_allclose(rows.observed_curvatures(predictors, at), observed)

"""The identity link, where the minimum lies on the limit that no prediction is negative."""

import numpy as np
import pytest
from scipy import optimize, special

import fastreg


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize("seed", range(3))
def test_an_additive_poisson_model_reaches_a_minimum_on_the_limit(seed, unit):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(200, 3))
    y = rng.poisson(np.exp(X[:, 0]))
    design = np.column_stack([np.ones(200), X])

    def loss(means):
        return np.mean(means - special.xlogy(y, means.clip(1e-300)))

    best = optimize.minimize(
        lambda coef: loss(design @ coef),
        [y.mean(), 0, 0, 0],
        method="SLSQP",
        constraints=optimize.LinearConstraint(design, 0),
        tol=1e-12,
    )
    model = fastreg.TweedieRegressor(power=1, link="identity", alpha=0, max_iter=300)
    means = model.fit(X, unit * y).predict(X) / unit
    assert 0 < means.min() < 1e-4
    assert loss(means) < best.fun + 1e-5

"""Bounds are no parameter of these models, but a subclass or an attribute can supply them."""

import pytest
from likelihoods import KINDS, model_for, problem, search_for


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("name", "value"), [("positive", True), ("bounds", (-0.1, 0.1))])
def test_bounds_are_refused_by_name(kind, l1_ratio, name, value):
    X, y = problem(kind)
    for model in (
        model_for(kind, 0.01, len(y), l1_ratio=l1_ratio),
        search_for(kind, [1], l1_ratio),
    ):
        setattr(model, name, value)
        with pytest.raises(ValueError, match=name):
            model.fit(X, y)

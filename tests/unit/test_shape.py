"""The estimators stay shallow: few bases, and few frames between `fit` and the solver."""

import sys
from pathlib import Path

import pytest
from oracles import regression
from sklearn.base import BaseEstimator

import fastreg

PUBLIC = [getattr(fastreg, name) for name in fastreg.__all__]
ESTIMATORS = [each for each in PUBLIC if isinstance(each, type) and issubclass(each, BaseEstimator)]
SOURCE = str(Path(fastreg.__file__).parent)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda estimator: estimator.__name__)
def test_an_estimator_has_at_most_four_of_our_classes(estimator):
    assert sum(base.__module__.startswith("fastreg") for base in estimator.__mro__) <= 4


@pytest.mark.skipif(sys.version_info < (3, 12), reason="comprehensions have frames of their own")
def test_a_wide_search_is_at_most_22_frames_deep():
    depths = [0]

    def measure(frame, event, argument):
        depth = 0
        while event == "call" and frame:
            depth += frame.f_code.co_filename.startswith(SOURCE)
            frame = frame.f_back
        depths.append(depth)

    X, y = regression(60, 500)
    sys.setprofile(measure)
    try:
        fastreg.LassoCV(alphas=10, eps=0.05, n_jobs=1).fit(X, y)
    finally:
        sys.setprofile(None)
    assert 10 < max(depths) <= 22

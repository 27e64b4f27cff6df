"""`fit_moments` splits its parts by `cv`, as `fit` splits the rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as splitters
from sklearn.base import clone

import fastreg
from fastreg import Moments

each = pytest.mark.parametrize
SIZE, N_PARTS = 30, 6


def problem(n_targets=None):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(SIZE * N_PARTS, 4))
    y = X[:, 0] * np.linspace(0, 2, len(X)) + rng.normal(size=len(X))
    y = y if n_targets is None else np.c_[y, X[:, 1] - y]
    return X, y, list(map(Moments.from_data, np.split(X, N_PARTS), np.split(y, N_PARTS)))


def on_rows(splits):
    rows = np.arange(SIZE * N_PARTS).reshape(N_PARTS, SIZE)
    return [(rows[train].ravel(), rows[test].ravel()) for train, test in splits]


def curve(model):
    return model.mse_path_ if hasattr(model, "mse_path_") else model.score_path_


@each(
    "cv",
    [
        3,
        splitters.TimeSeriesSplit(5),
        splitters.TimeSeriesSplit(2, max_train_size=2, gap=1),
        splitters.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
        [([0, 0, 1], [4, 5, 5]), ([1, 2], [3])],
    ],
    ids=repr,
)
@each("name", ["LassoCV", "ElasticNetCV", "MultiTaskLassoCV", "GroupLassoCV", "RidgeCV"])
def test_the_parts_are_split_as_rows_would_be(name, cv):
    X, y, parts = problem(2 if "Multi" in name else None)
    model = getattr(fastreg, name)(cv=cv, alphas=[0.5, 0.1, 0.01])
    splits = on_rows(splitters.check_cv(cv).split(np.arange(N_PARTS)))
    expected = clone(model).set_params(cv=splits).fit(X, y)
    assert_allclose(curve(model.fit_moments(parts)), curve(expected), rtol=1e-6)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)


@each("cv", [None, 6, 10, splitters.LeaveOneGroupOut()], ids=repr)
def test_each_part_is_held_out_in_turn(cv):
    X, y, parts = problem()
    expected = fastreg.LassoCV(cv=N_PARTS).fit(X, y).mse_path_
    assert_allclose(fastreg.LassoCV(cv=cv).fit_moments(parts).mse_path_, expected)


def test_an_empty_part_keeps_its_place():
    X, y, parts = problem()
    with_gap = [*parts[:2], Moments.from_data(X[:0], y[:0]), *parts[2:]]
    model = fastreg.LassoCV(cv=[([0, 1], [2]), ([0, 1, 2], [3])]).fit_moments(with_gap)
    expected = fastreg.LassoCV(cv=on_rows([([0, 1], [2])])).fit(X, y)
    assert_allclose(model.mse_path_, expected.mse_path_)


@each("cv", [splitters.TimeSeriesSplit(6), splitters.StratifiedKFold(2), on_rows([([0], [1])])])
def test_a_cv_that_counts_in_rows_is_refused(cv):
    with pytest.raises(ValueError, match="as if each were one row"):
        fastreg.LassoCV(cv=cv).fit_moments(problem()[2])

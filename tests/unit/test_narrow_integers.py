"""The solvers work where NumPy's default integer has 32 bits, as that of NumPy 1 has on Windows."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from fastreg import GroupLasso, Lasso, LassoCV, LogisticRegression, MultiTaskLasso

PACKAGES = ("fastreg._solver.", "fastreg._penalty.", "fastreg._loss.")


def narrowed(function):
    def call(*arguments, **options):
        values = function(*arguments, **options)
        has_type = "dtype" in options or any(isinstance(each, type) for each in arguments)
        return values if has_type or values.dtype != np.int64 else values.astype(np.int32)

    return call


def narrow_default_integers(monkeypatch):
    narrow = SimpleNamespace(**vars(np))
    narrow.arange = narrowed(np.arange)
    narrow.full = narrowed(np.full)
    for name, module in list(sys.modules.items()):
        if name.startswith(PACKAGES) and hasattr(module, "np"):
            monkeypatch.setattr(module, "np", narrow)


@pytest.mark.parametrize("shape", [(200, 12), (60, 900)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "kind", ["lasso", "search", "tasks", "groups", "l1 classes", "l2 classes", "grouped classes"]
)
def test_fit_does_not_depend_on_the_default_integer(kind, shape, monkeypatch):
    X = np.random.default_rng(0).standard_normal(shape)
    y = X[:, :6].sum(axis=1)
    classes = np.digitize(y, [-1, 1])
    groups = np.arange(shape[1]) // 3
    model, target = {
        "lasso": (Lasso(0.05), y),
        "search": (LassoCV(alphas=5, cv=3), y),
        "tasks": (MultiTaskLasso(0.05), X[:, :3] + y[:, None]),
        "groups": (GroupLasso(alpha=0.05, groups=groups), y),
        "l1 classes": (LogisticRegression(l1_ratio=1), classes),
        "l2 classes": (LogisticRegression(), classes),
        "grouped classes": (LogisticRegression(l1_ratio=1, groups=groups), classes),
    }[kind]
    expected = clone(model).fit(X, target).coef_
    narrow_default_integers(monkeypatch)
    assert_array_equal(model.fit(X, target).coef_, expected)

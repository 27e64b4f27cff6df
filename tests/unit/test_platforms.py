"""What differs on other systems, and with other builds of NumPy and SciPy, is imitated here."""

import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import regression
from scipy import sparse

import fastreg
from fastreg._linalg import blas
from fastreg._native import cost
from fastreg._path import memory_limit

PACKAGES = ("fastreg._path.", "fastreg._ridge.", "fastreg._robust.", "fastreg._linalg.")


class NumPyOfWindows:
    """NumPy 1 on Windows, whose default integer has 32 bits."""

    def __getattr__(self, name):
        return getattr(np, name)

    def arange(self, *limits, dtype=np.int32):
        return np.arange(*limits, dtype=dtype)


def twin_columns():
    X, y = regression(200, 6)
    labels = y + 3 * y.std() * np.random.default_rng(0).standard_normal(len(y)) > y.mean()
    return np.column_stack([X, X[:, 0]]), labels


def thin(n_rows, n_features):
    X, y = regression(n_rows, n_features)
    return sparse.csr_array(np.where(np.abs(X) > 1.7, X, 0.0)), y


FITS = {
    "least norm": lambda: fastreg.LogisticRegression(alpha=0).fit(*twin_columns()),
    "relaxed": lambda: fastreg.LassoCV(alphas=5, cv=3, relax=True).fit(*regression(30, 200)),
    "wide ridge": lambda: fastreg.RidgeCV().fit(*regression(20, 50)),
    "positive": lambda: fastreg.Ridge(positive=True).fit(*thin(20, 50)),
    "sparse quantile": lambda: fastreg.QuantileRegressor(alpha=0).fit(*thin(800, 40)),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_fits_do_not_depend_on_the_default_integer(fit, monkeypatch):
    wanted = fit().coef_
    for name, module in list(sys.modules.items()):
        if name.startswith(PACKAGES) and hasattr(module, "np"):
            monkeypatch.setattr(module, "np", NumPyOfWindows())
    assert_array_equal(fit().coef_, wanted)


@pytest.mark.parametrize("size", [3 * 2**32, 0], ids=["answered", "failed"])
def test_windows_is_asked_for_its_memory(size, monkeypatch):
    def write_status(pointer):
        words = ctypes.cast(pointer, ctypes.POINTER(ctypes.c_uint64))
        assert ctypes.cast(pointer, ctypes.POINTER(ctypes.c_uint32))[0] == 64
        words[1] = size

    kernel32 = SimpleNamespace(GlobalMemoryStatusEx=write_status)
    monkeypatch.setattr(ctypes, "windll", SimpleNamespace(kernel32=kernel32), raising=False)
    monkeypatch.setattr(memory_limit, "sys", SimpleNamespace(platform="win32"))
    assert memory_limit.memory_size() == (size or cost.ASSUMED_MEMORY)


def test_a_huge_grid_is_refused_even_if_it_holds_no_coefficients():
    with pytest.raises(ValueError, match=r"^[\d,]+ alphas would need"):
        memory_limit.require_memory(10**15, n_coefs=0)


def test_a_scipy_with_64_bit_blas_integers_is_refused(monkeypatch):
    config = {"Build Dependencies": {"blas": {"cython blas ilp64": True}}}
    monkeypatch.setattr(blas, "show_config", lambda mode: config)
    with pytest.raises(ImportError, match="32-bit integers"):
        blas.address_of("dgemm")

"""`python -m fastreg script.py`. Starting Python is slow, so scripts check several things each."""

import subprocess
import sys

import pytest

from fastreg import _is_starting_runner
from fastreg.__main__ import main

ENVIRONMENT = """
import atexit, pickle, sys
import neighbour

class Own:
    pass

atexit.register(lambda: print("at exit", type(pickle.loads(pickle.dumps(Own()))) is Own))
print(sys.argv, sys.path, __name__, __file__, __spec__, __package__, neighbour.VALUE)
print(sys.modules["__main__"].__dict__ is globals(), sys.stdin.read())
sys.exit(7)
"""

SWAP = """
import importlib, pickle, pkgutil, sys
import numpy as np
import sklearn.linear_model
from sklearn import linear_model
from sklearn.linear_model import *
import fastreg

for name in fastreg.__all__:
    if name in linear_model.__all__:
        assert globals()[name] is getattr(sklearn.linear_model, name) is getattr(fastreg, name)
    else:
        assert not hasattr(linear_model, name), name
assert Lasso is fastreg.Lasso and not hasattr(linear_model, "GradientDescentRegressor")
assert LassoLars.__module__.startswith("sklearn.")

from sklearn.utils import all_estimators

names = [name for name, _ in all_estimators()]  # this imports all of scikit-learn
assert len(names) == len(set(names)) and "Lasso" in names
for name, module in list(sys.modules.items()):
    if name.startswith("sklearn.") and module is not linear_model:
        held = [key for key in fastreg.__all__ if vars(module).get(key) is getattr(fastreg, key)]
        assert not held, (name, held)

from sklearn.covariance import GraphicalLasso
from sklearn.decomposition import DictionaryLearning, SparsePCA, sparse_encode
from sklearn.ensemble import StackingRegressor
from sklearn.experimental import enable_iterative_imputer
from sklearn.impute import IterativeImputer
from sklearn.model_selection import GridSearchCV

rng = np.random.default_rng(0)
X = rng.normal(size=(40, 4))
y = X @ [1, 2, 0, 0] + rng.normal(0, 0.01, 40)
for model in [
    RANSACRegressor(random_state=0),
    RANSACRegressor(LinearRegression(), random_state=0),
    Ridge(alpha=0.01, solver="sag", random_state=0),
    LassoLarsIC(),
    StackingRegressor([("lasso", Lasso(0.01))]),
    GridSearchCV(Lasso(), {"alpha": [0.01, 1]}, n_jobs=2),
]:
    assert pickle.loads(pickle.dumps(model.fit(X, y))).score(X, y) > 0.99, model
assert type(model.best_estimator_) is fastreg.Lasso

for model in LogisticRegression(l1_ratio=1), LogisticRegression(solver="liblinear"):
    assert type(model) is fastreg.LogisticRegression and model.fit(X, y > 0).score(X, y > 0) > 0.9

codes = sparse_encode(X, np.eye(4), algorithm="lasso_cd", alpha=0.5)
assert np.allclose(codes, np.sign(X) * np.maximum(abs(X) - 0.5, 0))
for model in DictionaryLearning(2, fit_algorithm="cd", max_iter=3), SparsePCA(2, method="cd"):
    assert model.fit(X).components_.any()
assert np.linalg.eigvalsh(GraphicalLasso().fit(X).precision_).min() > 0
table = np.c_[X, y]
table[0, -1] = np.nan
for imputer in IterativeImputer(), IterativeImputer(Lasso(0.001)):
    assert abs(imputer.fit_transform(table)[0, -1] - y[0]) < 0.1
print("done")
"""

LATE_IMPORT = """
import importlib.util, os, sys
assert importlib.util.find_spec("sklearn") and "numpy" not in sys.modules
for library in "OMP", "OPENBLAS", "MKL":
    os.environ[library + "_NUM_THREADS"] = "1"
import {first}
from sklearn.linear_model import Lasso
from threadpoolctl import threadpool_info
import fastreg, sklearn.ensemble._stacking

assert Lasso is fastreg.Lasso and sklearn.ensemble._stacking.RidgeCV is not fastreg.RidgeCV
assert {{*fastreg.__all__, "plot", "__version__"}} <= set(dir(fastreg))
print({{pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}})
"""


def python(*arguments, cwd):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, input="typed", capture_output=True, text=True)


@pytest.mark.processes
def test_script_sees_what_it_would_under_plain_python(tmp_path):
    folder = tmp_path / "a folder"
    folder.mkdir()
    (folder / "script.py").write_text(ENVIRONMENT)
    (folder / "neighbour.py").write_text("VALUE = 3")
    command = "a folder/script.py", "--help", "two words"
    plain = python(*command, cwd=tmp_path)
    swapped = python("-m", "fastreg", *command, cwd=tmp_path)
    assert swapped.returncode == plain.returncode == 7
    assert swapped.stdout == plain.stdout
    assert swapped.stdout.endswith("True typed\nat exit True\n")


@pytest.mark.processes
def test_shared_names_are_swapped_and_the_rest_of_scikit_learn_works(tmp_path):
    (tmp_path / "script.py").write_text(SWAP)
    result = python("-m", "fastreg", "script.py", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "done\n"), result.stderr


@pytest.mark.processes
@pytest.mark.parametrize("first", ["sklearn.linear_model", "sklearn.ensemble", "fastreg.plot"])
def test_script_sets_its_threads_before_numpy_loads(tmp_path, first):
    (tmp_path / "script.py").write_text(LATE_IMPORT.format(first=first))
    result = python("-m", "fastreg", "script.py", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "{1}\n"), result.stderr


@pytest.mark.parametrize(
    ("command", "argv", "expected"),
    [
        ("-m fastreg a.py b", "-m a.py b", True),
        ("-X dev -umfastreg", "-m", True),
        ("-m other fastreg", "-m fastreg", False),
        ("-m myfastreg", "-m", False),
        ("-m fastreg a.py", "a.py", False),
        ("", "-m a.py", False),
    ],
)
def test_only_the_runner_gets_an_empty_package(command, argv, expected, monkeypatch):
    monkeypatch.setattr(sys, "orig_argv", ["python", *command.split()])
    monkeypatch.setattr(sys, "argv", argv.split())
    assert _is_starting_runner() is expected


@pytest.mark.processes
def test_exception_gives_a_traceback_and_status_one(tmp_path):
    (tmp_path / "script.py").write_bytes(b"# coding: latin-1\nraise KeyError(ord('\xe9'))")
    result = python("-m", "fastreg", "script.py", cwd=tmp_path)
    assert result.returncode == 1
    assert 'script.py", line 2' in result.stderr
    assert result.stderr.endswith("KeyError: 233\n")


@pytest.mark.parametrize(("arguments", "message"), [([], "usage"), (["absent.py"], "'absent.py'")])
def test_missing_script_is_explained(arguments, message, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err


def test_help_is_not_an_error(capsys):
    assert main(["--help"]) == 0
    assert "usage" in capsys.readouterr().out


def test_import_alone_swaps_nothing():
    from sklearn.linear_model import Lasso

    assert Lasso.__module__.startswith("sklearn.")

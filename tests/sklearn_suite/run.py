"""Runs scikit-learn's own linear-model tests on our classes. Arguments go to pytest."""

import os
import sys
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from unittest import mock

import pytest
import sklearn
from sklearn import linear_model

import fastreg

HERE = Path(__file__).parent
SKLEARN = Path(sklearn.__file__).parent
NAMES = [
    *("base", "common", "coordinate_descent", "huber", "logistic", "quantile", "ridge"),
    "sparse_coordinate_descent",
]
FILES = [*(f"tests/test_{name}.py" for name in NAMES), "_glm/tests/test_glm.py"]
OURS = {name: getattr(fastreg, name) for name in fastreg.__all__ if name in linear_model.__all__}
EXCLUDED = tomllib.loads((HERE / "excluded.toml").read_text())


def is_excluded(item):
    """By its name, or by a pattern for only some of its cases."""
    names = EXCLUDED.get(item.path.stem, {})
    cases = (name.replace("[", "[[]") for name in names if "[" in name)
    return item.originalname in names or any(fnmatchcase(item.name, case) for case in cases)


class Swap:
    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self):
        """Only while the test files are imported, so that scikit-learn itself runs unchanged."""
        with mock.patch.multiple(linear_model, **OURS):
            return (yield)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, config, items):
        for module in {item.module for item in items}:
            held = [getattr(module, name) for name in OURS if hasattr(module, name)]
            if not held or not all(value.__module__.startswith("fastreg") for value in held):
                raise pytest.UsageError(f"{module.__name__} did not receive fastreg's classes.")
        config.hook.pytest_deselected(items=list(filter(is_excluded, items)))
        items[:] = [item for item in items if not is_excluded(item)]


if __name__ == "__main__":
    pinned = (HERE / "requirements.txt").read_text().strip()
    if pinned != f"scikit-learn=={sklearn.__version__}":
        sys.exit(f"These tests need {pinned}, but {sklearn.__version__} is installed.")
    files = [str(SKLEARN / "linear_model" / name) for name in FILES]
    without_our_settings = ["-c", os.devnull, f"--rootdir={SKLEARN}", f"--confcutdir={SKLEARN}"]
    options = ["-q", "--disable-warnings", "-p", "no:cacheprovider", *without_our_settings]
    sys.exit(pytest.main([*files, *options, *sys.argv[1:]], plugins=[Swap()]))

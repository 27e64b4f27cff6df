"""Records a few hundred fits, to show that a change of the code leaves every result as it was.

    python -m benchmarks.record before.pickle              on the old code
    python -m benchmarks.record before.pickle --compare    on the new code

A record holds the public attributes, the predictions, the warnings, any error, and the solver's
counters. The solver is deterministic, so a change that only moves code must keep every bit.
"""

import argparse
import pickle
import re
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import f1_score, make_scorer, median_absolute_error
from sklearn.model_selection import LeaveOneOut, ShuffleSplit

import fastreg
from fastreg._solver.counters import counting

Record = dict[str, Any]
STORED_PATH = {"store_path": True, "alphas": 12}
LOGISTIC_SEARCH = {"scoring": "neg_log_loss", "use_legacy_attributes": False, "cv": 3}
FREE_PAIR = [0.0, 0.0] + [1.0] * 22


def matrices() -> Iterator[tuple[str, Any, np.ndarray]]:
    """Each kind of X, with its name and its values as an array."""
    rng = np.random.default_rng(0)
    tall = rng.normal(size=(400, 24)) + 0.5 * rng.normal(size=(400, 1)) + 2
    wide = rng.normal(size=(60, 600))
    thin = sparse.random_array((300, 900), density=0.02, rng=rng).tocsr()
    terms = fastreg.PolynomialFeatures(2).fit_transform(rng.normal(size=(50, 220)))
    yield "tall", tall, tall
    yield "float32", tall.astype(np.float32), tall
    yield "frame", pd.DataFrame(tall).add_prefix("c"), tall
    yield "tall sparse", sparse.csc_array(tall * (tall > 3)), tall * (tall > 3)
    yield "dask", da.from_array(tall, chunks=(150, -1)), tall
    yield "wide", wide, wide
    yield "int8", wide.round().astype(np.int8), wide.round()
    yield "wide sparse", thin, thin.toarray() * 5
    yield "terms", terms, terms[:, 1:20]


def estimators() -> Iterator[tuple[str, Any]]:
    """Each estimator, with the kind of y that it takes."""
    f = fastreg
    by_median = make_scorer(median_absolute_error, greater_is_better=False)
    for estimator in [
        f.Lasso(0.1),
        f.Lasso(0.1, standardize=True, fit_intercept=False),
        f.Lasso(0.1, penalty_factor=FREE_PAIR),
        f.ElasticNet(0.1, bounds=(-0.2, 0.5), selection="random", random_state=0),
        f.GroupLasso(0.1, groups=3, l1_ratio=0.3),
        f.LassoPath(alphas=15, eps=0.05),
        f.ElasticNetPath(alphas=15, max_features=10, criterion="aic"),
        f.LassoCV(eps=0.05, **STORED_PATH),
        f.LassoCV(eps="auto", alphas=30, max_features=30, alpha_rule="1se", cv=3),
        f.LassoCV(eps=0.1, relax=True, scoring="neg_mean_absolute_error", **STORED_PATH),
        f.LassoCV(eps=0.2, alphas=4, scoring=by_median, cv=ShuffleSplit(12, random_state=0)),
        f.ElasticNetCV(l1_ratio=[0.5, 1], eps=0.1, scoring="r2", **STORED_PATH),
        f.GroupLassoCV(groups=3, eps=0.1, cv=3, **STORED_PATH),
        f.LinearRegression(),
        f.Ridge(standardize=True),
        f.Ridge(positive=True),
        f.RidgeCV(),
        f.RidgeCV(cv=3),
        f.RidgeCV(scoring="neg_median_absolute_error", store_cv_results=True),
        f.RidgeCV(cv=3, scoring=by_median),
        f.GradientDescentRegressor(alpha=1.0, max_iter=50),
    ]:
        yield "real", estimator
    for estimator in [
        f.Lasso(0.2),
        f.MultiTaskLasso(0.3),
        f.MultiTaskElasticNetCV(eps=0.2, cv=3, **STORED_PATH),
        f.LassoCV(alpha_per_target=True, eps=0.2, cv=3, **STORED_PATH),
        f.RidgeCV(alpha_per_target=True),
    ]:
        yield "several", estimator
    for kind in ("binary", "classes"):
        yield kind, f.LogisticRegression()
        yield kind, f.LogisticRegression(C=0.2, l1_ratio=1, class_weight="balanced")
        yield kind, f.LogisticRegressionCV(Cs=[0.1, 0.03], l1_ratios=[0.5, 1], **LOGISTIC_SEARCH)
    yield "binary", f.LogisticRegression(C=np.inf, fit_intercept=False)
    yield "binary", f.LogisticRegression(C=0.2, l1_ratio=1, solver="liblinear")
    yield "binary", f.LogisticRegression(C=0.2, l1_ratio=1, penalty_factor=FREE_PAIR)
    yield "binary", f.LogisticRegressionCV(Cs=3, scoring=make_scorer(f1_score), refit=False, cv=3)
    open_grid = {"Cs": "auto", "l1_ratios": [1], "max_features": 8, "store_path": True}
    yield "binary", f.LogisticRegressionCV(**open_grid, **LOGISTIC_SEARCH)
    yield "counts", f.PoissonRegressor(alpha=0.3)
    yield "counts", f.PoissonRegressor(alpha=0.2, l1_ratio=1, standardize=True)
    yield "counts", f.PoissonRegressorCV(l1_ratio=1, eps=0.2, cv=3, **STORED_PATH)


def targets(values: np.ndarray) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(1)
    signals = values[:, :3] - values[:, 3:6]
    noisy = signals + rng.normal(size=signals.shape)
    return {
        "real": noisy.sum(axis=1),
        "several": noisy,
        "binary": noisy[:, 0] > 0,
        "classes": noisy.argmax(axis=1),
        "counts": rng.poisson(np.exp(signals[:, 0].clip(-2, 2))),
    }


def fit(estimator: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> Record:
    model = clone(estimator).fit(X, y, sample_weight=weights)
    return attributes(model) | {"predictions": np.asarray(model.predict(X))}


def fit_moments(estimator: Any, moments: Any) -> Record:
    return attributes(clone(estimator).fit_moments(moments))


def path(function: Callable[..., Any], X: Any, y: np.ndarray) -> Record:
    results = function(X, y, alphas=8, eps=0.1, return_n_iter=True)
    return dict(zip(["alphas", "coefs", "gaps", "n_iter"], results, strict=True))


def attributes(model: Any) -> Record:
    found = {name: value for name, value in vars(model).items() if re.fullmatch("[^_].*_", name)}
    found.pop("encoder_", None)
    for name in ("nonzero_coef_", "standardized_coef_", "selected_groups_"):
        if hasattr(model, name):
            found[name] = getattr(model, name)
    if "coef_path_" in found:
        plain = model.at("min")
        found["at"] = attributes(plain) | {"repr": repr(plain)}
    return found


def calls() -> Iterator[tuple[str, Callable[[], Record]]]:
    for name, X, values in matrices():
        ys = targets(values)
        for number, (kind, estimator) in enumerate(estimators()):
            label = f"{name}/{kind}/{number}/{type(estimator).__name__}"
            yield label, partial(fit, estimator, X, ys[kind], None)
            if name in ("tall", "wide"):
                weights = np.arange(len(values)) % 4 / 2
                yield f"{label}/weighted", partial(fit, estimator, X, ys[kind], weights)
            if name == "tall" and kind in ("real", "several") and hasattr(estimator, "fit_moments"):
                parts = [fastreg.Moments.from_data(X[i::3], ys[kind][i::3]) for i in range(3)]
                moments = parts if hasattr(estimator, "cv") else sum(parts)
                yield f"{label}/moments", partial(fit_moments, estimator, moments)
        if name == "tall":
            search = fastreg.LassoCV(cv=LeaveOneOut(), alphas=10)
            yield "tall/leave-one-out", partial(fit, search, X, ys["real"], None)
            frame = pd.DataFrame({"x": X[:, 0], "level": pd.Categorical(ys["classes"])})
            yield "categories", partial(fit, fastreg.GroupLassoCV(), frame, ys["real"], None)
        for function in (fastreg.lasso_path, fastreg.enet_path, fastreg.group_lasso_path):
            yield f"{name}/{function.__name__}", partial(path, function, X, ys["real"])


def record(call: Callable[[], Record]) -> Record:
    with warnings.catch_warnings(record=True) as caught, counting() as counts:
        warnings.simplefilter("always")
        try:
            found = call()
        except (ValueError, TypeError) as error:
            found = {"error": str(error)}
    messages = sorted({str(warning.message) for warning in caught})
    # Threads report their work in any order, so the last bits of its sum vary.
    counters = {name: f"{count:.9g}" for name, count in counts.items()}
    return found | {"warnings": messages, "counters": counters}


def differences(old: Any, new: Any, where: str = "") -> Iterator[str]:
    """A line for each value that is not the same to the last bit."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys(), key=str):
            yield from differences(old.get(key), new.get(key), f"{where}.{key}")
        return
    if type(old) is not type(new):
        yield f"{where}: {old!r:.150} became {new!r:.150}"
        return
    if isinstance(old, list) and old and sparse.issparse(old[0]):
        yield from differences(dict(enumerate(old)), dict(enumerate(new)), where)
        return
    if sparse.issparse(old):
        old, new = old.toarray(), new.toarray()
    before, after = np.asarray(old), np.asarray(new)
    is_real = before.dtype.kind == "f"
    if before.shape != after.shape or (is_real and before.dtype != after.dtype):
        yield f"{where}: {before!r:.150} became {after!r:.150}"
    elif is_real and not np.array_equal(before, after, equal_nan=True):
        change = np.nanmax(np.abs(after - before)) / max(np.nanmax(np.abs(before)), 1e-300)
        yield f"{where}: changed by {change:.1e} of its largest value"
    elif not is_real and not np.array_equal(before, after):
        yield f"{where}: {old!r:.150} became {new!r:.150}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--compare", action="store_true", help="compare with the file")
    parser.add_argument("--only", default="", help="a regular expression for the calls' names")
    arguments = parser.parse_args()
    records = {name: record(call) for name, call in calls() if re.search(arguments.only, name)}
    if not arguments.compare:
        arguments.file.write_bytes(pickle.dumps(records))
        n_refused = sum("error" in each for each in records.values())
        print(f"Recorded {len(records)} calls, of which {n_refused} are refused.")
        return
    earlier = pickle.loads(arguments.file.read_bytes())
    n_changed = 0
    for name, found in records.items():
        lines = list(differences(earlier[name], found))
        if lines:
            n_changed += 1
            print(name, *lines, sep="\n    ")
    print(f"{n_changed} of {len(records)} calls differ.")
    raise SystemExit(1 if n_changed else 0)


if __name__ == "__main__":
    main()

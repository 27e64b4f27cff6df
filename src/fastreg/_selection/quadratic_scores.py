"""The scores that follow from squared errors alone, and so can be had from moments."""

from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from fastreg._data.source import Source
from fastreg._design.squared_errors import SquaredErrors
from fastreg._types import Floats
from fastreg._warnings import warn

SQUARED_ERROR = "neg_mean_squared_error"


def _r2(test: SquaredErrors) -> Floats:
    if test.n_rows < 2:
        warn("R^2 score is not well-defined with less than two samples.", UndefinedMetricWarning)
        return np.full(test.errors.shape[1], np.nan)
    variances = test.variances[:, None]
    # As in scikit-learn, a constant target scores 1 if it is predicted exactly, and otherwise 0.
    unexplained = (test.errors > 0).astype(float)
    np.divide(test.errors, variances, out=unexplained, where=variances > 0)
    return 1 - unexplained.mean(axis=0)


def _negative_mean_square(test: SquaredErrors) -> Floats:
    return -test.errors.mean(axis=0) * test.y_unit**2


def _negative_root_mean_square(test: SquaredErrors) -> Floats:
    return -np.sqrt(test.errors).mean(axis=0) * test.y_unit


QUADRATIC_SCORES: dict[str, Callable[[SquaredErrors], Floats]] = {
    "r2": _r2,
    SQUARED_ERROR: _negative_mean_square,
    "neg_root_mean_squared_error": _negative_root_mean_square,
}


def is_quadratic_score(scoring: object) -> bool:
    return isinstance(scoring, str) and scoring in QUADRATIC_SCORES


def refuse_row_score(scoring: object) -> NoReturn:
    raise ValueError(
        f"scoring={scoring!r} needs the rows themselves. With moments or Dask, use "
        f"one of {[None, *QUADRATIC_SCORES]}."
    )


def target_variances(test: Source) -> tuple[Floats, int]:
    """Return the variance of each target on these rows, and the number of rows."""
    if test.rows:
        sample = test.rows.sample
        data = test.rows
        if data.is_offset_subtracted:
            data = replace(data, targets=data.outcomes(np.arange(sample.n_rows)) / data.y_unit)
        deviations = data.centred_targets()[1].T
        return sample.weights @ deviations**2, len(sample.rows)
    moments = test.moments()
    return moments.covariance.diagonal()[moments.n_features :], moments.n_samples

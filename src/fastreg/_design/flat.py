"""Finds the flat columns: those that are constant but for rounding.

A column is suspect if its spread lies within what its digits suggest. It is flat if it also
explains no more of y than chance would, so two latitudes that differ in their last digit are not.
"""

from dataclasses import replace

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.moment_loops import may_be_flat
from fastreg._design.moments import MomentSummary, measure, rescaled
from fastreg._design.precision import EPSILON, Precision, within_rounding
from fastreg._linalg.chance import MOST_ACCOUNTED, Regression, RowCount
from fastreg._types import Flags, Floats, Indices


def flattened(moments: MomentSummary) -> MomentSummary:
    """Return these moments with their flat features made constant."""
    is_flat = flat_in_moments(moments)
    if not np.count_nonzero(is_flat):  # Counting is quicker than any().
        return moments
    kept: Floats = np.append(~is_flat, np.ones(moments.schema.n_targets))
    factor = None if moments.factor is None else moments.factor * kept
    covariance = rescaled(moments.covariance, kept)
    return replace(moments, covariance=covariance, factor=factor, is_flat=is_flat)


def flat_in_moments(moments: MomentSummary, penalty: float = 0.0) -> Flags:
    """Find the flat features from the moments.

    `penalty` is that of an L2 term on the user's coefficients, beside a mean squared error.
    """
    if moments.is_flat is not None:
        return moments.is_flat
    p = moments.n_features
    means = moments.mean[:p]
    variances = moments.covariance.diagonal()[:p]
    is_suspect: Flags | None = may_be_flat(means, variances)
    if is_suspect is None:
        return np.zeros(p, bool)
    precision = (moments.precision or Precision.unknown(p)).take(is_suspect)
    is_suspect[is_suspect] = within_rounding(
        means[is_suspect], variances[is_suspect], moments.n_samples, precision
    )
    is_suspect &= ~_is_held_by(penalty, means * moments.unit[:p])
    if not is_suspect.any():
        return is_suspect
    return _without_signal(is_suspect, variances, *_regression_of_moments(moments, is_suspect))


def flat_in_rows(data: Dataset, means: Floats, variances: Floats, penalty: float = 0.0) -> Flags:
    """Find the flat features from the rows, given the means and variances of the columns."""
    if data.is_flat is not None:
        return data.is_flat
    n_rows = len(data.sample.rows)
    p = len(means)
    is_suspect: Flags | None = may_be_flat(means, variances)
    if is_suspect is None:
        return np.zeros(p, bool)
    is_suspect[is_suspect] = within_rounding(
        means[is_suspect], variances[is_suspect], n_rows, data.precision(is_suspect)
    )
    is_suspect &= ~_is_held_by(penalty, means * data.x_unit)
    if not is_suspect.any():
        return is_suspect
    if p + data.targets.shape[1] <= min(n_rows, MOST_ACCOUNTED):
        regression, features = _regression_of_moments(measure(data), is_suspect)
    else:
        regression = _regression_of_rows(data, means, variances)
        features = np.arange(p)
    return _without_signal(is_suspect, variances, regression, features)


def _is_held_by(penalty: float, means: Floats) -> Flags:
    """Whether an L2 penalty keeps each coefficient small.

    It does not if it is below the last bit of the column's values.
    """
    return np.sqrt(penalty) > EPSILON * np.abs(means)


def _without_signal(
    is_suspect: Flags, variances: Floats, regression: Regression, features: Indices
) -> Flags:
    """Mark the suspect columns that do not explain y. The regression is on `features`."""
    suspects = np.flatnonzero(is_suspect[features])
    others = np.flatnonzero((~is_suspect & (variances > 0))[features])
    is_flat = np.zeros(len(is_suspect), bool)
    # Any more suspects could fit every y, and would allow no test.
    if len(suspects) < regression.rows.n_rows - 1:
        is_flat[is_suspect] = ~regression.signal_among(regression.columns(suspects), others)
    return is_flat


def _regression_of_moments(moments: MomentSummary, is_suspect: Flags) -> tuple[Regression, Indices]:
    """Regress y on the suspects and on the other features that correlate most with it.

    The features of the regression are returned with it.
    """
    p = moments.n_features
    covariance = moments.covariance
    variances = covariance.diagonal()[:p]
    others = np.flatnonzero(~is_suspect & (variances > 0))
    slopes = np.abs(covariance[others, p:]).max(axis=1) / np.sqrt(variances[others])
    strongest = others[np.argsort(-slopes, kind="stable")[:MOST_ACCOUNTED]]
    features = np.union1d(np.flatnonzero(is_suspect), strongest)
    columns = np.append(features, np.arange(p, len(covariance)))
    count = RowCount(moments.n_samples, moments.effective_rows, centred=True)
    products = covariance[np.ix_(columns, columns)]
    return Regression.of_products(products, len(features), count), features


def _regression_of_rows(data: Dataset, means: Floats, variances: Floats) -> Regression:
    storage = data.storage
    sample = data.sample
    factors = 1 / np.sqrt(np.where(variances > 0, variances, np.inf))
    shift = storage.column_sums(sample, sample.weights).shift

    def centre(vectors: Floats) -> Floats:
        return vectors - np.outer(vectors @ sample.roots, sample.roots)

    def columns(features: Indices) -> Floats:
        return centre((storage.shifted_columns(sample, features, means) * factors[features]).T)

    def correlate(vectors: Floats) -> Floats:
        return storage.scan(sample.spread(vectors * sample.roots), shift) * factors

    targets = centre(data.centred_targets()[1] * sample.roots)
    count = RowCount(len(sample.rows), sample.effective_rows, centred=True)
    return Regression(targets, columns, correlate, count)

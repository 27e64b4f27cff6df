"""All that a linear model needs to know of tall data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fastreg._design.dataset import Dataset, Schema
from fastreg._design.matrix import Sample
from fastreg._types import Floats


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """The weighted means and covariances of the columns of [X, y], each divided by its unit.

    A mean is kept as `origin + offset`, so that merging timestamps loses no digits.
    """

    schema: Schema
    n_samples: int
    weight: float
    unit: Floats
    origin: Floats
    offset: Floats
    covariance: Floats

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def second_moments(self, centred: bool) -> Floats:
        """The weighted mean cross-products of [X, y], about the mean or about zero."""
        return self.covariance if centred else self.covariance + np.outer(self.mean, self.mean)


def measure(data: Dataset, sample: Sample | None = None) -> Moments:
    """The moments of some rows, in one pass. By default of all rows, whose values it checks."""
    if sample is None:
        sample = data.sample
        if len(sample.rows) < sample.n_rows:  # the pass below skips rows without weight
            data.require_finite(data.matrix.column_sums(sample, sample.weights).second)
    y_mean, deviations = data.centred_targets(sample)
    extra = np.column_stack([deviations, np.ones(len(deviations))])
    shift, products = data.matrix.cross_products(sample, extra)
    data.require_finite(products.diagonal())
    offset = products[-1, :-1].copy()
    return Moments(
        data.schema,
        n_samples=len(sample.rows),
        weight=sample.total_weight,
        unit=np.concatenate([data.x_unit, np.full(len(y_mean), data.y_unit)]),
        origin=np.concatenate([shift, y_mean]),
        offset=offset,
        covariance=products[:-1, :-1] - np.outer(offset, offset),
    )


def merge(parts: Sequence[Moments], repeats: Sequence[int] | None = None) -> Moments:
    """The moments of all parts together, each counted `repeats` times. Nothing is subtracted."""
    counts = np.ones(len(parts), int) if repeats is None else np.asarray(repeats)
    weights = counts * [part.weight for part in parts]
    shares = weights / weights.sum()
    anchor = parts[shares.argmax()]
    means = np.array([(part.origin - anchor.origin) + part.offset for part in parts])
    offset = shares @ means
    between = (means - offset) * np.sqrt(shares)[:, None]
    covariance = between.T @ between
    for share, part in zip(shares, parts, strict=True):
        covariance += share * part.covariance
    return replace(
        anchor,
        n_samples=int(counts @ [part.n_samples for part in parts]),
        weight=float(weights.sum()),
        offset=offset,
        covariance=covariance,
    )

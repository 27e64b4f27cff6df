"""All that a linear model needs to know of tall data: means and cross-products.

Parts are merged about their own means, so nothing cancels (Chan, Golub and LeVeque, 1983).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._design.moment_loops import about_means, may_be_flat
from fastreg._design.precision import Precision
from fastreg._design.sample import Sample
from fastreg._design.schema import FrameColumns, Schema, describe_unit
from fastreg._design.storage.dense import DenseStorage
from fastreg._linalg import decompositions, tiled
from fastreg._linalg.factors import TRUSTED_RCOND, cholesky, streamed_triangle, triangle
from fastreg._native.threads import own_threads
from fastreg._types import Flags, Floats, Labels


@dataclass(frozen=True, eq=False, repr=False)
class MomentSummary:
    """The arrays describe the columns of [X, y], each divided by its unit. Targets share a unit.

    A mean is kept as `origin + offset`, so that merging timestamps loses no digits.
    """

    schema: Schema
    n_samples: int
    weight: float
    unit: Floats
    origin: Floats
    offset: Floats
    covariance: Floats
    # A triangular factor for `root`. It is kept only if the covariance is ill-conditioned.
    factor: Floats | None = None
    # How finely the columns of X are rounded, if their digits were examined.
    precision: Precision | None = None
    # See `effective_rows`. It is None if the weights were not seen.
    n_effective: float | None = None
    is_flat: Flags | None = None  # The features that count as constant, once that has been decided.

    @property
    def n_features(self) -> int:
        return self.schema.n_features

    @property
    def effective_rows(self) -> float:
        """The `Sample.effective_rows` of these rows, or their number if no weights were seen."""
        return self.n_samples if self.n_effective is None else self.n_effective

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def second_moments(self, centred: bool) -> Floats:
        """Return the weighted mean cross-products of [X, y], about the mean or about zero."""
        if centred:
            return self.covariance
        return tiled.plus_product(self.covariance, self.mean[:, None], self.mean[None])

    def root(self, centred: bool = True) -> Floats:
        """Return a few rows whose cross-products are the second moments, to full accuracy."""
        if not centred:
            return np.vstack([self.mean, self.root()])
        if self.factor is not None:
            return self.factor
        p = self.n_features
        features = cholesky(self.covariance[:p, :p], 0.0)
        assert features is not None
        varies = self.covariance.diagonal()[:p] > 0
        cross = self.covariance[:p, p:] / features.scale[:, None]
        explained = tiled.divide(cross, features.upper, transposed=True)
        values, vectors = decompositions.eigh(self.covariance[p:, p:] - tiled.square(explained))
        rest = (vectors * np.sqrt(np.maximum(values, 0.0))).T
        root = np.zeros(self.covariance.shape)
        np.multiply(features.upper, features.scale * varies, out=root[:p, :p])
        root[:p, p:] = explained
        root[p:, p:] = rest
        return root


def comparable(parts: Sequence[MomentSummary]) -> list[MomentSummary]:
    """Bring the parts to the same units and names, or raise an error if their columns differ."""
    schema = _common_schema([part.schema for part in parts])
    return [replace(part, schema=schema) for part in _in_one_unit(parts)]


def measure(data: Dataset) -> MomentSummary:
    """Compute the moments of the sample in one pass."""
    sample = data.sample
    # With a column of ones beside y, the cross-products hold the means too.
    if data.schema.n_targets == 1 or data.has_indicators:
        y_shift, lines = data.centred_targets(n_ones=1)
        extra = lines.T
    else:
        y_shift, extra = _shift_many_targets(data.targets, sample)
    shift, products = data.storage.cross_products(sample, extra)
    data.require_finite(products.diagonal())
    offset, covariance = about_means(np.ascontiguousarray(products))
    p = len(shift)
    is_suspect = may_be_flat(shift + offset[:p], covariance.diagonal()[:p]) is not None
    return MomentSummary(
        data.schema,
        n_samples=len(sample.rows),
        weight=sample.total_weight,
        unit=np.concatenate([data.x_unit, [data.y_unit] * len(y_shift)]),
        origin=np.concatenate([shift, y_shift]),
        offset=offset,
        covariance=covariance,
        precision=data.precision() if is_suspect else None,
        n_effective=sample.effective_rows,
        is_flat=data.is_flat,
    )


def _shift_many_targets(targets: Floats, sample: Sample) -> tuple[Floats, Floats]:
    """Return a shift near the mean of y, and the matrix [y - shift, 1] on the sample.

    Unlike `Dataset.centred_targets`, this reads y once, on all threads, and keeps its layout.
    """
    y = DenseStorage(targets)
    shift = y.rough_mean(sample)
    shifted = np.empty((len(sample.rows), y.shape[1] + 1), order=y.order)
    ones = np.ones(len(shifted))

    def write(at: slice) -> None:
        y.centred_rows(sample.rows[at], ones[at], shift, shifted[at, :-1])
        shifted[at, -1] = 1.0

    tiled.by_rows(write, *shifted.shape)
    return shift, shifted


def add_factor(moments: MomentSummary, data: Dataset) -> MomentSummary:
    """Give the measured moments an accurate `root`, at the cost of a second pass if need be."""
    if _is_well_conditioned(moments):
        return moments
    p = moments.n_features
    sample = data.sample

    def read(at: slice) -> Floats:
        rows = sample.rows[at]
        roots = sample.roots[at]
        block = np.empty((len(rows), len(moments.unit) + 1), order=data.storage.order)
        data.storage.centred_rows(rows, roots, moments.origin[:p], block[:, 1 : p + 1])
        block[:, 0] = roots
        block[:, p + 1 :] = (data.targets[rows] - moments.origin[p:]) * roots[:, None]
        return block

    # Eliminating a leading column of ones centres the others exactly.
    factor = streamed_triangle(len(sample.rows), len(moments.unit) + 1, read)
    precision = moments.precision or data.precision()
    return replace(moments, factor=factor[1:, 1:].copy(), precision=precision)


def merge(parts: Sequence[MomentSummary], with_factor: bool = True) -> MomentSummary:
    """Return the moments of all parts together.

    With `with_factor`, the parts and the result have an accurate `root`.
    """
    schema = _common_schema([part.schema for part in parts])
    parts = [part for part in parts if part.weight] or parts[:1]
    if len(parts) == 1:
        return replace(parts[0], schema=replace(schema, y_ndim=parts[0].schema.y_ndim))
    with own_threads():
        parts = _in_one_unit(parts)
        with np.errstate(over="ignore", invalid="ignore"):
            whole, between = _pooled(parts)
        if not np.isfinite(whole.covariance.diagonal()).all():
            raise ValueError("These Moments lie so far apart that their squares overflow.")
        whole = replace(whole, schema=schema)
        if not with_factor or _is_well_conditioned(whole):
            return whole
        roots = [np.sqrt(part.weight / whole.weight) * part.root() for part in parts]
        return replace(whole, factor=triangle([between, *roots]))


def _pooled(parts: Sequence[MomentSummary]) -> tuple[MomentSummary, Floats]:
    """Return the moments of all parts, and a root of the covariance of the parts' means."""
    weights = np.array([part.weight for part in parts])
    shares = weights / weights.sum()
    anchor = parts[int(shares.argmax())]
    means = np.array([(part.origin - anchor.origin) + part.offset for part in parts])
    offset = shares @ means
    between = (means - offset) * np.sqrt(shares)[:, None]
    covariance = np.empty(anchor.covariance.shape)

    def pool(at: slice) -> None:
        with np.errstate(over="ignore", invalid="ignore"):  # the caller names the cause
            covariance[at] = between.T[at] @ between
            for share, part in zip(shares, parts, strict=True):
                covariance[at] += share * part.covariance[at]

    tiled.by_rows(pool, len(covariance), len(covariance))
    known = [part.precision for part in parts if part.precision]
    known_shares = shares[[part.precision is not None for part in parts]]
    whole = replace(
        anchor,
        n_samples=sum(part.n_samples for part in parts),
        weight=float(weights.sum()),
        offset=offset,
        covariance=covariance,
        factor=None,
        precision=Precision.merged(known, known_shares) if known else None,
        n_effective=float(1 / (shares**2 / [part.effective_rows for part in parts]).sum()),
    )
    return whole, between


def rescaled(covariance: Floats, factors: Floats) -> Floats:
    scaled = covariance * factors
    scaled *= factors[:, None]
    return scaled


def _is_well_conditioned(moments: MomentSummary) -> bool:
    p = moments.n_features
    return cholesky(moments.covariance[:p, :p], TRUSTED_RCOND) is not None


def _in_one_unit(parts: Sequence[MomentSummary]) -> Sequence[MomentSummary]:
    if all(np.array_equal(part.unit, parts[0].unit) for part in parts[1:]):
        return parts
    # A column of zeros has a unit of 1 by default, which must not swamp tiny values elsewhere.
    units = [
        np.where((part.mean != 0) | (part.covariance.diagonal() > 0), part.unit, 0.0)
        for part in parts
    ]
    unit = np.max(units, axis=0)
    p = parts[0].n_features
    unit[p:] = unit[p:].max()  # The targets share one unit.
    unit[unit == 0] = 1.0
    return [
        replace(
            part,
            unit=unit,
            origin=part.origin * ratio,
            offset=part.offset * ratio,
            covariance=rescaled(part.covariance, ratio),
            factor=None if part.factor is None else part.factor * ratio,
        )
        for part, ratio in zip(parts, units / unit, strict=True)
    ]


def _common_schema(schemas: Sequence[Schema]) -> Schema:
    if all(schema is schemas[0] for schema in schemas):
        return schemas[0]
    first = next((schema for schema in schemas if schema.feature_names is not None), schemas[0])
    for other in schemas:
        for kind, ours, theirs in (
            ("features", first.n_features, other.n_features),
            ("targets", first.n_targets, other.n_targets),
        ):
            if ours != theirs:
                raise ValueError(f"Cannot add Moments of {ours} {kind} and of {theirs} {kind}.")
    return replace(
        first,
        dtype=np.result_type(*{schema.dtype for schema in schemas}),
        feature_labels=_common_labels([schema.feature_labels for schema in schemas], "column"),
        target_labels=_common_labels([schema.target_labels for schema in schemas], "target"),
        frame=_frame_with_times(schemas) or first.frame,
    )


def _frame_with_times(schemas: Sequence[Schema]) -> FrameColumns | None:
    """Return the columns of a part that has dates or durations, once all parts agree on them."""
    frames = [schema.frame for schema in schemas if schema.frame is not None]
    units = [frame.encoding.time_units or {} for frame in frames]
    if not any(units):
        return None
    for ours, theirs in pairwise(units):
        for j in sorted(ours.keys() | theirs.keys()):
            if ours.get(j) != theirs.get(j):
                raise ValueError(
                    f"Cannot add Moments whose column {frames[0].labels[j]!r} holds "
                    f"{describe_unit(ours.get(j))} in one and {describe_unit(theirs.get(j))} in "
                    "the other. Give it one type in every chunk."
                )
    return frames[0]


def _common_labels(parts: Sequence[Labels | None], kind: str) -> Labels | None:
    first, *others = [labels for labels in parts if labels is not None] or [()]
    for other in others:
        for at, (ours, theirs) in enumerate(zip(first, other, strict=True)):
            if ours != theirs:
                raise ValueError(
                    f"Cannot add Moments whose {kind}s differ: {kind} {at} is {ours!r} in one and "
                    f"{theirs!r} in the other."
                )
    return first or None

"""One pass over the rows, in memory or in chunks, for the derivatives at one point."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastreg._data.source import Source
from fastreg._design.dataset import Dataset
from fastreg._inference.basis import Basis
from fastreg._inference.columns import ScaledColumns, Scales
from fastreg._inference.covariance import Covariance
from fastreg._inference.information import information_type
from fastreg._loss.loss import Loss
from fastreg._loss.saturated import LogLikelihood
from fastreg._solver.proximal_newton.chunks import Chunk, read_chunk
from fastreg._types import Floats, Indices

HUGE = 1e150  # Derivatives as large as this overflow when they are squared.


class Request(NamedTuple):
    loss: Loss
    scales: Scales
    basis: Basis
    covariance: Covariance
    coefs: Floats  # These are the coefficients of the scaled columns.


class Derivatives(NamedTuple):
    """Totals over some rows. Where the deviance is not finite, the others are left out."""

    deviance: float
    pearson: float = 0.0
    curvature: float = 0.0
    gradient: Any = 0.0  # The residuals' products with the scaled columns.
    information: Any = 0.0  # This and the rest are in the basis.
    hessian: Floats | None = None  # It is None if the information stands for it.
    scores: Any = None
    saturated: tuple[LogLikelihood, ...] = ()


def derivatives_of(source: Source, request: Request, clusters: Indices | None) -> Derivatives:
    if source.rows is not None:
        return _of_rows(source.rows, request, clusters)
    chunks: Any = source
    by_chunk = None
    if clusters is not None:
        by_chunk = np.split(clusters, np.cumsum(chunks.count_rows())[:-1])
    merge = partial(_merged, request.covariance)
    derivatives: Derivatives = chunks.reduce(_of_chunk, merge, request, each=by_chunk)
    return derivatives


def _of_chunk(
    chunk: Chunk, request: Request, clusters: Indices | None = None
) -> Derivatives | None:
    data = read_chunk(chunk)
    return None if data is None else _of_rows(data, request, clusters)


def _of_rows(data: Dataset, request: Request, clusters: Indices | None) -> Derivatives:
    loss, scales, basis, covariance, coefs = request
    columns = ScaledColumns(data, scales)
    with np.errstate(all="ignore"):  # A step may have gone too far.
        rows = information_type(loss)(loss, data, columns.times(coefs), covariance.are_repeats)
    sizes = rows.deviance**0.5, rows.curvatures.max(), np.abs(rows.at.residuals).max()
    if not all(size < HUGE for size in sizes):
        return Derivatives(np.inf)
    if clusters is not None:
        clusters = clusters[data.sample.rows]
    return Derivatives(
        rows.deviance,
        rows.pearson(),
        float(rows.curvatures.mean(axis=0) @ rows.weights),
        rows.total_weight * columns.correlate(rows.at.residuals),
        rows.expected(columns, basis),
        rows.observed(columns, basis),
        covariance.scores(rows, columns, basis, clusters),
        (loss.saturated(rows.rows, rows.split_weights),),
    )


def _merged(covariance: Covariance, parts: Sequence[Derivatives | None]) -> Derivatives | None:
    found = [part for part in parts if part]
    if not found:
        return None
    *totals, hessians, scores, saturated = zip(*found, strict=True)
    if not np.isfinite(sum(totals[0])):
        return Derivatives(np.inf)
    hessian = None if hessians[0] is None else sum(hessians)
    return Derivatives._make(
        [*map(sum, totals), hessian, covariance.merged(scores), sum(saturated, ())]
    )

"""One pass over a matrix too wide to keep state for, which leaves only the best candidates.

A column may enter if its gradient can exceed its L1 term, for any error within the bound that the
storage gives. This is the screening step of the batch method of Qian et al. (2020).
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fastreg._design.sample import Sample
from fastreg._design.storage.products import Products, Request
from fastreg._design.storage.storage import Storage
from fastreg._penalty.spec import PenaltySpec
from fastreg._solver.screening.ranking import bound_ratios
from fastreg._types import Floats, Indices


class SieveQuery(NamedTuple):
    """What one path asks of a sieve."""

    # The weighted residuals, each divided by its L1 term: (n_solutions, n_tasks, n_rows).
    vectors: Floats
    # The penalty of all the columns.
    penalty: PenaltySpec
    fit_intercept: bool
    standardize: bool
    # The rows on which the columns are standardised.
    sample: Sample
    n_candidates: int


class SieveResult(NamedTuple):
    features: Indices
    # The number of leading solutions at which no other column can violate the KKT conditions.
    n_covered: int
    # A bound on the KKT ratios of the other columns. It holds if every solution is covered, or if
    # the query has only one solution.
    remaining_ratio: float


class _Candidates(NamedTuple):
    features: Indices
    ratios: Floats  # Bounds on their KKT ratios.
    n_doubtful: Indices  # The number of solutions from the first at which each may violate.

    def best(self, count: int) -> "_Candidates":
        """Return those that may violate soonest, and among equals those of the highest ratios."""
        order = np.lexsort((self.features, -self.ratios, -self.n_doubtful))[:count]
        return _Candidates(self.features[order], self.ratios[order], self.n_doubtful[order])


def sieve(storage: Storage, queries: Sequence[SieveQuery], in_float64: bool) -> list[SieveResult]:
    """Answer all the queries in one pass. Unless `in_float64`, the storage may use float32."""
    vectors = np.vstack([query.vectors.reshape(-1, storage.shape[0]) for query in queries])
    samples = [query.sample for query in queries if query.standardize]
    rank = partial(_rank_tile, [_Ranker(query) for query in queries])
    by_tile = storage.map_products(Request(vectors, samples, in_float64), rank)
    results = []
    for query, parts in zip(queries, zip(*by_tile, strict=True), strict=True):
        count = query.n_candidates
        candidates = _Candidates._make(map(np.concatenate, zip(*parts, strict=True)))
        # The best column that is left out bounds all the others. There is none if X is narrow.
        best = candidates.best(count + 1)
        n_covered = len(query.vectors) - int(best.n_doubtful[count:].sum())
        remaining_ratio = float(best.ratios[count:].sum())
        results.append(SieveResult(best.features[:count], n_covered, remaining_ratio))
    return results


class _Ranker:
    """Ranks the columns of each tile for one query. It holds no vectors, so it is cheap to send."""

    def __init__(self, query: SieveQuery) -> None:
        self.n_solutions, self.n_tasks = query.vectors.shape[:2]
        self.standardize = query.standardize
        self._fit_intercept = query.fit_intercept
        self._count = query.n_candidates + 1
        self._takes_largest_task = query.penalty.dual_norm_order == np.inf
        penalty = query.penalty.compact()
        # These turn a positive and a negative gradient into KKT ratios. A bound at 0 blocks a side.
        with np.errstate(divide="ignore"):
            self._upward = np.where(penalty.upper > 0, 1 / penalty.factors, 0.0)
            self._downward = np.where(penalty.lower < 0, 1 / penalty.factors, 0.0)
        # The highest ratios so far, least first. Threads may lose an update, which only lowers it.
        self._highest: Floats = np.zeros(self._count)

    def rank(self, products: Products, vectors: slice, deviations: Floats | None) -> _Candidates:
        """Return the best columns of a tile, in which these of the vectors are this query's."""

        def own(values: Floats) -> Floats:
            return values[vectors].reshape(self.n_solutions, self.n_tasks, *values.shape[1:])

        if deviations is not None and not self._fit_intercept:
            deviations = np.where(
                deviations < np.inf, deviations, 1.0
            )  # A constant stays as it is.
        ratios, n_doubtful = bound_ratios(
            own(products.values),
            own(products.errors),
            own(products.row_scales),
            products.column_scales,
            products.firsts,
            _ratio_scales(self._upward, products.span, deviations),
            _ratio_scales(self._downward, products.span, deviations),
            self._takes_largest_task,
        )
        # Among violators at different solutions, the ratios alone do not give the order.
        ceiling = np.inf if self.n_solutions == 1 else 1.0
        kept = np.flatnonzero(ratios >= min(self._highest[0], ceiling))
        highest = np.partition(np.append(self._highest, ratios[kept]), len(kept))[len(kept) :]
        self._highest = highest
        kept = kept[ratios[kept] >= min(highest[0], ceiling)]
        candidates = _Candidates(kept + products.span.start, ratios[kept], n_doubtful[kept])
        return candidates.best(self._count) if len(kept) > self._count else candidates


def _ratio_scales(scales: Floats, columns: slice, deviations: Floats | None) -> Floats:
    """Return the scales of these columns, divided by their standard deviations if given."""
    if len(scales) > 1:
        scales = scales[columns]
    else:
        scales = np.broadcast_to(scales, columns.stop - columns.start)
    if deviations is None:
        return scales
    with np.errstate(over="ignore"):
        return np.minimum(scales, 1e150) / np.maximum(deviations, np.finfo(float).tiny)


def _rank_tile(rankers: Sequence[_Ranker], products: Products) -> list[_Candidates]:
    for values in (products.values, products.row_scales, products.column_scales):
        if not np.isfinite(values).all():
            raise ValueError(
                "X has values so large that their squares overflow. Express X in larger units."
            )
    deviations = iter(products.deviations)
    candidates = []
    first = 0
    for ranker in rankers:
        stop = first + ranker.n_solutions * ranker.n_tasks
        own_deviations = next(deviations) if ranker.standardize else None
        candidates.append(ranker.rank(products, slice(first, stop), own_deviations))
        first = stop
    return candidates

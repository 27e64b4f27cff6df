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
from fastreg._solver.screening.rankers import GroupRanker, RankedTile, Ranker, Ranking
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


def sieve(storage: Storage, queries: Sequence[SieveQuery], in_float64: bool) -> list[SieveResult]:
    """Answer all the queries in one pass. Unless `in_float64`, the storage may use float32."""
    vectors = np.vstack([query.vectors.reshape(-1, storage.shape[0]) for query in queries])
    samples = [query.sample for query in queries if query.standardize]
    rankers = [_ranker_for(query) for query in queries]
    rank = partial(_rank_tile, rankers)
    by_tile = storage.map_products(Request(vectors, samples, in_float64), rank)
    results = []
    for query, ranker, tiles in zip(queries, rankers, zip(*by_tile, strict=True), strict=True):
        count = query.n_candidates
        # The best column that is left out bounds all the others. There is none if X is narrow.
        best = ranker.join(tiles).best(count + 1)
        n_covered = len(query.vectors) - int(best.n_unresolved[count:].sum())
        remaining_ratio = float(best.ratios[count:].sum())
        results.append(SieveResult(best.features[:count], n_covered, remaining_ratio))
    return results


def _ranker_for(query: SieveQuery) -> Ranker:
    ranker_type = Ranker if query.penalty.is_separable else GroupRanker
    n_solutions, n_tasks = query.vectors.shape[:2]
    ranking = Ranking(
        n_solutions, n_tasks, query.n_candidates + 1, query.fit_intercept, query.standardize
    )
    return ranker_type(query.penalty, ranking)


def _rank_tile(rankers: Sequence[Ranker], products: Products) -> list[RankedTile]:
    for values in (products.values, products.row_scales, products.column_scales):
        if not np.isfinite(values).all():
            raise ValueError(
                "X has values so large that their squares overflow. Express X in larger units."
            )
    deviations = iter(products.deviations)
    candidates = []
    first = 0
    for ranker in rankers:
        stop = first + ranker.ranking.n_solutions * ranker.ranking.n_tasks
        own_deviations = next(deviations) if ranker.ranking.standardize else None
        candidates.append(ranker.rank(products, slice(first, stop), own_deviations))
        first = stop
    return candidates

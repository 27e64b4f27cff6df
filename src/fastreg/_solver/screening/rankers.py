"""Ranks the columns of each tile of a sieve by how soon they may enter.

A ranker holds no vectors, so it is cheap to send to a worker.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from fastreg._design.storage.products import Products
from fastreg._penalty.spec import GroupSpec, PenaltySpec
from fastreg._solver.screening.ranking import bound_ratios, group_ratios
from fastreg._types import Floats, Indices


class Ranking(NamedTuple):
    n_solutions: int
    n_tasks: int
    n_kept: int  # This many of the best columns are wanted.
    fit_intercept: bool
    standardize: bool


class Candidates(NamedTuple):
    features: Indices
    ratios: Floats  # Bounds on their KKT ratios.
    n_unresolved: Indices  # The number of solutions from the first at which each may violate.

    def best(self, count: int) -> "Candidates":
        """Return those that may violate soonest, and among equals those of the highest ratios."""
        return self.take(np.lexsort((self.features, -self.ratios, -self.n_unresolved))[:count])

    def take(self, places: Indices) -> "Candidates":
        return Candidates(self.features[places], self.ratios[places], self.n_unresolved[places])


class ColumnRatios(NamedTuple):
    """The KKT ratios that some members of groups would have alone, with a row for each vector."""

    features: Indices
    ratios: Floats


class RankedTile(NamedTuple):
    candidates: Candidates
    # These columns cannot be ranked yet, because their groups reach into other tiles.
    unranked: ColumnRatios | None = None


class Ranker:
    """For a penalty under which a column's own gradient decides whether it enters."""

    def __init__(self, penalty: PenaltySpec, ranking: Ranking) -> None:
        self.ranking = ranking
        self._takes_largest_task = penalty.dual_norm_order == np.inf
        penalty = penalty.compact()
        # These turn a positive and a negative gradient into KKT ratios. A bound at 0 blocks a side.
        with np.errstate(divide="ignore"):
            self._upward = np.where(penalty.upper > 0, 1 / penalty.l1_factors, 0.0)
            self._downward = np.where(penalty.lower < 0, 1 / penalty.l1_factors, 0.0)
        # The highest ratios so far, least first. Threads may lose an update, which only lowers it.
        self._highest: Floats = np.zeros(ranking.n_kept)

    def rank(self, products: Products, vectors: slice, deviations: Floats | None) -> RankedTile:
        """Return the best columns of a tile, in which these of the vectors are this query's."""
        ratios, n_unresolved = self._bound(products, vectors, self.ranking.n_tasks, deviations)
        kept = self._possible_best(ratios)
        candidates = Candidates(kept + products.span.start, ratios[kept], n_unresolved[kept])
        return RankedTile(self._trimmed(candidates))

    def join(self, tiles: Sequence[RankedTile]) -> Candidates:
        parts = (tile.candidates for tile in tiles)
        return Candidates._make(map(np.concatenate, zip(*parts, strict=True)))

    def _bound(
        self, products: Products, vectors: slice, n_tasks: int, deviations: Floats | None
    ) -> tuple[Floats, Indices]:
        """Apply `bound_ratios` to these vectors, of which each solution has `n_tasks`."""

        def own(values: Floats) -> Floats:
            return values[vectors].reshape(-1, n_tasks, *values.shape[1:])

        if deviations is not None and not self.ranking.fit_intercept:  # A constant stays as it is.
            deviations = np.where(deviations < np.inf, deviations, 1.0)
        return bound_ratios(
            own(products.values),
            own(products.errors),
            own(products.row_scales),
            products.column_scales,
            products.firsts,
            _ratio_scales(self._upward, products.span, deviations),
            _ratio_scales(self._downward, products.span, deviations),
            self._takes_largest_task,
        )

    def _possible_best(self, ratios: Floats) -> Indices:
        """Return the places of the ratios that may be among the best of all the tiles."""
        # Among violators at different solutions, the ratios alone do not give the order.
        ceiling = np.inf if self.ranking.n_solutions == 1 else 1.0
        kept = np.flatnonzero(ratios >= min(self._highest[0], ceiling))
        highest = np.partition(np.append(self._highest, ratios[kept]), len(kept))[len(kept) :]
        self._highest = highest
        return kept[ratios[kept] >= min(highest[0], ceiling)]

    def _trimmed(self, candidates: Candidates) -> Candidates:
        n_kept = self.ranking.n_kept
        return candidates.best(n_kept) if len(candidates.features) > n_kept else candidates


class GroupRanker(Ranker):
    """Gives each column the ratio of its group, once all the group's columns have been seen."""

    def __init__(self, penalty: PenaltySpec, ranking: Ranking) -> None:
        super().__init__(penalty, ranking)
        self._penalty = cast(GroupSpec, penalty)
        self._sizes = np.bincount(self._penalty.labels)

    def rank(self, products: Products, vectors: slice, deviations: Floats | None) -> RankedTile:
        ratios = np.array(
            [
                self._bound(products, slice(vector, vector + 1), 1, deviations)[0]
                for vector in range(vectors.start, vectors.stop)
            ]
        )
        features = np.arange(products.span.start, products.span.stop, dtype=np.intp)
        groups, places, counts = np.unique(
            self._penalty.labels[features], return_inverse=True, return_counts=True
        )
        is_whole = (counts == self._sizes[groups])[places]
        return RankedTile(
            self._rank_groups(ColumnRatios(features[is_whole], ratios[:, is_whole])),
            ColumnRatios(features[~is_whole], ratios[:, ~is_whole]),
        )

    def join(self, tiles: Sequence[RankedTile]) -> Candidates:
        parts = (tile.unranked for tile in tiles if tile.unranked)
        rest = ColumnRatios._make(map(np.hstack, zip(*parts, strict=True)))
        return super().join([*tiles, RankedTile(self._rank_groups(rest))])

    def _rank_groups(self, columns: ColumnRatios) -> Candidates:
        """Return the best of these columns, which make up whole groups."""
        order = self._penalty.labels[columns.features].argsort(kind="stable")
        features = columns.features[order]
        firsts = np.flatnonzero(np.diff(self._penalty.labels[features], prepend=-1))
        starts = np.append(firsts, len(features))
        shares = self._penalty.group_shares(features[firsts])
        by_vector = group_ratios(columns.ratios.take(order, axis=1), starts, shares)
        shape = self.ranking.n_solutions, self.ranking.n_tasks, len(firsts)
        by_solution = by_vector.reshape(shape).max(axis=1)
        n_unresolved = np.logical_or.accumulate(by_solution > 1).sum(axis=0)
        sizes = np.diff(starts)
        ranked = Candidates(
            features, by_solution.max(axis=0).repeat(sizes), n_unresolved.repeat(sizes)
        )
        return self._trimmed(ranked.take(self._possible_best(ranked.ratios)))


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

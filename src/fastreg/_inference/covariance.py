"""The kinds of covariance: from the model's own variance, or a sandwich of the rows' scores.

The sandwich is inverse(H) M inverse(H), where H is the Hessian, and M is the sum of the outer
products of the scores of the rows (White, 1980) or of clusters (Liang and Zeger, 1986).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fastreg._inference.basis import Basis
from fastreg._inference.columns import ScaledColumns
from fastreg._inference.information import Information, require_room_for_scores, sum_by_cluster
from fastreg._inference.problem import Statistics
from fastreg._linalg import tiled
from fastreg._types import Floats, Indices


@dataclass(frozen=True)
class Covariance:
    """The classical covariance: the dispersion times the inverse of the expected information.

    Each method that takes `clusters` gets those of the information's rows, or None.
    """

    name: ClassVar[str] = "classical"
    are_repeats: bool  # Whether a weight counts repeats of its row, and is not its precision.

    def bread(self, inverse_information: Floats, hessian: Floats | None) -> Floats:
        """Return the inverse(H) of this covariance. With no Hessian, the information is it."""
        return inverse_information

    def scores(self, rows: Information, columns: ScaledColumns, basis: Basis, clusters: Any) -> Any:
        """Return what must be known of these rows' scores."""
        return None

    def merged(self, scores: Sequence[Any]) -> Any:
        """Return the `scores` of several chunks of rows together."""
        return None

    def count_clusters(self, scores: Any) -> int | None:
        return None

    def least_dispersion(self, mean_precision: float) -> float:
        """Return the lowest dispersion to believe, for a loss whose own is fixed at one."""
        return 1.0

    def variances(
        self, loadings: Floats, influences: Floats, scores: Any, statistics: Statistics
    ) -> Floats:
        """Return the variance of each row of loadings. The influences are loadings @ inverse(H)."""
        return statistics.dispersion * np.einsum("ij,ij->i", loadings, influences)

    def along(self, rows: Information, changes: Floats, clusters: Any, dispersion: float) -> Floats:
        """Return the variance of the gradient along each of these changes of the predictor."""
        return dispersion * ((changes * rows.times(changes)) @ rows.weights)


class Robust(Covariance):
    name = "robust"

    def bread(self, inverse_information: Floats, hessian: Floats | None) -> Floats:
        return inverse_information if hessian is None else np.linalg.inv(hessian)

    def scores(self, rows: Information, columns: ScaledColumns, basis: Basis, clusters: Any) -> Any:
        return rows.squared_scores(columns, basis)

    def merged(self, scores: Sequence[Any]) -> Any:
        return sum(scores)

    def least_dispersion(self, mean_precision: float) -> float:
        """Survey weights may come in any unit, and the dispersion is then in that unit too."""
        return min(mean_precision, 1.0)

    def variances(
        self, loadings: Floats, influences: Floats, scores: Any, statistics: Statistics
    ) -> Floats:
        return np.einsum("ij,ij->i", tiled.product(influences, scores), influences)

    def along(self, rows: Information, changes: Floats, clusters: Any, dispersion: float) -> Floats:
        return rows.scores(changes) ** 2 @ (1 / rows.split_weights.repeats)


class ClusterScores(NamedTuple):
    clusters: Indices
    sums: Floats  # This has a row for each of those clusters.


class Clustered(Robust):
    name = "clustered"

    def scores(
        self, rows: Information, columns: ScaledColumns, basis: Basis, clusters: Any
    ) -> ClusterScores:
        present, places = np.unique(clusters, return_inverse=True)
        require_room_for_scores(len(present), columns.storage.shape[1] * len(rows.predictors))
        return ClusterScores(present, rows.cluster_scores(columns, basis, places))

    def merged(self, scores: Sequence[ClusterScores]) -> ClusterScores:
        clusters, sums = map(np.concatenate, zip(*scores, strict=True))
        present, places = np.unique(clusters, return_inverse=True)
        return ClusterScores(present, sum_by_cluster(sums, places))

    def count_clusters(self, scores: ClusterScores) -> int:
        return len(scores.clusters)

    def variances(
        self, loadings: Floats, influences: Floats, scores: ClusterScores, statistics: Statistics
    ) -> Floats:
        return super().variances(loadings, influences, tiled.square(scores.sums), statistics)

    def along(self, rows: Information, changes: Floats, clusters: Any, dispersion: float) -> Floats:
        return (sum_by_cluster(rows.scores(changes).T, clusters) ** 2).sum(axis=0)


COVARIANCES = {kind.name: kind for kind in (Covariance, Robust, Clustered)}

"""A change of basis among some columns Z of a design, which leaves their span as it is.

A few columns are replaced by combinations, `mixing @ Z[:, features].T`, and the others stay. Where
none of these features has a penalty or a bound, the objective is the same in both bases.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fastreg._design.sample import Sample
from fastreg._design.storage.replaced import with_columns
from fastreg._design.storage.storage import Storage
from fastreg._types import Floats, Indices


class ChangeOfBasis(NamedTuple):
    features: Indices  # The columns that are mixed, in increasing order.
    replaced: Indices  # The mixed columns that give way to a combination.
    # There is a row for each combination. Its columns for `replaced` are lower triangular.
    mixing: Floats

    def to_original(self, features: Indices, coefs: Floats) -> tuple[Indices, Floats]:
        """Express these fits on the original columns.

        The last axis of `coefs` is for `features`.
        """
        added = np.setdiff1d(self.features, features)
        features = np.concatenate([features, added])
        coefs = np.concatenate([coefs, np.zeros((*coefs.shape[:-1], len(added)))], axis=-1)
        order = features.argsort()
        replaced = order[features.searchsorted(self.replaced, sorter=order)]
        mixed = order[features.searchsorted(self.features, sorter=order)]
        shares = coefs[..., replaced] @ self.mixing
        coefs[..., replaced] = 0.0
        coefs[..., mixed] += shares
        return features, coefs

    def from_original(self, coef: Floats) -> Floats:
        """Express a fit in the new basis.

        `coef` has a row of all the design's features per task.
        """
        triangle = self.mixing[:, self.features.searchsorted(self.replaced)]
        given = coef[:, self.replaced].T
        with np.errstate(all="ignore"):  # a solver passes over a start that is not finite
            of_combinations = linalg.solve_triangular(triangle.T, given, check_finite=False).T
            coef = coef.copy()
            coef[:, self.features] -= of_combinations @ self.mixing
        coef[:, self.replaced] = of_combinations
        return coef

    def stored(
        self, storage: Storage, sample: Sample, mean: Floats, factors: Floats, columns: Floats
    ) -> Storage:
        """Return X with each combination at the mean and in the scale of the column it replaces.

        So the one scaling, `(X - mean) * factors * sample.roots`, serves both bases.
        """
        deviations = sample.spread(columns / sample.roots) / factors[self.replaced, None]
        values = np.add(deviations, mean[self.replaced, None], order="C")
        return with_columns(storage, self.replaced, values)

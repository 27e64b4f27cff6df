"""What a pass over a run of columns tells a sieve."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fastreg._design.sample import Sample
from fastreg._types import Floats, Indices


class Request(NamedTuple):
    vectors: Floats  # The vectors to multiply X by, with an entry for every row.
    # The columns' standard deviations are wanted on each of these samples.
    samples: Sequence[Sample]
    is_precise: bool  # If this is false, float32 will do.


class Products(NamedTuple):
    """vectors @ X for consecutive columns, laid out in the rows of a table.

    Row a has columns at places `firsts[a]` and on. At place b, the product with vector v is within
    `errors[v, a]` of `values[v, a, b]`, both times `row_scales[v, a] * column_scales[b]`.
    """

    start: int  # the number of the first column
    values: Floats
    errors: Floats
    row_scales: Floats
    column_scales: Floats
    firsts: Indices
    # These are never too large, except that a constant column may have infinity.
    deviations: Sequence[Floats]

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + int((self.values.shape[2] - self.firsts).sum()))

    @classmethod
    def exact(cls, start: int, values: Floats, deviations: Sequence[Floats]) -> "Products":
        errors = np.zeros((len(values), 1))
        ones = np.ones(values.shape[1])
        return cls(
            start, values[:, None], errors, errors + 1, ones, np.zeros(1, np.intp), deviations
        )


def deviations_from(variances: Floats) -> Floats:
    return np.sqrt(np.where(variances > 0, variances, np.inf))

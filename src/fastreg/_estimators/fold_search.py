"""The base of the models that choose their penalty on folds."""

from collections.abc import Iterable
from typing import Self

from fastreg._data.moments import Moments, read_folds
from fastreg._data.source import Folds
from fastreg._estimators.base import LinearModel
from fastreg._native.threads import own_threads


class FoldSearch(LinearModel):
    """A model that chooses its penalty on folds, of any source."""

    def fit_moments(self, folds: Iterable[Moments]) -> Self:
        """Hold out each of these `Moments` in turn, in place of `cv`. Then fit to them all."""
        self._check_parameters()
        with own_threads(self.n_jobs):
            return self._search(read_folds(folds))

    def _search(self, folds: Folds) -> Self:
        raise NotImplementedError

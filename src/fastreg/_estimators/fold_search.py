"""The base of the models that choose their penalty on folds."""

from collections.abc import Iterable
from typing import Self

from fastreg._data.moments import Moments, read_folds
from fastreg._data.source import Folds
from fastreg._estimators.base import LinearModel
from fastreg._native.threads import own_threads
from fastreg._types import CrossValidation


class FoldSearch(LinearModel):
    """A model that chooses its penalty on folds, of any source."""

    cv: CrossValidation

    def fit_moments(self, folds: Iterable[Moments]) -> Self:
        """Choose the penalty by holding out some of these `Moments`, then fit to them all.

        `cv` splits the list as it would split rows, so `TimeSeriesSplit` tests each part on those
        before it. By default each part is held out in turn, as it is if `cv` is a number that
        exceeds theirs. To a splitter of groups, each part is a group.

        Parameters
        ----------
        folds : iterable of Moments

        Returns
        -------
        self
        """
        self._check_parameters()
        with own_threads(self.n_jobs):
            return self._search(read_folds(folds, self.cv))

    def _search(self, folds: Folds) -> Self:
        raise NotImplementedError

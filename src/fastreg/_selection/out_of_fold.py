"""What the folds predict for their test rows, taken together."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fastreg._design.dataset import Dataset
from fastreg._path.held_out import HeldOutFit
from fastreg._types import Floats, Indices


class FoldPredictors(NamedTuple):
    """The linear predictors of one fold at one alpha, with any offset."""

    rows: Indices  # A row that the split holds twice is listed twice.
    predictors: Floats  # (n_gammas, n_outputs, len(rows))


def listed_rows(test: Dataset) -> Indices:
    """Return the rows of a test set, each as often as the split holds it, as a bootstrap may."""
    return test.sample.rows.repeat(_repeats(test))


def each_solution(fit: HeldOutFit, test: Dataset) -> Iterator[Floats]:
    """Yield each solution's predictors of the `listed_rows`, with any offset."""
    repeats = _repeats(test)
    has_repeats = repeats.max() > 1
    for block in fit.predictors():
        if test.offset is not None:
            block = block + test.offset[test.sample.rows, fit.targets].T
        yield from block.repeat(repeats, axis=2) if has_repeats else block


def fold_predictors(fit: HeldOutFit, test: Dataset, n_gammas: int = 1) -> list[FoldPredictors]:
    """Return an entry for each alpha. The fit has all those of one gamma, and then of the next."""
    rows = listed_rows(test)
    table = np.array(list(each_solution(fit, test)))
    by_alpha = table.reshape(n_gammas, -1, *table.shape[1:]).swapaxes(0, 1)
    return [FoldPredictors(rows, predictors) for predictors in by_alpha]


def pooled(folds: Iterable[FoldPredictors]) -> FoldPredictors:
    rows, predictors = zip(*folds, strict=True)
    return FoldPredictors(np.concatenate(rows), np.concatenate(predictors, axis=2))


def by_row(folds: Iterable[FoldPredictors], gamma: int, n_rows: int) -> Floats:
    """Return each row's mean predictors over the folds that test it, or NaN if none does."""
    rows, predictors = pooled(folds)
    totals = np.array([np.bincount(rows, values, n_rows) for values in predictors[gamma]])
    with np.errstate(invalid="ignore"):
        return (totals / np.bincount(rows, minlength=n_rows)).T


def _repeats(test: Dataset) -> Indices:
    sample = test.sample
    counts = sample.weights * sample.total_weight
    if test.weights is not None:
        counts = counts / test.weights[sample.rows]
    return np.rint(counts).astype(np.intp)

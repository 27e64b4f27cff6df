"""`predict` and `score` on Dask collections, a chunk at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import dask.array as da
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import validate_data

from fastreg._data.dask.chunks import Chunk, Chunks, map_chunks
from fastreg._data.dask.collection import Block, Collection, Columns
from fastreg._data.dask.wide import is_wide
from fastreg._data.encoding import encode
from fastreg._data.frames import Frame, is_frame
from fastreg._data.new_frames import encoding_of
from fastreg._data.summaries import summarise
from fastreg._data.validation import (
    dense_coef,
    is_small_integers,
    read_features,
    read_target,
    read_weights,
    refuse_masked,
)
from fastreg._design.moments import MomentSummary, merge
from fastreg._design.schema import Encoding
from fastreg._native.threads import own_threads
from fastreg._types import Data, Floats, Response

ErrorTerms = Callable[[Floats, np.ndarray], Floats]

NOTHING_TO_SCORE = "X has no rows with non-zero weight, so there is nothing to score."


@dataclass(frozen=True)
class _Predictor:
    """A model as it is now: refitting it does not change a prediction that is still lazy."""

    coef: Floats
    intercept: Floats
    columns: Columns
    encoding: Encoding

    @classmethod
    def of(cls, model: BaseEstimator, X: Collection) -> tuple["_Predictor", Collection]:
        """Return the predictor and its columns of X. Of a wide array it takes only those in use."""
        coef = dense_coef(model)
        validate_data(model, Columns.of(X).stand_in(), reset=False)
        if is_wide(X) and X.numblocks[1] > 1:
            features = np.union1d(np.flatnonzero(np.atleast_2d(coef).any(axis=0)), [0])
            X = X[:, features]
            coef = coef[..., features]
        return cls(np.array(coef), np.array(model.intercept_), Columns.of(X), encoding_of(model)), X

    def no_rows(self) -> Floats:
        intercept = self.intercept if self.intercept.any() else self.coef  # 0.0 widens nothing
        dtype = np.result_type(self.columns.dtype, self.coef.dtype, intercept.dtype)
        return np.empty((0, *self.coef.shape[:-1]), dtype)

    def predict(self, X: Block) -> Floats:
        self.columns.require_of(X)
        if not X.shape[0]:
            return self.no_rows()
        if self.encoding.time_units and is_frame(X):
            X = encode(Frame(X), self.encoding)
        elif not is_small_integers(X):
            X = read_features(X)[0]
        assert_all_finite(X, input_name="X")
        with own_threads(1):
            return (X @ self.coef.T + self.intercept).astype(self.no_rows().dtype, copy=False)

    def respond(self, respond: Response, X: Block) -> Floats:
        return respond(self.predict(X))


def predict_lazily(model: BaseEstimator, X: Collection, respond: Response) -> Collection:
    predictor, X = _Predictor.of(model, X)
    predict = partial(predictor.respond, respond)
    if isinstance(X, da.Array):
        return map_chunks(predict, X, respond(predictor.no_rows()))
    from fastreg._data.dask.expressions import predict_by_partition

    return predict_by_partition(X, predict)


def mean_terms(
    model: BaseEstimator, X: Collection, y: Data, sample_weight: Data | None, terms: ErrorTerms
) -> Floats:
    """Return the weighted mean of each row of `terms(predictors, y)`."""
    predictor, X = _Predictor.of(model, X)
    sums = Chunks(X, y, sample_weight).reduce(_sum_terms, _total, predictor, terms)
    if not sums[0]:
        raise ValueError(NOTHING_TO_SCORE)
    return sums[1:] / sums[0]


def _sum_terms(chunk: Chunk, predictor: _Predictor, terms: ErrorTerms) -> Floats:
    """Return the chunk's weight, followed by the weighted sum of each row of its terms."""
    n_rows = len(chunk.y)
    if not n_rows:
        return np.zeros(1)
    refuse_masked(y=chunk.y)
    assert_all_finite(chunk.y, input_name="y")
    weights = read_weights(chunk.weights, n_rows)
    if weights is None:
        weights = np.ones(n_rows)
    values = terms(predictor.predict(chunk.X), chunk.y.ravel())
    return np.vstack([np.ones(n_rows), values]) @ weights


def _total(parts: Sequence[Floats]) -> Floats:
    return np.sum(np.broadcast_arrays(*parts), axis=0)


def residual_squares(
    model: BaseEstimator, X: Collection, y: Data, sample_weight: Data | None
) -> tuple[Floats, Floats, int]:
    """Return the mean squared errors as a column, the variances of y, and the number of rows."""
    predictor, X = _Predictor.of(model, X)
    chunks = Chunks(X, y, sample_weight)
    n_targets = len(np.atleast_2d(predictor.coef))
    if chunks.schema.n_targets != n_targets:
        raise ValueError(
            f"y has {chunks.schema.n_targets} target(s), but the model predicts {n_targets}."
        )
    n_rows, targets = chunks.reduce(_residual_moments, _merge, predictor)
    if not targets[0].weight:
        raise ValueError(NOTHING_TO_SCORE)
    errors = [t.second_moments(False)[0, :1] * (t.unit[0] / t.unit[1]) ** 2 for t in targets]
    variances = np.array([target.covariance[1, 1] for target in targets])
    return np.array(errors), variances, n_rows


def _residual_moments(chunk: Chunk, predictor: _Predictor) -> tuple[int, list[MomentSummary]]:
    """Return the number of rows, and for each target the moments of its residuals and itself."""
    n_rows = len(chunk.y)
    n_targets = len(np.atleast_2d(predictor.coef))
    y = (read_target(chunk.y, n_rows) if n_rows else chunk.y).reshape(n_rows, n_targets)
    assert_all_finite(y, input_name="y")
    residuals = y - predictor.predict(chunk.X).reshape(y.shape)
    return n_rows, [
        summarise(residuals[:, [at]], y[:, at], chunk.weights, with_factor=False)
        for at in range(n_targets)
    ]


def _merge(parts: Sequence[tuple[int, list[MomentSummary]]]) -> tuple[int, list[MomentSummary]]:
    counts, targets = zip(*parts, strict=True)
    return sum(counts), [merge(target, with_factor=False) for target in zip(*targets, strict=True)]

"""Products of a dense X with a few vectors, as a scan of its transpose: no block is copied.

    (X - shift) @ coef = X @ coef - shift @ coef

This cancels where a shift is far larger than its column's spread, so it is not always allowed.
"""

from collections.abc import Callable

import numpy as np

import fastreg._design.storage.dense_sums as dense_sums
from fastreg._design.sample import Sample
from fastreg._design.storage.dense import DenseStorage
from fastreg._design.storage.storage import RoundTrip, Storage, as_slice, total
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Floats

# A shift of up to this many spreads costs about one digit in the cancellation.
LARGEST_SHIFT = 16.0
BLOCK_VALUES = 2**19  # A block of this many values of X is still in cache when it is read again.
FEW_VECTORS = 16  # More vectors than this repay the copy, and are multiplied faster by BLAS.


def multiplier(
    storage: Storage, sample: Sample, shift: Floats, spreads: Floats
) -> Callable[[Floats], Floats]:
    """Return a `Storage.multiplier`, for coefficients that are zero where the spreads are."""
    by_blocks = storage.multiplier(sample, shift)
    if not (isinstance(storage, DenseStorage) and _is_allowed(sample, shift, spreads)):
        return by_blocks
    transposed = DenseStorage(storage.array.T)
    unshifted = np.zeros(sample.n_rows)
    rows = as_slice(sample.rows)

    def multiply(coefs: Floats) -> Floats:
        if len(coefs) > FEW_VECTORS:
            return by_blocks(coefs)
        products = transposed.scan(coefs, unshifted)[:, rows]
        return np.subtract(products, (coefs @ shift)[:, None], order="C")

    return multiply


def round_trip(
    storage: Storage, sample: Sample, shift: Floats, spreads: Floats
) -> RoundTrip | None:
    """Return a `Storage.round_trip` that reads X once for both products, or None if none can."""
    if storage.is_sparse:
        return storage.round_trip(sample, shift)
    if not (isinstance(storage, DenseStorage) and _is_allowed(sample, shift, spreads)):
        return None
    X = storage.array
    weights = sample.spread(sample.weights)
    if storage.order != "C" or X.size <= cost.CACHE_VALUES or X.shape[1] > BLOCK_VALUES / 4:
        return None
    parts = split(len(X), 2 * storage.pass_work, most=8)
    step = BLOCK_VALUES // X.shape[1]

    def multiply(coef: Floats) -> tuple[Floats, Floats]:
        fitted = np.empty((1, len(X)))
        offset = coef @ shift
        unshifted = np.zeros(step)

        def run(part: slice) -> Floats:
            sums = np.zeros(len(coef))
            for at in blocks(part, step):
                products = dense_sums.scan(X[at].T, unshifted[: len(X[at])], coef[None])[0]
                fitted[0, at] = np.where(weights[at] > 0, products - offset, 0.0)
                sums += dense_sums.scan(X[at], shift, fitted[:, at] * weights[at])[0]
            return sums

        back = total(parallel_map(run, parts))
        return fitted[0, as_slice(sample.rows)], back

    return multiply


def _is_allowed(sample: Sample, shift: Floats, spreads: Floats) -> bool:
    is_near = (np.abs(shift) <= LARGEST_SHIFT * spreads) | (spreads == 0)
    return 2 * len(sample.rows) > sample.n_rows and bool(is_near.all())

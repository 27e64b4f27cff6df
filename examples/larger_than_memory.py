"""Cross-validate a lasso without ever holding the data: from a stream of chunks, then on Dask."""

import dask.array as da
import numpy as np

from fastreg import LassoCV, Moments

N_CHUNKS, CHUNK_ROWS = 20, 5_000
TRUE_COEF = np.r_[3.0, -2.0, 1.0, np.zeros(17)]


def read_chunks():
    """Stands in for `pandas.read_csv(..., chunksize=...)`, or any other source."""
    rng = np.random.default_rng(0)
    for _ in range(N_CHUNKS):
        X = rng.standard_normal((CHUNK_ROWS, len(TRUE_COEF)))
        yield X, X @ TRUE_COEF + rng.standard_normal(CHUNK_ROWS)


# Deal the chunks out to five folds. Only their summaries are kept.
folds = [0] * 5
for index, (X, y) in enumerate(read_chunks()):
    folds[index % 5] += Moments.from_data(X, y)
model = LassoCV().fit_moments(folds)
print("From chunks:", model.coef_[:5].round(2), sum(folds))

# With Dask, `fit` does the same. Inside a `distributed.Client`, it would run on the cluster.
rng = da.random.default_rng(0)
X = rng.standard_normal((N_CHUNKS * CHUNK_ROWS, len(TRUE_COEF)), chunks=(CHUNK_ROWS, -1))
y = X @ TRUE_COEF + rng.standard_normal(len(X), chunks=CHUNK_ROWS)
model = LassoCV().fit(X, y)
print("From Dask:  ", model.coef_[:5].round(2), f"R^2 = {model.score(X, y):.3f}")
print("Predictions stay lazy:", model.predict(X))

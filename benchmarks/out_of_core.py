"""Time LassoCV on a lazily generated Dask array against Dask's own X.T @ X.

    python benchmarks/out_of_core.py             # 40 million x 100 float64, 32 GB
    python benchmarks/out_of_core.py 4_000_000   # a tenth of the rows

The targets are a peak under 2 GB and a ratio of at most 1.3. Both sides generate X as they go, on
the same scheduler and with one BLAS thread per task. Uniform values are the cheapest to generate,
which leaves the least shared work to flatter the ratio. Needs Linux or macOS for the peak.
"""

import argparse
import resource
import sys
import time

import dask
import dask.array as da
import numpy as np
from threadpoolctl import threadpool_limits

from fastreg import LassoCV

N_FEATURES = 100
N_USED = 8
TRUE_COEF = np.r_[np.linspace(1, 2, N_USED), np.zeros(N_FEATURES - N_USED)]


def signal_of(block):
    return block[:, :N_USED] @ TRUE_COEF[:N_USED, None]


def make_problem(n_rows, chunk_rows):
    """Each chunk of y comes from its chunk of X, which is therefore generated once."""
    rng = da.random.default_rng(0)
    X = rng.random((n_rows, N_FEATURES), chunks=(chunk_rows, N_FEATURES))
    # With drop_axis, Dask would copy each chunk of X.
    signal = X.map_blocks(signal_of, chunks=(X.chunks[0], 1), dtype=float)[:, 0]
    return X, signal + rng.standard_normal(n_rows, chunks=chunk_rows)


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def peak_gigabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rows", type=int, nargs="?", default=40_000_000)
    parser.add_argument("--chunk-rows", type=int, default=100_000)
    parser.add_argument("--threads", type=int, help="by default, one per core")
    arguments = parser.parse_args()
    dask.config.set(num_workers=arguments.threads)

    X, y = make_problem(arguments.rows, arguments.chunk_rows)
    with threadpool_limits(1):
        LassoCV(alphas=[1.0]).fit(*make_problem(1000, 500))  # imports stay out of the timing
        model, fit_time = timed(lambda: LassoCV().fit(X, y))
        peak = peak_gigabytes()  # before the product can raise it
        _, product_time = timed(lambda: (X.T @ X).compute())

    print(
        f"X            {len(X):,} x {N_FEATURES}, {X.nbytes / 1e9:.1f} GB, {X.npartitions} chunks"
    )
    print(f"LassoCV      {fit_time:.2f} s")
    print(f"X.T @ X      {product_time:.2f} s")
    print(f"ratio        {fit_time / product_time:.2f}")
    print(f"peak memory  {peak:.2f} GB")
    print(f"coef error   {np.abs(model.coef_ - TRUE_COEF).max():.4f} at alpha {model.alpha_:.2g}")


if __name__ == "__main__":
    main()

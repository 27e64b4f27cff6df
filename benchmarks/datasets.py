"""Seeded data. X is C-ordered float64, or CSR, unless the caller asks otherwise."""

import numpy as np
from scipy import signal, sparse
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, normalize

BLOCK_VALUES = 500_000  # X is made in blocks, so that making it does not set the peak memory


def response(X, features, rng, tasks=None):
    """A linear signal from these features, with noise at a third of its size."""
    clean = X[:, features] @ rng.standard_normal((len(features), tasks) if tasks else len(features))
    return (clean + clean.std() / 3 * rng.standard_normal(clean.shape)).astype(X.dtype)


def correlated(n, p, support, rho=0.6, tasks=None, dtype=np.float64, order="C"):
    """Gaussian columns, where columns i and j have correlation rho ** |i - j|."""
    rng = np.random.default_rng(0)
    X = np.empty((n, p), dtype, order)
    fresh = np.sqrt(1 - rho**2)
    for block in np.array_split(X, 1 + X.size // BLOCK_VALUES):
        noise = rng.standard_normal(block.shape)
        noise[:, 0] /= fresh
        block[:] = signal.lfilter([fresh], [1, -rho], noise)
    return X, response(X, rng.choice(p, support, replace=False), rng, tasks)


def spectra(n, p, peaks=30):
    """Mixtures of broad peaks, whose neighbouring columns are nearly equal."""
    rng = np.random.default_rng(0)
    centres, widths = rng.uniform(0, 1, (peaks, 1)), rng.uniform(0.01, 0.08, (peaks, 1))
    shapes = np.exp(-(((np.linspace(0, 1, p) - centres) / widths) ** 2))
    amounts = rng.lognormal(0, 0.3, (n, peaks))
    X = amounts @ shapes + 1e-3 * rng.standard_normal((n, p))
    return X, amounts[:, :3].sum(axis=1) + 0.02 * rng.standard_normal(n)


def genotypes(n, p, support):
    """Counts of an allele, as float64. Neighbouring markers are inherited together."""
    rng = np.random.default_rng(0)
    liabilities = correlated(2 * n, p, 1, rho=0.9)[0].reshape(2, n, p)
    X = (liabilities > rng.uniform(0, 1.6, p)).sum(axis=0, dtype=float)
    return X, response(X, rng.choice(p, support, replace=False), rng)


def text(n, p, words=80, support=200):
    """Tf-idf rows of `words` draws each from Zipf's law. The signal is in the commoner words."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(10, p + 10)
    columns = rng.choice(p, n * words, p=frequency / frequency.sum())
    rows = np.repeat(np.arange(n), words)
    X = sparse.csr_matrix((np.ones(n * words), (rows, columns)), shape=(n, p))
    X.data *= 1 + np.log(n / X.getnnz(axis=0)[X.indices])
    X = normalize(X)
    return X, response(X, rng.choice(10 * support, support, replace=False), rng)


def one_hot(n, levels):
    """Every level of some categories. Those with many levels have mostly rare ones."""
    rng = np.random.default_rng(0)
    frequencies = [1 / np.arange(1, count + 1) for count in levels]
    codes = [rng.choice(len(each), n, p=each / each.sum()) for each in frequencies]
    X = OneHotEncoder().fit_transform(np.column_stack(codes))
    return X, response(X, rng.choice(X.shape[1], X.shape[1] // 3, replace=False), rng)


def as_classes(load, count=2):
    """The response of a data set, cut into classes of equal size."""
    X, y = load()
    return X, np.digitize(y, np.quantile(y, np.arange(1, count) / count))


def as_counts(load):
    X, y = load()
    return X, np.random.default_rng(1).poisson(np.exp(0.7 * (y - y.mean()) / y.std()))


def as_costs(load):
    X, y = load()
    return X, np.random.default_rng(1).gamma(2, np.exp(0.7 * (y - y.mean()) / y.std()))


def as_lifetimes(load):
    """About a third of the rows are censored."""
    X, y = load()
    rng = np.random.default_rng(1)
    failure, dropout = rng.exponential(np.exp(-y / y.std())), rng.exponential(2, len(y))
    return X, np.column_stack([np.minimum(failure, dropout), failure < dropout])


def with_categories(load):
    """Ten columns are rounded, so that each has a few levels."""
    X, y = load()
    return np.column_stack([X[:, :10].round(), X[:, 10:20]]), y


def diabetes():
    return load_diabetes(return_X_y=True)


def diabetes_products():
    """Unscaled degree-2 features, which are very badly conditioned."""
    X, y = load_diabetes(return_X_y=True, scaled=False)
    return PolynomialFeatures(2, include_bias=False).fit_transform(X), y

"""`coef_path_`, of shape ([n_targets,] n_features, n_alphas).

For lazy input it is a sparse array, or a list of them with one for each target.
"""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fastreg._design.schema import Schema
from fastreg._path.solutions import scatter
from fastreg._types import Floats, Indices

CoefPath: TypeAlias = Any


def laid_out(coefs: Floats, features: Indices, schema: Schema) -> CoefPath:
    """Make a path of these coefficients, of shape (n_alphas, [n_targets,] len(features))."""
    if not schema.is_lazy:
        return np.moveaxis(scatter(coefs, features, schema.n_features), 0, -1)
    if coefs.ndim == 3:
        return [laid_out(each, features, schema) for each in coefs.swapaxes(0, 1)]
    alphas, at = np.nonzero(coefs)
    entries = coefs[alphas, at], (features[at], alphas)
    return sparse.csc_array(entries, shape=(schema.n_features, len(coefs)))


def used_rows(path: CoefPath) -> tuple[Indices, Floats]:
    """Return the features that ever enter, and the path of only those as a dense array."""
    if isinstance(path, np.ndarray):
        features = np.flatnonzero((np.abs(path) > 0).any(axis=(0, 2) if path.ndim == 3 else 1))
        return features, path[..., features, :]
    parts = [part.tocoo() for part in (path if isinstance(path, list) else [path])]
    features = np.unique(np.concatenate([part.row for part in parts])).astype(np.intp)
    values = np.zeros((len(parts), len(features), parts[0].shape[1]))
    for dense, part in zip(values, parts, strict=True):
        dense[features.searchsorted(part.row), part.col] = part.data
    return features, values if isinstance(path, list) else values[0]


def reordered(path: CoefPath, order: Indices) -> CoefPath:
    """Return the path with its alphas in this order. It is not copied if they already are."""
    if (np.diff(order) == 1).all():
        return path
    return [part[:, order] for part in path] if isinstance(path, list) else path[..., order]

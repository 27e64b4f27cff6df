"""The terms of a polynomial as a matrix: lazy, or sparse with a note of which terms they are."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np
from scipy import sparse

from fastreg._data.lazy_matrix import LazyMatrix
from fastreg._design.storage.sparse_rows import read_sparse
from fastreg._design.storage.storage import Storage
from fastreg._design.terms import Terms
from fastreg._native import cost
from fastreg._types import Data, Indices, Names

# An attribute of a sparse matrix, which holds plain data. SciPy's copies and slices lose it, and
# are then like any other sparse matrix.
NOTE = "_fastreg_terms"


class TermMatrix(LazyMatrix):
    """Terms of columns that have these names, or are called x0, x1 and so on."""

    def __init__(self, storage: Storage, terms: Terms, columns: Names | None) -> None:
        super().__init__(storage, None, partial(terms.names, columns=columns))
        self._terms = terms
        self._columns = columns

    def _locate(self, name: str) -> list[int]:
        return self._terms.locate(name, self._columns)

    def _with_rows(self, rows: Indices) -> LazyMatrix:
        return TermMatrix(self._storage.take_rows(rows), self._terms, self._columns)


def sparse_terms(X: sparse.sparray, terms: Terms, columns: Names | None) -> sparse.sparray:
    """Return the terms of a CSR or CSC matrix in its own class, with a note that lists them."""
    rows = sparse.csr_array(X, copy=True)
    rows.sum_duplicates()
    blocks = [block for degree, block in _by_degree(rows, terms) if degree in terms.degrees]
    expanded = type(X)(sparse.hstack(blocks, format="csr"))
    setattr(expanded, NOTE, (asdict(terms), columns))
    return expanded


def _by_degree(X: sparse.csr_array, terms: Terms) -> Iterator[tuple[int, sparse.csr_array]]:
    """Yield the terms of each degree.

    They are the entries of the degree before, each times the later entries of X in its row.
    """
    block = sparse.csr_array(np.ones((X.shape[0], 1)))
    following = X.indptr[:-1]  # for each entry of the block, the first of X that may multiply it
    yield 0, block
    for degree, (firsts, starts) in terms.levels.items():
        counts = np.repeat(X.indptr[1:], np.diff(block.indptr)) - following
        edges = np.append(0, counts.cumsum())
        entries = np.arange(edges[-1]) + np.repeat(following - edges[:-1], counts)
        offsets = starts[block.indices] - firsts[block.indices]
        numbers = np.repeat(offsets, counts) + X.indices[entries]
        values = np.repeat(block.data, counts) * X.data[entries]
        # Many of scikit-learn's solvers take only 32-bit indices.
        structure = numbers.astype(np.int32), edges[block.indptr].astype(np.int32)
        block = sparse.csr_array((values, *structure), shape=(X.shape[0], terms.count(degree)))
        following = entries + 1 if terms.interaction_only else entries
        yield degree, block


def lazy_if_terms(X: Data) -> Data:
    """Return sparse terms as a lazy matrix, which a fit can name and sieve. Other X is kept."""
    if not hasattr(X, NOTE) or not sparse.issparse(X):
        return X
    fields, columns = getattr(X, NOTE)
    terms = Terms(**fields)
    if X.shape[1] != terms.size or X.dtype != np.float64:  # it has been changed in place
        return X
    storage = read_sparse(X)
    storage.is_sieved = terms.size >= cost.FEWEST_SIEVED
    return TermMatrix(storage, terms, columns)

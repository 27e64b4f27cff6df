"""Tall sparse data, known by the cross-products of its stored entries E:

    Z = E - roots offsets',  and so  Z'Z = E'E - offsets offsets'.

A column whose mean exceeds its spread, such as a timestamp, is centred in E itself. So no offset is
above one, and the subtraction loses nothing.
"""

import numpy as np

from fastreg._design.design import Design, RowDesign
from fastreg._design.panels.gram import GramPanel
from fastreg._design.panels.panel import Panel
from fastreg._design.panels.sparse_gram import SparseGramPanel
from fastreg._design.storage.sparse import SparseStorage
from fastreg._design.storage.sparse_product import column_products
from fastreg._native import cost
from fastreg._types import Floats, Indices


class SparseMomentDesign(Design):
    """The same problem as `rows`, with no residual and no more passes over X."""

    scan_work = 0.0

    def __init__(self, rows: RowDesign) -> None:
        assert isinstance(rows.storage, SparseStorage)
        self._copy_statistics(rows)
        self.rows = rows
        features = np.arange(rows.storage.shape[1])
        *arrays, self.offsets = rows.storage.entries(
            rows.sample, features, self.x.mean, self.x.factors
        )
        self.products = column_products(*arrays, self.n_samples)
        is_full = cost.ENTRY_WORK * self.products.nnz >= len(features) ** 2
        is_dense = is_full and len(features) <= cost.LARGEST_GRAM
        self._dense = self.gram_of(features) if is_dense else None

    def gram_of(self, features: Indices) -> Floats:
        offsets = self.offsets[features]
        return self.products[features][:, features].toarray() - np.outer(offsets, offsets)

    def panel(self) -> Panel:
        if self._dense is not None:
            return GramPanel(self._dense, self.correlations, self.squared_target)
        return SparseGramPanel(self.products, self.offsets, self.correlations, self.squared_target)

    def gradient_at(self, features: Indices, coef: Floats) -> Floats:
        return self.correlations - self._times_gram(features, coef)

    def times_gram(self, features: Indices, coefs: Floats) -> Floats:
        return self._times_gram(features, coefs)[:, features]

    def _times_gram(self, features: Indices, coef: Floats) -> Floats:
        centring = np.outer(coef @ self.offsets[features], self.offsets)
        return coef @ self.products[features] - centring

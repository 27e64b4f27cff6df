"""Designs after a change of basis. They share all but the replaced columns with the original."""

from dataclasses import replace

import numpy as np

from fastreg._design.basis import ChangeOfBasis
from fastreg._design.design import RootDesign, RowDesign
from fastreg._types import Floats

ExactDesign = RowDesign | RootDesign  # These designs have columns, and not only their products.


def rebased(design: ExactDesign, basis: ChangeOfBasis) -> ExactDesign:
    """Return the design in this basis. Its own `basis` is rescaled, to give columns of norm one."""
    columns = design.combine(basis.features, basis.mixing)
    norms = np.linalg.norm(columns, axis=1, keepdims=True)
    basis = basis._replace(mixing=basis.mixing / norms)
    if isinstance(design, RowDesign):
        return RebasedRows(design, basis, columns / norms)
    return RebasedRoot(design, basis, columns / norms)


def _correlations(design: ExactDesign, basis: ChangeOfBasis, columns: Floats) -> Floats:
    correlations = design.correlations.copy()
    correlations[:, basis.replaced] = design.target @ columns.T
    return correlations


class RebasedRows(RowDesign):
    """Rows in a new basis. Each fold has its own basis, so folds share scans of the original X."""

    basis: ChangeOfBasis

    def __init__(self, original: RowDesign, basis: ChangeOfBasis, columns: Floats) -> None:
        correlations = _correlations(original, basis, columns)
        vars(self).update(vars(original))
        self.basis = basis
        self.correlations = correlations
        self.storage = basis.stored(self.storage, self.sample, self.x.mean, self.x.factors, columns)
        self.data = replace(self.data, storage=self.storage)
        self._combinations = columns

    def gradient_from_scan(self, products: Floats, residuals: Floats) -> Floats:
        gradient = super().gradient_from_scan(products, residuals)
        gradient[:, self.basis.replaced] = residuals @ self._combinations.T
        return gradient


class RebasedRoot(RootDesign):
    def __init__(self, original: RootDesign, basis: ChangeOfBasis, columns: Floats) -> None:
        vars(self).update(vars(original))
        self.basis = basis
        self.correlations = _correlations(original, basis, columns)
        self._columns = self._columns.copy()
        self._columns[basis.replaced] = columns
        products = columns @ self._columns.T
        self.gram = self.gram.copy()
        self.gram[basis.replaced] = products
        self.gram[:, basis.replaced] = products.T

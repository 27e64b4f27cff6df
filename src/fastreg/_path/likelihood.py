"""Another loss than the squared one, and the solver for its working sets."""

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from fastreg._design.design import Design, RowDesign
from fastreg._solver.glm.chunks import Chunked, ChunkSurface
from fastreg._solver.glm.columns import WholeSurface, hessians_pay
from fastreg._solver.glm.family import Family
from fastreg._solver.glm.margin_rows import RowsInChunks, RowsInMemory
from fastreg._solver.glm.model import QuadraticModel
from fastreg._solver.glm.proximal_newton import ProximalNewton
from fastreg._solver.glm.rebased_chunks import in_basis_of
from fastreg._solver.glm.separation import SeparationCheck
from fastreg._solver.glm.smooth_model import SmoothModel
from fastreg._solver.glm.sparse_model import SparseModel
from fastreg._solver.glm.surface import RowPoint, RowSurface, Surface
from fastreg._solver.results import Segment
from fastreg._solver.working_set import WorkingSet
from fastreg._types import Floats

Method = Literal["working sets", "whole Hessians", "smooth"]


def method_for(design: Design, thresholds: Floats) -> Method:
    """The features whose gradients exceed their least L1 terms stand in for the support."""
    if not isinstance(design, RowDesign) or design.correlations.shape[1] > design.n_samples:
        return "working sets"
    fill = design.storage.fill()
    share = fill[np.abs(design.correlations[0]) >= thresholds].sum() / (fill.sum() or 1.0)
    return "whole Hessians" if hessians_pay(design, share) else "working sets"


class Likelihood(NamedTuple):
    family: type[Family]
    is_summed: bool  # so that alpha is 1 / C, and counts for less among more rows
    chunks: Chunked | None = None  # the rows, if they are not in memory

    def solver(
        self,
        design: Design,
        centred: bool,
        method: Method,
        working: WorkingSet,
        tol: float,
        allowance: float,
        seed: int | None,
    ) -> ProximalNewton:
        surface: Surface[Any]
        model: QuadraticModel
        if not isinstance(design, RowDesign):
            assert self.chunks is not None
            chunks = in_basis_of(design, self.chunks)
            surface = ChunkSurface(self.family, design, centred, chunks)
            model = SparseModel(surface, seed)
        elif method == "working sets":
            surface = RowSurface(self.family, design, working.columns)
            model = SparseModel(surface, seed)
        else:
            working.forgo_columns()
            surface = whole = WholeSurface(self.family, design)
            is_smooth = method == "smooth"
            model = SmoothModel(whole) if is_smooth else SparseModel(whole, seed)
        rows_at = (
            partial(RowsInMemory, design)
            if isinstance(design, RowDesign)
            else partial(RowsInChunks, self.chunks, design)
        )
        separation = SeparationCheck(self.family, design, centred, rows_at)
        return ProximalNewton(working, surface, model, separation, tol, allowance)

    def residuals(self, design: RowDesign, segment: Segment) -> Floats:
        """Those whose products with the columns are the gradients, by solution."""
        surface, points = self._points(design, segment)
        return np.array([surface.residuals(point) for point in points])

    def deviance(self, design: RowDesign, segment: Segment) -> float:
        """Of the last solution, in the solver's units."""
        return 2 * self._points(design, segment)[1][-1].loss

    def null_curvature(self, design: Design, centred: bool) -> float:
        """The variance of a row under the null model."""
        mean = design.y_mean * design.y_unit
        predictors = self.family.link(mean) if centred else 0 * mean
        family = self.family(mean[:, None], np.ones(1))
        covariance = family.mean_covariance(family.fit(predictors[:, None]).variances)
        return float(covariance.trace()) / len(mean)

    def _points(self, design: RowDesign, segment: Segment) -> tuple[RowSurface, list[RowPoint]]:
        assert segment.intercepts is not None
        surface = RowSurface(self.family, design, design.panel())
        fitted = design.fitted_each(segment.features, segment.coefs)
        return surface, list(map(surface.given, segment.coefs, segment.intercepts, fitted))

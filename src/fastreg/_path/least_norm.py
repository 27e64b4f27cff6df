"""With no penalty, dependent columns leave a choice of coefficients. This takes the shortest."""

from dataclasses import replace

import numpy as np

from fastreg._data.memory import RowSource
from fastreg._design.design import RowDesign
from fastreg._path.instance import Instance
from fastreg._ridge.forms import RidgeOptions, is_factorable
from fastreg._solver.results import Segment


def of_least_norm(instance: Instance, segment: Segment) -> Segment:
    """Least squares on the linear predictors of the one solution, where that can be factored."""
    design, objective = instance.design, instance.objective
    if not (isinstance(design, RowDesign) and is_factorable(design.data)):
        return segment
    if segment.short_gaps or not len(segment.features) or not objective.upper.all():
        return segment
    fitted = design.fitted(segment.features, segment.coefs[0]) / design.sample.roots
    data = replace(design.data, targets=design.sample.spread(fitted).T, y_unit=design.y_spread)
    options = RidgeOptions(objective.centred, standardize=objective.standardize)
    system = options.system(RowSource(data))
    system.is_y_fitted = True
    coef = system.fit(np.zeros(len(fitted))).coef
    coefs = np.ascontiguousarray(instance.units.to_solver(coef)[None])
    return segment._replace(features=np.arange(coef.shape[1]), coefs=coefs)

"""What the models with a purely quadratic objective share."""

from functools import partial
from typing import Self

from sklearn.utils import Tags

from fastreg._design.linear_fit import LinearFit
from fastreg._design.schema import Schema
from fastreg._estimators.base import LinearModel
from fastreg._estimators.units_warning import check_units
from fastreg._ridge.system import RidgeSystem
from fastreg._types import Floats


class QuadraticModel(LinearModel):
    _flattens_one_target = True  # whether a y of one column gives a coef_ of one dimension

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_system(self, system: RidgeSystem, alphas: Floats) -> LinearFit:
        """With one alpha per target."""
        fit, alpha = system.fit(alphas), alphas.min()
        count = partial(system.degrees_of_freedom, alpha, fit.coef)
        check_units(system.n_rows, fit.coef, system.x_spread, bool(alpha > 0), count)
        return fit

    def _store_fit(self, schema: Schema, fit: LinearFit, **attributes: object) -> Self:
        coef, intercepts = fit.rounded(schema.dtype)
        if schema.y_ndim == 1 or (schema.n_targets == 1 and self._flattens_one_target):
            coef = coef[0]
        intercept = intercepts[0] if schema.y_ndim == 1 else intercepts
        return self._store(
            schema, coef_=coef, intercept_=intercept if self.fit_intercept else 0.0, **attributes
        )

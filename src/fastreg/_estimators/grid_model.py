"""What the models that solve a grid of alphas share: the stored path, and plain models from it."""

from numbers import Real
from typing import ClassVar, Literal

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fastreg._design.schema import Schema
from fastreg._estimators.elastic_net import ElasticNet, Lasso, MultiTaskElasticNet, MultiTaskLasso
from fastreg._estimators.lasso_model import LassoModel
from fastreg._estimators.path_layout import CoefPath, laid_out, used_rows
from fastreg._path.solutions import Solutions, spread
from fastreg._types import Floats, Indices

SAME_ALPHA = 1e-6  # relative: alphas as NumPy prints them still match


class GridModel(LassoModel):
    _inherited: ClassVar = {
        "n_features_in_",
        "feature_names_in_",
        "classes_",
        "_deviations",
        "_used_names",
        "_encoding",
        "_column_blocks",
    }
    max_features: int | None = None

    alpha_: float | Floats
    alphas_: Floats
    coef_path_: CoefPath
    intercept_path_: Floats

    def at(self, alpha: float | Literal["min", "1se"]) -> LassoModel:
        """The fit at one alpha of the stored path, as a plain estimator. Nothing is solved.

        Parameters
        ----------
        alpha : float, "min" or "1se"
            A value of `alphas_`, or the alpha that a rule chose.

        Returns
        -------
        estimator
            `Lasso` for `LassoCV`, and so on. It is fitted, and comes with this model's options.
        """
        check_is_fitted(self)
        self._require_path()
        grids = self._chosen_grids()
        wanted = np.broadcast_to(self._named_alpha(alpha), len(grids))
        places = np.array([self._place(*pair) for pair in zip(wanted, grids, strict=True)])
        alphas, ratio = grids[np.arange(len(grids)), places], getattr(self, "l1_ratio_", None)
        is_apart = np.ndim(self.alpha_) == 1

        def pick(path: Floats) -> Floats:
            return (
                path[np.arange(len(path)), ..., places] if is_apart else path[..., places[0]].copy()
            )

        model = self._plain(alphas if np.ptp(alphas) else float(alphas[0]), ratio)
        (features, path), intercept = used_rows(self.coef_path_), pick(self.intercept_path_)[()]
        model.coef_ = spread(pick(path), features, self.coef_.shape[-1])
        is_kept = intercept.any() or is_apart or np.ndim(self.intercept_) > 0
        model.intercept_, model.n_iter_ = intercept if is_kept else 0.0, 0
        if hasattr(self, "dual_gap_path_"):  # which 0.1.0 did not keep
            model.dual_gap_ = pick(self.dual_gap_path_)[()]
        for name in vars(self).keys() & self._inherited:
            setattr(model, name, getattr(self, name))
        return model

    def _require_path(self) -> None:
        if not hasattr(self, "coef_path_"):
            raise ValueError(
                f"This {type(self).__name__} has not kept its coefficient path. "
                "Fit it with store_path=True."
            )

    def _chosen_grids(self) -> Floats:
        """The alphas of the stored path, in a row for each target that has its own."""
        return np.atleast_2d(self.alphas_)

    def _named_alpha(self, alpha: object) -> float | Floats:
        if isinstance(alpha, Real) and np.isfinite(float(alpha)):
            return float(alpha)
        alpha = alpha if isinstance(alpha, str) else repr(alpha)
        if alpha == "min":
            return getattr(self, "alpha_min_", self.alpha_)
        if alpha == "1se" and (found := getattr(self, "alpha_1se_", None)) is not None:
            return found
        rules = '"min" or "1se"' if hasattr(self, "alpha_1se_") else 'or "min" ("1se" needs folds)'
        raise ValueError(f"alpha must be a value of alphas_, {rules}. Got {alpha} instead.")

    @staticmethod
    def _place(value: float, grid: Floats, name: str = "alpha") -> int:
        if (grid == value).any():
            return int((grid == value).argmax())
        nearest = int(np.nanargmin(np.abs(grid - value)))
        if not abs(grid[nearest] - value) <= SAME_ALPHA * value < np.inf:
            raise ValueError(
                f"{name}={float(value)!r} is not on the stored path. The nearest is "
                f"{float(grid[nearest])!r}. For any other {name}, fit a plain estimator."
            )
        return nearest

    def _plain(self, alpha: float | Floats, l1_ratio: float | Floats | None) -> LassoModel:
        """Not yet fitted, with this model's options."""
        model = self._plain_class()()
        shared = model.get_params().keys() & self.get_params(deep=False).keys() - {"precompute"}
        values = {name: getattr(self, name) for name in shared} | {"alpha": alpha}
        if "l1_ratio" in values and l1_ratio is not None:
            values["l1_ratio"] = l1_ratio if np.ptp(l1_ratio) else float(np.ravel(l1_ratio)[0])
        return model.set_params(**values)

    def _plain_class(self) -> type[LassoModel]:
        forms = (MultiTaskLasso, MultiTaskElasticNet) if self._is_joint else (Lasso, ElasticNet)
        return forms[hasattr(self, "l1_ratio")]

    def _stored_path(
        self, schema: Schema, path: Solutions, length: int, tasks: int | slice
    ) -> dict[str, Floats]:
        """Past the end of the path, up to `length`, its values are NaN."""
        coefs, intercepts = path.model.rounded(schema.dtype)
        return {
            "coef_path_": laid_out(padded(coefs[:, tasks], length), path.features, schema),
            "intercept_path_": padded(intercepts[:, tasks], length).T,
            "dual_gap_path_": padded(path.gaps, length),
        }


def padded(values: Floats, length: int, axis: int = 0) -> Floats:
    if values.shape[axis] == length:
        return values
    widths = [(0, 0)] * values.ndim
    widths[axis] = 0, length - values.shape[axis]
    return np.pad(values, widths, constant_values=np.nan if values.dtype.kind == "f" else -1)


def deviations_of(parts: list[Solutions]) -> tuple[Indices, Floats]:
    features, first = np.unique(
        np.concatenate([part.features for part in parts]), return_index=True
    )
    return features, np.concatenate([part.deviations for part in parts])[first]

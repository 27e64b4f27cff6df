"""What a search found, whatever its loss, its penalty and its folds."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fastreg._path.solutions import Solutions
from fastreg._types import Floats, Indices

# Where each target has a search of its own, these fields have the targets on a new first axis.
PER_TARGET_FIELDS = (
    "alphas",
    "errors",
    "scores",
    "n_nonzero",
    "ratio_index",
    "gamma_index",
    "best_index",
    "one_se_index",
    "chosen_index",
)


class ChosenFits(NamedTuple):
    """The fits that a search hands over, for one target or for all of them together."""

    refit: Solutions  # The fit to all the rows, at the chosen alpha.
    path: Solutions | None = None  # The fits to all the rows, at every alpha.
    # The `Solutions` on the folds, by l1_ratio, alpha and fold. None where nothing was solved.
    fold_fits: NDArray[Any] | None = None
    # Each row's predictors at the chosen alpha, from the folds that hold it out.
    predictors: Floats | None = None

    def map(self, convert: Callable[[Solutions], Solutions]) -> "ChosenFits":
        """Return these fits, with each converted."""
        fold_fits = None if self.fold_fits is None else self.fold_fits.copy()
        if fold_fits is not None:
            for at in np.ndindex(fold_fits.shape):
                if fold_fits[at] is not None:
                    fold_fits[at] = convert(fold_fits[at])
        path = None if self.path is None else convert(self.path)
        return ChosenFits(convert(self.refit), path, fold_fits, self.predictors)


class CVResult(NamedTuple):
    """The held-out errors and scores of a grid, and the place in it that a rule chose.

    Where a path ended before the others, its errors and scores are NaN and its counts are -1.
    """

    alphas: Floats  # (n_ratios, n_alphas)
    # The mean deviances, (n_ratios, n_gammas, n_alphas, n_folds), in units of `error_unit`. A path
    # with no folds has its information criterion here.
    errors: Floats | None
    error_name: str | None
    # A scorer's values, shaped as the errors. The choice goes by these, if there are any.
    scores: Floats | None = None
    score_name: str | None = None
    # The number of features in each fit, (n_ratios, n_alphas, n_folds).
    n_nonzero: Indices | None = None
    l1_ratios: Floats = np.ones(1)
    gammas: Floats = np.ones(1)
    # The squared errors of a tiny y would underflow in the user's units.
    error_unit: float = 1.0
    # How many times over the test sets would fill the rows, and at least 1.
    coverage: float = 1.0
    # The length of the grids, had nothing ended them early.
    n_planned: int = 0

    ratio_index: Any = 0
    gamma_index: Any = 0
    best_index: Any = 0  # The place of the alpha with the best mean.
    one_se_index: Any = None  # The place of the largest alpha within a standard error of that.
    chosen_index: Any = 0
    best_name: str = "min"  # The rule that gave `best_index`, as a plot names it.

    fits: Sequence[ChosenFits] = ()  # One for each target that has its own search, or else one.

    @property
    def is_per_target(self) -> bool:
        return self.alphas.ndim == 3

    @property
    def losses(self) -> Floats:
        """What the rules minimise: the negative scores, or else the errors."""
        if self.scores is not None:
            return -self.scores
        assert self.errors is not None
        return self.errors

    @property
    def l1_ratio(self) -> float:
        return float(self.l1_ratios[self.ratio_index])

    @property
    def gamma(self) -> float:
        return float(self.gammas[self.gamma_index])

    @property
    def grid(self) -> Floats:
        """The alphas of the chosen l1_ratio, as far as they were solved."""
        alphas = self.alphas[self.ratio_index]
        if self.n_nonzero is None:
            return alphas
        return alphas[self.n_nonzero[self.ratio_index, :, 0] >= 0]

    @property
    def alpha(self) -> float:
        return self.alphas[self.ratio_index, self.chosen_index]

    def rule_out_relaxing(self) -> None:
        """Make NaN of the errors and scores of the relaxed fits at the chosen alpha."""
        for table in (self.errors, self.scores):
            if table is not None:
                table[self.ratio_index, self.gammas < 1, self.chosen_index] = np.nan

    def rule_indices(self) -> dict[str, int]:
        """Return the place in `grid` that each rule gives, by the rule's name."""
        indices = {self.best_name: self.best_index}
        if self.one_se_index is not None:
            indices["1se"] = self.one_se_index
        return indices

    def fits_to_all_rows(self) -> list[Solutions]:
        """Return the refits, and any stored paths."""
        paths = [fits.path for fits in self.fits if fits.path is not None]
        return [fits.refit for fits in self.fits] + paths

    def by_target(self) -> list["CVResult"]:
        """Return the search of each target, or just this if the targets share it."""
        if not self.is_per_target:
            return [self]
        return [self.for_target(target) for target in range(len(self.alphas))]

    def for_target(self, target: int) -> "CVResult":
        own = {name: values[target] for name, values in self._per_target_values().items()}
        return self._replace(**own, fits=self.fits[target : target + 1])

    @classmethod
    def stack(cls, results: Sequence["CVResult"]) -> "CVResult":
        """Join the searches of several targets. Grids that ended sooner are padded."""
        length = max(result.alphas.shape[1] for result in results)
        each = [result._padded(length)._per_target_values() for result in results]
        stacked = {name: np.array([values[name] for values in each]) for name in each[0]}
        fits = [fit for result in results for fit in result.fits]
        return results[0]._replace(**stacked, fits=fits)  # type: ignore[arg-type]

    def as_plain_data(self) -> dict[str, Any]:
        """Return all but the fits, in a form that pickles without naming a class of ours."""
        return self._replace(fits=())._asdict()

    def _per_target_values(self) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in PER_TARGET_FIELDS}
        return {name: value for name, value in values.items() if value is not None}

    def _padded(self, length: int) -> "CVResult":
        tables = {"errors": self.errors, "scores": self.scores, "n_nonzero": self.n_nonzero}
        longer: dict[str, Any] = {
            name: padded(table, length, axis=-2)
            for name, table in tables.items()
            if table is not None
        }
        return self._replace(alphas=padded(self.alphas, length, axis=-1), **longer)


def padded(values: NDArray[Any], length: int, axis: int = 0) -> NDArray[Any]:
    """Lengthen an axis with the mark of what was not solved: NaN, or -1 among integers."""
    if values.shape[axis] == length:
        return values
    widths = [(0, 0)] * values.ndim
    widths[axis] = (0, length - values.shape[axis])
    return np.pad(values, widths, constant_values=np.nan if values.dtype.kind == "f" else -1)

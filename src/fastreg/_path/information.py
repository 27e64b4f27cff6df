"""A path on all the rows, with what an information criterion needs to know of each solution."""

from typing import NamedTuple

import numpy as np

from fastreg._data.source import Fold, Source
from fastreg._design.design import Design
from fastreg._path.fit import Settings
from fastreg._path.freedom import degrees_of_freedom
from fastreg._path.grid import USUAL_EPS, AutomaticGrid
from fastreg._path.instance import Instance
from fastreg._path.relaxation import Relaxation
from fastreg._path.support_gram import SupportGram
from fastreg._path.whole_path import WholePath
from fastreg._ridge.forms import RidgeOptions
from fastreg._ridge.search import FittedFold
from fastreg._selection.criteria import MOST_SPENT, least_prediction_error, variance_by_refits
from fastreg._types import Floats

LEAST_VARIANCE = 1e-14  # of that of y: smaller residuals are rounding
FEWEST_FREE = 20  # residuals, with which their variance is within a factor of two
VARIANCE_GRID = AutomaticGrid(USUAL_EPS, 100)
REFIT_SHARE, LARGEST_REFIT = 0.25, 500  # of the rows, and features: larger supports cannot win


class PathSummary(NamedTuple):
    errors: Floats  # mean squared residuals, in units of `y_unit` squared
    freedom: Floats  # not counting the intercept


def summarise_path(path: WholePath) -> PathSummary:
    errors, freedom, gram = [], [], SupportGram()
    for instance, segment in path.parts:
        squares = instance.design.squared_residuals(segment.features, segment.coefs)[:, 0]
        errors.append(squares * instance.design.y_scale**2)
        freedom.append(degrees_of_freedom(instance, segment, path.alphas[segment.positions], gram))
    return PathSummary(np.concatenate(errors), np.concatenate(freedom))


def count_rows(source: Source, frequency_weights: bool) -> float:
    """The n of a criterion: the effective number of rows, or the sum of frequency weights."""
    if source.rows:
        sample = source.rows.sample
        n_rows, n_effective, total = len(sample.rows), sample.effective_rows, sample.total_weight
    else:
        moments = source.moments()
        n_rows, n_effective, total = moments.n_samples, moments.effective_rows, moments.weight
    if not frequency_weights:
        return n_effective
    if total < n_rows:
        raise ValueError(
            f"frequency_weights=True reads each weight as a number of repeats, but the {n_rows} "
            f"weights sum to only {total:g}. Pass the counts, or set frequency_weights=False."
        )
    return total


def count_distinct_rows(source: Source) -> int:
    """Copies of a row say nothing of the noise. They are found by a projection of X."""
    if not (data := source.rows):
        return source.moments().n_samples
    width, sample = data.storage.shape[1], data.sample
    keys = data.storage.multiplier(sample, np.zeros(width))(np.cos(np.arange(width))[None])[0]
    mantissas, exponents = np.frexp(keys)
    rows = np.column_stack([mantissas.round(10), exponents, data.targets[sample.rows]])
    return len(np.unique(rows, axis=0))


def least_squares_variance(
    source: Source, design: Design, n_rows: float, centred: bool
) -> float | None:
    """In units of `y_unit` squared. None if X is sieved, or too few residuals would be free."""
    n_parameters = np.count_nonzero(design.x.factors) + centred
    n_informative = min(n_rows, design.n_samples)  # repeats of a row free no residual
    if design.is_sieved or n_informative - n_parameters < min(FEWEST_FREE, n_informative / 4):
        return None
    system = RidgeOptions(centred).system(source)
    held_out = FittedFold(Fold(source, source), system, system.path(np.zeros(1)), 1).held_out(
        centred
    )
    if (error := held_out.squared_errors.item()) <= LEAST_VARIANCE * held_out.variances.item():
        return None
    return float(error * n_rows / (n_rows - n_parameters))


def lasso_for_variance(instance: Instance, n_rows: float, settings: Settings) -> WholePath:
    """A lasso path on the same data, as far as `wide_variance` reads it."""
    lower, upper = instance.objective.lower, instance.objective.upper
    objective = instance.objective._replace(
        l1_ratio=1.0, lower=np.minimum(lower, 0.0), upper=np.maximum(upper, 0.0)
    )
    lasso, most = Instance(instance.design, objective), settings.stopping.max_features
    useful = int(MOST_SPENT * n_rows)
    settings = settings.silent().limited(useful if most is None else min(most, useful))
    path = WholePath(lasso, VARIANCE_GRID.of(lasso), settings)
    path.extend(VARIANCE_GRID.size)
    return path


def wide_variance(lasso: WholePath, summary: PathSummary, n_rows: float, n_features: int) -> float:
    """The lesser of two estimates that err upwards: for few strong features, and many weak ones."""
    refit, errors, centred = Relaxation(np.zeros(1)), [], lasso.parts[0][0].objective.centred
    is_small = summary.freedom <= max(min(REFIT_SHARE * n_rows, LARGEST_REFIT), summary.freedom[0])
    n_small = int(np.append(is_small, False).argmin())
    for instance, segment in lasso.parts:
        if (count := min(n_small, segment.positions.stop) - segment.positions.start) > 0:
            small, design = segment.head(count), instance.design
            squares = design.squared_residuals(small.features, refit.blends(instance, small)[0])
            errors.append(squares[:, 0] * design.y_scale**2)
    sizes = summary.freedom + centred
    return min(
        variance_by_refits(n_rows, np.concatenate(errors), sizes[:n_small], n_features),
        least_prediction_error(n_rows, summary.errors, sizes),
    )

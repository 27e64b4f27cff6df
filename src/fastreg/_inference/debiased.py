"""The debiased estimator on wide data (Zhang and Zhang, 2014; van de Geer et al., 2014).

Let r be the fit's residuals, and z the part of a column x that the others do not explain, from a
nodewise lasso. With the rows weighted by their curvatures, the estimate of x's coefficient is

    b + z'r / (k z'x),    and its variance is    dispersion * z'z / (k (z'x)^2).

Here k is the share of the degrees of freedom that the fit left (Bellec and Zhang, 2022). z is also
made orthogonal to the features that the fit would select from any sample. Their shrinkage is most
of the bias, and it then cancels exactly.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastreg._design.centred import CentredOperator, CentredRows
from fastreg._design.dataset import Dataset
from fastreg._inference.columns import ScaledColumns, Scales
from fastreg._inference.covariance import Covariance
from fastreg._inference.information import BLOCK_VALUES, information_type
from fastreg._inference.nodewise import UnitColumns, nodewise_residuals
from fastreg._inference.optimality import check_optimality
from fastreg._inference.problem import Estimates, FittedProblem, Statistics, omissions_of
from fastreg._inference.redundancy import fold_copies, fold_references
from fastreg._linalg import decompositions, tiled
from fastreg._loss.binomial import Binomial
from fastreg._loss.loss import Loss
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map
from fastreg._types import Flags, Floats, Indices

METHOD = "debiased by nodewise lassos"
LEAST_CURVATURE = 1e-12  # Each row keeps this share of the largest curvature, and so stays in.
NODES_IN_STEP = 128  # This many regressions share each product with X, if memory allows.
LEAST_INFORMATION = 1e-14  # A direction with less than this share of a column's is only rounding.
SCANS_PER_NODE = 5  # A nodewise lasso takes about this many products with X.

# A report is called with the number of coefficients that have just been finished.
Report = Callable[[int], object]


class ScalarFit(NamedTuple):
    """A fit that has one linear predictor."""

    loss: Loss
    data: Dataset
    coef: Floats
    intercept: float
    # The penalty's curvature beside a summed loss. It is infinite where a kink holds a coefficient.
    penalty_curvatures: Floats


def debias(
    problem: FittedProblem,
    covariance: Covariance,
    clusters: Indices | None,
    features: Indices,
    report: Report,
) -> Estimates:
    data = problem.source.rows
    assert data is not None
    loss = problem.model.loss
    _require_time(data, len(features) * len(problem.intercept[problem.free_outputs]))
    scales = Scales.of_rows(CentredRows(data, problem.model.fit_intercept))
    columns = ScaledColumns(data, scales)
    predictors = columns.times(scales.to_columns(problem.coef, problem.intercept))
    with np.errstate(all="ignore"):  # The check that follows names the cause.
        rows = information_type(loss)(loss, data, predictors, covariance.are_repeats)
        curvature = float(rows.curvatures.mean(axis=0) @ data.sample.weights)
        check_optimality(problem, scales, columns.correlate(rows.at.residuals), curvature)
    slopes = problem.slopes(scales.deviations, scales.total_weight)
    is_active = (slopes.radius == 0) & (problem.coef != 0)

    def estimates(fit: ScalarFit) -> Estimates:
        return Debiasing(problem, fit, covariance, clusters).estimates(features, report)

    penalty_curvatures = np.where(is_active, slopes.curvature * scales.total_weight, np.inf)
    if len(predictors) == 1:
        return estimates(
            ScalarFit(loss, data, problem.coef[0], problem.intercept[0], penalty_curvatures[0])
        )
    by_class = [
        estimates(_against_first_class(problem, data, k, penalty_curvatures))
        for k in range(1, len(predictors))
    ]
    coefs, errors, omissions, *_ = zip(*by_class, strict=True)
    n_rows = float(rows.split_weights.repeats.sum())
    n_clusters = None if clusters is None else len(np.unique(clusters[data.sample.rows]))
    statistics = Statistics(n_rows, n_rows - is_active.sum(), rows.deviance, 1.0)
    statistics = statistics._replace(n_clusters=n_clusters)
    return Estimates(np.vstack(coefs), np.vstack(errors), np.vstack(omissions), METHOD, statistics)


def _require_time(data: Dataset, n_nodes: int) -> None:
    work_per_node = SCANS_PER_NODE * cost.PRODUCT_WORK * data.storage.pass_work
    if n_nodes * work_per_node > cost.MOST_NODEWISE_WORK:
        raise ValueError(
            f"Each of these {n_nodes:,} intervals takes a lasso on all of X, and together they "
            f"would take hours. Ask for at most {int(cost.MOST_NODEWISE_WORK / work_per_node):,} "
            "at a time, with features=."
        )


def _against_first_class(
    problem: FittedProblem, data: Dataset, k: int, penalty_curvatures: Floats
) -> ScalarFit:
    """Return the binary fit on the rows of class k and of the first (Begg and Gray, 1984)."""
    pair = replace(
        data.subset(data.targets[:, [0, k]].any(axis=1)),
        targets=data.targets[:, [k]].astype(float),
        offset=None if data.offset is None else data.offset[:, [k]] - data.offset[:, [0]],
    )
    coef = problem.coef[k] - problem.coef[0]
    intercept = problem.intercept[k] - problem.intercept[0]
    return ScalarFit(Binomial(), pair, coef, intercept, penalty_curvatures[[0, k]].min(axis=0))


class Debiasing:
    """The debiased estimates of one linear predictor, with rows weighted by their curvatures."""

    def __init__(
        self,
        problem: FittedProblem,
        fit: ScalarFit,
        covariance: Covariance,
        clusters: Indices | None,
    ) -> None:
        self.covariance = covariance
        loss, data, coef, intercept, penalty_curvatures = fit
        centred = problem.model.fit_intercept
        scales = Scales.of_rows(CentredRows(data, centred))
        scaled = scales.to_columns(coef[None], np.array([intercept]))
        predictors = ScaledColumns(data, scales).times(scaled)
        self.rows = information_type(loss)(loss, data, predictors, covariance.are_repeats)
        self.clusters = None if clusters is None else clusters[data.sample.rows]

        curvatures = self.rows.curvatures[0]
        curvatures = np.maximum(curvatures, LEAST_CURVATURE * curvatures.max())
        self.reweighted = data.subset(data.sample.spread(curvatures))
        operator = CentredOperator(self.reweighted, centred)
        self.problem = problem.with_levels(operator.norms > 0)
        self.roots = operator.sample.roots
        self.spreads = operator.norms * operator.size
        self.columns = UnitColumns(operator, ~problem.is_excluded)
        self.statistics = self._statistics(loss, penalty_curvatures)

        at_means = intercept + coef @ operator.x_mean
        self.coef = coef.copy()
        self.columns.leave_out(fold_references(self.coef, self.problem))
        self.columns.leave_out(fold_copies(self.coef, self.columns, self.spreads))
        self.coef *= self.columns.is_used
        self.intercept = at_means - self.coef @ operator.x_mean
        self.sure = self._sure_features()

    def estimates(self, features: Indices, report: Report) -> Estimates:
        nodes = features[self.columns.is_used[features]]
        report(len(features) - len(nodes))
        coef = np.append(self.coef, 0.0)  # The last place is the intercept's.
        errors = np.full(len(coef), np.nan)
        sure_columns = self.columns.take(self.sure)
        duals = np.linalg.pinv(sure_columns.T, LEAST_INFORMATION**0.5)

        def solve(at: slice) -> None:
            own = nodes[at]
            targets = self.columns.take(own)
            residuals = nodewise_residuals(self.columns, targets, own)
            directions = residuals - residuals @ duals.T @ sure_columns
            # A sure feature's direction need be orthogonal only to the others.
            for node, place in zip(*np.nonzero(own[:, None] == self.sure), strict=True):
                dual = duals[place]
                directions[node] += dual * (dual @ residuals[node]) / (dual @ dual)
            steps, deviations = self._steps(directions, targets)
            coef[own] += steps / self.spreads[own]
            errors[own] = deviations / self.spreads[own]
            report(len(own))

        step = np.clip(BLOCK_VALUES // max(len(coef), len(self.roots)), 1, NODES_IN_STEP)
        parallel_map(solve, list(blocks(slice(0, len(nodes)), step)))
        if self.problem.has_intercept:
            coef[-1], errors[-1] = self._intercept()
            features = np.append(-1, features)
        omissions = omissions_of(self.problem, np.isfinite(errors))
        at = np.newaxis, features
        return Estimates(coef[at], errors[at], omissions[at], METHOD, self.statistics)

    def _intercept(self) -> tuple[float, float]:
        """Return the intercept and its error, as those of a constant beside uncentred columns."""
        columns = UnitColumns(CentredOperator(self.reweighted, False), self.columns.is_used)
        target = self.roots[None]
        residual = nodewise_residuals(columns, target, None)
        span = decompositions.qr(columns.take(self.sure).T)[0]
        (step,), (error,) = self._steps(residual - residual @ span @ span.T, target)
        return self.intercept + step, error

    def _steps(self, directions: Floats, targets: Floats) -> tuple[Floats, Floats]:
        """Return the correction of each target's coefficient, and its standard error."""
        rows = self.rows
        statistics = self.statistics
        changes = directions / self.roots
        information = (rows.times(changes) * targets / self.roots) @ rows.weights
        is_informed = np.abs(information) > LEAST_INFORMATION * self.reweighted.sample.total_weight
        n_unsure = statistics.n_rows - len(self.sure) - int(self.problem.has_intercept)
        share_left = min(statistics.df_resid / n_unsure, 1.0)
        slopes = np.where(is_informed, share_left * information, np.nan)
        gradients = changes @ (rows.at.residuals[0] * rows.weights)
        # This is the mean square of the residuals, of which the fit has absorbed a part.
        residual_square = statistics.dispersion * statistics.df_resid / statistics.n_rows
        variances = self.covariance.along(rows, changes, self.clusters, residual_square)
        variances *= statistics.n_rows / n_unsure
        variances *= rows.correction(statistics._replace(df_resid=statistics.n_rows - 1))
        return gradients / slopes, np.sqrt(variances.clip(0)) / np.abs(slopes)

    def _statistics(self, loss: Loss, penalty_curvatures: Floats) -> Statistics:
        rows = self.rows
        n_rows = float(rows.split_weights.repeats.sum())
        df_resid = n_rows - self._degrees_of_freedom(penalty_curvatures)
        df_resid -= int(self.problem.has_intercept)
        if df_resid < 1:
            raise ValueError(
                "The fit has as many degrees of freedom as there are rows, so its residuals say "
                "nothing of the noise. Use a stronger penalty."
            )
        if loss.has_dispersion:
            dispersion = rows.pearson() / df_resid
        else:  # What the fit has missed adds to the noise.
            precisions = rows.split_weights.precisions
            shares = rows.weights / (rows.curvatures[0] @ rows.weights)
            dispersion = (precisions * rows.at.residuals[0] ** 2) @ shares * n_rows / df_resid
            mean_precision = (precisions * rows.curvatures[0]) @ shares
            dispersion = max(dispersion, self.covariance.least_dispersion(mean_precision))
        n_clusters = None if self.clusters is None else len(np.unique(self.clusters))
        return Statistics(n_rows, df_resid, rows.deviance, dispersion, n_clusters=n_clusters)

    def _degrees_of_freedom(self, penalty_curvatures: Floats) -> float:
        """Return the trace of the hat matrix of the features that are free to move."""
        support = np.flatnonzero(np.isfinite(penalty_curvatures) & self.columns.is_used)
        if not len(support):
            return 0.0
        if len(support) * len(self.roots) > cost.LARGEST_EXPANSION:
            return float(len(support))
        spreads = self.spreads[support]
        ridges = penalty_curvatures[support] / spreads / spreads
        ridges = np.maximum(ridges / self.reweighted.sample.total_weight, 1e-10)
        scaled = self.columns.take(support) / np.sqrt(ridges)[:, None]
        products = tiled.square(scaled.T if len(support) < len(self.roots) else scaled)
        values = decompositions.eigenvalues(products).clip(0)
        return float((values / (1 + values)).sum())

    def _sure_features(self) -> Indices:
        """Return the features whose coefficients are beyond what any noise could give."""
        statistics = self.statistics
        variance = statistics.dispersion * statistics.n_rows / statistics.df_resid
        noise = np.sqrt(variance / self.reweighted.sample.total_weight)
        sizes = np.abs(self.coef) * self.spreads
        is_sure: Flags = sizes > noise * np.sqrt(2 * np.log(len(sizes)))
        largest = np.argsort(-sizes)[: len(self.roots) // 2]
        return largest[is_sure[largest]]

"""Wald inference on tall data, where the information on all coefficients can be inverted.

With a penalty, the estimate is one Newton step from the fit, on the loss alone. That is the
debiased estimator of van de Geer et al. (2014) with the exact inverse. Without one, the step only
polishes the fit. The first pass over the rows finds a basis, and the second the derivatives.
"""

from typing import NamedTuple

import numpy as np

from fastreg._inference.basis import Factored, factor_columns, factor_few_rows
from fastreg._inference.covariance import Covariance
from fastreg._inference.derivatives import Derivatives, Request, derivatives_of
from fastreg._inference.information import information_type
from fastreg._inference.optimality import check_optimality
from fastreg._inference.problem import Estimates, FittedProblem, Omission, Statistics, omissions_of
from fastreg._linalg import tiled
from fastreg._linalg.factors import cholesky
from fastreg._native import cost
from fastreg._types import Flags, Floats, Indices

# A step that moves the predictors by this little leaves the information as it is.
SHORT_STEP = 1e-5
MOST_STEPS = 40
# A step is diverging if it stays long, though it gains less than this many squared standard errors.
LEAST_GAIN = 1e-6
# This share of the largest information is added in every direction, so that it can be inverted.
FLOOR = 1e-13
BLIND = 1e11  # A direction with this much less information than the best has next to none.
# One Newton step will do if it is likely to miss the optimum by this many standard errors at most.
MOST_REMAINDER = 0.1
# With fewer rows than this for each coefficient, unpenalised odds and hazard ratios are biased.
ROWS_PER_COEF = 10
SEPARABLE = "The rows are separable, so the true effects may be far larger than these."


class Point(NamedTuple):
    coefs: Floats  # These are the coefficients of the scaled columns.
    at: Derivatives
    inverse: Floats  # This is the inverse of the information.
    step: Floats  # Newton's step, in the basis. Its norm is the change of the predictors.
    gain: float  # The step is expected to take this much off the deviance.


class Wald:
    unpenalised_method = "maximum likelihood"

    def __init__(
        self, problem: FittedProblem, covariance: Covariance, clusters: Indices | None
    ) -> None:
        self.problem = problem
        self.covariance = covariance
        self.clusters = clusters
        self.loss = problem.model.loss
        self.n_features = problem.source.schema.n_features
        self.n_free = len(problem.intercept[problem.free_outputs])
        self._require_room()
        self._n_samples, self.scales, self.basis, self._target_products = self._factor()
        self.problem = problem.with_levels(self.scales.factors > 0)
        self.n_rows = self.scales.total_weight if covariance.are_repeats else self._n_samples
        self._predictor_unit = self.loss.predictor_unit(self.scales.y_mean)
        self._require_residuals()

    @property
    def df_resid(self) -> float:
        return self.n_rows - self.n_free * self.basis.size

    def estimates(self, features: Indices) -> Estimates:
        problem = self.problem
        fitted = self.scales.to_columns(problem.coef, problem.intercept)
        if self.n_free > 1:
            fitted -= fitted[0]
        fitted = self.basis.folded(fitted)
        point = self._first_point(fitted)
        if not problem.is_penalised:
            point, is_unbounded = self._optimum(point)
            return self._table(point, is_unbounded, features, self.unpenalised_method)
        caution = None
        if self._needs_more_steps(point):
            optimum, is_unbounded = self._optimum(point)
            if not is_unbounded[:, self.basis.kept].all(axis=1).any():
                method = "debiased by Newton steps to the unpenalised optimum"
                return self._table(optimum, is_unbounded, features, method)
            caution = SEPARABLE
        is_unbounded = self._is_uninformed(point)
        estimates = self._table(point, is_unbounded, features, "debiased by one Newton step")
        return estimates._replace(caution=caution)

    def _factor(self) -> Factored:
        return factor_few_rows(self.problem) or factor_columns(self.problem)

    def _require_room(self) -> None:
        n_coefs = self.n_free * self.n_features
        if n_coefs > cost.LARGEST_COVARIANCE:
            raise ValueError(
                f"The model has {n_coefs:,} coefficients, and the limit for their covariance is "
                f"{cost.LARGEST_COVARIANCE:,}. With an L1 penalty and X in memory there is no "
                "such limit."
            )

    def _require_residuals(self) -> None:
        if not self.basis.size:
            raise ValueError("No column of X varies, so there is nothing to estimate.")
        if self.n_rows <= self.basis.size or (self.loss.has_dispersion and self.df_resid < 1):
            raise ValueError(
                f"{self.n_rows:g} rows cannot give errors for {self.basis.size} independent "
                f"columns. {self._advice_for_few_rows()}"
            )
        if self.clusters is not None and self.df_resid < 1:
            raise ValueError(
                f"Clustered errors need more rows than coefficients. There are {self.n_rows:g} "
                f"rows, and {self.n_free * self.basis.size} coefficients over all the classes."
            )

    def _advice_for_few_rows(self) -> str:
        if self.covariance.are_repeats and self.n_rows < self._n_samples:
            return "With frequency_weights=True, the sum of the weights is the number of rows."
        if self.problem.has_l1_term and self.problem.source.rows is None:
            return "The method for wide data needs this X in memory. Give summary X.compute()."
        return (
            "On wide data the only valid method needs a sparse fit, so it is not offered for a "
            "pure L2 penalty or for none. Fit with an L1 penalty."
        )

    def _derivatives(self, coefs: Floats) -> Derivatives:
        request = Request(self.loss, self.scales, self.basis, self.covariance, coefs)
        return derivatives_of(self.problem.source, request, self.clusters)

    def _point(self, coefs: Floats, at: Derivatives) -> Point:
        floor = FLOOR * max(at.information.diagonal().max(), np.finfo(float).tiny ** 0.5)
        factor = cholesky(at.information, 0.0, floor)
        assert factor is not None
        inverse = tiled.square(factor.whitener().T)
        gradient = self.basis.from_columns(at.gradient[self.problem.free_outputs]).ravel()
        newton = None if at.hessian is None else cholesky(at.hessian, FLOOR, floor)
        step = (newton or factor).solve(gradient[None])[0]
        return Point(coefs, at, inverse, step, float(step @ gradient))

    def _moved(self, coefs: Floats, step: Floats) -> Floats:
        moved = coefs.copy()
        by_class = step.reshape(self.n_free, -1)
        moved[self.problem.free_outputs] += self.basis.to_columns(by_class, self.n_features)
        return moved

    def _first_point(self, fitted: Floats) -> Point:
        """Return the point of the fit, less the columns that strata or risk sets make aliased."""
        at = self._derivatives(fitted)
        weight = self.scales.total_weight
        gradient = np.full(fitted.shape, np.nan) if np.isinf(at.deviance) else at.gradient / weight
        check_optimality(self.problem, self.scales, gradient, at.curvature / weight)
        point = self._point(fitted, at)
        if self.problem.has_intercept or point.inverse.diagonal().max() * at.curvature < BLIND:
            return point
        at_zero = self._derivatives(np.zeros(fitted.shape))
        self.basis = self.basis.narrowed(at_zero.information, self.n_features, at_zero.curvature)
        self._require_residuals()
        fitted = self.basis.folded(fitted)
        return self._point(fitted, self._derivatives(fitted))

    def _dispersion(self, point: Point) -> float:
        if not self.loss.has_dispersion:
            return 1.0
        return max(point.at.pearson - point.gain, 0.0) / self.df_resid

    def _needs_more_steps(self, point: Point) -> bool:
        """Whether the penalty was so strong that one step falls short: by about its square."""
        # An estimate of the dispersion needs the residuals at the optimum, however few the rows.
        if not self.loss.has_dispersion and self.n_rows < ROWS_PER_COEF * len(point.step):
            return False
        squared_length = point.step @ point.step / self._predictor_unit**2
        return bool(squared_length * point.gain > MOST_REMAINDER**2 * self._dispersion(point))

    def _optimum(self, point: Point) -> tuple[Point, Flags]:
        """Take Newton's steps to the end. Return too which coefficients go on for ever."""
        shortest = SHORT_STEP * self._predictor_unit
        last_length = np.inf
        share = 1.0
        for _ in range(MOST_STEPS):
            length = float(np.linalg.norm(point.step))
            is_diverging = point.gain < LEAST_GAIN and length > last_length / 2
            if length <= shortest or (is_diverging and self.loss.may_lack_minimum):
                break
            coefs = self._moved(point.coefs, share * point.step)
            at = self._derivatives(coefs)
            if at.deviance <= point.at.deviance * (1 + 1e-9) + LEAST_GAIN * self._dispersion(point):
                point = self._point(coefs, at)
                last_length = length
                share = 1.0
            else:
                share /= 4
        is_unbounded = self._is_uninformed(point)
        if self.loss.may_lack_minimum:
            moves = point.step.reshape(self.n_free, -1) @ self._unit_loadings().T
            is_unbounded |= np.abs(moves) > shortest
        return point, is_unbounded

    def _is_uninformed(self, point: Point) -> Flags:
        """Mark the coefficients on which the rows have next to no information left."""
        loadings = self._unit_loadings()
        variances = [
            np.einsum("ij,ij->i", tiled.product(loadings, point.inverse[at, at]), loadings)
            for at in self._places_of_outputs()
        ]
        largest = max(point.at.information.diagonal().max(), np.finfo(float).tiny ** 0.5)
        return np.array(variances) * largest > BLIND

    def _places_of_outputs(self) -> list[slice]:
        size = self.basis.size
        return [slice(k * size, (k + 1) * size) for k in range(self.n_free)]

    def _loadings(self) -> Floats:
        """Return each scaled coefficient, and last the intercept, as a mix of the basis's."""
        loadings = self.basis.to_columns(np.eye(self.basis.size), self.n_features)
        loadings[:, -1] = self.scales.intercepts(loadings)
        return loadings.T

    def _unit_loadings(self) -> Floats:
        loadings = self._loadings()
        norms = np.linalg.norm(loadings, axis=1, keepdims=True)
        return loadings / np.where(norms > 0, norms, 1.0)

    def _table(
        self, point: Point, is_unbounded: Flags, features: Indices, method: str
    ) -> Estimates:
        problem = self.problem
        listed = np.append(-1, features) if problem.has_intercept else features
        statistics = self._statistics(point)
        coefs = self._moved(point.coefs, point.step)[problem.free_outputs]
        coefs[:, -1] = self.scales.intercepts(coefs)
        inverse = self.covariance.bread(point.inverse, point.at.hessian)
        loadings = np.kron(np.eye(self.n_free), self._loadings()[listed])
        influences = tiled.product(loadings, inverse)
        variances = self.covariance.variances(loadings, influences, point.at.scores, statistics)
        variances *= information_type(self.loss).correction(statistics)
        is_estimable = np.append(np.isin(np.arange(self.n_features), self.basis.kept), True)
        omissions = np.tile(omissions_of(problem, is_estimable), (self.n_free, 1))
        omissions[is_unbounded] = Omission.UNBOUNDED
        units = np.append(self.scales.factors, 1.0)[listed]
        errors = np.maximum(np.sqrt(variances.clip(0)), self._rounding(point, loadings))
        errors = errors.reshape(self.n_free, -1)
        return Estimates(
            coefs[:, listed] * units, errors * units, omissions[:, listed], method, statistics
        )

    def _rounding(self, point: Point, loadings: Floats) -> Floats:
        """Return how far rounding may move each estimate. A perfect fit has no other error."""
        predictors = np.linalg.norm(point.coefs[:, self.basis.kept] @ self.basis.triangle.T)
        size = predictors + np.abs(point.coefs[:, -1]).max()
        if self.loss.ratio_name:  # The relative rounding of a mean adds to its logarithm.
            size += 1.0
        return np.finfo(float).eps * size * np.linalg.norm(loadings, axis=1)

    def _statistics(self, point: Point) -> Statistics:
        """After one step from a penalised fit, the deviance is that of the quadratic model."""
        deviance = max(point.at.deviance - point.gain, 0.0)
        dispersion = self._dispersion(point)
        n_clusters = self.covariance.count_clusters(point.at.scores)
        statistics = Statistics(
            self.n_rows, self.df_resid, deviance, dispersion, n_clusters=n_clusters
        )
        likeliest = self.loss.likeliest_dispersion(deviance / self.n_rows, dispersion)
        if self.problem.is_penalised or not likeliest:
            return statistics
        saturated = sum(part(likeliest) for part in point.at.saturated)
        log_likelihood = saturated - deviance / (2 * likeliest)
        aic = 2 * (len(point.step) - log_likelihood)
        return statistics._replace(log_likelihood=log_likelihood, aic=aic)

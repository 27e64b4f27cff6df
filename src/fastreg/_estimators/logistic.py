"""`LogisticRegression`."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn import linear_model

from fastreg._data.outcomes import Classes, ClassWeight
from fastreg._data.reading import is_read_in_chunks, paired_in_memory, read_rows
from fastreg._data.source import Source
from fastreg._estimators.base import public, threads_for
from fastreg._estimators.classifier import (
    RATIOS,
    UNUSED_RATIO,
    Classifier,
    alphas_of,
    is_unset,
    likelihood_of,
    warn_of_penalty,
)
from fastreg._estimators.liblinear import one_against_rest, stack_classes
from fastreg._estimators.likelihood_docstrings import document_logistic
from fastreg._estimators.parameters import (
    BOOLEAN,
    DEPRECATED,
    L1_RATIO,
    LOGISTIC_RULES,
    NONE,
    POSITIVE,
    either,
    one_of,
    real,
)
from fastreg._estimators.pickles import migrate_logistic
from fastreg._estimators.sklearn_version import (
    fit_between_callbacks,
    metadata_for_callbacks,
    warn_of_deprecation,
)
from fastreg._path.likelihood import Likelihood
from fastreg._solver.glm.family import Binomial
from fastreg._types import Data, PerFeature, Seed
from fastreg._warnings import warn


@public
@document_logistic
class LogisticRegression(Classifier, linear_model.LogisticRegression):
    """Binary or multinomial logistic regression, with an elastic-net penalty.

    With p the probability that it gives to a row's own class, it minimises::

        -sum(log(p)) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2)

    {parameters}

    {logistic_attributes}

    Examples
    --------
    >>> from fastreg import LogisticRegression
    >>> model = LogisticRegression(l1_ratio=1).fit([[0], [1], [4], [5]], ["no", "no", "yes", "yes"])
    >>> model.predict([[2], [3]]).tolist()
    ['no', 'yes']
    """

    _rules = LOGISTIC_RULES | {
        "alpha": real(),
        "C": either(POSITIVE, DEPRECATED),
        "l1_ratio": either(L1_RATIO, NONE),
        "penalty": either(one_of("l1", "l2", "elasticnet", "deprecated"), NONE),
        "warm_start": BOOLEAN,
    }
    _migrate = staticmethod(migrate_logistic)

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        alpha: float = 1.0,
        C: float | Literal["deprecated"] = "deprecated",
        l1_ratio: float | None = 0.0,
        dual: bool | Literal["deprecated"] = "deprecated",
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float | Literal["deprecated"] = "deprecated",
        class_weight: ClassWeight = None,
        random_state: Seed = None,
        solver: str = "auto",
        max_iter: int = 100,
        verbose: bool | int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        penalty_factor: PerFeature = None,
        standardize: bool = False,
    ) -> None:
        self.alpha = alpha
        self.penalty, self.C, self.l1_ratio, self.dual, self.tol = penalty, C, l1_ratio, dual, tol
        self.fit_intercept, self.intercept_scaling = fit_intercept, intercept_scaling
        self.class_weight, self.random_state, self.solver = class_weight, random_state, solver
        self.max_iter, self.verbose, self.warm_start = max_iter, verbose, warm_start
        self.n_jobs, self.penalty_factor, self.standardize = n_jobs, penalty_factor, standardize

    def fit(self, X: Data, y: Data, sample_weight: Data | None = None, **params: object) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : {array-like, sparse matrix, LazyMatrix, Dask collection}
        y : array-like of shape (n_samples,)
            Labels of any type.
        sample_weight : float or array-like of shape (n_samples,), default=None
            A weight of 2 is a row given twice, so their scale matters as that of `alpha` does.
        **params : dict
            For callbacks. They need metadata routing, and scikit-learn 1.10.
        """
        self._check_parameters()
        self._check_metadata(X, params)
        self._warn_of_changes()
        if sample_weight is not None:
            params["sample_weight"] = sample_weight
        fit = partial(self._fit, X, y, sample_weight)
        fit_between_callbacks(self, fit, X, y, metadata_for_callbacks(self, params))
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(self._migrate(state))

    def _fit(self, X: Data, y: Data, sample_weight: Data | None) -> None:
        alpha, ratio = self._penalty()
        with threads_for(X, y):
            source: Source
            if is_read_in_chunks(X, may_sieve=alpha * ratio > 0):
                from fastreg._data.dask.outcomes import EncodedSource

                source = chunks = EncodedSource(X, y, sample_weight)
                classes = chunks.find_classes(self.class_weight)
                if not self._fits_one_vs_rest(classes):
                    source = chunks.collected_if_smaller()
                likelihood = likelihood_of(classes)._replace(chunks=chunks)
            else:
                y, sample_weight = paired_in_memory(X, y, sample_weight)
                y, classes = self._read_classes(y, sample_weight)
                source = read_rows(X, *classes.encode(y, sample_weight))
                likelihood = likelihood_of(classes)
            if self._fits_one_vs_rest(classes):
                results = self._solve_each_class(X, y, sample_weight, classes)
            else:
                results = self._solve(source, likelihood, alpha, ratio)
        results["n_iter_"] = np.array(results["n_iter_"], np.int32, ndmin=1)
        self._store(source.schema, classes_=classes.labels, **results)

    def _solve_each_class(
        self, X: Data, y: Data, sample_weight: Data | None, classes: Classes
    ) -> dict[str, object]:
        alpha, ratio = self._penalty()
        fits = []
        for problem in one_against_rest(classes, weighs_rest=False):
            likelihood = Likelihood(Binomial, is_summed=True)
            source: Source
            if is_read_in_chunks(X, may_sieve=alpha * ratio > 0):
                from fastreg._data.dask.outcomes import EncodedSource

                source = chunks = EncodedSource(X, y, sample_weight, problem.encode)
                likelihood = likelihood._replace(chunks=chunks)
            else:
                source = read_rows(X, *problem.encode(np.asarray(y), sample_weight))
            fits.append(self._solve(source, likelihood, alpha, ratio))
        return stack_classes(fits) | {"n_iter_": [fit["n_iter_"] for fit in fits]}

    def _penalty(self) -> tuple[float, float]:
        """Alpha and the L1 ratio. The older `C` and `penalty` prevail where they are set."""
        alpha = float(self.alpha if is_unset(self.C) else alphas_of(float(self.C)))
        if self.penalty is None:
            return 0.0, 0.0
        return alpha, RATIOS.get(self.penalty, self.l1_ratio or 0.0)

    def _warn_of_changes(self) -> None:
        """scikit-learn's warnings of what it is retiring, and its errors for a mixture."""
        self._warn_of_liblinear()
        if not is_unset(self.C):
            if self.alpha != 1:
                raise ValueError(
                    "You must set either 'alpha' or the deprecated 'C', but not both. To use "
                    "alpha, set C='deprecated'."
                )
            warn_of_deprecation("'C'", "alpha=1/C gives the same model.")
        if self.n_jobs is not None:
            warn(
                "'n_jobs' has no effect since 1.8, and scikit-learn 1.10 has removed it. A fit "
                "uses as many threads as BLAS may.",
                FutureWarning,
            )
        if not is_unset(self.penalty):
            self._warn_of_older_penalty()
        elif self.l1_ratio is None:
            warn(
                "'l1_ratio=None' was deprecated in version 1.8 of scikit-learn. Use 0.",
                FutureWarning,
            )

    def _warn_of_older_penalty(self) -> None:
        penalty, ratio = self.penalty, self.l1_ratio
        warn_of_penalty("l1_ratio", "alpha")
        if penalty == "elasticnet":
            if ratio is None:
                raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
            return
        if ratio is not None and 0 < ratio < 1:
            warn(UNUSED_RATIO.format("l1_ratio", penalty))
        if penalty is None:
            if self.alpha != 1 or self.C not in (1, "deprecated"):
                warn("Setting penalty=None will ignore the C and l1_ratio parameters, and alpha.")
        elif ratio != RATIOS[penalty]:
            warn(f"Inconsistent values: penalty={penalty} with l1_ratio={ratio}, which yields.")

"""Each parameter's rule and text, written once.

`COMMON` has the usual meaning of every name. A family of estimators restates only those that mean
something else to it.
"""

from typing import NamedTuple, TypeAlias

from fastreg._estimators.parameter_rules import (
    A_DICT,
    ANYTHING,
    ARRAY,
    BOOLEAN,
    BY_COLUMN,
    DEPRECATED,
    FINITE,
    FUNCTION,
    L1_RATIO,
    N_JOBS,
    NONE,
    OPEN_SHARE,
    PAIR,
    POSITIVE,
    RANDOM_STATE,
    SCORING,
    SPLITTER,
    Rule,
    either,
    integer,
    one_of,
    real,
)
from fastreg._estimators.solver_names import GLM_SOLVERS, LOGISTIC_SOLVERS, RIDGE_SOLVERS


class Parameter(NamedTuple):
    rule: Rule
    type_name: str
    text: str


Table: TypeAlias = dict[str, Parameter]

COMMON: Table = {
    "X": Parameter(
        ANYTHING, "{array-like, sparse matrix} of shape (n_samples, n_features)", "The features."
    ),
    "y": Parameter(
        ANYTHING, "array-like of shape (n_samples,) or (n_samples, n_targets)", "The target."
    ),
    "alpha": Parameter(real(), "float", "The strength of the penalty."),
    "l1_ratio": Parameter(L1_RATIO, "float", "The share of the penalty that is L1."),
    "eps": Parameter(
        real(strict=True), "float", "The last alpha of an automatic grid over its first."
    ),
    "alphas": Parameter(
        either(integer(), ARRAY),
        "int or array-like",
        "The size of an automatic grid (100), or the alphas to use.",
    ),
    "n_alphas": Parameter(
        ANYTHING, "int", "Deprecated in scikit-learn. Pass the number as `alphas`."
    ),
    "fit_intercept": Parameter(BOOLEAN, "bool", "Whether to fit an unpenalised intercept."),
    "precompute": Parameter(
        either(BOOLEAN, one_of("auto"), ARRAY),
        "bool, 'auto' or array-like of shape (n_features, n_features)",
        "X.T @ X of the centred, weighted X, if you have it. Otherwise it is computed where it "
        "pays, whatever this says. The CV classes always compute their own.",
    ),
    "Xy": Parameter(ANYTHING, "array-like", "Not used: it comes free with the first pass over X."),
    "max_iter": Parameter(integer(), "int", "The most sweeps for one alpha."),
    "copy_X": Parameter(BOOLEAN, "bool", "Not used: X is never changed."),
    "tol": Parameter(
        real(),
        "float",
        "A fit ends once its duality gap is under `tol` times the mean square of the centred y, "
        "and no coefficient would move by more than `tol` times the largest, with columns scaled "
        "to norm one. Where that is cheap, the fit is then made exact.",
    ),
    "warm_start": Parameter(BOOLEAN, "bool", "Whether to start from the present `coef_`."),
    "coef_init": Parameter(ANYTHING, "array-like", "The coefficients to start from."),
    "positive": Parameter(BOOLEAN, "bool", "Whether to keep the coefficients at zero or above."),
    "random_state": Parameter(
        RANDOM_STATE, "int, RandomState or None", "The seed for `selection='random'`."
    ),
    "selection": Parameter(
        one_of("cyclic", "random"),
        "{'cyclic', 'random'}",
        "The order in which sweeps visit the features.",
    ),
    "cv": Parameter(
        SPLITTER,
        "int, splitter or iterable of (train, test)",
        "None means 5 unshuffled folds, which are stratified for classes.",
    ),
    "verbose": Parameter(
        either(BOOLEAN, integer(0)), "bool or int", "Whether to show a progress bar."
    ),
    "n_jobs": Parameter(
        N_JOBS, "int", "The number of threads. None means as many as BLAS may use."
    ),
    "return_n_iter": Parameter(ANYTHING, "bool", "Whether to return the numbers of sweeps too."),
    "check_input": Parameter(
        ANYTHING, "bool", "If False, a wrong Gram matrix is ignored and is not an error."
    ),
    "params": Parameter(
        ANYTHING,
        "keyword arguments",
        "`tol`, `max_iter`, `selection`, `random_state` and `sample_weight`.",
    ),
    "penalty_factor": Parameter(
        either(NONE, ARRAY, BY_COLUMN, FUNCTION),
        "array-like of shape (n_features,), dict by column name, or callable",
        "Multiplies each feature's L1 and L2 terms. 0 leaves it unpenalised, and infinity "
        "excludes it. Columns that a dict leaves out get 1. A function of X and y gives the "
        "factors, and is called again on the training rows of each fold.",
    ),
    "categorical_features": Parameter(
        either(NONE, one_of("from_dtype"), ARRAY),
        "'from_dtype', or array-like of names, positions or booleans",
        "The columns that become one dummy for each level. 'from_dtype' means a frame's "
        "categorical and string columns. `coef_names_` names the coefficients.",
    ),
    "store_predictions": Parameter(
        BOOLEAN,
        "bool",
        "Whether to keep `cv_predictions_`: what the folds predict for their test rows, at the "
        "chosen alpha.",
    ),
    "standardize": Parameter(
        BOOLEAN,
        "bool",
        "Whether to penalise as if each column had variance one. Coefficients are still "
        "reported in the original units.",
    ),
    "bounds": Parameter(
        either(NONE, PAIR),
        "(lower, upper)",
        "Limits on the coefficients, in the original units. Each is None, a number, an array or "
        "a dict by column name.",
    ),
    "alpha_rule": Parameter(
        one_of("min", "1se"),
        "{'min', '1se'}",
        "Whether to refit at the alpha with the best held-out error or score, or at the largest "
        "alpha within one standard error of that.",
    ),
    "store_path": Parameter(BOOLEAN, "bool", "Whether to keep `coef_path_` and `intercept_path_`."),
    "scoring": Parameter(
        SCORING,
        "str or callable",
        "A scikit-learn regression scorer, by which to choose. None means the deviance, which "
        "for the squared loss is the squared error.",
    ),
    "max_features": Parameter(
        either(NONE, integer(0)),
        "int",
        "The grid ends before the fit to all rows has more than this many penalised features.",
    ),
    "relax": Parameter(
        either(BOOLEAN, ARRAY),
        "bool or array-like",
        "Gammas to choose from; True means 0, 0.25, 0.5, 0.75 and 1. Coefficients are gamma "
        "times the penalised fit, plus 1 - gamma times the unpenalised fit on its support.",
    ),
    "alpha_per_target": Parameter(
        BOOLEAN,
        "bool",
        "Whether each column of a two-dimensional y gets its own search. Every fitted attribute "
        "then has the targets on a new first axis.",
    ),
    "groups": Parameter(
        either(NONE, integer(), ARRAY, A_DICT),
        "array-like, list of lists, dict or int",
        "A label for each column; lists of columns, by position or name; a dict from a group's "
        "name to its columns; or the size of consecutive blocks. Columns left out stand alone.",
    ),
    "group_weights": Parameter(
        either(NONE, ARRAY, A_DICT),
        "dict by group, or array-like",
        "In place of the root of each group's size. An array follows the sorted labels. 0 lifts a "
        "group's penalty, and infinity excludes it.",
    ),
    "criterion": Parameter(one_of("aic", "bic"), "{'bic', 'aic'}", "What chooses `alpha_`."),
    "noise_variance": Parameter(
        either(NONE, real(strict=True)),
        "float",
        "The variance of the noise, for the criterion. By default it is estimated from least "
        "squares, or on wide data from a lasso path.",
    ),
    "frequency_weights": Parameter(
        BOOLEAN,
        "bool",
        "Whether each sample weight is a number of repeats of its row, so that the criterion's n "
        "is their sum. Otherwise only their proportions matter, and n is sum(w)^2 / sum(w^2).",
    ),
    "class_weight": Parameter(
        either(NONE, one_of("balanced"), A_DICT),
        "dict by label, or 'balanced'",
        "Multiplies the sample weights. 'balanced' gives each class the same total.",
    ),
}

SINGLE_FIT: Table = COMMON | {
    "precompute": COMMON["precompute"]._replace(
        rule=either(BOOLEAN, ARRAY),
        type_name="bool or array-like of shape (n_features, n_features)",
    )
}

_SEARCHED: Table = {
    "l1_ratio": Parameter(
        either(L1_RATIO, ARRAY),
        "float or array-like",
        "The share of the penalty that is L1, or a list of shares to choose from.",
    ),
    "eps": Parameter(
        either(real(strict=True), one_of("auto")),
        "float or 'auto'",
        "The last alpha of an automatic grid over its first. With 'auto' the grid goes on until "
        "the held-out error has clearly risen, or nothing is left to gain.",
    ),
}
SEARCH: Table = COMMON | _SEARCHED

GROUPS: Table = COMMON | {
    "standardize": Parameter(
        either(BOOLEAN, one_of("auto")),
        "bool or 'auto'",
        f"{COMMON['standardize'].text} 'auto' does so for a frame with categories.",
    )
}
GROUP_SEARCH: Table = GROUPS | _SEARCHED

COUNTS: Table = COMMON | {
    "solver": Parameter(
        one_of(*GLM_SOLVERS), "str", "Any of scikit-learn's names. All run fastreg's solver."
    ),
    "max_iter": Parameter(integer(), "int", "The most Newton steps for one alpha."),
    "tol": Parameter(
        real(strict=True),
        "float",
        "A fit ends once its duality gap is under `tol` times the null model's mean deviance, and "
        "no optimality condition is off by more than `tol`, with columns and y scaled to norm "
        "one. Where that is cheap, the fit is then made exact.",
    ),
    "groups": COMMON["groups"]._replace(
        text=f"{COMMON['groups'].text} The norms of the groups then stand in the place of the L1 "
        "term, so that an l1_ratio of 1 is the pure group lasso."
    ),
}
COUNT_SEARCH: Table = COUNTS | _SEARCHED

TWEEDIE: Table = COUNTS | {
    "power": Parameter(
        FINITE,
        "float",
        "The variance is this power of the mean: 0 is normal, 1 Poisson, 2 Gamma and 3 inverse "
        "Gaussian. Between 1 and 2, y is positive or exactly zero.",
    ),
    "link": Parameter(
        one_of("auto", "identity", "log"),
        "{'auto', 'identity', 'log'}",
        "'auto' is the logarithm for a positive power, and otherwise the identity.",
    ),
}
TWEEDIE_SEARCH: Table = TWEEDIE | _SEARCHED

COX: Table = COUNTS | {
    "ties": Parameter(
        one_of("efron", "breslow"), "{'efron', 'breslow'}", "How events at one time are counted."
    ),
    "scoring": Parameter(
        either(NONE, one_of("concordance"), FUNCTION),
        "'concordance' or callable",
        "What to choose by. None means the cross-validated partial likelihood.",
    ),
}
COX_SEARCH: Table = COX | _SEARCHED

HUBER: Table = COMMON | {
    "epsilon": Parameter(
        real(1), "float", "Residuals over this many times the scale count as outliers."
    ),
    "max_iter": Parameter(integer(0), "int", "The most Newton or interior-point steps."),
    "tol": Parameter(
        real(),
        "float",
        "A fit ends with a step that moves the predictions by less than this share of the scale.",
    ),
}

QUANTILE: Table = COMMON | {
    "quantile": Parameter(OPEN_SHARE, "float", "The quantile to predict. 0.5 is the median."),
    "solver": Parameter(
        one_of("highs-ds", "highs-ipm", "highs", "interior-point", "revised simplex"),
        "str",
        "Any of scikit-learn's names. fastreg chooses the method itself.",
    ),
    "solver_options": Parameter(
        either(NONE, A_DICT), "dict", "Only 'maxiter' has an effect: it limits the steps."
    ),
}

LOGISTIC: Table = COUNTS | {
    "max_iter": COUNTS["max_iter"]._replace(rule=integer(0)),
    "tol": COUNTS["tol"]._replace(rule=real()),
    "l1_ratio": COMMON["l1_ratio"]._replace(rule=either(L1_RATIO, NONE)),
    "solver": Parameter(
        one_of(*LOGISTIC_SOLVERS),
        "str",
        "Any of scikit-learn's names. All run fastreg's solver, with any penalty. 'liblinear' "
        "also penalises the intercept.",
    ),
    "C": Parameter(
        either(POSITIVE, DEPRECATED),
        "float",
        "One over alpha, in its place. Deprecated in scikit-learn 1.10.",
    ),
    "penalty": Parameter(
        either(one_of("l1", "l2", "elasticnet", "deprecated"), NONE),
        "{'l1', 'l2', 'elasticnet'} or None",
        "Deprecated in scikit-learn. Use the L1 ratio.",
    ),
    "dual": Parameter(
        either(BOOLEAN, DEPRECATED),
        "bool",
        "Allowed with 'liblinear', and has no effect: the minimum is the same.",
    ),
    "intercept_scaling": Parameter(
        either(real(strict=True), DEPRECATED),
        "float",
        "With 'liblinear', the intercept is penalised as the coefficient of a column that has "
        "this value in every row. By default that is 1.",
    ),
    "random_state": COMMON["random_state"]._replace(text="Has no effect: no fit is random."),
    "n_jobs": COMMON["n_jobs"]._replace(text="Has no effect, and was removed from scikit-learn."),
}

LOGISTIC_SEARCH: Table = LOGISTIC | {
    "n_jobs": COMMON["n_jobs"],
    "penalty": LOGISTIC["penalty"]._replace(
        rule=one_of("l1", "l2", "elasticnet", "deprecated"), type_name="{'l1', 'l2', 'elasticnet'}"
    ),
    "alphas": Parameter(
        either(integer(), one_of("auto"), ARRAY),
        "int, array-like or 'auto'",
        "The alphas to try, or how many from 1e4 to 1e-4. 'auto' starts where the first feature "
        "enters, and falls by 20 steps a decade until the held-out deviance has clearly risen.",
    ),
    "Cs": Parameter(
        either(integer(), one_of("auto", "deprecated"), ARRAY),
        "int, array-like or 'auto'",
        "One over the alphas, in their place. Deprecated in scikit-learn 1.10.",
    ),
    "l1_ratios": Parameter(
        either(ARRAY, NONE, one_of("warn")),
        "array-like",
        "The L1 ratios to choose from. By default there is only 0.",
    ),
    "scoring": COMMON["scoring"]._replace(
        text="A scikit-learn scorer, by which to choose. None means accuracy."
    ),
    "refit": Parameter(BOOLEAN, "bool", "If False, the model is the mean of each fold's best."),
    "use_legacy_attributes": Parameter(
        either(BOOLEAN, DEPRECATED, one_of("warn")),
        "bool",
        "Whether to use scikit-learn's older layout of attributes. By default it is used if the "
        "installed scikit-learn is older than 1.10.",
    ),
}

RIDGE: Table = COMMON | {
    "alpha": Parameter(
        either(real(), ARRAY),
        "float or array-like of shape (n_targets,)",
        "The strength of the penalty.",
    ),
    "alphas": Parameter(
        either(real(), ARRAY, one_of("auto")),
        "float, array-like of shape (n_alphas,) or 'auto'",
        "The alphas to try. Zero is allowed only if `cv` is set. The first best one wins. 'auto' "
        "spans all that matter in the units of X, with five to a decade.",
    ),
    "max_iter": Parameter(either(integer(), NONE), "int", "The limit for iterative solvers."),
    "tol": Parameter(
        real(), "float", "The accuracy of iterative solvers. It plays no part in the rank."
    ),
    "solver": Parameter(
        one_of(*RIDGE_SOLVERS),
        "{'auto', 'cholesky', 'svd', 'sparse_cg', 'lsqr', 'sag', 'saga', 'lbfgs'}",
        "'auto' is exact unless X is large and sparse. The last four are run by scikit-learn.",
    ),
    "random_state": COMMON["random_state"]._replace(text="The seed for 'sag' and 'saga'."),
    "scoring": COMMON["scoring"]._replace(
        text="By default, the negative mean squared error for leave-one-out and R² for folds."
    ),
    "cv": COMMON["cv"]._replace(text="None means leave-one-out."),
    "gcv_mode": Parameter(
        either(NONE, one_of("auto", "svd", "eigen")),
        "{'auto', 'svd', 'eigen'}",
        "Has no effect: the decomposition follows from the shape and conditioning of X.",
    ),
    "store_cv_results": Parameter(
        BOOLEAN, "bool", "Whether to keep `cv_results_`. This needs leave-one-out."
    ),
    "alpha_per_target": Parameter(
        BOOLEAN, "bool", "Whether to choose an alpha for each target. This needs leave-one-out."
    ),
}

LEAST_SQUARES: Table = RIDGE | {
    "penalty_factor": COMMON["penalty_factor"]._replace(
        text="Infinity excludes a column. Other values only weigh the norm that chooses among "
        "equally good fits."
    )
}

GRADIENT_DESCENT: Table = COMMON | {
    "learning_rate": Parameter(
        either(one_of("auto"), real(strict=True)),
        "'auto' or float",
        "'auto' descends on standardised columns, with a step that is safe for their curvature. "
        "A number multiplies the plain gradient, starting from zero; divergence is a ValueError.",
    ),
    "max_iter": Parameter(integer(), "int", "The most steps."),
    "tol": Parameter(
        real(), "float", "Stop when no standardised gradient exceeds this share of the spread of y."
    ),
}

RIDGE_CLASSIFIER: Table = RIDGE | {
    "class_weight": LOGISTIC["class_weight"]._replace(
        text="Multiplies the sample weights. 'balanced' divides by each class's number of rows."
    ),
    "scoring": COMMON["scoring"]._replace(
        text="By default, the negative mean squared error for leave-one-out, and else accuracy."
    ),
}

RIDGE_FUNCTION: Table = RIDGE | {
    "X": Parameter(ANYTHING, "{array-like, sparse matrix}", "The features."),
    "y": Parameter(ANYTHING, "array-like of shape (n_samples[, n_targets])", "The targets."),
    "sample_weight": Parameter(ANYTHING, "float or array-like", "The weights of the rows."),
    "verbose": Parameter(ANYTHING, "int", "It has no effect."),
    "return_n_iter": Parameter(ANYTHING, "bool", "Whether to return the iterations too."),
    "return_intercept": Parameter(ANYTHING, "bool", "Whether to fit and return an intercept."),
    "check_input": Parameter(ANYTHING, "bool", "Arrays are always checked, at almost no cost."),
}

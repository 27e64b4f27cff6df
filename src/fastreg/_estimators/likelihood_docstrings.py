"""The docstring sections of the logistic and Poisson classes."""

from fastreg._estimators import docstrings
from fastreg._estimators.docstrings import Documented, filled

PARAMETERS = docstrings.PARAMETERS | {
    "C": ("float", "One over alpha, in its place. Deprecated in scikit-learn 1.10."),
    "Cs": ("int, array-like or 'auto'", "One over the alphas, in their place. Also deprecated."),
    "l1_ratios": ("array-like", "The L1 ratios to choose from. By default there is only 0."),
    "penalty": (
        "{'l1', 'l2', 'elasticnet'} or None",
        "Deprecated in scikit-learn. Use the L1 ratio.",
    ),
    "dual": ("bool", "Allowed with 'liblinear', and has no effect: the minimum is the same."),
    "intercept_scaling": (
        "float",
        "With 'liblinear', the intercept is penalised as the coefficient of a column that has "
        "this value in every row. By default that is 1.",
    ),
    "random_state": ("int, RandomState or None", "Has no effect: no fit is random."),
    "class_weight": (
        "dict by label, or 'balanced'",
        "Multiplies the sample weights. 'balanced' gives each class the same total.",
    ),
    "solver": (
        "str",
        "Any of scikit-learn's names. All run fastreg's solver, with any penalty. In logistic "
        "regression, 'liblinear' also penalises the intercept.",
    ),
    "max_iter": ("int", "The most Newton steps for one penalty."),
    "tol": (
        "float",
        "A fit ends once its duality gap is under `tol` times the null model's mean deviance, and "
        "no optimality condition is off by more than `tol`, with columns and y scaled to norm "
        "one. Where that is cheap, the fit is then made exact.",
    ),
    "cv": (
        "int, splitter or iterable of (train, test)",
        "None means 5 unshuffled folds, which are stratified for classes.",
    ),
    "scoring": (
        "str or callable",
        "A scikit-learn scorer, by which to choose. None means accuracy for classes, and the "
        "deviance for counts.",
    ),
    "n_jobs": ("int", "The number of threads of a search. None means as many as BLAS may use."),
    "refit": ("bool", "If False, the model is the mean of each fold's best."),
    "use_legacy_attributes": (
        "bool",
        "Whether to use scikit-learn's older layout of attributes. By default it is used if the "
        "installed scikit-learn is older than 1.10.",
    ),
    "alpha_rule": (
        "{'min', '1se'}",
        "Whether to refit at the penalty with the best held-out score, or at the strongest within "
        "one standard error of that.",
    ),
}

LOGISTIC_PARAMETERS = PARAMETERS | {
    "alphas": (
        "int, array-like or 'auto'",
        "The alphas to try, or how many from 1e4 to 1e-4. 'auto' starts where the first feature "
        "enters, and falls by 20 steps a decade until the held-out deviance has clearly risen.",
    )
}

SHARED = """\
dual_gap_ : float
    A bound on how far the mean loss with its penalty is above its minimum. It is an estimate if
    some features have no penalty.
nonzero_coef_ : dict
    The non-zero coefficients, by feature name.
standardized_coef_ : ndarray shaped as `coef_`
    Times the standard deviation of each column.
n_features_in_ : int
feature_names_in_ : ndarray of shape (n_features,)
    Set if X has string column names."""

POISSON = f"""\
Attributes
----------
coef_ : ndarray of shape (n_features,)
intercept_ : float
n_iter_ : int
    The number of Newton steps.
{SHARED}"""

POISSON_SEARCH = f"""\
{POISSON}
alpha_, alpha_min_, alpha_1se_, l1_ratio_ : float
    As for `ElasticNetCV`.
alphas_ : ndarray of shape (n_alphas,), or (n_l1_ratios, n_alphas) for automatic grids
deviance_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds), less axes of length one
    The held-out mean deviances.
score_path_, n_nonzero_path_ : ndarray shaped as `deviance_path_`
    The scores, with `scoring`, and the number of features in each of those fits.
coef_path_, intercept_path_, dual_gap_path_ : ndarray
    With `store_path`: the fits to all the data, with the alphas on the last axis."""

CLASSES = f"""\
Attributes
----------
classes_ : ndarray of shape (n_classes,)
coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
intercept_ : ndarray with an entry for each row of `coef_`
solver_ : str
    `solver`, or for 'auto' the name that scikit-learn would choose.
{SHARED}"""

LOGISTIC = f"""\
{CLASSES}
n_iter_ : ndarray of shape (1,)
    The number of Newton steps."""

LOGISTIC_SEARCH = f"""\
{CLASSES}
alpha_, C_, l1_ratio_ : float
    Those of the model. In the older layout, arrays with an entry for each row of `coef_`.
alpha_min_, alpha_1se_, C_min_, C_1se_ : float
    The choices of the two rules.
alphas_, Cs_, l1_ratios_ : ndarray
    Those that were tried.
scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas)
    In the older layout the last two axes change places, and `scores_` is a dict by class.
coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas, n_rows, n_features + 1)
    The fits on the folds, with the rows of `coef_` and any intercept last. A dict by class in the
    older layout. Not set for lazy input.
coef_path_, intercept_path_, dual_gap_path_ : ndarray
    With `store_path`: the fits to all the data, with `alphas_` on the last axis."""


def document_poisson(item: Documented) -> Documented:
    return filled(
        item, PARAMETERS, poisson_attributes=POISSON, poisson_search_attributes=POISSON_SEARCH
    )


def document_logistic(item: Documented) -> Documented:
    return filled(
        item,
        LOGISTIC_PARAMETERS,
        logistic_attributes=LOGISTIC,
        logistic_search_attributes=LOGISTIC_SEARCH,
    )

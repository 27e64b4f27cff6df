"""The sections of the docstrings that list fitted attributes, each written once."""

FIT_ATTRIBUTES = """\
Attributes
----------
coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
intercept_ : float or ndarray of shape (n_targets,)
dual_gap_ : float, or ndarray of shape (n_targets,) for targets fitted on their own
    A bound on how far the objective is above its minimum.
n_iter_ : int, or list of int for targets fitted on their own
    The number of sweeps.
nonzero_coef_ : dict
    The non-zero coefficients, by feature name.
standardized_coef_ : ndarray shaped as `coef_`
    `coef_` times the standard deviation of each column.
coef_names_ : ndarray of str
    The name of each column of `coef_`, with one for each level of a category.
n_features_in_ : int
feature_names_in_ : ndarray of shape (n_features,)
    Set if X has string column names."""

SEARCH_ATTRIBUTES = f"""\
{FIT_ATTRIBUTES}
alpha_ : float
    The alpha of the refit: `alpha_min_` or `alpha_1se_`, as `alpha_rule` says.
alpha_min_, alpha_1se_ : float
l1_ratio_ : float
    On the elastic-net classes.
alphas_ : ndarray of shape (n_alphas,), or (n_l1_ratios, n_alphas) for automatic grids
mse_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds), less axes of length one
    The held-out errors.
score_path_ : ndarray shaped as `mse_path_`
    With `scoring`.
gamma_ : float
    With `relax`. The paths are those of this gamma.
n_nonzero_path_ : ndarray shaped as `mse_path_`
    The number of features in each of those fits.
cv_predictions_ : ndarray with a row for each sample
    With `store_predictions`. It is the mean linear predictor of the folds that hold a row out,
    through the link, and NaN if none does or it has no weight.
coef_path_ : ndarray of shape ([n_targets,] n_features, n_alphas)
    With `store_path`: the fits to all the data, for the chosen `l1_ratio`.
intercept_path_ : ndarray of shape ([n_targets,] n_alphas)
    With `store_path`.
dual_gap_path_ : ndarray of shape (n_alphas,)
    With `store_path`."""

PATH_ATTRIBUTES = f"""\
{FIT_ATTRIBUTES}
alpha_ : float
    The alpha with the least criterion, which gives `coef_`.
alphas_ : ndarray of shape (n_alphas,)
coef_path_ : ndarray of shape (n_features, n_alphas)
intercept_path_, dual_gap_path_, criterion_ : ndarray of shape (n_alphas,)
degrees_of_freedom_ : ndarray of shape (n_alphas,)
    Not counting the intercept.
noise_variance_ : float"""

GROUP_ATTRIBUTES = """\
selected_groups_ : list
    The names or labels of the groups with a non-zero coefficient.
encoder_ : ColumnTransformer or None
    For a frame with categories, built each time that it is read. The coefficients are those of
    its output."""

PATH_RETURNS = """\
Returns
-------
alphas : ndarray of shape (n_alphas,)
    In decreasing order.
coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
dual_gaps : ndarray of shape (n_alphas,)
n_iters : list of int
    Only with `return_n_iter`."""

NEWTON_FIT = """\
dual_gap_ : float
    A bound on how far the mean loss with its penalty is above its minimum. It is an estimate if
    some features have no penalty.
selected_groups_ : list
    With `groups`: the names or labels of those with a non-zero coefficient.
nonzero_coef_ : dict
    The non-zero coefficients, by feature name.
standardized_coef_ : ndarray shaped as `coef_`
    `coef_` times the standard deviation of each column.
coef_names_ : ndarray of str
    The name of each column of `coef_`, with one for each level of a category.
n_features_in_ : int
feature_names_in_ : ndarray of shape (n_features,)
    Set if X has string column names."""

GLM = f"""\
Attributes
----------
coef_ : ndarray of shape (n_features,)
intercept_ : float
n_iter_ : int
    The number of Newton steps.
{NEWTON_FIT}"""

GLM_SEARCH = f"""\
{GLM}
alpha_, alpha_min_, alpha_1se_, l1_ratio_ : float
    As for `ElasticNetCV`.
alphas_ : ndarray of shape (n_alphas,), or (n_l1_ratios, n_alphas) for automatic grids
deviance_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds), less axes of length one
    The held-out mean deviances.
score_path_, n_nonzero_path_ : ndarray shaped as `deviance_path_`
    The scores, with `scoring`, and the number of features in each of those fits.
gamma_ : float
    With `relax`.
cv_predictions_ : ndarray with a row for each sample
    With `store_predictions`. It is the mean linear predictor of the folds that hold a row out,
    through the link, and NaN if none does.
coef_path_, intercept_path_, dual_gap_path_ : ndarray
    With `store_path`: the fits to all the data, with the alphas on the last axis."""

LIKELIHOOD_PATH = f"""\
Attributes
----------
coef_, intercept_
    The fit at `alpha_`, shaped as in the plain estimator.
alpha_ : float
    The alpha with the least criterion.
alphas_, criterion_, deviance_path_, degrees_of_freedom_ : ndarray of shape (n_alphas,)
    The deviances are means. The degrees of freedom count each feature by how little an L2 term
    shrinks it, and leave out the intercept.
coef_path_, intercept_path_, dual_gap_path_ : ndarray
    The fits, with the alphas on the last axis.
n_iter_ : int
    The Newton steps of the whole path.
{NEWTON_FIT}"""

CLASSES = f"""\
Attributes
----------
classes_ : ndarray of shape (n_classes,)
coef_ : ndarray of shape (n_classes, n_features), or (1, n_features) for two classes
intercept_ : ndarray with an entry for each row of `coef_`
solver_ : str
    `solver`, or for 'auto' the name that scikit-learn would choose.
{NEWTON_FIT}"""

LOGISTIC = f"""\
{CLASSES}
n_iter_ : ndarray of shape (1,)
    The number of Newton steps."""

LOGISTIC_SEARCH = f"""\
{CLASSES}
alpha_, C_, l1_ratio_ : float
    The values of the refit. In the legacy layout, arrays with an entry for each row of `coef_`.
alpha_min_, alpha_1se_, C_min_, C_1se_ : float
    The choices of the two rules.
alphas_, Cs_, l1_ratios_ : ndarray
    The values that were tried.
scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas)
    In the legacy layout the last two axes change places, and `scores_` is a dict by class.
coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas, n_outputs, n_features + 1)
    The coefficients on each fold, with any intercept as the last feature. A dict by class in the
    legacy layout. Not set for lazy input.
gamma_ : float
    With `relax`.
cv_predictions_ : ndarray with a row for each sample
    With `store_predictions`. It is the mean linear predictor of the folds that hold a row out,
    through the link, and NaN if none does.
coef_path_, intercept_path_, dual_gap_path_ : ndarray
    With `store_path`: the fits to all the data, with `alphas_` on the last axis."""

# A docstring names a section in braces.
SECTIONS = {
    "fit_attributes": FIT_ATTRIBUTES,
    "search_attributes": SEARCH_ATTRIBUTES,
    "path_attributes": PATH_ATTRIBUTES,
    "group_attributes": GROUP_ATTRIBUTES,
    "path_returns": PATH_RETURNS,
    "glm_attributes": GLM,
    "glm_search_attributes": GLM_SEARCH,
    "likelihood_path_attributes": LIKELIHOOD_PATH,
    "logistic_attributes": LOGISTIC,
    "logistic_search_attributes": LOGISTIC_SEARCH,
}

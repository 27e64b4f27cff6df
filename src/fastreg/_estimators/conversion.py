"""`to_sklearn`: fitted models that no longer need fastreg."""

from copy import deepcopy

from sklearn import linear_model, preprocessing
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.utils.validation import check_is_fitted

from fastreg._estimators.base import LinearPredictor, public
from fastreg._estimators.classifier import Classifier, penalty_name
from fastreg._estimators.logistic_cv import LogisticRegressionCV
from fastreg._estimators.parameters import NEWTON_SOLVERS
from fastreg._estimators.path_models import CriterionPath
from fastreg._estimators.poisson import CountModel
from fastreg._estimators.polynomial_features import PolynomialFeatures
from fastreg._estimators.sklearn_version import NEEDS_PENALTY


@public
def to_sklearn(model: BaseEstimator) -> BaseEstimator:
    """Copy a fitted model, with scikit-learn's own classes in place of fastreg's.

    The copy makes the same predictions. It suits tools that ask for the exact class, such as
    skl2onnx and skops, and machines that do not have fastreg.

    Parameters
    ----------
    model : estimator
        One of fastreg's, or any that holds some: a pipeline, a search or an ensemble.

    Returns
    -------
    estimator
        It has the fitted attributes, but none of the options that scikit-learn lacks. So a refit
        of the copy ignores `standardize`, `penalty_factor` and the like. A path class or
        `PoissonRegressorCV` becomes the plain estimator at its alpha, and any other that
        scikit-learn lacks a `LinearRegression`, behind its encoder if it has one.

    Examples
    --------
    >>> from fastreg import Lasso, to_sklearn
    >>> plain = to_sklearn(Lasso(alpha=0.5).fit([[0], [2]], [0, 4]))
    >>> type(plain).__module__.partition(".")[0], plain.predict([[1]]).tolist()
    ('sklearn', [2.0])
    """
    check_is_fitted(model)
    copies: dict[int, object] = {}
    result = deepcopy(model, copies)  # which finds every estimator, however it is held
    for part in copies.values():
        if isinstance(part, LinearPredictor):
            _convert_in_place(part)
        elif type(part) is PolynomialFeatures:
            part.__class__ = preprocessing.PolynomialFeatures
    return result


def _convert_in_place(model: LinearPredictor) -> None:
    ours = type(model)
    if ours.__module__ != "fastreg":
        raise TypeError(
            f"{ours.__name__} is a subclass of one of fastreg's estimators, and may predict in its "
            "own way. to_sklearn converts only fastreg's own classes."
        )
    if isinstance(model, CriterionPath):
        chosen = model.at("min")
        model.__dict__, ours = chosen.__dict__, type(chosen)
        model.__class__ = ours
    plain = getattr(linear_model, ours.__name__, linear_model.LinearRegression)()
    if isinstance(model, CountModel):  # scikit-learn's class learns its link only in a fit
        plain = linear_model.PoissonRegressor().fit([[0.0]], [1.0])
        plain.alpha = getattr(model, "alpha_", plain.alpha)
    parameters = model.get_params(deep=False)
    shared = parameters.keys() & plain.get_params(deep=False)
    state = {name: value for name, value in vars(model).items() if name not in parameters}
    state = {name: value for name, value in state.items() if not name.startswith("_")}
    encoder = state.pop("encoder_", None)
    plain.__dict__ |= state | {name: parameters[name] for name in shared}
    if isinstance(model, Classifier):
        _keep_refittable(model, plain)
    elif getattr(plain, "solver", None) in NEWTON_SOLVERS:
        plain.solver = "newton-cholesky"
    if encoder is not None:
        plain.n_features_in_ = len(plain.coef_)
        vars(plain).pop("feature_names_in_", None)
        plain = make_pipeline(encoder, plain)
    model.__dict__, model.__class__ = plain.__dict__, type(plain)


def _keep_refittable(model: Classifier, plain: BaseEstimator) -> None:
    """Give the copy a solver that scikit-learn has for this penalty, and Cs that it knows."""
    is_search = isinstance(model, LogisticRegressionCV)
    ratios = model._l1_ratios() if is_search else plain.l1_ratio or 0
    name = penalty_name(model.penalty, ratios)
    if plain.solver != "liblinear" and name in ("l1", "elasticnet"):
        plain.solver = "saga"
    elif plain.solver in NEWTON_SOLVERS:
        plain.solver = "newton-cholesky"
    if NEEDS_PENALTY:
        plain.penalty = name
        if name != "elasticnet":
            setattr(plain, "l1_ratios" if is_search else "l1_ratio", None)
        if is_search and plain.scoring == "warn":
            plain.scoring = None
    if is_search and isinstance(plain.Cs, str):
        plain.Cs = plain.Cs_

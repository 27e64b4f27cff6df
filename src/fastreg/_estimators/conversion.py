"""`to_sklearn`: fitted models that no longer need fastreg."""

from copy import copy, deepcopy

import numpy as np
from sklearn import linear_model, preprocessing
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from fastreg._estimators.base import LinearModel
from fastreg._estimators.declaration import public
from fastreg._estimators.equivalents import family_parameters, logistic_parameters
from fastreg._estimators.families import FamilyMixin
from fastreg._estimators.logistic import LogisticRegression
from fastreg._estimators.path_models import CriterionPath
from fastreg._estimators.polynomial_features import PolynomialFeatures
from fastreg._estimators.ridge_classifier import SignClassifier
from fastreg._estimators.sklearn_version import reveal_stored_attributes

LINK = {"power", "link"}  # These parameters decide the link of a Tweedie model.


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
        of the copy ignores `standardize`, `penalty_factor` and the like. A path class, or a
        Poisson or Tweedie search, becomes the plain estimator at its alpha, and any other that
        scikit-learn lacks a `LinearRegression`. A model with categories gets its encoder before it.
        One that was fitted with an offset is refused.
        `PolynomialFeatures` that were fitted to float32 get a step before them that casts X to
        float64, in which ours compute.

    Examples
    --------
    >>> from fastreg import Lasso, to_sklearn
    >>> plain = to_sklearn(Lasso(alpha=0.5).fit([[0], [2]], [0, 4]))
    >>> type(plain).__module__.partition(".")[0], plain.predict([[1]]).tolist()
    ('sklearn', [2.0])
    """
    check_is_fitted(model)
    copies: dict[int, object] = {}
    result = deepcopy(model, copies)  # A deep copy finds every estimator, however it is held.
    for part in list(copies.values()):
        if isinstance(part, np.ma.MaskedArray) and part.dtype == object:  # as in `cv_results_`
            part.data[...] = deepcopy(part.data, copies)  # its own copy shares the elements
    parts = list(copies.values())
    pipelines = [part for part in parts if isinstance(part, Pipeline)]
    for part in parts:
        if isinstance(part, LinearModel):
            _convert_model(part)
        elif type(part) is PolynomialFeatures:
            _convert_terms(part, pipelines)
    return result


def _convert_model(model: LinearModel) -> None:
    """Convert in place, so that whatever holds the model holds the new one. It may be unfitted."""
    if type(model).__module__ != "fastreg":
        raise TypeError(
            f"{type(model).__name__} is a subclass of one of fastreg's estimators, and may predict "
            "in its own way. to_sklearn converts only fastreg's own classes."
        )
    if hasattr(model, "_has_offset"):
        raise ValueError(
            f"This {type(model).__name__} was fitted with an offset, which no model of "
            "scikit-learn can take. Use its coef_ and intercept_ directly."
        )
    if isinstance(model, CriterionPath):
        _become(
            model,
            model.at("min")
            if hasattr(model, "coef_")
            else model._plain(1.0, getattr(model, "l1_ratio", 1.0)),
        )
    parameters = model.get_params(deep=False)
    fitted = {
        name: value
        for name, value in vars(model).items()
        if name not in parameters and not name.startswith("_") and name != "encoder_"
    }
    plain = getattr(linear_model, type(model).__name__, linear_model.LinearRegression)()
    if isinstance(model, FamilyMixin):
        parameters |= family_parameters(model)
        plain = getattr(linear_model, type(model).__name__.removesuffix("CV"))()
        if fitted:  # scikit-learn's class learns its link only in a fit
            plain.set_params(**{name: parameters[name] for name in parameters.keys() & LINK})
            plain.fit([[0.0]], [1.0])
    elif isinstance(model, LogisticRegression):
        parameters |= logistic_parameters(model)
    elif isinstance(model, SignClassifier) and fitted:  # Its labels are learnt only in a fit.
        classes = model.classes_.repeat(2)
        labels = classes[:, None] == model.classes_ if model._is_multilabel else classes
        plain.fit(np.arange(len(classes))[:, None], labels * 1 if labels.ndim == 2 else labels)
    shared = parameters.keys() & plain.get_params(deep=False)
    vars(plain).update(fitted | {name: parameters[name] for name in shared})
    reveal_stored_attributes(plain)
    encoder = getattr(model, "encoder_", None)
    if encoder is not None:
        plain.n_features_in_ = plain.coef_.shape[-1]
        vars(plain).pop("feature_names_in_", None)
        plain = make_pipeline(encoder, plain)
    _become(model, plain)


def _convert_terms(terms: PolynomialFeatures, pipelines: list[Pipeline]) -> None:
    """scikit-learn's class computes in the type of X, so float32 gets a cast before it."""
    needs_cast = not terms._was_fitted_to_float64
    terms.__dict__.pop("_was_fitted_to_float64", None)
    terms.__class__ = preprocessing.PolynomialFeatures
    if not needs_cast:
        return
    cast = preprocessing.FunctionTransformer(
        check_array,
        kw_args={"dtype": "float64", "accept_sparse": ("csr", "csc")},
        validate=True,
        accept_sparse=True,
        feature_names_out="one-to-one",
    )
    cast.n_features_in_ = terms.n_features_in_
    if hasattr(terms, "feature_names_in_"):  # the cast sees the frame, and hands on an array
        cast.feature_names_in_ = terms.__dict__.pop("feature_names_in_")
    for pipeline in pipelines:
        for place, (name, step) in enumerate(pipeline.steps):
            if step is terms:  # the other steps keep their names, which a search's grid uses
                before = pipeline.steps[:place]
                after = pipeline.steps[place:]
                pipeline.steps = [*before, (f"float64_for_{name}", cast), *after]
                return
    _become(terms, make_pipeline(cast, copy(terms)))


def _become(model: BaseEstimator, other: BaseEstimator) -> None:
    model.__dict__ = other.__dict__
    model.__class__ = type(other)

"""`to_sklearn`: fitted models that no longer need fastreg."""

from copy import deepcopy
from typing import TypeAlias

import numpy as np
from sklearn import linear_model, preprocessing
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from fastreg._estimators.base import LinearModel
from fastreg._estimators.declaration import public
from fastreg._estimators.equivalents import equivalent_parameters
from fastreg._estimators.families import FamilyMixin
from fastreg._estimators.path_models import CriterionPath
from fastreg._estimators.polynomial_features import PolynomialFeatures
from fastreg._estimators.ridge_classifier import SignClassifier
from fastreg._estimators.sklearn_version import reveal_stored_attributes

# `deepcopy` records here the copy of each object, by the object's id.
Memo: TypeAlias = dict[int, object]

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
    # A deep copy finds every estimator, however it is held. A second one puts the replacements in
    # their places, since it takes whatever its memo has for an object as that object's copy.
    found: Memo = {}
    draft = deepcopy(model, found)
    _copy_masked_elements(list(found.values()), found)
    parts = list(found.values())
    pipelines = [part for part in parts if isinstance(part, Pipeline)]
    replacements: dict[int, BaseEstimator] = {}
    for part in parts:
        if isinstance(part, LinearModel):
            replacements[id(part)] = _plain_model(part)
        elif type(part) is PolynomialFeatures:
            replacements[id(part)] = _plain_terms(part, pipelines)
    memo: Memo = dict(replacements)
    for replacement in replacements.values():  # A replacement may itself hold some of our models.
        vars(replacement).update(deepcopy(vars(replacement), memo))
    _copy_masked_elements(parts, memo)
    return deepcopy(draft, memo)


def _copy_masked_elements(parts: list[object], memo: Memo) -> None:
    """Copy the elements of masked arrays, such as those of `cv_results_`, in place.

    NumPy's own deep copy of such an array does not use the memo for its elements.
    """
    for part in parts:
        if isinstance(part, np.ma.MaskedArray) and part.dtype == object:
            part.data[...] = deepcopy(part.data, memo)
            memo[id(part)] = part


def _plain_model(model: LinearModel) -> BaseEstimator:
    """Return scikit-learn's counterpart of this model, which may be unfitted."""
    _require_convertible(model)
    if isinstance(model, CriterionPath):
        model = _at_chosen_alpha(model)
    parameters = model.get_params(deep=False)
    fitted = {
        name: value
        for name, value in vars(model).items()
        if name not in parameters and not name.startswith("_")
    }
    parameters |= equivalent_parameters(model)
    plain = _counterpart(model)
    shared = parameters.keys() & plain.get_params(deep=False)
    if fitted:
        _learn_private_state(plain, model)
    vars(plain).update(fitted | {name: parameters[name] for name in shared})
    reveal_stored_attributes(plain)
    encoder = getattr(model, "encoder_", None)
    if encoder is None:
        return plain
    plain.n_features_in_ = plain.coef_.shape[-1]
    vars(plain).pop("feature_names_in_", None)
    return make_pipeline(encoder, plain)


def _require_convertible(model: LinearModel) -> None:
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


def _at_chosen_alpha(path: CriterionPath) -> LinearModel:
    if hasattr(path, "coef_"):
        return path.at("min")
    return path._plain(1.0, getattr(path, "l1_ratio", 1.0))


def _counterpart(model: LinearModel) -> BaseEstimator:
    """Return a new instance of the class of scikit-learn that predicts as this model does."""
    name = type(model).__name__
    if isinstance(model, FamilyMixin):
        name = name.removesuffix("CV")
    return getattr(linear_model, name, linear_model.LinearRegression)()


def _learn_private_state(plain: BaseEstimator, model: LinearModel) -> None:
    """Fit a few made-up rows, where scikit-learn learns its link or its labels only in a fit."""
    if isinstance(model, FamilyMixin):
        link = {name: getattr(model, name) for name in LINK if hasattr(model, name)}
        plain.set_params(**link).fit([[0.0]], [1.0])
    elif isinstance(model, SignClassifier):
        y = model.classes_.repeat(2)
        if model._is_multilabel:
            y = (y[:, None] == model.classes_).astype(int)
        plain.fit(np.arange(len(y))[:, None], y)


def _plain_terms(terms: PolynomialFeatures, pipelines: list[Pipeline]) -> BaseEstimator:
    """Return scikit-learn's class. It computes in the type of X, so float32 gets a cast before it.

    If the terms are a step of one of these pipelines, the cast becomes a step of that.
    """
    plain = preprocessing.PolynomialFeatures()
    vars(plain).update(vars(terms))
    vars(plain).pop("_was_fitted_to_float64", None)
    if terms._was_fitted_to_float64:
        return plain
    cast = preprocessing.FunctionTransformer(
        check_array,
        kw_args={"dtype": "float64", "accept_sparse": ("csr", "csc")},
        validate=True,
        accept_sparse=True,
        feature_names_out="one-to-one",
    )
    cast.n_features_in_ = plain.n_features_in_
    if hasattr(plain, "feature_names_in_"):  # The cast sees the frame, and hands on an array.
        cast.feature_names_in_ = vars(plain).pop("feature_names_in_")
    for pipeline in pipelines:
        for place, (name, step) in enumerate(pipeline.steps):
            if step is terms:  # The other steps keep their names, which a search's grid uses.
                before = pipeline.steps[:place]
                after = pipeline.steps[place:]
                pipeline.steps = [*before, (f"float64_for_{name}", cast), *after]
                return plain
    return make_pipeline(cast, plain)

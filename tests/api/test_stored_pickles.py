"""What earlier releases pickled still opens whole. Add a file per format; never change one."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from sklearn.base import BaseEstimator, clone

import fastreg

# Each holds X, Y, estimators fitted to them with their predictions, and the Moments of two halves.
# Classifiers and models of counts have their own outcomes.
# NumPy 1.26 wrote them, because its arrays load in every later version and not the reverse.
FOLDER = Path(__file__).parent / "stored"
STORED = sorted(FOLDER.glob("*.pickle"))

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.fixture(params=STORED, ids=lambda path: path.stem)
def stored(request):
    return pickle.loads(request.param.read_bytes())


class RawState:
    """Stands in for an estimator, and so holds what was stored without any migration."""


class RawUnpickler(pickle.Unpickler):
    def find_class(self, module, name):
        found = super().find_class(module, name)
        is_estimator = isinstance(found, type) and issubclass(found, BaseEstimator)
        return RawState if module == "fastreg" and is_estimator else found


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_estimators_show_every_stored_value(path):
    models = pickle.loads(path.read_bytes())["models"]
    states = RawUnpickler(io.BytesIO(path.read_bytes())).load()["models"]
    for (model, _), (state, _) in zip(models, states, strict=True):
        parameters, cloned = model.get_params(), clone(model).get_params()
        for name, value in vars(state).items():
            if name.startswith("_"):
                continue
            assert_equal(getattr(model, name), value, err_msg=f"{name} of {model}")
            if name in parameters:
                assert_equal(parameters[name], value)
                assert_equal(cloned[name], value)


def test_estimators_can_be_printed_and_stored_again(stored):
    for model, predictions in stored["models"]:
        assert repr(model).startswith(type(model).__name__)
        assert type(model).__name__ in model._repr_html_()
        assert "coef_" in dir(model)
        assert_allclose(pickle.loads(pickle.dumps(model)).predict(stored["X"]), predictions)


def test_logistic_searches_gain_their_alphas(stored):
    for model, _ in stored["models"]:
        if isinstance(model, fastreg.LogisticRegressionCV):
            assert_allclose(model.alphas_ * model.Cs_, 1)
            assert_allclose(model.alpha_ * model.C_, 1)
            assert model.solver_ == model.solver
            if model.store_path:
                assert_allclose(model.at(alpha=np.ravel(model.alpha_)[0]).coef_, model.coef_)


def test_classifiers_give_the_stored_probabilities():
    stored = pickle.loads((FOLDER / "0.2.0-liblinear-and-defaults.pickle").read_bytes())
    for (model, _), probabilities in zip(stored["models"], stored["probabilities"], strict=True):
        assert_allclose(model.predict_proba(stored["X"]), probabilities)
        plain = fastreg.to_sklearn(model)
        assert_allclose(plain.predict_proba(stored["X"]), probabilities)
        assert_equal(getattr(plain, "C_", None), getattr(model, "C_", None))
        clone(plain).fit(stored["X"], stored["outcomes"]["LogisticRegression"])


def test_offsets_categories_and_survival_curves_are_stored():
    stored = pickle.loads((FOLDER / "0.3.0-every-loss.pickle").read_bytes())
    for model, method, arguments, options, expected in stored["calls"]:
        assert_allclose(getattr(model, method)(*arguments, **options), expected)


def test_summaries_are_stored():
    stored = pickle.loads((FOLDER / "0.3.0.pickle").read_bytes())
    for table, model, y, options in stored["summaries"]:
        fresh = fastreg.summary(model, stored["X"], y, **options)
        assert table.to_frame().index.equals(fresh.to_frame().index)
        assert_allclose(table.to_frame(), fresh.to_frame(), rtol=1e-6)
        assert str(table).startswith(type(model).__name__)


def test_every_estimator_is_stored():
    models = [model for path in STORED for model, _ in pickle.loads(path.read_bytes())["models"]]
    public = {getattr(fastreg, name) for name in fastreg.__all__}
    assert set(map(type, models)) == {item for item in public if hasattr(item, "predict")}


@pytest.mark.filterwarnings("ignore:The best alpha")
def test_estimators_predict_and_refit(stored):
    for model, predictions in stored["models"]:
        assert_allclose(model.predict(stored["X"]), predictions)
        y = stored["Y"] if predictions.ndim == 2 else stored["Y"][:, 0]
        y = stored.get("outcomes", {}).get(type(model).__name__, y)
        coef = model.coef_
        assert_allclose(clone(model).fit(stored["X"], y).coef_, coef, atol=1e-3)
        assert_allclose(model.fit(stored["X"], y).coef_, coef, atol=1e-3)


@pytest.mark.filterwarnings("ignore:The best alpha")
def test_estimators_can_be_read(stored):
    for model, predictions in stored["models"]:
        if hasattr(model, "coef_path_"):
            assert_allclose(model.at("min").predict(stored["X"]), predictions, atol=1e-6)
        assert_allclose(fastreg.to_sklearn(model).predict(stored["X"]), predictions)
    if "terms" in stored:
        terms, model, predictions, names = stored["terms"]
        assert_allclose(model.predict(terms.transform(stored["X"])), predictions)
        assert list(model.nonzero_coef_) == names


def test_moments_merge_and_fit(stored):
    X, Y = stored["X"], stored["Y"]
    expected = np.linalg.lstsq(X - X.mean(axis=0), Y - Y.mean(axis=0), rcond=None)[0].T
    assert_allclose(fastreg.LinearRegression().fit_moments(sum(stored["moments"])).coef_, expected)


def test_moments_of_any_format_merge_with_new_ones(stored):
    X, Y = stored["X"], stored["Y"]
    total = sum(stored["moments"]) + fastreg.Moments.from_data(X, Y)
    want = fastreg.Ridge(0.5).fit(X, Y).coef_
    assert_allclose(fastreg.Ridge(1.0).fit_moments(total).coef_, want)

"""Tables of unpenalised fits, and of penalised ones on tall data, against statsmodels and NIST."""

from pathlib import Path

import dask.array as da
import every_loss
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, special

import fastreg as fr

each = pytest.mark.parametrize
pytestmark = pytest.mark.filterwarnings("ignore::statsmodels.tools.sm_exceptions.ModelWarning")
LOG = sm.families.links.Log()
FAMILIES = {
    "binary": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "normal": sm.families.Gaussian(),
    "tweedie": sm.families.Tweedie(LOG, 1.5),
    "inverse": sm.families.InverseGaussian(LOG),
}
LOSSES = ["squared", *every_loss.LOSSES]
COV_TYPES = ["classical", "robust", "clustered"]
N_ROWS = 240
CLUSTERS = np.random.default_rng(0).integers(30, size=N_ROWS)
WEIGHTS = np.random.default_rng(1).integers(1, 5, size=N_ROWS).astype(float)


def unpenalised(loss, **options):
    if loss == "squared":
        return fr.LinearRegression(**options)
    return every_loss.estimator(loss, alpha=0, **options)


def data_for(loss, n_features=5):
    X, y = every_loss.problem("normal" if loss == "squared" else loss, N_ROWS, n_features)
    return X + np.linspace(0, 2, n_features), y


def errors_of(cov_type):
    return {"cov_type": cov_type, "clusters": CLUSTERS if cov_type == "clustered" else None}


def table_of(model, X, y, cov_type="classical", **given):
    return fr.summary(model.fit(X, y, **given), X, y, **errors_of(cov_type), **given)


def by_statsmodels(loss, X, y, cov_type="classical", weights=None, offset=None, constant=True):
    options = {
        "classical": {},
        "robust": {"cov_type": "HC0"},
        "clustered": {"cov_type": "cluster", "cov_kwds": {"groups": CLUSTERS}},
    }[cov_type]
    X = np.column_stack([np.ones(len(X)), X]) if constant else X
    if loss == "squared":
        y = y if offset is None else y - offset
        return sm.WLS(y, X, 1.0 if weights is None else weights).fit(use_t=True, **options)
    if loss == "multinomial":
        return sm.MNLogit(y, X).fit(disp=False, **options)
    model = sm.GLM(y, X, FAMILIES[loss], offset=offset, var_weights=weights)
    return model.fit(tol=1e-13, use_t=loss not in ("binary", "poisson"), **options)


def assert_agrees(frame, theirs, rtol=1e-5):
    for name, values in {"coef": theirs.params, "std_error": theirs.bse}.items():
        assert_allclose(frame[name], np.ravel(values, order="F"), rtol=rtol, atol=1e-9)
    assert_allclose(frame.p_value, np.ravel(theirs.pvalues, order="F"), rtol=100 * rtol)
    limits = np.reshape(theirs.conf_int(), (-1, 2))
    assert_allclose(frame[["lower", "upper"]], limits, rtol=rtol, atol=rtol)


def assert_same(table, other, rtol=1e-5):
    assert table.notes == other.notes
    for name in ("coef", "std_error", "lower"):
        assert_allclose(table.columns[name], other.columns[name], rtol=rtol, atol=rtol / 100)


@each("has_intercept", [True, False])
@each("is_weighted", [False, True])
@each("cov_type", COV_TYPES)
@each("loss", ["squared", *FAMILIES])
def test_agrees_with_statsmodels(loss, cov_type, is_weighted, has_intercept):
    X, y = data_for(loss)
    weights = WEIGHTS if is_weighted else None
    offset = every_loss.offset_for(loss, N_ROWS) / 3 if is_weighted else None
    model = unpenalised(loss, fit_intercept=has_intercept)
    table = table_of(model, X, y, cov_type, sample_weight=weights, offset=offset)
    theirs = by_statsmodels(loss, X, y, cov_type, weights, offset, has_intercept)
    assert_agrees(table.to_frame(), theirs)
    assert (table.n_rows, table.df_resid) == (N_ROWS, theirs.df_resid)
    if not (loss == "normal" and is_weighted):  # There statsmodels leaves the offset in y.
        assert_allclose(table.aic, theirs.aic, rtol=1e-7)
    if loss == "squared":
        assert_allclose(table.r_squared, theirs.rsquared)
    else:
        assert_allclose([table.deviance, table.dispersion], [theirs.deviance, theirs.scale], 1e-5)


@each("cov_type", COV_TYPES)
def test_classes_are_measured_against_the_first(cov_type):
    X, y = data_for("multinomial")
    table = table_of(unpenalised("multinomial"), X, np.array(["a", "b", "c"])[y], cov_type)
    theirs = by_statsmodels("multinomial", X, y, cov_type)
    assert_agrees(table.to_frame(), theirs)
    assert table.to_frame().index[[0, 7]].tolist() == [("b", "intercept"), ("c", "x0")]
    assert_allclose(table.aic, theirs.aic)


@each("cov_type", COV_TYPES)
def test_identity_link_has_its_own_information(cov_type):
    X, _ = data_for("gamma")
    y = np.random.default_rng(0).gamma(5, (6 + X[:, 0]) / 5)
    table = table_of(fr.TweedieRegressor(power=2, link="identity", alpha=0), X, y, cov_type)
    family = sm.families.Gamma(sm.families.links.Identity())
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(FAMILIES, "identity", family)
        assert_agrees(table.to_frame(), by_statsmodels("identity", X, y, cov_type), rtol=1e-4)


@each("has_strata", [False, True])
@each("cov_type", COV_TYPES)
@each("ties", ["efron", "breslow"])
def test_cox_agrees_with_statsmodels(ties, cov_type, has_strata):
    X, y = data_for(ties)
    if ties == "efron" and cov_type != "classical":  # Its scores are Breslow's, whatever the ties.
        y[:, 0] += np.random.default_rng(0).random(N_ROWS)
    given = {"strata": np.arange(N_ROWS) % 3, "offset": WEIGHTS / 10} if has_strata else {}
    table = table_of(unpenalised(ties), X, y, cov_type, **given)
    model = sm.PHReg(y[:, 0], X, y[:, 1], ties=ties, **given)
    # It has no scores for rows that leave before the first event. They are zero.
    residuals = model.score_residuals
    model.score_residuals = lambda params: np.nan_to_num(residuals(params))
    groups = {"classical": None, "robust": np.arange(N_ROWS), "clustered": CLUSTERS}[cov_type]
    theirs = model.fit(groups=groups)
    assert_agrees(table.to_frame(), theirs)
    assert_allclose(table.log_likelihood, theirs.llf)


@each("ties", ["efron", "breslow"])
def test_robust_cox_errors_are_the_infinitesimal_jackknife(ties):
    X, y = (values[:40] for values in data_for(ties, n_features=2))
    given = {"entry": y[:, 0] * (np.arange(40) % 3) / 4, "strata": np.arange(40) % 2}
    weights = WEIGHTS[:40] if ties == "breslow" else np.ones(40)
    model = unpenalised(ties, tol=1e-12)

    def coef(factors):
        return model.fit(X, y, weights * factors, **given).coef_

    influences = np.array([coef(1 + step) - coef(1 - step) for step in 1e-4 * np.eye(40)]) / 2e-4
    table = table_of(model, X, y, "robust", sample_weight=weights, **given)
    # With Efron's ties, Therneau's residuals are close to these derivatives, but not the same.
    rtol = 1e-5 if ties == "breslow" else 0.02
    assert_allclose(table.columns["std_error"], np.linalg.norm(influences, axis=0), rtol=rtol)


def test_longley_has_the_certified_errors():
    data = sm.datasets.longley.load_pandas()
    table = table_of(fr.LinearRegression(), data.exog, data.endog)
    coef = [-3482258.63459582, 15.0618722713733, -0.358191792925910e-1, -2.02022980381683]
    coef += [-1.03322686717359, -0.511041056535807e-1, 1829.15146461355]
    errors = [890420.383607373, 84.9149257747669, 0.334910077722432e-1, 0.488399681651699]
    errors += [0.214274163161675, 0.226073200069370, 455.478499142212]
    assert_allclose(table.columns["coef"], coef, rtol=1e-10)
    assert_allclose(table.columns["std_error"], errors, rtol=1e-10)


@each("form", [np.asarray, sparse.csr_array, lambda X: da.from_array(X, (30, -1))])
def test_filip_has_the_certified_errors(form):
    y, x = np.loadtxt(Path(__file__).with_name("filip.txt"), unpack=True)
    table = table_of(fr.LinearRegression(), form(x[:, None] ** np.arange(1, 11)), y)
    coef = [-1467.48961422980, -2772.17959193342, -2316.37108160893, -1127.97394098372]
    coef += [-354.478233703349, -75.1242017393757, -10.8753180355343, -1.06221498588947]
    coef += [-0.670191154593408e-1, -0.246781078275479e-2, -0.402962525080404e-4]
    errors = [298.084530995537, 559.779865474950, 466.477572127796, 227.204274477751]
    errors += [71.6478660875927, 15.2897178747400, 2.23691159816033, 0.221624321934227]
    errors += [0.142363763154724e-1, 0.535617408889821e-3, 0.896632837373868e-5]
    assert_allclose(table.columns["coef"], coef, rtol=1e-6)
    assert_allclose(table.columns["std_error"], errors, rtol=1e-6)
    assert_allclose(table.r_squared, 0.996727416185620, rtol=1e-9)


@each("cov_type", COV_TYPES)
@each("loss", LOSSES)
def test_raw_years_and_timestamps_give_the_errors_of_centred_ones(loss, cov_type):
    X, y = data_for(loss, n_features=3)
    years = np.random.default_rng(2).integers(-12, 12, N_ROWS).astype(float)
    centred = np.column_stack([X[:, 0], years, years**2, years**3])
    years += 2010
    raw = np.column_stack([1.7e9 + 60 * X[:, 0], years, years**2, years**3])
    tables = [table_of(unpenalised(loss), each, y, cov_type).to_frame() for each in (raw, centred)]
    names = tables[0].index.get_level_values("feature")
    assert_allclose(*(table.z[names.isin(["x0", "x3"])] for table in tables), rtol=1e-4)


FORMS = {
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "fortran": np.asfortranarray,
    "float32": lambda X: X.astype(np.float32),
    "int8": lambda X: X.astype(np.int8),
    "frame": pd.DataFrame,
    "dask": lambda X: da.from_array(X, ((50, 0, 1, 189), -1)),
}


@each("cov_type", COV_TYPES)
@each("form", FORMS)
@each("loss", ["squared", "binary", "multinomial", "tweedie", "efron"])
def test_every_form_of_x_gives_one_table(loss, form, cov_type):
    X, y = data_for(loss)
    X = np.round(X).clip(0)
    X = np.column_stack([X, X[:, 0] - 2 * X[:, 2], np.full(N_ROWS, 3), X[:, 3] ** 2])
    weights = WEIGHTS * (np.arange(N_ROWS) % 7 > 0)
    if (loss, form) == ("efron", "dask"):
        with pytest.raises(ValueError, match="Dask"):
            fr.summary(unpenalised(loss).fit(X, y), FORMS[form](X), y)
        return
    table = table_of(unpenalised(loss), FORMS[form](X), y, cov_type, sample_weight=weights)
    usual = table_of(unpenalised(loss), X, y, cov_type, sample_weight=weights)
    assert_same(table, usual)
    assert_allclose(table.aic, usual.aic, rtol=1e-6)


@each("cov_type", COV_TYPES)
@each("loss", ["squared", "binary", "multinomial", "poisson", "gamma", "tweedie", "breslow"])
def test_frequency_weights_repeat_rows_and_zeros_drop_them(loss, cov_type):
    X, y = data_for(loss)
    counts = WEIGHTS.astype(int) - 1
    errors = errors_of(cov_type)
    model = unpenalised(loss).fit(X, y, counts)
    table = fr.summary(model, X, y, sample_weight=counts, frequency_weights=True, **errors)
    if cov_type == "clustered":
        errors["clusters"] = CLUSTERS.repeat(counts)
    repeated = fr.summary(model, X.repeat(counts, 0), y.repeat(counts, 0), **errors)
    assert_same(table, repeated)
    assert_allclose([table.aic, table.df_resid], [repeated.aic, repeated.df_resid])


def test_class_weights_get_robust_errors():
    X, y = data_for("binary")
    table = table_of(unpenalised("binary", class_weight={0: 1, 1: 5}), X, y)
    assert table.cov_type == "robust"
    assert_agrees(table.to_frame(), by_statsmodels("binary", X, y, "robust", 1.0 + 4 * y))


@each("has_intercept", [True, False])
@each("loss", ["squared", "binary", "poisson"])
def test_levels_are_measured_against_the_first(loss, has_intercept):
    X, y = data_for(loss, n_features=2)
    towns = np.array(["Bath", "Hull", "York"])[CLUSTERS % 3]
    frame = pd.DataFrame({"town": towns, "x": X[:, 0], "kind": np.where(WEIGHTS > 2, "u", "v")})
    model = unpenalised(loss, categorical_features="from_dtype", fit_intercept=has_intercept)
    table = table_of(model, frame, y).to_frame()
    references = ["town_Bath", "kind_u"] if has_intercept else ["kind_u"]
    assert (table.coef[references] == 0).all()
    assert table.std_error[references].isna().all()
    table = table.drop(references)
    dummies = pd.get_dummies(frame, dtype=float)[table.index.drop("intercept", errors="ignore")]
    assert_agrees(table, by_statsmodels(loss, dummies.to_numpy(), y, constant=has_intercept))


@each("dtype", [np.float64, np.float32])
@each("loss", ["squared", "binary", "gamma"])
def test_the_later_of_dependent_columns_is_aliased(loss, dtype):
    X, y = data_for(loss, n_features=3)
    X = X.astype(dtype)
    a, b, c = X.T
    wider = np.column_stack([a, b, 1000 * (a - b) + 5, np.ones_like(a), c, c / 3])
    table = table_of(unpenalised(loss), wider, y)
    assert table.notes == ["", "", "", "aliased", "aliased", "", "aliased"]
    frame = table.to_frame()
    assert frame.loc[["x2", "x3", "x5"]].isna().all(axis=None)
    assert_agrees(frame.dropna(), by_statsmodels(loss, X.astype(float), y), rtol=1e-4)


def test_a_nearly_dependent_column_is_kept():
    X, y = data_for("squared", n_features=3)
    close = np.column_stack([X[:, :2], X[:, 0] + 1e-9 * X[:, 2]])
    frame = table_of(fr.LinearRegression(), close, y).to_frame()
    assert_allclose(frame.z["x2"], by_statsmodels("squared", X, y).tvalues[3], rtol=1e-4)


def test_a_column_that_is_constant_within_strata_is_aliased():
    X, y = data_for("efron", n_features=2)
    strata = CLUSTERS % 4
    wider = np.column_stack([strata, X[:, 0], X[:, 0] + strata**2, X[:, 1]])
    table = table_of(unpenalised("efron"), wider, y, strata=strata)
    assert table.notes == ["aliased", "", "aliased", ""]
    assert_agrees(
        table.to_frame().dropna(), sm.PHReg(y[:, 0], X, y[:, 1], None, strata, None, "efron").fit()
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::UserWarning")
@each("cov_type", ["classical", "robust"])
@each("loss", ["binary", "poisson", "tweedie"])
def test_a_level_with_only_zeros_is_unbounded(loss, cov_type):
    X, y = data_for(loss)
    is_rare = (y == 0) & (np.cumsum(y == 0) < 4)
    table = table_of(unpenalised(loss), np.column_stack([X, is_rare]), y, cov_type)
    assert table.notes == [""] * 6 + ["unbounded"]
    theirs = by_statsmodels(loss, X[~is_rare], y[~is_rare], cov_type)
    assert_allclose(table.columns["coef"][:-1], theirs.params, rtol=1e-5)
    assert_allclose(table.columns["std_error"][:-1], theirs.bse, rtol=0.01)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::UserWarning")
def test_separated_classes_have_no_estimate():
    X, _ = data_for("binary", n_features=2)
    table = table_of(unpenalised("binary"), X, X[:, 0] + X[:, 1] > 2)
    assert set(table.notes) == {"unbounded"}


PENALISED = [
    fr.Lasso(0.1),
    fr.Lasso(0.1, standardize=True, penalty_factor=[0, 1, 2, 1, 1], fit_intercept=False),
    fr.ElasticNetCV(l1_ratio=[0.2, 0.7]),
    fr.LassoCV(alpha_rule="1se"),
    fr.LassoPath(),
    fr.Lasso(0.1, bounds=(-5, 5)),
    fr.Ridge(30.0),
    fr.Ridge(30.0, standardize=True, penalty_factor=[1, 2, 3, 4, 5]),
    fr.RidgeCV([20.0, 50.0]),
    fr.GroupLasso(0.1, groups=[0, 1, 1, 2, 2], l1_ratio=0.3, standardize=True),
    fr.GroupLassoCV(groups=[0, 1, 1, 2, 2]),
    fr.GradientDescentRegressor(alpha=0.1, max_iter=100_000, tol=1e-12),
]


@each("cov_type", COV_TYPES)
@each("model", PENALISED, ids=str)
def test_one_newton_step_of_the_squared_loss_is_least_squares(model, cov_type):
    X, y = data_for("squared")
    X *= [1, 3, 0.5, 1, 2]
    table = table_of(model, X, y, cov_type, sample_weight=WEIGHTS)
    assert table.method == "debiased by one Newton step"
    theirs = by_statsmodels("squared", X, y, cov_type, WEIGHTS, constant=model.fit_intercept)
    assert_agrees(table.to_frame(), theirs)


def test_a_light_penalty_takes_one_newton_step():
    X, y = data_for("binary")
    model = fr.LogisticRegression(alpha=1.0, l1_ratio=0.5)
    table = table_of(model, X, y)
    design = np.column_stack([np.ones(N_ROWS), X])
    coef = np.append(model.intercept_, model.coef_)
    means = special.expit(design @ coef)
    inverse = np.linalg.inv(design.T * (means * (1 - means)) @ design)
    assert table.method == "debiased by one Newton step"
    assert_allclose(table.columns["coef"], coef + inverse @ design.T @ (y - means))
    assert_allclose(table.columns["std_error"], np.sqrt(inverse.diagonal()))


OPTIONS = [
    {"l1_ratio": 0.0},
    {"l1_ratio": 1.0, "standardize": True},
    {"l1_ratio": 0.6, "groups": [0, 0, 1, 1, 2], "penalty_factor": [1, 2, 1, 3, 0.5]},
]


@each("kind", ["", "CV", "Path"])
@each("options", OPTIONS, ids=str)
@each("loss", every_loss.LOSSES)
def test_debiased_estimates_are_near_the_unpenalised_ones(loss, options, kind):
    X, y = data_for(loss)
    X *= [1, 3, 0.5, 1, 2]
    if not kind:
        options = options | {"alpha": 60.0 if every_loss.is_classes(loss) else 0.25}
    elif kind == "Path" and not options["l1_ratio"]:
        options = options | {"alphas": [1.0, 0.1]}
    table = table_of(every_loss.estimator(loss, kind, **options), X, y)
    plain = table_of(unpenalised(loss), X, y)
    assert table.method.startswith("debiased")
    misses = (table.columns["coef"] - plain.columns["coef"]) / plain.columns["std_error"]
    assert np.abs(misses).max() < 0.3
    assert_allclose(table.columns["std_error"], plain.columns["std_error"], rtol=0.15)


@each("model", [fr.LinearRegression(), fr.MultiTaskElasticNet(0.1), fr.Ridge([1.0, 50.0])], ids=str)
def test_several_targets_are_summarised_one_at_a_time(model):
    X, y = data_for("squared")
    Y = pd.DataFrame({"a": y, "b": X[:, 2] + WEIGHTS})
    model.fit(X, Y)
    theirs = by_statsmodels("squared", X, Y.b.to_numpy())
    assert_agrees(fr.summary(model, X, Y, target=1).to_frame(), theirs)
    with pytest.raises(ValueError, match="2 targets"):
        fr.summary(model, X, Y)


@each("cov_type", COV_TYPES)
@each("model", [fr.Lasso(0.1), fr.LogisticRegression(), fr.PoissonRegressor(alpha=0)], ids=str)
def test_dask_data_is_read_twice(model, cov_type):
    X, y = data_for("binary")
    reads = []
    lazy = da.from_array(X, (80, -1)).map_blocks(lambda b: reads.append(1) or b, meta=X[:0])
    table = fr.summary(model.fit(X, y), lazy, y, **errors_of(cov_type))
    assert len(reads) == 2 * 3
    assert_same(table, fr.summary(model, X, y, **errors_of(cov_type)))


@each("has_rare_column", [False, True])
@each("loss", ["binary", "poisson", "gamma"])
def test_tall_data_agrees_with_statsmodels(loss, has_rare_column):
    """At this size a fit starts from a ridge fit, and samples of rows are tried for a basis."""
    X, y = every_loss.problem(loss, 120_000, 20)
    if has_rare_column:  # No evenly spaced sample that starts at row 0 has these rows.
        X[:, -1] = np.isin(np.arange(len(X)), 1 + 96 * np.arange(40))
    model = unpenalised(loss)
    theirs = by_statsmodels(loss, X, y)
    assert_agrees(table_of(model, X, y).to_frame(), theirs)
    assert_allclose(model.coef_.ravel(), theirs.params[1:], atol=1e-6)


@each("loss", ["squared", "binary"])
@each("first", ["weightless", "missing"])
def test_the_reference_is_the_first_level_that_is_known_and_has_weight(loss, first):
    X, y = data_for(loss)
    codes = np.arange(N_ROWS) % 4
    weights = WEIGHTS
    if first == "missing":
        levels = [None, "b", "c", "d"]
        dummies = codes[:, None] == [0, 2, 3]
    else:
        levels = ["a", "b", "c", "d"]
        dummies = codes[:, None] == [2, 3]
        weights = WEIGHTS * (codes > 0)
    frame = pd.DataFrame(X).add_prefix("x").assign(town=np.array(levels)[codes])
    table = table_of(
        unpenalised(loss, categorical_features=["town"]), frame, y, sample_weight=weights
    )
    assert table.notes[-4:] == ["" if first == "missing" else "aliased", "reference", "", ""]
    used = weights > 0
    expected = by_statsmodels(loss, np.hstack([X, dummies])[used], y[used], weights=weights[used])
    found = table.to_frame().dropna()
    assert_allclose(found.coef, expected.params, rtol=1e-5)
    assert_allclose(found.std_error, expected.bse, rtol=1e-5)


def test_an_unbounded_level_does_not_stop_the_others_from_being_debiased():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    is_rare = np.arange(1000) < 20
    y = (rng.random(1000) < special.expit(2 * X[:, 0])) & ~is_rare
    table = table_of(fr.LogisticRegression(alpha=1000), np.column_stack([X, is_rare]), y)
    expected = by_statsmodels("binary", X[~is_rare], y[~is_rare].astype(float))
    assert table.notes == ["", "", "", "unbounded"]
    assert_allclose(table.columns["coef"][:3], expected.params, rtol=1e-4)
    assert_allclose(table.columns["std_error"][:3], expected.bse, rtol=1e-4)


def test_a_dispersion_is_estimated_at_the_optimum_however_few_the_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 10))
    y = rng.gamma(5, np.exp(1.5 * X[:, 0]))
    table = table_of(fr.GammaRegressor(), X, y)
    expected = by_statsmodels("gamma", X, y)
    assert_allclose(table.columns["coef"], expected.params, atol=1e-5)
    assert_allclose(table.columns["std_error"], expected.bse, rtol=1e-4)


@each("cov_type", COV_TYPES)
@each("loss", ["squared", "gamma"])
def test_the_rounding_of_a_perfect_fit_is_not_significant(loss, cov_type):
    X = np.random.default_rng(0).normal(size=(N_ROWS, 30))
    y = 2 * X[:, 0] + 1 if loss == "squared" else np.exp(X[:, 0])
    p_values = table_of(unpenalised(loss), X, y, cov_type).columns["p_value"]
    assert p_values[1] < 1e-100
    assert p_values[2:].min() > 0.2


def test_clustered_errors_need_more_rows_than_all_classes_have_coefficients():
    X = np.random.default_rng(0).normal(size=(N_ROWS, 60))
    with pytest.raises(ValueError, match="240 rows, and 305 coefficients"):
        table_of(fr.LogisticRegression(alpha=20), X, np.arange(N_ROWS) % 6, "clustered")


def test_more_coefficients_than_rows_leave_no_degrees_of_freedom():
    X = np.random.default_rng(0).normal(size=(N_ROWS, 60))
    table = table_of(fr.LogisticRegression(alpha=20), X, np.arange(N_ROWS) % 6)
    assert (table.df_model, table.df_resid) == (305, 0)


@each(
    ("column", "first"),
    [
        (pd.Categorical(["low", "mid", "high"] * 80, ["none", "mid", "low", "high"]), "c_mid"),
        ([10, 2, 33] * 80, "c_2"),
        (["b", "c", "a"] * 80, "c_a"),
    ],
    ids=["declared", "numbers", "text"],
)
def test_the_reference_follows_the_order_of_the_levels(column, first):
    _, y = data_for("squared")
    table = table_of(
        fr.LinearRegression(categorical_features=["c"]), pd.DataFrame({"c": column}), y
    )
    assert table.names[table.notes.index("reference")] == first
    in_first = np.array([f"c_{level}" == first for level in column])
    assert_allclose(table.columns["coef"][0], y[in_first].mean())


def test_a_penalised_fit_to_separable_classes_keeps_its_one_step():
    X, _ = data_for("binary", n_features=2)
    table = table_of(fr.LogisticRegression(), X, X[:, 0] + X[:, 1] > 2)
    assert table.method == "debiased by one Newton step"
    assert "separable" in str(table)
    assert (table.columns["lower"][1:] > 0).all()

"""A model predicts from a second .bed file what it would from the same samples in the first."""

import pickle

import numpy as np
import pandas as pd
import pytest
from genotypes import imputed, write_bed
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import fastreg as fr

pytestmark = pytest.mark.filterwarnings("ignore:The best alpha")
each = pytest.mark.parametrize

N, P = 90, 8
rng = np.random.default_rng(0)
CALLS = np.where(rng.random((N, P)) < 0.08, -1, rng.binomial(2, 0.35, (N, P)))
VALUES = imputed(CALLS)
y = 2 * VALUES[:, 2] - VALUES[:, 5] + 0.1 * rng.normal(size=N)
COVARIATES = pd.DataFrame(rng.normal(size=(N, 2)), columns=["age", "dose"])
IDS = [f"rs{j}" for j in range(P)]
LOCI = [(1 + j % 2, 100 + j // 2) for j in range(P)]
SHUFFLED = [5, 0, 7, 2, 1, 6, 4, 3]


@pytest.fixture
def cohort(tmp_path):
    """Writes some variants of some samples to a new file, with some alleles the other way round."""

    def write(order=range(P), swapped=(), rows=slice(None), ids=IDS, loci=LOCI, alleles=None):
        calls = CALLS[rows].copy()
        pairs = [(alleles or {}).get(j, "AG") for j in range(P)]
        for j in swapped:
            calls[:, j] = np.where(calls[:, j] < 0, -1, 2 - calls[:, j])
            pairs[j] = pairs[j][::-1]
        ids, loci, pairs = ([each[j] for j in order] for each in (ids, loci, pairs))
        stem = str(len(list(tmp_path.iterdir())))
        path = write_bed(tmp_path, calls[:, order], ids, alleles=pairs, loci=loci, stem=stem)
        return fr.read_bed(path)

    return write


def linear(model, values=VALUES):
    return values @ np.transpose(model.coef_) + model.intercept_


@each(
    ("model", "target"),
    [
        (fr.LinearRegression(), y),
        (fr.Ridge(), np.c_[y, -y]),
        (fr.Ridge(solver="lsqr"), y),
        (fr.RidgeCV(), y),
        (fr.RidgeCV(cv=3), y),
        (fr.GradientDescentRegressor(), y),
        (fr.Lasso(0.01), y),
        (fr.ElasticNetCV(alphas=5, cv=3), y),
        (fr.LassoPath(alphas=5), y),
        (fr.MultiTaskLasso(0.01), np.c_[y, -y]),
        (fr.GroupLasso(alpha=0.01, groups=2), y),
        (fr.GroupLassoCV(alphas=5, cv=3), y),
        (fr.PoissonRegressor(alpha=0.01), np.exp(y / 3)),
        (fr.PoissonRegressorCV(alphas=3, cv=3), np.exp(y / 3)),
        (fr.LogisticRegression(), y > 1),
        (fr.LogisticRegression(solver="liblinear"), y > 1),
        (fr.LogisticRegressionCV(Cs=3, cv=3), y > 1),
    ],
    ids=lambda value: "" if isinstance(value, np.ndarray) else repr(value),
)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_estimator_follows_variants_alleles_and_training_means(cohort, model, target):
    model = clone(model).fit(cohort(), target)
    stored = pickle.dumps(model)
    assert b"fastreg._" not in stored
    model, new = pickle.loads(stored), cohort(SHUFFLED, swapped=[2, 3], rows=slice(30))
    found = getattr(model, "decision_function", model.predict)(new)
    found = np.log(found) if "Poisson" in type(model).__name__ else found
    assert_allclose(found.ravel(), linear(model)[:30].ravel(), atol=1e-10)


def test_a_point_of_the_path_remembers_them(cohort):
    search = fr.LassoCV(alphas=[1, 0.3, 1e-4], cv=3, store_path=True).fit(cohort(), y)
    for model in map(search.at, search.alphas_):
        assert_allclose(model.predict(cohort(SHUFFLED, swapped=[0, 2])), linear(model))


def test_one_sample_whose_call_is_missing(cohort):
    model, row = fr.Lasso(0.01).fit(cohort(), y), np.flatnonzero(CALLS[:, 2] < 0)[:1]
    for swapped in [], [2]:
        assert_allclose(model.predict(cohort(swapped=swapped, rows=row)), linear(model)[row])
    assert_allclose(model.predict(cohort(SHUFFLED, rows=slice(50))[row]), linear(model)[row])


def test_only_variants_in_use_are_needed(cohort):
    model = fr.Lasso(0.1).fit(cohort(range(6)), y)
    assert list(model.nonzero_coef_) == ["rs2", "rs5"]
    assert_allclose(
        model.predict(cohort([7, 5, 0, 2], alleles={0: "CT"})), linear(model, VALUES[:, :6])
    )
    with pytest.raises(ValueError, match="not in X: 'rs2' at 1:101"):
        model.predict(cohort([5, 0]))
    with pytest.raises(ValueError, match="not in X: 'rs2'"):  # another variant lies there
        model.predict(cohort(ids=[*IDS[:2], "rs99", *IDS[3:]]))


@each("pair", ["TC", "AC", "T0"])
def test_other_alleles_are_refused(cohort, pair):
    model = fr.Lasso(0.1).fit(cohort(), y)
    with pytest.raises(ValueError, match=rf"'rs5' at 2:102 \(was A/G, is {pair[0]}/{pair[1]}\)"):
        model.predict(cohort(alleles={5: pair}))


@each(
    ("fitted", "new", "swapped"),
    [
        ("AG", "0G", []), ("AG", "A0", [2]), ("0G", "AG", [2]), ("0G", "0G", [2]),
        ("0G", "A0", [2]), ("AG", "ag", [2]), ("AG", ".G", []), ("AT", "AT", [2]),
    ],
)  # fmt: skip
def test_an_unseen_allele_matches_any(cohort, fitted, new, swapped):
    model = fr.Ridge().fit(cohort(alleles={2: fitted}), y)
    assert_allclose(model.predict(cohort(swapped=swapped, alleles={2: new})), linear(model))


@each(
    ("fitted", "new"),
    [
        ({"ids": ["."] * P}, {"ids": ["."] * P}),
        ({"ids": ["."] * P}, {}),
        ({}, {"ids": [""] * P}),
        ({"ids": ["twice", *IDS[1:-1], "twice"]}, {"ids": ["twice", *IDS[1:-1], "twice"]}),
        ({}, {"loci": [(c, position + 1) for c, position in LOCI]}),  # another genome build
        (
            {"ids": ["."] * P, "loci": [("chrX", j + 1) for j in range(P)]},
            {"ids": ["."] * P, "loci": [(23, j + 1) for j in range(P)]},
        ),
        (  # a site with three alleles, split in two
            {"ids": ["."] * P, "loci": [LOCI[5], *LOCI[1:]], "alleles": {0: "TG"}},
            {"ids": ["."] * P, "loci": [LOCI[5], *LOCI[1:]], "alleles": {0: "TG"}},
        ),
    ],
)
def test_variants_are_known_by_id_or_else_by_locus(cohort, fitted, new):
    model = fr.Ridge().fit(cohort(**fitted), y)
    assert_allclose(model.predict(cohort(SHUFFLED, swapped=[0, 2], **new)), linear(model))


def test_variants_that_look_alike_need_the_same_list(cohort):
    alike = {"ids": [".", *IDS[1:5], ".", *IDS[6:]], "loci": [LOCI[5], *LOCI[1:]]}
    model = fr.Ridge().fit(cohort(**alike), y)
    assert_allclose(model.predict(cohort(swapped=[5], **alike)), linear(model))
    with pytest.raises(ValueError, match="cannot be told from others"):
        model.predict(cohort(SHUFFLED, **alike))


def test_files_in_a_stack_may_be_split_otherwise(cohort):
    X = fr.hstack([cohort(range(3)), COVARIATES, cohort(range(3, P))])
    model = fr.Ridge().fit(X, y + COVARIATES["age"])
    expected = linear(model, np.c_[VALUES[:, :3], COVARIATES, VALUES[:, 3:]])
    merged = cohort(SHUFFLED, swapped=[2, 5])
    assert_allclose(model.predict(fr.hstack([COVARIATES, merged])), expected)
    nested = fr.hstack([fr.hstack([merged, COVARIATES[["age"]]]), COVARIATES[["dose"]]])
    assert_allclose(model.predict(nested[::-2]), expected[::-2])
    with pytest.raises(ValueError, match="is 'dose', and was 'age'"):
        model.predict(fr.hstack([COVARIATES[["dose", "age"]], merged]))
    with pytest.raises(ValueError, match="0 features beside its genotypes"):
        model.predict(merged)


def test_two_files_of_the_same_variants_stay_apart(cohort):
    mothers, children = slice(45), slice(45, N)
    model = fr.Ridge().fit(fr.hstack([cohort(rows=mothers), cohort(rows=children)]), y[children])
    new = [cohort(SHUFFLED, swapped=[2], rows=mothers), cohort(swapped=[5], rows=children)]
    values = np.c_[imputed(CALLS[mothers]), imputed(CALLS[children])]
    assert_allclose(model.predict(fr.hstack(new)), linear(model, values))


def test_terms_of_genotypes(cohort):
    model = make_pipeline(fr.PolynomialFeatures(), fr.Ridge()).fit(cohort(), y)
    found = model.predict(cohort(SHUFFLED, swapped=[2], rows=slice(9)))
    assert_allclose(found, model.predict(cohort())[:9])


def test_a_model_that_remembers_no_variants_takes_columns_by_position(cohort):
    """As one that release 0.2.0 pickled does."""
    model = fr.Ridge().fit(cohort(), y)
    del model._column_blocks
    new = cohort(swapped=[2], rows=slice(9))
    assert_allclose(model.predict(new), linear(model, np.asarray(new)))
    with pytest.raises(ValueError, match="column 0 is 'rs5', and was 'rs0'"):
        model.predict(cohort(SHUFFLED))


def test_a_refit_forgets_them(cohort):
    model = fr.Ridge().fit(cohort(), y).fit(VALUES, y)
    new = cohort(swapped=[2])
    assert_allclose(model.predict(new), linear(model, np.asarray(new)))


def test_moments_remember_them(cohort):
    X = cohort()
    parts = [fr.Moments.from_data(X[start::3], y[start::3]) for start in range(3)]
    parts = pickle.loads(pickle.dumps(parts))
    for model in fr.Ridge().fit_moments(sum(parts)), fr.LassoCV(alphas=3).fit_moments(parts):
        assert_allclose(model.predict(cohort(SHUFFLED, swapped=[2], rows=[7])), linear(model)[7])
    other = fr.Moments.from_data(cohort(swapped=[2]), y)
    with pytest.raises(ValueError, match="'rs2' at 1:101 is A/G in one and G/A in the other"):
        parts[0] + other
    with pytest.raises(ValueError, match="is A/G in one"):
        fr.LassoCV().fit_moments([*parts, other])


def test_moments_of_two_files_fill_missing_calls_from_both(cohort):
    halves = slice(30), slice(30, N)
    total = sum(fr.Moments.from_data(cohort(rows=rows), y[rows]) for rows in halves)
    model, row = fr.Ridge().fit_moments(total), np.flatnonzero(CALLS[:, 2] < 0)[:1]
    means = np.vstack([imputed(CALLS[rows]) for rows in halves]).mean(axis=0)
    filled = np.where(CALLS[row] < 0, means, CALLS[row])
    assert_allclose(model.predict(cohort(rows=row)), linear(model, filled))

"""The files of a PLINK set as people write them, and as they change under an open matrix."""

import os
import pickle

import numpy as np
import pytest
from genotypes import genotypes, imputed, write_bed
from numpy.testing import assert_allclose
from oracles import peak_bytes

from fastreg import Lasso, Ridge, hstack, read_bed
from fastreg._data import plink
from fastreg._native import cost

each = pytest.mark.parametrize
CALLS = genotypes(41, 6)  # one sample more or less would take as many bytes
y = imputed(CALLS)[:, 0]


def edited(folder, suffix, change, encoding="utf-8"):
    path = write_bed(folder, CALLS)
    table = path.with_suffix(suffix)
    table.write_bytes(change(table.read_text("utf-8")).encode(encoding))
    return path


@each(
    "change",
    [
        lambda text: "FID IID PAT MAT SEX PHENO\n" + text,
        lambda text: "#FID\tIID\tPAT\tMAT\tSEX\tPHENO1\n" + text,
        lambda text: "Family Sample Father Mother Gender Status\n" + text,
        lambda text: "# exported on 1 2 2024\n\n" + text + "#end\n",
        lambda text: text.replace("f s", "#1 s"),
        lambda text: text.replace(" ", "\t").replace("f\t", "the big f\t"),
        lambda text: text.replace(" ", "\t").replace("f\t", "\t"),
        lambda text: text.replace("0 0 0 -9", "dad mum F case"),
        lambda text: text.replace(" 0 0 0 -9", ""),
        lambda text: text.replace("\n", "\r"),
    ],
)
def test_only_samples_are_counted(tmp_path, change):
    assert_allclose(read_bed(edited(tmp_path, ".fam", change)), imputed(CALLS))


@each(("name", "encoding"), [("forêt…", "cp1252"), ("上田", "shift_jis"), ("上田", "utf-16")])
def test_sample_names_may_have_any_encoding(tmp_path, name, encoding):
    path = edited(tmp_path, ".fam", lambda text: text.replace("f", name), encoding)
    assert len(read_bed(path)) == 41


@each(
    ("suffix", "change", "line"),
    [
        (".fam", lambda text: "Our cohort\n" + text, 1),
        (".fam", lambda text: "The samples of our second cohort\n" + text, 1),
        (".fam", lambda text: text + "Total: 41\n", 42),
        (".fam", lambda text: "Cohort\t\t\t\t\t\n" + text, 1),
        (".bim", lambda text: text.replace("rs3", "rs 3").replace("\t", " "), 4),
        (".bim", lambda text: text.replace("\t3\t", "\tthree\t"), 3),
    ],
)
def test_other_lines_are_refused(tmp_path, suffix, change, line):
    with pytest.raises(ValueError, match=f"not a PLINK {suffix} file: line {line} "):
        read_bed(edited(tmp_path, suffix, change))


@each(
    ("change", "name"),
    [
        (lambda text: text.replace("rs", "marker "), "marker 1"),
        (lambda text: text.replace("rs1", ""), ""),
        (lambda text: text.replace("\t", "  ").replace("\n", " \n"), "rs1"),
        (lambda text: text.replace("rs1", '"rs1"'), "rs1"),
        (lambda text: "CHR\tSNP\tCM\tBP\tA1\tA2\n" + text, "rs1"),
        (lambda text: "# build 38\n" + text.replace("\t2\t", "\t2e+00\t"), "rs1"),
    ],
)
def test_variant_ids(tmp_path, change, name):
    model = Ridge().fit(read_bed(edited(tmp_path, ".bim", change)), y)
    assert model.feature_names_in_[1] == name


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let a mapped file be cut short.")
@each("use", [np.asarray, pickle.dumps, lambda X: Lasso(0.1).fit(hstack([X])[::2], y[::2])])
def test_a_file_truncated_after_opening(tmp_path, use):
    X = read_bed(path := write_bed(tmp_path, CALLS))
    os.truncate(path, 0)
    with pytest.raises(ValueError, match="has changed since it was opened"):
        use(X)


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open file be replaced.")
def test_an_open_file_outlives_its_name(tmp_path):
    X = read_bed(path := write_bed(tmp_path, CALLS))
    write_bed(tmp_path, CALLS[::-1], stem="other").replace(path)
    assert_allclose(X, imputed(CALLS))


@each("change", [{"calls": CALLS[::-1]}, {"calls": CALLS, "alleles": ["GA"] * 6}])
def test_a_pickle_opens_only_the_same_genotypes(tmp_path, change):
    stored = pickle.dumps(read_bed(write_bed(tmp_path, CALLS))[:9])
    write_bed(tmp_path, **change)
    with pytest.raises(ValueError, match="has changed since this matrix was pickled"):
        pickle.loads(stored)
    write_bed(tmp_path, CALLS)
    assert_allclose(pickle.loads(stored), imputed(CALLS)[:9])


def test_a_pickle_of_a_large_file_also_checks_its_time(tmp_path, monkeypatch):
    monkeypatch.setattr(plink, "LARGEST_CHECKSUMMED", 20)
    stored = pickle.dumps(read_bed(path := write_bed(tmp_path, CALLS)))
    assert len(pickle.loads(stored)) == 41
    os.utime(path, (1, 1))
    with pytest.raises(ValueError, match="has changed since this matrix was pickled"):
        pickle.loads(stored)


def test_a_sieved_fit_does_not_copy_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(cost, "FEWEST_SIEVED", 1000)
    n_samples, n_variants = 4000, 100_000
    rng = np.random.default_rng(0)
    path = tmp_path / "cohort.bed"
    path.write_bytes(b"\x6c\x1b\x01" + rng.bytes(n_samples // 4 * n_variants))
    path.with_suffix(".fam").write_text("".join(f"f s{i} 0 0 0 -9\n" for i in range(n_samples)))
    path.with_suffix(".bim").write_text("".join(f"1 v{j} 0 {j} A G\n" for j in range(n_variants)))
    X = read_bed(path)
    y = rng.standard_normal(n_samples)
    assert peak_bytes(lambda: Lasso(0.04).fit(X, y)) < path.stat().st_size

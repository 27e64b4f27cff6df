"""PLINK files as other programs write them, and files that Windows locks while they are open."""

import gc
import os
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
from genotypes import genotypes, write_bed
from numpy.testing import assert_allclose

from fastreg import Lasso, LassoCV, Ridge, read_bed

CALLS = genotypes(30, 8)
Y = np.random.default_rng(0).normal(size=30)
DESCRIPTORS = Path("/proc/self/fd")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_bim_file_in_utf_16(tmp_path, ending):
    names = [f"é{j}" for j in range(8)]
    path = write_bed(tmp_path, CALLS, names)
    bim = path.with_suffix(".bim")
    bim.write_bytes(bim.read_text("utf-8").replace("\n", ending).encode("utf-16"))
    assert Ridge().fit(read_bed(path), Y).feature_names_in_.tolist() == names


def test_chromosome_codes_of_two_characters(tmp_path):
    def cohort(stem, codes):
        loci = [(code, 100) for code in codes.split()]
        return read_bed(write_bed(tmp_path, CALLS, ["."] * 8, loci=loci, stem=stem))

    numbered = cohort("numbered", "1 2 10 20 23 24 25 26")
    padded = cohort("padded", "01 02 10 20 0X 0Y XY 0M")
    model = Ridge().fit(numbered, Y)
    assert_allclose(model.predict(padded), model.predict(numbered))


def test_a_pgen_file_is_not_called_sample_major(tmp_path):
    path = tmp_path / "cohort.pgen"
    path.write_bytes(b"\x6c\x1b\x10" + bytes(20))
    with pytest.raises(ValueError, match="plink2 --make-bed"):
        read_bed(path)


@pytest.mark.parametrize("n_listed", [0, 20, 29])
def test_a_refused_file_is_closed_while_its_error_lives(tmp_path, n_listed):
    path = write_bed(tmp_path, CALLS)
    path.with_suffix(".fam").write_text("f s 0 0 0 -9\n" * n_listed, "utf-8")
    with pytest.raises(ValueError, match="fam") as refusal:
        read_bed(path)
    if sys.platform == "linux":
        assert os.path.realpath(path) not in map(os.path.realpath, DESCRIPTORS.iterdir())
    path.unlink()  # Windows refuses this if the file is open.
    assert refusal.value.__traceback__ is not None


@pytest.mark.parametrize("model", [Lasso(0.1), LassoCV(alphas=5, cv=3), Ridge()], ids=repr)
def test_a_model_does_not_keep_the_file_open(tmp_path, model):
    X = read_bed(write_bed(tmp_path, CALLS))
    file = weakref.ref(X._file)
    gc.disable()
    try:
        model.fit(X, Y).predict(X)
        del X
        assert file() is None
    finally:
        gc.enable()

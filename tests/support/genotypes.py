"""Genotypes, with -1 for a missing call, and PLINK files that hold them."""

import numpy as np


def genotypes(n, p, seed=0):
    """The last three variants are constant, all missing, and a copy of the first."""
    rng = np.random.default_rng(seed)
    calls = rng.binomial(2, rng.uniform(0.1, 0.5, p), (n, p)).astype(np.int8)
    calls[:, -3] = 2
    calls[rng.random((n, p)) < 0.05] = -1
    calls[:, -2], calls[:, -1] = -1, calls[:, 0]
    return calls


def imputed(calls):
    is_known = calls >= 0
    means = (calls * is_known).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
    return np.where(is_known, calls, means)


def write_bed(folder, calls, names=None, *, alleles=None, loci=None, stem="cohort"):
    """Each of `alleles` is a pair, and each of `loci` a chromosome and a position."""
    path, (n, p) = folder / f"{stem}.bed", calls.shape
    codes = np.pad(np.array([3, 2, 0, 1], np.uint8)[calls.T], [(0, 0), (0, -n % 4)])
    packed = codes.reshape(p, -1, 4) @ np.array([1, 4, 16, 64], np.uint8)
    path.write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    path.with_suffix(".fam").write_text("".join(f"f s{i} 0 0 0 -9\n" for i in range(n)))
    names = names or [f"rs{j}" for j in range(p)]
    alleles = alleles or ["AG"] * p
    loci = loci or [(1, j + 1) for j in range(p)]
    lines = (
        f"{chromosome}\t{name}\t0\t{position}\t{counted}\t{other}\n"
        for name, (chromosome, position), (counted, other) in zip(names, loci, alleles, strict=True)
    )
    path.with_suffix(".bim").write_text("".join(lines), encoding="utf-8")
    return path

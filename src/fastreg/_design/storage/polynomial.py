"""Products of columns, made when they are asked for.

For prefixes P and columns X, the gradients of all their terms are one matrix product, (r * P)' X.
With both sides scaled to norm one, its rounding error is at most (n + 8) u |r * P|, where u is the
unit roundoff (Higham, 2002, section 3.1). A sieve adds that, and so may use float32.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse

from fastreg._design.precision import EPSILON
from fastreg._design.sample import Sample
from fastreg._design.storage.lazy import LazyStorage, require_expandable
from fastreg._design.storage.products import Products, Request
from fastreg._design.storage.sparse import SparseStorage
from fastreg._design.storage.storage import BLOCK_VALUES, TINY, Result, Storage
from fastreg._design.terms import Terms
from fastreg._native import cost
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Floats, Indices

MOST_TERMS = 2**31  # With this many terms, coef_ alone takes 17 GB.
VALUE_WORK = 8.0  # The work of making one value and using it.
# The range of rows in one matrix product. Fewer would slow it, and more would leave the cache.
GEMM_ROWS = 256, 1024
OPERAND_VALUES = 2**21  # One thread holds this many values of r * P, or of the product.
LONGEST_FLOAT32 = 20_000  # Beyond this many rows, the bound on float32's rounding is too loose.
# Up to this many terms have their deviations on a sample kept between passes.
MOST_REMEMBERED = 2**22
UNDERFLOW = 1e-30  # This bounds what float32 loses of values that are tiny for their column.

Lines: TypeAlias = Any  # an array or a CSR array, with a row for each column. `*` is elementwise


class PolynomialStorage(LazyStorage):
    def __init__(self, lines: Lines, terms: Terms) -> None:
        """`lines` is the transposed input, in float64: C-ordered or CSR."""
        if terms.size > MOST_TERMS:
            raise ValueError(
                f"This polynomial has {terms.size:,} terms, and the limit is {MOST_TERMS:,}. Lower "
                "the degree, or use fewer columns."
            )
        self.lines = lines
        self.terms = terms
        self.shape = (lines.shape[1], terms.size)
        self.pass_work = VALUE_WORK * self.shape[0] * self.shape[1]
        self._deviations: WeakKeyDictionary[Sample, Floats] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[type, tuple[Lines, Terms]]:
        return PolynomialStorage, (self.lines, self.terms)

    @property
    def is_sieved(self) -> bool:  # type: ignore[override]
        return self.shape[1] >= cost.FEWEST_SIEVED_TERMS

    def gather(self, rows: Indices, features: Indices) -> Floats:
        require_expandable(len(rows), len(features))
        out = np.empty((len(features), len(rows)))
        lines = self.lines
        if not np.array_equal(rows, np.arange(self.shape[0])):
            lines = lines[:, rows] if sparse.issparse(lines) else lines.take(rows, axis=1)

        def fill(part: slice) -> None:
            for at in blocks(part, max(BLOCK_VALUES // max(len(rows), 1), 1)):
                for is_own, factors in self.terms.by_degree(features[at]):
                    out[at][is_own] = _dense(_multiplied(lines, factors))

        parallel_map(fill, split(len(features), VALUE_WORK * out.size))
        return out

    def take_rows(self, rows: Indices) -> Storage:
        if sparse.issparse(self.lines):
            return PolynomialStorage(self.lines[:, rows], self.terms)
        return PolynomialStorage(self.lines.take(rows, axis=1), self.terms)

    def take_columns(self, features: Indices) -> Storage:
        if not sparse.issparse(self.lines):
            return super().take_columns(features)
        parts = [_multiplied(self.lines, factors) for _, factors in self.terms.by_degree(features)]
        return SparseStorage(sparse.csc_array(sparse.vstack(parts).T))

    def map_products(
        self, request: Request, function: Callable[[Products], Result], start: int = 0
    ) -> list[Result]:
        is_single = not request.is_precise and self.shape[0] <= LONGEST_FLOAT32
        dtype = np.float32 if is_single and not sparse.issparse(self.lines) else np.float64
        columns = self._unit[0].astype(dtype, copy=False)
        for sample in request.samples:
            if self.shape[1] <= MOST_REMEMBERED and sample not in self._deviations:
                self._deviations[sample] = np.full(self.shape[1], np.nan)

        def run(task: tuple[int, slice]) -> Result:
            products = self._products(request, *task, columns)
            return function(products._replace(start=start + products.start))

        results = parallel_map(run, self._runs(len(request.vectors)))
        if self.terms.degrees[0] == 0:
            results += self.take_columns(np.zeros(1, np.intp)).map_products(
                request, function, start
            )
        return results

    def _runs(self, n_vectors: int) -> list[tuple[int, slice]]:
        """Cut the terms into runs, each with a degree and the prefixes of one matrix product."""
        n_rows = self.shape[0]
        n_columns = self.terms.n_columns
        runs = []
        for degree in filter(None, self.terms.degrees):
            firsts = self.terms.levels[degree].firsts
            # With eight runs or more, little of the product falls outside the triangle.
            height = np.clip(n_vectors * len(firsts) // 8, *GEMM_ROWS)
            height = min(height, OPERAND_VALUES // max(n_rows, n_columns), 2 * n_rows)
            for at in blocks(slice(0, len(firsts)), max(int(height) // n_vectors, 1)):
                if firsts[at].min() < n_columns:  # Some column can follow one of these prefixes.
                    runs.append((degree, at))
        return runs

    def largest_norm(self, sample: Sample) -> float:
        """By Hölder's inequality, a term of degree d is no larger than some column's d-th power."""
        weights = sample.spread(sample.weights)
        squares = self.lines * self.lines
        with np.errstate(over="ignore", invalid="ignore"):
            means = [(squares**d @ weights).max() if d else 1.0 for d in self.terms.degrees]
        return float(np.sqrt(np.max(means)))

    @cached_property
    def _unit(self) -> tuple[Lines, Floats]:
        return _normalised(self.lines)

    def _products(self, request: Request, degree: int, at: slice, columns: Lines) -> Products:
        """Return the products with the terms that have these prefixes, in the columns' dtype."""
        firsts, starts = self.terms.levels[degree]
        dtype = columns.dtype
        n_rows = self.shape[0]
        numbers = np.arange(at.start, at.stop)
        least = int(firsts[at].min())
        prefixes, row_scales = _normalised(
            _multiplied(self.lines, self.terms.factors(degree - 1, numbers))
        )
        vectors, sizes = _normalised(request.vectors)
        if sparse.issparse(prefixes):
            weighted = sparse.vstack([prefixes * vector for vector in vectors]).tocsr()
        else:
            weighted = vectors.astype(dtype)[:, None] * prefixes.astype(dtype)
        values = _dense(weighted.reshape((-1, n_rows)) @ columns[least:].T)
        values = values.reshape(len(vectors), len(numbers), -1)
        norms = np.sqrt((prefixes * prefixes) @ (vectors**2).T).T  # These are |r * P|.
        rounding = (n_rows + 8) * np.finfo(dtype).eps / 2
        errors = np.where(norms == 0, 0.0, norms * rounding + UNDERFLOW)
        products = Products(
            self.terms.start_of(degree) + int(starts[at.start]), values, errors,
            np.outer(sizes, row_scales), self._unit[1][least:], firsts[at] - least, [],
        )  # fmt: skip
        deviations = [
            self._deviation(each, prefixes, row_scales, products) for each in request.samples
        ]
        return products._replace(deviations=deviations)

    def _deviation(self, sample: Sample, prefixes: Lines, scales: Floats, of: Products) -> Floats:
        known = self._deviations.get(sample)
        if known is not None and not np.isnan(known[of.span]).any():
            return known[of.span]
        deviations = _least_deviations(prefixes, self._unit[0][-len(of.column_scales) :], sample)
        sizes = np.outer(scales, of.column_scales)
        np.multiply(deviations, sizes, out=deviations, where=deviations < np.inf)
        deviations = deviations[np.arange(len(of.column_scales)) >= of.firsts[:, None]]
        if known is not None:
            known[of.span] = deviations
        return deviations


def _least_deviations(left: Lines, right: Lines, sample: Sample) -> Floats:
    """Bound from below the deviation of each product of two lines. A constant gets infinity.

    With the lines as a + p and b + x, for constants a and b, a product varies as a x + b p + p x.
    So a large offset, as of years, does not cancel.
    """
    weights = sample.spread(sample.weights)
    a, p = _shifted(left, sample)
    b, x = _shifted(right, sample)
    a = a[:, None]
    pp = p * p
    xx = x * x
    wp = p * weights
    wpp = pp * weights
    px, pxx, ppx, ppxx = (_dense(one @ other.T) for one in (wp, wpp) for other in (x, xx))
    mean = a * (x @ weights) + b * (p @ weights)[:, None] + px
    size = a**2 * (xx @ weights) + b**2 * (pp @ weights)[:, None] + ppxx
    variance = size + 2 * (a * b * px + a * pxx + b * ppx) - mean**2
    least = np.sqrt((variance - 8 * (len(weights) + 8) * EPSILON * size).clip(0))
    return np.where(size > 0, (least - 4 * EPSILON * np.abs(a * b)).clip(0), np.inf)


def _shifted(lines: Lines, sample: Sample) -> tuple[Floats, Lines]:
    """Return a typical value of each line, and the lines less that.

    Sparse lines stay as they are.
    """
    if sparse.issparse(lines):
        return np.zeros(lines.shape[0]), lines
    shifts = np.sort(lines[:, sample.pilot], axis=1)[:, len(sample.pilot) // 2]
    return shifts, lines - shifts[:, None]


def _multiplied(lines: Lines, factors: Indices) -> Lines:
    """Return a line for each column of `factors`: the product of the lines that it names."""
    if not len(factors):
        ones = np.ones((factors.shape[1], lines.shape[1]))
        return sparse.csr_array(ones) if sparse.issparse(lines) else ones
    product = lines[factors[0]]
    with np.errstate(over="ignore", invalid="ignore"):  # the first pass names the cause
        for more in factors[1:]:
            product = product * lines[more]
    return product


def _dense(lines: Lines) -> Floats:
    return lines.toarray() if sparse.issparse(lines) else lines


def _normalised(lines: Lines) -> tuple[Lines, Floats]:
    """Return the lines divided by their norms, and those norms."""
    with np.errstate(all="ignore"):
        norms = np.sqrt((lines * lines).sum(axis=1))
        is_tiny = norms < TINY
        if is_tiny.any() and not sparse.issparse(lines):
            norms[is_tiny] = np.hypot.reduce(np.abs(lines[is_tiny]), axis=1)
        scaled = lines * (1 / np.where(norms > 0, norms, 1.0))[:, None]
    return sparse.csr_array(scaled) if sparse.issparse(lines) else scaled, norms

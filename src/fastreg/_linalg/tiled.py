"""Dense matrix operations, cut into tasks that each write their own tile of the result.

The tiles follow from the shapes alone, so the result is the same on any number of threads, and
Ctrl-C is seen between them. See Buttari, Langou, Kurzak and Dongarra (2009).
"""

import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Literal, TypeVar

import numpy as np
from scipy.linalg import lapack

import fastreg._linalg.cholesky_loops as cholesky_loops
import fastreg._linalg.squares as squares
from fastreg._linalg import blas
from fastreg._native import cost
from fastreg._native.dispatch import vector_width
from fastreg._native.threads import blocks, parallel_map, split
from fastreg._types import Floats

CACHED_VALUES = 2**16  # Elementwise steps take this many values at a time, which stay in cache.
BLOCKS_PER_TASK = 3  # A task of this many such blocks repays waking a thread.
# Cross-products take this many rows at a time: deep enough for BLAS, small enough for the cache.
SLAB_ROWS = 1024
BAND_SLAB_ROWS = 768  # Our own kernel takes this many rows at a time, in four parts.
STRIPS = 8  # With this many strips a side, a triangle has 36 tiles: two for each of 16 cores.
# For a matrix of one tile, the rows are cut into this many parts, or more if their sums are small.
FEWEST_SHARES = 4
TILE_GRAIN = 24  # Tiles are multiples of this, and so of the usual BLAS kernels' widths.

Result = TypeVar("Result")
Tile = tuple[slice, slice]


def outruns_blas(order: int) -> bool:
    """Whether our own kernels square or factor a matrix of this order sooner than BLAS does."""
    return order <= cost.LARGEST_OWN_SQUARES[vector_width()]


def strips(length: int) -> list[slice]:
    """Return the sides of the tiles."""
    if length <= cost.LARGEST_UNTILED:
        return [slice(0, length)]
    edge = -(-length // (STRIPS * TILE_GRAIN)) * TILE_GRAIN
    return list(blocks(slice(0, length), min(max(edge, cost.SMALLEST_TILE), cost.LARGEST_TILE)))


def by_rows(function: Callable[[slice], Result], n_rows: int, width: int) -> list[Result]:
    """Map an elementwise step over blocks of rows, so that its temporaries are small."""
    if n_rows * width <= CACHED_VALUES:
        return [function(slice(0, n_rows))]
    parts = list(blocks(slice(0, n_rows), max(CACHED_VALUES // width, 1)))
    tasks = [parts[at] for at in blocks(slice(0, len(parts)), BLOCKS_PER_TASK)]
    results = parallel_map(lambda task: [function(at) for at in task], tasks)
    return [result for task in results for result in task]


def total(parts: Iterable[Floats]) -> Floats:
    """Sum the parts in the memory of the first.

    If the sum is not finite, the caller names the cause.
    """
    first, *others = parts
    if not others:
        return first
    with np.errstate(all="ignore"):
        return reduce(operator.iadd, others, first)


def product(left: Floats, right: Floats) -> Floats:
    """Return left @ right."""
    if left.size * right.shape[1] <= cost.SMALLEST_TILE**3:
        return left @ right
    out = np.empty((len(left), right.shape[1]), np.result_type(left, right))

    def multiply(tile: Tile) -> None:
        np.matmul(left[tile[0]], right[:, tile[1]], out=out[tile])

    parallel_map(multiply, [(i, j) for i in strips(len(out)) for j in strips(out.shape[1])])
    return out


def plus_product(matrix: Floats, left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    """Return matrix + left @ right, for a product of low rank."""
    result = np.empty(matrix.shape) if out is None else out

    def add(at: slice) -> None:
        with np.errstate(all="ignore"):  # If the result is not finite, the caller says why.
            np.add(matrix[at], np.dot(left[at], right), out=result[at])

    by_rows(add, *matrix.shape)
    return result


def gram(
    write: Callable[[slice, Floats], None],
    shape: tuple[int, int],
    order: Literal["C", "F"],
    dtype: type[np.floating] = np.float64,
) -> Floats:
    """Return B.T @ B in float64, summed in `dtype`. `write(at, out)` puts B[at] in `out`."""
    depth, width = shape
    if width > cost.LARGEST_UNTILED and outruns_blas(width):
        return _gram_by_bands(write, shape, dtype)
    sides = strips(width)
    slab_rows = max(SLAB_ROWS, CACHED_VALUES // width)

    def accumulate(part: slice) -> Floats:
        out = np.zeros((width, width), dtype)
        buffer = np.empty((min(slab_rows, part.stop - part.start), width), dtype, order)
        for at in blocks(part, slab_rows):
            slab = buffer[: at.stop - at.start]
            if len(sides) == 1:
                write(at, slab)
            else:
                by_rows(partial(_write_part, write, at.start, slab), *slab.shape)
            parallel_map(partial(_add_tile, out, slab, 1.0), _upper_tiles(sides))
        return out

    if len(sides) > 1:
        return _mirrored(accumulate(slice(0, depth)))
    # One tile is too few tasks, but is so small that each share of the rows can have its own.
    work = depth * width * (1 + cost.PRODUCT_WORK * width / 2)
    parts = split(depth, work, SLAB_ROWS // 2, max(FEWEST_SHARES, depth // (8 * width)))
    return _mirrored(total(parallel_map(accumulate, parts)))


def _gram_by_bands(
    write: Callable[[slice, Floats], None], shape: tuple[int, int], dtype: type[np.floating]
) -> Floats:
    depth, width = shape
    stride = 16 * (-(-width // 16) | 1)  # An odd number of cache lines avoids conflicts.
    out = np.zeros((width, width), dtype)
    buffer = np.empty((min(BAND_SLAB_ROWS, depth), stride), dtype)[:, :width]
    for at in blocks(slice(0, depth), len(buffer)):
        slab = buffer[: at.stop - at.start]
        parts = split(len(slab), 8.0 * slab.size, TILE_GRAIN)
        parallel_map(partial(_write_part, write, at.start, slab), parts)
        squares.add_square(out, slab)
    return _mirrored(out)


def square(matrix: Floats) -> Floats:
    """Return matrix.T @ matrix."""
    width = matrix.shape[1]
    is_own = matrix.size and matrix.strides[1] == matrix.itemsize and outruns_blas(width)
    if width <= cost.LARGEST_UNTILED and not (is_own and width >= TILE_GRAIN):
        return matrix.T @ matrix
    out = np.zeros((width, width), matrix.dtype)
    if is_own:
        squares.add_square(out, matrix)
    else:
        parallel_map(partial(_add_tile, out, matrix, 1.0), _upper_tiles(strips(width)))
    return _mirrored(out)


def factor(upper: Floats) -> bool:
    """Turn the upper triangle of a C-ordered matrix into its Cholesky factor, and clear the rest.

    Return whether the matrix is positive definite.
    """
    if outruns_blas(len(upper)):
        return bool(cholesky_loops.factor(upper))
    sides = strips(len(upper))
    for index, at in enumerate(sides):
        if not cholesky_loops.factor(upper[at, at]):
            return False
        if upper[at, : at.start].any():  # Clearing fresh pages would make them take memory.
            upper[at, : at.start] = 0.0
        rest = sides[index + 1 :]
        if rest:
            divide = partial(blas.divide, upper=upper[at, at], transposed=True)
            parallel_map(divide, [upper[at, side] for side in rest])
            parallel_map(partial(_add_tile, upper, upper[at], -1.0), _upper_tiles(rest))
    return True


def divide(out: Floats, upper: Floats, transposed: bool = False) -> Floats:
    """Overwrite `out` with inverse(upper) @ out, or the same with upper.T."""
    parts = split(out.shape[1], cost.PRODUCT_WORK * out.size * len(out) / 2, TILE_GRAIN)
    parallel_map(lambda at: _substitute(out[:, at], upper, transposed), parts)
    return out


def inverse(upper: Floats) -> Floats:
    """Return the inverse of an upper triangular matrix."""
    if len(upper) <= cost.LARGEST_UNTILED:
        return lapack.dtrtri(upper)[0] if upper.size else upper
    out = np.eye(len(upper), order="F")

    def invert(at: slice) -> None:
        _substitute(out[: at.stop, at], upper[: at.stop, : at.stop], False)

    parallel_map(invert, list(blocks(slice(0, len(out)), cost.SMALLEST_TILE))[::-1])
    return out


def _substitute(out: Floats, upper: Floats, transposed: bool) -> None:
    step = 2 * cost.LARGEST_TILE
    for at in blocks(slice(0, len(out)), step):
        if transposed:
            out[at] -= upper[: at.start, at].T @ out[: at.start]
        else:
            at = slice(len(out) - at.stop, len(out) - at.start)
            out[at] -= upper[at, at.stop :] @ out[at.stop :]
        blas.divide(out[at], upper[at, at], transposed)


def _upper_tiles(sides: list[slice]) -> list[Tile]:
    """List the upper tiles. Those on the diagonal are half the work, so they go last."""
    above = [(rows, columns) for i, rows in enumerate(sides) for columns in sides[i + 1 :]]
    return above + [(side, side) for side in sides]


def _write_part(write: Callable[[slice, Floats], None], start: int, out: Floats, at: slice) -> None:
    write(slice(start + at.start, start + at.stop), out[at])


def _add_tile(out: Floats, block: Floats, sign: float, tile: Tile) -> None:
    rows, columns = tile
    if rows == columns:
        blas.add_square(out[tile], block[:, rows], sign)
    else:
        blas.add_product(out[tile], block[:, rows].T, block[:, columns], sign)


def _mirrored(upper: Floats) -> Floats:
    """Return the symmetric matrix in float64, from its upper triangle."""
    out = upper.astype(float, copy=False)
    squares.mirror(out)
    return out

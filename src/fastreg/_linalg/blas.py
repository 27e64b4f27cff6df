"""BLAS and LAPACK in place, on views, and without the GIL.

SciPy's Python wrappers copy a view and hold the GIL, and NumPy has no triangular solve and cannot
add to a product. So these call the routines that SciPy exports for compiled code.
"""

import ctypes
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import LowLevelCallable, show_config
from scipy.linalg import cython_blas, cython_lapack

from fastreg._types import Floats, Indices

PREFIXES = {np.dtype(np.float32): "s", np.dtype(np.float64): "d"}

_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def add_product(out: Floats, left: Floats, right: Floats, sign: float = 1.0) -> None:
    """out += sign * left @ right"""
    assert (*out.shape, len(right)) == (len(left), right.shape[1], left.shape[1])
    if _is_by_rows(out):
        out, left, right = out.T, right.T, left.T
    turns = (b"T" if _is_by_rows(each) else b"N" for each in (left, right))
    _call("gemm", out.dtype, *turns, *out.shape, len(right), sign, left, right, 1.0, out)


def add_square(out: Floats, block: Floats, sign: float = 1.0) -> None:
    """out += sign * block.T @ block, in the upper triangle only."""
    assert out.shape == (block.shape[1], block.shape[1])
    half = b"L" if _is_by_rows(out) else b"U"
    turn = b"N" if _is_by_rows(block) else b"T"
    _call("syrk", out.dtype, half, turn, len(out), len(block), sign, block, 1.0, out)


def divide(out: Floats, upper: Floats, transposed: bool = False) -> None:
    """out = inverse(upper) @ out, or the same with upper.T."""
    assert upper.shape == (len(out), len(out))
    if out.shape[1] == 1 and out.flags.contiguous:
        half = b"L" if _is_by_rows(upper) else b"U"
        turn = b"T" if transposed ^ _is_by_rows(upper) else b"N"
        return _call("trsv", out.dtype, half, turn, b"N", len(out), upper, out[:, 0], 1)
    side, shape = (b"R", out.shape[::-1]) if _is_by_rows(out) else (b"L", out.shape)
    half = b"L" if _is_by_rows(upper) else b"U"
    turn = b"T" if transposed ^ _is_by_rows(upper) ^ _is_by_rows(out) else b"N"
    _call("trsm", out.dtype, side, half, turn, b"N", *shape, 1.0, upper, out)


def pivoted_cholesky(matrix: Floats, least_pivot: float) -> tuple[Indices, int]:
    """Return the order of the pivots and their number. The factor overwrites the first rows."""
    order = len(matrix)
    half = b"L" if _is_by_rows(matrix) else b"U"
    pivots = np.empty(order, np.intc)
    rank = np.zeros(1, np.intc)
    work = np.empty(2 * order)
    _call("pstrf", work.dtype, half, order, matrix, pivots, rank, least_pivot, work, 0)
    return pivots.astype(np.intp) - 1, int(rank[0])


def _is_by_rows(matrix: Floats) -> bool:
    """Whether the matrix is laid out by rows, so that Fortran sees its transpose."""
    return matrix.strides[0] != matrix.itemsize


def _call(name: str, dtype: np.dtype, *arguments: bytes | int | float | Floats | Indices) -> None:
    """Pass everything by address. A matrix is followed by its leading dimension."""
    real = ctypes.c_float if dtype == np.float32 else ctypes.c_double
    addresses: list[object] = []
    for argument in arguments:
        if isinstance(argument, bytes):
            addresses.append(argument)
        elif not isinstance(argument, np.ndarray):
            kind = real if isinstance(argument, float) else ctypes.c_int
            addresses.append(ctypes.byref(kind(argument)))  # type: ignore[arg-type]
        elif not argument.size:
            return
        else:
            addresses.append(ctypes.c_void_p(argument.ctypes.data))
            if argument.ndim == 2:
                addresses.append(ctypes.byref(ctypes.c_int(_leading_dimension(argument, dtype))))
    _routine(PREFIXES[dtype] + name)(*addresses)


def _leading_dimension(matrix: Floats | Indices, dtype: np.dtype) -> int:
    columns = matrix if matrix.strides[0] == matrix.itemsize else matrix.T
    step = columns.strides[1] // columns.itemsize if columns.shape[1] > 1 else len(columns)
    is_contiguous = columns.strides[0] == columns.itemsize or len(columns) == 1
    if not (columns.dtype == dtype and is_contiguous and step >= len(columns)):
        raise ValueError(f"BLAS needs {dtype} matrices with contiguous rows or columns.")
    return step


def address_of(name: str) -> int:
    """Return the address of a routine, such as "dgemm"."""
    _require_32_bit_integers()
    module = cython_blas if name[1:] in ("gemm", "syrk", "trsm", "trsv") else cython_lapack
    exported = LowLevelCallable.from_cython(module, name)
    return int(_capsule_pointer(exported.function, exported.signature.encode()))


def _require_32_bit_integers() -> None:
    """Refuse a SciPy whose routines would misread the sizes, which are passed as C ints."""
    build = show_config(mode="dicts").get("Build Dependencies", {}).get("blas", {})
    if build.get("cython blas ilp64"):
        raise ImportError(
            "fastreg needs a SciPy whose cython_blas takes 32-bit integers, but this one was built "
            "for 64-bit ones (ILP64). Install SciPy from PyPI or conda-forge."
        )


@cache
def _routine(name: str) -> Callable[..., None]:
    return ctypes.CFUNCTYPE(None)(address_of(name))

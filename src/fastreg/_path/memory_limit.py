"""Refuses a grid whose results cannot fit in memory, before any of them is made."""

import ctypes
import os
import sys

from fastreg._native import cost

# For each alpha, a path holds the alpha and its sorted copy, the gap, and two counts of iterations.
VALUES_PER_ALPHA = 5
# For each alpha, a fold holds its error and the size of its support, and the model a copy of both.
VALUES_PER_FOLD = 4


def require_memory(n_alphas: int, n_coefs: int, n_fold_paths: int = 0) -> None:
    """Refuse results that have so many coefficients and held-out errors for each alpha."""
    n_values = VALUES_PER_ALPHA + int(n_coefs) + VALUES_PER_FOLD * int(n_fold_paths)
    bytes_per_alpha = 8 * n_values
    limit = memory_size()
    if n_alphas * bytes_per_alpha <= limit:
        return
    held = []
    other_remedies = ""
    if n_coefs:
        held.append(f"{n_coefs:,} coefficients")
    if n_fold_paths:
        held.append(f"the errors of {n_fold_paths:,} paths")
        other_remedies = " or fewer splits"
    if n_fold_paths and n_coefs:
        other_remedies += ", or store_path=False"
    contents = f", each with {' and '.join(held)}," if held else ""
    raise ValueError(
        f"{n_alphas:,} alphas{contents} would need "
        f"{n_alphas * bytes_per_alpha / 1e9:,.1f} GB, but this machine has {limit / 1e9:,.1f} GB. "
        f"Use fewer alphas (at most {int(limit // bytes_per_alpha):,} fit, and 100 are usual)"
        f"{other_remedies}."
    )


def memory_size() -> float:
    """Return the machine's physical memory, in bytes."""
    try:
        if sys.platform == "win32":
            status = _MemoryStatus(length=ctypes.sizeof(_MemoryStatus))
            ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.pointer(status))
            size = status.total_physical
        else:
            size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    except (AttributeError, OSError, ValueError):
        size = 0
    return size if size > 0 else cost.ASSUMED_MEMORY


class _MemoryStatus(ctypes.Structure):
    """The MEMORYSTATUSEX of Windows. A call that fails leaves its zeros."""

    _fields_ = (
        ("length", ctypes.c_uint32),
        ("load", ctypes.c_uint32),
        ("total_physical", ctypes.c_uint64),
        ("other_sizes", ctypes.c_uint64 * 6),
    )

"""Chooses the build of the vector kernels that every compiled module calls."""

cdef extern from "kernels.h":
    const Kernels portable_kernels
    const Kernels* supported_avx2_kernels()


def available_kernels():
    """The builds that this processor can run, fastest first."""
    return ["avx2", "portable"] if supported_avx2_kernels() else ["portable"]


def active_kernels():
    return "portable" if kernels == &portable_kernels else "avx2"


def use_kernels(name):
    global kernels
    if name not in available_kernels():
        raise ValueError(f"No {name!r} kernels here. Choose from {available_kernels()}.")
    kernels = supported_avx2_kernels() if name == "avx2" else &portable_kernels


use_kernels(available_kernels()[0])

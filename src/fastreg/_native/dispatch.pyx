"""Chooses the build of the vector kernels that every compiled module calls."""

cdef extern from "kernels.h":
    const Kernels portable_kernels
    const Kernels* supported_avx2_kernels()
    const Kernels* supported_avx512_kernels()

cdef int width


cdef const Kernels* build_named(name):
    if name == "portable":
        return &portable_kernels
    return supported_avx512_kernels() if name == "avx512" else supported_avx2_kernels()


def available_kernels():
    """Return the builds that this processor can run, fastest first."""
    return [name for name in ("avx512", "avx2", "portable") if build_named(name)]


def active_kernels():
    return [name for name in available_kernels() if build_named(name) == kernels][0]


def vector_width():
    """Return the number of doubles in a vector of the kernels in use."""
    return width


def use_kernels(name):
    global kernels, width
    if name not in available_kernels():
        raise ValueError(f"No {name!r} kernels here. Choose from {available_kernels()}.")
    kernels = build_named(name)
    width = {"avx512": 8, "avx2": 4, "portable": 2}[name]


use_kernels(available_kernels()[0])

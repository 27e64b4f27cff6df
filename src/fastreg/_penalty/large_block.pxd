from fastreg._design.panels.panel cimport Panel
from fastreg._native.runtime cimport Meter
from fastreg._penalty.block cimport GroupProblem

cdef enum:
    SCRATCH_ROWS = 3  # Each `workspace` below has this many values for every column of the group.

cdef int describe_dummies(
    GroupProblem block, Panel panel, const Py_ssize_t* slots, double largest, double* workspace
) except -1 nogil
cdef void solve_dummies(
    GroupProblem block, double* workspace, double largest, double noise
) noexcept nogil
cdef int solve_on_panel(
    GroupProblem block, Panel panel, const Py_ssize_t* slots, double* workspace, double noise,
    Meter* meter,
) except -1 nogil

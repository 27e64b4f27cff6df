from fastreg._design.panels.panel cimport Panel
from fastreg._native.runtime cimport Meter
from fastreg._solver.block cimport Block

cdef enum:
    ROOM_ROWS = 3  # each `room` below has so many values for every column of the group

cdef int describe_dummies(
    Block block, Panel panel, const Py_ssize_t* slots, double largest, double* room
) except -1 nogil
cdef void solve_dummies(
    Block block, const double* room, double largest, double noise
) noexcept nogil
cdef int solve_on_panel(
    Block block, Panel panel, const Py_ssize_t* slots, double* room, double noise, Meter* meter
) except -1 nogil

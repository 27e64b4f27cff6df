from fastreg._native.team cimport Task

# From cost.py.
cdef double PRODUCT_WORK, ENTRY_WORK, CALL_WORK, CHECK_INTERVAL, CACHE_VALUES, MEMORY_WORK

cdef struct Meter:
    double total
    double checked

cdef int check_interrupt() except -1 nogil
cdef int run_split(
    Task task, void* context, Py_ssize_t length, Py_ssize_t grain, double work
) except -1 nogil
cdef object aligned_rows(Py_ssize_t n_rows, Py_ssize_t length)


cdef inline int spend(Meter* meter, double work) except -1 nogil:
    meter.total += work
    if meter.total - meter.checked > CHECK_INTERVAL:
        meter.checked = meter.total
        check_interrupt()
    return 0


cdef inline double stream_work(double n_values) noexcept nogil:
    """Return the work of a multiply-add in a pass over this many values."""
    return 1.0 + (MEMORY_WORK - 1.0) * min(n_values / CACHE_VALUES, 1.0)


cdef inline Py_ssize_t count_tasks(double most) noexcept nogil:
    """Return the largest power of two up to `most`, or 1. The usual numbers of cores share it."""
    cdef Py_ssize_t count = 1
    while 2 * count <= most:
        count *= 2
    return count

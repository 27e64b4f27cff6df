# Work is counted in multiply-adds on data that streams from cache. Every choice between methods
# is made by that count and never by the clock, so that results repeat.
cdef extern from *:
    """
    #define PRODUCT_WORK 0.3     /* a multiply-add inside a matrix product */
    #define ENTRY_WORK 6.0       /* a stored value of a sparse column */
    #define CALL_WORK 100.0      /* starting and finishing a short loop */
    #define CHECK_INTERVAL 1e8   /* between looks for Ctrl-C: some tens of milliseconds */
    """
    const double PRODUCT_WORK, ENTRY_WORK, CALL_WORK, CHECK_INTERVAL

ctypedef void (*Task)(void* context, Py_ssize_t start, Py_ssize_t stop) noexcept nogil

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

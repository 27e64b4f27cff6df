"""The threads of one fit. Python's tasks and compiled loops borrow from the same count, so a thread
that has no fold left to solve takes a share of the products of those that are still running.
"""

from fastreg._native import cost


cdef extern from "workers.h" nogil:
    ctypedef struct Spare
    Spare* spare_new(Py_ssize_t count)
    void spare_free(Spare* spare)
    Py_ssize_t spare_take(Spare* spare, Py_ssize_t most)
    void spare_add(Spare* spare, Py_ssize_t count)
    void set_thread_team(void* team)
    void* thread_team()
    void run_on_workers(Task, void*, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t, Py_ssize_t)
    void forget_workers()


cdef double SHARE_WORK = cost.SHARE_WORK, TASK_WORK = cost.TASK_WORK
# Long loops are cut into this many parts per thread, so that a slow core holds up little.
cdef Py_ssize_t PARTS_PER_THREAD = 4


cdef class Team:
    """The threads that a fit may use, with a count of those that are spare."""

    cdef Spare* spare
    cdef readonly Py_ssize_t size

    def __cinit__(self, Py_ssize_t size):
        self.spare = spare_new(size - 1)
        self.size = size

    def __dealloc__(self):
        spare_free(self.spare)

    def borrow(self, Py_ssize_t most):
        return spare_take(self.spare, most)

    def give_back(self, Py_ssize_t count):
        spare_add(self.spare, count)


def join(Team team):
    """Make this thread a member, or of none. The caller keeps the team alive meanwhile."""
    set_thread_team(NULL if team is None else <void*> team)


def current():
    return <Team> thread_team() if thread_team() else None


def after_fork():
    forget_workers()


cdef int share(
    Task task, void* context, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t grain, double work
) except -1 nogil:
    """Run the task on as many threads as are spare. Its results must not depend on the cuts."""
    cdef void* team = thread_team()
    cdef Py_ssize_t n_grains = (stop - start + grain - 1) // grain
    cdef Py_ssize_t most = min(<Py_ssize_t> (work / SHARE_WORK), n_grains)
    cdef Py_ssize_t n_helpers = spare_take((<Team> team).spare, most - 1) if team else 0, n_parts
    if n_helpers:
        n_parts = min(<Py_ssize_t> (work / TASK_WORK / (n_helpers + 1)), PARTS_PER_THREAD)
        n_parts = min(max(n_parts, 1) * (n_helpers + 1), most)
        run_on_workers(task, context, start, stop, grain, n_parts, n_helpers)
        spare_add((<Team> team).spare, n_helpers)
    else:
        task(context, start, stop)
    return 0

"""Chooses the kind of Newton step."""

from libc.math cimport INFINITY

from fastreg._penalty.penalty cimport ElasticNetPenalty, is_negligible

from fastreg._solver.newton.cholesky_step import CholeskyStep
from fastreg._solver.newton.dense_steps import BlockStep, GroupStep, OrthogonalStep, SemismoothStep


cdef class CheapestStep(NewtonStep):
    """Takes the cheapest kind of step that suits the penalty.

    If nearly unpenalised columns are too ill-conditioned for the others, it takes an
    `OrthogonalStep`.
    """

    def __init__(self, working):
        self.working = working
        self.is_separable = isinstance(self.working.penalty, ElasticNetPenalty)
        if self.working.penalty.is_grouped:
            kinds = [BlockStep]
        elif self.is_separable:
            kinds = [CholeskyStep, SemismoothStep, OrthogonalStep]
        else:
            kinds = [GroupStep, SemismoothStep, OrthogonalStep]
        self.steps = [kind(working) for kind in kinds]
        self.stop = max(len(kinds) - 1, 1)
        for i, step in enumerate(self.steps):
            self.pointers[i] = <void*> step

    def counts(self):
        return {type(step).__name__: self.n_taken[i] for i, step in enumerate(self.steps)}

    cdef int examine(self) except -1 nogil:
        """Find out whether, at this alpha, only an `OrthogonalStep` is accurate enough."""
        cdef Py_ssize_t count = 0
        for slot in range(self.working.at.size):
            count += is_negligible(&self.working.at.terms[slot], 1.0)
        if count != self.n_negligible and self.working.columns is not None:
            with gil:
                self.choose_kinds()
        self.n_negligible = count
        return 0

    cdef int choose_kinds(self) except -1:
        # This is a method of its own because one with a Python variable takes the GIL on every
        # return.
        last = len(self.steps) - 1
        if not last or not self.working.columns.has_residual:
            return 0
        if self.steps[last].is_needed():
            self.forget()
            self.working.keep_to_columns()
            self.first = last
            self.stop = last + 1
        else:
            self.first = 0
            self.stop = last
        return 0

    cdef resize(self, slots):
        for step in self.steps:
            (<NewtonStep> step).resize(slots)

    cdef double work(self) noexcept nogil:
        cdef double least = INFINITY
        for i in range(self.first, self.stop):
            least = min(least, (<NewtonStep> self.pointers[i]).work())
        return least + self.working.sweep_work()

    cdef int take(self, double accuracy) except -1 nogil:
        cdef Py_ssize_t best = self.first
        cdef double least = INFINITY, work
        for i in range(self.first, self.stop):
            work = (<NewtonStep> self.pointers[i]).work()
            if work < least:
                best = i
                least = work
        for i in range(self.first, self.stop):
            if i != best:
                (<NewtonStep> self.pointers[i]).forget()
        self.n_taken[best] += 1
        self.expected_work = least + self.working.sweep_work()
        return (<NewtonStep> self.pointers[best]).take(accuracy)

    cdef bint is_ready(self) noexcept nogil:
        for i in range(self.first, self.stop):
            if (<NewtonStep> self.pointers[i]).is_ready():
                return True
        return False

    cdef void forget(self) noexcept nogil:
        for i in range(self.first, self.stop):
            (<NewtonStep> self.pointers[i]).forget()

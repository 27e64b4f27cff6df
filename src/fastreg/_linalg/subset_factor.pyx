"""Least squares on one set of columns after another, with a Cholesky factor that follows them."""

from fastreg._linalg.updated_cholesky cimport MOST_APPENDED, UpdatedCholesky
from fastreg._native.runtime cimport Meter, aligned_rows, spend

import numpy as np

# The factor is compacted once this share of its positions has been deleted.
cdef double GAP_SHARE = 0.2


cdef class SubsetFactor:
    """The factor of a subset of columns, which have norm one and keep their labels among calls."""

    cdef UpdatedCholesky cholesky
    cdef double least_pivot
    cdef Meter meter
    cdef object labels  # The labels of the columns in the last call.
    cdef Py_ssize_t[::1] members  # The column at each position, or -1 if it was deleted.
    cdef Py_ssize_t[::1] kept  # The positions that remain when the factor is compacted.
    cdef unsigned char[::1] is_held
    cdef double[:, ::1] band
    cdef double[::1] vector
    cdef Py_ssize_t n_held

    def __init__(self, double least_pivot):
        self.cholesky = UpdatedCholesky()
        self.least_pivot = least_pivot

    def solve(
        self, labels, const double[:, ::1] gram, const double[::1] correlations, subsets,
        Py_ssize_t most,
    ):
        """Return a row of coefficients for each row of `subsets`, and whether it was found.

        It is not found if those columns are nearly dependent, as more than `most` must be.
        """
        cdef const unsigned char[:, ::1] wanted = subsets.view(np.uint8)
        coefs = np.zeros(subsets.shape)
        is_found = subsets.sum(axis=1) <= most
        cdef double[:, ::1] out = coefs
        cdef unsigned char[::1] found = is_found.view(np.uint8)
        cdef Py_ssize_t i, position, size
        self.relabel(labels)
        with nogil:
            for i in range(out.shape[0]):
                if found[i]:
                    self.drop_others(&wanted[i, 0])
                    found[i] = self.add(&wanted[i, 0], gram)
                if not (found[i] and self.n_held):
                    continue
                size = self.cholesky.size
                for position in range(size):
                    self.vector[position] = (
                        correlations[self.members[position]] if self.members[position] >= 0 else 0
                    )
                self.cholesky.forward(&self.vector[0], size, 1, 0)
                self.cholesky.backward(&self.vector[0], size, 1)
                for position in range(size):
                    if self.members[position] >= 0:
                        out[i, self.members[position]] = self.vector[position]
                spend(&self.meter, size * size)
        return coefs, is_found

    cdef relabel(self, labels):
        cdef Py_ssize_t size = self.cholesky.size, position
        places = {label: j for j, label in enumerate(labels.tolist())} if size else {}
        cdef Py_ssize_t[::1] members = np.full(size + 2 * len(labels) + MOST_APPENDED, -1, np.intp)
        self.is_held = np.zeros(len(labels), np.uint8)
        for position in range(size - 1, -1, -1):
            if self.members[position] >= 0:
                members[position] = places.get(self.labels[self.members[position]], -1)
                if members[position] < 0:
                    self.cholesky.delete_column(position, &self.vector[0])
                    self.n_held -= 1
                else:
                    self.is_held[members[position]] = True
        self.labels = labels.tolist()
        self.members = members
        self.kept = members.base.copy()
        self.vector = np.zeros(len(members))

    cdef int drop(self, Py_ssize_t position) except -1 nogil:
        self.cholesky.delete_column(position, &self.vector[0])
        self.is_held[self.members[position]] = False
        self.members[position] = -1
        self.n_held -= 1
        return spend(&self.meter, (self.cholesky.size - position) ** 2)

    cdef int drop_others(self, const unsigned char* wanted) except -1 nogil:
        cdef Py_ssize_t position, count = 0
        for position in range(self.cholesky.size - 1, -1, -1):
            if self.members[position] >= 0 and not wanted[self.members[position]]:
                self.drop(position)
        if self.n_held < (1.0 - GAP_SHARE) * self.cholesky.size:
            for position in range(self.cholesky.size):
                if self.members[position] >= 0:
                    self.kept[count] = position
                    self.members[count] = self.members[position]
                    count += 1
            self.cholesky.keep(&self.kept[0], count)
        return 0

    cdef int add(self, const unsigned char* wanted, const double[:, ::1] gram) except -1 nogil:
        """Return whether all the wanted columns are now in the factor."""
        cdef Py_ssize_t j = 0, old, count, r, position
        cdef const double* row
        while j < gram.shape[0]:
            old = self.cholesky.size
            count = 0
            while j < gram.shape[0] and count < MOST_APPENDED:
                if wanted[j] and not self.is_held[j]:
                    self.members[old + count] = j
                    self.is_held[j] = True
                    count += 1
                j += 1
            if not count:
                break
            if old + count > self.cholesky.capacity:
                with gil:
                    self.cholesky.reserve(old + count)
                    self.band = aligned_rows(MOST_APPENDED, self.cholesky.capacity)
            for r in range(count):
                row = &gram[self.members[old + r], 0]
                for position in range(old + r + 1):
                    self.band[r, position] = (
                        row[self.members[position]] if self.members[position] >= 0 else 0.0
                    )
            self.cholesky.append(&self.band[0, 0], self.band.shape[1], count, self.least_pivot / 2)
            self.n_held += count
            spend(&self.meter, count * old * old)
            for r in range(count):
                if not self.cholesky.upper[old + r, old + r] ** 2 >= self.least_pivot:
                    for position in range(old + r, old + count):
                        self.is_held[self.members[position]] = False
                    self.n_held = self.n_held - count + r
                    self.cholesky.size = old + r
                    return False
        return True

"""Eigenvalues of a small symmetric matrix by Jacobi's rotations, with no call to LAPACK.

See Golub and Van Loan (2013), section 8.5.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, sqrt

cdef enum:
    MOST_SWEEPS = 30  # About six sweeps are needed.


cdef void diagonalise(Py_ssize_t size, double* matrix, double* vectors) noexcept nogil:
    """Leave the eigenvalues on the diagonal of `matrix`, and their vectors in rows."""
    cdef Py_ssize_t p, q, _
    cdef double ratio, tangent, cosine
    cdef bint has_turned = True
    for p in range(size * size):
        vectors[p] = 1.0 if p % (size + 1) == 0 else 0.0
    for _ in range(MOST_SWEEPS):
        has_turned = False
        for p in range(size):
            for q in range(p + 1, size):
                if matrix[p * size + q] ** 2 <= DBL_EPSILON ** 2 * fabs(
                    matrix[p * size + p] * matrix[q * size + q]
                ):
                    continue
                ratio = (matrix[q * size + q] - matrix[p * size + p]) / (2 * matrix[p * size + q])
                tangent = copysign(1.0, ratio) / (fabs(ratio) + sqrt(1.0 + ratio ** 2))
                cosine = 1.0 / sqrt(1.0 + tangent ** 2)
                has_turned = True
                turn(size, 1, cosine, cosine * tangent, matrix + p * size, matrix + q * size)
                turn(size, size, cosine, cosine * tangent, matrix + p, matrix + q)
                turn(size, 1, cosine, cosine * tangent, vectors + p * size, vectors + q * size)
                matrix[p * size + q] = matrix[q * size + p] = 0.0
        if not has_turned:
            return


cdef inline void turn(
    Py_ssize_t count, Py_ssize_t step, double cosine, double sine, double* x, double* y
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        x[i * step], y[i * step] = (
            cosine * x[i * step] - sine * y[i * step], sine * x[i * step] + cosine * y[i * step]
        )

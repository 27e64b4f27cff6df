"""X as a matrix A that is multiplied a block of rows at a time, in float32 or in float64.

A is X itself where that is accurate, and otherwise X less its means.
"""


cdef class Rows:
    @property
    def shape(self):
        return self.n_rows, self.n_columns

    def moments(self, weights):
        """Return each column's weighted sum of values, and of squares."""
        raise NotImplementedError

    cpdef switch_to_float32(self):
        """Pay for a copy in float32."""

    cdef void add_products(self, Pass* task) noexcept nogil:
        """Add (block @ coef).T to the task's table."""

    cdef void add_transposed(self, Pass* task, bint of_squares) noexcept nogil:
        """Add block.T @ table.T to the task's sums. Only sparse rows can square the block first."""

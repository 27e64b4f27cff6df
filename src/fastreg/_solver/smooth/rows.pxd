from fastreg._native.dispatch cimport Lines


cdef struct Pass:  # What one task has for its products with a block of rows.
    Py_ssize_t start
    Lines table  # A line for each class, with a value for each row of the block.
    # These two have the table's type, and the layout that `class_step` and `column_step` give.
    const void* coef
    void* sums
    void* copy  # This has room for `copy_values` values, for a block that must be converted.
    Lines block  # `add_products` leaves here what `add_transposed` may need.


cdef class Rows:
    cdef readonly Py_ssize_t n_rows, n_columns, n_classes, block_length
    cdef readonly object means  # The means of A's columns. They are zero if there is no intercept.
    cdef readonly object scales  # The root mean squares of A's columns about those means.
    cdef readonly double pass_work  # The work of both products with all of A.
    cdef readonly bint prefers_float32  # Whether products are quicker in float32.
    cdef readonly bint may_copy  # Whether `switch_to_float32` would make them so, by a copy.
    cdef Py_ssize_t class_step, column_step, coef_values, copy_values

    cpdef switch_to_float32(self)
    cdef void add_products(self, Pass* task) noexcept nogil
    cdef void add_transposed(self, Pass* task, bint of_squares) noexcept nogil

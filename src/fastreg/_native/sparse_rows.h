// Products of some rows of a CSR matrix with all classes at once, which read each entry once.
#pragma once

#include "kernels.h"
#include "simd.h"

namespace {

// Call body(i, first entry, stop) for each of the rows.
template <typename Body> INLINE void each_row(const SparseRows &rows, Body body) {
    for (ptrdiff_t i = 0; i < rows.count; i++) body(i, rows.starts[rows.picks[i]], rows.starts[rows.picks[i] + 1]);
}

constexpr int AHEAD = 16;  // Lines of coefficients are prefetched this many entries before their use.

template <typename T> void times_one(SparseRows rows, const T *coef, T *table) {
    const double *values = rows.values;
    const int32_t *columns = rows.columns;
    each_row(rows, [&](ptrdiff_t i, ptrdiff_t e, ptrdiff_t stop) {
        double sums[4] = {};
        for (; e + 4 <= stop; e += 4) {
            UNROLL for (int k = 0; k < 4; k++) sums[k] += values[e + k] * coef[columns[e + k]];
        }
        for (; e < stop; e++) sums[0] += values[e] * coef[columns[e]];
        table[i] += T((sums[0] + sums[1]) + (sums[2] + sums[3]));
    });
}

template <typename T> void add_one(SparseRows rows, const T *table, T *sums) {
    const double *values = rows.values;
    const int32_t *columns = rows.columns;
    each_row(rows, [&](ptrdiff_t i, ptrdiff_t e, ptrdiff_t stop) {
        const double factor = table[i];
        for (; e < stop; e++) sums[columns[e]] += T(factor * values[e]);
    });
}

// Both take WIDTH classes at a time. A column's line of classes is padded to a multiple of that.
template <typename T, int WIDTH> void times_many(SparseRows rows, const T *coef, ptrdiff_t step, Lines table) {
    T *out = static_cast<T *>(const_cast<void *>(table.first));
    const ptrdiff_t last = rows.starts[rows.picks[rows.count - 1] + 1] - 1;
    each_row(rows, [&](ptrdiff_t i, ptrdiff_t first, ptrdiff_t stop) {
        for (ptrdiff_t k = 0; k < table.count; k += WIDTH) {
            T sums[WIDTH] = {};
            for (ptrdiff_t e = first; e < stop; e++) {
                PREFETCH(coef + rows.columns[e + AHEAD < last ? e + AHEAD : last] * step + k);
                const T value = T(rows.values[e]), *line = coef + rows.columns[e] * step + k;
                VECTORISE for (int lane = 0; lane < WIDTH; lane++) sums[lane] += value * line[lane];
            }
            for (ptrdiff_t lane = 0; lane < WIDTH && k + lane < table.count; lane++)
                out[(k + lane) * table.stride + i] += sums[lane];
        }
    });
}

template <typename T, int WIDTH>
void add_many(SparseRows rows, Lines table, bool of_squares, T *sums, ptrdiff_t step) {
    const T *given = static_cast<const T *>(table.first);
    const ptrdiff_t last = rows.starts[rows.picks[rows.count - 1] + 1] - 1;
    each_row(rows, [&](ptrdiff_t i, ptrdiff_t first, ptrdiff_t stop) {
        for (ptrdiff_t k = 0; k < table.count; k += WIDTH) {
            T factors[WIDTH] = {};
            for (ptrdiff_t lane = 0; lane < WIDTH && k + lane < table.count; lane++)
                factors[lane] = given[(k + lane) * table.stride + i];
            for (ptrdiff_t e = first; e < stop; e++) {
                PREFETCH(sums + rows.columns[e + AHEAD < last ? e + AHEAD : last] * step + k);
                const T value = T(of_squares ? rows.values[e] * rows.values[e] : rows.values[e]);
                T *__restrict line = sums + rows.columns[e] * step + k;
                VECTORISE for (int lane = 0; lane < WIDTH; lane++) line[lane] += value * factors[lane];
            }
        }
    });
}

template <typename T> void rows_times_as(SparseRows rows, const T *coef, ptrdiff_t step, Lines table) {
    if (step == 1) times_one(rows, coef, static_cast<T *>(const_cast<void *>(table.first)));
    else if (step % 16 == 0) times_many<T, 16>(rows, coef, step, table);
    else if (step % 8 == 0) times_many<T, 8>(rows, coef, step, table);
    else times_many<T, 4>(rows, coef, step, table);
}

template <typename T> void rows_add_as(SparseRows rows, Lines table, bool of_squares, T *sums, ptrdiff_t step) {
    if (step == 1) add_one(rows, static_cast<const T *>(table.first), sums);
    else if (step % 16 == 0) add_many<T, 16>(rows, table, of_squares, sums, step);
    else if (step % 8 == 0) add_many<T, 8>(rows, table, of_squares, sums, step);
    else add_many<T, 4>(rows, table, of_squares, sums, step);
}

void rows_times(SparseRows rows, const void *coef, ptrdiff_t step, Lines table) {
    if (table.is_float32) rows_times_as(rows, static_cast<const float *>(coef), step, table);
    else rows_times_as(rows, static_cast<const double *>(coef), step, table);
}

void rows_add(SparseRows rows, Lines table, int of_squares, void *sums, ptrdiff_t step) {
    if (table.is_float32) rows_add_as(rows, table, of_squares, static_cast<float *>(sums), step);
    else rows_add_as(rows, table, of_squares, static_cast<double *>(sums), step);
}

}  // namespace

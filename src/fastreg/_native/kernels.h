/* The vector kernels. They accumulate in float64, except where they say otherwise. */
#ifndef FASTREG_KERNELS_H
#define FASTREG_KERNELS_H

#include <stddef.h>
#include <stdint.h>

/* A check sets this to 0, to compile what MSVC does. */
#if !defined(FASTREG_GNU_EXTENSIONS) && defined(__GNUC__)
#define FASTREG_GNU_EXTENSIONS 1
#endif

#if FASTREG_GNU_EXTENSIONS
#define PREFETCH(address) __builtin_prefetch(address)
#elif defined(_M_X64)
#include <xmmintrin.h>
#define PREFETCH(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#else
#define PREFETCH(address) ((void)(address))
#endif

#define LARGEST_LOG 700.0 /* The exponential of a slightly larger number overflows. */
#define LARGEST_FIXED 32767

#ifdef __cplusplus
extern "C" {
#endif

/* Contiguous lines of a matrix: its rows in C order, its columns in Fortran order.
   Line i starts at first + stride * (picks ? picks[i] : i), counted in elements. */
typedef struct {
    const void *first;
    ptrdiff_t stride;
    ptrdiff_t count;
    ptrdiff_t length;
    const ptrdiff_t *picks;
    int is_float32;
} Lines;

enum { CODED_FLOAT64, CODED_INT8, CODED_UINT8, CODED_INT16, CODED_PLINK };

/* A line in a narrow type, which stands for the values (x[i] - shift) * weights[i].
   PLINK packs four calls in a byte, from the low bits up: 2, missing, 1 or 0 copies of an allele. */
typedef struct {
    const void *first;
    int type;
    double missing; /* the value of a missing call */
    double shift;
    const double *weights; /* may be NULL */
} Coded;

/* Some rows of a CSR matrix. Row i has the entries from starts[picks[i]] to starts[picks[i] + 1]. */
typedef struct {
    const double *values;
    const int32_t *columns;
    const ptrdiff_t *starts;
    const ptrdiff_t *picks;
    ptrdiff_t count;
} SparseRows;

/* The softmax of `count` samples. The table has a line of logits for each class. */
typedef struct {
    void *table; /* It is overwritten with the probabilities, each times its sample's factor. */
    int is_float32;
    ptrdiff_t stride, n_classes, count;
    const int32_t *classes;
    const double *weights;
    const double *factors;
    double *misses; /* It receives the probability of all classes but a sample's own. */
    double *traces; /* It receives the trace of each sample's Hessian. */
} Softmax;

/* A `shift` may be NULL where it says so. It is subtracted before multiplying, so that a large
   offset does not cancel. `vectors` are float64, but `dots` takes float32 ones beside float32
   lines with no shift. */
typedef struct {
    double (*dot)(ptrdiff_t length, const double *x, const double *y);

    /* y += factor * x */
    void (*axpy)(ptrdiff_t length, double factor, const double *x, double *y);

    /* y += factor * x, and then the dot product of y with z, in one pass */
    double (*axpy_dot)(ptrdiff_t length, double factor, const double *x, double *y, const double *z);

    /* The same three for columns that are stored in float32. The sums are in float64. */
    double (*narrow_dot)(ptrdiff_t length, const float *x, const double *y);
    void (*narrow_axpy)(ptrdiff_t length, double factor, const float *x, double *y);
    double (*narrow_axpy_dot)(ptrdiff_t length, double factor, const float *x, double *y, const float *z);

    /* The least of scale * up - x and scale * down + x; up and down may be infinite */
    double (*least_slack)(ptrdiff_t length, const double *x, double scale, const double *up,
                         const double *down);

    /* out = max(out, x / (scale * up), -x / (scale * down)) */
    void (*raise_ratios)(ptrdiff_t length, const double *x, double scale, const double *up,
                         const double *down, double *out);

    /* (x, y) = (cosine * x + sine * y, cosine * y - sine * x) */
    void (*rotate)(ptrdiff_t length, double cosine, double sine, double *x, double *y);

    /* out[v][l] += sum over i of (lines[l][i] - shift[l]) * vectors[v][i]; shift may be NULL */
    void (*dots)(Lines lines, const double *shift, Lines vectors, double *out, ptrdiff_t out_stride);

    /* out[v][i] += sign * sum over l of (lines[l][i] - shift[i]) * vectors[v][l]; likewise */
    void (*combine)(Lines lines, const double *shift, Lines vectors, double sign, double *out,
                    ptrdiff_t out_stride);

    /* With d = x - shift[j] down column j: out[0..2][j] += sums of w d, w d^2 and w d target */
    void (*summarise_rows)(Lines rows, const double *shift, const double *weights,
                           const double *target, double *out, ptrdiff_t out_stride);
    void (*summarise_columns)(Lines columns, const double *shift, const double *weights,
                              const double *target, double *out, ptrdiff_t out_stride);

    /* out[v] = sum over e of (values[e] - shift) * table[rows[e]][v], for v < width.
       The table's rows are `width` long: 1, 4, 8 or 16. */
    void (*sparse_dots)(ptrdiff_t n_entries, const double *values, const int32_t *rows,
                        double shift, const double *table, ptrdiff_t width, double *out);

    /* out[rows[e]] += factor * values[e]. The rows must be distinct. */
    void (*sparse_axpy)(ptrdiff_t n_entries, const double *values, const int32_t *rows,
                        double factor, double *out);

    /* As dot and axpy, decoding in registers; and out = factor * x */
    double (*coded_dot)(ptrdiff_t length, Coded x, const double *y);
    void (*coded_axpy)(ptrdiff_t length, double factor, Coded x, double *y);
    void (*decode)(ptrdiff_t length, double factor, Coded x, double *out);

    /* The mean of the calls that are not missing, or 0 if all are */
    double (*mean_call)(ptrdiff_t length, const uint8_t *calls);

    /* As dots and combine, with everything in float32 */
    void (*single_dots)(Lines lines, Lines vectors, float *out, ptrdiff_t out_stride);
    void (*single_combine)(Lines lines, Lines vectors, float *out, ptrdiff_t out_stride);

    /* The same for lines of 16-bit integers */
    void (*fixed_dots)(Lines lines, Lines vectors, float *out, ptrdiff_t out_stride);
    void (*fixed_combine)(Lines lines, Lines vectors, float *out, ptrdiff_t out_stride);

    /* out[l][i] * units[l] = (lines[l][i] - shift[i or l]) * factors[i], to the nearest integer.
       Each line's unit makes its largest integer LARGEST_FIXED. */
    void (*to_fixed)(Lines lines, const double *shift, int is_shift_along, const double *factors,
                     int16_t *out, ptrdiff_t out_stride, double *units);

    /* out[i][j] += sign * sum over d of left[d][i] * right[d][j], all in the type of the lines,
       which have no picks. If `is_upper`, some entries below the diagonal are left out. */
    void (*outer_products)(Lines left, Lines right, double sign, int is_upper, void *out,
                           ptrdiff_t out_stride);

    /* out[i][l] = lines[l][i], in the type of the lines, which have no picks */
    void (*turn)(Lines lines, void *out, ptrdiff_t out_stride);

    /* table[k][i] += sum over j of rows[i][j] * coef[j][k], in the type of the table.
       The lines of `coef` are `step` apart: 1 for one class, and else a multiple of 4. */
    void (*rows_times)(SparseRows rows, const void *coef, ptrdiff_t step, Lines table);

    /* sums[j][k] += sum over i of rows[i][j] * table[k][i], likewise.
       With several classes, it may take the rows' squares instead. */
    void (*rows_add)(SparseRows rows, Lines table, int of_squares, void *sums, ptrdiff_t step);

    /* out = exp(factor * x), with the exponent held within LARGEST_LOG of zero */
    void (*exponentials)(ptrdiff_t length, const double *x, double factor, double *out);

    /* Both return the weighted sum of the losses. The derivatives are without the weights. */
    double (*binomial)(ptrdiff_t length, const double *predictors, const double *y,
                       const double *weights, double *residuals, double *curvatures);
    double (*softmax)(Softmax job);
} Kernels;

extern const Kernels portable_kernels;
extern const Kernels avx2_kernels;
extern const Kernels avx512_kernels;

/* Each is NULL if this build or this processor lacks it. */
const Kernels *supported_avx2_kernels(void);
const Kernels *supported_avx512_kernels(void);

#ifdef __cplusplus
}
#endif
#endif

// The kernels of kernels.h. Products are cut into tiles whose sums fit in the registers.
#include "kernels.h"

#include <math.h>

#include "coded.h"
#include "losses.h"
#include "outer.h"
#include "singles.h"
#include "sparse_rows.h"
#include "turn.h"

namespace {

INLINE ptrdiff_t least(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

template <typename T> INLINE const T *line(const Lines &lines, ptrdiff_t i) {
    return static_cast<const T *>(lines.first) + lines.stride * (lines.picks ? lines.picks[i] : i);
}

// Shifted lines are the user's X, which seldom fits in cache. This fetches a later stretch of one.
template <int COUNT, typename T> INLINE void prefetch_ahead(const T *x) {
    constexpr int CACHE_LINE = 64 / sizeof(T);
    UNROLL for (int i = 0; i < COUNT; i += CACHE_LINE) PREFETCH(x + 8 * CACHE_LINE + i);
}

template <typename T> double dot(ptrdiff_t length, const T *x, const double *y) {
    Vec sums[4] = {};
    ptrdiff_t start = 0;
    for (; start + 4 * LANES <= length; start += 4 * LANES) {
        UNROLL for (int k = 0; k < 4; k++)
            sums[k] = multiply_add(load(x + start + k * LANES), load(y + start + k * LANES), sums[k]);
    }
    each_span(start, length, [&](ptrdiff_t i, auto span) {
        sums[3] = multiply_add(span.read(x + i), span.read(y + i), sums[3]);
    });
    return total(add(add(sums[0], sums[1]), add(sums[2], sums[3])));
}

template <typename T> void axpy(ptrdiff_t length, double factor, const T *x, double *y) {
    Vec a = splat(factor);
    ptrdiff_t start = 0;
    for (; start + 4 * LANES <= length; start += 4 * LANES) {
        UNROLL for (int k = 0; k < 4; k++) {
            ptrdiff_t i = start + k * LANES;
            store(y + i, multiply_add(a, load(x + i), load(y + i)));
        }
    }
    each_span(start, length, [=](ptrdiff_t i, auto span) {
        span.write(y + i, multiply_add(a, span.read(x + i), span.read(y + i)));
    });
}

template <typename T> double axpy_dot(ptrdiff_t length, double factor, const T *x, double *y, const T *z) {
    Vec a = splat(factor), sums[4] = {};
    ptrdiff_t start = 0;
    for (; start + 4 * LANES <= length; start += 4 * LANES) {
        UNROLL for (int k = 0; k < 4; k++) {
            ptrdiff_t i = start + k * LANES;
            Vec updated = multiply_add(a, load(x + i), load(y + i));
            store(y + i, updated);
            sums[k] = multiply_add(updated, load(z + i), sums[k]);
        }
    }
    each_span(start, length, [&](ptrdiff_t i, auto span) {
        Vec updated = multiply_add(a, span.read(x + i), span.read(y + i));
        span.write(y + i, updated);
        sums[3] = multiply_add(updated, span.read(z + i), sums[3]);
    });
    return total(add(add(sums[0], sums[1]), add(sums[2], sums[3])));
}

double least_slack(ptrdiff_t length, const double *x, double scale, const double *up, const double *down) {
    Vec factor = splat(scale), rooms = splat(HUGE_VAL);
    ptrdiff_t i = 0;
    for (; i + LANES <= length; i += LANES) {
        Vec value = load(x + i);
        Vec above = subtract(multiply(factor, load(up + i)), value);
        rooms = smaller(rooms, smaller(above, multiply_add(factor, load(down + i), value)));
    }
    double lanes[LANES], room = HUGE_VAL;
    store(lanes, rooms);
    for (double lane : lanes) room = lane < room ? lane : room;
    for (; i < length; i++) room = fmin(room, fmin(scale * up[i] - x[i], scale * down[i] + x[i]));
    return room;
}

void raise_ratios(ptrdiff_t length, const double *x, double scale, const double *up, const double *down,
                  double *out) {
    for (ptrdiff_t i = 0; i < length; i++) {
        double above = up[i], below = -down[i];
        double ratio = x[i] / (scale * (x[i] > 0 ? above : below));
        out[i] = ratio > out[i] ? ratio : out[i];
    }
}

void rotate(ptrdiff_t length, double cosine, double sine, double *x, double *y) {
    Vec c = splat(cosine), s = splat(sine), minus_s = splat(-sine);
    each_span(0, length, [=](ptrdiff_t i, auto span) {
        Vec a = span.read(x + i), b = span.read(y + i);
        span.write(x + i, multiply_add(c, a, multiply(s, b)));
        span.write(y + i, multiply_add(c, b, multiply(minus_s, a)));
    });
}

// Both products read lines of T, and have their vectors and their sums in Real.
template <typename T, bool SHIFTED, typename Real, typename Stored = Real> struct Dots {
    using S = Simd<Real>;
    using Vec = typename S::Vector;
    Lines lines;
    const Real *shift;
    Lines vectors;
    Real *out;
    ptrdiff_t out_stride;

    template <int L, int V> void tile(ptrdiff_t l0, ptrdiff_t v0, ptrdiff_t start, ptrdiff_t stop) const {
        const T *x[L];
        const Stored *y[V];
        Vec sums[L][V] = {};
        UNROLL for (int l = 0; l < L; l++) x[l] = line<T>(lines, l0 + l);
        UNROLL for (int v = 0; v < V; v++) y[v] = line<Stored>(vectors, v0 + v);
        each_span_of<Real>(start, stop, [&](ptrdiff_t i, auto span) {
            Vec a[L];
            UNROLL for (int l = 0; l < L; l++) {
                a[l] = span.read(x[l] + i);
                if (SHIFTED) prefetch_ahead<1>(x[l] + i);
                if (SHIFTED) a[l] = subtract(a[l], S::filled(shift[l0 + l]));
            }
            UNROLL for (int v = 0; v < V; v++) {
                Vec b = span.read(y[v] + i);
                UNROLL for (int l = 0; l < L; l++) sums[l][v] = multiply_add(a[l], b, sums[l][v]);
            }
        });
        UNROLL for (int v = 0; v < V; v++) {
            Real *to = out + (v0 + v) * out_stride + l0;
            UNROLL for (int l = 0; l + 4 <= L; l += 4)
                add_totals(to + l, sums[l][v], sums[l + 1][v], sums[l + 2][v], sums[l + 3][v]);
            UNROLL for (int l = L / 4 * 4; l < L; l++) to[l] += total(sums[l][v]);
        }
    }

    template <int L> void strip(ptrdiff_t l, ptrdiff_t v, ptrdiff_t v_stop, ptrdiff_t start, ptrdiff_t stop) const {
        for (; v + 4 <= v_stop; v += 4) tile<L, 4>(l, v, start, stop);
        if (v_stop - v == 3) tile<L, 3>(l, v, start, stop);
        if (v_stop - v == 2) tile<L, 2>(l, v, start, stop);
        if (v_stop - v == 1) tile<L, 1>(l, v, start, stop);
    }

    void run() const {
        constexpr int L = LANES == 8 ? 4 : 3;  // AVX-512 has twice the registers
        // L lines of a chunk stay in the first-level cache, and a group of vectors in the second.
        const ptrdiff_t chunk = (vectors.count > 4 ? 8192 : 65536) / sizeof(Real), group = 24;
        for (ptrdiff_t start = 0; start < lines.length; start += chunk) {
            ptrdiff_t stop = least(start + chunk, lines.length);
            for (ptrdiff_t v = 0; v < vectors.count; v += group) {
                ptrdiff_t v_stop = least(v + group, vectors.count), l = 0;
                if (vectors.count == 1)
                    for (; l + 2 * L <= lines.count; l += 2 * L) tile<2 * L, 1>(l, v, start, stop);
                for (; l + L <= lines.count; l += L) strip<L>(l, v, v_stop, start, stop);
                for (; l < lines.count; l++) strip<1>(l, v, v_stop, start, stop);
            }
        }
    }
};

template <typename T, bool SHIFTED, typename Real> struct Combine {
    using S = Simd<Real>;
    using Vec = typename S::Vector;
    static constexpr int DEPTH = 16;  // lines read at once: more streams defeat the prefetcher
    static constexpr int GROUP = 32;  // vectors served by one reading of them

    Lines lines;
    const Real *shift;
    Lines vectors;
    Real sign;
    Real *out;
    ptrdiff_t out_stride;

    struct Block {
        const T *x[DEPTH];
        Real weights[DEPTH][GROUP];
        ptrdiff_t depth, n_vectors;
        Real *out;
    };

    template <int W, int V, typename Span>
    INLINE void tile(const Block &block, ptrdiff_t v0, ptrdiff_t i, Span span) const {
        Real *to = block.out + v0 * out_stride + i;
        Vec sums[V][W];
        UNROLL for (int v = 0; v < V; v++) {
            UNROLL for (int w = 0; w < W; w++) sums[v][w] = span.read(to + v * out_stride + w * S::WIDTH);
        }
        for (ptrdiff_t l = 0; l < block.depth; l++) {
            const T *x = block.x[l] + i;
            if (V > 1) PREFETCH(x + 12 * S::WIDTH + 64 / sizeof(Real) * (v0 / 4 % (LANES == 8 ? 3 : 2)));
            if (V == 1 && SHIFTED) prefetch_ahead<W * S::WIDTH>(x);
            Vec a[W];
            UNROLL for (int w = 0; w < W; w++) {
                a[w] = span.read(x + w * S::WIDTH);
                if (SHIFTED) a[w] = subtract(a[w], span.read(shift + i + w * S::WIDTH));
            }
            UNROLL for (int v = 0; v < V; v++) {
                Vec weight = S::filled(block.weights[l][v0 + v]);
                UNROLL for (int w = 0; w < W; w++) sums[v][w] = multiply_add(a[w], weight, sums[v][w]);
            }
        }
        UNROLL for (int v = 0; v < V; v++) {
            UNROLL for (int w = 0; w < W; w++) span.write(to + v * out_stride + w * S::WIDTH, sums[v][w]);
        }
    }

    template <int W, typename Span> INLINE void strip(const Block &block, ptrdiff_t i, Span span) const {
        ptrdiff_t v = 0;
        for (; v + 4 <= block.n_vectors; v += 4) tile<W, 4>(block, v, i, span);
        if (block.n_vectors - v == 3) tile<W, 3>(block, v, i, span);
        if (block.n_vectors - v == 2) tile<W, 2>(block, v, i, span);
        if (block.n_vectors - v == 1) tile<W, 1>(block, v, i, span);
    }

    void add_block(const Block &block, ptrdiff_t i, ptrdiff_t stop) const {
        if (block.n_vectors == 1)
            for (; i + 4 * S::WIDTH <= stop; i += 4 * S::WIDTH) tile<4, 1>(block, 0, i, typename S::WholeSpan{});
        for (; i + 3 * S::WIDTH <= stop; i += 3 * S::WIDTH) strip<3>(block, i, typename S::WholeSpan{});
        each_span_of<Real>(i, stop, [&](ptrdiff_t at, auto span) { strip<1>(block, at, span); });
    }

    void run() const {
        Block block;
        const ptrdiff_t depth = vectors.count < 4 ? DEPTH / 2 : DEPTH;
        for (ptrdiff_t v0 = 0; v0 < vectors.count; v0 += GROUP) {
            block.n_vectors = least(GROUP, vectors.count - v0);
            block.out = out + v0 * out_stride;
            // This much of the output stays in the second-level cache.
            const ptrdiff_t chunk = 196608 / sizeof(Real) / block.n_vectors / 48 * 48;
            for (ptrdiff_t start = 0; start < lines.length; start += chunk) {
                for (ptrdiff_t l0 = 0; l0 < lines.count; l0 += depth) {
                    block.depth = least(depth, lines.count - l0);
                    for (ptrdiff_t l = 0; l < block.depth; l++) block.x[l] = line<T>(lines, l0 + l);
                    for (ptrdiff_t v = 0; v < block.n_vectors; v++) {
                        const Real *vector = line<Real>(vectors, v0 + v) + l0;
                        for (ptrdiff_t l = 0; l < block.depth; l++) block.weights[l][v] = sign * vector[l];
                    }
                    add_block(block, start, least(start + chunk, lines.length));
                }
            }
        }
    }
};

template <template <typename, bool, typename, typename...> class Kernel, typename... Rest>
INLINE void run_for_type(Lines lines, const double *shift, Rest... rest) {
    if (lines.is_float32 && shift) Kernel<float, true, double>{lines, shift, rest...}.run();
    else if (lines.is_float32) Kernel<float, false, double>{lines, shift, rest...}.run();
    else if (shift) Kernel<double, true, double>{lines, shift, rest...}.run();
    else Kernel<double, false, double>{lines, shift, rest...}.run();
}

void dots(Lines lines, const double *shift, Lines vectors, double *out, ptrdiff_t out_stride) {
    if (vectors.is_float32) Dots<float, false, double, float>{lines, nullptr, vectors, out, out_stride}.run();
    else run_for_type<Dots>(lines, shift, vectors, out, out_stride);
}

void combine(Lines lines, const double *shift, Lines vectors, double sign, double *out, ptrdiff_t out_stride) {
    run_for_type<Combine>(lines, shift, vectors, sign, out, out_stride);
}

void single_dots(Lines lines, Lines vectors, float *out, ptrdiff_t out_stride) {
    Dots<float, false, float>{lines, nullptr, vectors, out, out_stride}.run();
}

void single_combine(Lines lines, Lines vectors, float *out, ptrdiff_t out_stride) {
    Combine<float, false, float>{lines, nullptr, vectors, 1.0f, out, out_stride}.run();
}

void fixed_dots(Lines lines, Lines vectors, float *out, ptrdiff_t out_stride) {
    Dots<int16_t, false, float>{lines, nullptr, vectors, out, out_stride}.run();
}

void fixed_combine(Lines lines, Lines vectors, float *out, ptrdiff_t out_stride) {
    Combine<int16_t, false, float>{lines, nullptr, vectors, 1.0f, out, out_stride}.run();
}

template <typename T, int SHIFT_STEP>
double line_to_fixed(ptrdiff_t length, const T *x, const double *shift, const double *factors, const T *next,
                     int16_t *out) {
    Vec zero = splat(0), lowest = zero;
    each_span(0, length, [&](ptrdiff_t i, auto span) {
        Vec origin = SHIFT_STEP ? span.read(shift + i) : splat(*shift);
        Vec value = multiply(subtract(span.read(x + i), origin), span.read(factors + i));
        lowest = smaller(lowest, smaller(value, subtract(zero, value)));
    });
    double lanes[LANES], largest = 1e-290;  // A line of zeros must have a finite scale too.
    store(lanes, lowest);
    for (double lane : lanes) largest = fmax(largest, -lane);
    const double scale = LARGEST_FIXED / largest;
    auto write = [&](ptrdiff_t start, ptrdiff_t count) {
        VECTORISE for (ptrdiff_t i = start; i < start + count; i++) {
            double value = (x[i] - shift[SHIFT_STEP * i]) * factors[i] * scale;
            // Truncation rounds a positive number down, so this sum makes it round to the nearest.
            out[i] = int16_t(int32_t(value + (LARGEST_FIXED + 1.5)) - (LARGEST_FIXED + 1));
        }
    };
    constexpr ptrdiff_t STRETCH = 64;
    ptrdiff_t start = 0;
    for (; start + STRETCH <= length; start += STRETCH) {  // Memory would idle while the cache is read.
        UNROLL for (size_t i = 0; i < STRETCH; i += 64 / sizeof(T)) PREFETCH(next + start + i);
        write(start, STRETCH);
    }
    write(start, length - start);
    return 1 / scale;
}

template <typename T>
void lines_to_fixed(Lines lines, const double *shift, int is_shift_along, const double *factors, int16_t *out,
                    ptrdiff_t out_stride, double *units) {
    for (ptrdiff_t l = 0; l < lines.count; l++, out += out_stride) {
        const T *x = line<T>(lines, l), *next = line<T>(lines, least(l + 1, lines.count - 1));
        units[l] = is_shift_along ? line_to_fixed<T, 1>(lines.length, x, shift, factors, next, out)
                                  : line_to_fixed<T, 0>(lines.length, x, shift + l, factors, next, out);
    }
}

void to_fixed(Lines lines, const double *shift, int is_shift_along, const double *factors, int16_t *out,
              ptrdiff_t out_stride, double *units) {
    auto convert = lines.is_float32 ? lines_to_fixed<float> : lines_to_fixed<double>;
    convert(lines, shift, is_shift_along, factors, out, out_stride, units);
}

struct Summary {
    Vec sum, squares, products;

    // Weighting first lets a row of weight zero hold any finite value, while NaN still spreads.
    INLINE void include(Vec deviation, Vec weight, Vec target) {
        Vec weighted = multiply(weight, deviation);
        sum = add(sum, weighted);
        squares = multiply_add(weighted, deviation, squares);
        products = multiply_add(weighted, target, products);
    }
};

template <typename T, int DEPTH>
void summarise_row_block(const Lines &rows, ptrdiff_t first, const double *shift, const double *weights,
                         const double *target, double *out, ptrdiff_t out_stride) {
    const T *x[DEPTH];
    Vec weight[DEPTH], y[DEPTH];
    UNROLL for (int l = 0; l < DEPTH; l++) {
        x[l] = line<T>(rows, first + l);
        weight[l] = splat(weights[first + l]);
        y[l] = splat(target[first + l]);
    }
    each_span(0, rows.length, [&](ptrdiff_t j, auto span) {
        double *to = out + j;
        Summary summary{span.read(to), span.read(to + out_stride), span.read(to + 2 * out_stride)};
        Vec origin = span.read(shift + j);
        UNROLL for (int l = 0; l < DEPTH; l++) {
            prefetch_ahead<1>(x[l] + j);
            summary.include(subtract(span.read(x[l] + j), origin), weight[l], y[l]);
        }
        span.write(to, summary.sum);
        span.write(to + out_stride, summary.squares);
        span.write(to + 2 * out_stride, summary.products);
    });
}

template <typename T, int WIDTH>
void summarise_column_block(const Lines &columns, ptrdiff_t first, const double *shift, const double *weights,
                            const double *target, double *out, ptrdiff_t out_stride) {
    const T *x[WIDTH];
    Summary summaries[WIDTH] = {};
    UNROLL for (int l = 0; l < WIDTH; l++) x[l] = line<T>(columns, first + l);
    each_span(0, columns.length, [&](ptrdiff_t i, auto span) {
        Vec weight = span.read(weights + i), y = span.read(target + i);
        UNROLL for (int l = 0; l < WIDTH; l++)
            summaries[l].include(subtract(span.read(x[l] + i), splat(shift[first + l])), weight, y);
    });
    UNROLL for (int l = 0; l < WIDTH; l++) {
        out[first + l] += total(summaries[l].sum);
        out[first + l + out_stride] += total(summaries[l].squares);
        out[first + l + 2 * out_stride] += total(summaries[l].products);
    }
}

template <typename Block, typename... Rest>
INLINE void in_blocks(const Lines &lines, int size, Block many, Block one, Rest... rest) {
    ptrdiff_t l = 0;
    for (; l + size <= lines.count; l += size) many(lines, l, rest...);
    for (; l < lines.count; l++) one(lines, l, rest...);
}

void summarise_rows(Lines rows, const double *shift, const double *weights, const double *target,
                    double *out, ptrdiff_t out_stride) {
    auto many = rows.is_float32 ? summarise_row_block<float, 6> : summarise_row_block<double, 6>;
    auto one = rows.is_float32 ? summarise_row_block<float, 1> : summarise_row_block<double, 1>;
    in_blocks(rows, 6, many, one, shift, weights, target, out, out_stride);
}

void summarise_columns(Lines columns, const double *shift, const double *weights, const double *target,
                       double *out, ptrdiff_t out_stride) {
    auto many = columns.is_float32 ? summarise_column_block<float, 3> : summarise_column_block<double, 3>;
    auto one = columns.is_float32 ? summarise_column_block<float, 1> : summarise_column_block<double, 1>;
    in_blocks(columns, 3, many, one, shift, weights, target, out, out_stride);
}

template <int WIDTH>
INLINE void sparse_tile(ptrdiff_t n_entries, const double *values, const int32_t *rows, double shift,
                        const double *table, double *out) {
    constexpr int COUNT = (WIDTH + LANES - 1) / LANES;
    const auto span = [] {
        if constexpr (WIDTH < LANES) return Tail{WIDTH};
        else return Whole{};
    }();
    Vec sums[2][COUNT] = {};  // two chains, to hide the latency of each
    auto include = [&](ptrdiff_t e, Vec *to) {
        Vec value = splat(values[e] - shift);
        const double *row = table + ptrdiff_t(rows[e]) * WIDTH;
        UNROLL for (int w = 0; w < COUNT; w++) to[w] = multiply_add(value, span.read(row + w * LANES), to[w]);
    };
    ptrdiff_t e = 0;
    for (; e + 2 <= n_entries; e += 2) include(e, sums[0]), include(e + 1, sums[1]);
    if (e < n_entries) include(e, sums[0]);
    UNROLL for (int w = 0; w < COUNT; w++) span.write(out + w * LANES, add(sums[0][w], sums[1][w]));
}

void sparse_dots(ptrdiff_t n_entries, const double *values, const int32_t *rows, double shift,
                 const double *table, ptrdiff_t width, double *out) {
    if (width == 16) return sparse_tile<16>(n_entries, values, rows, shift, table, out);
    if (width == 8) return sparse_tile<8>(n_entries, values, rows, shift, table, out);
    if (width == 4) return sparse_tile<4>(n_entries, values, rows, shift, table, out);
    double sums[4] = {};
    ptrdiff_t e = 0;
    for (; e + 4 <= n_entries; e += 4) {
        UNROLL for (int k = 0; k < 4; k++) sums[k] += (values[e + k] - shift) * table[rows[e + k]];
    }
    for (; e < n_entries; e++) sums[0] += (values[e] - shift) * table[rows[e]];
    *out = (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void sparse_axpy(ptrdiff_t n_entries, const double *values, const int32_t *rows, double factor, double *out) {
    ptrdiff_t e = 0;
    for (; e + 4 <= n_entries; e += 4) {
        double sums[4];  // rows are distinct, so all four may be read before any is written
        UNROLL for (int k = 0; k < 4; k++) sums[k] = out[rows[e + k]] + factor * values[e + k];
        UNROLL for (int k = 0; k < 4; k++) out[rows[e + k]] = sums[k];
    }
    for (; e < n_entries; e++) out[rows[e]] += factor * values[e];
}

}  // namespace

extern "C" const Kernels KERNEL_TABLE = {
    dot<double>, axpy<double>, axpy_dot<double>, dot<float>, axpy<float>, axpy_dot<float>,
    least_slack, raise_ratios, rotate, dots, combine,
    summarise_rows, summarise_columns, sparse_dots, sparse_axpy,
    coded_dot, coded_axpy, decode, mean_call,
    single_dots, single_combine, fixed_dots, fixed_combine, to_fixed,
    outer_products, turn, rows_times, rows_add, exponentials, binomial, softmax,
};

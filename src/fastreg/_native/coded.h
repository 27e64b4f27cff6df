// The kernels for lines in a narrow type. Each reads runs of 32 values, and the rest one by one.
#pragma once

#include "kernels.h"
#include "singles.h"

namespace {

constexpr int RUN = 32;

template <typename T> struct Numbers {
    const T *x;
    double shift;

    explicit Numbers(const Coded &line) : x(static_cast<const T *>(line.first)), shift(line.shift) {}
    INLINE Vec vector(ptrdiff_t run, int i) const { return subtract(load(x + run + i), splat(shift)); }
    INLINE double value(ptrdiff_t i) const { return x[i] - shift; }
};

INLINE uint64_t run_of_calls(const uint8_t *from) {
    uint64_t bits;
    memcpy(&bits, from, sizeof bits);
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    bits = __builtin_bswap64(bits);
#endif
    return bits;
}

struct Calls {
    const uint8_t *x;
    double table[4];

    explicit Calls(const Coded &line)
        : x(static_cast<const uint8_t *>(line.first)),
          table{2 - line.shift, line.missing - line.shift, 1 - line.shift, -line.shift} {}
    INLINE Vec vector(ptrdiff_t run, int i) const { return look_up(table, run_of_calls(x + (run >> 2)), i); }
    INLINE double value(ptrdiff_t i) const { return table[x[i / 4] >> 2 * (i % 4) & 3]; }
};

// Calls whole(i, vector, its number in the run) and then single(i, value).
template <typename Reader, bool WEIGHTED, typename OnVector, typename OnValue>
INLINE void read_line(ptrdiff_t length, const Coded &line, OnVector whole, OnValue single) {
    const Reader reader(line);
    const double *weights = line.weights;
    ptrdiff_t run = 0;
    for (; run + RUN <= length; run += RUN) {
        UNROLL for (int i = 0; i < RUN; i += LANES) {
            Vec x = reader.vector(run, i);
            whole(run + i, WEIGHTED ? multiply(x, load(weights + run + i)) : x, i / LANES);
        }
    }
    for (; run < length; run++) single(run, WEIGHTED ? reader.value(run) * weights[run] : reader.value(run));
}

template <typename Reader, typename... Bodies>
INLINE void read_as(ptrdiff_t length, const Coded &line, Bodies... bodies) {
    if (line.weights) read_line<Reader, true>(length, line, bodies...);
    else read_line<Reader, false>(length, line, bodies...);
}

template <typename... Bodies> INLINE void read_coded(ptrdiff_t length, const Coded &line, Bodies... bodies) {
    switch (line.type) {
    case CODED_INT8: return read_as<Numbers<int8_t>>(length, line, bodies...);
    case CODED_UINT8: return read_as<Numbers<uint8_t>>(length, line, bodies...);
    case CODED_INT16: return read_as<Numbers<int16_t>>(length, line, bodies...);
    case CODED_PLINK: return read_as<Calls>(length, line, bodies...);
    default: return read_as<Numbers<double>>(length, line, bodies...);
    }
}

double coded_dot(ptrdiff_t length, Coded x, const double *y) {
    Vec sums[4] = {};
    double rest = 0.0;
    read_coded(
        length, x, [&](ptrdiff_t i, Vec a, int k) { sums[k % 4] = multiply_add(a, load(y + i), sums[k % 4]); },
        [&](ptrdiff_t i, double a) { rest += a * y[i]; });
    return total(add(add(sums[0], sums[1]), add(sums[2], sums[3]))) + rest;
}

void coded_axpy(ptrdiff_t length, double factor, Coded x, double *y) {
    read_coded(
        length, x, [=](ptrdiff_t i, Vec a, int) { store(y + i, multiply_add(a, splat(factor), load(y + i))); },
        [=](ptrdiff_t i, double a) { y[i] += factor * a; });
}

void decode(ptrdiff_t length, double factor, Coded x, double *out) {
    read_coded(
        length, x, [=](ptrdiff_t i, Vec a, int) { store(out + i, multiply(a, splat(factor))); },
        [=](ptrdiff_t i, double a) { out[i] = factor * a; });
}

INLINE ptrdiff_t count_bits(uint64_t bits) {
#if FASTREG_GNU_EXTENSIONS
    return __builtin_popcountll(bits);
#else
    ptrdiff_t count = 0;
    for (; bits; bits &= bits - 1) count++;
    return count;
#endif
}

double mean_call(ptrdiff_t length, const uint8_t *calls) {
    ptrdiff_t n_missing = 0, n_copies = 0, i = 0;
    auto include = [&](uint64_t bits, uint64_t low_bits) {
        uint64_t low = bits & low_bits, high = bits >> 1 & low_bits;
        n_missing += count_bits(low & ~high);
        n_copies += count_bits((low ^ low_bits) | ((low | high) ^ low_bits) << 1);
    };
    for (; i + RUN <= length; i += RUN) include(run_of_calls(calls + i / 4), 0x5555555555555555);
    for (; i < length; i++) include(calls[i / 4] >> 2 * (i % 4), 1);
    return n_missing < length ? double(n_copies) / double(length - n_missing) : 0.0;
}

}  // namespace

// The losses' exponentials and logarithms, in loops without branches, which compilers vectorise.
#pragma once

#include <math.h>

#include "kernels.h"
#include "singles.h"

namespace {

constexpr int STRETCH = 128;  // The rows whose temporaries are on the stack at once.

template <typename To, typename From> INLINE To same_bits(From x) {
    To out;
    memcpy(&out, &x, sizeof out);
    return out;
}

// Both of these pass on a NaN in x.
template <typename T> INLINE T at_most(T x, T limit) { return x > limit ? limit : x; }
template <typename T> INLINE T at_least(T x, T limit) { return x < limit ? limit : x; }

template <int DEGREE, int TERM = 0, typename T> INLINE T taylor_exp(T x, double coefficient = 1) {
    if constexpr (TERM == DEGREE) return T(coefficient);
    else return T(coefficient) + x * taylor_exp<DEGREE, TERM + 1>(x, coefficient / (TERM + 1));
}

// exp(x) = 2^k exp(x - k log 2), with log 2 in two parts (Cody and Waite, 1980). The result must be
// a normal number. Adding `rounder` leaves k in the lowest bits.
INLINE double exponential(double x) {
    constexpr double rounder = 0x1.8p52;
    double rounded = x * 1.4426950408889634 + rounder, k = rounded - rounder;
    double rest = (x - k * 0x1.62e42feep-1) - k * 0x1.a39ef35793c76p-33;
    return taylor_exp<13>(rest) * same_bits<double>((same_bits<uint64_t>(rounded) + 1023) << 52);
}

INLINE float exponential(float x) {
    constexpr float rounder = 0x1.8p23f;
    float rounded = x * 1.44269504f + rounder, k = rounded - rounder;
    float rest = (x - k * 0x1.62e4p-1f) - k * 0x1.7f7d1cp-20f;
    return taylor_exp<7>(rest) * same_bits<float>((same_bits<uint32_t>(rounded) + 127) << 23);
}

// For x >= 0, log(1 + x) = k log 2 + 2 atanh((1 + x - 2^k) / (1 + x + 2^k)), with 2^k near 1 + x.
INLINE double log_one_plus(double x) {
    uint64_t exponent = same_bits<uint64_t>((1 + x) * 1.4142135623730951) >> 52;
    double power = same_bits<double>(exponent << 52);
    double k = same_bits<double>(exponent | same_bits<uint64_t>(0x1p52)) - (0x1p52 + 1023);
    double ratio = (x + (1 - power)) / (x + (1 + power));
    double size = at_least(fabs(ratio), 1e-100), square = size * size, series = 0;
    UNROLL for (int odd = 21; odd > 0; odd -= 2) series = series * square + 2.0 / odd;
    return k * 0.6931471805599453 + ratio * series;
}

INLINE double weighted_sum(ptrdiff_t length, const double *x, const double *weights) {
    Vec sum = {};
    each_span(0, length, [&](ptrdiff_t i, auto span) {
        sum = multiply_add(span.read(x + i), span.read(weights + i), sum);
    });
    return total(sum);
}

void exponentials(ptrdiff_t length, const double *x, double factor, double *out) {
    for (ptrdiff_t i = 0; i < length; i++)
        out[i] = exponential(at_least(at_most(factor * x[i], LARGEST_LOG), -LARGEST_LOG));
}

double binomial(ptrdiff_t length, const double *predictors, const double *y, const double *weights,
                double *__restrict residuals, double *__restrict curvatures) {
    double losses[STRETCH], odds[STRETCH], loss = 0;
    for (ptrdiff_t start = 0; start < length; start += STRETCH) {
        ptrdiff_t count = at_most<ptrdiff_t>(length - start, STRETCH);
        for (ptrdiff_t i = 0; i < count; i++)
            odds[i] = exponential(-at_most(fabs(predictors[start + i]), LARGEST_LOG));
        for (ptrdiff_t i = 0; i < count; i++) {
            double sign = 2 * y[start + i] - 1, margin = sign * predictors[start + i];
            double likely = 1 / (1 + odds[i]), unlikely = odds[i] * likely;
            residuals[start + i] = sign * (margin < 0 ? likely : unlikely);
            curvatures[start + i] = likely * unlikely;
            losses[i] = at_least(-margin, 0.0) + log_one_plus(odds[i]);
        }
        loss += weighted_sum(count, losses, weights + start);
    }
    return loss;
}

template <typename T> double softmax_stretch(const Softmax &job, ptrdiff_t start, ptrdiff_t count) {
    // A smaller probability would give subnormal numbers, which slow every product that they enter.
    constexpr T least_log = sizeof(T) == 4 ? -40 : -340;
    T *table = static_cast<T *>(job.table) + start;
    const int32_t *classes = job.classes + start;
    T largest[STRETCH], own_log[STRETCH], others[STRETCH] = {}, squares[STRETCH] = {}, factors[STRETCH];
    double losses[STRETCH];
    memcpy(largest, table, count * sizeof(T));
    for (ptrdiff_t k = 1; k < job.n_classes; k++) {
        const T *logits = table + k * job.stride;
        for (ptrdiff_t i = 0; i < count; i++) largest[i] = at_least(largest[i], logits[i]);
    }
    for (ptrdiff_t i = 0; i < count; i++) own_log[i] = table[classes[i] * job.stride + i] - largest[i];
    for (int32_t k = 0; k < job.n_classes; k++) {
        T *__restrict logits = table + k * job.stride;
        for (ptrdiff_t i = 0; i < count; i++) {
            T value = logits[i] = exponential(at_least(logits[i] - largest[i], least_log));
            value = classes[i] == k ? 0 : value;  // The sum of the others keeps its digits if tiny.
            others[i] += value;
            squares[i] += value * value;
        }
    }
    double *__restrict misses = job.misses + start, *__restrict traces = job.traces + start;
    for (ptrdiff_t i = 0; i < count; i++) {
        double own = exponential(at_least(own_log[i], least_log)), share = 1 / (own + others[i]);
        losses[i] = log_one_plus(at_least(others[i] + (own - 1), 0.0)) - own_log[i];
        misses[i] = others[i] * share;
        traces[i] = at_least(others[i] * (2 * own + others[i]) - squares[i], 0.0) * share * share;
        factors[i] = T(share * job.factors[start + i]);
    }
    for (ptrdiff_t k = 0; k < job.n_classes; k++) {
        T *__restrict values = table + k * job.stride;
        for (ptrdiff_t i = 0; i < count; i++) values[i] *= factors[i];
    }
    return weighted_sum(count, losses, job.weights + start);
}

double softmax(Softmax job) {
    auto stretch = job.is_float32 ? softmax_stretch<float> : softmax_stretch<double>;
    double loss = 0;
    for (ptrdiff_t start = 0; start < job.count; start += STRETCH)
        loss += stretch(job, start, at_most<ptrdiff_t>(job.count - start, STRETCH));
    return loss;
}

}  // namespace

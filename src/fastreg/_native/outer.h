// Sums of outer products, straight from the lines as they lie: there is no packing pass.
#pragma once

#include "kernels.h"
#include "singles.h"

namespace {

template <typename Real> struct Outer {
    using S = Simd<Real>;
    static constexpr int HEIGHT = LANES == 8 ? 8 : 4;  // AVX-512 has twice the registers.

    Lines left, right;
    Real sign;
    bool is_upper;
    Real *out;
    ptrdiff_t out_stride;

    // The tile has H rows and W vectors, of which the last is read and written through `last`.
    template <int H, int W, typename Span> void tile(ptrdiff_t i, ptrdiff_t j, Span last) const {
        typename S::WholeSpan whole;
        typename S::Vector sums[H][W] = {};
        const Real *x = static_cast<const Real *>(left.first) + i, *y = static_cast<const Real *>(right.first) + j;
        for (ptrdiff_t d = 0; d < left.count; d++, x += left.stride, y += right.stride) {
            typename S::Vector b[W];
            UNROLL for (int w = 0; w < W; w++) b[w] = w < W - 1 ? whole.read(y + w * S::WIDTH) : last.read(y + w * S::WIDTH);
            UNROLL for (int h = 0; h < H; h++) {
                auto a = S::filled(x[h]);
                UNROLL for (int w = 0; w < W; w++) sums[h][w] = multiply_add(a, b[w], sums[h][w]);
            }
        }
        UNROLL for (int h = 0; h < H; h++) {
            UNROLL for (int w = 0; w < W; w++) {
                Real *to = out + (i + h) * out_stride + j + w * S::WIDTH;
                if (w < W - 1) whole.write(to, multiply_add(S::filled(sign), sums[h][w], whole.read(to)));
                else last.write(to, multiply_add(S::filled(sign), sums[h][w], last.read(to)));
            }
        }
    }

    // A strip of the right lines stays in the first-level cache while all rows pass over it.
    template <int W, typename Span> void strip(ptrdiff_t j, Span last) const {
        ptrdiff_t i = 0, stop = left.length;
        if (is_upper && j + W * S::WIDTH < stop) stop = j + W * S::WIDTH;
        for (; i + HEIGHT <= stop; i += HEIGHT) tile<HEIGHT, W>(i, j, last);
        if (i + HEIGHT / 2 <= stop) tile<HEIGHT / 2, W>(i, j, last), i += HEIGHT / 2;
        for (; i < stop; i++) tile<1, W>(i, j, last);
    }

    void run() const {
        // The narrow strips come first, where a triangle has few rows.
        typename S::WholeSpan whole;
        const ptrdiff_t n_whole = (right.length - 1) / S::WIDTH;
        const int n_last = int(right.length - n_whole * S::WIDTH);
        auto finish = [&](auto span) {
            if (n_whole == 0) return strip<1>(0, span);
            if (n_whole == 1) return strip<2>(0, span);
            ptrdiff_t j = (n_whole - 2) % 3 * S::WIDTH;
            if (j == S::WIDTH) strip<1>(0, whole);
            if (j == 2 * S::WIDTH) strip<2>(0, whole);
            for (; j < (n_whole - 2) * S::WIDTH; j += 3 * S::WIDTH) strip<3>(j, whole);
            strip<3>(j, span);
        };
        if (n_last == S::WIDTH) finish(whole);
        else finish(typename S::TailSpan{n_last});
    }
};

void outer_products(Lines left, Lines right, double sign, int is_upper, void *out, ptrdiff_t out_stride) {
    if (right.length == 0) return;
    if (left.is_float32) Outer<float>{left, right, float(sign), is_upper != 0, static_cast<float *>(out), out_stride}.run();
    else Outer<double>{left, right, sign, is_upper != 0, static_cast<double *>(out), out_stride}.run();
}

}  // namespace

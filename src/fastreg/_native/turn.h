// Transposes a small block, four lines by four.
#pragma once

#include "kernels.h"
#include "simd.h"

namespace {

#if defined(FASTREG_AVX2) || defined(FASTREG_AVX512)
INLINE void turn_four(const double *from, ptrdiff_t stride, double *to, ptrdiff_t to_stride) {
    UNROLL for (int half = 0; half < 4; half += 2) {
        auto pair = [&](int line) {
            __m256d low = _mm256_castpd128_pd256(_mm_loadu_pd(from + line * stride + half));
            return _mm256_insertf128_pd(low, _mm_loadu_pd(from + (line + 2) * stride + half), 1);
        };
        _mm256_storeu_pd(to + half * to_stride, _mm256_unpacklo_pd(pair(0), pair(1)));
        _mm256_storeu_pd(to + (half + 1) * to_stride, _mm256_unpackhi_pd(pair(0), pair(1)));
    }
}

INLINE void turn_four(const float *from, ptrdiff_t stride, float *to, ptrdiff_t to_stride) {
    __m128 lines[4];
    UNROLL for (int k = 0; k < 4; k++) lines[k] = _mm_loadu_ps(from + k * stride);
    _MM_TRANSPOSE4_PS(lines[0], lines[1], lines[2], lines[3]);
    UNROLL for (int k = 0; k < 4; k++) _mm_storeu_ps(to + k * to_stride, lines[k]);
}
#else
template <typename T> INLINE void turn_four(const T *from, ptrdiff_t stride, T *to, ptrdiff_t to_stride) {
    UNROLL for (int k = 0; k < 16; k++) to[k / 4 * to_stride + k % 4] = from[k % 4 * stride + k / 4];
}
#endif

template <typename T> void turn_as(Lines lines, T *to, ptrdiff_t to_stride) {
    const T *from = static_cast<const T *>(lines.first);
    const ptrdiff_t n_whole = lines.count / 4 * 4, whole_length = lines.length / 4 * 4;
    for (ptrdiff_t i = 0; i < whole_length; i += 4)
        for (ptrdiff_t l = 0; l < n_whole; l += 4)
            turn_four(from + l * lines.stride + i, lines.stride, to + i * to_stride + l, to_stride);
    for (ptrdiff_t l = 0; l < lines.count; l++)
        for (ptrdiff_t i = l < n_whole ? whole_length : 0; i < lines.length; i++)
            to[i * to_stride + l] = from[l * lines.stride + i];
}

void turn(Lines lines, void *out, ptrdiff_t out_stride) {
    if (lines.is_float32) turn_as(lines, static_cast<float *>(out), out_stride);
    else turn_as(lines, static_cast<double *>(out), out_stride);
}

}  // namespace

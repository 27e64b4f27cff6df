// A vector of floats, with the operations of simd.h, and the traits that let a kernel take either.
#pragma once

#include "simd.h"

namespace {
#if defined(FASTREG_AVX512)
using Singles = __m512;

INLINE Singles splat_single(float x) { return _mm512_set1_ps(x); }
INLINE Singles add(Singles x, Singles y) { return _mm512_add_ps(x, y); }
INLINE Singles subtract(Singles x, Singles y) { return _mm512_sub_ps(x, y); }
INLINE Singles multiply_add(Singles x, Singles y, Singles z) { return _mm512_fmadd_ps(x, y, z); }
INLINE float total(Singles x) { return _mm512_reduce_add_ps(x); }
INLINE Singles load_singles(const float *from, int count) {
    return _mm512_maskz_loadu_ps(__mmask16((1 << count) - 1), from);
}
INLINE Singles load_singles(const int16_t *from) {
    return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256(reinterpret_cast<const __m256i *>(from))));
}
INLINE void store_singles(float *to, Singles x, int count) {
    _mm512_mask_storeu_ps(to, __mmask16((1 << count) - 1), x);
}

#elif defined(FASTREG_AVX2)
using Singles = __m256;

INLINE Singles splat_single(float x) { return _mm256_set1_ps(x); }
INLINE Singles add(Singles x, Singles y) { return _mm256_add_ps(x, y); }
INLINE Singles subtract(Singles x, Singles y) { return _mm256_sub_ps(x, y); }
INLINE Singles multiply_add(Singles x, Singles y, Singles z) { return _mm256_fmadd_ps(x, y, z); }
INLINE float total(Singles x) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(x), _mm256_extractf128_ps(x, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}
INLINE __m256i first_singles(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
INLINE Singles load_singles(const float *from, int count) { return _mm256_maskload_ps(from, first_singles(count)); }
INLINE Singles load_singles(const int16_t *from) {
    return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i *>(from))));
}
INLINE void store_singles(float *to, Singles x, int count) { _mm256_maskstore_ps(to, first_singles(count), x); }

#else
#if FASTREG_GNU_EXTENSIONS
typedef float Singles __attribute__((vector_size(16)));

INLINE Singles splat_single(float x) { return Singles{x, x, x, x}; }
INLINE float total(Singles x) { return (x[0] + x[1]) + (x[2] + x[3]); }
INLINE Singles load_singles(const int16_t *from) {
    typedef int16_t Shorts __attribute__((vector_size(8)));
    typedef int32_t Integers __attribute__((vector_size(16)));
    Shorts x;
    memcpy(&x, from, sizeof x);
    return __builtin_convertvector(__builtin_convertvector(x, Integers), Singles);
}
#else
using Singles = float;

INLINE Singles splat_single(float x) { return x; }
INLINE float total(Singles x) { return x; }
INLINE Singles load_singles(const int16_t *from) { return *from; }
#endif

INLINE Singles add(Singles x, Singles y) { return x + y; }
INLINE Singles subtract(Singles x, Singles y) { return x - y; }
INLINE Singles multiply_add(Singles x, Singles y, Singles z) { return x * y + z; }
INLINE Singles load_singles(const float *from, int count) {
    Singles x = {};
    memcpy(&x, from, count * sizeof(float));
    return x;
}
INLINE void store_singles(float *to, Singles x, int count) { memcpy(to, &x, count * sizeof(float)); }
#endif

template <typename Real, typename Vector> INLINE void add_totals(Real *to, Vector a, Vector b, Vector c, Vector d) {
    to[0] += total(a);
    to[1] += total(b);
    to[2] += total(c);
    to[3] += total(d);
}

struct WholeSingles {
    INLINE Singles read(const float *from) const {
        Singles x;
        memcpy(&x, from, sizeof x);
        return x;
    }
    INLINE Singles read(const int16_t *from) const { return load_singles(from); }
    INLINE void write(float *to, Singles x) const { memcpy(to, &x, sizeof x); }
};

struct TailSingles {
    int count;
    INLINE Singles read(const float *from) const { return load_singles(from, count); }
    INLINE Singles read(const int16_t *from) const {
        int16_t padded[sizeof(Singles) / sizeof(float)] = {};
        memcpy(padded, from, count * sizeof(int16_t));
        return load_singles(padded);
    }
    INLINE void write(float *to, Singles x) const { store_singles(to, x, count); }
};

template <typename Real> struct Simd;

template <> struct Simd<double> {
    using Vector = Vec;
    using WholeSpan = Whole;
    using TailSpan = Tail;
    static constexpr int WIDTH = LANES;
    static INLINE Vector filled(double x) { return splat(x); }
};

template <> struct Simd<float> {
    using Vector = Singles;
    using WholeSpan = WholeSingles;
    using TailSpan = TailSingles;
    static constexpr int WIDTH = sizeof(Singles) / sizeof(float);
    static INLINE Vector filled(float x) { return splat_single(x); }
};

template <typename Real, typename Body> INLINE void each_span_of(ptrdiff_t start, ptrdiff_t stop, Body body) {
    using S = Simd<Real>;
    for (; start + S::WIDTH <= stop; start += S::WIDTH) body(start, typename S::WholeSpan{});
    if (start < stop) body(start, typename S::TailSpan{int(stop - start)});
}

template <typename Body> INLINE void each_span(ptrdiff_t start, ptrdiff_t stop, Body body) {
    each_span_of<double>(start, stop, body);
}
}  // namespace

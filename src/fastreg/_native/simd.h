// A vector of LANES doubles, and the few operations that the kernels need.
// Everything has internal linkage: the linker must never mix the builds.
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "kernels.h"

#if FASTREG_GNU_EXTENSIONS
#define INLINE inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#define VECTORISE _Pragma("GCC unroll 1")  // A short loop that is unrolled first may stay scalar.
#else
#ifdef _MSC_VER
#define INLINE __forceinline
#else
#define INLINE inline
#endif
#define VECTORISE
#define UNROLL
#endif

#if defined(FASTREG_AVX512)
#if defined(__GNUC__) && !defined(__clang__)  // GCC 12 warns of its own headers
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <immintrin.h>

namespace {
using Vec = __m512d;
constexpr int LANES = 8;

INLINE Vec splat(double x) { return _mm512_set1_pd(x); }
INLINE Vec load(const double *from) { return _mm512_loadu_pd(from); }
INLINE Vec load(const float *from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }
INLINE void store(double *to, Vec x) { _mm512_storeu_pd(to, x); }
INLINE Vec add(Vec x, Vec y) { return _mm512_add_pd(x, y); }
INLINE Vec subtract(Vec x, Vec y) { return _mm512_sub_pd(x, y); }
INLINE Vec multiply(Vec x, Vec y) { return _mm512_mul_pd(x, y); }
INLINE Vec multiply_add(Vec x, Vec y, Vec z) { return _mm512_fmadd_pd(x, y, z); }
INLINE Vec smaller(Vec x, Vec y) { return _mm512_min_pd(x, y); }
INLINE double total(Vec x) { return _mm512_reduce_add_pd(x); }

// Four totals share their shuffles. Each is summed in the same order as by `total`.
INLINE void add_totals(double *to, Vec a, Vec b, Vec c, Vec d) {
    auto halves = [](Vec x, Vec y) { return add(_mm512_shuffle_f64x2(x, y, 0x44), _mm512_shuffle_f64x2(x, y, 0xEE)); };
    Vec ab = halves(a, b), cd = halves(c, d);
    Vec pairs = add(_mm512_shuffle_f64x2(ab, cd, 0x88), _mm512_shuffle_f64x2(ab, cd, 0xDD));
    Vec apart = _mm512_permutexvar_pd(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), pairs);
    __m256d totals = _mm256_add_pd(_mm512_castpd512_pd256(apart), _mm512_extractf64x4_pd(apart, 1));
    _mm256_storeu_pd(to, _mm256_add_pd(_mm256_loadu_pd(to), totals));
}

INLINE __m128i eight_bytes(const void *from) { return _mm_loadl_epi64(static_cast<const __m128i *>(from)); }
INLINE Vec load(const int8_t *from) { return _mm512_cvtepi32_pd(_mm256_cvtepi8_epi32(eight_bytes(from))); }
INLINE Vec load(const uint8_t *from) { return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(eight_bytes(from))); }
INLINE Vec load(const int16_t *from) {
    return _mm512_cvtepi32_pd(_mm256_cvtepi16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i *>(from))));
}

// The entries of a table of four that the 2-bit codes of `bits` pick, from code number `first` on.
INLINE Vec look_up(const double *table, uint64_t bits, int first) {
    __m512i shifts = _mm512_add_epi64(_mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), _mm512_set1_epi64(2 * first));
    __m512i codes = _mm512_srlv_epi64(_mm512_set1_epi64(int64_t(bits)), shifts);
    return _mm512_permutexvar_pd(codes, _mm512_broadcast_f64x4(_mm256_loadu_pd(table)));
}

INLINE __mmask8 first_lanes(int count) { return __mmask8((1 << count) - 1); }
INLINE Vec load_first(const double *from, int count) {
    return _mm512_maskz_loadu_pd(first_lanes(count), from);
}
INLINE Vec load_first(const float *from, int count) {
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(first_lanes(count), from));
}
}  // namespace

#elif defined(FASTREG_AVX2)
#include <immintrin.h>

namespace {
using Vec = __m256d;
constexpr int LANES = 4;

INLINE Vec splat(double x) { return _mm256_set1_pd(x); }
INLINE Vec load(const double *from) { return _mm256_loadu_pd(from); }
INLINE Vec load(const float *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }
INLINE void store(double *to, Vec x) { _mm256_storeu_pd(to, x); }
INLINE Vec add(Vec x, Vec y) { return _mm256_add_pd(x, y); }
INLINE Vec subtract(Vec x, Vec y) { return _mm256_sub_pd(x, y); }
INLINE Vec multiply(Vec x, Vec y) { return _mm256_mul_pd(x, y); }
INLINE Vec multiply_add(Vec x, Vec y, Vec z) { return _mm256_fmadd_pd(x, y, z); }
INLINE Vec smaller(Vec x, Vec y) { return _mm256_min_pd(x, y); }

INLINE double total(Vec x) {
    __m128d pair = _mm_add_pd(_mm256_castpd256_pd128(x), _mm256_extractf128_pd(x, 1));
    return _mm_cvtsd_f64(_mm_add_sd(pair, _mm_unpackhi_pd(pair, pair)));
}

INLINE __m128i four_bytes(const void *from) {
    int32_t bytes;
    memcpy(&bytes, from, sizeof bytes);
    return _mm_cvtsi32_si128(bytes);
}
INLINE Vec load(const int8_t *from) { return _mm256_cvtepi32_pd(_mm_cvtepi8_epi32(four_bytes(from))); }
INLINE Vec load(const uint8_t *from) { return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(four_bytes(from))); }
INLINE Vec load(const int16_t *from) {
    return _mm256_cvtepi32_pd(_mm_cvtepi16_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i *>(from))));
}

// A shuffle across the two halves of a register is slow on many processors. So the low and the high
// 32 bits of eight entries are picked within the halves, and then interleaved. In an unrolled loop the
// compiler splits the table once, and picks once for two vectors.
INLINE Vec look_up(const double *table, uint64_t bits, int first) {
    __m256 entries = _mm256_castpd_ps(_mm256_loadu_pd(table));
    __m256 low_words = _mm256_permutevar8x32_ps(entries, _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6));
    __m256 high_words = _mm256_permutevar8x32_ps(entries, _mm256_setr_epi32(1, 3, 5, 7, 1, 3, 5, 7));
    __m256i sixteen_codes = _mm256_set1_epi32(int(bits >> 2 * (first & 16)));
    // These shifts give the codes 0, 1, 4, 5, 2, 3, 6 and 7, which interleaving puts back in order.
    __m256i shifts = _mm256_setr_epi32(0, 2, 8, 10, 4, 6, 12, 14);
    shifts = _mm256_add_epi32(shifts, _mm256_set1_epi32(2 * (first & 8)));
    __m256i eight_codes = _mm256_srlv_epi32(sixteen_codes, shifts);
    __m256 low = _mm256_permutevar_ps(low_words, eight_codes);
    __m256 high = _mm256_permutevar_ps(high_words, eight_codes);
    if (first & 4) return _mm256_castps_pd(_mm256_unpackhi_ps(low, high));
    return _mm256_castps_pd(_mm256_unpacklo_ps(low, high));
}

INLINE __m128i first_lanes(int count) {
    return _mm_cmpgt_epi32(_mm_set1_epi32(count), _mm_setr_epi32(0, 1, 2, 3));
}
INLINE Vec load_first(const double *from, int count) {
    return _mm256_maskload_pd(from, _mm256_cvtepi32_epi64(first_lanes(count)));
}
INLINE Vec load_first(const float *from, int count) {
    return _mm256_cvtps_pd(_mm_maskload_ps(from, first_lanes(count)));
}
}  // namespace

#else

namespace {
#if FASTREG_GNU_EXTENSIONS
typedef double Vec __attribute__((vector_size(16)));  // SSE2 or NEON
constexpr int LANES = 2;

INLINE Vec splat(double x) { return Vec{x, x}; }
INLINE double total(Vec x) { return x[0] + x[1]; }
template <typename T> INLINE Vec load(const T *from) { return Vec{double(from[0]), double(from[1])}; }
INLINE Vec look_up(const double *table, uint64_t bits, int first) {
    return Vec{table[bits >> 2 * first & 3], table[bits >> (2 * first + 2) & 3]};
}
#else
using Vec = double;
constexpr int LANES = 1;

INLINE Vec splat(double x) { return x; }
INLINE double total(Vec x) { return x; }
template <typename T> INLINE Vec load(const T *from) { return *from; }
INLINE Vec look_up(const double *table, uint64_t bits, int first) { return table[bits >> 2 * first & 3]; }
#endif

template <typename T> INLINE Vec load_first(const T *from, int) { return Vec{from[0]}; }
INLINE void store(double *to, Vec x) { memcpy(to, &x, sizeof x); }
INLINE Vec add(Vec x, Vec y) { return x + y; }
INLINE Vec subtract(Vec x, Vec y) { return x - y; }
INLINE Vec multiply(Vec x, Vec y) { return x * y; }
INLINE Vec multiply_add(Vec x, Vec y, Vec z) { return x * y + z; }
INLINE Vec smaller(Vec x, Vec y) { return x < y ? x : y; }
}  // namespace

#endif

namespace {
// A loop body is written once, against a span, and run on whole vectors and then on the tail.
struct Whole {
    template <typename T> INLINE Vec read(const T *from) const { return load(from); }
    INLINE void write(double *to, Vec x) const { store(to, x); }
};

struct Tail {
    int count;
    template <typename T> INLINE Vec read(const T *from) const { return load_first(from, count); }
    INLINE void write(double *to, Vec x) const {
#ifdef FASTREG_AVX512
        _mm512_mask_storeu_pd(to, first_lanes(count), x);
#else
        double lanes[LANES];
        store(lanes, x);
        UNROLL for (int i = 0; i < LANES - 1; i++) if (i < count) to[i] = lanes[i];
#endif
    }
};
}  // namespace

/* Compiled without vector flags, so that it is safe to run on any processor. */
#include "kernels.h"

#ifndef FASTREG_X86_KERNELS
const Kernels *supported_avx2_kernels(void) { return NULL; }
const Kernels *supported_avx512_kernels(void) { return NULL; }
#else

enum { EAX, EBX, ECX, EDX };

#if defined(_MSC_VER) && !defined(__clang__)
#include <immintrin.h>
#include <intrin.h>

static void identify(int leaf, unsigned *words) { __cpuidex((int *)words, leaf, 0); }
static unsigned saved_registers(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>

static void identify(int leaf, unsigned *words) {
    __cpuid_count(leaf, 0, words[EAX], words[EBX], words[ECX], words[EDX]);
}
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

static const unsigned FMA = 1u << 12, OSXSAVE = 1u << 27;                       /* in ECX of leaf 1 */
static const unsigned AVX2 = 1u << 5, AVX512F = 1u << 16, AVX512VL = 1u << 31; /* in EBX of leaf 7 */
static const unsigned YMM_STATE = 0x06, ZMM_STATE = 0xe6;

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Whether the processor has FMA and these features, and the system saves these registers. */
static int supports(unsigned features, unsigned registers) {
    unsigned words[4];
    identify(0, words);
    if (words[EAX] < 7) return 0;
    identify(1, words);
    if (!has_all(words[ECX], FMA | OSXSAVE) || !has_all(saved_registers(), registers)) return 0;
    identify(7, words);
    return has_all(words[EBX], features);
}

const Kernels *supported_avx2_kernels(void) { return supports(AVX2, YMM_STATE) ? &avx2_kernels : NULL; }
const Kernels *supported_avx512_kernels(void) {
    return supports(AVX2 | AVX512F | AVX512VL, ZMM_STATE) ? &avx512_kernels : NULL;
}
#endif

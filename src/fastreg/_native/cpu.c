/* Compiled without vector flags, so that it is safe to run on any processor. */
#include "kernels.h"

#if !defined(FASTREG_HAS_AVX2)
const Kernels *supported_avx2_kernels(void) { return NULL; }

#elif defined(_MSC_VER)
#include <intrin.h>

const Kernels *supported_avx2_kernels(void) {
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    int has_fma = basic[2] >> 12 & 1, has_avx2 = extended[1] >> 5 & 1;
    int system_saves_registers = (basic[2] >> 27 & 1) && (_xgetbv(0) & 6) == 6;
    return has_fma && has_avx2 && system_saves_registers ? &avx2_kernels : NULL;
}

#else
const Kernels *supported_avx2_kernels(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &avx2_kernels : NULL;
}
#endif

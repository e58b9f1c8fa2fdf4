// Which builds this CPU can run. Compiled for the oldest CPU of the platform.
#include <xsimd/xsimd.hpp>

#include "ops.h"

#if XSIMD_WITH_NEON64
extern "C" const TileBuild tile_build_neon;

const TileBuild *tile_build(int i) { return i == 0 ? &tile_build_neon : nullptr; }
#else
extern "C" const TileBuild tile_build_avx512vnni, tile_build_avx512, tile_build_avx2, tile_build_baseline;

const TileBuild *tile_build(int i) {
    const auto cpu = xsimd::available_architectures();
    const bool avx2 = cpu.has(xsimd::fma3<xsimd::avx2>{});
    // Every CPU with AVX-512 BW and DQ has VL too.
    const bool avx512 = avx2 && cpu.has(xsimd::avx512bw{}) && cpu.has(xsimd::avx512dq{});
    const bool vnni = avx512 && cpu.has(xsimd::avx512vnni<xsimd::avx512bw>{});
    const TileBuild *builds[] = {&tile_build_avx512vnni, &tile_build_avx512, &tile_build_avx2,
                                 &tile_build_baseline};
    i += vnni ? 0 : avx512 ? 1 : avx2 ? 2 : 3;
    return i < 4 ? builds[i] : nullptr;
}
#endif

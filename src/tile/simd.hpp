// The vector type of this build. Everything is in an unnamed namespace and the build renames
// xsimd's, so that the linker cannot hand one instruction set's code to another.
#pragma once
#include <cstdint>
#include <type_traits>
#include <utility>
#include <xsimd/xsimd.hpp>

#include "ops.h"

#if defined(_MSC_VER) && !defined(__clang__)
#define TILE_INLINE __forceinline
#define TILE_UNROLL
#else
#define TILE_INLINE inline __attribute__((always_inline))
#define TILE_UNROLL _Pragma("GCC unroll 24")
#endif

namespace {

using Index = ptrdiff_t;
using Arch = xsimd::TILE_ARCH;
template <class T>
using Vec = xsimd::batch<T, Arch>;
template <class T>
constexpr int LANES = int(Vec<T>::size);

// AVX-512 and NEON have 32 vector registers; the others have 16.
constexpr bool MANY_REGISTERS = XSIMD_WITH_AVX512F || XSIMD_WITH_NEON64;

constexpr Index smaller(Index a, Index b) { return a < b ? a : b; }

// Call f with min(n, Most) as a compile-time constant.
template <int Most, class F>
TILE_INLINE void with_count(Index n, F &&f) {
    if constexpr (Most > 1) {
        if (n < Most) return with_count<Most - 1>(n, f);
    }
    f(std::integral_constant<int, Most>{});
}

}  // namespace

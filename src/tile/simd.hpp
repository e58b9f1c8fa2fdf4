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

template <class T>
using Lane = xsimd::as_unsigned_integer_t<T>;

// sum + a b. In a vector of Pairs each lane holds two 16-bit numbers, and both products are added.
using Pair = int32_t;
template <class T>
TILE_INLINE Vec<T> multiply_add(Vec<T> a, Vec<T> b, Vec<T> sum) {
    if constexpr (!std::is_same_v<T, Pair>) return xsimd::fma(a, b, sum);
// Given the intrinsics, GCC keeps two copies of each sum and runs out of registers.
#if defined(TILE_VNNI) && defined(__GNUC__)
    else {
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sum.data) : "v"(a.data), "v"(b.data));
        return sum;
    }
#elif defined(TILE_VNNI)
    else return Vec<T>(_mm512_dpwssd_epi32(sum, a, b));
#elif XSIMD_WITH_AVX512BW
    else return sum + Vec<T>(_mm512_madd_epi16(a, b));
#elif XSIMD_WITH_AVX2 && defined(__GNUC__)
    else {
        __m256i product;
        __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
                : "+x"(sum.data), "=&x"(product)
                : "x"(a.data), "x"(b.data));
        return sum;
    }
#elif XSIMD_WITH_AVX2
    else return sum + Vec<T>(_mm256_madd_epi16(a, b));
#else
    else return sum + (a >> 16) * (b >> 16) + (a << 16 >> 16) * (b << 16 >> 16);
#endif
}

// The rows from which Pairs save more than packing them costs. Plain AVX-512 has no spare unit for
// their separate addition, and never gains.
#if defined(TILE_VNNI)
constexpr int QUICK_ROWS = 24;
#elif XSIMD_WITH_AVX2 && !XSIMD_WITH_AVX512F
constexpr int QUICK_ROWS = 64;
#else
constexpr int QUICK_ROWS = 0;
#endif

// The even or the odd lanes of a and then b.
template <class T, int Odd, size_t... I>
TILE_INLINE Vec<T> unzip(Vec<T> a, Vec<T> b, std::index_sequence<I...>) {
    return xsimd::shuffle(a, b, xsimd::batch_constant<Lane<T>, Arch, Lane<T>(2 * I + Odd)...>{});
}

// Lane i of the result is the sum of v[i]. xsimd's haddp has these out of order on AVX-512.
template <class T>
TILE_INLINE Vec<T> lane_sums(Vec<T> *v) {
    if constexpr (!XSIMD_WITH_AVX512F) return xsimd::haddp(v);
    constexpr auto lanes = std::make_index_sequence<LANES<T>>{};
    TILE_UNROLL
    for (int count = LANES<T> / 2; count > 0; count /= 2) {
        TILE_UNROLL
        for (int i = 0; i < count; ++i)
            v[i] = unzip<T, 0>(v[2 * i], v[2 * i + 1], lanes) +
                   unzip<T, 1>(v[2 * i], v[2 * i + 1], lanes);
    }
    return v[0];
}

TILE_INLINE void prefetch([[maybe_unused]] const void *address) {
#if defined(__GNUC__)
    __builtin_prefetch(address, 0, 2);
#elif XSIMD_WITH_SSE2
    _mm_prefetch(static_cast<const char *>(address), _MM_HINT_T1);
#endif
}

TILE_INLINE void fetch(Lookahead &ahead) {
    ++ahead.turns;
    if (!ahead.step) return;
    const char *next = reinterpret_cast<const char *>(ahead.address);
    prefetch(next);
    prefetch(next + 64);
    ahead.address += ahead.step;
}

// Call f with min(n, Most) as a compile-time constant.
template <int Most, class F>
TILE_INLINE void with_count(Index n, F &&f) {
    if constexpr (Most > 1) {
        if (n < Most) return with_count<Most - 1>(n, f);
    }
    f(std::integral_constant<int, Most>{});
}

}  // namespace

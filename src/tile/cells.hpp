// The cells of |y| that ops.h describes: a score read from a table of them, and a histogram.
#pragma once
#include "simd.hpp"

namespace {

// The cell of each y among N, and the distance of |y| from that cell's inner end.
template <int N, class T>
struct Cells {
    Vec<Lane<T>> index;
    Vec<T> offset;

    TILE_INLINE explicit Cells(Vec<T> y) {
        using Bits = Vec<Lane<T>>;
        static_assert(N == TABLE_PIECES || N == HISTOGRAM_BINS);
        constexpr int shift = (sizeof(T) == 4 ? 23 : 52) - (N == TABLE_PIECES ? 2 : 5);
        const Vec<T> size = xsimd::abs(y) + T(1);
        const Bits bits = xsimd::bitwise_cast<Lane<T>>(xsimd::min(size, Vec<T>(T(15.99)))) >> shift;
        const Bits side = (xsimd::bitwise_cast<Lane<T>>(y) >> int(8 * sizeof(T) - 1)) * Bits(N / 2);
        // The exponent of 1 ends in the bits 11, so one more octave starts the count at zero.
        index = ((bits + Bits(N / 8)) & Bits(N / 2 - 1)) | side;
        offset = size - xsimd::bitwise_cast<T>(bits << shift);
    }
};

// values[index] of N values. A table of a few vectors is quicker permuted than gathered from.
template <int N, class T>
TILE_INLINE Vec<T> look_up(const T *values, Vec<Lane<T>> index) {
    using Bits = Vec<Lane<T>>;
    if constexpr (LANES<T> < 8) {
        alignas(64) Lane<T> places[LANES<T>];
        alignas(64) T found[LANES<T>];
        index.store_aligned(places);
        for (int i = 0; i < LANES<T>; ++i) found[i] = values[places[i]];
        return Vec<T>::load_aligned(found);
    } else if constexpr (N == LANES<T>) {
        return xsimd::swizzle(Vec<T>::load_unaligned(values), index & Bits(N - 1));
    } else {
        const auto first = xsimd::batch_bool_cast<T>((index & Bits(N / 2)) == Bits(0));
        return xsimd::select(first, look_up<N / 2>(values, index),
                             look_up<N / 2>(values + N / 2, index));
    }
}

template <class T>
struct Table {
    const T *c;
    Vec<T> sum = T(0);
    TILE_INLINE void operator()(Vec<T> y, Vec<T>, Vec<T> &f, Vec<T> &slope) {
        constexpr int N = TABLE_PIECES;
        const Cells<N, T> cells(y);
        const Vec<T> d = cells.offset, c3 = look_up<N>(c + 3 * N, cells.index);
        // Horner's rule, for the cubic and its derivative at once.
        const Vec<T> second = xsimd::fma(c3, d, look_up<N>(c + 2 * N, cells.index));
        const Vec<T> first = xsimd::fma(second, d, look_up<N>(c + N, cells.index));
        f = xsimd::fma(xsimd::fma(c3, d, second), d, first) ^ xsimd::bitofsign(y);
        slope = f * f;
        sum += xsimd::fma(first, d, look_up<N>(c, cells.index));
    }
    TILE_INLINE Vec<T> total() const { return sum; }
};

template <class T>
void histograms(const void *tile, Index rows, Index stride, Index count, double *bins) {
    for (Index r = 0; r < rows; ++r, bins += 2 * HISTOGRAM_BINS) {
        const T *y = static_cast<const T *>(tile) + r * stride;
        for (Index start = 0; start < count; start += TILE_UNIT) {
            alignas(64) Lane<T> index[TILE_UNIT];
            alignas(64) T size[TILE_UNIT];
            for (int s = 0; s < TILE_UNIT; s += LANES<T>) {
                const auto v = Vec<T>::load_aligned(y + start + s);
                Cells<HISTOGRAM_BINS, T>(v).index.store_aligned(index + s);
                xsimd::abs(v).store_aligned(size + s);
            }
            for (Index s = 0; s < smaller(TILE_UNIT, count - start); ++s) {
                double *bin = bins + 2 * Index(index[s]);
                bin[0] += 1;
                bin[1] += size[s];
            }
        }
    }
}

}  // namespace

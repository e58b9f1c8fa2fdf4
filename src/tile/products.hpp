// The two matrix products of a pass, each a block of accumulators held in registers.
#pragma once
#include "simd.hpp"

namespace {

template <int R, int V, class T>
TILE_INLINE void project_block(const T *w, Index k, const T *x, T *y, Index stride,
                               Lookahead &shared) {
    Lookahead ahead = shared;
    Vec<T> sum[R][V];
    TILE_UNROLL
    for (int i = 0; i < R * V; ++i) sum[i / V][i % V] = T(0);
    for (Index c = 0; c < k; ++c) {
        fetch(ahead);
        Vec<T> samples[V];
        TILE_UNROLL
        for (int v = 0; v < V; ++v) samples[v] = Vec<T>::load_aligned(x + c * stride + v * LANES<T>);
        TILE_UNROLL
        for (int r = 0; r < R; ++r) {
            const Vec<T> weight(w[r * k + c]);
            TILE_UNROLL
            for (int v = 0; v < V; ++v) sum[r][v] = xsimd::fma(weight, samples[v], sum[r][v]);
        }
    }
    shared = ahead;
    TILE_UNROLL
    for (int i = 0; i < R * V; ++i)
        sum[i / V][i % V].store_aligned(y + i / V * stride + i % V * LANES<T>);
}

template <class T>
void project(const void *w, Index rows, Index k, const void *x, void *y, Index stride, Index width,
             Lookahead *ahead) {
    constexpr int R = 6, V = MANY_REGISTERS ? 4 : 2;
    Lookahead idle = {};
    if (!ahead) ahead = &idle;
    for (Index s = 0; s < width; s += V * LANES<T>)
        for (Index r = 0; r < rows; r += R)
            with_count<R>(rows - r, [=](auto count) {
                project_block<decltype(count)::value, V>((const T *)w + r * k, k, (const T *)x + s,
                                                         (T *)y + r * stride + s, stride, *ahead);
            });
}

template <int A, int B, class T>
TILE_INLINE void add_products(const T *a, const T *b, Index stride, Vec<T> *sum) {
    Vec<T> right[B];
    TILE_UNROLL
    for (int j = 0; j < B; ++j) right[j] = Vec<T>::load_aligned(b + j * stride);
    TILE_UNROLL
    for (int i = 0; i < A; ++i) {
        const auto left = Vec<T>::load_aligned(a + i * stride);
        TILE_UNROLL
        for (int j = 0; j < B; ++j) sum[i * B + j] = xsimd::fma(left, right[j], sum[i * B + j]);
    }
}

template <int A, int B, class T>
void products_block(const T *a, const T *b, Index stride, Index width, double *out, Index step,
                    Lookahead &shared) {
    constexpr int N = LANES<T>, PADDED = (A * B + N - 1) / N * N;
    constexpr bool FEW = A * B <= 6;  // then a second set of sums hides the latency of the first
    Vec<T> sum[PADDED], second[A * B];
    Lookahead ahead = shared;
    TILE_UNROLL
    for (int i = 0; i < PADDED; ++i) sum[i] = second[i % (A * B)] = T(0);
    Index s = 0;
    do {
        fetch(ahead);
        add_products<A, B>(a + s, b + s, stride, sum);
        fetch(ahead);
        add_products<A, B>(a + s + N, b + s + N, stride, FEW ? second : sum);
    } while ((s += 2 * N) < width);
    shared = ahead;
    if constexpr (FEW) {
        TILE_UNROLL
        for (int i = 0; i < A * B; ++i) sum[i] += second[i];
    }
    // Every tile ends in float64, so float32 rounding does not grow with the recording.
    alignas(64) T totals[PADDED];
    TILE_UNROLL
    for (int i = 0; i < PADDED; i += N) lane_sums(sum + i).store_aligned(totals + i);
    TILE_UNROLL
    for (int i = 0; i < A; ++i)
        for (int j = 0; j < B; ++j) out[i * step + j] += totals[i * B + j];
}

template <class T>
void products(const void *a, Index a_rows, const void *b, Index b_rows, Index stride, Index width,
              double *out, Index step, Lookahead *ahead) {
    constexpr int A = TILE_PANEL, B = MANY_REGISTERS ? 4 : 3;
    Lookahead idle = {};
    if (!ahead) ahead = &idle;
    for (Index i = 0; i < a_rows && width > 0; i += A)
        with_count<A>(a_rows - i, [=](auto left) {
            constexpr int LEFT = decltype(left)::value;
            for (Index j = 0; j < b_rows; j += B)
                with_count<B>(b_rows - j, [=](auto right) {
                    products_block<LEFT, decltype(right)::value>(
                        (const T *)a + i * stride, (const T *)b + j * stride, stride, width,
                        out + i * step + j, step, *ahead);
                });
        });
}

template <class T>
void norms(void *tile, Index rows, Index stride, Index width) {
    T *y = static_cast<T *>(tile);
    for (Index s = 0; s < width; s += LANES<T>) {
        Vec<T> sum(T(0));
        for (Index r = 0; r < rows; ++r) {
            const auto v = Vec<T>::load_aligned(y + r * stride + s);
            sum = xsimd::fma(v, v, sum);
        }
        sum.store_aligned(y + s);
    }
}

}  // namespace

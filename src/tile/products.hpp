// The two matrix products of a pass, each a block of accumulators held in registers.
#pragma once
#include "simd.hpp"

namespace {

// Sums of Pairs leave as floats, multiplied by the `unit` that undoes their operands' scales.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, Pair>, float, T>;

template <class T>
TILE_INLINE Vec<Real<T>> as_real(Vec<T> sum, [[maybe_unused]] float unit) {
    if constexpr (std::is_same_v<T, Pair>) return xsimd::to_float(sum) * unit;
    else return sum;
}

// y = w x for R rows of w, whose first `count` of k columns are used; y += w x with `add`.
template <int R, int V, class T>
TILE_INLINE void project_block(const T *w, Index k, Index count, const T *x, Real<T> *y,
                               Index stride, float unit, bool add, Lookahead &shared) {
    Lookahead ahead = shared;
    Vec<T> sum[R][V];
    TILE_UNROLL
    for (int i = 0; i < R * V; ++i) sum[i / V][i % V] = T(0);
    for (Index c = 0; c < count; ++c) {
        if constexpr (!std::is_same_v<T, Pair>) fetch(ahead);
        Vec<T> samples[V];
        TILE_UNROLL
        for (int v = 0; v < V; ++v) samples[v] = Vec<T>::load_aligned(x + c * stride + v * LANES<T>);
        TILE_UNROLL
        for (int r = 0; r < R; ++r) {
            const Vec<T> weight(w[r * k + c]);
            TILE_UNROLL
            for (int v = 0; v < V; ++v) sum[r][v] = multiply_add(weight, samples[v], sum[r][v]);
        }
    }
    shared = ahead;
    TILE_UNROLL
    for (int i = 0; i < R * V; ++i) {
        Real<T> *to = y + i / V * stride + i % V * LANES<T>;
        const auto result = as_real(sum[i / V][i % V], unit);
        (add ? result + Vec<Real<T>>::load_aligned(to) : result).store_aligned(to);
    }
}

template <class T>
void project_scaled(const void *w, Index rows, Index k, const void *x, void *y, Index stride,
                    Index width, float unit, Lookahead *ahead) {
    constexpr int R = 6, V = MANY_REGISTERS ? 4 : 2;
    // A large w is taken a block at a time. A strip of x then stays in the first-level cache, and
    // the block and its rows of y in the second.
    constexpr Index BLOCK_ROWS = 32 * R, BLOCK_COLUMNS = 128;
    const Index columns = k > 2 * BLOCK_COLUMNS ? BLOCK_COLUMNS : k;
    Lookahead idle = {};
    if (!ahead) ahead = &idle;
    for (Index first = 0; first < rows; first += BLOCK_ROWS)
        for (Index c = 0; c < k; c += columns)
            for (Index s = 0; s < width; s += V * LANES<T>)
                for (Index r = first; r < smaller(first + BLOCK_ROWS, rows); r += R)
                    with_count<R>(rows - r, [=](auto count) {
                        project_block<decltype(count)::value, V>(
                            (const T *)w + r * k + c, k, smaller(columns, k - c),
                            (const T *)x + c * stride + s, (Real<T> *)y + r * stride + s, stride,
                            unit, c > 0, *ahead);
                    });
}

template <class T>
void project(const void *w, Index rows, Index k, const void *x, void *y, Index stride, Index width,
             Lookahead *ahead) {
    project_scaled<T>(w, rows, k, x, y, stride, width, 1, ahead);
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
        for (int j = 0; j < B; ++j) sum[i * B + j] = multiply_add(left, right[j], sum[i * B + j]);
    }
}

template <int A, int B, class T>
void products_block(const T *a, const T *b, Index stride, Index width, double *out, Index step,
                    float unit, Lookahead &shared) {
    constexpr int N = LANES<T>, PADDED = (A * B + N - 1) / N * N;
    constexpr bool FEW = A * B <= 6;  // then a second set of sums hides the latency of the first
    Vec<T> sum[A * B], second[A * B];
    Lookahead ahead = shared;
    TILE_UNROLL
    for (int i = 0; i < A * B; ++i) sum[i] = second[i] = T(0);
    TILE_UNROLL
    for (int i = 0; i < A; ++i) prefetch(out + i * step + B - 1);  // large sums lie in main memory
    Index s = 0;
    do {  // unrolled, a full block no longer fits in 16 registers, and runs at half the speed
        if constexpr (!std::is_same_v<T, Pair>) fetch(ahead);
        add_products<A, B>(a + s, b + s, stride, sum);
        if constexpr (FEW) add_products<A, B>(a + s + N, b + s + N, stride, second);
    } while ((s += (FEW ? 2 : 1) * N) < width);
    shared = ahead;
    Vec<Real<T>> lanes[PADDED];
    TILE_UNROLL
    for (int i = 0; i < PADDED; ++i)
        lanes[i] = i >= A * B ? Real<T>(0) : as_real(FEW ? sum[i] + second[i] : sum[i], unit);
    // Every tile ends in float64, so float32 rounding does not grow with the recording.
    alignas(64) Real<T> totals[PADDED];
    TILE_UNROLL
    for (int i = 0; i < PADDED; i += N) lane_sums(lanes + i).store_aligned(totals + i);
    TILE_UNROLL
    for (int i = 0; i < A; ++i)
        for (int j = 0; j < B; ++j) out[i * step + j] += totals[i * B + j];
}

template <class T>
void products_scaled(const void *a, Index a_rows, const void *b, Index b_rows, Index stride,
                     Index width, double *out, Index step, float unit, Lookahead *ahead) {
    constexpr int A = TILE_BLOCK, B = MANY_REGISTERS ? 4 : 3;
    Lookahead idle = {};
    if (!ahead) ahead = &idle;
    // A few rows of b stay in the first-level cache while all of a passes by.
    for (Index j = 0; j < b_rows && width > 0; j += B)
        with_count<B>(b_rows - j, [=](auto right) {
            constexpr int RIGHT = decltype(right)::value;
            for (Index i = 0; i < a_rows; i += A)
                with_count<A>(a_rows - i, [=](auto left) {
                    products_block<decltype(left)::value, RIGHT>(
                        (const T *)a + i * stride, (const T *)b + j * stride, stride, width,
                        out + i * step + j, step, unit, *ahead);
                });
        });
}

template <class T>
void products(const void *a, Index a_rows, const void *b, Index b_rows, Index stride, Index width,
              double *out, Index step, Lookahead *ahead) {
    products_scaled<T>(a, a_rows, b, b_rows, stride, width, out, step, 1, ahead);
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

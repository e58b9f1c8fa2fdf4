// The two products of a pass in 16-bit integers, scaled so that no sum can overflow.
#pragma once
#include <cmath>

#include "products.hpp"

namespace {

constexpr float FULL_SCALE = 32700;

TILE_INLINE Vec<Pair> paired(Vec<float> low, Vec<float> high, float scale) {
    return (xsimd::nearbyint_as_int(low * scale) & 0xffff) |
           (xsimd::nearbyint_as_int(high * scale) << 16);
}

float project_packed(const int16_t *w, Index rows, Index k, float *x, float *y, Index stride,
                     Index width, float w_unit) {
    Vec<float> longest(1e-30f);
    for (Index s = 0; s < width; s += 4 * LANES<float>) {
        Vec<float> sum[4] = {0.f, 0.f, 0.f, 0.f};
        for (Index c = 0; c < k; ++c)
            for (int i = 0; i < 4; ++i) {
                const auto v = Vec<float>::load_aligned(x + c * stride + s + i * LANES<float>);
                sum[i] = xsimd::fma(v, v, sum[i]);
            }
        for (int i = 0; i < 4; ++i) longest = xsimd::max(longest, sum[i]);
    }
    const float length = std::sqrt(xsimd::reduce_max(longest)), scale = FULL_SCALE / length;
    for (Index c = 0; c < k; c += 2) {
        const float *low = x + c * stride, *high = x + smaller(c + 1, k - 1) * stride;
        for (Index s = 0; s < width; s += LANES<float>) {
            const auto both = paired(Vec<float>::load_aligned(low + s),
                                     Vec<float>::load_aligned(high + s), scale);
            xsimd::bitwise_cast<float>(both).store_aligned(x + c / 2 * stride + s);
        }
    }
    project_scaled<Pair>(w, rows, (k + 1) / 2, x, y, stride, width, w_unit / scale, nullptr);
    return length;
}

float pack(const float *from, void *to, Index rows, Index stride, Index width, float most,
           int left) {
    // A lane adds up width / LANES products, of which the right factors fill their 16 bits.
    const float steps = left ? std::fmin(65000.f * LANES<float> / width, FULL_SCALE) : FULL_SCALE;
    for (Index r = 0; r < rows; ++r, from += stride)
        for (Index s = 0; s < width; s += 2 * LANES<float>) {
            const auto both = paired(Vec<float>::load_aligned(from + s),
                                     Vec<float>::load_aligned(from + s + LANES<float>), steps / most);
            xsimd::bitwise_cast<float>(both).store_aligned((float *)to + r * stride + s / 2);
        }
    return most / steps;
}

void products_packed(const void *a, Index a_rows, const void *b, Index b_rows, Index stride,
                     Index width, double *out, Index step, float unit) {
    products_scaled<Pair>(a, a_rows, b, b_rows, stride, width / 2, out, step, unit, nullptr);
}

}  // namespace

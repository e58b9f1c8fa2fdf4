// Between the user's layout and the tile's.
#pragma once
#include "simd.hpp"

namespace {

template <class F>
TILE_INLINE auto with_type(SampleType type, F &&f) {
    switch (type) {
        case F32: return f(float{});
        case F64: return f(double{});
        case I8: return f(int8_t{});
        case I16: return f(int16_t{});
        case I32: return f(int32_t{});
        case I64: return f(int64_t{});
        case U8: return f(uint8_t{});
        case U16: return f(uint16_t{});
        case U32: return f(uint32_t{});
        default: return f(uint64_t{});
    }
}

template <class S>
TILE_INLINE S &at(const Samples &x, Index row, Index channel) {
    return *reinterpret_cast<S *>(x.data + row * x.row_step + channel * x.channel_step);
}

// P vectors of P interleaved channels become one vector per channel, or back again.
template <bool Back, int P, class T>
TILE_INLINE void transpose(Vec<T> (&v)[P]) {
    constexpr auto lanes = std::make_index_sequence<LANES<T>>{};
    TILE_UNROLL
    for (int round = 1; round < P; round *= 2) {
        Vec<T> w[P];
        TILE_UNROLL
        for (int i = 0; i < P / 2; ++i) {
            if constexpr (Back) {
                w[2 * i] = xsimd::zip_lo(v[i], v[i + P / 2]);
                w[2 * i + 1] = xsimd::zip_hi(v[i], v[i + P / 2]);
            } else {
                w[i] = unzip<T, 0>(v[2 * i], v[2 * i + 1], lanes);
                w[i + P / 2] = unzip<T, 1>(v[2 * i], v[2 * i + 1], lanes);
            }
        }
        TILE_UNROLL
        for (int i = 0; i < P; ++i) v[i] = w[i];
    }
}

// Call f with the channel count rounded up to a power of two, and at most one vector.
template <class T, int P = 1, class F>
TILE_INLINE void with_group(Index channels, F &&f) {
    if constexpr (P < LANES<T>) {
        if (channels > P) return with_group<T, 2 * P>(channels, f);
    }
    f(std::integral_constant<int, P>{});
}

// The lane order that turns rows `from` lanes apart into rows `to` lanes apart.
template <class T>
TILE_INLINE Vec<Lane<T>> respacing(Index from, Index to) {
    Lane<T> order[LANES<T>];
    for (int i = 0, row = 0, channel = 0; i < LANES<T>; ++i) {
        order[i] = Lane<T>((row + channel) % LANES<T>);
        if (++channel == to) channel = 0, row += int(from);
    }
    return Vec<Lane<T>>::load_unaligned(order);
}

// Channel c's part of an Affine, in the precision M.
template <class M>
struct Shift {
    M scale, high, low;
    TILE_INLINE Shift(const M *affine, Index k, Index c)
        : scale(affine[c]), high(affine[k + c]), low(affine[2 * k + c]) {}
    template <class S, class T>
    TILE_INLINE void apply(const S *__restrict from, T *__restrict to, Index count) const {
        for (Index s = 0; s < count; ++s) {
            const M z = M(from[s]) * scale - high;
            to[s] = T(std::is_same_v<M, float> ? z - low : z);
        }
    }
};

// Whole vectors of rows, `pitch` apart. With under a vector of channels the rows must be packed,
// and up to a vector past the last is read.
template <class L, class M, class T>
void load_rows(const L *x, Index pitch, Index k, Index count, const M *affine, T *tile,
               Index stride) {
    with_group<L>(k, [=](auto group) {
        constexpr int P = decltype(group)::value, N = LANES<L>;
        const bool spread = P < N && k < P;
        const auto order = spread ? respacing<L>(k, P) : Vec<Lane<L>>(0);
        for (Index s = 0; s < count; s += N) {
            for (Index next = 0; next < k; next += P) {
                const Index c = k < P ? 0 : smaller(next, k - P);
                Vec<L> v[P];
                TILE_UNROLL
                for (int i = 0; i < P; ++i) {
                    v[i] = Vec<L>::load_unaligned(x + (s + i * (N / P)) * pitch + c);
                    if (spread) v[i] = xsimd::swizzle(v[i], order);
                }
                transpose<false>(v);
                TILE_UNROLL
                for (int i = 0; i < P; ++i) {
                    if (i > P / 2 && i >= k) break;
                    const Shift<M> shift(affine, k, c + i);
                    T *to = tile + (c + i) * stride + s;
                    if constexpr (std::is_same_v<L, M>) {
                        const auto z = xsimd::fms(v[i], Vec<L>(shift.scale), Vec<L>(shift.high));
                        (std::is_same_v<M, float> ? z - shift.low : z).store_aligned(to);
                    } else {
                        const auto halves = xsimd::widen(v[i]);
                        for (int h = 0; h < 2; ++h)
                            xsimd::fms(halves[h], Vec<M>(shift.scale), Vec<M>(shift.high))
                                .store_aligned(to + h * N / 2);
                    }
                }
            }
        }
    });
}

// Samples of type S are transposed as L, shifted as M and stored as T.
template <class S, class L, class M, class T>
void load_as(const Samples &x, const M *affine, Index start, Index count, T *tile, Index stride,
             L *__restrict stage) {
    const Index k = x.channels, size = sizeof(S);
    if (x.row_step == size) {
        for (Index c = 0; c < k; ++c)
            Shift<M>(affine, k, c).apply(&at<S>(x, start, c), tile + c * stride, count);
        return;
    }
    const bool adjacent = x.channel_step == size, packed = adjacent && x.row_step == k * size;
    if constexpr (std::is_same_v<S, L>) {
        if ((packed || (adjacent && k >= LANES<L>)) && start + count + 2 * LANES<L> <= x.rows) {
            const Index pitch = x.row_step / size;
            return load_rows(&at<S>(x, start, 0), pitch, k, count, affine, tile, stride);
        }
    }
    const Index strip = (TILE_STAGE / 2 / Index(sizeof(L) * TILE_UNIT) / k + 1) * TILE_UNIT;
    for (Index s = 0; s < count; s += strip) {
        const Index rows = smaller(strip, count - s);
        if (packed) {
            const S *__restrict from = &at<S>(x, start + s, 0);
            for (Index i = 0; i < rows * k; ++i) stage[i] = L(from[i]);
        } else {
            for (Index i = 0; i < rows; ++i)
                for (Index c = 0; c < k; ++c) stage[i * k + c] = L(at<S>(x, start + s + i, c));
        }
        load_rows(stage, k, k, rows, affine, tile + s, stride);
    }
}

template <class T>
void load(const Samples *x, const Affine *affine, Index start, Index count, void *tile,
          Index stride, void *stage) {
    with_type(x->type, [=](auto sample) {
        using S = decltype(sample);
        // A sample that float32 cannot hold loses its offset before it is narrowed.
        using L = std::conditional_t<sizeof(S) < 4 || std::is_same_v<S, float>, float, double>;
        if constexpr (std::is_same_v<L, float> && std::is_same_v<T, float>)
            load_as<S>(*x, affine->f32, start, count, (T *)tile, stride, (L *)stage);
        else
            load_as<S>(*x, affine->f64, start, count, (T *)tile, stride, (L *)stage);
    });
}

template <class S, class T>
void store_as(const T *tile, Index stride, const Samples out, Index start, Index count) {
    const Index k = out.channels, size = sizeof(S);
    Index done = 0;
    if (out.channel_step == size && out.row_step == k * size) {
        with_group<T>(k, [&](auto group) {
            constexpr int P = decltype(group)::value, N = LANES<T>;
            const auto order = respacing<T>(P, smaller(k, P));
            // A part-filled vector spills into the next rows, which must be this tile's too.
            const Index safe = k < P ? count - N / P : count;
            for (; done + N <= safe; done += N) {
                for (Index next = 0; next < k; next += P) {
                    const Index c = k < P ? 0 : smaller(next, k - P);
                    Vec<T> v[P];
                    TILE_UNROLL
                    for (int i = 0; i < P; ++i)
                        v[i] = Vec<T>::load_aligned(tile + smaller(c + i, k - 1) * stride + done);
                    transpose<true>(v);
                    TILE_UNROLL
                    for (int i = 0; i < P; ++i) {
                        if (P < N && k < P) v[i] = xsimd::swizzle(v[i], order);
                        v[i].store_unaligned(&at<S>(out, start + done + i * (N / P), c));
                    }
                }
            }
        });
    }
    for (Index c = 0; c < k; ++c) {
        const T *__restrict row = tile + c * stride;
        S *__restrict to = &at<S>(out, start, c);
        if (out.row_step == size)
            for (Index s = done; s < count; ++s) to[s] = S(row[s]);
        else
            for (Index s = done; s < count; ++s) at<S>(out, start + s, c) = S(row[s]);
    }
}

template <class T>
void store(const void *tile, Index stride, const Samples *out, Index start, Index count) {
    if (out->type == F32)
        store_as<float>((const T *)tile, stride, *out, start, count);
    else
        store_as<double>((const T *)tile, stride, *out, start, count);
}

template <class T>
Index select_samples(void *tile, Index rows, Index stride, Index count, const unsigned char *keep) {
    Index kept = count;
    if (keep) {
        kept = 0;
        for (Index s = 0; s < count; ++s) kept += keep[s] != 0;
    }
    if (kept == 0 || (kept == count && count % TILE_UNIT == 0)) return kept;
    for (Index r = 0; r < rows; ++r) {
        T *row = static_cast<T *>(tile) + r * stride;
        if (kept < count)
            for (Index s = 0, to = 0; s < count; to += keep[s++] != 0) row[to] = row[s];
        for (Index s = kept; s % TILE_UNIT; ++s) row[s] = 0;
    }
    return kept;
}

template <class T>
Index repeats(const Samples *x, Index start, Index count, const void *tile, Index stride,
              unsigned char *same) {
    return with_type(x->type, [=](auto sample) {
        using S = decltype(sample);
        Index found = 0;
        auto check = [&](Index row) {
            for (Index c = 0; c < x->channels; ++c)
                if (at<S>(*x, row, c) != at<S>(*x, row - 1, c)) return;
            same[row] = 1;
            ++found;
        };
        if (start) check(start);
        // Two channels of the tile rule out nearly every row, a vector at a time.
        const T *a = static_cast<const T *>(tile), *b = a + (x->channels - 1) * stride;
        for (Index s = 0; s + 1 < count; s += LANES<T>) {
            const auto equal = (Vec<T>::load_aligned(a + s) == Vec<T>::load_unaligned(a + s + 1)) &
                               (Vec<T>::load_aligned(b + s) == Vec<T>::load_unaligned(b + s + 1));
            if (xsimd::any(equal))
                for (Index i = s + 1; i < smaller(s + 1 + LANES<T>, count); ++i) check(start + i);
        }
        return found;
    });
}

}  // namespace

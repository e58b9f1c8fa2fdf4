// The score functions f, with their derivatives and their integrals from zero.
#pragma once
#include "cells.hpp"

namespace {

// exp(2h) = power · above / below. The quotient is left undone, so that tanh needs one division
// in all; that makes it about twice as fast as a general-purpose tanh.
template <class T>
struct Exponential {
    Vec<T> power, above, below;

    static constexpr T LIMIT = 30;  // |h| must not pass it

    TILE_INLINE explicit Exponential(Vec<T> h) {
        using V = Vec<T>;
        constexpr bool in_float32 = sizeof(T) == 4;
        constexpr int digits = in_float32 ? 23 : 52;
        constexpr T half_ln2 = T(0.34657359027997265471);
        // Adding this rounds 2h / ln 2 to a whole n and leaves n, biased, in the low bits.
        constexpr T magic = T(3 * (int64_t(1) << (digits - 1)) + (in_float32 ? 127 : 1023));
        const V shifted = xsimd::fma(h, V(1 / half_ln2), V(magic));
        power = xsimd::bitwise_cast<T>(
            xsimd::bitwise_cast<xsimd::as_unsigned_integer_t<T>>(shifted) << digits);
        // exp(2r) = (1 + tanh r) / (1 − tanh r), with tanh r = odd / even from Lambert's
        // continued fraction, cut where it is exact to rounding for |r| ≤ ln 2 / 4.
        const V r = xsimd::fnma(shifted - magic, V(half_ln2), h), s = r * r;
        V even, odd;
        if constexpr (in_float32) {
            even = xsimd::fma(s, V(T(6)), V(T(15)));
            odd = s + T(15);
        } else {
            even = xsimd::fma(xsimd::fma(s + T(210), s, V(T(4725))), s, V(T(10395)));
            odd = xsimd::fma(xsimd::fma(s, V(T(21)), V(T(1260))), s, V(T(10395)));
        }
        above = xsimd::fma(odd, r, even);
        below = xsimd::fnma(odd, r, even);
    }
};

// Each score sets f and slope = f′ from y and y², and keeps a running Σ∫f.
template <class T>
struct Integral {
    Vec<T> sum = T(0);
    TILE_INLINE Vec<T> total() const { return sum; }
};

template <class T>
struct Tanh {
    Vec<T> sum = T(0), product = T(1);
    TILE_INLINE void operator()(Vec<T> y, Vec<T>, Vec<T> &f, Vec<T> &slope) {
        constexpr T limit = Exponential<T>::LIMIT;
        const Exponential<T> e(xsimd::min(xsimd::max(y, Vec<T>(-limit)), Vec<T>(limit)));
        f = xsimd::fms(e.power, e.above, e.below) / xsimd::fma(e.power, e.above, e.below);
        slope = xsimd::fnma(f, f, Vec<T>(T(1)));
        // log cosh y = |y| − log(1 + |tanh y|), and one logarithm serves the whole product.
        sum += xsimd::abs(y);
        product = xsimd::fma(product, xsimd::abs(f), product);
    }
    TILE_INLINE Vec<T> total() const { return sum - xsimd::log(product); }
};

template <class T>
struct Cube : Integral<T> {
    TILE_INLINE void operator()(Vec<T> y, Vec<T> square, Vec<T> &f, Vec<T> &slope) {
        f = y * square;
        slope = T(3) * square;
        this->sum += T(0.25) * square * square;
    }
};

template <class T>
struct Square : Integral<T> {
    TILE_INLINE void operator()(Vec<T> y, Vec<T> square, Vec<T> &f, Vec<T> &slope) {
        f = square;
        slope = y + y;
        this->sum += T(1) / T(3) * y * square;
    }
};

template <class T>
struct Student : Integral<T> {
    TILE_INLINE void operator()(Vec<T> y, Vec<T> square, Vec<T> &f, Vec<T> &slope) {
        const auto inverse = T(1) / (square + T(5));
        f = T(6) * y * inverse;
        slope = T(6) * inverse * (T(5) - square) * inverse;
        this->sum += T(3) * xsimd::log1p(T(0.2) * square);
    }
};

template <class T>
struct Gauss : Integral<T> {
    TILE_INLINE void operator()(Vec<T> y, Vec<T> square, Vec<T> &f, Vec<T> &slope) {
        const Exponential<T> e(xsimd::max(T(-0.25) * square, Vec<T>(-Exponential<T>::LIMIT)));
        const auto bell = e.power * e.above / e.below;
        f = y * bell;
        slope = xsimd::fnma(square, bell, bell);
        this->sum += T(1) - bell;
    }
};

template <class Score, bool Detail, class T>
void score_row(const Score &first, const T *y, T *f, T *slope_out, Index width, double *sums,
               Lookahead &shared) {
    Lookahead ahead = shared;
    constexpr Index SEGMENT = 64 * LANES<T>;  // Tanh's product stays under 2⁶⁴
    for (Index start = 0; start < width; start += SEGMENT) {
        Score score = first;
        Vec<T> slopes(T(0)), fourth(T(0)), weighted(T(0));
        for (Index s = start; s < smaller(start + SEGMENT, width); s += LANES<T>) {
            const auto v = Vec<T>::load_aligned(y + s), square = v * v;
            Vec<T> value, slope;
            fetch(ahead);
            score(v, square, value, slope);
            value.store_aligned(f + s);
            if (slope_out) slope.store_aligned(slope_out + s);
            slopes += slope;
            fourth = xsimd::fma(square, square, fourth);
            weighted = xsimd::fma(slope, square, weighted);
        }
        sums[0] += xsimd::reduce_add(slopes);
        sums[1] += xsimd::reduce_add(fourth);
        if constexpr (Detail) {
            sums[2] += xsimd::reduce_add(weighted);
            sums[3] += xsimd::reduce_add(score.total());
        }
    }
    shared = ahead;
}

// The score of a complex source, with g(u) = 1 / (1 + u). So g′ = −g², and g + u g′ = g².
template <class T>
void score_radial(const T *y, T *f, T *slope_out, Index stride, Index width, double *sums,
                  Lookahead &shared) {
    Lookahead ahead = shared;
    Vec<T> slopes(T(0)), fourth(T(0)), difference(T(0)), cross(T(0));
    for (Index s = 0; s < width; s += LANES<T>) {
        const auto a = Vec<T>::load_aligned(y + s), b = Vec<T>::load_aligned(y + stride + s);
        const auto half_aa = T(0.5) * a * a, half_bb = T(0.5) * b * b;
        const auto u = half_aa + half_bb, g = T(1) / (T(1) + u), slope = g * g;
        fetch(ahead);
        (g * a).store_aligned(f + s);
        (g * b).store_aligned(f + stride + s);
        if (slope_out) {
            slope.store_aligned(slope_out + s);
            slope.store_aligned(slope_out + stride + s);
        }
        slopes += slope;
        fourth = xsimd::fma(u, u, fourth);
        difference = xsimd::fma(slope, half_aa - half_bb, difference);
        cross = xsimd::fma(slope, a * b, cross);
    }
    shared = ahead;
    for (int part = 0; part < 2; ++part) {
        sums[4 * part] += xsimd::reduce_add(slopes);
        sums[4 * part + 1] += xsimd::reduce_add(fourth);
        sums[4 * part + 2] -= xsimd::reduce_add(part ? cross : difference);
    }
}

template <class T>
void score(ScoreKind kind, int detail, const void *table, const void *y, void *f, void *slope,
           Index rows, Index stride, Index width, double *sums, Lookahead *ahead) {
    for (Index r = 0; r < rows; r += kind == RADIAL ? 2 : 1) {
        const T *y_row = (const T *)y + r * stride;
        T *f_row = (T *)f + r * stride, *slope_row = slope ? (T *)slope + r * stride : nullptr;
        auto run = [=](const auto &first) {
            using Score = std::decay_t<decltype(first)>;
            (detail ? score_row<Score, true, T> : score_row<Score, false, T>)(
                first, y_row, f_row, slope_row, width, sums + 4 * r, *ahead);
        };
        switch (kind) {
            case TANH: run(Tanh<T>{}); break;
            case CUBE: run(Cube<T>{}); break;
            case STUDENT: run(Student<T>{}); break;
            case GAUSS: run(Gauss<T>{}); break;
            case SQUARE: run(Square<T>{}); break;
            case TABLE: run(Table<T>{(const T *)table + r * 4 * TABLE_PIECES}); break;
            case RADIAL:
                score_radial(y_row, f_row, slope_row, stride, width, sums + 4 * r, *ahead);
                break;
        }
    }
}

template <class T>
void squares(const void *y, void *out, Index length) {
    for (Index s = 0; s < length; s += LANES<T>) {
        const auto v = Vec<T>::load_aligned((const T *)y + s);
        (v * v).store_aligned((T *)out + s);
    }
}

}  // namespace

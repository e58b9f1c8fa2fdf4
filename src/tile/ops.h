// What the Cython kernels may ask of one tile. A tile is a few hundred samples laid out
// [row][sample], `stride` elements from row to row, with zeros from the last sample up to `width`.
#pragma once
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { TILE_UNIT = 64 };  // every width is a multiple of this
enum { TILE_BLOCK = 4 };  // rows that `products` takes from its left side at a time
enum { TILE_STAGE = 16384 };  // bytes of staging that `load` needs, plus 512 per channel

typedef enum { F32, F64, I8, I16, I32, I64, U8, U16, U32, U64 } SampleType;
typedef enum { TANH, CUBE, STUDENT, GAUSS, SQUARE, TABLE, RADIAL } ScoreKind;

// Tables and histograms cut each of the first four octaves of 1 + |y| into equal cells, which the
// bits of a float number at no cost. Cells count outwards, those of y ≥ 0 first; the last has no end.
enum { TABLE_PIECES = 32, HISTOGRAM_BINS = 256 };

// Samples as the user holds them. Steps are in bytes.
typedef struct {
    char *data;
    ptrdiff_t rows, channels, row_step, channel_step;
    SampleType type;
} Samples;

// x·scale − high − low as [3][channels], in both precisions. Scales are powers of two and the
// offset is split in two, so that a large offset costs no accuracy in float32.
typedef struct {
    const float *f32;
    const double *f64;
} Affine;

// The next tile's samples, fetched a little at each turn of the long loops, so that memory works
// while the arithmetic does. `turns` counts those turns; a `step` of 0 fetches nothing.
typedef struct {
    size_t address, step, turns;
} Lookahead;

typedef struct {
    ptrdiff_t itemsize;
    // tile = affine(x[start : start + count])ᵀ
    void (*load)(const Samples *x, const Affine *affine, ptrdiff_t start, ptrdiff_t count,
                 void *tile, ptrdiff_t stride, void *stage);
    // out[start : start + count] = tileᵀ; `out` holds float32 or float64
    void (*store)(const void *tile, ptrdiff_t stride, const Samples *out, ptrdiff_t start,
                  ptrdiff_t count);
    // Close up the samples with `keep` set (all, if null), pad with zeros and return their number.
    ptrdiff_t (*select)(void *tile, ptrdiff_t rows, ptrdiff_t stride, ptrdiff_t count,
                        const unsigned char *keep);
    // Set same[i] where row i of x equals the row before; `tile` holds rows from `start`.
    ptrdiff_t (*repeats)(const Samples *x, ptrdiff_t start, ptrdiff_t count, const void *tile,
                         ptrdiff_t stride, unsigned char *same);
    // y = w x, with w as [rows][channels]; `ahead` may be null
    void (*project)(const void *w, ptrdiff_t rows, ptrdiff_t channels, const void *x, void *y,
                    ptrdiff_t stride, ptrdiff_t width, Lookahead *ahead);
    // f = f(y) and, unless null, slope = f′(y); sums[row] += Σf′, Σy⁴ and, in `detail`, Σf′y², Σ∫f.
    // Padding counts as y = 0. A `table` is [row][4][piece]: ∫f as a cubic in the distance from the
    // piece's inner end. For a table f² stands for f′, as both have one mean where the density fits.
    // RADIAL takes rows in pairs, as the parts a and b of a complex source: f = g(u) (a, b), where
    // u = (a² + b²) / 2. Both rows get the slope g + u g′ and Σu², and as their third sums
    // Σ g′ (a² − b²) / 2 and Σ g′ a b.
    void (*score)(ScoreKind kind, int detail, const void *table, const void *y, void *f, void *slope,
                  ptrdiff_t rows, ptrdiff_t stride, ptrdiff_t width, double *sums, Lookahead *ahead);
    // out = y², for `length` values
    void (*squares)(const void *y, void *out, ptrdiff_t length);
    // bins[row][bin] += (1, |y|) for each of the first `count` samples
    void (*histograms)(const void *y, ptrdiff_t rows, ptrdiff_t stride, ptrdiff_t count,
                       double *bins);
    // out[i·out_stride + j] += Σ a[i] b[j]; `ahead` may be null
    void (*products)(const void *a, ptrdiff_t a_rows, const void *b, ptrdiff_t b_rows,
                     ptrdiff_t stride, ptrdiff_t width, double *out, ptrdiff_t out_stride,
                     Lookahead *ahead);
    // y[0] = Σ over rows of y²
    void (*norms)(void *y, ptrdiff_t rows, ptrdiff_t stride, ptrdiff_t width);
} TileOps;

// `project` and `products` in 16-bit integers, for tiles of float32.
typedef struct {
    int quick_rows;  // from how many rows they are faster than those in float32; 0 for never
    // y = w x. `w` is [rows][channels, padded to an even number] in steps of `w_unit`, and no row
    // of it is longer than 65,000 steps. x is overwritten. Returns the length of x's longest sample.
    float (*project)(const int16_t *w, ptrdiff_t rows, ptrdiff_t channels, float *x, float *y,
                     ptrdiff_t stride, ptrdiff_t width, float w_unit);
    // Round values of at most `most` for the `left` or right of `products`, and return their step.
    // `to` may be `from`.
    float (*pack)(const float *from, void *to, ptrdiff_t rows, ptrdiff_t stride, ptrdiff_t width,
                  float most, int left);
    // `unit` is the product of the two sides' steps.
    void (*products)(const void *a, ptrdiff_t a_rows, const void *b, ptrdiff_t b_rows,
                     ptrdiff_t stride, ptrdiff_t width, double *out, ptrdiff_t out_stride,
                     float unit);
} PackedOps;

typedef struct {
    const char *name;
    TileOps f32, f64;
    PackedOps packed;
} TileBuild;

// The i-th build that this CPU can run, best first; null past the last.
const TileBuild *tile_build(int i);

#ifdef __cplusplus
}
#endif

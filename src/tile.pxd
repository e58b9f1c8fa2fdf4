# The tile arithmetic; tile/ops.h describes each operation.
from libc.stdint cimport int16_t

cdef extern from "tile/ops.h" nogil:
    enum:
        TILE_UNIT
        TILE_BLOCK
        TILE_STAGE
        TABLE_PIECES
        HISTOGRAM_BINS

    ctypedef enum SampleType:
        F32, F64, I8, I16, I32, I64, U8, U16, U32, U64

    ctypedef enum ScoreKind:
        TANH, CUBE, STUDENT, GAUSS, SQUARE, TABLE, RADIAL

    ctypedef struct Samples:
        char *data
        Py_ssize_t rows, channels, row_step, channel_step
        SampleType type

    ctypedef struct Affine:
        const float *f32
        const double *f64

    ctypedef struct Lookahead:
        size_t address, step, turns

    ctypedef struct TileOps:
        Py_ssize_t itemsize
        void (*load)(const Samples *, const Affine *, Py_ssize_t, Py_ssize_t, void *, Py_ssize_t,
                  void *) noexcept nogil
        void (*store)(const void *, Py_ssize_t, const Samples *, Py_ssize_t, Py_ssize_t) noexcept nogil
        Py_ssize_t (*select)(void *, Py_ssize_t, Py_ssize_t, Py_ssize_t, const unsigned char *) noexcept nogil
        Py_ssize_t (*repeats)(const Samples *, Py_ssize_t, Py_ssize_t, const void *, Py_ssize_t,
                           unsigned char *) noexcept nogil
        void (*project)(const void *, Py_ssize_t, Py_ssize_t, const void *, void *, Py_ssize_t,
                     Py_ssize_t, Lookahead *) noexcept nogil
        void (*score)(ScoreKind, int, const void *, const void *, void *, void *, Py_ssize_t,
                   Py_ssize_t, Py_ssize_t, double *, Lookahead *) noexcept nogil
        void (*squares)(const void *, void *, Py_ssize_t) noexcept nogil
        void (*histograms)(const void *, Py_ssize_t, Py_ssize_t, Py_ssize_t, double *) noexcept nogil
        void (*products)(const void *, Py_ssize_t, const void *, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                      double *, Py_ssize_t, Lookahead *) noexcept nogil
        void (*norms)(void *, Py_ssize_t, Py_ssize_t, Py_ssize_t) noexcept nogil

    ctypedef struct PackedOps:
        int quick_rows
        float (*project)(const int16_t *, Py_ssize_t, Py_ssize_t, float *, float *, Py_ssize_t,
                      Py_ssize_t, float) noexcept nogil
        float (*pack)(const float *, void *, Py_ssize_t, Py_ssize_t, Py_ssize_t, float, int) noexcept nogil
        void (*products)(const void *, Py_ssize_t, const void *, Py_ssize_t, Py_ssize_t, Py_ssize_t,
                      double *, Py_ssize_t, float) noexcept nogil

    ctypedef struct TileBuild:
        const char *name
        TileOps f32, f64
        PackedOps packed

    const TileBuild *tile_build(int)

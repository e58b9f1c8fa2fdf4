# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""Passes over a block of samples: threads over chunks, and in each chunk one tile at a time.

Every pass reads its block as it is, through z = (x - centre) * scale, and makes nothing of the
block's size. Chunks depend on the block's shape alone and their sums are added in order, so the
result has the same bits for any number of threads.
"""

from cpython.buffer cimport PyBUF_RECORDS, PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cython.parallel cimport prange, threadid
from libc.math cimport sqrt
from libc.stdint cimport int16_t
from libc.string cimport memset

from tile cimport *


cdef extern from "openmp.h" nogil:
    enum: HAS_OPENMP
    int max_threads()
    double seconds()
    void release_threads()

include "team.pxi"


cdef enum:
    MAX_CHUNKS = 64
    SUMS_BYTES = 1 << 22  # for the chunks' sums that wait to be added
    CHUNK_WORK = 1 << 20  # multiply-adds that make a chunk worth handing to a thread
    SAMPLE_WORK = 24  # the cost of loading and scoring a value, in multiply-adds
    CHUNK_SAMPLES = 2048  # that pay for clearing and adding a chunk's sums, if those are large
    LARGE_SUMS = 1 << 15  # values, which no longer stay in the second-level cache
    FEW_CHUNKS = 4  # that even a short block is cut into, for the threads' sake
    TILE_BYTES = 1 << 19  # half of a second-level cache
    LEAST_TILE_BYTES = 2048  # in a row: with fewer, the sums across lanes outweigh the products
    # Rows of scores that are made at a time. A small panel stays in the first-level cache while
    # the tile passes by. If the tile must come from further off, a large one fetches it less often.
    # Both are even, so that the two parts of a complex source stay together.
    SMALL_PANEL = 8
    LARGE_PANEL = 96


cdef struct Job:
    const TileOps *ops
    const PackedOps *packed  # if the products are in 16-bit integers
    Samples x, out
    Affine affine
    const unsigned char *keep
    unsigned char *same
    const void *matrix
    const char *table  # in the precision of the pass
    float weight_unit, weight_length  # of a packed matrix: its step, and its longest row
    double *blocks
    Py_ssize_t rows  # of the matrix
    Py_ssize_t length, stride  # of a tile
    Py_ssize_t panel  # rows
    ScoreKind kind
    bint detail, against_input, pairs


cdef struct Tiles:  # one thread's buffers
    char *x
    char *y
    char *squares
    char *panel  # of f, and then as many rows of f′
    char *stage
    Lookahead *ahead


# Adds what rows [start, start + count), already in tiles.x, give to `sums`.
ctypedef void (*Step)(const Job *job, const Tiles *tiles, Py_ssize_t start, Py_ssize_t count,
                      double *sums) noexcept nogil

cdef const TileBuild *build = tile_build(0)
OPENMP = bool(HAS_OPENMP)
SCORES = {"tanh": TANH, "cube": CUBE, "student": STUDENT, "gauss": GAUSS, "square": SQUARE,
          "table": TABLE, "radial": RADIAL}
PIECES, BINS = TABLE_PIECES, HISTOGRAM_BINS
cdef dict TYPES = {
    ("f", 4): F32, ("f", 8): F64,
    ("i", 1): I8, ("i", 2): I16, ("i", 4): I32, ("i", 8): I64,
    ("u", 1): U8, ("u", 2): U16, ("u", 4): U32, ("u", 8): U64,
}


def architectures():
    """Return the builds that this CPU can run, best first."""
    names = []
    while tile_build(len(names)) != NULL:
        names.append(tile_build(len(names)).name.decode())
    return names


def architecture():
    """Return the build in use."""
    return build.name.decode()


def use_architecture(name):
    """Use another of `architectures()`."""
    global build
    build = tile_build(architectures().index(name))


def packs_quickly(rows):
    """Return whether `Pass.pack` speeds up a pass for so many rows, with the build in use."""
    return 0 < build.packed.quick_rows <= rows


def default_threads():
    """Return OpenMP's thread count for the calling thread."""
    return max_threads()


def stop_threads():
    """End the calling thread's idle workers, as must be done before a fork."""
    release_threads()


cdef class Pass:
    """One pass over `x` [row, channel], on the rows with `keep` set (all, if None).

    `matrix` [rows, channel] gives y = matrix @ z; None gives y = z. The arithmetic is in float64
    if `in_float64`, and in float32 if not.
    """

    cdef Job job
    cdef object x, keep
    cdef void *constants
    cdef int threads

    def __cinit__(self, x, const unsigned char[::1] keep, const double[::1] centre,
                  const double[::1] scale, const double[:, :] matrix, bint in_float64, int threads):
        cdef Job *job = &self.job
        describe(x, &job.x, PyBUF_RECORDS_RO)
        cdef Py_ssize_t k = job.x.channels, r, c
        require(k > 0 and centre.shape[0] == k and scale.shape[0] == k)
        require(matrix is None or matrix.shape[1] == k)
        require(keep is None or keep.shape[0] == job.x.rows)
        self.x, self.keep, self.threads = x, keep, max(threads, 1)
        job.ops = &build.f64 if in_float64 else &build.f32
        job.keep = NULL if keep is None else &keep[0]
        job.rows = k if matrix is None else matrix.shape[0]
        job.length = tile_length(max(k, job.rows), job.ops.itemsize)

        self.constants = allocate(8 * (5 * k + (0 if matrix is None else job.rows * k)))
        cdef double *affine = <double *> self.constants
        cdef float *single = <float *> (affine + 3 * k)
        cdef double *weights = affine + 5 * k
        for c in range(k):
            affine[c], affine[k + c], affine[2 * k + c] = scale[c], centre[c] * scale[c], 0
            single[c], single[k + c] = <float> affine[c], <float> affine[k + c]
            single[2 * k + c] = <float> (affine[k + c] - single[k + c])
        job.affine.f64, job.affine.f32 = affine, single
        if matrix is not None:
            job.matrix = weights
            for r in range(job.rows):
                for c in range(k):
                    if in_float64:
                        weights[r * k + c] = matrix[r, c]
                    else:
                        (<float *> weights)[r * k + c] = <float> matrix[r, c]

    def __dealloc__(self):
        PyMem_Free(self.constants)

    def pack(self):
        """Let `sums` of a bounded score, against y and in float32, multiply in 16-bit integers."""
        cdef Job *job = &self.job
        require(job.ops == &build.f32 and job.matrix != NULL and job.packed == NULL)
        require(job.rows <= job.x.channels)
        cdef Py_ssize_t k = job.x.channels, even = k + k % 2, r, c
        cdef const float *weights = <const float *> job.matrix
        cdef int16_t *steps = <int16_t *> (weights + job.rows * k)  # a float64 matrix's other half
        cdef double square, longest = 1e-60, largest = 1e-30
        for r in range(job.rows):
            square = 0
            for c in range(k):
                square += weights[r * k + c] ** 2
                largest = max(largest, abs(weights[r * k + c]))
            longest = max(longest, square)
        job.weight_length = sqrt(longest)
        job.weight_unit = max(largest / 32700, job.weight_length / 64900)
        cdef double scale = 1 / job.weight_unit
        for r in range(job.rows):
            steps[r * even + even - 1] = 0
            for c in range(k):  # the offset makes truncation round to the nearest
                steps[r * even + c] = <int> (weights[r * k + c] * scale + 32768.5) - 32768
        job.matrix, job.packed = steps, &build.packed
        job.length = tile_length(k // 2 + 1, 4)

    def sums(self, int kind, bint detail, bint against_input, bint pairs, table, double[::1] out):
        """Fill `out` with Σ f(y) uᵀ, [row][Σf′, Σy⁴, Σf′y², Σ∫f], Σ f′(y) y²ᵀ and the row count.

        u is z if `against_input`, and y if not. The last two sums of a row need `detail`, and the
        second matrix is there only with `pairs`. tile/ops.h describes a `table`, and what a row's
        sums are for the radial score.
        """
        cdef Job *job = &self.job
        cdef const unsigned char[::1] coefficients
        job.kind, job.detail, job.against_input = <ScoreKind> kind, detail, against_input
        job.pairs = pairs
        cdef Py_ssize_t columns = (job.x.channels if against_input else job.rows) + pairs * job.rows
        require(out.shape[0] == job.rows * (4 + columns) + 1)
        require(job.packed == NULL or (kind in (TANH, RADIAL) and not against_input))
        require(kind != RADIAL or job.rows % 2 == 0)
        if kind == TABLE:
            require(table.shape == (job.rows, 4, TABLE_PIECES))
            coefficients = table.astype(f"f{job.ops.itemsize}", "C").ravel().view("u1")
            job.table = <const char *> &coefficients[0]
        self.run(add_sums, &out[0], out.shape[0])

    def histograms(self, double[:, :, ::1] out):
        """Fill `out` [row, bin] with the number of values in each bin, and their summed size."""
        require(out.shape[0] == self.job.rows and out.shape[1] == HISTOGRAM_BINS and out.shape[2] == 2)
        self.run(add_histograms, &out[0, 0, 0], 2 * HISTOGRAM_BINS * self.job.rows)

    def moments(self, double[::1] out, unsigned char[::1] same):
        """Fill `out` with Σ y yᵀ, then Σ y, the row count and the number of repeated rows.

        `same`, unless None, is set to 1 at each row that equals the one before.
        """
        cdef Py_ssize_t k = self.job.rows
        require(out.shape[0] == k * (k + 1) + 2)
        require(same is None or same.shape[0] == self.job.x.rows)
        self.job.same = NULL if same is None else &same[0]
        self.run(add_moments, &out[0], out.shape[0])
        mirror(&out[0], k)

    def block_products(self, double[:, :, ::1] out):
        """Add Σ y yᵀ of each of `len(out)` equal stretches of rows to `out`."""
        cdef Job *job = &self.job
        cdef Py_ssize_t b
        require(out.shape[0] > 0 and out.shape[1] == job.rows and out.shape[2] == job.rows)
        require(job.x.rows > 0 and job.x.rows % out.shape[0] == 0)
        job.length, job.blocks = job.x.rows // out.shape[0], &out[0, 0, 0]
        self.run(add_block, NULL, 0)
        for b in range(out.shape[0]):
            mirror(&out[b, 0, 0], job.rows)

    def project(self, out):
        """Fill `out` [row, y], of float32 or float64 and any strides."""
        self.write(write_rows, out, self.job.rows)

    def norms(self, out):
        """Fill `out` [row, 1] with |y|²."""
        self.write(write_norms, out, 1)

    cdef write(self, Step step, out, Py_ssize_t width):
        cdef Job *job = &self.job
        describe(out, &job.out, PyBUF_RECORDS)
        require(job.out.type in (F32, F64) and job.keep == NULL)
        require(job.out.rows == job.x.rows and job.out.channels == width)
        self.run(step, NULL, 0)

    cdef run(self, Step step, double *total, Py_ssize_t size):
        cdef Job *job = &self.job
        cdef Py_ssize_t k = job.x.channels, n = job.x.rows
        require(job.packed == NULL or step == add_sums)
        cdef Py_ssize_t tiles = (n + job.length - 1) // job.length
        cdef Py_ssize_t work = n * (k + job.rows) * (min(k, job.rows) + SAMPLE_WORK // 2)
        cdef Py_ssize_t chunks = max(min(work // CHUNK_WORK, MAX_CHUNKS, (tiles + 1) // 2), 1)
        if size >= LARGE_SUMS:
            chunks = min(chunks, max(n // CHUNK_SAMPLES, FEW_CHUNKS))
        if 1 < chunks < MAX_CHUNKS and step != add_block:
            # Few chunks keep threads busy only if they are equal, and a multiple of four.
            chunks = (chunks + 3) // 4 * 4
            tiles = (tiles + chunks - 1) // chunks * chunks
            job.length = padded((n + tiles - 1) // tiles)
            tiles = (n + job.length - 1) // job.length
        # One more cache line per row keeps the rows out of each other's cache sets.
        job.stride = padded(job.length) + 64 // job.ops.itemsize
        cdef Py_ssize_t row_bytes = job.stride * job.ops.itemsize
        job.panel = LARGE_PANEL if job.rows * row_bytes > TILE_BYTES else SMALL_PANEL
        cdef Py_ssize_t each = (k + (1 + job.pairs) * job.rows + 2 * job.panel) * row_bytes
        each += TILE_STAGE + 512 * k + 64

        cdef Py_ssize_t shares = chunks if size >= LARGE_SUMS else (chunks + 1) // 2
        cdef int threads = team_size(<int> min(self.threads, shares))
        cdef Py_ssize_t slot = (size + 7) // 8 * 8 + 8
        cdef Py_ssize_t wave = min(max(SUMS_BYTES // (8 * slot * threads), 1) * threads, chunks)

        cdef void *memory = allocate(threads * each + 8 * wave * slot + 64)
        cdef char *buffers = <char *> memory + (64 - <size_t> memory % 64)
        cdef double *sums = <double *> (buffers + threads * each)
        cdef Py_ssize_t first = 0, count, i, j
        cdef double began, taken = 0, summed = 0, longest = 0  # seconds: in all, and of the chunks
        with nogil:
            for j in range(threads):
                memset(buffers + j * each, 0, sizeof(Lookahead))
            for j in range(size):
                total[j] = 0
            while first < chunks:
                count = min(wave, chunks - first)
                taken -= seconds()
                for i in prange(count, num_threads=threads, schedule="dynamic",
                                use_threads_if=threads > 1):
                    began = seconds()
                    memset(sums + i * slot, 0, 8 * size)
                    run_chunk(job, step, buffers + threadid() * each, (first + i) * tiles // chunks,
                              (first + i + 1) * tiles // chunks, sums + i * slot)
                    sums[i * slot + size] = seconds() - began
                taken += seconds()
                for i in range(count):
                    summed += sums[i * slot + size]
                    longest = max(longest, sums[i * slot + size])
                for j in prange(0, size, LARGE_SUMS, num_threads=threads,
                                use_threads_if=threads > 1 and size > 4 * LARGE_SUMS):
                    add_in_order(sums + j, slot, count, total + j, min(LARGE_SUMS, size - j))
                first += count
        if threads > 1:  # the longest chunk may have waited for its core, and counts as the others do
            keep_account(threads, taken, (summed - longest) * chunks / (chunks - 1))
        PyMem_Free(memory)


cdef void add_in_order(const double *sums, Py_ssize_t slot, Py_ssize_t count, double *total,
                       Py_ssize_t size) noexcept nogil:
    """Add the sums of `count` chunks, which lie `slot` values apart, to `total`."""
    cdef Py_ssize_t i, j
    for i in range(count):
        for j in range(size):
            total[j] += sums[i * slot + j]


cdef void run_chunk(const Job *job, Step step, char *buffer, Py_ssize_t first, Py_ssize_t last,
                    double *sums) noexcept nogil:
    cdef Py_ssize_t row_bytes = job.stride * job.ops.itemsize, t, start, count
    cdef Tiles tiles
    cdef Lookahead *ahead = <Lookahead *> buffer  # it outlives the chunk, with the last tile's turns
    # Only rows that lie side by side are fetched ahead; the CPU itself follows whole columns.
    # With many channels the wait for memory is nothing beside the arithmetic.
    cdef bint dense = job.rows < 96 and 0 < job.x.channel_step <= job.x.row_step
    dense = dense and job.x.row_step <= 2 * job.x.channels * job.x.channel_step
    tiles.ahead = ahead
    tiles.x = buffer + 64
    tiles.panel = tiles.x + job.x.channels * row_bytes
    tiles.y = tiles.panel + 2 * job.panel * row_bytes
    tiles.squares = tiles.y + job.rows * row_bytes
    tiles.stage = tiles.squares + job.pairs * job.rows * row_bytes
    if job.matrix == NULL:
        tiles.y = tiles.x
    if step == add_moments:
        fill_ones(job, tiles.panel)
    for t in range(first, last):
        start = t * job.length
        count = min(job.length, job.x.rows - start)
        job.ops.load(&job.x, &job.affine, start, count, tiles.x, job.stride, tiles.stage)
        ahead.address = <size_t> job.x.data + (start + count) * job.x.row_step
        ahead.step = count * job.x.row_step // ahead.turns + 1 if dense and ahead.turns else 0
        ahead.turns = 0
        step(job, &tiles, start, count, sums)


cdef Py_ssize_t make_y(const Job *job, const Tiles *tiles, Py_ssize_t start,
                       Py_ssize_t count) noexcept nogil:
    """Project the rows that count, and return their number."""
    cdef const unsigned char *keep = NULL if job.keep == NULL else job.keep + start
    count = job.ops.select(tiles.x, job.x.channels, job.stride, count, keep)
    if job.matrix != NULL and job.packed == NULL:
        job.ops.project(job.matrix, job.rows, job.x.channels, tiles.x, tiles.y, job.stride,
                        padded(count), tiles.ahead)
    return count


cdef void add_sums(const Job *job, const Tiles *tiles, Py_ssize_t start, Py_ssize_t count,
                   double *sums) noexcept nogil:
    count = make_y(job, tiles, start, count)
    cdef Py_ssize_t width = padded(count), r, rows, row_bytes = job.stride * job.ops.itemsize
    cdef Py_ssize_t columns = job.x.channels if job.against_input else job.rows
    cdef const char *u = tiles.x if job.against_input else tiles.y
    cdef char *slopes = tiles.panel + job.panel * row_bytes if job.pairs else NULL
    cdef double *per_row = sums + job.rows * columns
    cdef double *pairs = per_row + 4 * job.rows
    cdef float most = 0, unit = 0, square_unit = 0
    if job.packed != NULL and count:
        most = 1.001 * job.weight_length * job.packed.project(
            <const int16_t *> job.matrix, job.rows, job.x.channels, <float *> tiles.x,
            <float *> tiles.y, job.stride, width, job.weight_unit)
        u = tiles.x  # which is free now, and has rows enough
        unit = job.packed.pack(<float *> tiles.y, tiles.x, job.rows, job.stride, width, most, False)
    if job.pairs:
        for r in range(job.rows):
            job.ops.squares(tiles.y + r * row_bytes, tiles.squares + r * row_bytes, width)
        if job.packed != NULL and count:
            square_unit = job.packed.pack(<float *> tiles.squares, tiles.squares, job.rows,
                                          job.stride, width, most * most, False)
    r = 0
    while r < job.rows and count:
        rows = min(job.panel, job.rows - r)
        job.ops.score(job.kind, job.detail, table_of(job, r), tiles.y + r * row_bytes, tiles.panel,
                      slopes, rows, job.stride, width, per_row + 4 * r, tiles.ahead)
        add_panel(job, tiles, tiles.panel, rows, u, columns, width, unit, sums + r * columns)
        if job.pairs:
            add_panel(job, tiles, slopes, rows, tiles.squares, job.rows, width, square_unit,
                      pairs + r * job.rows)
        r += rows
    if width > count:
        remove_padding(job, width - count, per_row)
    pairs[job.pairs * job.rows * job.rows] += count


cdef inline void add_panel(const Job *job, const Tiles *tiles, char *panel, Py_ssize_t rows,
                           const char *u, Py_ssize_t columns, Py_ssize_t width, float unit,
                           double *out) noexcept nogil:
    """Add Σ panel uᵀ to `out`. If u is packed, in steps of `unit`, the panel lies within ±1."""
    if job.packed == NULL:
        job.ops.products(panel, rows, u, columns, job.stride, width, out, columns, tiles.ahead)
    else:
        unit *= job.packed.pack(<float *> panel, panel, rows, job.stride, width, 1, True)
        job.packed.products(panel, rows, u, columns, job.stride, width, out, columns, unit)


cdef inline const char *table_of(const Job *job, Py_ssize_t row) noexcept nogil:
    return job.table + row * 4 * TABLE_PIECES * job.ops.itemsize if job.kind == TABLE else NULL


cdef void remove_padding(const Job *job, Py_ssize_t zeros, double *per_row) noexcept nogil:
    """Take f′(0) and ∫f(0) out of each row's sums, for each zero that filled the tile up."""
    cdef double slope = 0 if job.kind in (CUBE, SQUARE) else 1.2 if job.kind == STUDENT else 1
    cdef double integral = 0
    cdef Py_ssize_t r
    for r in range(job.rows):
        if job.kind == TABLE:
            slope = value_of(job, table_of(job, r), TABLE_PIECES) ** 2
            integral = job.detail * value_of(job, table_of(job, r), 0)
        per_row[4 * r] -= zeros * slope
        per_row[4 * r + 3] -= zeros * integral


cdef inline double value_of(const Job *job, const char *values, Py_ssize_t i) noexcept nogil:
    return (<const double *> values)[i] if job.ops.itemsize == 8 else (<const float *> values)[i]


cdef void add_histograms(const Job *job, const Tiles *tiles, Py_ssize_t start, Py_ssize_t count,
                         double *sums) noexcept nogil:
    job.ops.histograms(tiles.y, job.rows, job.stride, make_y(job, tiles, start, count), sums)


cdef void add_moments(const Job *job, const Tiles *tiles, Py_ssize_t start, Py_ssize_t count,
                      double *sums) noexcept nogil:
    cdef double *rest = sums + job.rows * job.rows
    if job.same != NULL:
        rest[job.rows + 1] += job.ops.repeats(&job.x, start, count, tiles.x, job.stride, job.same)
    count = make_y(job, tiles, start, count)
    add_triangle(job, tiles, padded(count), sums)
    job.ops.products(tiles.y, job.rows, tiles.panel, 1, job.stride, padded(count), rest, 1,
                     tiles.ahead)
    rest[job.rows] += count


cdef void add_block(const Job *job, const Tiles *tiles, Py_ssize_t start, Py_ssize_t count,
                    double *sums) noexcept nogil:
    add_triangle(job, tiles, padded(make_y(job, tiles, start, count)),
                 job.blocks + start // job.length * job.rows * job.rows)


cdef void write_rows(const Job *job, const Tiles *tiles, Py_ssize_t start, Py_ssize_t count,
                     double *sums) noexcept nogil:
    make_y(job, tiles, start, count)
    job.ops.store(tiles.y, job.stride, &job.out, start, count)


cdef void write_norms(const Job *job, const Tiles *tiles, Py_ssize_t start, Py_ssize_t count,
                      double *sums) noexcept nogil:
    job.ops.norms(tiles.y, job.rows, job.stride, padded(make_y(job, tiles, start, count)))
    job.ops.store(tiles.y, job.stride, &job.out, start, count)


cdef void add_triangle(const Job *job, const Tiles *tiles, Py_ssize_t width,
                       double *out) noexcept nogil:
    """Add the lower triangle of Σ y yᵀ."""
    cdef Py_ssize_t r = 0, rows
    while r < job.rows and width:
        rows = min(TILE_BLOCK if job.panel == SMALL_PANEL else job.panel // 2, job.rows - r)
        job.ops.products(tiles.y + r * job.stride * job.ops.itemsize, rows, tiles.y, r + rows,
                         job.stride, width, out + r * job.rows, job.rows, tiles.ahead)
        r += rows


cdef void mirror(double *lower, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(k):
        for j in range(i):
            lower[j * k + i] = lower[i * k + j]


cdef void fill_ones(const Job *job, char *row) noexcept nogil:
    cdef Py_ssize_t s
    for s in range(job.stride):
        if job.ops.itemsize == 8:
            (<double *> row)[s] = 1
        else:
            (<float *> row)[s] = 1


cdef inline Py_ssize_t padded(Py_ssize_t count) noexcept nogil:
    return (count + TILE_UNIT - 1) // TILE_UNIT * TILE_UNIT


cdef Py_ssize_t tile_length(Py_ssize_t rows, Py_ssize_t itemsize) noexcept:
    """Long enough to pay for the sums across lanes, short enough for the second-level cache."""
    cdef Py_ssize_t longest = 2048 if rows < 64 else 3072
    return padded(max(min(longest, TILE_BYTES // rows), LEAST_TILE_BYTES) // itemsize)


cdef describe(array, Samples *samples, int flags):
    """Point `samples` at a 2-D array of any real type, which the caller keeps alive."""
    cdef Py_buffer view
    dtype = array.dtype
    require(array.ndim == 2 and dtype.isnative and array.flags.aligned)
    samples.type = TYPES[dtype.kind, dtype.itemsize]
    PyObject_GetBuffer(array, &view, flags)
    samples.data = <char *> view.buf
    samples.rows, samples.channels = view.shape[0], view.shape[1]
    samples.row_step, samples.channel_step = view.strides[0], view.strides[1]
    PyBuffer_Release(&view)


cdef void *allocate(Py_ssize_t size) except NULL:
    cdef void *memory = PyMem_Malloc(size)
    if memory == NULL:
        raise MemoryError()
    return memory


cdef require(bint condition):
    if not condition:
        raise ValueError("a kernel was given arrays whose shapes or types do not match")

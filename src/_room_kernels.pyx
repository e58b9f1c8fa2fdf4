# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True
# cython: initializedcheck=False
"""Passes over short-time spectra: threads over frequency bins, and one bin at a time in cache.

A bin is a float32 tile [2 * channel + (0: real, 1: imaginary)][frame], so that the real tile
arithmetic serves. Its small matrices are complex128. No sum is shared between threads, so the
result has the same bits for any number of them.
"""

from cython.parallel cimport prange, threadid
from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from tile cimport TILE_UNIT, TileOps, tile_build

import numpy as np

from . import _kernels


cdef extern from *:
    """
    #if CYTHON_CCOMPLEX
    #error "build with CYTHON_CCOMPLEX=0: MSVC has no C99 complex numbers"
    #endif
    """

ctypedef double complex Complex

cdef enum:
    MAX_K = 16  # microphones: so that one bin's matrices fit on the stack
    ALL_PAIRS = 8  # rows; of more, each is paired with the next two, since a pair costs k³
    ALIGNMENT = 64  # bytes: a cache line, and the widest vector

# Added to a covariance's diagonal, as a share of its trace: ten times float32's rounding.
cdef double LOADING = 1e-6

MAX_MICROPHONES = MAX_K
FRAME_UNIT = TILE_UNIT


cdef class Bins:
    """Memory for `k` channels of spectra, which the caller writes to `values` [bin, row, frame]."""

    cdef readonly object values
    cdef readonly Py_ssize_t k
    cdef float[:, :, ::1] z, scratch
    cdef const TileOps *ops
    cdef int threads

    def __cinit__(self, Py_ssize_t bins, Py_ssize_t k, Py_ssize_t frames, int threads):
        require(bins > 0 and 0 < k <= MAX_K and frames > 0 and frames % TILE_UNIT == 0)
        self.k, self.threads = k, max(threads, 1)
        self.values = aligned_tiles(bins, 2 * k, frames)
        self.z = self.values
        self.scratch = aligned_tiles(self.threads, 2 * k, frames)
        self.ops = &tile_build(_kernels.architectures().index(_kernels.architecture())).f32

    def covariance(self):
        """Return the mean of z zᴴ as [bin, k, k]."""
        cdef Py_ssize_t f, k = self.k, frames = self.z.shape[2]
        result = np.empty((self.z.shape[0], k, k), complex)
        cdef Complex[:, :, ::1] C = result
        for f in prange(C.shape[0], nogil=True, num_threads=self.threads, schedule="static"):
            mean_products(self.ops, &self.z[f, 0, 0], &self.z[f, 0, 0], k, frames, &C[f, 0, 0])
        return result

    def transform(self, const Complex[:, :, ::1] K):
        """Replace z by K z, which may have fewer channels."""
        cdef Py_ssize_t f, rows = K.shape[1], frames = self.z.shape[2]
        cdef float *y
        require(K.shape[0] == self.z.shape[0] and 0 < rows <= K.shape[2] == self.k)
        for f in prange(K.shape[0], nogil=True, num_threads=self.threads, schedule="static"):
            y = &self.scratch[threadid(), 0, 0]
            demix(self.ops, &K[f, 0, 0], rows, self.k, &self.z[f, 0, 0], y, frames)
            memcpy(&self.z[f, 0, 0], y, 2 * rows * frames * sizeof(float))
        self.k = rows

    def power(self, const Complex[:, :, ::1] W, Py_ssize_t width):
        """Return |W z|², summed over bands of `width` bins, as [band, source, frame]."""
        cdef Py_ssize_t b, f, bins = self.z.shape[0], k = self.k, frames = self.z.shape[2]
        cdef float *y
        require(W.shape[0] == bins and W.shape[1] == W.shape[2] == k and width > 0)
        result = np.empty(((bins + width - 1) // width, k, frames), np.float32)
        cdef float[:, :, ::1] P = result
        for b in prange(P.shape[0], nogil=True, num_threads=self.threads, schedule="static"):
            y = &self.scratch[threadid(), 0, 0]
            memset(&P[b, 0, 0], 0, k * frames * sizeof(float))
            for f in range(b * width, min((b + 1) * width, bins)):
                demix(self.ops, &W[f, 0, 0], k, k, &self.z[f, 0, 0], y, frames)
                add_power(y, k, frames, &P[b, 0, 0])
        return result

    def update(self, Complex[:, :, ::1] W, const float[:, :, ::1] weights, Py_ssize_t width):
        """Improve pairs of rows of W in turn, and leave the rows with unit norm.

        `weights` [band, source, frame] are the sources' inverse variances.
        """
        cdef Py_ssize_t f, bins = self.z.shape[0], k = self.k, frames = self.z.shape[2]
        require(W.shape[0] == bins and W.shape[1] == W.shape[2] == k and width > 0)
        require(weights.shape[0] * width >= bins)
        require(weights.shape[1] == k and weights.shape[2] == frames)
        for f in prange(bins, nogil=True, num_threads=self.threads, schedule="static"):
            update_bin(self.ops, &self.z[f, 0, 0], &weights[f // width, 0, 0], k, frames,
                       &self.scratch[threadid(), 0, 0], &W[f, 0, 0])


def invert(const Complex[:, :, ::1] W):
    """Return the transposed inverse of each matrix; a singular one gives a finite result."""
    cdef Py_ssize_t f, n, k = W.shape[1]
    cdef Complex gram[MAX_K * MAX_K]
    require(0 < k == W.shape[2] <= MAX_K)
    result = np.empty((W.shape[0], k, k), complex)
    cdef Complex[:, :, ::1] A = result
    with nogil:
        for f in range(W.shape[0]):
            factor_gram(&W[f, 0, 0], k, gram)
            for n in range(k):
                inverse_column(&W[f, 0, 0], gram, k, n, &A[f, n, 0])
    return result


def sum_nearby(const float[:, :, ::1] values, Py_ssize_t radius):
    """Return the sums of `values` over the entries within `radius` along the first axis."""
    cdef Py_ssize_t b, i, count = values.shape[0], size = values.shape[1] * values.shape[2]
    require(radius >= 0 and size > 0)
    result = np.empty((count, values.shape[1], values.shape[2]), np.float32)
    cdef float[:, :, ::1] out = result
    # In float32, a loud band would leave its rounding error in the sums of all bands after it.
    cdef double[::1] running = np.zeros(size)
    cdef double *total = &running[0]
    cdef const float *row
    cdef float *target
    with nogil:
        for b in range(-radius, count):
            if b + radius < count:
                row = &values[b + radius, 0, 0]
                for i in range(size):
                    total[i] += row[i]
            if b >= 0:
                target = &out[b, 0, 0]
                for i in range(size):
                    target[i] = <float> total[i]
            if b >= radius:
                row = &values[b - radius, 0, 0]
                for i in range(size):
                    total[i] -= row[i]
    return result


def assign(table):
    """Return for each bin the `order` with the greatest Σ table[bin, order[slot], slot]."""
    cdef const float[:, :, ::1] scores = np.ascontiguousarray(table, np.float32)
    cdef Py_ssize_t f, k = scores.shape[1]
    require(0 < k == scores.shape[2] <= MAX_K)
    result = np.empty((scores.shape[0], k), np.intp)
    cdef Py_ssize_t[:, ::1] order = result
    with nogil:
        for f in range(scores.shape[0]):
            best_order(&scores[f, 0, 0], <int> k, &order[f, 0])
    return result


# One bin


cdef void demix(const TileOps *ops, const Complex *W, Py_ssize_t rows, Py_ssize_t k,
                const float *z, float *y, Py_ssize_t frames) noexcept nogil:
    """y = W z, with each entry of W as the real block [[re, −im], [im, re]]."""
    cdef float blocks[4 * MAX_K * MAX_K]
    cdef float *block
    cdef Py_ssize_t r, c
    for r in range(rows):
        for c in range(k):
            block = blocks + 4 * r * k + 2 * c
            block[0] = block[2 * k + 1] = <float> W[r * k + c].real
            block[2 * k] = <float> W[r * k + c].imag
            block[1] = -block[2 * k]
    ops.project(blocks, 2 * rows, 2 * k, z, y, frames, frames, NULL)


cdef void add_power(const float *y, Py_ssize_t k, Py_ssize_t frames, float *power) noexcept nogil:
    cdef Py_ssize_t n, t
    for n in range(k):
        for t in range(frames):
            power[t] += y[t] * y[t] + y[frames + t] * y[frames + t]
        y += 2 * frames
        power += frames


cdef void mean_products(const TileOps *ops, const float *a, const float *b, Py_ssize_t k,
                        Py_ssize_t frames, Complex *C) noexcept nogil:
    """C = the mean of a bᴴ."""
    cdef double sums[4 * MAX_K * MAX_K]
    cdef double *block
    cdef double share = 1.0 / frames
    cdef Py_ssize_t i, j
    memset(sums, 0, 4 * k * k * sizeof(double))
    ops.products(a, 2 * k, b, 2 * k, frames, frames, sums, 2 * k, NULL)
    for i in range(k):
        for j in range(k):
            block = sums + 4 * i * k + 2 * j
            C[i * k + j].real = (block[0] + block[2 * k + 1]) * share
            C[i * k + j].imag = (block[2 * k] - block[1]) * share


cdef void update_bin(const TileOps *ops, const float *z, const float *weights, Py_ssize_t k,
                     Py_ssize_t frames, float *weighted, Complex *W) noexcept nogil:
    cdef Complex L[MAX_K][MAX_K * MAX_K]  # L Lᴴ = V, each source's weighted covariance
    cdef Py_ssize_t n, other, row, t
    for n in range(k):
        for row in range(2 * k):
            for t in range(frames):
                weighted[row * frames + t] = z[row * frames + t] * weights[n * frames + t]
        mean_products(ops, weighted, z, k, frames, L[n])
        cholesky(L[n], k, LOADING)
    for n in range(k):
        for other in range(n + 1, k if k <= ALL_PAIRS else min(n + 3, k)):
            update_pair(W, k, n, other, L[n], L[other])


cdef void update_pair(Complex *W, Py_ssize_t k, Py_ssize_t i, Py_ssize_t j, const Complex *Li,
                      const Complex *Lj) noexcept nogil:
    """Rows i and j of the greatest likelihood, the others held (IP2; Ono 2018).

    With A = W⁻¹[eᵢ eⱼ] and Gₙ = Aᴴ Vₙ⁻¹ A, row n is (Vₙ⁻¹ A uₙ)ᴴ, where uᵢ and uⱼ solve
    Gᵢ u = λ Gⱼ u for the larger and the smaller λ.
    """
    cdef Complex gram[MAX_K * MAX_K]
    cdef Complex Bi[2 * MAX_K]  # the columns of Lᵢ⁻¹ A
    cdef Complex Bj[2 * MAX_K]
    factor_gram(W, k, gram)
    inverse_column(W, gram, k, i, Bi)
    inverse_column(W, gram, k, j, Bi + k)
    memcpy(Bj, Bi, 2 * k * sizeof(Complex))
    cdef Hermitian Gi = reduce_pair(Li, Bi, k), Gj = reduce_pair(Lj, Bj, k)

    # adj(Gⱼ) Gᵢ = mean · I + [[half, upper], [lower, −half]] has the eigenvalues mean ± root.
    cdef Complex cross = Gj.corner * Gi.corner.conjugate()
    cdef Complex first = Gj.last * Gi.first - cross, last = Gj.first * Gi.last - cross.conjugate()
    cdef Complex upper = Gj.last * Gi.corner - Gi.last * Gj.corner
    cdef Complex lower = (Gj.first * Gi.corner - Gi.first * Gj.corner).conjugate()
    cdef Complex half = 0.5 * (first - last)
    cdef double root = sqrt(max((half * half + upper * lower).real, 0))
    if not root > LOADING * abs((first + last).real):
        return  # the two sources sound alike here, or not at all
    if half.real >= 0:  # of each eigenvector's two forms, the one that does not cancel
        set_row(W + i * k, Li, Bi, k, half + root, lower)
        set_row(W + j * k, Lj, Bj, k, upper, -root - half)
    else:
        set_row(W + i * k, Li, Bi, k, upper, root - half)
        set_row(W + j * k, Lj, Bj, k, half - root, lower)


cdef struct Hermitian:  # [[first, corner], [conj(corner), last]]
    double first, last
    Complex corner


cdef inline Hermitian reduce_pair(const Complex *L, Complex *B, Py_ssize_t k) noexcept nogil:
    """Replace the two columns B by L⁻¹ B, and return Bᴴ B."""
    cdef Hermitian G
    solve_lower(L, B, k)
    solve_lower(L, B + k, k)
    G.first, G.last = dot(B, B, k).real, dot(B + k, B + k, k).real
    G.corner = dot(B + k, B, k)
    return G


cdef inline void set_row(Complex *row, const Complex *L, const Complex *B, Py_ssize_t k,
                         Complex u0, Complex u1) noexcept nogil:
    """row = (L⁻ᴴ B u)ᴴ, with unit norm."""
    cdef Complex w[MAX_K]
    cdef Py_ssize_t c
    for c in range(k):
        w[c] = B[c] * u0 + B[k + c] * u1
    solve_upper(L, w, k)
    cdef double norm = sqrt(dot(w, w, k).real)
    if norm > 0:
        for c in range(k):
            row[c] = scaled(w[c].conjugate(), 1 / norm)


cdef void best_order(const float *scores, int k, Py_ssize_t *order) noexcept nogil:
    """The Hungarian method: each source joins along the cheapest path to a free slot."""
    cdef double source_price[MAX_K]
    cdef double slot_price[MAX_K + 1]
    cdef double slack[MAX_K + 1]
    cdef int holder[MAX_K + 1]  # each slot's source; a new source starts in the spare slot k
    cdef int before[MAX_K + 1]
    cdef bint reached[MAX_K + 1]
    cdef int n, p, slot, nearest
    cdef double cost, step
    for p in range(k + 1):
        holder[p], slot_price[p] = -1, 0
    for n in range(k):
        holder[k], source_price[n], slot = n, 0, k
        for p in range(k + 1):
            slack[p], before[p], reached[p] = INFINITY, k, False
        while holder[slot] >= 0:
            reached[slot], nearest = True, -1
            for p in range(k):
                if not reached[p]:
                    cost = -scores[holder[slot] * k + p] - source_price[holder[slot]]
                    if cost - slot_price[p] < slack[p]:
                        slack[p], before[p] = cost - slot_price[p], slot
                    if nearest < 0 or slack[p] < slack[nearest]:
                        nearest = p
            slot, step = nearest, slack[nearest]
            for p in range(k + 1):
                if reached[p]:
                    source_price[holder[p]] += step
                    slot_price[p] -= step
                else:
                    slack[p] -= step
        while slot != k:
            holder[slot] = holder[before[slot]]
            slot = before[slot]
    for p in range(k):
        order[p] = holder[p]


# Matrices of at most 16 × 16, for which a call to LAPACK costs more than the arithmetic


cdef inline Complex scaled(Complex a, double factor) noexcept nogil:
    a.real *= factor
    a.imag *= factor
    return a


cdef inline Complex dot(const Complex *a, const Complex *b, Py_ssize_t k) noexcept nogil:
    """Σ a conj(b)"""
    cdef Complex total = 0
    cdef Py_ssize_t c
    for c in range(k):
        total = total + a[c] * b[c].conjugate()
    return total


cdef inline void cholesky(Complex *V, Py_ssize_t k, double loading) noexcept nogil:
    """Overwrite V's lower triangle with L, whose diagonal is stored as its reciprocal."""
    cdef Py_ssize_t i, j
    cdef double load = 1e-30, rest
    for i in range(k):
        load += loading * V[i * k + i].real
    for i in range(k):
        for j in range(i):
            V[i * k + j] = scaled(V[i * k + j] - dot(V + i * k, V + j * k, j), V[j * k + j].real)
        rest = V[i * k + i].real - dot(V + i * k, V + i * k, i).real
        V[i * k + i] = 1 / sqrt(max(rest + load, load))


cdef inline void solve_lower(const Complex *L, Complex *x, Py_ssize_t k) noexcept nogil:
    """x = L⁻¹ x"""
    cdef Py_ssize_t i, j
    cdef Complex rest
    for i in range(k):
        rest = x[i]
        for j in range(i):
            rest = rest - L[i * k + j] * x[j]
        x[i] = scaled(rest, L[i * k + i].real)


cdef inline void solve_upper(const Complex *L, Complex *x, Py_ssize_t k) noexcept nogil:
    """x = L⁻ᴴ x"""
    cdef Py_ssize_t i, j
    cdef Complex rest
    for i in range(k - 1, -1, -1):
        rest = x[i]
        for j in range(i + 1, k):
            rest = rest - L[j * k + i].conjugate() * x[j]
        x[i] = scaled(rest, L[i * k + i].real)


cdef inline void factor_gram(const Complex *W, Py_ssize_t k, Complex *gram) noexcept nogil:
    """The Cholesky factor of W Wᴴ. On white data W is near to unitary, so squaring is safe."""
    cdef Py_ssize_t i, j
    for i in range(k):
        for j in range(i + 1):
            gram[i * k + j] = dot(W + i * k, W + j * k, k)
    cholesky(gram, k, 1e-14)


cdef inline void inverse_column(const Complex *W, const Complex *gram, Py_ssize_t k, Py_ssize_t n,
                                Complex *column) noexcept nogil:
    """column = W⁻¹ eₙ = Wᴴ (W Wᴴ)⁻¹ eₙ"""
    cdef Complex x[MAX_K]
    cdef Py_ssize_t i, c
    for i in range(k):
        x[i], column[i] = i == n, 0
    solve_lower(gram, x, k)
    solve_upper(gram, x, k)
    for i in range(k):
        for c in range(k):
            column[c] = column[c] + W[i * k + c].conjugate() * x[i]


cdef aligned_tiles(Py_ssize_t count, Py_ssize_t rows, Py_ssize_t frames):
    cdef Py_ssize_t size = count * rows * frames
    cdef float[::1] memory = np.empty(size + ALIGNMENT // sizeof(float), np.float32)
    cdef Py_ssize_t skip = (ALIGNMENT - <size_t> &memory[0] % ALIGNMENT) // sizeof(float)
    return memory.base[skip : skip + size].reshape(count, rows, frames)


cdef require(bint condition):
    if not condition:
        raise ValueError("a room kernel was given arrays whose shapes do not match")

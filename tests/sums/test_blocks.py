"""Every kernel against its NumPy formula, on every instruction set that this CPU has."""

from itertools import pairwise

import numpy as np
import pytest

from fastica_ext import _kernels, contrasts
from fastica_ext.recordings import Block
from fastica_ext.solvers.splines import Splines
from fastica_ext.sums import blocks, cells
from fastica_ext.sums.blocks import Sums, Wanted
from fastica_ext.sums.moments import Moments, MomentSums, Standardizer, moment_sums

pytestmark = pytest.mark.kernels

PRECISIONS = pytest.mark.parametrize(("in_float64", "tol"), [(False, 1e-5), (True, 1e-12)])
LENGTHS = (1, 7, 63, 257, 515, 1031, 2501)
DTYPES = ("f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8")
LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "rows reversed": lambda X: np.ascontiguousarray(X[::-1])[::-1],
    "channels reversed": lambda X: np.ascontiguousarray(X[:, ::-1])[:, ::-1],
    "every other row": lambda X: np.repeat(X, 2, axis=0)[::2],
    "every other channel": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "some channels": lambda X: np.hstack([X, X])[:, : X.shape[1]],
}


@pytest.fixture(params=_kernels.architectures(), autouse=True)
def architecture(request):
    before = _kernels.architecture()
    _kernels.use_architecture(request.param)
    yield
    _kernels.use_architecture(before)


def case(k, n, rows=None, dtype="f8"):
    rng = np.random.default_rng([k, n])
    X = (60 + 8 * rng.laplace(size=(n, k))).clip(0, 127).astype(dtype)
    standardizer = Standardizer(60 + rng.standard_normal(k), 2.0 ** rng.integers(-4, -2, k))
    W = rng.standard_normal((rows or k, k)) / np.sqrt(k)
    return X, standardizer, W, (X - standardizer.centre) * standardizer.scale


def assert_close(actual, expected, tol):
    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tol * max(np.abs(expected).max(), 1)


def moments_of(block, standardizer):
    buffer = moment_sums(block, standardizer)
    return Moments.of(MomentSums.from_buffer(buffer, block.samples.shape[1]), standardizer)


def check_sums(block, standardizer, W, Z, name, in_float64, tol, against_input=False):
    contrast = contrasts.get(name)
    total = blocks.score_sums(
        block, standardizer, W, contrast.form, in_float64, Wanted(True, against_input, pairs=True)
    )
    sums, Y = Sums.of(total, len(W), contrast.form.beta, pairs=True), Z @ W.T
    slope = contrast.derivative(Y)
    assert_close(sums.products, contrast.phi(Y).T @ (Z if against_input else Y) / len(Z), tol)
    assert_close(sums.pairs, slope.T @ Y**2 / len(Y), tol)
    assert_close(sums.slope, slope.mean(0), tol)
    assert_close(sums.fourth, (Y**4).mean(0), tol)
    assert_close(sums.curvature, (slope * Y**2).mean(0), tol)
    assert_close(sums.log_density, contrast.log_density(Y).mean(0) - contrast.log_density(0), tol)


@PRECISIONS
def test_matrices_that_are_taken_a_block_at_a_time(in_float64, tol):
    X, standardizer, W, Z = case(395, 1100, rows=301)
    block = Block(X, 0, None, 2)
    check_sums(block, standardizer, W, Z, "logcosh", in_float64, tol)
    assert_close(moments_of(block, standardizer).covariance, np.cov(Z.T, bias=True), 1e-12)


@PRECISIONS
def test_all_kernels_for_1_to_70_channels(in_float64, tol):
    dtype = "f8" if in_float64 else "f4"
    for k in range(1, 71):
        X, standardizer, W, Z = case(k, LENGTHS[k % len(LENGTHS)], dtype=dtype)
        block = Block(X, 0, None, 2)
        check_sums(block, standardizer, W, Z, "logcosh", in_float64, tol)
        moments = moments_of(block, standardizer)
        assert_close(moments.standardizer.centre, X.mean(0, dtype=float), 1e-12)
        assert_close(
            moments.covariance, np.atleast_2d(np.cov(Z.T, bias=True)) * (len(X) > 1), 1e-12
        )
        for order in "CF":
            out = np.empty(X.shape, dtype, order)
            assert_close(blocks.projected(block, standardizer, W, out, in_float64), Z @ W.T, tol)
        assert_close(
            blocks.square_norms(block, standardizer, W, in_float64), ((Z @ W.T) ** 2).sum(1), tol
        )


@PRECISIONS
@pytest.mark.parametrize("name", ["logcosh", "cube", "student", "exp", "skew"])
def test_each_score_for_any_number_of_rows(name, in_float64, tol):
    for k, rows in [(2, 1), (5, 3), (9, 14), (33, 1), (33, 7)]:
        X, standardizer, W, Z = case(k, 1301, rows)
        for against_input in (False, True):
            check_sums(
                Block(X, 0, None, 1), standardizer, W, Z, name, in_float64, tol, against_input
            )


@PRECISIONS
@pytest.mark.parametrize("name", ["logcosh", "student", "exp"])
def test_scores_at_single_values(name, in_float64, tol):
    standardizer, W = Standardizer(np.zeros(1), np.ones(1)), np.ones((1, 1))
    for y in [0.0, *np.geomspace(1e-3, 1e6, 60), *-np.geomspace(1e-3, 1e6, 60)]:
        X = np.full((64, 1), y, "f4")
        contrast = contrasts.get(name)
        total = blocks.score_sums(
            Block(X, 0, None, 1),
            standardizer,
            W,
            contrast.form,
            in_float64,
            Wanted(against_input=True),
        )
        assert_close(-total[:1] / 64, contrast.phi(X[0]) * X[0], tol)


@PRECISIONS
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_dtype_and_layout_is_read_as_it_is(layout, in_float64, tol):
    for dtype in DTYPES:
        for k in (1, 2, 3, 6, 16, 19):
            X, standardizer, W, Z = case(k, 1100, dtype=dtype)
            block = Block(LAYOUTS[layout](X), 0, None, 1)
            assert_close(
                blocks.projected(block, standardizer, W, in_float64=in_float64), Z @ W.T, tol
            )


@pytest.mark.parametrize("k", [1, 2, 3, 5, 8, 11, 17])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_projection_writes_only_its_target(k, dtype):
    X, standardizer, W, Z = case(4, 1100, k)
    for in_float64 in (False, True):
        for window in (np.s_[10:-10, :k], np.s_[10:-10, ::2]):
            whole = np.full((1120, k if window[1].step is None else 2 * k), 7, dtype)
            blocks.projected(Block(X, 0, None, 2), standardizer, W, whole[window], in_float64)
            assert_close(whole[window], Z @ W.T, 1e-5)
            whole[window] = 7
            assert (whole == 7).all()


@PRECISIONS
def test_rows_left_out_do_not_count_even_if_nan(in_float64, tol):
    X, standardizer, W, Z = case(5, 5000)
    keep = np.random.default_rng(0).random(len(X)) < 0.7
    keep[1000:2500], keep[3000:4500] = False, True
    X[~keep] = np.nan
    block = Block(X, 0, keep, 2)
    check_sums(block, standardizer, W, Z[keep], "logcosh", in_float64, tol)
    moments = moments_of(block, standardizer)
    assert moments.n == keep.sum()
    assert_close(moments.covariance, np.cov(Z[keep].T, bias=True), 1e-12)


def test_a_large_offset_costs_no_accuracy_in_float32():
    X, standardizer, W, _ = case(4, 1000)
    for dtype, offset in [("f4", 1e5), ("f8", 1e11), ("i4", 2e9)]:
        shifted, centre = (X + offset).astype(dtype), standardizer.centre + offset
        Y = blocks.projected(
            Block(shifted, 0, None, 1),
            Standardizer(centre, standardizer.scale),
            W,
            in_float64=False,
        )
        assert_close(Y, (shifted - centre) * standardizer.scale @ W.T, 1e-5)


@pytest.mark.parametrize("k", [1, 2, 7])
def test_repeated_rows_are_marked(k):
    rng = np.random.default_rng(k)
    X = np.repeat(rng.integers(0, 2, (900, k)), rng.integers(1, 5, 900), axis=0).astype("i2")
    same = np.zeros(len(X), np.uint8)
    sums = moment_sums(Block(X, 0, None, 2), Standardizer(np.zeros(k), np.ones(k)), same)
    expected = np.r_[False, (X[1:] == X[:-1]).all(1)]
    assert (same == expected).all()
    assert sums[-1] == expected.sum()


@pytest.mark.parametrize("length", [2, 100, 256])
def test_block_covariances(length):
    X, standardizer, W, Z = case(6, 9 * length, 5)
    Y = (Z @ W.T).reshape(9, length, 5)
    actual = blocks.block_covariances(Block(X, 0, None, 2), standardizer, W, length)
    assert_close(actual, Y.swapaxes(1, 2) @ Y / length, 1e-12)


@pytest.mark.parametrize(("k", "n"), [(3, 200_003), (40, 20_011), (300, 3001)])
def test_same_bits_for_any_thread_count(k, n):
    X, standardizer, W, _ = case(k, n, dtype="f4")
    how = {"in_float64": False, "wanted": Wanted(True, pairs=True)}
    results = [
        np.r_[
            blocks.score_sums(block, standardizer, W, contrasts.LOGCOSH.form, **how),
            moment_sums(block, standardizer),
            blocks.histograms(block, standardizer, W, False).ravel(),
        ]
        for block in (Block(X, 0, None, threads) for threads in (1, 2, 7))
    ]
    assert all((result == results[0]).all() for result in results)


def test_mismatched_arrays_are_refused():
    X, standardizer, W, _ = case(3, 10)
    with pytest.raises(ValueError, match="do not match"):
        blocks.projected(Block(X, 0, None, 1), standardizer, W, np.empty((9, 3)))
    with pytest.raises(ValueError, match="do not match"):
        moment_sums(Block(X, 0, np.ones(9, bool), 1), standardizer)


@PRECISIONS
@pytest.mark.parametrize(("k", "n"), [(1, 7), (3, 515), (6, 2501), (33, 1031)])
def test_table(k, n, in_float64, tol):
    X, standardizer, W, Z = case(k, n)
    W *= np.geomspace(0.3, 8, k)[:, None]  # into the piece that has no end
    # A continuous derivative, so that rounding may put a value on either side of an edge.
    splines = Splines(np.random.default_rng(k).standard_normal((k, 33)), None)
    table, Y = splines.table(), W @ Z.T
    form = contrasts.tabulated(table).form
    total = blocks.score_sums(
        Block(X, 0, None, 2), standardizer, W, form, in_float64, Wanted(True, pairs=True)
    )
    sums = Sums.of(total, k, pairs=True)
    f = np.sign(Y) * cells.piecewise(np.roll(table * [[0], [1], [2], [3]], -1, axis=1), Y)
    tol *= 30  # the splines are steep, and continuous only to 1e-11
    assert_close(sums.products, f @ Y.T / n, tol)
    assert_close(sums.slope, (f**2).mean(1), tol)
    assert_close(sums.pairs, f**2 @ Y.T**2 / n, tol)
    assert_close(sums.log_density, cells.piecewise(table, Y).mean(1), tol)


@pytest.mark.parametrize("in_float64", [False, True])
@pytest.mark.parametrize(("k", "n"), [(1, 7), (3, 515), (9, 20_001)])
def test_histograms(k, n, in_float64):
    rng = np.random.default_rng(n)
    X = (np.rint(rng.standard_cauchy((n, k)) * 64) + 0.5).clip(-1e4, 1e4) / 128  # exact in float32
    keep = rng.random(n) < 0.9
    found = blocks.histograms(
        Block(X, 0, keep, 2), Standardizer(np.zeros(k), np.ones(k)), np.eye(k), in_float64
    )
    ends = np.r_[cells.edges(cells.BINS)[:-1], np.inf]
    for bins, x in zip(found, X[keep].T, strict=True):
        for half, y in zip(np.split(bins, 2), (x, -x), strict=True):
            assert np.array_equal(half[:, 0], np.histogram(y, ends)[0])
            assert np.allclose(half[:, 1], [y[(a <= y) & (y < b)].sum() for a, b in pairwise(ends)])


@pytest.mark.parametrize(
    ("k", "rows", "n"), [(1, 1, 7), (9, 4, 1031), (67, 67, 2501), (200, 200, 900), (531, 400, 600)]
)
def test_packed_sums(k, rows, n):
    X, standardizer, W, Z = case(k, n, rows)
    keep, Y = np.arange(n) % 7 > 0, Z @ W.T
    block, form = Block(X, 0, keep, 2), contrasts.LOGCOSH.form
    total = blocks.score_sums(
        block, standardizer, W, form, False, Wanted(True, pairs=True), packed=True
    )
    sums, Y = Sums.of(total, rows, pairs=True), Y[keep]
    assert_close(sums.products, np.tanh(Y).T @ Y / len(Y), 5e-3 / np.sqrt(n) + 1e-5)
    assert_close(sums.pairs, (1 - np.tanh(Y) ** 2).T @ Y**2 / len(Y), 3e-3)
    assert_close(sums.log_density, np.log(np.cosh(Y)).mean(0), 1e-4)


@pytest.mark.parametrize("k", [2, 64, 301])
def test_packed_sums_do_not_overflow_at_their_largest(k):
    X, W = np.full((4000, k), -1e3, "f4"), np.full((k, k), k**-0.5)
    standardizer, form = Standardizer(np.zeros(k), np.ones(k)), contrasts.LOGCOSH.form
    total = blocks.score_sums(
        Block(X, 0, None, 1), standardizer, W, form, False, Wanted(), packed=True
    )
    assert np.allclose(Sums.of(total, k).products, 1e3 * np.sqrt(k), rtol=5e-3)

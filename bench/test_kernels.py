"""Each kernel alone, and the fused pass against the machine's own matrix product."""

import numpy as np
import pytest
from harness import SMALL, THREADS, mixture

from fastica_ext import contrasts
from fastica_ext.recordings import Block
from fastica_ext.sums import blocks, moments

CHANNELS = [2, 8, 19, 32, 64, 128, 256][: 4 if SMALL else None]


def arguments(k, dtype, threads):
    X = mixture(k, 8_000_000 // k, dtype)
    W = np.linalg.qr(np.random.default_rng(0).standard_normal((k, k)))[0] / np.sqrt(k)
    return Block(X, 0, None, threads), moments.Standardizer(np.zeros(k), np.ones(k)), W


def fused(block, units, W, name="logcosh"):
    form, in_float64 = contrasts.get(name).form, block.samples.itemsize == 8
    return lambda: blocks.score_sums(block, units, W, form, in_float64, blocks.Wanted())


@pytest.mark.more
@pytest.mark.parametrize("k", CHANNELS[3:])
def test_fused_pass_against_sgemm(compare, k):
    """The peer is a square product, BLAS's best case, with as many operations as the pass."""
    block, units, W = arguments(k, "float32", THREADS[-1])
    A = np.ones((round((2 * k * block.samples.size) ** (1 / 3)),) * 2, np.float32)
    B, C = A.copy(), A.copy()
    sums = compare(
        "Fused pass", f"{k} channels, against the same operations in sgemm", fused(block, units, W),
        "BLAS", lambda: np.matmul(A, B, out=C),
    )  # fmt: skip
    assert sums[-1] == len(block.samples)


@pytest.mark.more
@pytest.mark.parametrize("k", CHANNELS)
def test_two_threads_against_one(compare, k):
    block, units, W = arguments(k, "float32", 2)
    one = fused(block._replace(threads=1), units, W)
    sums = compare(
        "Fused pass", f"{k} channels, two threads", fused(block, units, W), "one thread", one,
        threads=[1],
    )  # fmt: skip
    assert np.array_equal(sums, one())


@pytest.mark.more
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize("k", [3, 32])
@pytest.mark.parametrize(
    "kernel", ["logcosh", "cube", "student", "exp", "moments", "project", "norms", "blocks"]
)
def test_kernel(benchmark, kernel, k, dtype):
    block, units, W = arguments(k, dtype, THREADS[-1])
    W = W / block.samples[:1000].std()
    block = block._replace(samples=block.samples[: len(block.samples) // 256 * 256])
    out, in_float64 = np.empty(block.samples.shape, np.result_type(dtype, "f4")), dtype == "float64"
    others = {
        "moments": lambda: moments.moment_sums(block, units),
        "project": lambda: blocks.projected(block, units, W, out, in_float64),
        "norms": lambda: blocks.square_norms(block, units, W, in_float64),
        "blocks": lambda: blocks.block_covariances(block, units, W, 256),
    }
    benchmark.group = "kernels"
    result = benchmark.pedantic(others.get(kernel) or fused(block, units, W, kernel), rounds=10)
    assert np.isfinite(result).all()

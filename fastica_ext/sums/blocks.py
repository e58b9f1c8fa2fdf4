"""What the compiled kernels compute on one block of a recording. Results of blocks add."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._base.parts import as_blocks, as_parts
from .._base.types import Array, Floats
from ..contrasts import Contrast, KernelForm
from ..recordings import Block
from .moments import Standardizer, kernel_pass, power_of_two

_CALLABLE_VALUES = 1 << 14  # per call of a user's contrast: its temporaries stay in cache
_LEAST_ROWS = 256  # in such a call, which pay for the products that follow it
_SAFE_IN_FLOAT32 = 1e30  # a weight, or its inverse, that leaves room for the samples' own size


class Wanted(NamedTuple):
    """What a pass is to sum, beside E[φ(y) yᵀ], E[φ′(y)] and E[y⁴]."""

    detail: bool = False  # `curvature` and `log_density`
    against_input: bool = False  # products against z, in place of y
    pairs: bool = False  # which cost half as much again

    def size(self, rows: int, k: int) -> int:
        """Return the number of sums for so many ``rows`` of W and ``k`` channels."""
        return rows * (4 + (k if self.against_input else rows) + self.pairs * rows) + 1


class Sums(NamedTuple):
    """Expectations for y = W z, as far as they were `Wanted`."""

    products: Floats  # E[φ(y) uᵀ], where u is y or z
    slope: Floats  # E[φ′(y)]
    fourth: Floats  # E[y⁴]
    curvature: Floats  # E[φ′(y) y²]
    log_density: Floats  # E[log p(y)], up to a constant
    pairs: Floats | None = None  # E[φ′(yᵢ) yⱼ²]

    @classmethod
    def of(cls, sums: Floats, rows: int, factor: float = 1.0, pairs: bool = False) -> Sums:
        """Make them, for ``factor`` · f, from the total of `score_sums` or `callable_sums`."""
        means = sums[:-1] * (factor / sums[-1])
        end = len(means) - pairs * rows * rows
        each = means[end - 4 * rows : end]
        products = means[: end - 4 * rows].reshape(rows, -1)
        square = means[end:].reshape(rows, rows) if pairs else None
        return cls(products, each[0::4], each[1::4] / factor, each[2::4], each[3::4], square)

    def stretched(self, gamma: float, against_input: bool) -> Sums:
        """Turn the sums of φ(a) at a = γy into those of φ(γy)."""
        products = self.products if against_input else self.products / gamma
        scaled = self.fourth / gamma**4, self.curvature / gamma, self.log_density / gamma
        pairs = None if self.pairs is None else self.pairs / gamma
        return Sums(products, self.slope * gamma, *scaled, pairs)

    def plus_linear(self, alpha: float, products: Floats, power: Floats) -> Sums:
        """Add αy to φ, given E[y uᵀ] and E[y²]."""
        return Sums(
            self.products + alpha * products,
            self.slope + alpha,
            self.fourth,
            self.curvature + alpha * power,
            self.log_density + alpha / 2 * power,
            None if self.pairs is None else self.pairs + alpha * power,
        )

    def reordered(self, order: Array) -> Sums:
        """Return the sums, with products against y, of the rows of W in another order."""
        both = np.ix_(order, order)
        return Sums(
            products=self.products[both],
            slope=self.slope[order],
            fourth=self.fourth[order],
            curvature=self.curvature[order],
            log_density=self.log_density[order],
            pairs=None if self.pairs is None else self.pairs[both],
        )

    def signed(self, signs: Floats) -> Sums:
        """Multiply each row's φ by its sign."""
        scaled = self.curvature * signs, self.log_density * signs
        pairs = None if self.pairs is None else self.pairs * signs[:, None]
        return Sums(self.products * signs[:, None], self.slope * signs, self.fourth, *scaled, pairs)


def score_sums(
    block: Block,
    standardizer: Standardizer,
    matrix: Floats,
    form: KernelForm,
    in_float64: bool,
    wanted: Wanted,
    packed: bool = False,
) -> Floats:
    """Return the fused pass's sums of the bare score f at y = matrix @ z, for `Sums.of`."""
    out = np.empty(wanted.size(*matrix.shape))
    kind = _kernels.SCORES[form.score]
    one = kernel_pass(block, standardizer, matrix, in_float64)
    if packed:
        one.pack()
    one.sums(kind, *wanted, form.table, out)
    return out


def histograms(
    block: Block, standardizer: Standardizer, matrix: Floats, in_float64: bool
) -> Floats:
    """Return ``[row, bin, (count, Σ|y|)]`` of y = matrix @ z; `cells` describes the bins."""
    out = np.empty((len(matrix), _kernels.BINS, 2))
    kernel_pass(block, standardizer, matrix, in_float64).histograms(out)
    return out


def callable_sums(
    block: Block, standardizer: Standardizer, matrix: Floats, contrast: Contrast, wanted: Wanted
) -> Floats:
    """Return what `score_sums` does, for a φ that only Python can evaluate."""
    (rows, k), (detail, against_input, with_pairs) = matrix.shape, wanted
    products, each, n = np.zeros((rows, k if against_input else rows)), np.zeros((rows, 4)), 0
    pairs = np.zeros((rows * with_pairs, rows))
    step = max(_CALLABLE_VALUES // rows, _LEAST_ROWS)
    for start in range(0, len(block.samples), step):
        samples = block.samples[start : start + step]
        if block.keep is not None:
            samples = samples[block.keep[start : start + step]]
        if not len(samples):
            continue
        part = Block(samples, 0, None, 1)
        Y = projected(part, standardizer, matrix).T
        phi, slope, log_density = contrast.evaluate(Y, detail)
        products += phi @ (projected(part, standardizer, None) if against_input else Y.T)
        square = Y * Y
        each[:, 0] += slope.sum(axis=1)
        each[:, 1] += np.einsum("ij,ij->i", square, square)
        if log_density is not None:
            each[:, 2] += np.einsum("ij,ij->i", slope, square)
            each[:, 3] += log_density.sum(axis=1)
        if with_pairs:
            pairs += slope @ square.T
        n += len(samples)
    return np.concatenate([products.ravel(), each.ravel(), pairs.ravel(), [n]])


def projected(
    block: Block,
    standardizer: Standardizer,
    matrix: Floats | None,
    out: Array | None = None,
    in_float64: bool = True,
) -> Array:
    """Return matrix @ z (z, for None) of every row as ``[row, y]``, in ``out`` if given."""
    if out is None:
        width = len(standardizer.scale if matrix is None else matrix)
        out = np.empty((len(block.samples), width), order="F")
    every_row = block if block.keep is None else block._replace(keep=None)
    kernel_pass(every_row, standardizer, matrix, in_float64).project(out)
    return out


def project(block: Block, matrix: Floats, mean: Floats, target: Array) -> None:
    """Set ``target`` to ``(samples - mean) @ matrix.T``, all in the user's units."""
    if target.dtype.kind == "c":
        parts = block._replace(samples=as_parts(block.samples))
        in_rows = target if target.flags.c_contiguous else np.empty(target.shape, target.dtype)
        project(parts, as_blocks(matrix), as_parts(mean.astype(complex)), as_parts(in_rows))
        if in_rows is not target:
            target[:] = in_rows
        return
    in_float64 = target.itemsize == 8
    size = np.abs(matrix)
    least, most = size.item(size.argmin()), size.item(size.argmax())
    if in_float64 or 1 / _SAFE_IN_FLOAT32 < least <= most < _SAFE_IN_FLOAT32:
        scale = np.ones(len(mean))
    else:  # some of the matrix may lie outside float32's range
        scale = power_of_two(size.max(axis=0), in_float32=True)
        matrix = matrix / scale
    projected(
        block, Standardizer(np.ascontiguousarray(mean, float), scale), matrix, target, in_float64
    )


def square_norms(
    block: Block, standardizer: Standardizer, matrix: Floats, in_float64: bool
) -> Array:
    """Return |matrix @ z|² of every row, whether it counts or not."""
    out = np.empty((len(block.samples), 1), np.float64 if in_float64 else np.float32)
    kernel_pass(
        Block(block.samples, 0, None, block.threads), standardizer, matrix, in_float64
    ).norms(out)
    return out[:, 0]


def block_covariances(
    block: Block, standardizer: Standardizer, matrix: Floats, length: int
) -> Floats:
    """Return E[y yᵀ] of each ``length`` rows of a block that holds a whole number of them."""
    out = np.zeros((len(block.samples) // length, len(matrix), len(matrix)))
    kernel_pass(block, standardizer, matrix, True).block_products(out)
    out /= length
    return out

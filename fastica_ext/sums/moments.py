"""The units that kernels work in, and the mean and covariance of a block in them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._base.types import Array, Floats
from ..recordings import Block


class Standardizer(NamedTuple):
    """The units that kernels work in: z = (x − centre) · scale, with z of order one."""

    centre: Floats
    scale: Floats  # powers of two

    @classmethod
    def identity(cls, k: int) -> Standardizer:
        """Return the units that leave ``k`` channels as they are."""
        return cls(np.zeros(k), np.ones(k))


def power_of_two(size: Floats, in_float32: bool, inverse: bool = False) -> Floats:
    """Return powers of two near ``size`` or its inverse (1 for 0), in float32's range if asked."""
    limit = 120 if in_float32 else 1000
    exponent = np.minimum(np.maximum(np.frexp(size)[1], -limit), limit)
    return np.ldexp(1.0, -exponent if inverse else exponent)


def kernel_pass(
    block: Block, standardizer: Standardizer, matrix: Floats | None, in_float64: bool
) -> _kernels.Pass:
    """Return a pass over y = matrix @ z of the block."""
    keep = None if block.keep is None else np.ascontiguousarray(block.keep).view(np.uint8)
    return _kernels.Pass(block.samples, keep, *standardizer, matrix, in_float64, block.threads)


class MomentSums(NamedTuple):
    """What `moment_sums` finds, for standardized rows z."""

    products: Floats  # Σ z zᵀ
    total: Floats  # Σ z
    n_rows: int
    n_repeated: int  # the rows that equal the one before, if they were looked for

    @classmethod
    def from_buffer(cls, buffer: Floats, k: int) -> MomentSums:
        """Unpack the kernel's buffer, or the total of several, for ``k`` channels."""
        return cls(
            buffer[: k * k].reshape(k, k), buffer[k * k : -2], int(buffer[-2]), int(buffer[-1])
        )


class Moments(NamedTuple):
    """The mean and covariance of ``n`` rows, in standardized units."""

    standardizer: Standardizer  # centred on the mean
    n: int
    covariance: Floats

    @classmethod
    def of(cls, sums: MomentSums, standardizer: Standardizer) -> Moments:
        """Make them from sums in the units of ``standardizer``."""
        centre, scale = standardizer
        shift = sums.total / sums.n_rows
        covariance = sums.products / sums.n_rows - shift[:, None] * shift
        return cls(Standardizer(centre + shift / scale, scale), sums.n_rows, covariance)

    def std(self) -> Floats:
        """Return each channel's standard deviation, in standardized units."""
        return np.sqrt(np.abs(self.covariance.diagonal()))  # rounding may leave a zero negative

    def standardised(self, in_float32: bool) -> Moments:
        """Return the same moments in units of about each channel's standard deviation."""
        centre, old = self.standardizer
        std = self.std() / old
        scale = power_of_two(std, in_float32, inverse=True)
        change = np.where(std > 0, scale / old, 0)
        return Moments(
            Standardizer(centre, scale), self.n, self.covariance * change * change[:, None]
        )


def moment_sums(block: Block, standardizer: Standardizer, same: Array | None = None) -> Floats:
    """Return the fields of `MomentSums` end to end in float64, so that those of blocks add.

    ``same``, if given, is a zeroed uint8 per row, and is set where a row equals the one before.
    """
    k = len(standardizer.scale)
    out = np.empty(k * (k + 1) + 2)
    kernel_pass(block, standardizer, None, True).moments(out, same)
    return out

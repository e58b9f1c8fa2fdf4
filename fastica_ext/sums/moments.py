"""The units that kernels work in, and the mean and covariance of a block in them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._base.types import Array, Floats
from ..recordings import Block


class Frame(NamedTuple):
    """The units that kernels work in: z = (x − centre) · scale, with z of order one."""

    centre: Floats
    scale: Floats  # powers of two


def power_of_two(size: Floats, narrow: bool, inverse: bool = False) -> Floats:
    """Return powers of two near ``size`` or its inverse (1 for 0), in float32's range if asked."""
    limit = 120 if narrow else 1000
    exponent = np.minimum(np.maximum(np.frexp(size)[1], -limit), limit)
    return np.ldexp(1.0, -exponent if inverse else exponent)


def kernel_pass(block: Block, frame: Frame, matrix: Floats | None, wide: bool) -> _kernels.Pass:
    """Return a pass over y = matrix @ z of the block, in float64 if ``wide``."""
    keep = None if block.keep is None else np.ascontiguousarray(block.keep).view(np.uint8)
    return _kernels.Pass(block.samples, keep, *frame, matrix, wide, block.threads)


class Moments(NamedTuple):
    """The mean and covariance of ``n`` rows, in a frame's units."""

    frame: Frame  # centred on the mean
    n: int
    covariance: Floats

    @classmethod
    def of(cls, sums: Floats, frame: Frame) -> Moments:
        """Make them from the total of `moment_sums` in the same frame."""
        k = len(frame.scale)
        n = int(sums[-2])
        means = sums[:-2].reshape(k + 1, k) / n
        shift = means[k]
        frame = Frame(frame.centre + shift / frame.scale, frame.scale)
        return cls(frame, n, means[:k] - shift[:, None] * shift)

    def std(self) -> Floats:
        """Return each channel's standard deviation, in the frame's units."""
        return np.sqrt(np.abs(self.covariance.diagonal()))  # rounding may leave a zero negative

    def standardised(self, narrow: bool) -> Moments:
        """Return the same moments in units of about each channel's standard deviation."""
        centre, old = self.frame
        std = self.std() / old
        scale = power_of_two(std, narrow, inverse=True)
        change = np.where(std > 0, scale / old, 0)
        return Moments(Frame(centre, scale), self.n, self.covariance * change * change[:, None])


def moment_sums(block: Block, frame: Frame, same: Array | None = None) -> Floats:
    """Return, in float64 and end to end: Σ z zᵀ, Σ z, the rows counted and the rows repeated.

    ``same``, if given, is a zeroed uint8 per row, and is set where a row equals the one before.
    """
    k = len(frame.scale)
    out = np.empty(k * (k + 1) + 2)
    kernel_pass(block, frame, None, True).moments(out, same)
    return out

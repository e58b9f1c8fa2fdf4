"""The sums of complex FastICA, from a pass over the real and imaginary parts.

A source is judged by its power u = |y|², through the contrast log(1 + u), whose derivative is
g(u) = 1 / (1 + u) (Bingham and Hyvärinen 2000).
"""

from __future__ import annotations

import numpy as np

from .._base.linalg import transformed
from .._base.parts import as_blocks, from_blocks, pseudo_from_blocks
from .._base.types import Array
from ..contrasts import RADIAL, Contrast
from .blocks import Sums
from .white import WhiteData


class ComplexData:
    """White complex rows z, given as the `WhiteData` of their parts times √2.

    In those units each part of a circular source has unit variance, as a real source has.
    """

    def __init__(self, parts: WhiteData) -> None:
        self._parts = parts
        self.n, self.k = parts.n, parts.k // 2
        self.threads, self.precision = parts.threads, parts.precision

    def sums(self, W: Array, contrast: Contrast = RADIAL, *, pairs: bool = False) -> Sums:
        """Return the expectations for y = W z, with φ(y) = −g(|y|²) y whatever the contrast.

        A source that is not circular, such as BPSK, has E[y²] ≠ 0. Its power alone cannot tell it
        from the sum of two such sources at right angles. So `products` are less the part that the
        pseudo-covariance E[y yᵀ] explains (Novey and Adalı 2008). `fourth` is 3 plus the kurtosis
        E|y|⁴ − 2 − |E[y²]|².
        """
        real_W = as_blocks(W)
        real = self._parts.sums(real_W, RADIAL, pairs=pairs)
        pseudo = pseudo_from_blocks(transformed(self._parts.covariance(), real_W, self.threads))

        pseudo_slope = real.curvature[0::2] + 1j * real.curvature[1::2]  # E[∂φ/∂ȳ] = −E[g′ y²]
        products = from_blocks(real.products) - pseudo_slope[:, None] * pseudo.conj()
        np.fill_diagonal(products, products.diagonal().real)  # a source's phase is arbitrary
        return Sums(
            products=products,
            slope=real.slope[0::2],
            fourth=real.fourth[0::2] + 1 - np.square(np.abs(pseudo.diagonal())),
            curvature=np.zeros(len(W)),
            log_density=np.zeros(len(W)),
            pairs=None if real.pairs is None else from_blocks(real.pairs).real,
        )

"""Complex sources that turn with one carrier, and so are not independent.

Two real-valued signals on one carrier, such as BPSK with a common frequency offset, have the same
doubled phase. The signals s₁ ± i s₂ are then as far from Gaussian as s₁ and s₂, and still have
the same doubled phase. So may s₁ ± s₂ be, of which one is large whenever the other is small.
"""

from __future__ import annotations

import math

import numpy as np

from .._base.linalg import adjoint
from .._base.parts import as_blocks, from_parts
from .._base.types import Array
from ..preprocessing import Prepared
from ..preprocessing.subsample import spread

_ROWS = 1024  # in which chance gives a covariance of about 0.03
_SHARED = 0.15  # such a pair of 4-level signals has 0.36, and of BPSK 0.5 to 1
_STANDARD_ERRORS = 4


def share_a_carrier(prepared: Prepared, W: Array) -> tuple[int, int] | None:
    """Return the two sources that show it most, if they clearly do."""
    rows = spread(prepared.summary.subsample, _ROWS)
    Y = from_parts(prepared.projection.then(as_blocks(W))(rows).T)
    sizes = np.abs(Y)
    doubled_phases = np.square(Y / (sizes + np.finfo(float).tiny))
    in_step = np.abs(_covariance(doubled_phases))
    in_turn = -_covariance(sizes)
    covariances = np.triu(np.maximum(in_step, in_turn), 1)
    first, second = divmod(int(covariances.argmax()), len(W))
    bound = _SHARED + _STANDARD_ERRORS / math.sqrt(len(Y))
    return (first, second) if covariances[first, second] > bound else None


def _covariance(A: Array) -> Array:
    A = A - A.mean(axis=0)
    return adjoint(A) @ A / len(A)

"""Rows of numbers as CSV with six decimal places, several times faster than a library's writer."""

from __future__ import annotations

import numpy as np

from ..._base.types import Array


def _words(form: str) -> Array:
    """Return the text of 0 to 999 as four bytes each, padded with NULs, and then a blank."""
    return np.array([*((form % i).encode() for i in range(1000)), b""], "S4").view(np.uint32)


_WHOLE = np.concatenate([_words("%d")[:-1], _words("-%d")])
_HIGH, _LOW = _words(".%03d"), _words("%03d")
_BLANK = 1000


def as_csv(X: Array, labels: list[bytes]) -> bytes:
    """Return a line for each row, after its label if it has one; what is not finite is empty."""
    millionths = np.rint(np.abs(X, order="C") * 1e6)
    odd = ~(millionths < 1e9)
    millionths[odd] = 0
    thousandths, low = np.divmod(millionths.astype(np.uint32), np.uint32(1000))
    whole, high = np.divmod(thousandths, np.uint32(1000))
    whole += (X < 0) * np.uint32(1000)
    whole[odd], high[odd], low[odd] = 2 * _BLANK, _BLANK, _BLANK
    words = np.stack([_WHOLE.take(whole), _HIGH.take(high), _LOW.take(low)], axis=-1)
    text = words.view(np.uint8)
    text[..., -1], text[:, -1, -1] = ord(","), ord("\n")
    large = odd & np.isfinite(X)
    text[large, :4] = list(b"%.6f")
    text = text.reshape(len(X), -1)
    if labels:
        if large.any():
            labels = [label.replace(b"%", b"%%") for label in labels]
        first = np.array(labels).view(np.uint8).reshape(len(X), -1)
        text = np.hstack([first, np.full((len(X), 1), ord(","), np.uint8), text])
    lines = text.tobytes().translate(None, b"\0")
    return lines % tuple(X[large].tolist()) if large.any() else lines

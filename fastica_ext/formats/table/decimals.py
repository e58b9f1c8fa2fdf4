"""Rows of numbers as CSV with six decimal places, several times faster than a library's writer."""

from __future__ import annotations

import numpy as np

from ..._base.types import Array

# The text of a number is looked up in three parts of four bytes, which are padded with NULs: the
# sign and whole part, the point and three places, and three more places with the delimiter.
_GROUP = np.uint32(1000)
_TOO_LARGE = 1e9  # millionths, from which the whole part has more than three digits


def _parts(form: str) -> Array:
    """Return the text of 0 to 999 as four bytes each, and then an empty text."""
    texts = [(form % number).encode() for number in range(_GROUP)]
    return np.array([*texts, b""], "S4").view(np.uint32)


_WHOLE = np.concatenate([_parts("%d")[:-1], _parts("-%d")])
_FIRST_PLACES = _parts(".%03d")
_LAST_PLACES = _parts("%03d")


def as_csv(X: Array, labels: list[bytes]) -> bytes:
    """Return a line for each row, after its label if it has one; what is not finite is empty."""
    millionths = np.rint(np.abs(X, order="C") * 1e6)
    has_no_entry = ~(millionths < _TOO_LARGE)
    millionths[has_no_entry] = 0
    thousandths, last_places = np.divmod(millionths.astype(np.uint32), _GROUP)
    whole, first_places = np.divmod(thousandths, _GROUP)
    whole += (X < 0) * _GROUP  # the negative numbers follow the positive ones

    parts = []
    for table, index in (_WHOLE, whole), (_FIRST_PLACES, first_places), (_LAST_PLACES, last_places):
        index[has_no_entry] = len(table) - 1
        parts.append(table.take(index))
    text = np.stack(parts, axis=-1).view(np.uint8)
    text[..., -1] = ord(",")
    text[:, -1, -1] = ord("\n")

    # The few large numbers are left to Python's formatting.
    is_large = has_no_entry & np.isfinite(X)
    text[is_large, :4] = list(b"%.6f")
    text = text.reshape(len(X), -1)
    if labels:
        if is_large.any():
            labels = [label.replace(b"%", b"%%") for label in labels]
        padded_labels = np.array(labels).view(np.uint8).reshape(len(X), -1)
        commas = np.full((len(X), 1), ord(","), np.uint8)
        text = np.hstack([padded_labels, commas, text])
    lines = text.tobytes().translate(None, b"\0")
    return lines % tuple(X[is_large].tolist()) if is_large.any() else lines

"""Pauses that hold only faint noise.

They do little harm to a single fit, so `prepare` may keep them. But nothing is as unlike the rest
of a recording as a pause, which would always take one of the models.
"""

from __future__ import annotations

import numpy as np

from .._base.types import Array
from ..preprocessing import Prepared
from ..preprocessing.outliers.quiet_rows import QUIET
from ..recordings import ArrayRecording, Recording, Selection
from ..recordings.selection import complement, merged, no_spans, spans_of
from .member import Member
from .search import STEPS, least_rows

_RUN = 32  # rows in a row that must be quiet; a few may be so by chance


def has_pauses(excerpt: ArrayRecording) -> bool:
    """Return whether the quiet rows could fill a model, and hold no sources."""
    n_rows, k = excerpt.shape
    quiet = Selection(n_rows, gaps=complement(_quiet_runs(excerpt), n_rows))
    if not least_rows(k) <= quiet.count() <= n_rows - least_rows(k):
        return False
    noise = Member(excerpt, quiet, np.eye(k), STEPS, True, None)
    if noise.power > QUIET * k:
        return False  # these rows move slowly, but far
    return noise.is_shapeless()


def without_pauses(prepared: Prepared, rows: Recording) -> Prepared:
    """Return the prepared data, whose whitened ``rows`` these are, with fewer rows that count."""
    selection = prepared.selection.without(_quiet_runs(rows))
    n, left_out = selection.count(), prepared.left_out
    left_out = left_out._replace(silent=left_out.silent + prepared.moments.n - n)
    return prepared._replace(
        selection=selection,
        moments=prepared.moments._replace(n=n),
        left_out=left_out.at(selection.left_out()),
    )


def _quiet_runs(rows: Recording) -> Array:
    """Return the ``[start, stop)`` pairs in which the rows hardly move from one to the next."""
    found = [no_spans()]
    for start, Z in rows.blocks():
        steps = np.diff(Z, axis=0)
        spans = spans_of(np.einsum("ij,ij->i", steps, steps) < QUIET * Z.shape[1])
        spans[:, 1] += 1
        found.append(start + spans[spans[:, 1] - spans[:, 0] >= _RUN])
    return merged(np.concatenate(found))

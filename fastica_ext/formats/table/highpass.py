"""Fit on a copy without drift. One filter on all channels leaves their mixing as it was."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from ..._base.threads import single_blas
from ...fitting.ica import ica
from ...preprocessing.preparation import prepare
from ...recordings import Recording
from ...recordings.spool import Spool, Spooled
from ...unmixing import Unmixing

_ORDER = 4


def check_highpass(highpass: float | None, rate: float | None) -> None:
    """Refuse a frequency that cannot be filtered at; 0 is no filter."""
    if highpass is None or highpass == 0:
        return
    if rate is None:
        raise ValueError("highpass needs the rows a second; give --rate (rate= in Python)")
    if not (isinstance(highpass, Real) and 0 < float(highpass) < rate / 2):
        raise ValueError(f"highpass is {highpass}; give hertz below half the rate, {rate / 2:g}")


def fit_filtered(
    recording: Recording, cutoff: float, n_sources: int | None, options: dict[str, Any]
) -> Unmixing:
    """Return a fit of what is faster than ``cutoff`` cycles a row, centred on the raw data."""
    from scipy import signal

    # A filter would spread a glitch or a dropout over many rows, so those go first.
    with single_blas():
        raw = prepare(recording, None, np.random.default_rng(0))
    sections = signal.butter(_ORDER, cutoff, "highpass", fs=1, output="sos")
    k = recording.shape[1]
    filtered = Spool(recording.name, k, recording.dtype)
    state, level, total = np.zeros((len(sections), 2, k)), None, np.zeros(k)
    step = recording.resources.count("block", 64 * k)
    for block in recording.selected(raw.selection):
        for start in range(0, len(block.samples), step):
            X = block.samples[start : start + step]
            if len(X := X if block.keep is None else X[block.keep[start : start + step]]):
                level = X[0].astype(float) if level is None else level  # no step at the start
                values, state = signal.sosfilt(sections, X - level, axis=0, zi=state)
                filtered.append(values)
                total += X.sum(axis=0, dtype=float)
    fast = Spooled(filtered, range(k), recording.resources)
    fast.name, fast.channels = recording.name, recording.channels
    fit = ica(fast, n_sources, **options)
    left_out = fit.left_out._replace(
        masked=raw.left_out.masked,
        silent=raw.left_out.silent + fit.left_out.silent,
        glitches=raw.left_out.glitches + fit.left_out.glitches,
    )
    mean = total / filtered.frames
    return replace(fit, mean=mean, left_out=left_out)

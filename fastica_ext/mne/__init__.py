"""Fit an ``mne.preprocessing.ICA`` with our solvers. Needs the ``mne`` extra."""

from .._base.extras import needing

with needing("mne", "mne", "work on EEG and MEG"):
    from .fitting import Stability, fit_ica, stability

__all__ = ["Stability", "fit_ica", "stability"]

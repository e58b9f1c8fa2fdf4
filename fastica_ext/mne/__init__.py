"""Fit an ``mne.preprocessing.ICA`` with our solvers. Needs the ``mne`` extra."""

from .._base.extras import needing

with needing("mne", "mne", "work on EEG and MEG"):
    from .fitting import Stability, fit_ica, stability
    from .mixtures import Mixture, mixture

__all__ = ["Mixture", "Stability", "fit_ica", "mixture", "stability"]

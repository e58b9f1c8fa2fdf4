"""Fit an ``mne.preprocessing.ICA`` with our solvers. Needs the ``mne`` extra."""

try:
    from .fitting import Stability, fit_ica, stability
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] != "mne":
        raise
    message = "fastica_ext.mne needs MNE: pip install 'fastica_ext[mne]'"
    raise ModuleNotFoundError(message, name="mne") from error

__all__ = ["Stability", "fit_ica", "stability"]

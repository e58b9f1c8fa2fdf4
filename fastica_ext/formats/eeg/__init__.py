"""EEG and MEG, through MNE. Needs the ``mne`` extra."""

from ..._base.extras import needing

with needing("mne", "mne", "work on EEG and MEG"):
    from .format import EegFormat

__all__ = ["EegFormat"]

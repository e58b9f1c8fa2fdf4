"""EEG and MEG, through MNE. Needs the ``mne`` extra."""

from ..._base.extras import needing

with needing("mne", "mne", "work on EEG and MEG"):
    from .cleaning import EegCleaning
    from .format import EegFormat

__all__ = ["EegCleaning", "EegFormat"]

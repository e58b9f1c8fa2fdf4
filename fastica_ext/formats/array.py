"""Arrays of shape (n_samples, n_channels), in memory, in a store or in a ``.npy`` file."""

from __future__ import annotations

import re

from ..recordings import Recording, as_recording
from ..recordings.npy import NpyRecording
from ..recordings.storage import is_path
from .base import Defaults, Format


class ArrayFormat(Format):
    """Numbers alone. Real ones may be sound, so they are fitted as sound is."""

    defaults = Defaults(method="nonstationary", may_echo=True)
    takes_mixtures = True
    outputs = re.compile(r"source_[1-9][0-9]*\.wav|sources\.npy")  # with a rate, they give sound

    def open(self) -> Recording:
        """Return the samples."""
        (X,) = self.inputs
        if is_path(X):
            recording: Recording = NpyRecording(X, self.options.resources)
        else:
            recording = as_recording(X, self.options.resources, complex_too=True)
        if recording.is_complex:
            self.defaults = Defaults()
        return recording

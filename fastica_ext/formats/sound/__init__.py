"""Sound: all code that calls a decoder or an encoder, and that joins separate recorders."""

from .format import SoundFormat

__all__ = ["SoundFormat"]

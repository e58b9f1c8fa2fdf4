"""m4a, mp4, mov and what else FFmpeg decodes. Needs the ``video`` extra."""

from __future__ import annotations

from typing import Any

import av
import numpy as np

from ..._base.types import warn
from ...recordings.spool import Spool
from .tracks import AudioFile, Track

# For each of FFmpeg's sample formats: the WAV encoding as deep, and the format to convert it to.
_FORMATS = {
    "u8": ("PCM_16", "s16"),
    "s16": ("PCM_16", "s16"),
    "s32": ("PCM_24", "flt"),
    "flt": ("FLOAT", "flt"),
}
_DTYPES = {"s16": np.int16, "flt": np.float32, "dbl": np.float64}
_JITTER = 0.1  # seconds; timestamps that leap further mark a pause that was not stored
_LONGEST_PAUSE = 3600  # seconds; a further leap is a clock that was set


def tracks(name: str, path: str) -> list[Track]:
    """Decode every sound stream of a file."""
    # No protocol is allowed, so a playlist cannot lead to other files or to the network.
    options = {"protocol_whitelist": "none"}
    with (
        open(path, "rb") as source,
        av.open(source, "r", options=options, metadata_errors="ignore") as container,
    ):
        known = [stream for stream in container.streams.audio if stream.codec_context]
        if not known:
            raise ValueError(f"{name} cannot be read as audio (it has no sound that FFmpeg knows)")
        sounds = {stream.index: _Sound(name, stream) for stream in known}
        for packet in container.demux(known):
            sounds[packet.stream.index].add(packet)
        kind = container.format.name.partition(",")[0].upper()
        return [sound.track(path, kind) for sound in sounds.values()]


class _Sound:
    """One stream, whose samples keep their times where packets are damaged or missing."""

    def __init__(self, name: str, stream: Any) -> None:
        context = stream.codec_context
        self._name, self._codec = name, context.codec.canonical_name.upper()
        self._lossy = not context.codec.lossless
        self._rate, self._channels = context.sample_rate, len(context.layout.channels)
        if not (context.format and self._rate and self._channels):
            raise ValueError(f"{name} cannot be read as audio (its sound is damaged)")
        depth, format = _FORMATS.get(context.format.packed.name, ("DOUBLE", "dbl"))
        if self._codec.startswith("PCM_S32"):
            depth, format = "PCM_32", "dbl"
        self._depth = "PCM_16" if self._lossy else depth
        self._converter = av.AudioResampler(format)
        self._spool = Spool(name, self._channels, np.dtype(_DTYPES[format]))
        self._due: float | None = None  # the time of the next sample
        self._last = self._damaged = 0  # samples

    def add(self, packet: Any) -> None:
        """Decode the next packet."""
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            self._damaged += self._last
            self._pause(self._last)
            return
        for frame in frames:
            if (frame.sample_rate, len(frame.layout.channels)) != (self._rate, self._channels):
                raise ValueError(
                    f"{self._name} changes its sample rate or its channels after "
                    f"{self._spool.frames / self._rate:.1f} s; split it there, or convert it"
                )
            if frame.time is not None:
                if self._due is not None and _JITTER < frame.time - self._due < _LONGEST_PAUSE:
                    self._pause(round((frame.time - self._due) * self._rate))
                self._due = frame.time + frame.samples / self._rate
            self._last = frame.samples
            for packed in self._converter.resample(frame):
                self._spool.append(packed.to_ndarray().reshape(-1, self._channels))

    def _pause(self, frames: int) -> None:
        for start in range(0, frames, 1 << 16):
            self._spool.append(np.zeros((min(frames - start, 1 << 16), self._channels)))
        if self._due is not None:
            self._due += frames / self._rate

    def track(self, path: str, kind: str) -> Track:
        """Return all that was decoded."""
        if self._damaged:
            seconds = self._damaged / self._rate
            warn(f"{seconds:.2g} s of {self._name} cannot be decoded, and are taken as silence")
        spool, encoding = self._spool, (kind, self._codec, self._depth, self._lossy)
        file = AudioFile(self._name, path, self._rate, self._channels, spool.frames, *encoding)
        return Track(file, spool.frames, self._rate, spool.dtype, spool.open)

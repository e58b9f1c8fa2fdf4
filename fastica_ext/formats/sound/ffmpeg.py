"""Reading m4a, mp4, mov and whatever else FFmpeg decodes. Needs the ``video`` extra.

The recording begins with a file's earliest stream, and one that starts later is silent until then.
MKV and many MOV files store these times only to a millisecond. The rest is a delay between the
channels, which only the room model can undo. A timecode track is not read.
"""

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
    "s32": ("PCM_24", "flt"),  # FFmpeg decodes 24-bit sound into 32-bit words
    "flt": ("FLOAT", "flt"),
}
_DTYPES = {"s16": np.int16, "flt": np.float32, "dbl": np.float64}

# A leap in the timestamps between these limits, in seconds, is a pause that was not stored.
_SHORTEST_PAUSE = 0.1  # a smaller leap is jitter
_LONGEST_PAUSE = 3600  # a larger leap is a clock that was set

_SILENCE_ROWS = 1 << 16  # appended at a time, so that a long pause takes no more memory

# Before version 19, PyAV fails on a tag that is not UTF-8 unless it is given this option. From then
# on it reads any tag, and refuses the option.
_PYAV_VERSION = int(av.__version__.partition(".")[0])
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if _PYAV_VERSION < 19 else {}


def tracks(name: str, path: str) -> list[Track]:
    """Decode every sound stream of a file into a temporary file of its own."""
    # No protocol is allowed, so a playlist cannot lead to other files or to the network.
    options = {"protocol_whitelist": "none"}
    with (
        open(path, "rb") as source,
        av.open(source, "r", options=options, **_ANY_TAGS) as container,
    ):
        streams = [stream for stream in container.streams.audio if stream.codec_context]
        if not streams:
            raise ValueError(f"{name} cannot be read as audio (it has no sound that FFmpeg knows)")
        decoders = {stream.index: _PacketDecoder(name, stream) for stream in streams}
        for packet in container.demux(streams):
            decoders[packet.stream.index].decode(packet)
        # One demuxer may serve several formats, and is then named like "mov,mp4,m4a".
        format_name = container.format.name.partition(",")[0].upper()
        starts = [decoder.start for decoder in decoders.values() if decoder.start is not None]
        earliest = min(starts, default=0.0)
        return [decoder.track(path, format_name, earliest) for decoder in decoders.values()]


class _PacketDecoder:
    """Decodes one sound stream, packet by packet.

    Silence stands in for packets that are damaged or missing. So the later samples keep their
    times, and stay aligned with those of other microphones.

    Attributes
    ----------
    start : float or None
        The time of the first sample, in seconds on the file's clock.
    """

    def __init__(self, name: str, stream: Any) -> None:
        context = stream.codec_context
        self._name = name
        self._codec = context.codec.canonical_name.upper()
        self._lossy = not context.codec.lossless
        self._rate = context.sample_rate
        self._channels = len(context.layout.channels)
        if not (context.format and self._rate and self._channels):
            raise ValueError(f"{name} cannot be read as audio (its sound is damaged)")

        depth, sample_format = _depth_and_format(self._codec, context.format.packed.name)
        self._depth = "PCM_16" if self._lossy else depth
        self._converter = av.AudioResampler(sample_format)  # interleaves, and keeps the rate
        self._spool = Spool(name, self._channels, np.dtype(_DTYPES[sample_format]))
        self.start: float | None = None
        self._next_time: float | None = None  # of the sample after those decoded so far
        self._last_frame_rows = 0
        self._damaged_rows = 0

    def decode(self, packet: Any) -> None:
        """Append the samples of the next packet."""
        try:
            frames = packet.decode()
        except av.InvalidDataError:
            # The packet's own length is unknown, so it is taken to be that of the last frame.
            self._damaged_rows += self._last_frame_rows
            self._append_silence(self._last_frame_rows)
            return
        for frame in frames:
            self._check_unchanged(frame)
            self._follow_timestamp(frame)
            self._last_frame_rows = frame.samples
            for converted in self._converter.resample(frame):
                self._spool.append(converted.to_ndarray().reshape(-1, self._channels))

    def track(self, path: str, format_name: str, origin: float) -> Track:
        """Return all that was decoded, after silence from the time ``origin`` to its start."""
        if self._damaged_rows:
            seconds = self._damaged_rows / self._rate
            warn(f"{seconds:.2g} s of {self._name} cannot be decoded, and are taken as silence")
        spool = self._spool
        delay = 0.0 if self.start is None else self.start - origin
        late_frames = round(delay * self._rate) if delay < _LONGEST_PAUSE else 0
        file = AudioFile(
            name=self._name,
            path=path,
            rate=self._rate,
            channels=self._channels,
            frames=late_frames + spool.frames,
            format=format_name,
            subtype=self._codec,
            depth=self._depth,
            lossy=self._lossy,
            late_frames=late_frames,
        )
        decoded = Track(file, spool.frames, self._rate, spool.dtype, spool.open)
        return decoded.shifted(late_frames, file.frames)

    def _check_unchanged(self, frame: Any) -> None:
        """Refuse a frame whose rate or number of channels is not the stream's."""
        if frame.sample_rate != self._rate or len(frame.layout.channels) != self._channels:
            raise ValueError(
                f"{self._name} changes its sample rate or its channels after "
                f"{self._spool.frames / self._rate:.1f} s; split it there, or convert it"
            )

    def _follow_timestamp(self, frame: Any) -> None:
        """Fill any pause before this frame with silence, and note when the next frame is due."""
        if frame.time is None:
            return
        if self._next_time is None:
            self.start = frame.time - self._spool.frames / self._rate
        else:
            leap = frame.time - self._next_time
            if _SHORTEST_PAUSE < leap < _LONGEST_PAUSE:
                self._append_silence(round(leap * self._rate))
        self._next_time = frame.time + frame.samples / self._rate

    def _append_silence(self, rows: int) -> None:
        for start in range(0, rows, _SILENCE_ROWS):
            count = min(rows - start, _SILENCE_ROWS)
            self._spool.append(np.zeros((count, self._channels)))
        if self._next_time is not None:
            self._next_time += rows / self._rate


def _depth_and_format(codec: str, decoded_format: str) -> tuple[str, str]:
    """Return the WAV encoding as deep as a stream, and the sample format that holds it exactly."""
    if codec.startswith("PCM_S32"):  # this codec really uses all 32 bits
        return "PCM_32", "dbl"
    return _FORMATS.get(decoded_format, ("DOUBLE", "dbl"))

"""Audio files: all their channels side by side are one recording."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import accumulate

import numpy as np

from ..._base.extras import require
from ..._base.resources import Resources
from ..._base.types import Array, warn
from ...recordings.checks import check_layout
from ...recordings.kinds import READ
from ...recordings.spool import INT16_UNIT
from ...recordings.storage import StrPath, Watch, check_file
from ...recordings.streamed import Reader, StreamedRecording
from .headers import raw_layout
from .libsndfile import Decoder, UnreadableError
from .tracks import AudioFile, Track

__all__ = ["AudioFile", "AudioRecording", "open_tracks"]


def open_tracks(paths: Sequence[StrPath]) -> list[Track]:
    """Return a track for each file, or for each sound stream of one that has several."""
    tracks = []
    for given in paths:
        name, path, watch = os.fspath(given), check_file(given), Watch(given)
        open(given, "rb").close()  # libsndfile would not say why it may not
        with watch.unchanged():
            try:
                tracks.append(Decoder(name, path, watch).track())
            except UnreadableError as refusal:
                tracks += _by_ffmpeg(name, path, refusal)
    for track in tracks:
        if not track.frames:
            raise ValueError(f"{track.file.name} holds no samples")
    if lossy := dict.fromkeys(track.file.name for track in tracks if track.file.lossy):
        warn(
            f"lossy coding limits how well {', '.join(lossy)} can be separated; "
            "use the original WAV or FLAC if you have it"
        )
    return tracks


def _by_ffmpeg(name: str, path: str, refusal: UnreadableError) -> list[Track]:
    if raw_layout(path, name):  # FFmpeg would believe a WAV header that understates its size
        raise ValueError(f"{refusal}; convert it to WAV or FLAC")
    try:
        av = require("av", "video", "FFmpeg, which reads more,")
    except ModuleNotFoundError as missing:
        raise ValueError(f"{refusal}; {READ}; {missing}") from None
    from .ffmpeg import tracks

    try:
        return tracks(name, path)
    except av.FFmpegError as error:
        raise ValueError(f"{name} cannot be read as audio ({error.strerror}); {READ}") from None


class AudioRecording(StreamedRecording):
    """The channels of one or more tracks, with full scale at ±1."""

    def __init__(self, tracks: Sequence[Track], resources: Resources) -> None:
        self.tracks = tracks
        self.files = files = tuple(track.file for track in tracks)
        self.paths = tuple(file.path for file in files)
        self.name = files[0].name + (f" (with {len(files) - 1} more)" if files[1:] else "")
        self.rate = tracks[0].rate
        for track in tracks:
            if track.rate != self.rate:
                raise ValueError(
                    f"{track.file.name} has a sample rate of {track.rate} Hz and {files[0].name} "
                    f"of {self.rate} Hz; resample them to one rate, as `separate` does by default"
                )
        shape = min(track.frames for track in tracks), sum(file.channels for file in files)
        dtype = np.result_type(*{track.dtype for track in tracks})
        check_layout(shape, dtype, self.name)
        super().__init__(shape, dtype, resources)
        self.unit = INT16_UNIT if dtype == np.int16 else 1.0
        self.order = "F" if files[1:] else "C"  # a mono file is decoded straight into its column
        # A seek in a compressed file decodes a few frames of about 4,096 samples.
        compressed = any(file.format == "FLAC" or "ALAC" in file.subtype for file in files)
        self.reach = 8192 if compressed else 1024
        longest = max(tracks, key=lambda track: track.frames)
        if extra := longest.frames - shape[0]:
            shortest = min(tracks, key=lambda track: track.frames)
            warn(
                f"the files differ in length and are cut to the shortest, {shortest.file.name}; "
                f"{longest.file.name} loses its last {extra:,} samples ({extra / self.rate:.3g} s)"
            )

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield a reader of all tracks at once."""

        def read(start: int, out: Array) -> None:
            for file, reader, end in zip(self.files, readers, ends, strict=True):
                reader(start, out[:, end - file.channels : end])

        ends = list(accumulate(file.channels for file in self.files))
        with ExitStack() as stack:
            readers = [stack.enter_context(track.open()) for track in self.tracks]
            yield read

"""Opening sound files, and reading all their channels side by side as one recording.

No sound is dropped or moved without a word, as far as the decoders let that be seen:

- A file that is cut off gives what it holds.
- A WAV or FLAC file whose length a pipe left open, or a WAV file past 4 GB whose sizes wrapped, is
  read to its end. Other sound past the end that a header gives is warned of.
- Files joined end to end, a variable-rate MP3 that does not give its length, and an Ogg file with
  a damaged page go to FFmpeg, and are refused without it.
- A FLAC file that is damaged before its end is refused, with the time of the damage.
- The exception is an MP3 file that is damaged before its end. Its decoder may skip the damaged
  frames and report nothing, so that what follows comes early.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import numpy as np

from ..._base.extras import require
from ..._base.resources import Resources
from ..._base.types import Array, warn
from ...recordings.checks import check_layout
from ...recordings.kinds import READ
from ...recordings.spool import INT16_UNIT
from ...recordings.storage import StrPath, Watch, check_file
from ...recordings.streamed import Reader, StreamedRecording
from .headers import raw_layout, warn_of_unread_sound
from .libsndfile import Decoder, UnreadableError
from .tracks import Track

# The cost of a seek in one file, as the samples or rows that could be read in the same time.
_SEEK_SAMPLES = 1 << 13  # nearly all of it is the call from Python
_INT16_SEEK_SAMPLES = 1 << 15  # these are read as they lie, with no conversion
_COMPRESSED_SEEK_ROWS = 8192  # such a seek decodes a few frames of about 4,096 samples


def open_tracks(paths: Sequence[StrPath]) -> list[Track]:
    """Return a track for each file, or for each sound stream of a file that has several."""
    tracks = []
    for path in paths:
        tracks += _tracks_of(path)
    for track in tracks:
        if track.frames == 0:
            raise ValueError(f"{track.file.name} holds no samples")

    lossy_names = [track.file.name for track in tracks if track.file.lossy]
    if lossy_names:
        each_once = dict.fromkeys(lossy_names)
        warn(
            f"lossy coding limits how well {', '.join(each_once)} can be separated; "
            "use the original WAV or FLAC if you have it"
        )
    return tracks


def _tracks_of(given: StrPath) -> list[Track]:
    """Open one file with libsndfile, or with FFmpeg if libsndfile cannot read all of it."""
    name = os.fspath(given)
    path = check_file(given)
    watch = Watch(given)
    # If the file may not be read, this raises an error that says why. libsndfile's would not.
    open(given, "rb").close()
    with watch.unchanged():
        try:
            tracks = [Decoder(name, path, watch).track()]
        except UnreadableError as refusal:
            tracks = _tracks_by_ffmpeg(name, path, refusal)
        warn_of_unread_sound(path, name)
    return tracks


def _tracks_by_ffmpeg(name: str, path: str, refusal: UnreadableError) -> list[Track]:
    """Decode a file that libsndfile gave this ``refusal`` for."""
    if raw_layout(path):  # FFmpeg would believe a WAV header that understates its size
        raise ValueError(f"{refusal}; convert it to WAV or FLAC")
    try:
        av = require("av", "video", "FFmpeg, which reads more,")
    except ModuleNotFoundError as missing:
        raise ValueError(f"{refusal}; {missing}; without it, {READ}") from None
    from .ffmpeg import tracks

    try:
        return tracks(name, path)
    except av.FFmpegError as error:
        raise ValueError(f"{name} cannot be read as audio ({error.strerror}); {READ}") from None


class AudioRecording(StreamedRecording):
    """The channels of one or more tracks, with full scale at ±1.

    The tracks must have one sample rate. If their lengths differ, all are cut to the shortest.
    """

    rate: int

    def __init__(self, tracks: Sequence[Track], resources: Resources) -> None:
        files = tuple(track.file for track in tracks)
        self.tracks = tracks
        self.files = files
        self.paths = tuple(file.path for file in files)
        self.name = files[0].name
        if len(files) > 1:
            self.name += f" (with {len(files) - 1} more)"
        _check_one_rate(tracks)
        self.rate = tracks[0].rate

        n_rows = min(track.frames for track in tracks)
        n_channels = sum(file.channels for file in files)
        shape = (n_rows, n_channels)
        dtype = np.result_type(*{track.dtype for track in tracks})
        check_layout(shape, dtype, self.name)
        super().__init__(shape, dtype, resources)

        self.unit = INT16_UNIT if dtype == np.int16 else 1.0
        # In column-major order, each mono file is decoded straight into its column.
        self.order = "F" if len(files) > 1 else "C"
        if any(file.format == "FLAC" or "ALAC" in file.subtype for file in files):
            self.reach = _COMPRESSED_SEEK_ROWS
        else:
            samples = _INT16_SEEK_SAMPLES if dtype == np.int16 else _SEEK_SAMPLES
            self.reach = samples * len(files) // n_channels
        _warn_if_lengths_differ(tracks)

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield a reader of all tracks at once."""
        with ExitStack() as stack:
            readers = [stack.enter_context(track.open()) for track in self.tracks]

            def read(start: int, out: Array) -> None:
                column = 0
                for file, read_track in zip(self.files, readers, strict=True):
                    read_track(start, out[:, column : column + file.channels])
                    column += file.channels

            yield read


def _check_one_rate(tracks: Sequence[Track]) -> None:
    first = tracks[0]
    for track in tracks:
        if track.rate != first.rate:
            raise ValueError(
                f"{track.file.name} has a sample rate of {track.rate} Hz and {first.file.name} "
                f"of {first.rate} Hz; resample them to one rate, as `separate` does without "
                "sync=False"
            )


def _warn_if_lengths_differ(tracks: Sequence[Track]) -> None:
    shortest = min(tracks, key=lambda track: track.frames)
    longest = max(tracks, key=lambda track: track.frames)
    lost = longest.frames - shortest.frames
    if lost:
        warn(
            f"the files differ in length and are cut to the shortest, {shortest.file.name}; "
            f"{longest.file.name} loses its last {lost:,} samples ({lost / longest.rate:.3g} s)"
        )

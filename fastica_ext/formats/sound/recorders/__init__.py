"""Files from separate recorders, put on the clock of the first.

Separate recorders start at different moments, and their sample clocks differ by some parts per
million. This clock offset and drift are estimated from the sound itself, and then undone:

1. `coarse_search` proposes rough clocks, by cross-correlating the two recordings.
2. `refinement` makes one precise, from the `cross_spectra` of short segments and their `drift`.
3. `matching` runs those two, and decides whether the files really come from two recorders.
4. `alignment` shifts and resamples the track.

The search holds up to 72 MiB beside the memory budget, or 91 MiB with NumPy 1.26. Sound alone
cannot tell every case apart. A recorder that starts a few milliseconds late and does not drift
looks like a distant microphone. The echo in a call looks like an offset. In files that have an
offset, a lone talker who walks looks like drift.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...._base.resources import Resources
from ...._base.types import Array, Floats, warn
from ....recordings import Recording
from ....recordings.storage import StrPath
from ....recordings.subset import Window
from ....rooms.stft import short_frame
from ....rooms.unused import MOMENTS, only_noise
from ..reading import AudioRecording, open_tracks
from ..tracks import AudioFile, Track
from .alignment import aligned
from .analysis import ChannelResampler
from .clock import MIN_OVERLAP, SAME_CLOCK, Clock
from .matching import find_clock

# Aligned tracks with which another is compared in each pass. Without a limit, the time for many
# unrelated files would grow with the square of their number.
_MAX_REFERENCES = 3


def join(paths: Sequence[StrPath], resources: Resources, sync: bool) -> AudioRecording:
    """Open the files; with ``sync``, they are put on one clock unless they share one.

    The recording starts with the first file and lasts until the last one ends. A file's channels
    are silent where it does not run.
    """
    tracks = open_tracks(paths)
    if sync:
        tracks = _synchronised(tracks)
        rate = tracks[0].rate
        tracks = [
            track if track.rate == rate else aligned(track, SAME_CLOCK, rate) for track in tracks
        ]
    n_rows = max(track.frames for track in tracks)
    return AudioRecording([track.shifted(0, n_rows) for track in tracks], resources)


def were_joined(files: Sequence[AudioFile]) -> bool:
    """Return whether any of the files had to be moved or resampled."""
    return any(file.offset or file.drift or file.rate != files[0].rate for file in files)


def channel_spans(recording: AudioRecording) -> Array:
    """Return the rows [channel, (start, stop)] in which each channel's file runs."""
    seconds = np.array([file.span for file in recording.files for _ in range(file.channels)])
    return np.rint(seconds * recording.rate).astype(int).clip(min=0)


def shared_part(recording: Recording) -> Recording:
    """Return the rows to fit on, which are those in which all files run.

    While a recorder is off its channels are silent, so the mixing is not the same as elsewhere.
    """
    if not isinstance(recording, AudioRecording):
        return recording
    starts, stops = channel_spans(recording).T
    start, stop = int(starts.max()), int(stops.min())
    # If no recorder started late, all ran together at the start, however briefly.
    if were_joined(recording.files) and start > 0 and stop - start < MIN_OVERLAP * recording.rate:
        raise ValueError(
            f"at no time did all recorders of {recording.name} run together; "
            "separate those that did"
        )
    if start >= stop:
        raise ValueError(
            f"at no time do all sound streams of {recording.name} run together; "
            "save those that do as files of their own"
        )
    return recording if stop - start == recording.shape[0] else Window(recording, start, stop)


def _synchronised(tracks: Sequence[Track]) -> list[Track]:
    """Return the tracks on the first one's clock. One that matches no other is left as it is.

    The streams of one file share a clock, so they move together or not at all.
    """
    first = tracks[0]
    leaders = _leaders(tracks)
    clocks = {}  # by the file's path
    matched = {leaders[0]: tracks[leaders[0]]}  # by index

    def match(index: int, references: Sequence[Track]) -> bool:
        track = tracks[index]
        clock = _clock_by_any(track, references)
        if clock is not None:
            clocks[track.file.path] = clock
            matched[index] = _moved(track, clock, first)
        return clock is not None

    unmatched = [index for index in leaders[1:] if not match(index, list(matched.values()))]

    # A microphone may share no sound with those before it, but some with one that came after.
    for index in unmatched:
        match(index, [matched[other] for other in matched if other > index])

    names = [tracks[index].file.name for index in unmatched if index not in matched]
    if names:
        warn(
            f"no sound of {tracks[leaders[0]].file.name} is found in {', '.join(names)}, so they "
            "are taken to start together; check that they were recorded at the same time and place"
        )
    return [
        matched.get(index) or _moved(track, clocks.get(track.file.path, SAME_CLOCK), first)
        for index, track in enumerate(tracks)
    ]


def _leaders(tracks: Sequence[Track]) -> list[int]:
    """Return the index of each file's first track that is no unused input."""
    if len({track.file.path for track in tracks}) == 1:
        return [0]
    powers = np.array([_powers(track) for track in tracks])
    unused = only_noise(powers) | ~powers.any(axis=1)
    leaders: dict[str, int] = {}
    for index in np.flatnonzero(~unused).tolist():
        leaders.setdefault(tracks[index].file.path, index)
    return list(leaders.values()) or [0]


def _powers(track: Track) -> Floats:
    """Return the power of the track's loudest channel in short frames, spread over its length."""
    size = short_frame(track.rate)
    starts = np.linspace(0, max(track.frames - size, 0), MOMENTS).astype(int)
    with track.open() as read:
        channel = ChannelResampler(track, read)
        return np.array(
            [channel.rows(start, size).var(axis=0, dtype=float).max() for start in starts]
        )


def _clock_by_any(track: Track, references: Sequence[Track]) -> Clock | None:
    """Return the track's clock, or None if no reference shares its sound.

    The references are on one clock already, so a match with any of them will do.
    """
    for reference in references[:_MAX_REFERENCES]:
        clock = find_clock(reference, track)
        if clock is not None:
            return clock
    return None


def _moved(track: Track, clock: Clock, first: Track) -> Track:
    return track if clock == SAME_CLOCK else aligned(track, clock, first.rate)

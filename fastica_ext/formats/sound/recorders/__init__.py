"""Files from separate recorders, put on the clock and the length of the first."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...._base.resources import Resources
from ...._base.types import warn
from ....recordings import Recording, as_recording
from ....recordings.storage import is_npy, is_path
from ....recordings.subset import Window
from ..reading import AudioFile, AudioRecording, open_tracks
from ..tracks import Track
from .drift import SHORTEST
from .listening import Clock
from .matching import find_clock
from .placing import placed

_TRIES = 3  # other files in which a file's sound is sought


def join(inputs: Any, resources: Resources, sync: bool) -> Recording:
    """Open the inputs; with ``sync``, sound files are put on one clock unless they share one."""
    paths = inputs if isinstance(inputs, list | tuple) else [inputs]
    if not (sync and paths and all(is_path(path) and not is_npy(path) for path in paths)):
        return as_recording(inputs, resources)
    tracks = open_tracks(paths)
    first, lost = tracks[0], []
    known = {0: first}  # on the first's clock
    # A microphone may hear nothing of the first's, but something of a third's.
    for index in range(1, len(tracks)):
        if found := _found(tracks[index], list(known.values())[:_TRIES], first):
            known[index] = found
        else:
            lost.append(index)
    for index in lost:
        later = [track for other, track in known.items() if other > index]
        if found := _found(tracks[index], later[:_TRIES], first):
            known[index] = found
    if names := ", ".join(tracks[index].file.name for index in lost if index not in known):
        warn(
            f"no sound of {first.file.name} is found in {names}, so they are taken to start "
            "together; check that they were recorded at the same time and place"
        )
    return _side_by_side([known.get(i, track) for i, track in enumerate(tracks)], resources)


def rejoin(files: Sequence[AudioFile], resources: Resources) -> Recording:
    """Open the files again as `join` placed them."""
    tracks: list[Track] = []
    while len(tracks) < len(files):
        tracks += open_tracks([files[len(tracks)].name])
    clocks = [Clock(file.offset, file.drift * 1e-6) for file in files]
    tracks = [
        placed(track, clock, tracks[0]) if any(clock) else track
        for track, clock in zip(tracks, clocks, strict=True)
    ]
    return _side_by_side(tracks, resources)


def were_joined(files: Sequence[AudioFile]) -> bool:
    """Whether any of the files had to be moved or resampled."""
    return any(file.offset or file.drift or file.rate != files[0].rate for file in files)


def shared_span(files: Sequence[AudioFile]) -> tuple[float, float]:
    """Return from when to when, in the first file's seconds, all recorders ran."""
    first = files[0].frames / files[0].rate
    spans = [Clock(f.offset, f.drift * 1e-6).span(f.frames / f.rate, first) for f in files]
    return max(start for start, _ in spans), min(stop for _, stop in spans)


def shared_part(recording: Recording) -> Recording:
    """Return the rows to fit on: while a recorder is off, the mixing is another."""
    if not (isinstance(recording, AudioRecording) and were_joined(recording.files)):
        return recording
    start, stop = shared_span(recording.files)
    if start and stop - start < SHORTEST:
        raise ValueError(
            f"at no time did all recorders of {recording.name} run together; "
            "separate those that did"
        )
    return Window(recording, round(start * recording.rate), round(stop * recording.rate))


def _found(track: Track, others: Sequence[Track], first: Track) -> Track | None:
    """Return the track on the clock of the others, if its sound is in one of them."""
    for other in others:
        if (clock := find_clock(other, track)) is not None:
            return placed(track, clock, first) if any(clock) else track
    return None


def _side_by_side(tracks: Sequence[Track], resources: Resources) -> AudioRecording:
    if were_joined([track.file for track in tracks]):
        first = tracks[0]
        tracks = [
            t if (t.rate, t.frames) == (first.rate, first.frames) else placed(t, Clock(), first)
            for t in tracks
        ]
    return AudioRecording(tracks, resources)

"""A small simulated room, to try separation where the truth is known."""

from __future__ import annotations

import itertools

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from .._base.columns import as_columns
from .._base.types import Floats
from .checks import check_rate

_SOUND_SPEED = 343.0  # m/s
_REFLECTION = 0.6  # of the amplitude, at each wall
_BOUNCES = 7  # along each axis, after which a sound has lost 30 dB to the walls
_SINC = 16  # taps either side of an arrival
_CLOSE = 0.15  # m from a source to its own microphone
_MAX_COUNT = 16  # of sources or of microphones, as many as the room model takes


def simulate_room(
    sources: ArrayLike,
    rate: float,
    random_state: int | np.random.Generator | None = 0,
    *,
    n_microphones: int | None = None,
    close: bool = False,
) -> tuple[Floats, Floats]:
    """Play sources in a box-shaped room and record them with a row of microphones.

    The room is about 6 × 5 × 3 m, and its echoes are those of the image-source method. The
    microphones are 8 to 16 cm apart, and the sources stand in different directions about 1.2 m
    from them.

    Parameters
    ----------
    sources : array_like of shape (n_samples, n_sources)
        Up to 16 dry sounds.
    rate : float
        Samples per second.
    random_state : int, Generator or None
        The seed of the room's size and of the positions.
    n_microphones : int, optional
        Up to 16; by default as many as there are sources.
    close : bool
        Give each source a microphone of its own, 15 cm away, in place of the row.

    Returns
    -------
    mixture : ndarray of shape (n_samples, n_microphones)
        What the microphones record.
    images : ndarray of shape (n_samples, n_sources)
        Each source as the first microphone hears it, so that they add up to ``mixture[:, 0]``;
        with ``close``, as its own does.
    """
    dry = as_columns(sources, "sources")
    check_rate(rate)
    n, k = dry.shape
    count = k if n_microphones is None else n_microphones
    if k > _MAX_COUNT or not 1 <= count <= _MAX_COUNT:
        raise ValueError(
            f"the room holds 1 to {_MAX_COUNT} sources and microphones, not {k} and {count}; "
            "sources must be (n_samples, n_sources)"
        )
    if close and count != k:
        raise ValueError("close=True gives each source one microphone; leave n_microphones= out")
    room, places, microphones = _layout(np.random.default_rng(random_state), k, count, close)

    mixture, images = np.zeros((n, count)), np.empty((n, k))
    for index, place in enumerate(places):
        responses = _responses(room, place, microphones, rate)
        size = fft.next_fast_len(n + responses.shape[1], real=True)
        heard = fft.irfft(fft.rfft(responses, size) * fft.rfft(dry[:, index], size), size)
        mixture += heard[:, _SINC : _SINC + n].T
        images[:, index] = heard[index if close else 0, _SINC : _SINC + n]
    return mixture, images


def _layout(
    rng: np.random.Generator, n_sources: int, n_microphones: int, close: bool
) -> tuple[Floats, Floats, Floats]:
    """Draw the room's size, and the places of the sources and of the microphones, in metres."""
    room = np.array([6.0, 5.0, 3.0]) * rng.uniform(0.85, 1.15, 3)
    centre = room * rng.uniform(0.4, 0.5, 3)
    spacing = rng.uniform(0.08, 0.16)
    # Each source has its own sector of a half circle: a row cannot tell its front from its back.
    sectors = rng.permutation(n_sources)
    angles = np.pi * (sectors + rng.uniform(0.3, 0.7, n_sources)) / n_sources
    bearings = np.column_stack([np.cos(angles), np.sin(angles), np.full(n_sources, 0.1)])
    places = centre + rng.uniform(1.0, 1.4, (n_sources, 1)) * bearings
    if close:
        return room, places, places - _CLOSE * bearings
    offsets = (np.arange(n_microphones) - (n_microphones - 1) / 2) * spacing
    return room, places, centre + np.outer(offsets, [1, 0, 0])


def _responses(room: Floats, place: Floats, microphones: Floats, rate: float) -> Floats:
    """Return impulse responses [microphone, tap], late by ``_SINC`` taps."""
    # Each cell is a mirror image of the room, and holds an image of the source.
    cells = np.array(list(itertools.product(range(-_BOUNCES, _BOUNCES + 1), repeat=3)))
    mirrored = cells * room + np.where(cells % 2, room - place, place)
    distances = np.linalg.norm(mirrored - microphones[:, None], axis=2)[:, :, None]
    arrivals = distances / _SOUND_SPEED * rate + _SINC
    taps = np.ceil(arrivals).astype(np.intp) + np.arange(-_SINC, _SINC)
    pulses = np.sinc(taps - arrivals) * np.sinc((taps - arrivals) / _SINC)  # Lanczos
    pulses *= _REFLECTION ** abs(cells).sum(axis=1, keepdims=True) / distances
    length = taps.max() + 1
    return np.array(
        [np.bincount(t.ravel(), p.ravel(), length) for t, p in zip(taps, pulses, strict=True)]
    )

"""Seeded rooms with known truth, simulated by pyroomacoustics or measured, and the peers."""

import numpy as np
import pyroomacoustics as pra
import soundfile
from harness import SMALL
from pyroomacoustics.directivities import Cardioid, DirectionVector
from scipy.signal import oaconvolve, resample_poly

RATE = 16_000
ROWS = 3 * RATE if SMALL else 10 * RATE
CASTS = {
    "two talkers": ["speech_a", "speech_c"],
    "a talker and strings": ["speech_b", "strings"],
    "two talkers and a guitar": ["speech_b", "speech_c", "guitar"],
}
PEERS = {  # with their iterations
    "ILRMA": (pra.bss.ilrma, 100),
    "AuxIVA": (pra.bss.auxiva, 50),
    "FastMNMF2": (pra.bss.fastmnmf2, 50),
}


def read(paths, rows=ROWS):
    return np.column_stack([soundfile.read(path, rows)[0] for path in paths])


def clips(data, names):
    return read(data / "eight_sources" / f"{name}.wav" for name in names)


def voices(data, k, seed, rows=ROWS):
    """A stretch of each of k voices, at unit variance."""
    rng = np.random.default_rng(seed)
    whole = read(rng.permutation(sorted((data / "talkers").glob("*.flac")))[:k], -1)
    return np.roll(whole / whole.std(axis=0), rng.integers(len(whole)), axis=0)[:rows]


def peer(name, X, frame):
    (method, iterations), stft = PEERS[name], pra.transform.stft
    hop, window = frame // 4, pra.hann(frame)
    np.random.seed(0)  # noqa: NPY002  (they draw their start from the global generator)
    spectra = stft.analysis(np.pad(X, [(0, frame), (0, 0)]), frame, hop, win=window)
    separated = method(spectra, n_iter=2 if SMALL else iterations)
    Y = stft.synthesis(separated, frame, hop, win=stft.compute_synthesis_window(window, hop))
    return Y[frame - hop :][: len(X)]


def responses(walls, rt60, sources, microphones, rate=RATE, patterns=None, most_order=1000):
    """Return [source, microphone, tap] for places given as rows."""
    absorption, order = pra.inverse_sabine(rt60, walls) if rt60 else (1.0, 0)
    materials = pra.Material(absorption)
    room = pra.ShoeBox(walls, rate, materials=materials, max_order=min(order, most_order))
    room.add_microphone_array(pra.MicrophoneArray(microphones.T, rate, patterns))
    for source in sources:
        room.add_source(source)
    room.compute_rir()
    length = max(len(h) for row in room.rir for h in row)
    by_microphone = [[np.pad(h, (0, length - len(h))) for h in row] for row in room.rir]
    return np.array(by_microphone).swapaxes(0, 1)


def play(dry, filters, rng):
    """Return the microphones, with hiss 40 dB down, and the sources, equally loud, at the first."""
    heard = oaconvolve(dry.T[:, None], filters, axes=2)[:, :, : len(dry)].T
    heard /= heard[:, 0].std(axis=0)
    X = heard.sum(axis=2)
    return X + 0.01 * X.std() * rng.standard_normal(X.shape), heard[:, 0]


def stage(dry, rt60, seed, count=None):
    """Record the sources round a row of microphones: by default, as many."""
    rng, k = np.random.default_rng(seed), dry.shape[1]
    walls, count = np.array([6.0, 5.0, 2.9]) * rng.uniform(0.9, 1.1, 3), count or k
    middle = walls * [0.47, 0.4, 0.45]
    offsets = (np.arange(count) - (count - 1) / 2) * rng.uniform(0.06, 0.18)
    sources = []
    for index in range(k):
        bearing = np.exp(1j * np.pi * (index + rng.uniform(0.3, 0.7)) / k) * rng.uniform(1, 1.7)
        sources.append(np.add(middle, [bearing.real, bearing.imag, 0.1]))
    return play(dry, responses(walls, rt60, sources, middle + np.outer(offsets, [1, 0, 0])), rng)


def office(data, k, seed):
    """k voices through measured responses to as many microphones."""
    rng = np.random.default_rng(seed)
    filters = rng.permutation(np.load(data / "rooms" / "office_responses.npy"))[:k, :k]
    return play(voices(data, k, seed), filters, rng)


def office_responses(data):
    """[place, microphone, tap]: the first two microphones are 9 cm apart, and the other three are
    30 to 60 cm from the first three places."""
    return np.load(data / "rooms" / "office_nine_places.npy")


def record(dry, filters, rng, noise=0.01):
    """Return the microphones with their hiss, and the images [source, sample, microphone]."""
    images = oaconvolve(dry.T[:, :, None], filters.swapaxes(1, 2), axes=1)[:, : len(dry)]
    images /= 2 * abs(images.sum(axis=0)).max()
    X = images.sum(axis=0)
    return X + noise * X.std() * rng.standard_normal(X.shape), images


def office_array(data, places, seed):
    """Voices that all speak at once from these places, on the two microphones 9 cm apart."""
    filters = office_responses(data)[list(places), :2]
    return record(voices(data, len(places), seed), filters, np.random.default_rng(seed))


def office_podcast(data, places, seed, seconds):
    """Voices that take turns from some of the first three places, with a microphone each."""
    rng, k = np.random.default_rng(seed), len(places)
    filters = office_responses(data)[np.ix_(places, np.add(places, 2))]
    return record(turns(voices(data, k, seed, seconds * RATE), rng, k), filters, rng, noise=0.003)


def drum_kit(data, seed, seconds):
    """Bars of a rock beat and of fills on the toms, from real strokes with their real bleed."""
    rng, strokes = np.random.default_rng(seed), np.load(data / "drums" / "hits.npy")
    beat = ["x.......x.x.....", "....x.......x...", "x.x.x.x.x.x.x.x.", "", ""]
    fill = ["x...x...", "..x...xx", "x.x.x.x.", "........xxxx", "............xxxx"]
    step, length = RATE // 7, strokes.shape[3]
    images = np.zeros((5, (seconds + 3) * RATE + length, 5))
    for bar, first in enumerate(range(step, seconds * RATE, 16 * step)):
        for image, takes, line in zip(
            images, strokes, beat if (bar + 1) % 3 else fill, strict=True
        ):
            for sixteenth in np.flatnonzero([sign == "x" for sign in line]):
                start = first + sixteenth * step + rng.integers(-200, 200)
                image[start : start + length] += rng.uniform(0.6, 1) * rng.choice(takes).T
    images = images[:, : seconds * RATE] / (2 * abs(images.sum(axis=0)).max())
    return images.sum(axis=0), images


def turns(dry, rng, speakers):
    """Return the voices with all but one of the ``speakers`` silenced, in turns of 2 to 8 s."""
    gates, start = np.zeros(dry.shape), 0
    while start < len(dry):
        for speaker in rng.permutation(speakers):
            length = int(rng.uniform(2, 8) * RATE)
            gates[start : start + length + RATE // 4, speaker] = 1
            start += length
    return dry * oaconvolve(gates, np.ones((160, 1)) / 160, "same", axes=0)


def podcast(data, k, rate, seed, seconds, guest=False, laughs=0, bumps=0, sway=0.0):
    """Return the microphones and each person alone at their own, a cardioid 15 cm away.

    The guest speaks once, for an eighth of the time. In a laugh all are 10 dB louder for 1.5 s.
    Every 10 s the mouths move to places ``sway`` metres (RMS on each axis) from their rest.
    """
    rng = np.random.default_rng(seed)
    speech = voices(data, k, seed, seconds * RATE)
    has_guest = guest and k > 2  # two people must be left to take turns
    dry = turns(speech, rng, k - 1 if has_guest else k)
    if has_guest:
        visit = slice(len(dry) // 2, len(dry) * 5 // 8)
        dry[visit] = speech[visit] * np.eye(k)[-1]
    for start in rng.integers(len(dry) - 2 * RATE, size=laughs):
        dry[start : start + 3 * RATE // 2] = 10**0.5 * speech[start : start + 3 * RATE // 2]
    dry = resample_poly(dry, rate, RATE).astype(np.float32)

    bearings = 2 * np.pi * (np.arange(k) + rng.uniform(-0.1, 0.1, k)) / k + rng.random()
    outwards = np.column_stack([np.cos(bearings), np.sin(bearings), 0 * bearings])
    table, walls = rng.uniform([2.6, 2.2, 1.1], [3.0, 2.6, 1.3]), [6.0, 5.0, 2.8]
    patterns = [Cardioid(DirectionVector(b % (2 * np.pi), np.pi / 2, False)) for b in bearings]
    span = 10 * rate if sway else len(dry)
    X, truth = np.zeros((2, len(dry) + rate, k), np.float32)
    for start in range(0, len(dry), span):
        mouths = table + 0.7 * outwards + sway * rng.standard_normal((k, 3))
        filters = responses(walls, 0.3, mouths, table + 0.55 * outwards, rate, patterns, 20)
        for person, (part, h) in enumerate(zip(dry[start : start + span].T, filters, strict=True)):
            heard = oaconvolve(part[:, None], h.T.astype(np.float32), axes=0)
            X[start : start + len(heard)] += heard
            truth[start : start + len(heard), person] += heard[:, person]
    X, truth = (Z[: len(dry)] / (2 * abs(X).max()) for Z in (X, truth))
    X += 0.003 * X.std() * rng.standard_normal(X.shape, np.float32)
    t = np.arange(rate // 5) / rate
    for start in rng.integers(len(X) - rate, size=bumps):
        thump = np.sin(2 * np.pi * rng.uniform(40, 90) * t) * np.exp(-t / 0.04)
        X[start : start + len(t), rng.integers(k)] += 0.3 * thump
    return X, truth

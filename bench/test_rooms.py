"""The room model against pyroomacoustics' ILRMA: time, and the gain in SDR over a microphone."""

import fast_bss_eval
import numpy as np
import pyroomacoustics as pra
import pytest
import soundfile
from harness import SMALL

import fastica_ext as fx

RATE, FRAME = 16_000, 4096
ROWS = 2 * RATE if SMALL else 10 * RATE
CASTS = {
    "two talkers": ["speech_a", "speech_c"],
    "a talker and strings": ["speech_b", "strings"],
    "two talkers and a guitar": ["speech_b", "speech_c", "guitar"],
}


def read(paths):
    return np.column_stack([soundfile.read(path, ROWS)[0] for path in paths])


def stage(dry, rt60, seed):
    """Record the sources round a row of as many microphones, with hiss 40 dB down."""
    rng, k = np.random.default_rng(seed), dry.shape[1]
    walls = np.array([6.0, 5.0, 2.9]) * rng.uniform(0.9, 1.1, 3)
    absorption, order = pra.inverse_sabine(rt60, walls) if rt60 else (1.0, 0)
    room = pra.ShoeBox(walls, RATE, materials=pra.Material(absorption), max_order=order)
    middle = walls * [0.47, 0.4, 0.45]
    row = pra.linear_2D_array(middle[:2], k, 0, rng.uniform(0.06, 0.18))
    room.add_microphone_array(np.vstack([row, np.full(k, middle[2])]))
    for index, signal in enumerate(dry.T):
        bearing = np.exp(1j * np.pi * (index + rng.uniform(0.3, 0.7)) / k) * rng.uniform(1, 1.7)
        room.add_source(np.add(middle, [bearing.real, bearing.imag, 0.1]), signal=signal)
    heard = room.simulate(return_premix=True)[:, :, :ROWS].T  # [row, microphone, source]
    heard /= heard[:, 0].std(axis=0)
    X = heard.sum(axis=2)
    return X + 0.01 * X.std() * rng.standard_normal(X.shape), heard[:, 0]


def ilrma(X):
    stft, hop, window = pra.transform.stft, FRAME // 4, pra.hann(FRAME)
    np.random.seed(0)  # noqa: NPY002  (ILRMA draws its start from the global generator)
    spectra = stft.analysis(np.pad(X, [(0, FRAME), (0, 0)]), FRAME, hop, win=window)
    separated = pra.bss.ilrma(spectra, n_iter=2 if SMALL else 100)
    Y = stft.synthesis(separated, FRAME, hop, win=stft.compute_synthesis_window(window, hop))
    return Y[FRAME - hop :][: len(X)]


def contest(compare, benchmark, case, X, truth):
    """Time both, and return our gain in dB."""
    theirs = []
    ours = compare(
        "Rooms", case, lambda: fx.separate(X, rate=RATE, model="room").sources,
        "ILRMA", lambda: theirs.append(ilrma(X)),
    )  # fmt: skip
    before, *after = (
        fast_bss_eval.sdr(truth.T, Y.T.astype(float)).mean()
        for Y in (X[:, [0] * X.shape[1]], ours, theirs[0])
    )
    gain, peer_gain = (float(sdr - before) for sdr in after)
    note = f"SDR gain {gain:.1f} / {peer_gain:.1f} dB"
    benchmark.extra_info.update(sdr_gain=gain, peer_sdr_gain=peer_gain, note=note)
    return gain


@pytest.mark.parametrize("cast", CASTS)
@pytest.mark.parametrize("rt60", [0.2] if SMALL else [0, 0.2, 0.4])
def test_simulated(compare, benchmark, data, cast, rt60):
    dry = read(data / "eight_sources" / f"{name}.wav" for name in CASTS[cast])
    X, images = stage(dry, rt60, seed=[len(cast), round(1000 * rt60)])
    assert contest(compare, benchmark, f"{cast}, RT60 {rt60} s", X, images) > 0


def test_recorded(compare, benchmark, data):
    folder = data / "rooms" / "sisec_130ms"
    X, dry = (read(sorted(folder.glob(f"{kind}*.wav"))) for kind in ("mic", "source"))
    assert contest(compare, benchmark, "two talkers, SiSEC 2011", X, dry) > (0 if SMALL else 13)

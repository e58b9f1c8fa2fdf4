"""Mix sounds, separate them with each activation, and score the results. Writes a new folder."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import soundfile

import fastica_ext as fx


def synthesised(rate=16_000):
    """Return a bell, a horn and a drum as columns, and their sample rate."""
    t = np.arange(4 * rate) / rate
    melody = np.repeat([262, 330, 392, 523, 440, 349, 294, 262], len(t) // 8)
    bell = fx.signals.sine_wave(t * melody) * np.exp(-6 * (t % 0.5))
    horn = fx.signals.sawtooth(t, period=1 / 110) * fx.signals.sine_wave(t, period=2.6) ** 4
    drum = np.random.default_rng(0).standard_normal(len(t)) * np.exp(-12 * (t % 0.37))
    return np.column_stack([bell, horn, drum]), rate


def recorded(paths):
    """Return each file as one column, cut to the shortest, and their sample rate."""
    sounds, rates = zip(*(soundfile.read(path, always_2d=True) for path in paths), strict=True)
    if len(paths) < 2 or len(set(rates)) > 1:
        parser.error("give two or more files of one sample rate")
    length = min(map(len, sounds))
    return np.column_stack([sound[:length].mean(axis=1) for sound in sounds]), rates[0]


def save(name, signals, rate):
    """Write each column as a WAV file in the output folder, and return their paths."""
    paths = [folder / f"{name}_{i + 1}.wav" for i in range(signals.shape[1])]
    for path, signal in zip(paths, signals.T, strict=True):
        soundfile.write(path, 0.9 * signal / np.abs(signal).max(), rate)
    return paths


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sounds", nargs="*", help="a WAV file per source; by default, synthesised ones")
parser.add_argument("-o", "--output", type=Path, default="party", help="a new folder")
arguments = parser.parse_args()
S, rate = recorded(arguments.sounds) if arguments.sounds else synthesised()
folder = arguments.output
if folder.exists():
    parser.error(f"{folder} exists; name a new folder with -o")
folder.mkdir(parents=True)

X = fx.signals.mix(S, fx.signals.random_mixing(S.shape[1]), level=True)
mixtures = save("mix", X, rate)
print(f"{'kurtosis':<18}" + "".join(f"{k:8.1f}" for k in fx.metrics.kurtosis(S)))
for name in ["logcosh", "student", "bimodal", "cube"]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fx.IcaWarning)
        Y = fx.ica(mixtures, method="infomax", contrast=name).transform(mixtures)
    pairs = fx.metrics.match(Y, S)
    save(name, Y[:, pairs.estimate], rate)
    scores = "".join(f"{sdr:8.1f}" for sdr in pairs.sdr)
    if caught:
        scores += "  (warned)"
    print(f"{name:<8} SDR (dB) {scores}")
    if name == "logcosh":
        fx.plot.compare(mixtures, Y, S, rate=rate).savefig(folder / "cocktail_party.png", dpi=70)

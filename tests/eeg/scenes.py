"""A small recording, and ways to save and to damage it."""

from pathlib import Path

import edfio
import mne
import numpy as np
import scipy.io
import scipy.signal

from fastica_ext.cli import main

RATE, SECONDS = 100, 30
NAMES = ["C3", "C4", "O1"]
MIXING = np.array([[9, 4, -3], [2, -7, 5], [4, 3, 6]])


def run(*arguments):
    return main([*map(str, arguments)])


def remove(fit, path, output, *more):
    return run("remove", fit, path, "--sources", 1, "-o", output, *more)


def mixture(seconds=SECONDS):
    """A Raw of three electrodes, and its sources."""
    sources = np.random.default_rng(0).laplace(size=(3, RATE * seconds))
    info = mne.create_info(NAMES, RATE, "eeg")
    return mne.io.RawArray(1e-6 * MIXING @ sources, info, verbose="error"), sources


HEADSET = ["AF3", "F7", "F3", "FC5", "T7", "P7", "O1", "O2", "P8", "T8", "FC6", "F4", "F8", "AF4"]


def pulses(rng, seconds, gaps, width, rate=RATE):
    t = np.arange(seconds * rate) / rate
    times = np.cumsum(rng.uniform(*gaps, int(seconds / gaps[0])))
    return np.exp(-(((t[:, None] - times) / width) ** 2)).sum(axis=1)


def head(names=HEADSET, seconds=60, seed=0, rate=RATE):
    """A Raw of rhythms and blinks, each fading with distance; and the channels' share of blinks."""
    montage = mne.channels.make_standard_montage("easycap-M1").get_positions()["ch_pos"]
    places = np.array([montage[name] for name in names])
    rng = np.random.default_rng(seed)

    def near(place, reach):
        return np.exp(-((np.linalg.norm(places - place, axis=1) / reach) ** 2))

    brain = scipy.signal.lfilter([1], [1, -0.6], rng.laplace(size=(len(names), seconds * rate)))
    patterns = np.column_stack([near(place, 0.06) for place in places])
    blink = pulses(rng, seconds, (2, 5), 0.09, rate) + 0.015 * brain[0]  # the eyes never rest
    blinks = np.outer(3e-4 * near([0, 0.1, -0.02], 0.08), blink)
    volts = 4e-6 * patterns[:, 1:] @ brain[1:] + blinks
    return mne.io.RawArray(volts, mne.create_info(list(names), rate, "eeg")), blinks


def without_first(fit, raw):
    """What MNE makes of the electrodes, less the fit's first source."""
    cleaned = mne.preprocessing.read_ica(fit).apply(raw.copy().load_data(), exclude=[0])
    return cleaned.get_data(NAMES)


def worst_match(found, sources):
    """The correlation of the worst-found source; both are [source, sample]."""
    return np.abs(np.corrcoef(found, sources)[: len(found), len(found) :]).max(axis=0).min()


def saved(raw, name):
    """Write any format; an EEGLAB file gets its samples in a file of their own."""
    path = Path(name)
    if ".fif" in path.suffixes:
        raw.save(path)
    elif path.suffix == ".bdf":
        edfio.Bdf(signals(raw, edfio.BdfSignal)).write(path)
    else:
        raw.export(path)
    if path.suffix == ".set":
        fields = eeglab_fields(path)
        path.with_suffix(".fdt").write_bytes(fields["data"].T.astype("<f4").tobytes())
        scipy.io.savemat(path, fields | {"data": path.with_suffix(".fdt").name})
    return path


def eeglab_fields(path):
    return {name: value for name, value in scipy.io.loadmat(path).items() if name[0] != "_"}


def signals(raw, kind=edfio.EdfSignal, **fields):
    return [
        kind(1e6 * values, raw.info["sfreq"], label=name, physical_dimension="uV", **fields)
        for name, values in zip(raw.ch_names, raw.get_data(), strict=True)
    ]


def replace_in(path, old, new):
    content = Path(path).read_bytes()
    assert old in content
    Path(path).write_bytes(content.replace(old, new))


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}

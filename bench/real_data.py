"""Real matrices, as ``(X, n_components)``, from the folder of recordings and from packages."""

import numpy as np


def eeg(data):
    return np.fromfile(data / "biosignals" / "eeglab_data.fdt", "<f4").reshape(-1, 32).astype(float)


def motor_runs(data):
    """Four runs of 64-channel EEG, high-passed and without the zeros at their ends."""
    import mne

    with mne.use_log_level("error"):
        paths = sorted(data.glob("eeg_motor/*.edf"))
        runs = [mne.io.read_raw(path, preload=True).crop(0, 124.49) for path in paths]
        return [run.filter(1, None).get_data().T for run in runs]


def meg(data):
    """The gradiometers and magnetometers of a MaxFiltered file, each type at unit variance."""
    import mne

    raw = mne.io.read_raw_fif(data / "biosignals" / "maxfilter_raw_sss.fif", verbose="error")
    return np.vstack([(x := raw.get_data(kind)) / x.std() for kind in ("grad", "mag")]).T.copy()


def patches(side, n):
    """Square patches of scikit-image's grey photographs."""
    from skimage import data

    rng, parts = np.random.default_rng(0), []
    for picture in data.camera(), data.grass(), data.gravel(), data.brick(), data.moon():
        windows = np.lib.stride_tricks.sliding_window_view(picture / 255, (side, side))
        rows, columns = rng.integers(min(windows.shape[:2]), size=(2, n // 5))
        parts.append(windows[rows, columns].reshape(-1, side * side))
    return rng.permutation(np.vstack(parts))


def words(model="sentence-transformers/all-MiniLM-L6-v2", prefix=""):
    """The word embeddings of a small language model."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    path = hf_hub_download(model, "model.safetensors")
    return load_file(path)[f"{prefix}embeddings.word_embeddings.weight"]


def table(name):
    return lambda data: np.load(data / "tables" / f"{name}.npy")


# name: how to load it, and the number of components
REAL = {
    "EEG": (eeg, None),
    "MEG": (meg, 40),
    "S. aureus genes": (table("staph_expression"), 40),
    "leukaemia genes": (table("leukaemia_expression"), 60),
    "blood cells": (table("blood_cells"), 12),
    "8 × 8 patches": (lambda _: patches(8, 50_000), None),
    "16 × 16 patches": (lambda _: patches(16, 50_000), None),
    "word embeddings, 100": (lambda _: words(), 100),
    "word embeddings, 384": (lambda _: words(), None),
    "word embeddings, 768": (
        lambda _: words("distilbert/distilbert-base-uncased", "distilbert."),
        None,
    ),
}

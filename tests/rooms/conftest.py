import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from fastica_ext._base.resources import resources
from fastica_ext.recordings import as_recording


@pytest.fixture(scope="session")
def record():
    def open_samples(X, n_threads=1, max_memory=None):
        return as_recording(X, resources(n_threads, max_memory))

    return open_samples


@pytest.fixture(scope="session")
def talkers():
    """Noises that come and go in syllables, each with a colour of its own."""

    def make(k, n, rate=8000, seed=0):
        rng = np.random.default_rng(seed)
        knots = np.arange(0, n + rate, rate / 8)
        loudness = [np.interp(np.arange(n), knots, rng.random(len(knots))) ** 4 for _ in range(k)]
        colour = 1 / (1 + np.outer(rng.uniform(3, 20, k), np.fft.rfftfreq(n)))
        S = (np.fft.irfft(np.fft.rfft(rng.standard_normal((k, n))) * colour, n) * loudness).T
        return S / S.std(axis=0)

    return make


@pytest.fixture(scope="session")
def snr():
    """The mean signal-to-error ratio in dB, with no gain or filter allowed for."""

    def measure(estimates, images):
        errors = ((images[:, :, None] - estimates[:, None]) ** 2).sum(axis=0)
        ratios = 10 * np.log10((images**2).sum(axis=0)[:, None] / errors)
        return ratios[linear_sum_assignment(-ratios)].mean()

    return measure

"""Ways to damage a recording of N samples."""

import numpy as np
from scipy import signal

N = 12_000


def high_pass(X):
    return signal.sosfiltfilt(signal.butter(2, 0.01, "high", output="sos"), X, axis=0)


def pops(X, rng, size=120, channels=(0, 2, 4, 2)):
    for channel in channels:
        start = rng.integers(len(X) - 300)
        X[start : start + 300, channel] -= size * 0.97 ** np.arange(300)
    return X


def scattered(X, rng, share, values):
    return np.where(rng.random(X.shape) < share, values, X)


def stretch(X, share, channel, value):
    X[1000 : 1000 + int(share * len(X)), channel] = value
    return X


def garbage(X, rng, size):
    X[500:620] = size * rng.uniform(-1, 1, (120, X.shape[1]))
    return X


# Each takes a mixture of five peaked sources, with channels of about unit variance.
DAMAGE = {
    "pops": pops,
    "small pops": lambda X, rng: pops(X, rng, 40),
    "pops in all channels": lambda X, rng: pops(X, rng, 60, range(5)),
    "filtered spikes": lambda X, rng: X + high_pass(scattered(0 * X, rng, 5e-5, 3e4)),
    "added spikes": lambda X, rng: X + scattered(0 * X, rng, 2e-3, rng.normal(25, 5, X.shape)),
    "codes in 5% of the values": lambda X, rng: scattered(X, rng, 0.05, -999),
    "codes in 20% of the values": lambda X, rng: scattered(X, rng, 0.2, 1e20),
    "a near rail": lambda X, rng: stretch(X, 0.08, 1, -7 * X[:, 1].std()),
    "a rail for 40%": lambda X, rng: stretch(X, 0.4, 3, 50),
    "a rail for 70%": lambda X, rng: stretch(X, 0.7, 3, 50),
    "a noisy rail": lambda X, rng: stretch(X, 0.1, 3, rng.normal(40, 0.01, N // 10)),
    "one channel drops out": lambda X, rng: stretch(X, 0.4, 0, 0),
    "mild garbage": lambda X, rng: garbage(X, rng, 30),
    "wild garbage": lambda X, rng: garbage(X, rng, 1e9),
    "random bits": lambda X, rng: garbage(X, rng, 10 ** rng.uniform(0, 38, (120, 5))),
}

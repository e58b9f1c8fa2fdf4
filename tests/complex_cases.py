"""Complex sources, and non-circular complex FastICA in plain NumPy."""

import numpy as np


def gaussian(rng, *shape):
    return rng.standard_normal((*shape, 2)) @ [1, 1j] / np.sqrt(2)


def psk(order):
    return lambda rng, n: np.exp(2j * np.pi * rng.integers(order, size=n) / order)


def qam(side):
    return lambda rng, n: (2 * rng.integers(side, size=(n, 2)) - side + 1) @ [1, 1j] / side


SOURCES = {
    "BPSK": psk(2),
    "QPSK": psk(4),
    "8-PSK": psk(8),
    "16-QAM": qam(4),
    "64-QAM": qam(8),
    "heavy": lambda rng, n: gaussian(rng, n) * np.sqrt(rng.exponential(size=n)),
    "Student": lambda rng, n: gaussian(rng, n) / np.sqrt(rng.chisquare(4, n)),
    "heavy and elliptic": lambda rng, n: rng.laplace(size=(n, 2)) @ [1, 0.4j],
    "heavy and real": lambda rng, n: rng.laplace(size=n) + 0j,
}


def mixed(rng, kinds, n, n_channels=None):
    """Return X and its sources."""
    S = np.column_stack([SOURCES[kind](rng, n) for kind in kinds])
    return S @ gaussian(rng, len(kinds), n_channels or len(kinds)), S


def correlations(Y, S):
    """The best |r| of each true source."""
    k = S.shape[1]
    return np.abs(np.corrcoef(S.T, Y.T)[:k, k:]).max(axis=1)


def decorrelated(W):
    d, E = np.linalg.eigh(W @ W.conj().T)
    return (E / np.sqrt(d)) @ E.conj().T @ W


def step(W, Z, pseudo_covariance, plus=0):
    """One step of Novey and Adalı's iteration on white Z [channel, sample], for G = log(1 + u)."""
    Y = W @ Z
    g = 1 / (1 + Y.real**2 + Y.imag**2)
    g_squared = g * g  # which is both g + u g′ and −g′
    products = (g * Y) @ Z.conj().T / Z.shape[1]
    pseudo_slope = -(g_squared * Y * Y).mean(axis=1)
    new = products - g_squared.mean(axis=1)[:, None] * W
    new -= pseudo_slope[:, None] * (W @ pseudo_covariance).conj()
    return decorrelated(new + plus)


def numpy_fastica(X, tol=1e-6, max_iter=200):
    """Return the unmixing matrix, in the dtype of X. It stops as scikit-learn does."""
    X = (X - X.mean(axis=0)).T
    d, E = np.linalg.eigh(X @ X.conj().T / X.shape[1])
    K = (E / np.sqrt(d)).conj().T
    Z = K @ X
    pseudo_covariance = Z @ Z.T / Z.shape[1]
    W = decorrelated(gaussian(np.random.default_rng(0), len(Z), len(Z)).astype(X.dtype))
    for _ in range(max_iter):
        W, before = step(W, Z, pseudo_covariance), W
        if 1 - np.abs((W * before.conj()).sum(axis=1)).min() < tol:
            break
    return W @ K

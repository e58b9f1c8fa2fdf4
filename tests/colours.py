import numpy as np


def coloured(S):
    """Give each source an echo of its own, so that SOBI too can tell them apart."""
    echoes = [np.roll(s, 1 + i // 2) * (-1) ** i for i, s in enumerate(S.T)]
    return (S + 0.3 * np.stack(echoes, axis=1)) / np.hypot(1, 0.3)

"""Separate three transmitters on three antennas. Writes constellations.png here."""

import matplotlib.pyplot as plt
import numpy as np

import fastica_ext as fx

rng = np.random.default_rng(0)
n = 3000


def noise(*shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


bpsk = rng.choice([-1, 1], n)
qpsk = 1j ** rng.integers(4, size=n)
qam = rng.choice([-3, -1, 1, 3], (n, 2)) @ [1, 1j] / np.sqrt(10)
S = np.column_stack([bpsk, qpsk, qam])
X = S @ noise(3, 3) + 0.005 * noise(n, 3)

sources = fx.ica(X).transform(X)
print(fx.metrics.match(sources, S).correlation.round(3))

figure, axes = plt.subplots(2, 3, figsize=(7, 4.8), layout="constrained")
for row, signals, name in zip(axes, (X, sources), ("antenna", "source"), strict=True):
    for number, (panel, signal) in enumerate(zip(row, signals.T, strict=True), 1):
        panel.plot(signal.real, signal.imag, ".", markersize=1)
        panel.set(title=f"{name} {number}", xticks=[], yticks=[])
        panel.set_aspect("equal", "datalim")
figure.savefig("constellations.png", dpi=70)

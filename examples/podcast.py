"""Take the bleed out of two people's microphones in a simulated room. Writes podcast.png here."""

import matplotlib.pyplot as plt
import numpy as np

import fastica_ext as fx
from fastica_ext.rooms import simulate_room

RATE = 8000
SYLLABLE = RATE // 8

# Bursts of noise stand in for two voices, which take turns of 3 s.
rng = np.random.default_rng(0)
speakers = np.arange(96) // 24 % 2
loudness = rng.uniform(0.3, 1, (96, 1)) ** 2 * np.eye(2)[speakers]
voices = loudness.repeat(SYLLABLE, axis=0) * rng.standard_normal((96 * SYLLABLE, 2))
microphones, _ = simulate_room(voices, RATE, close=True)
microphones *= 0.8 / np.abs(microphones).max()
microphones += 1e-4 * rng.standard_normal(microphones.shape)

tracks = fx.separate(microphones, rate=RATE).sources


def decibels(signal):
    """The level of each syllable."""
    return 10 * np.log10(signal.reshape(-1, SYLLABLE).var(axis=1))


figure, panels = plt.subplots(2, sharex=True, sharey=True, figsize=(8, 4), layout="constrained")
seconds = np.arange(96) * SYLLABLE / RATE
for person, (name, panel) in enumerate(zip(["Host", "Guest"], panels, strict=True)):
    before, after = decibels(microphones[:, person]), decibels(tracks[:, person])
    panel.plot(seconds, before, color="0.65", linewidth=4, label="microphone")
    panel.plot(seconds, after, label="separated track")
    panel.set(title=name, ylabel="level (dBFS)")
    print(f"{name}: bleed down by {np.median((before - after)[speakers != person]):.1f} dB")
panels[0].legend(loc="lower left")
panels[1].set_xlabel("time (s)")
figure.savefig("podcast.png", dpi=80)

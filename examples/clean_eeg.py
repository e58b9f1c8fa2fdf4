"""Take the blinks out of simulated EEG with `fx.clean`. Writes clean_eeg.png here."""

import tempfile

import matplotlib.pyplot as plt
import mne
import numpy as np
from scipy.signal import lfilter

import fastica_ext as fx

RATE, SECONDS, SHOWN = 128, 120, 10
NAMES = ["Fp1", "Fp2", "F7", "F3", "F4", "F8", "T7", "C3", "C4", "T8", "P3", "P4", "O1", "O2"]
TRACES = ["Fp1", "F3", "C3", "P3", "O1"]
SPACING = 100  # microvolts between two traces

mne.set_log_level("warning")
rng = np.random.default_rng(0)
info = mne.create_info(NAMES, RATE, "eeg").set_montage("easycap-M1")
places = np.array([channel["loc"][:3] for channel in info["chs"]])
t = np.arange(RATE * SECONDS) / RATE


def pattern(place, reach):
    """Return how much of a source at this place each electrode picks up."""
    return np.exp(-((np.linalg.norm(places - place, axis=1) / reach) ** 2))


# A brain source under each electrode but the first, in bursts, and one source for the eyes.
bursts = np.repeat(rng.exponential(size=(len(NAMES), 2 * SECONDS)), RATE // 2, axis=1) + 0.5
activity = lfilter([1], [1, -0.8], bursts * rng.standard_normal(bursts.shape))
brain = 3e-6 * np.column_stack([pattern(place, 0.06) for place in places[1:]]) @ activity[1:]
blink_times = np.cumsum(rng.uniform(2, 4, SECONDS // 2))
eyes = np.exp(-(((t[:, None] - blink_times) / 0.09) ** 2)).sum(axis=1) + 0.005 * activity[0]
blinks = 250e-6 * np.outer(pattern([0, 0.12, 0], 0.08), eyes)
raw = mne.io.RawArray(brain + blinks, info)

with tempfile.TemporaryDirectory() as folder:
    result = fx.clean(raw, folder, sources="blink")
    cleaned = mne.io.read_raw(f"{folder}/cleaned_raw.fif", preload=True)

(removed,) = result.removed
error = (cleaned.get_data() - brain).std(axis=1)
print(f"blinks at Fp1: {1e6 * blinks[0].std():.1f} uV before, {1e6 * error[0]:.1f} uV after")

figure, (before, head, after) = plt.subplots(
    1, 3, figsize=(9, 2.8), width_ratios=[3, 1.2, 3], layout="constrained"
)
levels = -SPACING * np.arange(len(TRACES))
for ax, recording, title in (before, raw, "before"), (after, cleaned, "after"):
    microvolts = recording.get_data(TRACES, stop=SHOWN * RATE, units="uV")
    ax.plot(t[: SHOWN * RATE], microvolts.T + levels, color="0.15", linewidth=0.6)
    ax.set_yticks(levels, TRACES)
    ax.set(title=title, xlabel="seconds", xmargin=0, ylim=(levels[-1] - SPACING, 2.5 * SPACING))
    ax.spines[["top", "right"]].set_visible(False)
before.set_ylabel(f"{SPACING} µV between channels")
mne.viz.plot_topomap(result.fit.get_components()[:, removed], info, axes=head, show=False)
head.set_title(f"source {removed + 1}: {result.marks[removed]}")
figure.savefig("clean_eeg.png", dpi=80)

"""Find the maps that three simulated fMRI runs share. Writes scans.png here."""

import matplotlib.pyplot as plt
import numpy as np

import fastica_ext as fx

rng = np.random.default_rng(0)
y, x = np.mgrid[-1:1:64j, -1:1:64j]
brain = (x / 0.8) ** 2 + y**2 < 1
centres = [(0.45, 0.0), (0.15, -0.7), (0.25, 0.55)]  # each network has a blob on either side
networks = np.column_stack(
    [np.exp(-((np.abs(x) - cx) ** 2 + (y - cy) ** 2) / 0.02)[brain] for cx, cy in centres]
)
volumes = np.arange(120)


def run():
    """Return [voxel, volume], with each network at a rhythm of its own."""
    phases = rng.uniform(0, 2 * np.pi, (3, 1))
    timecourses = np.sin(2 * np.pi * volumes / np.array([[40], [23], [11]]) + phases)
    return 2 * networks @ timecourses + rng.standard_normal((len(networks), len(volumes)))


group = fx.group_ica([run() for _ in range(3)], 3)
worst = fx.metrics.match(group.maps, networks).correlation.min()
print(f"worst correlation with a network: {worst:.3f}")

figure, axes = plt.subplots(2, 3, figsize=(8, 3.6), height_ratios=[3, 1], layout="constrained")
for source, (top, bottom) in enumerate(axes.T):
    picture = np.full(brain.shape, np.nan)
    picture[brain] = group.maps[:, source]
    top.imshow(picture, cmap="inferno")
    top.set_title(f"source {source + 1}")
    top.set_axis_off()
    bottom.plot(group.timecourses[0][:, source], linewidth=1)
    bottom.set(xlabel="volume", yticks=[])
figure.savefig("scans.png", dpi=70)

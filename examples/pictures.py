"""Separate two blends of two drawn scenes. Writes pictures.png here."""

import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

import fastica_ext as fx

y, x = np.mgrid[:150, :200]
rings = np.hypot(x - 80, y - 70) // 22 % 2
bars = (x + 2 * y) // 45 % 3 / 2
scenes = np.stack([rings, bars], axis=-1)
blends = scenes @ [[0.65, 0.4], [0.35, 0.6]]

with tempfile.TemporaryDirectory() as folder:
    paths = [Path(folder, "a.png"), Path(folder, "b.png")]
    for number, path in enumerate(paths):
        Image.fromarray(np.rint(255 * blends[..., number]).astype(np.uint8)).save(path)
    sources = fx.separate(paths).sources
worst = fx.metrics.match(sources, scenes.reshape(-1, 2)).correlation.min()
print(f"worst correlation with a scene: {worst:.3f}")

panels = np.dstack([blends, sources.reshape(scenes.shape)])
titles = ["a.png", "b.png", "source_1.png", "source_2.png"]
figure, axes = plt.subplots(1, 4, figsize=(9, 2), layout="constrained")
for number, ax in enumerate(axes):
    ax.imshow(panels[..., number], cmap="gray")
    ax.set_title(titles[number])
    ax.set_axis_off()
figure.savefig("pictures.png", dpi=70)

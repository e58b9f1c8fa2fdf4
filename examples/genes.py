"""Find modules in a simulated table of gene expression. Writes genes.png here."""

import matplotlib.pyplot as plt
import numpy as np

import fastica_ext as fx

rng = np.random.default_rng(0)
n_genes, n_experiments, n_modules = 2000, 24, 6
is_member = rng.random((n_genes, n_modules)) < 0.015
modules = is_member * rng.uniform(1, 3, is_member.shape)
activities = rng.laplace(size=(n_modules, n_experiments))
X = modules @ activities + 0.5 * rng.standard_normal((n_genes, n_experiments))

fit = fx.ica(X, n_components=n_modules)
weights = fit.transform(X)
print(
    f"worst correlation with a module: {fx.metrics.match(weights, modules).correlation.min():.3f}"
)

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 2.8), layout="constrained")
stands_out = np.abs(weights[:, 0]) > 3
left.scatter(np.arange(n_genes), weights[:, 0], s=8, c=np.where(stands_out, "C3", "0.6"))
left.set(xlabel="gene", ylabel="weight", title="source_1 in sources.csv")
right.bar(np.arange(1, n_experiments + 1), fit.mixing[:, 0])
right.set(xlabel="experiment", ylabel="activity", title="source_1 in mixing.csv")
figure.savefig("genes.png", dpi=70)

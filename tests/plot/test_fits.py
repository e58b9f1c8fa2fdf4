from types import SimpleNamespace

import numpy as np
import pytest

from fastica_ext import plot


def test_convergence_takes_fits_and_histories():
    ax = plot.convergence({"a": SimpleNamespace(history=[1, 0.1]), "b": [0.5]}, tol=1e-3).axes[0]
    assert [list(line.get_ydata()) for line in ax.lines] == [[1, 0.1], [0.5], [1e-3, 1e-3]]
    assert ax.get_yscale() == "log"
    with pytest.raises(ValueError, match="dictionary"):
        plot.convergence(np.eye(2))


def test_stability_groups_the_estimates_by_component():
    labels = np.array([1, 0, 1, 0, 0])
    result = SimpleNamespace(index=[0.9, 0.4], labels=labels, similarity=labels[:, None] == labels)
    bars, matrix, _ = plot.stability(result).axes
    assert [bar.get_height() for bar in bars.patches] == [0.9, 0.4]
    assert matrix.images[0].get_array()[0].tolist() == [1, 1, 1, 0, 0]
    assert matrix.get_xticks().tolist() == [1, 3.5]

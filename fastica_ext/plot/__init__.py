"""Pictures of signals, priors and fits. Needs the ``plot`` extra.

Each function returns a new pyplot figure: show it with ``pyplot.show()`` or write it with its
``savefig``. Where a function takes a dictionary, each entry gets a panel or a line of its own,
named by its key. Names are drawn as they are, never as mathtext or TeX.
"""

from .._base.extras import needing

with needing("matplotlib", "plot", "plotting"):
    from .distributions import activations, covariance, histograms, scatter_matrix
    from .fits import convergence, stability
    from .traces import compare, signals

__all__ = [
    "activations",
    "compare",
    "convergence",
    "covariance",
    "histograms",
    "scatter_matrix",
    "signals",
    "stability",
]

"""Pictures of signals, priors and fits. Needs the ``plot`` extra.

Each function returns a new pyplot figure: show it with ``pyplot.show()`` or write it with its
``savefig``. Where a function takes a dictionary, each entry gets a panel or a line of its own,
named by its key. Names are drawn as they are, never as mathtext or TeX.
"""

try:
    from .distributions import activations, covariance, histograms, scatter_matrix
    from .fits import convergence, stability
    from .traces import compare, signals
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] != "matplotlib":
        raise
    message = "plots need matplotlib: pip install 'fastica_ext[plot]'"
    raise ModuleNotFoundError(message, name="matplotlib") from error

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

"""scikit-learn's interface to the solvers. Needs the ``sklearn`` extra."""

try:
    from .drop_in import FastICA, fastica
    from .native import ICA
except ModuleNotFoundError as error:
    if (error.name or "").partition(".")[0] != "sklearn":
        raise
    message = "FastICA, fastica and ICA need scikit-learn: pip install 'fastica_ext[sklearn]'"
    raise ModuleNotFoundError(message, name="sklearn") from error

__all__ = ["ICA", "FastICA", "fastica"]

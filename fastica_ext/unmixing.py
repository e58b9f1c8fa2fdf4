"""The result of a fit."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._base import archive
from ._base.phrases import counted, with_reasons
from ._base.resources import resources
from ._base.types import Array, Floats
from .left_out import LeftOut
from .recordings import as_recording
from .recordings.checks import every_column
from .solvers.densities import Densities
from .sums.affine import affine_step, apply

__all__ = ["LeftOut", "Unmixing"]

_MAPS = ("unmixing", "mixing", "mean")  # which are complex for complex samples
_FIGURES = ("history", "explained_variance_ratio", "kurtosis")
_LEARNED = ("density_table", "density_scale", "log_likelihood")
_FEW_CHANNELS = 64  # up to which one square product is quicker than two thin ones


@dataclass(frozen=True, eq=False, repr=False)
class Unmixing:
    """Independent components: ``sources = (X - mean) @ unmixing.T``.

    The sources have unit variance and come in order of explained variance, and the largest entry
    of each column of ``mixing`` is positive. For complex samples ``unmixing``, ``mixing`` and
    ``mean`` are complex, and that entry is real.

    Attributes
    ----------
    unmixing : ndarray of shape (n_components, n_channels)
    channels : tuple of str
        The names of the table's columns that were fitted. `transform` finds them by name.
    skipped : dict of str to list of str
        The table's other columns, under the reason why they were left out.
    mixing : ndarray of shape (n_channels, n_components)
        How much of each source each channel holds.
    mean : ndarray of shape (n_channels,)
    converged : bool
        Whether the gradient met its bound on all the samples.
    stopped_by : {"tol", "noise", "max_iter"}
        ``"tol"``: the gradient fell below it. ``"noise"``: no ``tol`` was given, and further steps
        would only fit sampling noise. ``"max_iter"``: the fit did not converge.
    history : ndarray of shape (n_iter,)
        The gradient's largest entry after each iteration, beginning with those on the subsample.
    explained_variance_ratio : ndarray of shape (n_components,)
        Each component's share of the channels' summed variance.
    kurtosis : ndarray of shape (n_components,)
        Each source's excess kurtosis.
    method : str
        The method that gave the result: ``"fastica"`` or ``"adaptive"`` for ``"auto"``, and
        ``"fastica"`` where ``"nonstationary"`` found only steady sources.
    n_samples : int
        The number of samples that were fitted.
    left_out : LeftOut
        The samples, channels and directions that were left out of the fit.
    highpass : float or None
        The cutoff, in hertz, of the filter that was used for the fit, whether given or automatic.
    densities : Densities or None
        Each source's density, from the adaptive method.
    log_likelihood : float or None
        The mean log-likelihood of a sample under ``densities``, in nats and in the units of X.
    """

    unmixing: Floats
    mixing: Floats
    mean: Floats
    channels: tuple[str, ...] = field(default=(), kw_only=True)
    skipped: dict[str, list[str]] = field(default_factory=dict, kw_only=True)
    converged: bool
    history: Floats
    explained_variance_ratio: Floats
    kurtosis: Floats
    method: str
    n_samples: int
    left_out: LeftOut
    at_noise: bool = False
    highpass: float | None = field(default=None, kw_only=True)
    densities: Densities | None = None
    log_likelihood: float | None = None

    kind: ClassVar[str] = "instant"
    rate: ClassVar[float | None] = None  # it holds at any sample rate
    has_levels: ClassVar[bool] = False
    by_loudness: ClassVar[bool] = False
    microphones: ClassVar[tuple[int, ...] | None] = None

    @property
    def stopped_by(self) -> str:
        """What ended the fit: ``"tol"``, ``"noise"`` or ``"max_iter"``."""
        if not self.converged:
            return "max_iter"
        return "noise" if self.at_noise else "tol"

    @property
    def n_iter(self) -> int:
        """The number of iterations; for deflation, of the row that took most."""
        return len(self.history)

    @property
    def n_components(self) -> int:
        """The number of sources."""
        return self.unmixing.shape[0]

    @property
    def n_sources(self) -> int:
        """Another name for `n_components`, which it shares with `RoomFilter`."""
        return self.n_components

    @property
    def n_channels(self) -> int:
        """The number of channels."""
        return self.unmixing.shape[1]

    def __repr__(self) -> str:
        state = "converged" if self.converged else "not converged"
        if self.at_noise:
            state += " to the sampling noise"
        filtered = f", high-passed at {self.highpass:g} Hz" if self.highpass else ""
        columns = [with_reasons(self.skipped)] if self.skipped else []
        return "\n  left out: ".join(
            [
                f"<Unmixing: {counted(self.n_components, 'component')} from "
                f"{counted(self.n_channels, 'channel')} and {counted(self.n_samples, 'sample')}"
                f"{filtered}; {self.method}, {state} after {counted(self.n_iter, 'iteration')}>",
                *columns,
                *self.left_out.describe(),
            ]
        )

    def transform(
        self,
        X: Any,
        out: Any = None,
        *,
        n_threads: int | None = None,
        max_memory: int | None = None,
    ) -> Any:
        """Return the sources of a recording.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels)
            Or anything else that `ica` takes.
        out : array-like or path, optional
            Where to put them: an array, a memory map, an HDF5 or Zarr array, or a ``.npy`` path.
        n_threads, max_memory : int, optional
            As for `ica`.

        Returns
        -------
        array of shape (n_samples, n_components)
            In single precision if X is, and otherwise in double; lazy if X is a Dask array.
        """
        recording = as_recording(X, resources(n_threads, max_memory), self)
        return apply(recording, self.unmixing, self.mean, out=out)

    def blocks(self, X: Any, dtype: DTypeLike | None = None) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)`` in order: what `transform` gives, a block at a time."""
        recording = as_recording(X, None, self)
        step = affine_step(recording, self.unmixing, self.mean)
        dtype = recording.result_dtype if dtype is None else np.dtype(dtype)
        return recording.mapped(step, self.n_sources, dtype, "F")

    def blocks_without(self, X: Any, sources: Sequence[int]) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, channels)`` in order, with these sources subtracted."""
        recording = as_recording(X, None, self)
        for start, samples in recording.blocks():
            yield start, self.remove(samples * recording.unit, sources)

    def describe_sources(self) -> dict[str, list[str]]:
        """Return the columns of a table with a row for each source."""
        return {
            "share of power": [f"{share:.1%}" for share in self.explained_variance_ratio],
            "kurtosis": [f"{kurtosis:.2f}" for kurtosis in self.kurtosis],
        }

    def inverse_transform(self, S: Any, out: Any = None) -> Any:
        """Mix sources back into channels, as ``S @ mixing.T + mean``.

        Parameters
        ----------
        S : array-like of shape (n_samples, n_components)
        out : array-like or path, optional
            As for `transform`.

        Returns
        -------
        array of shape (n_samples, n_channels)
        """
        return apply(
            every_column(S), self.mixing, np.zeros(self.n_components), offset=self.mean, out=out
        )

    def remove(self, X: Any, components: ArrayLike, out: Any = None) -> Any:
        """Subtract components from a recording; whatever the fit did not model stays in it.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels)
        components : int or sequence of int
            Which to take out, counted from zero.
        out : array-like or path, optional
            As for `transform`.

        Returns
        -------
        array of shape (n_samples, n_channels)
        """
        X = as_recording(X, None, self)
        chosen = self.marked(components)
        U, A = self.unmixing[chosen], -self.mixing[:, chosen]
        if self.n_channels <= _FEW_CHANNELS:
            return apply(X, A @ U, self.mean, add_input=True, out=out)
        if not len(U):
            U, A = self.unmixing[:1], np.zeros((self.n_channels, 1), A.dtype)
        return apply(X, U, self.mean, add_input=True, then=A, out=out)

    def marked(self, components: ArrayLike) -> Array:
        """Return whether each component is among those that `remove` was given."""
        chosen = np.zeros(self.n_components, bool)
        try:
            # At least 1-D: as an index, a lone True would mean all of them.
            chosen[np.atleast_1d(components) if np.size(components) else []] = True
        except IndexError:
            raise ValueError(
                f"components is {components!r}; give whole numbers from 0 to {len(chosen) - 1}"
            ) from None
        return chosen

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fit to a ``.npz`` file that `load` opens, whole or not at all.

        Parameters
        ----------
        path : path-like
            Used as given; a file already there is replaced.
        """
        archive.write(path, self.kind, self.to_arrays())

    def to_arrays(self) -> dict[str, Any]:
        """Return the arrays of a saved fit."""
        names = (*_MAPS, *_FIGURES, "converged", "at_noise", "method", "n_samples")
        arrays = {name: getattr(self, name) for name in names}
        if self.densities is not None:
            arrays.update(zip(_LEARNED, (*self.densities, self.log_likelihood), strict=True))
        arrays.update(self.left_out.to_arrays())
        if self.highpass:
            arrays["highpass"] = self.highpass
        if self.skipped:
            pairs = [(name, reason) for reason, names in self.skipped.items() for name in names]
            arrays["skipped"] = np.array(pairs)
        if self.channels:
            arrays["channels"] = np.array(self.channels)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Unmixing:
        """Rebuild a fit from the arrays of a saved one; ValueError if they do not agree."""
        kind = complex if arrays["unmixing"].dtype.kind == "c" else float
        matrices = {name: arrays[name].astype(kind, casting="safe") for name in _MAPS}
        matrices |= {name: arrays[name].astype(float, casting="safe") for name in _FIGURES}
        r, k = matrices["unmixing"].shape
        shapes = [(r, k), (k, r), (k,), (arrays["history"].size,), (r,), (r,)]
        if not 0 < r <= k or [A.shape for A in matrices.values()] != shapes:
            raise ValueError("the arrays' shapes do not agree")
        if not all(np.isfinite(matrices[name]).all() for name in _MAPS):
            raise ValueError("the matrices are not finite")
        skipped: dict[str, list[str]] = {}
        for name, reason in arrays.get("skipped", ()):
            skipped.setdefault(str(reason), []).append(str(name))
        densities = likelihood = None
        if any(name in arrays for name in _LEARNED):
            table, scale, total = (arrays[name].astype(float, casting="safe") for name in _LEARNED)
            densities, likelihood = Densities.checked(table, scale, r), total.item()
        return cls(
            at_noise=bool(arrays.get("at_noise", np.False_).item()),
            densities=densities,
            log_likelihood=likelihood,
            converged=bool(arrays["converged"].item()),
            method=str(arrays["method"]),
            n_samples=int(arrays["n_samples"]),
            left_out=LeftOut.from_arrays(arrays),
            skipped=skipped,
            highpass=float(arrays["highpass"]) if "highpass" in arrays else None,
            channels=tuple(map(str, arrays["channels"].reshape(k))) if "channels" in arrays else (),
            **matrices,
        )

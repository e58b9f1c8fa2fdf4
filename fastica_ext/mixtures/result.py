"""The result of `mixture`, and applying it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .._base import archive
from .._base.linalg import log_volume
from .._base.phrases import counted, listed
from .._base.resources import Resources, resources
from .._base.threads import single_blas
from .._base.types import Array, Floats
from ..left_out import LeftOut
from ..preprocessing.highpass import Highpass, highpassed
from ..recordings import Block, Recording, Selection, as_recording, kinds
from ..sums.affine import affine_step
from ..unmixing import Unmixing
from .fades import Fades, Step
from .scoring import Scorer, scores_of
from .timeline import Switching, Timeline


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mixture:
    """Several ICA models, of which one holds at a time.

    Attributes
    ----------
    models : tuple of Unmixing
        The commonest first. Its sources are in order of explained variance, and those of the
        others in the order and with the signs that match them best. Each source has unit variance
        while its model holds.
    shares : ndarray of shape (n_models,)
        The share of the fitted samples that each model has.
    log_likelihood : float
        The mean log-likelihood of a sample, in nats and in the units of X, on an eighth of the
        samples that the models had not yet seen. It counts the cost of each change of model, and
        the samples are the same for any number of models, so the higher figure is the better fit.
    block : int
        The number of samples that are judged together. A change of model is then placed to the
        sample, and a stay of under half a block is passed over.
    dwell : float
        The mean number of samples between two changes, which sets the evidence that one needs.
    centres : ndarray of shape (n_models, n_channels)
        The models' means after the fit's high-pass, if it had one. Samples are assigned to models
        after that filter too.
    """

    models: tuple[Unmixing, ...]
    shares: Floats
    log_likelihood: float
    block: int
    dwell: float
    centres: Floats
    _filter: Highpass | None

    kind: ClassVar[str] = "mixture"
    rate: ClassVar[float | None] = None
    has_levels: ClassVar[bool] = False
    by_loudness: ClassVar[bool] = False
    microphones: ClassVar[tuple[int, ...] | None] = None
    method: ClassVar[str] = "adaptive"

    @property
    def n_models(self) -> int:
        """The number of models."""
        return len(self.models)

    @property
    def n_sources(self) -> int:
        """The number of sources, which is the same in each model."""
        return self.models[0].n_sources

    @property
    def n_channels(self) -> int:
        """The number of channels."""
        return self.models[0].n_channels

    @property
    def n_samples(self) -> int:
        """The number of samples that were fitted; a stay that is passed over is not."""
        return sum(model.n_samples for model in self.models)

    @property
    def unmixing(self) -> Floats:
        """The models' unmixing matrices, of shape (n_models, n_components, n_channels)."""
        return np.array([model.unmixing for model in self.models])

    @property
    def mixing(self) -> Floats:
        """The models' mixing matrices, of shape (n_models, n_channels, n_components)."""
        return np.array([model.mixing for model in self.models])

    @property
    def mean(self) -> Floats:
        """The models' means, of shape (n_models, n_channels)."""
        return np.array([model.mean for model in self.models])

    @property
    def channels(self) -> tuple[str, ...]:
        """The names of the channels, if they have any."""
        return self.models[0].channels

    @property
    def left_out(self) -> LeftOut:
        """The samples and directions that no model was fitted to."""
        return self.models[0].left_out

    @property
    def highpass(self) -> float | None:
        """The hertz below which the fit saw nothing."""
        return self.models[0].highpass

    @property
    def converged(self) -> bool:
        """Whether the fit of every model converged."""
        return all(model.converged for model in self.models)

    def __repr__(self) -> str:
        shares = listed([f"{share:.0%}" for share in self.shares])
        return (
            f"<Mixture: {counted(self.n_models, 'model')} of "
            f"{counted(self.n_sources, 'component')}, with {shares} of "
            f"{counted(self.n_samples, 'sample')}; held-out log-likelihood "
            f"{self.log_likelihood:.3f}>"
        )

    def predict(
        self, X: Any, *, n_threads: int | None = None, max_memory: int | None = None
    ) -> Array:
        """Return the model that holds at each sample, counted from zero.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels)
            Or anything else that `ica` takes, or a Raw, in the order of time. Silence and rows
            with a gap tell nothing, and go with their neighbours.
        n_threads, max_memory : int, optional
            As for `ica`.

        Returns
        -------
        ndarray of int8, of shape (n_samples,)
        """
        timeline = self.timeline(self._opened(X, resources(n_threads, max_memory)))
        return timeline._replace(models=timeline.models.astype(np.int8)).labels()

    def timeline(self, X: Any) -> Timeline:
        """Return what `predict` does, as stretches of samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels)

        Returns
        -------
        edges, models : ndarray
            The samples ``X[edges[i]:edges[i + 1]]`` have the model ``models[i]``.
        """
        return Timeline.joined(
            timeline for _, timeline in self._sections(self._opened(X), self._switching)
        )

    def score(self, X: Any) -> float:
        """Return the mean log-likelihood of a recording's samples, as in ``log_likelihood``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels)

        Returns
        -------
        float
            In nats. Silence and rows with a gap are not counted.
        """
        total, count = 0.0, 0
        for scores, timeline in self._sections(self._opened(X), self._switching.for_likelihood()):
            total += timeline.own(scores).sum() - self._switching.cost(timeline, self.n_models)
            count += int(np.count_nonzero(scores.any(axis=0)))
        if not count:
            raise ValueError("X has no samples to score; give a recording with a signal")
        return float(total / count)

    def transform(
        self,
        X: Any,
        out: Any = None,
        *,
        n_threads: int | None = None,
        max_memory: int | None = None,
    ) -> Any:
        """Return the sources of a recording, each sample by its own model.

        Parameters
        ----------
        X, out, n_threads, max_memory
            As for `Unmixing.transform`. A Dask array is read once now, to find its models.

        Returns
        -------
        array of shape (n_samples, n_components)
            Where a change of model would make a click, the one fades into the other.
        """
        recording = self._opened(X, resources(n_threads, max_memory))
        step = self.fades(recording).step(self._unmixing_steps(recording))
        return recording.map(step, self.n_sources, recording.result_dtype, out)

    def remove(self, X: Any, components: ArrayLike, out: Any = None) -> Any:
        """Subtract components from a recording, each sample by its own model.

        Parameters
        ----------
        X, out
            As for `Unmixing.remove`.
        components : int, sequence of int, or a sequence of those for each model
            Which to take out, counted from zero: ``[0, 3]`` from all models, or ``[[0, 3], [0]]``.

        Returns
        -------
        array of shape (n_samples, n_channels)
        """
        recording = self._opened(X)
        step = self._removing_step(recording, components)
        return recording.map(step, self.n_channels, recording.result_dtype, out)

    def blocks(self, X: Any, dtype: DTypeLike | None = None) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, sources)`` in order: what `transform` gives, a block at a time."""
        recording = self._opened(X)
        step = self.fades(recording).step(self._unmixing_steps(recording))
        dtype = recording.result_dtype if dtype is None else np.dtype(dtype)
        return recording.mapped(step, self.n_sources, dtype, "F")

    def blocks_without(self, X: Any, sources: Sequence[int]) -> Iterator[tuple[int, Array]]:
        """Yield ``(first row, channels)`` in order, less what they hear of these sources."""
        recording = self._opened(X)
        step = self._removing_step(recording, sources)
        return recording.mapped(step, self.n_channels, recording.result_dtype)

    def describe_sources(self) -> dict[str, list[str]]:
        """Return the columns of a table with a row for each source."""
        each = [model.describe_sources() for model in self.models]
        return {
            heading: [" / ".join(cells) for cells in zip(*(t[heading] for t in each), strict=True)]
            for heading in each[0]
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the mixture to a ``.npz`` file that `load` opens, whole or not at all.

        Parameters
        ----------
        path : path-like
            Used as given; a file already there is replaced.
        """
        arrays = {name: getattr(self, name) for name in ("shares", "log_likelihood", "block")}
        arrays.update(dwell=self.dwell, centres=self.centres)
        if self._filter:
            arrays.update({f"filter_{name}": x for name, x in self._filter._asdict().items()})
        for i, model in enumerate(self.models):
            arrays.update({f"model_{i}_{name}": x for name, x in model.to_arrays().items()})
        archive.write(path, self.kind, arrays)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Mixture:
        """Rebuild a mixture from the arrays of a saved one; ValueError if they do not agree."""

        def part(prefix: str) -> dict[str, Array]:
            names = [name for name in arrays if name.startswith(prefix)]
            return {name.removeprefix(prefix): arrays[name] for name in names}

        shares, centres = (arrays[n].astype(float, casting="safe") for n in ("shares", "centres"))
        models = tuple(Unmixing.from_arrays(part(f"model_{i}_")) for i in range(len(shares)))
        block, dwell = int(arrays["block"]), float(arrays["dwell"])
        if len({model.unmixing.shape for model in models}) != 1:
            raise ValueError("the models' shapes do not agree")
        if centres.shape != (len(models), models[0].n_channels) or not np.isfinite(centres).all():
            raise ValueError("the centres are not those of the models")
        if any(model.densities is None for model in models) or not (block >= 1 and dwell > 1):
            raise ValueError("the models cannot be compared")
        fields = {name: value.item() for name, value in part("filter_").items()}
        return cls(
            models=models,
            shares=shares,
            log_likelihood=float(arrays["log_likelihood"]),
            block=block,
            dwell=dwell,
            _filter=Highpass(**fields) if fields else None,
            centres=centres,
        )

    def within(self, stretches: Array, length: int) -> Mixture:
        """Return it for a recording of ``length`` rows, of which the fit saw only ``stretches``."""
        left_out = self.left_out.within(stretches, length)
        return replace(self, models=tuple(replace(each, left_out=left_out) for each in self.models))

    def fades(self, recording: Recording) -> Fades:
        """Return the timeline of an opened recording, and the way through each of its changes."""
        steps = self._unmixing_steps(recording)
        return Fades.of(recording, self.timeline(recording), steps, self.n_sources)

    @property
    def _switching(self) -> Switching:
        return Switching(self.block, self.dwell)

    def _opened(self, X: Any, limits: Resources | None = None) -> Recording:
        if kinds.is_from_mne(X):
            X = kinds.kind_of([X]).format().read([X], limits or resources(), self)
        recording = as_recording(X, limits, self)
        recording = as_recording(recording)  # with no fit given, it refuses complex samples
        if recording.shape[1] != self.n_channels:
            raise ValueError(
                f"{recording.name} has shape {recording.shape}, and this mixture takes "
                f"(n_samples, {self.n_channels}); give the same columns as it was made with"
            )
        if self._filter and recording.rate not in (None, self._filter.rate):
            raise ValueError(
                f"{recording.name} is at {recording.rate:g} Hz, and the mixture judges samples "
                f"through a filter for {self._filter.rate:g} Hz; resample it, or fit again"
            )
        return recording

    def _sections(
        self, recording: Recording, switching: Switching
    ) -> Iterator[tuple[Floats, Timeline]]:
        unit, scorers = recording.unit, []
        for model, centre in zip(self.models, self.centres, strict=True):
            assert model.densities is not None
            volume = log_volume(model.mixing)
            scorers.append(Scorer(model.unmixing * unit, centre / unit, model.densities, volume))
        selection = None
        if self._filter and recording.shape[0]:
            selection = _with_signal(recording)
            recording = highpassed(recording, selection, self._filter)
        with single_blas():
            yield from switching.sections(scores_of(recording, selection, scorers))

    def _unmixing_steps(self, recording: Recording) -> list[Step]:
        return [affine_step(recording, model.unmixing, model.mean) for model in self.models]

    def _removing_step(self, recording: Recording, components: Any) -> Step:
        steps = []
        for model, own in zip(self.models, self.for_each_model(components), strict=True):
            # One source with no weights stands in for none.
            U = model.unmixing[own] if own.any() else np.zeros((1, self.n_channels))
            A = model.mixing[:, own] if own.any() else np.zeros((self.n_channels, 1))
            steps.append(affine_step(recording, U, model.mean, then=-A))
        subtrahend, unit = self.fades(recording).step(steps), recording.unit

        def one(block: Block, target: Array) -> None:
            subtrahend(block, target)
            target += block.samples if unit == 1 else block.samples * unit

        return one

    def for_each_model(self, components: Any) -> list[Array]:
        """Mark each model's share of the ``components`` that `remove` takes."""
        is_nested = np.iterable(components) and any(map(np.iterable, components))
        if is_nested and len(components) != self.n_models:
            raise ValueError(
                f"components has {len(components)} lists; give one for each of the "
                f"{self.n_models} models, or one list of numbers for all"
            )
        lists = components if is_nested else [components] * self.n_models
        return [model.marked(own) for model, own in zip(self.models, lists, strict=True)]


def _with_signal(recording: Recording) -> Selection:
    """Return the rows that have all their values; a filter would spread the others."""

    def gaps(block: Block) -> list[tuple[int, Array]]:
        return Selection.packed(block.start, np.logical_not(np.isfinite(block.samples).all(axis=1)))

    return Selection(recording.shape[0]).struck_out(recording.reduce(gaps))

"""The files of one fit, and the one recording that they make together."""

from __future__ import annotations

import itertools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import mne
import numpy as np

from ..._base.columns import standardized
from ..._base.phrases import listed
from ..._base.types import Floats, warn
from ...recordings.storage import is_path
from . import bids, computed, epochs, reading
from .channels import BRAIN, channel_types
from .excerpt import RawExcerpt

_ENTITIES = {"sub": "people", "ses": "sessions"}  # of BIDS, in which one fit's runs must agree
_MOST_MISFIT = 0.5  # runs of one session gave up to 0.2; with several people, one run gave over 0.8
# In a shorter run, sources are correlated by chance.
_SAMPLES_PER_SOURCE, _FEWEST_SECONDS = 50, 20


class Run:
    """One file, Raw or Epochs.

    Attributes
    ----------
    path : Path or None
    name : str
        The file's, without its folder, since reports get shared.
    epochs : mne.Epochs or None
    original : mne.io.Raw
        All channels as MNE reads them. Epochs are laid end to end.
    types : dict of str to str
    bads : list of str
    table : ChannelTable or None
        The BIDS table from which types and bad channels were taken.
    sidecars : list of Path
        The BIDS files that describe the recording.
    files : tuple of str
        Every file that is read.
    raw : mne.io.Raw
        After `prepare`, the recording with the types, places and rate of the fit.
    """

    raw: Any

    def __init__(self, given: Any) -> None:
        self.path = Path(given) if is_path(given) else None
        opened = reading.read(self.path) if self.path else reading.adopted(given)
        self.epochs = opened if isinstance(opened, mne.BaseEpochs) else None
        self.original = opened if self.epochs is None else epochs.end_to_end(opened)
        in_memory = "the Raw" if self.epochs is None else "the Epochs"
        self.name = self.path.name if self.path else in_memory
        self.sidecars = bids.sidecars(self.path) if self.path else []
        self.files = reading.files_of(opened, self.path)
        self.files += tuple(map(os.path.realpath, self.sidecars))

        self.bads = list(opened.info["bads"])
        self.table = bids.channel_table(self.path, opened.ch_names) if self.path else None
        self.types = channel_types(self.original, self.table.types if self.table else None)
        if self.table:
            self.bads += self.table.bads

    def prepare(self, channels: list[str]) -> None:
        """Make `raw` for a fit of these channels."""
        self.raw = reading.for_fit(self.original, self.path, self.types, channels)
        self.raw.info["bads"] = list(dict.fromkeys(self.bads))


def check_one_head(runs: Sequence[Run]) -> None:
    """Refuse a file that is given twice, and BIDS names of different people or sessions."""
    paths = [run.path for run in runs if run.path]
    real = [os.path.realpath(path) for path in paths]
    for path, where in zip(paths, real, strict=True):
        if real.count(where) > 1:
            raise ValueError(f"{path} is given twice; give each run once")
    for entity, what in _ENTITIES.items():
        values = sorted({bids.entities(path).get(entity, "") for path in paths} - {""})
        if len(values) > 1:
            raise ValueError(
                f"{entity}-{values[0]} and {entity}-{values[1]} are different {what}, and one fit "
                "holds only while the sensors stay in place; fit each by itself"
            )


def roles(runs: Sequence[Run]) -> dict[str, str]:
    """Return for each channel of any run its type, or else what keeps it out of a fit."""
    found = {}
    for name in dict.fromkeys(name for run in runs for name in run.types):
        kinds = [run.types.get(name, "not in every run") for run in runs]
        found[name] = next((kind for kind in kinds if kind not in BRAIN), kinds[0])
        if any(name in run.bads for run in runs):
            found[name] = "bad"
    return found


def joined(runs: Sequence[Run]) -> Any:
    """Return the prepared runs as one Raw, with the channels that they all have."""
    first, *others = runs
    for run in others:
        if run.raw.info["sfreq"] != first.raw.info["sfreq"]:
            raise ValueError(
                f"{first.name} is at {first.raw.info['sfreq']:g} Hz and {run.name} at "
                f"{run.raw.info['sfreq']:g} Hz; resample one, or fit each by itself"
            )
    return computed.joined([run.raw for run in runs]) if others else first.raw


def spans(runs: Sequence[Run]) -> dict[str, range]:
    """Return the samples that each run has in the `joined` recording."""
    edges = itertools.accumulate((run.raw.n_times for run in runs), initial=0)
    names = [run.name for run in runs]
    if len(set(names)) < len(names):
        names = [f"run {number}, {name}" for number, name in enumerate(names, 1)]
    return {name: range(*pair) for name, pair in zip(names, itertools.pairwise(edges), strict=True)}


def warn_if_unlike(samples: Mapping[str, range], excerpt: RawExcerpt) -> None:
    """Warn of runs that seem to have a mixing of their own."""
    if len(samples) < 2:
        return
    k = len(excerpt.sources)
    fewest = max(_SAMPLES_PER_SOURCE * k, _FEWEST_SECONDS * excerpt.raw.info["sfreq"])
    variances = excerpt.sources.var(axis=1)
    unlike = []
    for name, span in samples.items():
        sources = excerpt.sources[:, excerpt.within(span)].T
        if len(sources) >= fewest and _misfit(sources, variances) > _MOST_MISFIT:
            unlike.append(name)
    if unlike:
        warn(
            f"the fit does not suit {listed(unlike)}, as if the runs were of different people, "
            "sessions or references; give the runs of one session at a time"
        )


def _misfit(sources: Floats, variances: Floats) -> float:
    """Return how far one run's sources are from uncorrelated ones with the whole's variances.

    A fit serves two mixings by leaving sources correlated, or by giving each run sources of its
    own. A few artefacts come and go in any session, so the second term is a median.
    """
    scaled = standardized(sources)
    _, log_det = np.linalg.slogdet(scaled.T @ scaled / len(scaled))
    correlated = -log_det / len(variances)
    with np.errstate(divide="ignore", invalid="ignore"):
        levels = np.log(sources.var(axis=0) / variances)
        return float(correlated + np.median(np.abs(levels - np.median(levels))))

"""`clean`: fit the runs of an EEG or MEG session, and write each without its artefacts."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base.choices import Choice
from .._base.files import StrPath
from .._base.resources import resources
from .._base.types import IcaWarning
from ..formats import Options
from ..recordings import kinds
from ..recordings.storage import is_path
from .removing import split_at_commas
from .result import Separation
from .separating import separate_with


def clean(
    inputs: Any,
    output_dir: StrPath,
    *,
    sources: str | Sequence[str] = "artefacts",
    min_probability: float | None = None,
    n_sources: int | str | None = None,
    method: str | None = None,
    columns: Choice | None = None,
    highpass: float | None = None,
    random_state: int | np.random.Generator | None = 0,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> Separation:
    """Fit EEG or MEG, mark the artefacts among its sources, and write it without them.

    Parameters
    ----------
    inputs : path, list of paths, Raw or Epochs
        The runs of one session, in any format that MNE reads. They share one fit, so the sensors
        must have stayed in place. They are never changed.
    output_dir : path
        Gets each run under its own name and in its own format, or else as FIF; ``fit-ica.fif``;
        and ``report.html``. A Raw is written as ``cleaned_raw.fif``, and Epochs as
        ``cleaned-epo.fif``.
    sources : str or sequence of str
        The labels to take out: ``"blink"``, ``"eye movement"``, ``"heartbeat"``, ``"muscle"``,
        ``"mains"`` and ``"channel noise"``. ``"eye"`` is the first two, and ``"artefacts"`` all.
    min_probability : float, optional
        How sure ICLabel must be that a source is an artefact; 0.8 by default. Without the
        ``iclabel`` extra or the electrodes' positions, only eyes and heartbeats are marked, by
        the channels that they follow.
    n_sources, method, columns, highpass, random_state, force, n_threads, max_memory, progress
        As for `separate`.

    Returns
    -------
    Separation
        With ``removed``, ``marks``, ``labels`` and ``probabilities``.

    Raises
    ------
    ValueError
        If the input is no EEG or MEG, the runs do not go together, or an output would replace an
        input.
    OSError
        If a file cannot be read or written, or exists and ``force`` is false. Nothing new is left
        in ``output_dir``.
    """
    from ..formats.eeg import EegCleaning

    for one in kinds.as_list(inputs):
        if not (is_path(one) or kinds.is_from_mne(one)):
            raise ValueError(
                f"clean is for EEG and MEG, not for {type(one).__name__}; give files, Raw or Epochs"
            )
    options = Options(
        resources=resources(n_threads, max_memory),
        output=Path(output_dir),
        force=force,
        progress=progress,
        columns=columns,
        n_sources=n_sources,
        method=method,
        highpass=highpass,
        random_state=random_state,
        unwanted=split_at_commas(sources),
        min_probability=min_probability,
    )
    with warnings.catch_warnings():
        # Background EEG is Gaussian, and it stays in the recording whatever its components are.
        warnings.filterwarnings("ignore", ".* look like Gaussian noise", IcaWarning)
        result, _ = separate_with(inputs, options, format=EegCleaning)
    return result

"""`remove`: a recording again, without some of its sources."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._base.choices import Choice
from .._base.files import StrPath, atomic, staged, together
from .._base.resources import resources
from .._base.types import warn
from ..formats import Format, Options
from ..recordings import kinds
from .opening import format_for, given_fit, open_input, protect_named


def remove(
    fit: Any,
    inputs: Any,
    sources: int | str | Sequence[int | str],
    output: StrPath | None = None,
    *,
    columns: Choice | None = None,
    variable: str | None = None,
    mask: Any = None,
    sync: bool = True,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> Any:
    """Take sources out of a recording. Whatever the fit did not model stays in it.

    Parameters
    ----------
    fit : Separation, a fit, or the path of a saved one
    inputs
        Anything that `separate` takes, from the sensors that the fit was made on. It is never
        changed.
    sources : int, str, or a sequence of them
        Which to take out, counted from zero as in `Unmixing.remove`. So the one that is written as
        ``source_1`` is 0. For EEG and MEG, also labels such as ``"blink"``, as `clean` lists them.
    output : path, optional
        The file to write, whose ending gives its format. It is as like the input as can be.
        For several scans or pictures, the folder in which each is written under its own name.
    columns, variable, mask, sync, force, n_threads, max_memory, progress
        As for `separate`.

    Returns
    -------
    Path, ndarray, DataFrame or mne.io.Raw
        ``output``, if it is given. Otherwise a DataFrame gives a DataFrame, EEG and MEG give a Raw
        or Epochs, a scan gives an image, several scans or pictures give a list, and all else gives
        the channels as an array of shape (n_samples, n_channels).

    Raises
    ------
    ValueError
        If the fit is not for this input, or the output would replace an input.
    OSError
        If a file cannot be read or written, or exists and ``force`` is false.
    """
    with together():
        options = Options(
            resources=resources(n_threads, max_memory),
            output=None if output is None else Path(output),
            force=force,
            progress=progress,
            columns=columns,
            variable=variable,
            mask=mask,
            sync=sync,
            fit=given_fit(fit),
        )
        result, _ = remove_with(inputs, sources, options, first=0)
    return result


def remove_with(inputs: Any, sources: Any, options: Options, first: int) -> tuple[Any, list[int]]:
    """Do what `remove` does, with sources counted from ``first``; also return their indices."""
    format = format_for(inputs, options)
    with together() as run:
        protect_named(inputs)
        protect_named(options.mask)
        into_folder = format.removes_into_folder(kinds.as_list(inputs))
        if into_folder and kinds.ends_in(options.output, kinds.NIFTI + kinds.PICTURES):
            raise ValueError(f"each input gives a file; name a folder, and not {options.output}")
        if options.output is not None and not into_folder:
            run.reserve(options.output, options.force)
        opened = open_input(format, inputs, options)
        chosen = _chosen(opened, sources, first)
        if options.output is None:
            return opened.without(options.fit, chosen), chosen
        # In a folder, only the files that are written again make way.
        output = options.output
        place = staged(output, lambda _: False, options.force) if into_folder else atomic(output)
        with place as partial:
            opened.write_without(opened.for_writing(options.fit), chosen, partial)
    return options.output, chosen


def _chosen(opened: Format, sources: Any, first: int) -> list[int]:
    """Return the indices of the sources that are given by number or by label."""
    fit = opened.options.fit
    n_sources = opened.check_fit(fit)
    given = split_at_commas(sources)
    indices = _indices([item for item in given if not isinstance(item, str)], n_sources, first)
    labels = [item for item in given if isinstance(item, str)]
    indices = opened.choose(fit, indices, labels)
    if labels and not indices:
        warn(f"no source is marked as {' or '.join(labels)}, so nothing is removed")
    return indices


def split_at_commas(sources: Any) -> list[Any]:
    """Return one source, several, or a text such as "blink,heartbeat", as a list."""
    if isinstance(sources, str):
        return sources.split(",")
    return list(sources) if np.iterable(sources) else [sources]


def _indices(sources: Any, count: int, first: int) -> list[int]:
    """Return the indices from zero of sources that are numbered from ``first``."""
    indices = set()
    for number in sources:
        is_whole = isinstance(number, numbers.Integral) and not isinstance(number, bool)
        if not (is_whole and first <= number < first + count):
            raise ValueError(
                f"there is no source {number}; the fit's are numbered {first} to "
                f"{first + count - 1}"
            )
        indices.add(int(number) - first)
    return sorted(indices)

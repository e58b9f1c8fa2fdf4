"""`separate`: open any kind of input, fit it, and write its sources."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from .._base.choices import Choice
from .._base.files import StrPath, location, staged, together
from .._base.phrases import listed
from .._base.resources import resources
from ..formats import Format, Options, timeline
from .model_choice import MODELS, Fitted, check_choices, fit_model
from .opening import format_for, given_fit, open_input, protect_named
from .result import Separation
from .summary import summarize


def separate(
    inputs: Any,
    output_dir: StrPath | None = None,
    *,
    rate: float | None = None,
    n_sources: int | str | None = None,
    model: Any = "auto",
    n_models: int | None = None,
    block: int | None = None,
    method: str | None = None,
    lags: int | Sequence[int] | None = None,
    columns: Choice | None = None,
    variable: str | None = None,
    mask: Any = None,
    highpass: float | None = None,
    clean: bool = True,
    random_state: int | np.random.Generator | None = 0,
    sync: bool = True,
    keep_names: bool = False,
    suppress: float | None = None,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> Separation:
    """Separate the sources in a recording: sound, an array, a table, EEG, MEG, scans or pictures.

    Parameters
    ----------
    inputs : path, list of paths, DataFrame, Raw, or array_like of shape (n_samples, n_channels)
        Audio files, whose channels are taken side by side; one table (``.csv``, ``.tsv``,
        ``.txt``, ``.dat``) or DataFrame; the runs of one EEG or MEG session, as files or
        MNE's Raw or Epochs; NIfTI scans on one grid, as files or nibabel's images; a workbook,
        or a Parquet, ``.mat`` or ``.npz`` file; pictures of one size; or anything
        else that `ica` takes. It is never changed.
    output_dir : path, optional
        The folder to write in. Sound gives ``source_1.wav``, ``source_2.wav``, …, at the input's
        rate and bit depth (16 at the least) and levelled so that nothing clips. A ``.npy`` file,
        or an array with no ``rate``, gives one ``sources.npy``, which is not levelled. A table
        gives ``sources.csv`` and ``mixing.csv``, and EEG ``fit-ica.fif``, ``sources_raw.fif`` and
        ``report.html``. Scans give ``maps.nii.gz``, time courses and a report, a MATLAB file
        ``sources.mat``, and pictures ``source_1.png``, ….
    rate : float, optional
        Samples a second, for input that does not say. Without one the model is instantaneous. An
        array with a rate and no ``highpass`` is taken for sound.
    n_sources : int or "auto", optional
        By default, as many as there are independent channels, or in a room as many as are counted.
        ``"auto"`` is as many as stand above the noise or, in a room, the default. For scans the
        default is ``"auto"``.
    model : {"auto", "instant", "room"}, or a fit or its path
        ``"instant"``: each channel is a weighted sum of the sources. ``"room"``: sound arrives
        with delays and echoes. ``"auto"`` decides from the data. An earlier fit is applied as it
        is.
    n_models, block : int, optional
        Fit this many mixings that take turns, as `mixture` does. ``models_over_time.csv`` then says
        which holds when. For EEG and MEG, the fit is written as ``mixture.npz``, and each model
        also as MNE's ``model_N-ica.fif``.
    method : str, optional
        One of `ica`'s. For sound, it implies the instant model.
    lags : int or sequence of int, optional
        For ``method="sobi"``, as in `ica`.
    columns : str or list, optional
        The channels of a table or of EEG, as names, numbers from 1 and ranges: ``"Fp1,4-9"`` or
        ``["Fp1", 4]``. By default, those that hold signals.
    variable : str, optional
        The matrix of a ``.mat`` or ``.npz`` file, or the sheet of a workbook, if it has several.
    mask : path, image or array, optional
        The voxels of scans to work on. By default, those that are bright and change in every run.
    highpass : float, optional
        Fit on a copy without what is slower than this many hertz, and apply the fit to the data as
        they are. An array, or a table with no column of times, needs ``rate`` too. By default it
        is 1 for EEG and MEG; other signals in time are filtered if drift bends the fit. 0 is no
        filter. For sound, it implies the instant model.
    clean, random_state
        As for `ica`. The room model chooses its own samples, and draws no random numbers.
    sync : bool
        Whether to put audio files from separate recorders on the first one's clock and rate.
        Files that share a clock are never moved. Outputs last until the last file ends.
    keep_names : bool
        For audio files of people with a microphone each: name every track after its input, in
        place of ``source_N.wav``.
    suppress : float, optional
        For sound: also turn each source down, by up to this many decibels, at the times and
        frequencies where it holds mostly bleed. It suits speech, and harms drums.
    force : bool
        Whether to replace the sources in ``output_dir``. No earlier ``source_N.wav`` is left; WAV
        files of other names stay, and the summary lists them.
    n_threads, max_memory : int, optional
        As in `ica`.
    progress : bool
        Whether to show progress bars on long work.

    Returns
    -------
    Separation

    Raises
    ------
    ValueError
        If the input cannot be separated, an option does not apply to it, or an output would
        replace it.
    OSError
        If a file cannot be read or written, or exists and ``force`` is false. Nothing new is left
        in ``output_dir``.
    """
    is_name = isinstance(model, str) and (model in MODELS or not os.path.isfile(model))
    options = Options(
        resources=resources(n_threads, max_memory),
        output=None if output_dir is None else Path(output_dir),
        force=force,
        progress=progress,
        rate=rate,
        columns=columns,
        variable=variable,
        mask=mask,
        sync=sync,
        keep_names=keep_names,
        suppress=suppress,
        fit=None if is_name else given_fit(model),
        model=model if is_name else "auto",
        n_sources=n_sources,
        n_models=n_models,
        block=block,
        method=method,
        lags=lags,
        highpass=highpass,
        clean=clean,
        random_state=random_state,
    )
    result, _ = separate_with(inputs, options, fit_file=None if is_name else model)
    return result


def separate_with(
    inputs: Any, options: Options, fit_file: Any = None, format: type[Format] | None = None
) -> tuple[Separation, Format]:
    """Do what `separate` does, in the inputs' own format or this one; also return them opened.

    No output may replace the inputs, or the ``fit_file`` from which an earlier fit was read.
    """
    format = format or format_for(inputs, options)
    check_choices(options, format.defaults.method)
    with together():  # what is written within waits in a hidden folder until all is complete
        protect_named(inputs)
        protect_named(fit_file)
        protect_named(options.mask)
        with _output_folder(format, options) as folder:
            opened = open_input(format, inputs, options)
            if options.fit is None:
                fitted = fit_model(opened)
                n_sources = fitted.fit.n_sources
            else:
                fitted = Fitted(options.fit, "from the saved fit")
                n_sources = _checked_earlier_fit(opened)
            findings = opened.write_sources(fitted.fit, fitted.prepared, folder)
            if options.is_mixture:
                findings = timeline.added_to(findings, fitted.fit, opened, folder)
            summary = summarize(opened, fitted, findings, n_sources)
            if findings.write_report:
                findings.write_report(summary)

    paths = tuple(options.output / name for name in findings.files) if options.output else ()
    if paths:
        summary.append([f"Wrote {listed([str(path) for path in paths])}"])
    attributes: dict[str, Any] = {
        "fit": fitted.fit,
        "model": getattr(fitted.fit, "kind", "instant"),
        "rate": opened.rate,
        "paths": paths,
        "left_out": fitted.fit.left_out if options.fit is None else None,
        "channels": opened.recording.channels,
        "skipped": {reason: list(names) for reason, names in opened.recording.skipped.items()},
        "gains": np.ones(n_sources),
        "microphones": getattr(fitted.fit, "microphones", None),
        **findings.attributes,
    }
    sources = findings.sources([location(path) for path in paths])
    return Separation(_sources=sources, _summary=summary, **attributes), opened


def _output_folder(format: type[Format], options: Options) -> AbstractContextManager[Path | None]:
    """Return where to write. An output that may not be replaced is refused now, before the work."""
    if options.output is None:
        return nullcontext()

    def is_an_output(name: str) -> bool:
        return name == timeline.FILE or bool(format.outputs.fullmatch(name))

    return staged(options.output, is_an_output, options.force)


def _checked_earlier_fit(opened: Format) -> int:
    """Refuse an earlier fit that does not suit the input, and return its number of sources."""
    n_sources, asked = opened.check_fit(opened.options.fit), opened.options.n_sources
    if asked not in (None, n_sources):
        raise ValueError(f"n_sources is {asked}, but the fit has {n_sources}; leave it out")
    return n_sources

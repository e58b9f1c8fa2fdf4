"""What each subcommand does. The docstrings are their lines in ``--help``."""

from __future__ import annotations

import sys
from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from .._base.config import show_config
from .._base.files import together
from .._base.resources import resources
from .summary import printable, summary

if TYPE_CHECKING:
    from ..formats import Options


def separate(arguments: Namespace) -> None:
    """Separate a recording, and write its sources."""
    options = replace(
        _options(arguments),
        rate=arguments.rate,
        keep_names=arguments.keep_names,
        suppress=arguments.suppress,
        model=arguments.model,
        n_sources=arguments.n_sources,
        n_models=arguments.n_models,
        block=arguments.block,
        method=arguments.method,
        lags=arguments.lags,
        highpass=arguments.highpass,
        clean=arguments.clean,
        random_state=arguments.random_state,
    )
    with together():
        report = _separate(arguments.inputs, options, arguments.plot, arguments.save)
    print(report)


def apply(arguments: Namespace) -> None:
    """Separate another recording with a saved fit."""
    from ..separation.opening import given_fit

    with together():
        options = replace(
            _options(arguments),
            rate=arguments.rate,
            keep_names=arguments.keep_names,
            suppress=arguments.suppress,
            fit=given_fit(arguments.fit),
        )
        report = _separate(arguments.inputs, options, arguments.plot, save=None)
    print(report)


def remove(arguments: Namespace) -> None:
    """Write a recording without some of its sources."""
    from ..separation.opening import given_fit
    from ..separation.removing import remove_with

    with together():
        options = replace(_options(arguments), fit=given_fit(arguments.fit))
        _, indices = remove_with(arguments.inputs, arguments.sources, options, first=1)
    noun = "source" if len(indices) == 1 else "sources"
    numbers = ", ".join(str(index + 1) for index in indices)
    what = f"without {noun} {numbers}" if indices else "as it was"
    print(f"Wrote {printable(arguments.output)} {what}")


def clean(arguments: Namespace) -> None:
    """Write the runs of an EEG or MEG session without their artefacts."""
    from ..separation import cleaning

    result = cleaning.clean(
        arguments.inputs,
        arguments.output,
        sources=arguments.sources or "artefacts",
        min_probability=arguments.min_probability,
        n_sources=arguments.n_sources,
        method=arguments.method,
        columns=arguments.columns,
        highpass=arguments.highpass,
        random_state=arguments.random_state,
        force=arguments.force,
        n_threads=arguments.n_threads,
        max_memory=arguments.max_memory,
        progress=sys.stderr.isatty(),
    )
    print(summary(result.describe(), []))


def demo(arguments: Namespace) -> None:
    """Make some sounds, mix them, and separate them again."""
    from .demo import run

    run(arguments.output, arguments.force)


def info(arguments: Namespace) -> None:
    """Show the version, instruction set, threads and BLAS in use."""
    show_config()


def _options(arguments: Namespace) -> Options:
    """Return the options that `separate`, `apply` and `remove` share."""
    from ..formats import Options

    return Options(
        resources=resources(arguments.n_threads, arguments.max_memory),
        output=arguments.output,
        force=arguments.force,
        progress=sys.stderr.isatty(),
        columns=arguments.columns,
        variable=arguments.variable,
        mask=arguments.mask,
        sync=arguments.sync,
    )


def _separate(inputs: list[str], options: Options, plot: Path | None, save: Path | None) -> str:
    """Write the sources, with the picture and the fit if they are wanted; return the summary."""
    from ..separation.opening import format_for, protect_named
    from ..separation.separating import separate_with

    # Whatever can be known to fail does so before the work.
    if plot and format_for(inputs, options).has_report:
        raise ValueError("--plot does not apply to this input, whose report has the pictures")
    endings = format_for(inputs, options).fit_endings if save else ()
    if endings and not str(save).endswith(endings):
        raise ValueError(
            f"the fit of this input cannot be {save}; end it in {' or '.join(endings)}"
        )
    extras = [path for path in (save, plot) if path]
    with together() as run:
        protect_named(inputs)
        for path in extras:
            run.reserve(path, options.force)
        if plot:
            from . import picture

            picture.check_format(plot)

        result, opened = separate_with(inputs, options)
        if save:
            result.save(save)
        if plot:
            picture.draw(plot, opened, result)
    # The result goes before the outputs land: it may map one, which Windows would not rename.
    return summary(result.describe(), extras)

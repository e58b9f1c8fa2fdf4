"""What each subcommand does. The docstrings are their lines in ``--help``."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import fastica_ext as fx

from .._base.files import together
from ..recordings.storage import is_among
from .summary import summary


def separate(arguments: Namespace) -> None:
    """Separate a recording, and write its sources."""
    options = {"model": arguments.model, "n_sources": arguments.n_sources}
    _separate(arguments, arguments.inputs, arguments.save, options)


def apply(arguments: Namespace) -> None:
    """Separate another recording with a saved fit."""
    options = {"model": fx.load(arguments.fit)}
    _separate(arguments, [*arguments.inputs, str(arguments.fit)], None, options)


def demo(arguments: Namespace) -> None:
    """Make some sounds, mix them, and separate them again."""
    from .demo import run

    run(arguments.output, arguments.force)


def info(arguments: Namespace) -> None:
    """Show the version, instruction set, threads and BLAS in use."""
    fx.show_config()


def _separate(
    arguments: Namespace, read: Sequence[str], save: Path | None, options: dict[str, Any]
) -> None:
    extras = [path for path in (save, arguments.plot) if path is not None]
    with together() as outputs:
        # Whatever can be known to fail does so before the work.
        for path in extras:
            outputs.reserve(path, arguments.force, lambda path: is_among(path, read))
        if arguments.plot:
            from . import picture

            picture.check_format(arguments.plot)
        result = fx.separate(
            arguments.inputs,
            arguments.output,
            rate=arguments.rate,
            force=arguments.force,
            n_threads=arguments.threads,
            max_memory=arguments.max_memory,
            progress=sys.stderr.isatty(),
            **options,
        )
        if save:
            result.fit.save(save)
        if arguments.plot:
            picture.draw(arguments.plot, arguments.inputs, result)
        report = summary(result, options["model"], extras)
        del result  # it may map a file that has yet to land, which Windows would not rename
    print(report)

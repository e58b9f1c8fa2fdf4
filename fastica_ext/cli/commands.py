"""What each subcommand does. The docstrings are their lines in ``--help``."""

from __future__ import annotations

import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import fastica_ext as fx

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
    from .._base.termination import orderly_termination
    from ..audio.folder import blamed, check_replaceable, created

    # Whatever can be known to fail does so before the work.
    extras = [path for path in (save, arguments.plot) if path is not None]
    _check_distinct(extras, arguments.output)
    check_replaceable(extras, arguments.force, lambda path: is_among(path, read))
    if arguments.plot:
        from . import picture

        picture.check_format(arguments.plot)
    with orderly_termination(), ExitStack() as folders:
        for path in extras:
            folders.enter_context(created(path.parent))
            with blamed(path):
                tempfile.TemporaryFile(dir=path.parent).close()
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
            with blamed(save):
                result.fit.save(save)
        if arguments.plot:
            picture.draw(arguments.plot, arguments.inputs, result)
    print(summary(result, options["model"], extras))


def _check_distinct(extras: Sequence[Path], folder: Path) -> None:
    """Refuse outputs that would land on each other."""
    from ..audio.folder import is_source_name

    folder = Path(os.path.realpath(folder))
    taken = [folder, *folder.parents]
    for path in extras:
        real = Path(os.path.realpath(path))
        if real in taken or (real.parent == folder and is_source_name(real.name.lower())):
            raise ValueError(f"{path} is also the name of another output; choose a different one")
        taken.append(real)

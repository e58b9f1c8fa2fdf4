"""What each subcommand does. The docstrings are their lines in ``--help``."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import fastica_ext as fx

from .. import _separate as door
from .._base.files import together
from ..recordings.storage import is_among
from .summary import printable, summary


def separate(arguments: Namespace) -> None:
    """Separate a recording, and write its sources."""
    _separate(arguments, _options(arguments))


def apply(arguments: Namespace) -> None:
    """Separate another recording with a saved fit."""
    fit = door.kind_of(arguments.inputs).module.load(arguments.fit)
    _separate(arguments, _options(arguments) | {"model": fit})


def remove(arguments: Namespace) -> None:
    """Write a recording without some of its sources."""
    sources, output = arguments.sources, arguments.output
    with together() as outputs:
        _reserve(outputs, output, arguments)
        door.remove(arguments.fit, arguments.inputs, sources, output, **_options(arguments))
    numbers = ", ".join(map(str, sorted(set(sources))))
    print(f"Wrote {printable(output)} without source{'s' * (',' in numbers)} {numbers}")


def demo(arguments: Namespace) -> None:
    """Make some sounds, mix them, and separate them again."""
    from .demo import run

    run(arguments.output, arguments.force)


def info(arguments: Namespace) -> None:
    """Show the version, instruction set, threads and BLAS in use."""
    fx.show_config()


def _options(arguments: Namespace) -> dict[str, Any]:
    options = {name: value for name, value in vars(arguments).items() if name in door.OPTIONS}
    return options | {"progress": sys.stderr.isatty()}


def _reserve(outputs: Any, path: Path, arguments: Namespace) -> None:
    read = [*arguments.inputs, *([arguments.fit] if "fit" in arguments else [])]
    outputs.reserve(path, arguments.force, lambda path: is_among(path, read))


def _separate(arguments: Namespace, options: dict[str, Any]) -> None:
    kind = door.kind_of(arguments.inputs)
    extras = {name: path for name in ("save", "plot") if (path := vars(arguments).get(name))}
    with together() as outputs:
        # Whatever can be known to fail does so before the work.
        for name, path in extras.items():
            if name not in getattr(kind.module, "EXTRAS", extras):
                kind.refuse(f"--{name}")
            _reserve(outputs, path, arguments)
        if arguments.plot:
            from . import picture

            picture.check_format(arguments.plot)
        result: door.Result = fx.separate(arguments.inputs, arguments.output, **options)
        if "save" in extras:
            result.save(arguments.save)
        if arguments.plot:
            picture.draw(arguments.plot, arguments.inputs, result)
        report = summary(result.describe(), list(extras.values()))
        del result  # it may map a file that has yet to land, which Windows would not rename
    print(report)

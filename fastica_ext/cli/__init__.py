"""The ``fastica-ext`` command: its arguments, and errors as one line."""

from __future__ import annotations

import argparse
import functools
import re
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from .._base.types import IcaWarning
from . import commands
from .summary import printable
from .termination import orderly_termination

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or the process's, and return its exit status."""
    arguments = _parser().parse_args(argv)
    with warnings.catch_warnings(), orderly_termination():
        warnings.simplefilter("always", IcaWarning)
        say_once = functools.cache(_say)  # --plot opens the inputs again
        warnings.showwarning = lambda message, *_, **__: say_once("warning", str(message))
        try:
            arguments.run(arguments)
        except KeyboardInterrupt:
            _say("error", "interrupted")
            return 130
        except OSError as error:
            _say("error", f"{error.filename}: {error.strerror}" if error.filename else error)
            return 1
        except (ValueError, ImportError, MemoryError) as error:
            _say("error", str(error) or "out of memory")
            return 1
    return 0


def _say(kind: str, message: object) -> None:
    print(f"fastica-ext: {kind}: {printable(message)}", file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say("error", f"{message} (see {self.prog} --help)")
        self.exit(2)


def _size(text: str) -> int:
    """Return the bytes in a size such as 512M or 1.5GiB."""
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG])(?:I?B)?", text.upper())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 2G")
    return int(float(found[1]) * 1024 ** (1 + "KMG".index(found[2])))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastica-ext", description="Separate mixed recordings into sources.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Any) -> Any:
        sub = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        return sub.add_argument

    separate, apply, demo = map(command, (commands.separate, commands.apply, commands.demo))
    command(commands.info)

    apply("fit", metavar="FIT", type=Path, help="a file written by `separate --save`")
    for add in separate, apply:
        add("inputs", nargs="+", metavar="FILE", help="audio files, or one .npy file")
    for add, default in (separate, "sources"), (apply, "sources"), (demo, "demo"):
        where = "the folder to write in (default: %(default)s)"
        add("-o", "--output", metavar="DIR", type=Path, default=default, help=where)
        add("-f", "--force", action="store_true", help="replace what an earlier run wrote")
    separate(
        "--model",
        choices=["auto", "instant", "room"],
        default="auto",
        help="whether sound arrives at once, or with delays and echoes (default: auto)",
    )
    separate("-n", "--n-sources", metavar="N", type=int, help="default: one for each channel")
    separate("--save", metavar="FIT", type=Path, help="keep the fit in this .npz file, for `apply`")
    for add in separate, apply:
        add("--plot", metavar="FILE", type=Path, help="draw mixtures and sources (.png, .pdf, ...)")
        add("--rate", metavar="HZ", type=int, help="the sample rate of a .npy file")
        add("--max-memory", metavar="SIZE", type=_size, help="working memory (default: 256M)")
        add("--threads", metavar="N", type=int, help="default: the cores that are available")
    return parser

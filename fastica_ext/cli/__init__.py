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
from .wording import in_command_terms

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with these arguments, or the process's, and return its exit status."""
    arguments = _parser().parse_args(argv)
    typed = [arguments.run.__name__, *(sys.argv[1:] if argv is None else argv)]

    def reworded(message: object) -> str:
        return in_command_terms(str(message), arguments.actions, typed)

    with warnings.catch_warnings(), orderly_termination():
        warnings.simplefilter("always", IcaWarning)
        say_once = functools.cache(_say)  # --plot opens the inputs again
        warnings.showwarning = lambda message, *_, **__: say_once("warning", reworded(message))
        try:
            arguments.run(arguments)
        except KeyboardInterrupt:
            _say("error", "interrupted")
            return 130
        except OSError as error:
            cause = reworded(error.strerror if error.filename else error)
            _say("error", f"{error.filename}: {cause}" if error.filename else cause)
            return 1
        except (ValueError, ImportError, MemoryError) as error:
            _say("error", reworded(error) or "out of memory")
            return 1
    return 0


def _say(kind: str, message: object) -> None:
    print(f"fastica-ext: {kind}: {printable(message)}", file=sys.stderr)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _say("error", f"{message} (see {self.prog} --help)")
        self.exit(2)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version  # slow to import, so not for every command

        print(parser.prog, version("fastica_ext"))
        parser.exit()


def _size(text: str) -> int:
    """Return the bytes in a size such as 512M or 1.5GiB."""
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG])(?:I?B)?", text.upper())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 2G")
    return int(float(found[1]) * 1024 ** (1 + "KMG".index(found[2])))


def _count(text: str) -> int | str:
    try:
        return text if text == "auto" else int(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, or auto") from None


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0")
    return int(text)


def _rate(text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 250") from None


def _numbers(text: str) -> list[int]:
    """Return the numbers in a list such as 1,4-6."""
    numbers: list[int] = []
    for item in text.split(","):
        found = re.fullmatch(r" *(\d{1,5})(?:-(\d{1,5}))? *", item)
        if not found or not (span := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise argparse.ArgumentTypeError(f"{text!r} is not a list such as 1,4 or 2-5")
        numbers += span
    return numbers


def _sources(text: str) -> list[int | str]:
    """Return the numbers and the labels in a list such as 1,4-6,blink."""
    sources: list[int | str] = []
    for item in text.split(","):
        sources += [item.strip()] if item.strip()[:1].isalpha() else _numbers(item)
    return sources


def _parser() -> argparse.ArgumentParser:
    """Return the parser. An option's ``dest`` is the name of its argument in Python."""
    parser = _Parser(prog="fastica-ext", description="Separate mixed recordings into sources.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    actions: dict[str, list[argparse.Action]] = {}
    parser.set_defaults(actions=actions)

    def command(run: Any) -> Any:
        sub = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        own = actions[run.__name__] = []
        return lambda *names, **how: own.append(sub.add_argument(*names, **how))

    separate, apply, remove, clean, demo = map(
        command, (commands.separate, commands.apply, commands.remove, commands.clean, commands.demo)
    )
    command(commands.info)

    for add in apply, remove:
        add(
            "fit",
            metavar="FIT",
            type=Path,
            help="from `separate --save`, or its fit-ica.fif or maps.nii.gz",
        )
    for add in separate, apply, remove:
        kinds = "audio files, runs of EEG, MEG or fMRI, pictures, or one table, .mat or .npy file"
        add("inputs", nargs="+", metavar="FILE", help=kinds)
    clean("inputs", nargs="+", metavar="FILE", help="the runs of one session, which share a fit")
    folders = (separate, "sources"), (apply, "sources"), (clean, "cleaned"), (demo, "demo")
    for add, default in folders:
        where = "the folder to write in (default: %(default)s)"
        add("-o", "--output", metavar="DIR", type=Path, default=default, help=where)
    written = "the file to write; for several scans or pictures, the folder"
    remove("-o", "--output", metavar="OUT", type=Path, required=True, help=written)
    remove(
        "--sources",
        metavar="1,4",
        type=_sources,
        action="extend",
        required=True,
        help="the sources to take out, numbered from 1 as in the outputs; 2-5 is a range; "
        "for EEG and MEG also labels, such as blink,heartbeat",
    )
    clean(
        "--sources",
        metavar="LABELS",
        type=lambda text: text.split(","),
        action="extend",
        help="what to take out: blink, eye-movement, heartbeat, muscle, mains, channel-noise, "
        "eye for the first two, or artefacts for all (the default)",
    )
    sure = "how sure ICLabel must be of an artefact (default: 0.8)"
    clean("--min-probability", metavar="P", type=float, help=sure)
    for add in separate, apply, remove, clean, demo:
        add("-f", "--force", action="store_true", help="replace what an earlier run wrote")
    separate(
        "--model",
        choices=["auto", "instant", "room"],
        default="auto",
        help="whether sound arrives at once, or with delays and echoes (default: auto)",
    )
    turns = "fit N mixings that take turns, and say which holds when"
    separate("--models", dest="n_models", metavar="N", type=int, help=turns)
    judged = "for --models: the samples that are judged together (default: from the data)"
    separate("--block", metavar="N", type=int, help=judged)
    for add in separate, clean:
        add("--method", metavar="NAME", help="fastica, infomax, adaptive, sobi, ...")
        add(
            "--highpass",
            metavar="HZ",
            type=float,
            help="fit on what is faster than this (EEG: 1); input with no times needs --rate too",
        )
        add(
            "-n",
            "--n-sources",
            metavar="N",
            type=_count,
            help="the number of sources, or auto for those above the noise "
            "(default: one for each channel; in a room or a scan they are counted)",
        )
        start = "the seed of the random start (default: 0)"
        add("--seed", dest="random_state", metavar="N", type=_seed, default=0, help=start)
    separate("--lags", metavar="N", type=int, help="for --method sobi: use lags of 1 to N samples")
    every_sample = "fit on silence and glitches too"
    separate("--no-clean", dest="clean", action="store_false", help=every_sample)
    separate("--save", metavar="FIT", type=Path, help="keep the fit, for `apply` and `remove`")
    for add in separate, apply:
        named = "name each person's track after the file of their microphone"
        add("--keep-names", action="store_true", help=named)
        further = "turn down, by up to this much, the bleed that is left in speech (try 12)"
        add("--suppress", metavar="DB", type=float, help=further)
        add("--plot", metavar="FILE", type=Path, help="draw mixtures and sources (.png, .pdf, ...)")
        add("--rate", metavar="HZ", type=_rate, help="the sample rate of a table or a .npy file")
    for add in separate, apply, remove:
        one_clock = "take the files to share one clock, and look for no offset or drift"
        add("--no-sync", dest="sync", action="store_false", help=one_clock)
        which = "the matrix of a .mat or .npz file, or the sheet of a workbook"
        add("--variable", "--sheet", metavar="NAME", help=which)
        add("--mask", metavar="FILE", help="the voxels of scans to use (default: found in them)")
    for add in separate, apply, remove, clean:
        add("--columns", metavar="LIST", help="the channels of a table or EEG, as in Fp1,4-9")
        add("--max-memory", metavar="SIZE", type=_size, help="working memory (default: 256M)")
        cores = "the number of threads (default: one for each available core)"
        add("--threads", dest="n_threads", metavar="N", type=int, help=cores)
    return parser

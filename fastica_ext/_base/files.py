"""The outputs of a run appear whole and together, or not at all.

`atomic` writes a file and `staged` a set of files in a folder. Whatever they write within
`together`, or within one another, waits until the outermost of these blocks has ended well.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from .stage import Stage

StrPath = str | os.PathLike[str]
IsInput = Callable[[Path], bool]


@contextmanager
def together() -> Iterator[_Run]:
    """Hold back all that this thread writes within, and let it land on leaving."""
    if (run := _current.get()) is not None:
        yield run
        return
    with ExitStack() as cleanup:
        cleanup.callback(_current.reset, _current.set(run := _Run(cleanup)))
        yield run
        run.land()


@contextmanager
def atomic(path: StrPath, force: bool = True) -> Iterator[Path]:
    """Yield where to write the file ``path``; any other file put beside that lands with it."""
    with together() as run:
        output = run.find(path) or run.add_file(path, force)
        with output.blamed():
            yield output.stage.new / Path(os.path.realpath(path)).name


@contextmanager
def staged(folder: StrPath, owns: Callable[[str], object], force: bool) -> Iterator[Path]:
    """Yield an empty folder whose files replace all in ``folder`` with a name that it ``owns``."""
    with together() as run:
        run.make(Path(folder))
        output = run.add(Path(folder), None, owns, force)
        with output.blamed():
            yield output.stage.new


def location(path: Path) -> Path:
    """Return where a file that was written can be read now, whether or not it has landed."""
    run = _current.get()
    for output in run.outputs if run else ():
        waiting = output.stage.new / path.name
        if output.stage.folder == Path(os.path.realpath(path.parent)) and waiting.exists():
            return waiting
    return path


def check_replaceable(paths: Sequence[Path], force: bool) -> None:
    """Refuse to replace an input, what is no file or, without ``force``, anything."""
    existing = list(filter(os.path.lexists, paths))
    run = _current.get()
    for path in existing:
        if run and run.reads(path):
            raise ValueError(f"{path} is an input, and would be replaced; write somewhere else")
        if path.exists() and not path.is_file():
            kind = "folder" if path.is_dir() else "pipe or a device"
            raise ValueError(f"{path} is a {kind}, and would be replaced; write somewhere else")
    if existing and not force:
        cause = "already exists; use force=True to replace it"
        raise FileExistsError(errno.EEXIST, cause, str(existing[0]))


@dataclass
class _Output:
    """One file, or a set of files in a folder."""

    path: Path  # as the user wrote it
    name: str | None  # the file's, after following links; None for a folder
    owns: Callable[[str], object]
    force: bool
    stage: Stage

    def shown(self, name: str) -> Path:
        """Return the user's path for one of its files."""
        if self.name is None:
            return self.path / name
        return self.path if name == self.name else self.stage.folder / name

    def displaced(self, coming: Sequence[str] = ()) -> list[str]:
        """Return the names that have to make way, if they all may."""
        names = {self.name, *coming} if self.name else set(coming)
        if self.name is None:
            # Source_1.WAV counts only where the file system takes it for source_1.wav.
            present = os.listdir(self.stage.folder)
            names.update(filter(self.owns, [*present, *map(str.lower, present)]))
        check_replaceable([self.shown(name) for name in sorted(names)], self.force)
        return sorted(names)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Name the user's path in an error that names the stage, or nothing."""
        try:
            yield
        except OSError as error:
            named = str(error.filename or self.stage.root)
            if error.errno and self.stage.root.name in named:
                raise OSError(error.errno, error.strerror, str(self.path)) from error
            raise


class _Run:
    """The outputs that land together."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.outputs: list[_Output] = []
        self._inputs: list[IsInput] = []
        self._cleanup = cleanup

    def protect(self, is_input: IsInput) -> None:
        """Let no output of the run, earlier or later, replace a file that ``is_input``."""
        self._inputs.append(is_input)
        for output in self.outputs:
            output.displaced()

    def reads(self, path: Path) -> bool:
        """Return whether a file is one of the run's inputs."""
        return any(is_input(path) for is_input in self._inputs)

    def reserve(self, path: Path, force: bool) -> None:
        """Refuse now, and not after the work, a file that a later `atomic` could not write."""
        self.make(path.parent)
        self.add_file(path, force)

    def make(self, folder: Path) -> None:
        """Make a folder and its parents; the new ones go again after a failure."""

        def unmake(failure: object, *_: object) -> None:
            for path in new if failure else ():
                with suppress(OSError):
                    path.rmdir()

        new = [path for path in (folder, *folder.parents) if not os.path.lexists(path)]
        if not new and not folder.is_dir():
            raise ValueError(f"{folder} is a file; name a folder to write in")
        self._cleanup.push(unmake)
        folder.mkdir(parents=True, exist_ok=True)

    def find(self, path: StrPath) -> _Output | None:
        """Return the output that is this file, if there is one."""
        real = Path(os.path.realpath(path))
        return next((o for o in self.outputs if o.name and o.stage.folder / o.name == real), None)

    def add_file(self, path: StrPath, force: bool) -> _Output:
        """Add a file; a link is written through."""
        name = Path(os.path.realpath(path)).name
        return self.add(Path(path), name, name.__eq__, force)

    def add(
        self,
        path: Path,
        name: str | None,
        owns: Callable[[str], object],
        force: bool,
    ) -> _Output:
        """Add an output, unless it would land on another or on something that must stay."""
        real = Path(os.path.realpath(path))
        new = _Output(path, name, owns, force, Stage(real.parent if name else real))
        for other in self.outputs:
            for a, b in (new, other), (other, new):
                same_folder = a.stage.folder == b.stage.folder
                if a.name and same_folder and (b.owns(a.name) or b.owns(a.name.lower())):
                    raise ValueError(
                        f"{a.path} is also the name of another output; choose a different one"
                    )
        for output in (*self.outputs, new):
            output.displaced()
        self._cleanup.callback(new.stage.close)
        with new.blamed():
            new.stage.open()
        self.outputs.append(new)
        return new

    def land(self) -> None:
        """Take all old files away and then put the new ones in, so that the two never mix."""
        moves = []
        for output in self.outputs:
            with output.blamed():
                coming = output.stage.flush()
            moves.append((output, coming, output.displaced(coming)))  # another run may have ended
        # A lone file replaces the old one in a single step, so that its name is never missing.
        alone = len(moves) == 1 and len(moves[0][1]) == len(moves[0][2]) == 1
        with ExitStack() as undo:
            for output, _, going in () if alone else moves:
                undo.callback(output.stage.undo)
                output.stage.clear(going)
            for output, coming, _ in moves:
                with output.blamed():
                    output.stage.place(coming)
            undo.pop_all()
        for output in self.outputs:
            output.stage.commit()


_current: ContextVar[_Run | None] = ContextVar("run", default=None)

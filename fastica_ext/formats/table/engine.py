"""DuckDB, confined to a folder of our own: it never sees a user's path, and fetches nothing."""

from __future__ import annotations

import glob
import itertools
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from ..._base.extras import require
from ..._base.parallel import side_by_side
from ..._base.resources import Resources
from .cells import MACROS, literal

T = TypeVar("T")
U = TypeVar("U")

_EXPANSION = 24  # the most bytes held, as text and as numbers, for each byte of text in hand
_LEAST, _MOST = 1 << 16, 1 << 22  # bytes of text in a piece


class Job:
    """A connection and a file, for one thread."""

    def __init__(self, connection: Any, path: Path) -> None:
        self.connection, self._path = connection, path
        connection.execute("PRAGMA disable_optimizer")  # its time is quadratic in the columns

    def put(self, text: str) -> str:
        """Write text to the file, and return the SQL that names it."""
        try:
            self._path.write_bytes(text.encode())
        except OSError as error:
            cause = f"{error.strerror}; set TMPDIR to another folder"
            raise OSError(error.errno, cause, tempfile.gettempdir()) from None
        return literal(glob.escape(str(self._path)))


class Engine:
    """Works through pieces of text side by side, within a budget."""

    def __init__(
        self, database: Any, folder: Path, resources: Resources, name: str, maps: ExitStack
    ) -> None:
        self._database, self._folder, self._name = database, folder, name
        budget = resources.count("stage", _EXPANSION)
        self._threads = max(min(resources.threads, budget >> 20), 1)
        self.piece = max(min(budget // (self._threads + 1), _MOST), _LEAST)  # a job's text
        self._maps = maps  # their threads must end before the database and the folder do
        self._numbers = itertools.count()

    @contextmanager
    def job(self) -> Iterator[Job]:
        """Yield a job, whose failures become plain errors."""
        duckdb = require("duckdb", "tables")
        path = self._folder / f"{next(self._numbers)}.csv"
        try:
            with self._database.cursor() as connection:
                yield Job(connection, path)
        except duckdb.Error as error:
            cause = str(error).splitlines()[0]
            if isinstance(error, duckdb.OutOfMemoryException):
                raise MemoryError(cause) from error
            if isinstance(error, duckdb.IOException):
                raise OSError(cause) from error
            raise ValueError(f"{self._name} cannot be read as a table ({cause})") from error
        finally:
            path.unlink(missing_ok=True)

    def map(self, work: Callable[[Job, T], U], pieces: Iterable[T]) -> Iterator[U]:
        """Yield the result for each piece in order, with only a few in hand."""

        def run(piece: T) -> U:
            with self.job() as job:
                return work(job, piece)

        return self._maps.enter_context(closing(side_by_side(run, pieces, self._threads)))


@contextmanager
def engine(resources: Resources, name: str) -> Iterator[Engine]:
    """Yield an engine for the table of this name."""
    duckdb = require("duckdb", "tables", needed_by=f"the table {name}")
    config = {
        "threads": 1,  # each job runs on the thread that asks
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    with (
        tempfile.TemporaryDirectory(prefix="fastica_ext-") as temporary,
        duckdb.connect(config=config) as database,
        ExitStack() as maps,
    ):
        folder = os.path.realpath(temporary)
        allowed = ", ".join(literal(path + os.sep) for path in (folder, glob.escape(folder)))
        database.execute(f"SET allowed_directories = [{allowed}]")
        database.execute("SET enable_external_access = false")
        database.execute(MACROS)
        yield Engine(database, Path(folder), resources, name, maps)

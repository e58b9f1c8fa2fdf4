"""A table as a recording: parsed once, with the columns that are signals as its channels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._base.choices import Choice, chosen
from ..._base.resources import Resources
from ..._base.types import Array, Floats
from ...recordings.spool import Spool, Spooled
from ...recordings.storage import is_path
from .cells import GARBLED, WORD
from .engine import engine
from .frame import FrameTable
from .roles import COUNTER, SIGNAL, TEXT, TIME, Tally, roles
from .text import TextTable

Source = TextTable | FrameTable

_RUNS, _RUN_ROWS, _SAMPLED = 16, 1024, 1 << 19  # the rows and values that tell a column's role
_CHECKED = 1 << 16  # values at a time


def read_table(
    X: Any, resources: Resources, columns: Choice | None = None, fitted: Sequence[str] = ()
) -> Table:
    """Read a file or a DataFrame; ``fitted`` are the channels' names in a fit that it is for."""
    if not is_path(X):
        return Table(FrameTable(X, resources), resources, columns, fitted)
    with engine(resources, str(X)) as running:
        return Table(TextTable(X, running), resources, columns, fitted)


class Table(Spooled):
    """A table's signals.

    Attributes
    ----------
    columns : list of int
        Where the channels are in the table.
    skipped : dict
        The names of the other columns, under the reason why they are left out.
    label : str or None
        The name of the column whose cells `labels` yields.
    totals : ndarray or None
        A last row that was left out, since it is the sum of the others.
    """

    def __init__(
        self, source: Source, resources: Resources, columns: Choice | None, fitted: Sequence[str]
    ) -> None:
        self.name = source.name
        self.paths = (source.path,) if isinstance(source, TextTable) else ()
        names = _names(source)
        picked = None if columns is None else chosen(columns, names)
        if texts := [names[i] for i in picked or () if i in source.texts]:
            raise ValueError(f"column {texts[0]} of {self.name} holds text; choose others")

        spool, tally = self._parse(source)
        parsed = spool.frames
        found = roles(_runs(spool), tally, source.headings)
        self.columns = _channels(source, names, found, fitted) if picked is None else picked
        self.channels = tuple(names[i] for i in self.columns)
        self.skipped: dict[str, list[str]] = {}
        for i in sorted(set(range(len(names))) - set(self.columns)):
            why = found[i] if found[i] != SIGNAL and picked is None else "not chosen"
            self.skipped.setdefault(why, []).append(names[i])
        self._check_channels(tally)
        self.label = _label(source, names, found)
        self.totals: Floats | None = None
        if isinstance(source, TextTable):
            self._drop_footer(spool, tally)
        if (tally.numbers[self.columns] < parsed).any():
            self.complete = self._find_complete(source, spool)
        narrow = isinstance(source, FrameTable) and all(
            source.dtypes[i] == np.float32 for i in self.columns
        )
        super().__init__(spool, self.columns, resources, np.float32 if narrow else float)

    def labels(self) -> Iterator[bytes]:
        """Yield the rows' labels, many at a time, as lines of UTF-8."""
        rest = b""
        for start in range(0, self._labels.frames, _CHECKED):
            text = rest + self._labels.rows(start, start + _CHECKED).tobytes()
            lines, end, rest = text.rpartition(b"\n")
            if end:
                yield lines

    def rows_left_out(self) -> list[str]:
        """Return a phrase for each kind of row that is no sample."""
        phrases = []
        if self.totals is not None:
            phrases += ["the last row, which holds the totals of the others"]
        if self.complete is not None:
            count = len(self.complete) - self.complete.sum()
            phrases += [f"{count:,} of the rows, which lack a number and so have no sources"]
        return phrases

    def _parse(self, source: Source) -> tuple[Spool, Tally]:
        spool = Spool(self.name, source.width, np.dtype(float))
        tally = Tally.of(np.empty((source.width, 0)))
        self._labels = Spool(self.name, 1, np.dtype(np.uint8))
        for piece in source.pieces():
            spool.append(piece.values)
            tally = tally.joined(piece.tally)
            text = "\n".join([*piece.labels, ""]).encode(errors="replace")
            self._labels.append(np.frombuffer(text, np.uint8))
        return spool, tally

    def _check_channels(self, tally: Tally) -> None:
        if len(self.columns) < 2:
            skipped = "; ".join(f"{listed(names)}: {why}" for why, names in self.skipped.items())
            raise ValueError(
                f"{self.name} has {'a single column' if self.columns else 'no column'} of signal"
                f"{f' ({skipped})' if skipped else ''}; separation needs two or more, which "
                "--columns (columns= in Python) can choose"
            )
        for name, i in zip(self.channels, self.columns, strict=True):
            if not tally.numbers[i] + tally.garbled[i]:
                raise ValueError(f"column {name} of {self.name} holds no numbers; choose others")

    def _drop_footer(self, spool: Spool, tally: Tally) -> None:
        """Forget the rows below the data that a spreadsheet adds: blank ones, and totals."""
        step = _CHECKED // spool.channels + 1
        while self.label is None and spool.frames:
            last = spool.rows(max(spool.frames - step, 0), spool.frames)
            used = np.flatnonzero((np.abs(last) < WORD).any(axis=1) | (last == GARBLED).any(axis=1))
            spool.frames -= len(last) - (int(used[-1]) + 1 if len(used) else 0)
            if len(used):
                break
        last = spool.rows(spool.frames - 1, spool.frames)[0, self.columns]
        with np.errstate(all="ignore"):
            others = tally.total[self.columns] - last
            if np.linalg.norm(last - others) < 1e-3 * np.linalg.norm(others) < np.inf:
                self.totals, spool.frames = last, spool.frames - 1

    def _find_complete(self, source: Source, spool: Spool) -> Array | None:
        """Return which rows have a number in each channel; refuse what may be a mistyped one."""
        complete, step = np.empty(spool.frames, bool), _CHECKED // spool.channels + 1
        for start in range(0, spool.frames, step):
            values = spool.rows(start, start + step)
            X = values[:, self.columns]
            good, words = np.abs(X) < WORD, X == WORD
            complete[start : start + step] = good.all(axis=1)
            # Text in a row that lacks other numbers too is an event or a heading.
            typed = good.any(axis=1) & (good | words).all(axis=1)
            for row, channel in np.argwhere((X == GARBLED) | (words & typed[:, None]))[:1]:
                place, cell = source.locate(values[row], self.columns[channel])
                raise ValueError(
                    f"{place} of {self.name} has {cell[:40]!r} in column {self.channels[channel]}, "
                    "which is not a plain number; mend it, or leave the column out with --columns"
                )
        if not complete.any():
            raise ValueError(
                f"no row of {self.name} has a number in each of {listed(self.channels)}; "
                "choose columns that belong together with --columns (columns= in Python)"
            )
        return None if complete.all() else complete


def listed(names: Sequence[str], most: int = 12) -> str:
    """Return names as a phrase of bounded length."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _names(source: Source) -> list[str]:
    """Return a different name for each column."""
    headings = source.headings or [""] * source.width
    counts = Counter(headings)
    return [
        f"column_{i}" if not name else name if counts[name] == 1 else f"{name} (column {i})"
        for i, name in enumerate(headings, 1)
    ]


def _label(source: Source, names: list[str], found: list[str]) -> str | None:
    if source.label is None:
        return getattr(source, "index_name", None)
    if source.headings and source.headings[source.label]:
        return names[source.label]
    return {TIME: "time", COUNTER: "row"}.get(found[source.label], "label")


def _runs(spool: Spool) -> Floats:
    """Return runs of consecutive rows from all over the table."""
    length = max(min(_RUN_ROWS, _SAMPLED // (_RUNS * spool.channels)), 8)
    if spool.frames <= _RUNS * length:
        return spool.rows(0, spool.frames)
    starts = np.linspace(0, spool.frames - length, _RUNS).astype(int).tolist()
    return np.concatenate([spool.rows(start, start + length) for start in starts])


def _channels(
    source: Source, names: list[str], found: list[str], fitted: Sequence[str]
) -> list[int]:
    """Return the columns that a fit was made on, if the table has them, or else its signals."""
    signals = [i for i, role in enumerate(found) if role == SIGNAL]
    places = {name.casefold(): i for i, name in enumerate(names)}
    places |= {name: i for i, name in enumerate(names)}
    matched = [places.get(name, places.get(name.casefold(), -1)) for name in fitted]
    if max(matched, default=-1) < 0:
        return signals
    if source.headings is None:  # mere positions, which hold only if the tables are alike
        alike = all(i >= 0 and found[i] not in (TEXT, TIME, COUNTER) for i in matched)
        return matched if alike else signals
    if missing := [name for name, i in zip(fitted, matched, strict=True) if i < 0]:
        raise ValueError(
            f"{source.name} lacks the fit's column {listed(missing)}; "
            "give the channels in the fit's order with --columns (columns= in Python)"
        )
    return matched

"""`separate` for a table."""

from __future__ import annotations

from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar

from ..._base.choices import Choice
from ..._base.files import StrPath, staged
from ..._base.resources import Resources, resources
from ..._base.types import Array, Paragraph
from ...fitting import arguments
from ...fitting.ica import ica
from ...preprocessing.preparation import check_components
from ...recordings.saving import spilled
from ...recordings.storage import is_among, is_path
from ...unmixing import Unmixing
from .highpass import check_highpass, fit_filtered
from .reading import Table, listed, read_table
from .writing import source_names, write_mixing, write_sources

_NAMES = ("sources.csv", "mixing.csv")
_DRAWN = 64  # lanes in a picture


@dataclass(frozen=True, eq=False)
class TableSeparation:
    """What `fastica_ext.separate` found in a table.

    Attributes
    ----------
    fit : Unmixing
        The fit, to ``save`` or to pass to `separate` as ``model``.
    rate : float or None
        Rows a second, if given.
    channels : tuple of str
        The columns that were separated.
    skipped : dict of str to list of str
        The other columns, under the reason why they were left out.
    paths : tuple of Path
        The files written.
    """

    fit: Unmixing = field(repr=False)
    rate: float | None
    channels: tuple[str, ...]
    skipped: dict[str, list[str]]
    paths: tuple[Path, ...]
    _table: Table = field(repr=False)
    _fitted: bool = field(repr=False)
    _highpass: float | None = field(repr=False)

    model: ClassVar[str] = "instant"

    @cached_property
    def sources(self) -> Array:
        """The sources, (n_rows, n_sources), NaN in rows with an empty cell; if large, on disk."""
        table = self._table
        shape = table.shape[0], self.fit.n_sources
        if table.resources.holds("kept", shape[0] * shape[1] * table.result_dtype.itemsize):
            return self.fit.transform(table)
        return spilled(shape, table.result_dtype, self.fit.blocks(table))

    def describe(self) -> list[Paragraph]:
        """Return the paragraphs of the command's summary."""
        table, fit = self._table, self.fit
        read = [f"Read {table.name}: {table.shape[0]:,} rows"]
        read += [f"Channels ({len(self.channels):,}): {listed(self.channels, 32)}"]
        left_out = [f"{listed(names, 32)} ({why})" for why, names in self.skipped.items()]
        left_out += table.rows_left_out()
        notes = ["Method: the saved fit"]
        if self._fitted:
            above = f", on what is faster than {self._highpass:g} Hz" if self._highpass else ""
            notes = [f"Method: {fit.method}{above}"]
            flat = [self.channels[i] for i in fit.left_out.flat_channels]
            left_out += [f"{listed(flat)} (flat)"] if flat else []
            left_out += fit.left_out._replace(masked=0, flat_channels=()).describe()
        return [
            read,
            notes + [f"Left out: {line}" for line in left_out or ["nothing"]],
            {"source": source_names(fit), **fit.describe_sources()} if self._fitted else [],
            [f"Wrote {path}" for path in self.paths],
        ]

    def save(self, path: StrPath) -> None:
        """Write the fit to a file that `fastica_ext.load` opens."""
        self.fit.save(path)

    def traces(self) -> tuple[Any, Any, list[str], list[str]]:
        """Return what the command draws: the first channels and sources, and their names."""
        mixtures = self._table.source.samples(self._table.columns[:_DRAWN])
        sources = self.sources[:, :_DRAWN]
        return mixtures, sources, list(self.channels[:_DRAWN]), source_names(self.fit)[:_DRAWN]


def separate(
    inputs: Any,
    output_dir: StrPath | None = None,
    *,
    rate: float | None = None,
    n_sources: int | None = None,
    model: Any = "auto",
    method: str | None = None,
    lags: Any = None,
    columns: Choice | None = None,
    highpass: float | None = None,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> TableSeparation:
    """Separate a table's signals; `fastica_ext.separate` describes the arguments."""
    limits = resources(n_threads, max_memory)
    fitting = isinstance(model, str) and model in ("auto", "instant")
    options: dict[str, Any] = {"progress": progress, "lags": lags}
    options |= {"method": method} if method else {}
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) < float("inf")):
        raise ValueError(f"rate is {rate}; it must be a positive number of rows a second")
    if not fitting and (method or lags is not None or highpass or n_sources):
        raise ValueError(
            "a saved fit is applied as it is; leave out method, lags, highpass and n_sources"
        )
    if method:
        arguments.checked_settings(method, None, None, None, None, lags)
    check_components(n_sources)
    check_highpass(highpass, rate)

    folder, read = Path(output_dir or ""), [inputs] if is_path(inputs) else []
    with (
        nullcontext()
        if output_dir is None
        else staged(folder, _NAMES.__contains__, force, lambda path: is_among(path, read))
    ) as stage:
        if not fitting:
            fit, table = model, table_for(model, inputs, columns, limits)
        else:
            table = read_table(inputs, limits, columns)
            if highpass and rate:
                fit = fit_filtered(table, highpass / rate, n_sources, options)
            else:
                fit = ica(table, n_sources, **options)
        if stage is not None:
            write_sources(stage / _NAMES[0], fit, table, progress)
            write_mixing(stage / _NAMES[1], fit, table)
    paths = () if output_dir is None else tuple(folder / name for name in _NAMES)
    return TableSeparation(
        fit, rate, table.channels, table.skipped, paths, table, fitting, highpass
    )


def table_for(fit: Any, inputs: Any, columns: Choice | None, limits: Resources) -> Table:
    """Read the channels of a table that an earlier fit is for."""
    if not isinstance(fit, Unmixing):
        given = repr(fit) if isinstance(fit, str) else f"a {type(fit).__name__}"
        raise ValueError(f"model is {given}, but a table is mixed instantly; a room is for sound")
    table = read_table(inputs, limits, columns, fit.channels)
    if table.shape[1] != fit.n_channels:
        raise ValueError(
            f"{table.name} has {table.shape[1]} channels ({listed(table.channels)}) and the fit "
            f"{fit.n_channels}; give them in the fit's order with --columns (columns= in Python)"
        )
    return table

"""The samples and channels that were left out of a fit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ._base.phrases import counted
from ._base.types import Array
from .recordings.selection import complement, merged, no_spans


class _Counts(NamedTuple):
    masked: int = 0
    silent: int = 0
    glitches: int = 0
    flat_channels: tuple[int, ...] = ()
    redundant: int = 0


class LeftOut(_Counts):
    """What was left out of a fit. `transform` still gives sources for every sample.

    Attributes
    ----------
    masked, silent, glitches : int
        The numbers of samples that were outside ``mask``, in silence, and outliers.
    flat_channels : tuple of int
        The channels that never change, counted from zero.
    redundant : int
        How much lower the rank is than the number of the other channels.
    rows : ndarray of shape (n_stretches, 2), or None
        The start and stop of each stretch of samples that was left out, for whatever reason, as
        in ``X[start:stop]``. None for a fit that was saved without them.
    """

    # An attribute beside the tuple's fields, so that two of these compare as tuples do.
    rows: Array | None = no_spans()

    def at(self, rows: Array | None) -> LeftOut:
        """Return the same counts, with these ``rows``."""
        placed = LeftOut(*self)
        placed.rows = rows
        return placed

    def within(self, stretches: Array, length: int) -> LeftOut:
        """Renumber the rows for a recording of ``length``, of which only ``stretches`` were fitted.

        The rows between the stretches count as masked.
        """
        assert self.rows is not None
        lengths = stretches[:, 1] - stretches[:, 0]
        seen_before = lengths.cumsum() - lengths

        def in_recording(rows: Array) -> Array:
            stretch = seen_before.searchsorted(rows, "right") - 1
            return stretches[stretch, 0] + rows - seen_before[stretch]

        starts = in_recording(self.rows[:, 0])
        stops = in_recording(self.rows[:, 1] - 1) + 1
        rows = np.concatenate([complement(stretches, length), np.column_stack([starts, stops])])
        n_between = length - int(lengths.sum())
        return self._replace(masked=self.masked + n_between).at(merged(rows))

    def describe(self) -> list[str]:
        """Return a phrase for each thing left out, with the reason."""
        parts = (
            (self.masked, "sample", "outside the mask"),
            (self.silent, "sample", "of silence, hiss or dropout"),
            (self.glitches, "sample", "with a glitch (an outlier that would distort the fit)"),
            (len(self.flat_channels), "flat channel", f"at index {list(self.flat_channels)}"),
            (self.redundant, "direction", "with no signal, as some channels repeat the others"),
        )
        return [f"{counted(number, noun)} {why}" for number, noun, why in parts if number]

    def to_arrays(self) -> dict[str, Any]:
        """Return its part of a saved fit."""
        values = self._asdict()
        if self.rows is not None:
            values["rows"] = self.rows
        return {f"left_out_{name}": np.array(value, np.int64) for name, value in values.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> LeftOut:
        """Rebuild it from the arrays of a saved fit."""
        counts = {name: arrays[f"left_out_{name}"].tolist() for name in cls._fields}
        counts["flat_channels"] = tuple(counts["flat_channels"])
        left_out = cls(**counts)
        if "left_out_rows" in arrays:
            rows = arrays["left_out_rows"].astype(np.int64, casting="safe")
            return left_out.at(rows.reshape(-1, 2))
        if left_out.masked or left_out.silent or left_out.glitches:
            return left_out.at(None)  # older files have the counts, but not the rows
        return left_out

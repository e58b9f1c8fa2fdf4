"""Array-likes that slice by rows, such as HDF5 datasets, Zarr arrays and large memory maps."""

from __future__ import annotations

import mmap
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from .._base.resources import Resources
from .._base.types import Array
from .checks import check_layout, plain
from .same_store import mapped_files, owners, same_store, zarr_folder
from .storage import Watch
from .streamed import Reader, StreamedRecording

_SLICE_BYTES = 1 << 17  # what could be copied in the time it takes to ask for a slice
_RESIDENT_BYTES = 16 << 20


class SlicedRecording(StreamedRecording):
    """A recording read as ``source[start:stop]``."""

    def __init__(self, source: Any, resources: Resources) -> None:
        shape: Any = tuple(map(int, source.shape))
        dtype = plain(source[0:0] if shape else source).dtype
        check_layout(shape, dtype, complex_too=True)
        if dtype.kind in "biu" and hasattr(source, "null_count") and np.any(source.null_count()):
            dtype = np.dtype(np.float64)  # Polars gives NaN, but only in a slice that has a null
        chunks = getattr(source, "chunks", None)
        chunk = chunks[0] if isinstance(chunks, tuple) and isinstance(chunks[0], int) else 1
        super().__init__(shape, dtype, resources, chunk)
        self.source, self.reading = source, threading.Lock()
        # Zarr would give zeros for chunks that have gone.
        self._watch = Watch(folder) if (folder := zarr_folder(source)) else None
        self.reach = max(_SLICE_BYTES // self.row_bytes, chunk)

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield the reader; the source is its owner's to close."""
        with self._watch.unchanged() if self._watch else nullcontext():
            yield self._read

    def stored_in(self, out: Any) -> bool:
        """Whether ``out`` is the source, or another handle on it."""
        return same_store(self.source, out) or super().stored_in(out)

    def _read(self, start: int, out: Array) -> None:
        with self.reading:
            values = plain(self.source[start : start + len(out)])
        if values.shape != out.shape or (out.dtype.kind in "biu" and values.dtype.kind in "fO"):
            raise ValueError(
                f"X gives {values.dtype} values of shape {values.shape} from row {start:,}, and "
                f"not {out.dtype} of {out.shape}; it has changed, or has missing values"
            )
        out[:] = values


class MappedRecording(SlicedRecording):
    """A memory map past the budget, whose pages are given back once they have been read."""

    def __init__(self, source: Any, resources: Resources) -> None:
        super().__init__(source, resources)
        self.order = "F" if source.strides[0] < source.strides[1] else "C"
        self.paths = mapped_files(source)
        self._touched = 0

    @staticmethod
    def suits(samples: Any, resources: Resources) -> bool:
        """Whether ``samples`` is such a map. Copy-on-write pages are the only copy: they stay."""
        shared = getattr(samples, "mode", None) in ("r", "r+", "w+")
        return (
            shared
            and not resources.holds("stage", samples.nbytes)
            and hasattr(mmap, "MADV_DONTNEED")
        )

    def _read(self, start: int, out: Array) -> None:
        super()._read(start, out)
        # The system maps a neighbourhood of every page touched.
        self._touched += out.nbytes + _SLICE_BYTES * (self.shape[1] if self.order == "F" else 1)
        if self._touched > _RESIDENT_BYTES:
            self._touched = 0
            *_, pages = owners(self.source)
            pages.madvise(mmap.MADV_DONTNEED)

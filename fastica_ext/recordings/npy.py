"""NumPy's ``.npy`` files, read in blocks: the pages of a memory map would stay resident."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._base.resources import Resources
from .._base.types import Array
from .checks import check_layout
from .storage import StrPath, Watch, check_file
from .streamed import Reader, StreamedRecording

_SEEK_BYTES = 1 << 15  # what could be read in the time of one more call
_MAP_PAST_THE_END = 8  # Windows' error for it, which reads "not enough memory"


class NpyRecording(StreamedRecording):
    """A ``.npy`` file of shape ``(n_samples, n_channels)``, in either order."""

    def __init__(self, path: StrPath, resources: Resources) -> None:
        self.name = os.fspath(path)
        self.paths = (check_file(path),)
        self._watch = Watch(path)
        try:
            layout: Any = np.lib.format.open_memmap(path, "r")
        except Exception as error:  # NumPy reads the header as Python, which fails in many ways
            if isinstance(error, OSError) and getattr(error, "winerror", 0) != _MAP_PAST_THE_END:
                raise
            raise ValueError(
                f"{self.name} is not a whole .npy file of numbers ({error}); "
                "save it again with numpy.save"
            ) from None
        check_layout(layout.shape, layout.dtype, self.name, complex_too=True)
        super().__init__(layout.shape, layout.dtype, resources)
        self.order = "C" if layout.flags.c_contiguous else "F"
        self.reach = _SEEK_BYTES // layout.strides[0] + 1 if layout.size else 1
        self._offset, self._strides = layout.offset, layout.strides

    @contextmanager
    def open(self) -> Iterator[Reader]:
        """Yield a reader that has the file to itself."""

        def read(start: int, out: Array) -> None:
            for channel, run in enumerate([out] if self.order == "C" else out.T):
                file.seek(self._offset + start * self._strides[0] + channel * self._strides[1])
                if file.readinto(run.view(np.uint8).data) != run.nbytes:
                    raise ValueError(f"{self.name} became shorter while it was being read")

        with self._watch.unchanged(), open(self.paths[0], "rb") as file:
            yield read

"""Write blocks of rows to a ``.npy`` file as they come."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from .._base.files import atomic, location
from .._base.types import Array
from .storage import StrPath, is_npy

Blocks = Iterable[tuple[int, Array]]


def save_npy(path: StrPath, shape: tuple[int, int], dtype: np.dtype[Any], blocks: Blocks) -> Array:
    """Write a ``.npy`` file, whole or not at all, and return a read-only map of it."""
    if not is_npy(path):
        raise ValueError(f"out is {path}, but only .npy files are written; end its name in .npy")
    with atomic(path) as partial:
        write_npy(partial, shape, dtype, blocks)
    return np.load(location(Path(path)), mmap_mode="r")


def write_npy(path: StrPath, shape: tuple[int, int], dtype: np.dtype[Any], blocks: Blocks) -> None:
    """Write consecutive blocks as one array."""
    header = {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": tuple(map(int, shape))}
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        write_rows(file, dtype, blocks)


def write_rows(file: IO[bytes], dtype: np.dtype[Any], blocks: Blocks) -> None:
    """Append the blocks' values in C order."""
    for _, values in blocks:
        file.write(np.ascontiguousarray(values, dtype).data)
    file.flush()


def spilled(shape: tuple[int, int], dtype: np.dtype[Any], blocks: Blocks) -> Array:
    """Return a read-only map of the blocks in a nameless file, which goes when the array does."""
    with tempfile.TemporaryFile() as file:
        write_rows(file, dtype, blocks)
        return np.memmap(file, dtype, "r", shape=shape)


def shown(blocks: Blocks, total: int, task: str) -> Iterator[tuple[int, Array]]:
    """Yield the blocks under a progress bar."""
    from tqdm import tqdm

    with tqdm(
        desc=task, total=total, unit=" samples", unit_scale=True, delay=1, leave=False
    ) as bar:
        for start, block in blocks:
            yield start, block
            bar.update(len(block))

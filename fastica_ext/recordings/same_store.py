"""Where an array-like's values lie, so that no output lands on an input by another handle."""

from __future__ import annotations

import gc
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from .storage import StrPath, is_path

_CONTAINERS = (dict, list, tuple, set, frozenset, partial, MethodType, CellType)


class _DiskPlace(NamedTuple):
    """A file or a folder, by whatever name, or an array inside it."""

    device: int
    file: int | str
    inside: str


def same_store(inputs: Any, out: Any) -> bool:
    """Whether writing to ``out`` may change ``inputs``: paths, array-likes or a Dask graph."""
    targets = list(_holders(out))
    arrays = [target for target in targets if isinstance(target, np.ndarray)]
    places = {place for target in targets for place in _places(target)}
    return inputs is out or any(
        (isinstance(holder, np.ndarray) and any(np.shares_memory(holder, a) for a in arrays))
        or not places.isdisjoint(_with_whole_files(_places(holder)))
        for holder in _holders(inputs)
    )


def owners(array: Any) -> Iterator[Any]:
    """Yield an array, the array that it is a view of, and so on down to the buffer."""
    while array is not None:
        yield array
        array = array.base if isinstance(array, np.ndarray) else None


def mapped_files(array: Any) -> tuple[str, ...]:
    """Return the file that ``array`` is a memory map of, if there is one."""
    names = {owner.filename for owner in owners(array) if isinstance(owner, np.memmap)}
    return tuple(os.fspath(name) for name in names if name)


def zarr_folder(array: Any) -> str | None:
    """Return the folder of a Zarr array that lies in one on this machine."""
    if _library(array) == "zarr" and is_path(root := _zarr_root(array)):
        return folder if os.path.isdir(folder := os.path.join(root, array.path)) else None
    return None


def _library(value: object) -> str:
    return str(type(value).__module__).partition(".")[0]


def _holders(value: Any) -> Iterator[Any]:
    """Yield what may hold samples, looking through containers and Dask's and xarray's wrappers."""
    seen, waiting = {}, [value]
    while waiting:
        if id(value := waiting.pop()) in seen:
            continue
        seen[id(value)] = value
        if _library(value) == "xarray" and hasattr(value, "dims"):
            waiting.append(getattr(value, "variable", value)._data)  # coordinates may be shared
        elif _library(value) == "xarray" and hasattr(value, "get_array"):
            waiting.append(value.get_array())
        elif isinstance(value, _CONTAINERS) or _library(value) in ("dask", "xarray"):
            waiting += gc.get_referents(value)
        elif isinstance(value, FunctionType):
            waiting += [value.__closure__, value.__defaults__]
        elif is_path(value) or hasattr(type(value), "__getitem__"):
            yield value


def _places(holder: Any) -> Iterable[Any]:
    """Return keys of which any two handles on the same values share one."""
    library = _library(holder)
    if is_path(holder):
        return _on_disk(holder)
    if isinstance(holder, np.ndarray):
        return [place for path in mapped_files(holder) for place in _on_disk(path)]
    if not hasattr(holder, "shape"):
        return []
    if library == "zarr":
        if folder := zarr_folder(holder):
            return _on_disk(folder)
        root = _zarr_root(holder)
        zipped: list[Any] = _on_disk(root, holder.path) if is_path(root) else []
        return zipped or [f"{root}/{holder.path}".strip("/")]
    if library == "h5py":
        from .hdf5 import storage_of

        stored = [_on_disk(path, inside) for path, inside in storage_of(holder)]
        return [holder.id, *itertools.chain.from_iterable(stored)]
    if library == "tables":
        return _on_disk(holder._v_file.filename, holder._v_pathname)
    if library == "netCDF4":
        return _on_disk(holder.group().filepath(), f"{holder.group().path}/{holder.name}")
    return [id(holder)]


def _with_whole_files(places: Iterable[Any]) -> Iterator[Any]:
    """Yield the places and their files: to write a file is to write all that lies in it."""
    for place in places:
        yield place
        if isinstance(place, _DiskPlace):
            yield place._replace(inside="")


def _on_disk(path: StrPath, inside: str = "") -> list[_DiskPlace]:
    with suppress(OSError, ValueError):
        status = os.stat(path)
        file = status.st_ino or os.path.realpath(path)  # some network file systems number no file
        return [_DiskPlace(status.st_dev, file, inside.strip("/"))]
    return []


def _zarr_root(array: Any) -> Any:
    """Return the path or URL of a Zarr 2 or 3 array's store, or the identity of one in memory."""
    store = getattr(array, "chunk_store", array.store)
    while (inner := getattr(store, "_store", None)) is not None:  # caches and loggers
        store = inner
    if hasattr(store, "fs"):
        files = getattr(store.fs, "sync_fs", store.fs)
        return store.path if "file" in files.protocol else files.unstrip_protocol(store.path)
    names = ("root", "path", "_store_dict", "_mutable_mapping")
    root = next((getattr(store, name) for name in names if hasattr(store, name)), store)
    return root if is_path(root) else id(root)

"""Where the values of an HDF5 data set lie. They need not be in its own file."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import h5py

WHOLE_FILE = ""

_SAME_FILE = "."  # as the file of a virtual data set's source
_BLOCK_NUMBER = re.compile("%b|%%")  # in a source's name, %b stands for any number and %% for %


def storage_of(dataset: Any) -> set[tuple[str, str]]:
    """Return each file that holds values of a data set, with the name or address within it."""
    found: set[tuple[str, str]] = set()
    _add_storage(dataset, found)
    return found


def _add_storage(dataset: Any, found: set[tuple[str, str]]) -> None:
    # Links give a data set many names, but it has one address. h5py has followed them.
    path = os.path.realpath(dataset.file.filename)
    address = f"@{h5py.h5o.get_info(dataset.id).addr}"
    if (path, address) in found:
        return
    found.add((path, address))
    found.add((path, dataset.name or address))

    settings = dataset.id.get_access_plist()
    for name, _, _ in dataset.external or ():
        folder = os.fsdecode(settings.get_efile_prefix())
        found.add((os.path.join(folder, name), WHOLE_FILE))
    if not dataset.is_virtual:
        return
    prefixes = os.fsdecode(settings.get_virtual_prefix()).split(os.pathsep)
    folders = [*prefixes, os.path.dirname(dataset.file.filename), os.path.dirname(path), ""]
    for file_name, name in _source_names(dataset):
        for source_path in [path] if file_name == _SAME_FILE else _files(file_name, folders):
            found.add((source_path, name))
            # A source that cannot be opened is known by its name alone.
            with suppress(OSError, KeyError), h5py.File(source_path, "r") as file:
                _add_storage(file[name], found)


def _source_names(dataset: Any) -> set[tuple[str, str]]:
    """Return the names of the files and data sets that a virtual one maps."""
    layout = dataset.id.get_create_plist()
    return {
        (layout.get_virtual_filename(index), layout.get_virtual_dsetname(index))
        for index in range(layout.get_virtual_count())
    }


def _files(name: str, folders: list[str]) -> Iterator[str]:
    """Yield every file that HDF5 might take for a source. It also tries the name's last part."""
    pattern = _BLOCK_NUMBER.sub(lambda mark: "*" if mark[0] == "%b" else "%", glob.escape(name))
    for folder in folders:
        for tried in pattern, os.path.basename(pattern):
            yield from glob.glob(os.path.join(glob.escape(folder), tried))

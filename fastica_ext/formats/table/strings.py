"""Arrow's arrays of strings, to and from NumPy.

Arrow's own conversions import pandas where it is installed, which takes longer than reading most
tables. These go through the arrays' buffers instead.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._base.types import Array, Floats

Strings = Any  # a pyarrow.StringArray that starts at its buffers' first byte


def characters(strings: Strings) -> Array:
    """Return the bytes of all the strings, end to end."""
    return np.frombuffer(strings.buffers()[2] or b"", np.uint8, bounds(strings)[-1])


def bounds(strings: Strings) -> Array:
    """Return where each string starts in `characters`, and where the last one ends."""
    return np.frombuffer(strings.buffers()[1], np.int32, len(strings) + 1)


def lengths(strings: Strings) -> Array:
    """Return each string's number of bytes."""
    return np.diff(bounds(strings))


def from_characters(codes: Array | bytes, edges: Array) -> Strings:
    """Return the strings that have these `characters` and `bounds`."""
    offsets = pa.py_buffer(np.ascontiguousarray(edges, np.int32))
    return pa.Array.from_buffers(pa.string(), len(edges) - 1, [None, offsets, pa.py_buffer(codes)])


def first_characters(strings: Strings) -> Array:
    """Return the first byte of each string, and 0 for an empty one."""
    return _characters_at(strings, bounds(strings)[:-1])


def last_characters(strings: Strings) -> Array:
    """Return the last byte of each string, and 0 for an empty one."""
    return _characters_at(strings, bounds(strings)[1:] - 1)


def translate(strings: Strings, table: bytes) -> Strings:
    """Return the strings with their bytes replaced, as `bytes.translate` does it."""
    return from_characters(characters(strings).tobytes().translate(table), bounds(strings))


def distinct(strings: Strings) -> tuple[Strings, Array]:
    """Return the different strings, and each string's index among them."""
    encoded = strings.dictionary_encode()
    return encoded.dictionary, _values(encoded.indices, np.int32)


def take(strings: Strings, indices: Array) -> Strings:
    """Return the strings at these indices."""
    buffer = pa.py_buffer(np.ascontiguousarray(indices, np.int64))
    return strings.take(pa.Array.from_buffers(pa.int64(), len(indices), [None, buffer]))


def from_list(texts: Sequence[str]) -> Strings:
    """Return Python's strings as Arrow's."""
    encoded = [text.encode() for text in texts]
    return from_characters(b"".join(encoded), np.cumsum([0, *map(len, encoded)]))


def to_list(strings: Strings) -> list[str]:
    """Return Python's strings; a byte that is not UTF-8 is shown by its code."""
    return [raw.decode(errors="backslashreplace") for raw in strings.cast(pa.binary()).to_pylist()]


def to_floats(strings: Strings, wanted: Array) -> Floats:
    """Return the wanted strings as finite numbers or else NaN; ValueError if one is no number."""
    validity = pa.py_buffer(np.packbits(wanted, bitorder="little"))
    masked = pa.Array.from_buffers(pa.string(), len(strings), [validity, *strings.buffers()[1:]])
    numbers = _values(masked.cast(pa.float64()), np.float64)
    return np.where(wanted & np.isfinite(numbers), numbers, np.nan)


def matches(strings: Strings, pattern: str) -> Array:
    """Return which strings match a regular expression from end to end."""
    found = pc.match_substring_regex(strings, f"^(?:{pattern})$")
    bits = np.frombuffer(found.buffers()[1] or b"", np.uint8)
    return np.unpackbits(bits, count=len(strings), bitorder="little").view(bool)


def count(strings: Strings, text: str) -> Array:
    """Return how often each string holds the text."""
    return _values(pc.count_substring(strings, text), np.int32)


def replace(strings: Strings, old: str, new: str) -> Strings:
    """Return the strings with one text in place of another."""
    return pc.replace_substring(strings, old, new)


def strip(strings: Strings, padding: str) -> Strings:
    """Return the strings without these ASCII characters at either end."""
    return pc.ascii_trim(strings, padding)


def release_memory() -> None:
    """Give back what Arrow keeps for its next arrays, as the fit will need it."""
    pa.default_memory_pool().release_unused()


def _characters_at(strings: Strings, offsets: Array) -> Array:
    codes = characters(strings)
    if not len(codes):
        return np.zeros(len(strings), np.uint8)
    found = codes.take(offsets, mode="clip")
    found[lengths(strings) == 0] = 0
    return found


def _values(numbers: Any, dtype: type[np.generic]) -> Array:
    return np.frombuffer(numbers.buffers()[1] or b"", dtype, len(numbers))

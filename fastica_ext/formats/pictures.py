"""Pictures of one size, each a blend of the same scenes. Their pixels are the samples.

The pictures are held in memory. Colour is read in 8 bits, and values are taken as they are stored,
with no gamma undone.
"""

from __future__ import annotations

import io
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._base.extras import needing
from .._base.phrases import counted, listed
from .._base.types import Array, Paragraph
from ..preprocessing import Prepared
from ..recordings import ArrayRecording, Recording
from ..recordings.kinds import PICTURES, ends_in
from ..recordings.storage import StrPath, check_file
from .base import Findings, Format, Part
from .names import distinct_names
from .sources import Sources

with needing("PIL", "pictures", "a picture"):
    from PIL import Image, ImageOps, ImageSequence

_STEP = 3  # pixels: between nearer ones, much of the difference is the error of JPEG
_MOST_PLACES = (
    1 << 20
)  # at which differences are taken; more add no accuracy that 8 bits could show
_PIXELS_AT_ONCE = 1 << 16  # stay in the processor's cache
_JPEG_QUALITY = 95  # the highest that Pillow recommends
_COLOURS = ("red", "green", "blue")


class _Picture(NamedTuple):
    """A file, or one page of it."""

    name: str
    values: Array  # [row, column] or [row, column, colour], upright
    opacity: Array | None = None
    profile: bytes | None = None  # of its colours

    def described(self) -> str:
        height, width = self.values.shape[:2]
        return f"{width} x {height} pixels in {'colour' if self.values.ndim == 3 else 'grey'}"


class _Pixels(ArrayRecording):
    """Pixels in memory, which came from files."""

    stored_in = Recording.stored_in


class PictureFormat(Format):
    """Each picture or page is a channel. So is each colour of a picture that comes alone."""

    outputs = re.compile(r"source_[1-9][0-9]*\.png")

    def open(self) -> Recording:
        """Read the pictures, and refuse those that do not match."""
        self._files = [_pages(path) for path in self.inputs]
        pictures = [page for pages in self._files for page in pages]
        first = pictures[0]
        for other in pictures:
            if other.values.shape != first.values.shape:
                raise ValueError(
                    f"{other.name} has {other.described()} and {first.name} {first.described()}; "
                    "give pictures of one size and kind, lined up with one another"
                )
        self._by_colour = len(pictures) == 1 and first.values.ndim == 3
        if self._by_colour:
            self._stack, self._names = first.values, list(_COLOURS)
        else:
            self._stack = np.stack([picture.values for picture in pictures], axis=-1)
            self._names = [picture.name for picture in pictures]
        samples = self._stack.reshape(-1, len(self._names))
        recording = _Pixels(samples, self.options.resources)
        recording.name = listed([str(path) for path in self.inputs])
        recording.paths = tuple(map(check_file, self.inputs))
        return recording

    def channel_names(self) -> list[str]:
        """Return the names of the pictures, or of the colours."""
        return self._names

    def describe_input(self) -> list[Paragraph]:
        """Say what the channels are."""
        channels = "its colours" if self._by_colour else counted(len(self._names), "picture")
        size = self._files[0][0].described()
        return [[f"Read {self.recording.name}: {size}, with {channels} as the channels"]]

    def part_to_fit(self) -> Part:
        """Return the differences between nearby pixels.

        They mix as the pixels do. Two scenes' light and dark regions overlap by chance, so that
        their pixels are correlated; their edges are not.
        """
        stack = self._stack
        dtype = float if stack.dtype == float else np.float32
        # Of a large picture, every so many rows are taken: an odd number, as JPEG's blocks have 8.
        gap = stack[..., 0].size // _MOST_PLACES | 1
        down = np.subtract(stack[_STEP::gap], stack[:-_STEP:gap], dtype=dtype)
        across = np.subtract(stack[::gap, _STEP:], stack[::gap, :-_STEP], dtype=dtype)
        steps = [each.reshape(-1, len(self._names)) for each in (down, across)]
        recording = ArrayRecording(np.concatenate(steps), self.options.resources)
        recording.name = self.recording.name
        return Part(recording)

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Write each source from black to white, in 8 bits if the input is and otherwise in 16."""
        values = Sources(fit, self.recording, self.options.progress).values()
        attributes = {"left_out": None}  # its rows are differences, and not the input's
        if folder is None:
            return Findings([], lambda _: values, attributes=attributes)
        dtype: Any = np.dtype(np.uint8 if self._stack.dtype == np.uint8 else np.uint16)
        names = [f"source_{number + 1}.png" for number in range(fit.n_sources)]
        for name, source in zip(names, values.T, strict=True):
            levels = _stretched(source, dtype).reshape(self._stack.shape[:-1])
            _write([_Picture(name, levels)], folder / name)
        return Findings(names, lambda _: values, notes={"source": names}, attributes=attributes)

    @classmethod
    def removes_into_folder(cls, inputs: list[Any]) -> bool:
        """Return whether there are several files."""
        return len(inputs) > 1

    def without(self, fit: Any, sources: list[int]) -> Any:
        """Return the pixels as floats: an array for one picture, and a list for several."""
        pictures = self._as_pictures(super().without(fit, sources))
        return pictures[0] if self._by_colour else pictures

    def _as_pictures(self, samples: Array) -> list[Array]:
        stack = samples.reshape(self._stack.shape)
        return [stack] if self._by_colour else list(np.moveaxis(stack, -1, 0))

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write one file under this name, or several in this folder under their own."""
        paths = [path]
        if len(self.inputs) > 1:
            names = distinct_names(self.inputs, PICTURES)
            endings = [Path(given).suffix for given in self.inputs]
            paths = [path / (name + ending) for name, ending in zip(names, endings, strict=True)]
        elif len(self._files[0]) > 1 and not ends_in(path, (".tif", ".tiff")):
            raise ValueError(f"{path.name} cannot hold several pages; end it in .tif")
        elif not ends_in(path, PICTURES):
            raise ValueError(f"{path.name} does not name a picture; end it in .png")
        cleaned = np.empty(self.recording.shape, self._stack.dtype)
        for start, block in self.blocks_without(fit, sources):
            cleaned[start : start + len(block)] = _stored(block, cleaned.dtype)
        coming = iter(self._as_pictures(cleaned))
        for pages, target in zip(self._files, paths, strict=True):
            new = [page._replace(values=_stored(next(coming), page.values.dtype)) for page in pages]
            _write(new, target)


def _pages(path: StrPath) -> list[_Picture]:
    """Return a file's picture, or each page of a TIFF file."""
    with open(check_file(path), "rb") as file:
        try:
            image = Image.open(file)
            pages = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
            pictures = [_picture(page, str(path)) for page in pages]
        except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
            cause = "its content is of no known kind" if "identify" in str(error) else error
            raise ValueError(f"{path} cannot be read as a picture ({cause})") from None
    if len(pictures) == 1:
        return pictures
    return [page._replace(name=f"{path}, page {n}") for n, page in enumerate(pictures, start=1)]


def _picture(image: Any, name: str) -> _Picture:
    image = ImageOps.exif_transpose(image)
    opacity = None
    if image.has_transparency_data:
        opacity = np.asarray(image.convert("RGBA").getchannel("A"))
    if image.mode in ("1", "LA"):
        image = image.convert("L")
    elif image.mode == "P" or len(image.getbands()) > 1:
        image = image.convert("RGB")
    values = np.asarray(image)
    values = values.astype(values.dtype.newbyteorder("="), copy=False)
    if values.ndim == 3 and (values == values[..., :1]).all():  # grey, saved as colour
        return _Picture(name, values[..., 0], opacity)
    return _Picture(name, values, opacity, image.info.get("icc_profile"))


def _stretched(source: Array, dtype: np.dtype[Any]) -> Array:
    """Return a source as whole numbers, from zero to the largest of that type."""
    least = source.min()
    gain = np.iinfo(dtype).max / (source.max() - least or 1)
    levels = np.empty(len(source), dtype)
    for start in range(0, len(source), _PIXELS_AT_ONCE):
        part = slice(start, start + _PIXELS_AT_ONCE)
        levels[part] = _stored((source[part] - least) * gain, dtype)
    return levels


def _stored(values: Array, dtype: np.dtype[Any]) -> Array:
    """Return the values in a picture's type, rounded and clipped to its range."""
    if dtype.kind == "f" or values.dtype == dtype:
        return values.astype(dtype)
    return np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def _write(pages: list[_Picture], path: Path) -> None:
    kind = Image.registered_extensions()[path.suffix.lower()]
    images = [Image.fromarray(page.values) for page in pages]
    for image, page in zip(images, pages, strict=True):
        if page.opacity is not None and kind != "JPEG":
            image.putalpha(Image.fromarray(page.opacity))
    options: dict[str, Any] = {"icc_profile": pages[0].profile}
    if kind == "JPEG":
        options |= {"quality": _JPEG_QUALITY, "subsampling": 0}
    elif kind == "WEBP":
        options["lossless"] = True
    elif len(images) > 1:
        options |= {"save_all": True, "append_images": images[1:]}
    # Given a file, Pillow's encoders do not notice if their last write is cut short.
    encoded = io.BytesIO()
    images[0].save(encoded, kind, **options)
    path.write_bytes(encoded.getvalue())

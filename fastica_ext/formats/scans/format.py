"""Spatial ICA of fMRI: scans in, and maps, time courses and a report out.

Each run is masked, high-passed and divided by its voxels' noise (`voxels`). The runs' common
principal components are fitted (`fitting.group`), and dual regression then gives each run its time
courses and its own maps. So every run is read twice, and memory does not grow with their number.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from ..._base.files import StrPath, atomic, staged
from ..._base.parallel import side_by_side
from ..._base.phrases import counted, listed
from ..._base.threads import single_blas
from ..._base.types import Array, Floats, Paragraph
from ...fitting import group
from ...preprocessing import Prepared
from ...recordings import ArrayRecording, Recording
from ...recordings.kinds import NIFTI, SCANS, ends_in
from ..base import Defaults, Findings, Format, Part
from ..names import distinct_names
from ..options import Options
from . import maps as images
from .mask import found_mask, given_mask, mapped_voxels
from .report import Report
from .scan import Scan
from .voxels import Voxels, drift_basis, normalise, variances

T = TypeVar("T")

_RUNS_AT_ONCE = 2  # most of the time goes in unzipping, but each run in hand takes its memory
_MAPS, _MASK, _TIMECOURSES, _REPORT = "maps.nii.gz", "mask.nii.gz", "timecourses.csv", "report.html"
_LEAST_VOLUMES = 3  # two components, beside the mean


class ScanFormat(Format):
    """The runs or subjects of an fMRI study, on one grid. Their voxels are the samples."""

    defaults = Defaults(highpass=1 / 128)  # slower than the blocks of nearly any task
    takes = ("mask",)
    outputs = re.compile(r"(maps|mask)\.nii\.gz|timecourses\.csv|report\.html")
    has_report = True
    fit_endings = NIFTI

    def __init__(self, inputs: list[Any], options: Options) -> None:
        if options.fit is None:
            # The voxels that are far from the rest are the maps themselves, and no outliers.
            options = replace(options, n_sources=options.n_sources or "auto", clean=False)
        super().__init__(inputs, options)
        self.rate = self.rate or self.scans[0].rate

    def open(self) -> Recording:
        """Read the headers, refuse what does not go together, and settle the mask."""
        resources = self.options.resources
        self.scans = [
            Scan(given, f"run{number}", resources) for number, given in enumerate(self.inputs, 1)
        ]
        first = self.scans[0]
        for scan in self.scans:
            first.check_grid(scan)
            if scan.n_volumes < _LEAST_VOLUMES:
                raise ValueError(
                    f"{scan.name} has {counted(scan.n_volumes, 'volume')}; give each run as one "
                    "4-D file, and a mask with mask="
                )
        self.mask = self._mask()
        recording = Voxels(self.scans, self.mask, resources)
        recording.paths = tuple(scan.file for scan in self.scans if scan.file)
        return recording

    def _mask(self) -> Array:
        """Return the voxels to work on. Those of earlier maps are where they are not zero."""
        given = self.options.mask
        mask = None if given is None else given_mask(given, self.scans[0])
        if self._earlier is None:
            return found_mask(self.scans, mask)
        self._earlier.check_grid(self.scans[0])
        mapped = mapped_voxels(self._earlier)
        if mask is not None:
            mapped &= mask
        if not mapped.any():
            raise ValueError(f"{self._earlier.name} is zero in every voxel; give other maps")
        return mapped

    @cached_property
    def _earlier(self) -> Scan | None:
        """The maps of an earlier fit."""
        fit = self.options.fit
        return Scan(fit, "the fit", self.options.resources) if SCANS.recognises(fit) else None

    def check_fit(self, fit: Any) -> int:
        """Refuse anything but maps, and return their number."""
        if self._earlier is None:
            raise ValueError(f"the fit is not one of scans; give the {_MAPS} that separate wrote")
        self._check_long_enough(self._earlier.n_volumes)
        return self._earlier.n_volumes

    def _check_long_enough(self, n_maps: int) -> None:
        for scan in self.scans:
            most = scan.n_volumes - self._drift(scan).shape[1]
            if n_maps > most:
                raise ValueError(
                    f"{scan.name} has {scan.n_volumes} volumes, which can tell at most {most} "
                    f"time courses apart, and not {n_maps}; ask for fewer with n_sources=, or "
                    "leave that run out"
                )

    # The voxels as they are fitted

    def highpass(self) -> None:
        """Return no filter for the samples, which are voxels; `_drift` is the filter in time."""

    @cached_property
    def _hertz(self) -> float:
        """The frequency below which changes are drift."""
        hertz = self.options.highpass
        if self._earlier is not None:
            hertz = images.fitted_with(self._earlier, "highpass")
        if hertz is None:
            return self.defaults.highpass if all(map(self._rate, self.scans)) else 0.0
        if not hertz:
            return 0.0
        for scan in self.scans:
            rate = self._rate(scan)
            if rate is None:
                raise ValueError(
                    f"the header of {scan.name} has no repetition time, which the high-pass needs; "
                    "set it there, or give 1 / TR with rate="
                )
            if not 0 < hertz < rate / 2:
                raise ValueError(
                    f"highpass={hertz:g} is out of range; give hertz from 0 to under {rate / 2:g}, "
                    "such as 0.01 for a cut-off of 100 s"
                )
        return hertz

    def _rate(self, scan: Scan) -> float | None:
        """Return the volumes a second. The user's word comes first, as headers are often wrong."""
        return self._given_rate or scan.rate

    @cached_property
    def _given_rate(self) -> float | None:
        earlier = None if self._earlier is None else images.fitted_with(self._earlier, "rate")
        return self.recording.checked_rate(self.options.rate) or earlier

    def _drift(self, scan: Scan) -> Floats:
        return drift_basis(scan.n_volumes, self._hertz / (self._rate(scan) or 1))

    def _normalised(self, scan: Scan) -> Array:
        voxels = scan.voxels(self.mask)
        if not normalise(voxels, self._drift(scan)).any():
            raise ValueError(f"no voxel of {scan.name} changes within the mask; check them both")
        return voxels

    def _each_run(self, work: Callable[[Scan], T], task: str) -> Generator[T, None, None]:
        """Yield what ``work`` makes of each run, in order."""
        threads = min(self.options.resources.threads, _RUNS_AT_ONCE)
        quiet = not self.options.progress
        with single_blas(), closing(side_by_side(work, self.scans, threads)) as results:
            yield from tqdm(results, task, len(self.scans), delay=1, leave=False, disable=quiet)

    # For `separate`

    def part_to_fit(self) -> Part:
        """Return the principal components that the runs have in common."""
        options = self.options
        count = group.n_directions(options.n_sources)
        self._check_long_enough(options.n_sources if isinstance(options.n_sources, int) else 1)

        def reduce(scan: Scan) -> Array:
            return group.own_directions(self._normalised(scan), count, options.resources)

        with single_blas(), closing(self._each_run(reduce, "reducing")) as own:
            joined = group.common_directions(own, count, options.resources)
            self._fitted, n_sources = group.without_noise(
                joined, options.n_sources, options.resources
            )
        self.options = replace(options, n_sources=n_sources)
        recording = ArrayRecording(self._fitted, self.options.resources)
        recording.name = self.recording.name
        return Part(recording)

    def write_sources(self, fit: Any, prepared: Prepared | None, folder: Path | None) -> Findings:
        """Write the common maps, each run's time courses and maps, and the report."""
        maps = self._common_maps(fit)
        image = self._image(maps, self.scans[0])
        is_alone = len(self.scans) == 1 and self._earlier is None
        names = distinct_names([scan.name for scan in self.scans], NIFTI)
        run_folders = [] if is_alone or folder is None else names
        timecourses, shares = self._regress(maps, run_folders)

        attributes = {
            "fit": image,
            "timecourses": tuple(timecourses),
            "mask": self.mask,
            "left_out": None,
            "_save": partial(_save, image),
        }
        notes = _notes(maps, self.mask, self.scans[0])
        notes["share of power"] = [f"{share:.1%}" for share in shares]
        if folder is None:
            return Findings([], lambda _: maps, notes, attributes=attributes)

        images.write_zipped(image, folder / _MAPS)
        images.mask_image(self.mask, self.scans[0]).to_filename(folder / _MASK)
        files = [_MAPS, _MASK, _REPORT]
        files += [f"{name}/{file}" for name in run_folders for file in (_TIMECOURSES, _MAPS)]
        if is_alone:
            _write_timecourses(folder / _TIMECOURSES, timecourses[0])
            files.append(_TIMECOURSES)
        rates = list(map(self._rate, self.scans))
        report = Report(self.scans[0], self.mask, maps, names, timecourses, rates)
        return Findings(
            files=files,
            sources=lambda _: maps,
            notes=notes,
            remarks=self._stale(run_folders),
            attributes=attributes,
            write_report=partial(report.write, folder / _REPORT),
        )

    def _common_maps(self, fit: Any) -> Array:
        """Return ``[voxel, map]``: those of an earlier fit, or the new fit's in z units."""
        if self._earlier is not None:
            return self._earlier_maps
        self._check_long_enough(fit.n_sources)
        with single_blas():
            _, maps = group.with_tails_upwards(fit, self._fitted, self.options.resources)
        images.to_z_units(maps)
        return maps

    def _regress(self, maps: Array, folders: list[str]) -> tuple[list[Floats], Floats]:
        """Return each run's time courses, and the maps' mean shares of the runs' variance.

        If the runs have folders, each gets its time courses and its own maps.
        """
        with single_blas():
            regression = group.DualRegression(maps, self.options.resources)
        map_variances = np.array([column.var() for column in maps.T])

        def work(scan: Scan) -> tuple[group.SubjectFit, Floats]:
            voxels = self._normalised(scan)
            run = regression(voxels)
            voxel_variances = variances(voxels)
            if folders:
                images.own_to_z_units(run, voxel_variances)
            return run, run.timecourses.var(axis=0) * map_variances / voxel_variances.mean()

        timecourses, shares = [], []
        with closing(self._each_run(work, "regressing")) as results:
            for place, (run, run_shares) in enumerate(results):
                timecourses.append(run.timecourses)
                shares.append(run_shares)
                if folders:
                    self._write_run(run, self.scans[place], folders[place])
        return timecourses, np.mean(shares, axis=0)

    def _write_run(self, run: group.SubjectFit, scan: Scan, name: str) -> None:
        output, force = self.options.output, self.options.force
        assert output is not None
        with staged(output / name, self.outputs.fullmatch, force) as folder:
            _write_timecourses(folder / _TIMECOURSES, run.timecourses)
            images.write_zipped(self._image(run.maps, scan), folder / _MAPS)

    def _stale(self, names: list[str]) -> list[str]:
        """Return a line on the folders of other runs, whose maps are no longer these."""
        assert self.options.output is not None
        folders = {path.parent.name for path in self.options.output.glob(f"*/{_TIMECOURSES}")}
        stale = sorted(folders - set(names))
        return [f"From an earlier fit, and left as they were: {listed(stale)}"] if stale else []

    def _image(self, maps: Array, like: Scan) -> Any:
        return images.as_image(maps, self.mask, like, self._hertz, self._given_rate)

    @cached_property
    def _earlier_maps(self) -> Array:
        assert self._earlier is not None
        maps = self._earlier.voxels(self.mask)
        for column in maps.T:
            np.nan_to_num(column, copy=False)
        return maps

    def describe_input(self) -> list[Paragraph]:
        """Say what was read, and how its voxels were chosen and filtered."""
        n_voxels, n_volumes = self.recording.shape
        seconds = sorted({f"{1 / rate:.4g}" for rate in map(self._rate, self.scans) if rate})
        timing = f", one every {' or '.join(seconds)} s" if seconds else ""
        origin = "bright" if self.options.mask is None else "given"
        origin += " and changing in every run"
        if self._earlier is not None:
            origin = "those of the maps"
        drift = "less their means"
        if self._hertz:
            drift = f"high-passed at {self._hertz:.3g} Hz ({1 / self._hertz:.0f} s)"
        elif self.options.highpass is None and self._earlier is None:
            drift += " (a high-pass needs the repetition time: give --rate)"
        volumes = f"{n_volumes:,} volumes of {self.scans[0].size} voxels{timing}"
        return [
            [
                f"Read {self.recording.name}: {volumes}",
                f"Mask: {counted(n_voxels, 'voxel')}, {origin}",
                f"Voxels: {drift}, and divided by their noise",
            ]
        ]

    # For `remove`

    @classmethod
    def removes_into_folder(cls, inputs: list[Any]) -> bool:
        """Return whether there are several runs."""
        return len(inputs) > 1

    def without(self, fit: Any, sources: list[int]) -> Any:
        """Return an image, or a list of them for several runs."""
        cleaned = [self._regressed_out(scan, sources) for scan in self.scans]
        return cleaned if len(cleaned) > 1 else cleaned[0]

    def write_without(self, fit: Any, sources: list[int], path: Path) -> None:
        """Write one run as this file, or several in this folder."""
        paths = [path]
        if len(self.scans) > 1:
            names = distinct_names([scan.name for scan in self.scans], NIFTI)
            endings = [".nii" if ends_in(s.name, (".nii",)) else ".nii.gz" for s in self.scans]
            paths = [path / (name + ending) for name, ending in zip(names, endings, strict=True)]
        for scan, target in zip(self.scans, paths, strict=True):
            _check_name(target)
            self._regressed_out(scan, sources).to_filename(target)

    def _regressed_out(self, scan: Scan, sources: list[int]) -> Any:
        """Fit all time courses to each voxel, and subtract the part of those that are to go.

        This is the partial regression that ``fsl_regfilt`` makes by default.
        """
        voxels = scan.voxels(self.mask)
        with single_blas():
            deviations = normalise(voxels, self._drift(scan))
            own = group.DualRegression(self._earlier_maps, self.options.resources)(voxels)
            del voxels
            weights = own.maps[:, sources] * deviations[:, None]
            values = scan.values()
            for volume, amounts in enumerate(own.timecourses[:, sources]):
                values[..., volume][self.mask] -= weights @ amounts
        return scan.image_like(values)


def _notes(maps: Array, mask: Array, scan: Scan) -> dict[str, list[str]]:
    """Return each map's peak, and its place in the scan's own coordinates."""
    peaks = [np.abs(column).argmax() for column in maps.T]
    places = np.argwhere(mask)[peaks] @ scan.affine[:3, :3].T + scan.affine[:3, 3]
    return {
        "peak z": [f"{value:.1f}" for value in maps[peaks, np.arange(len(peaks))]],
        "at x, y, z (mm)": [", ".join(str(round(mm)) for mm in place) for place in places],
    }


def _write_timecourses(path: Path, timecourses: Floats) -> None:
    headings = ",".join(f"source_{number + 1}" for number in range(timecourses.shape[1]))
    np.savetxt(path, timecourses, "%.7g", ",", header=headings, comments="")


def _check_name(path: StrPath) -> None:
    if not os.fspath(path).endswith(NIFTI):
        raise ValueError(f"{Path(path).name} does not name a scan; end it in .nii or .nii.gz")


def _save(image: Any, path: StrPath) -> None:
    _check_name(path)
    with atomic(path) as partial_path:
        image.to_filename(partial_path)

import csv
import os
import pickle
import tracemalloc
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import scan_scenes
from full_disk import files_limited_to
from scipy import fft, ndimage

import fastica_ext as fx
from fastica_ext.cli import main

MASK = scan_scenes.brain(3000)
MAPS = scan_scenes.networks(MASK, 4, np.random.default_rng(0))


def scan(seed, n_volumes=70):
    voxels, courses = scan_scenes.subject(MAPS, n_volumes, np.random.default_rng(seed), 5)
    cosines = fft.dct(courses, axis=0)
    cosines[: n_volumes * 4 // 128 + 1] = 0  # as the high-pass leaves them, at 2 s a volume
    return scan_scenes.image(MASK, voxels), fft.idct(cosines, axis=0)


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scan(1)[0].to_filename("a.nii.gz")
    scan(2, 50)[0].to_filename("b.nii")
    return ["a.nii.gz", "b.nii"]


def test_a_group_gives_maps_in_z_units_and_a_folder_for_each_run(runs):
    out = fx.separate(runs, "out")
    assert sorted(out.paths) == sorted(path for path in Path("out").rglob("*") if path.is_file())
    assert np.array_equal(out.mask, MASK)
    for name, least in ("out/maps.nii.gz", 0.8), ("out/b/maps.nii.gz", 0.7):
        image = nib.load(name)
        assert np.array_equal(image.affine, nib.load("b.nii").affine)
        values = image.get_fdata()
        assert not values[~MASK].any()
        assert fx.metrics.match(values[MASK], MAPS).correlation.min() > least
        background = values[MASK][MAPS.max(axis=1) < 0.01]
        assert np.allclose(background.std(axis=0), 1, atol=0.15)
    courses = np.loadtxt("out/b/timecourses.csv", delimiter=",", skiprows=1)
    assert np.allclose(courses, out.timecourses[1])
    assert fx.metrics.match(courses, scan(2, 50)[1]).correlation.min() > 0.9
    assert Path("out/report.html").read_text("utf-8").count("<section") == 4
    assert np.array_equal(pickle.loads(pickle.dumps(out)).fit.get_fdata()[MASK], out.sources)


def test_folders_of_an_earlier_fit_are_named(runs):
    fx.separate(runs, "out", n_sources=4)
    out = fx.separate(runs[0], "out", n_sources=4, force=True)
    assert ["From an earlier fit, and left as they were: a, b"] in out.describe()


def test_images_files_and_threads_give_the_same(runs):
    expected = fx.separate(runs, n_sources=4, n_threads=1).sources
    for images in [scan(1)[0], scan(2, 50)[0]], list(map(nib.load, runs)):
        assert np.array_equal(fx.separate(images, n_sources=4).sources, expected)


def test_a_small_budget_holds_and_changes_nothing():
    mask = scan_scenes.brain(20_000)
    rng = np.random.default_rng(0)
    voxels, _ = scan_scenes.subject(scan_scenes.networks(mask, 4, rng), 150, rng, 5)
    scan_scenes.image(mask, voxels).to_filename("long.nii")

    def separate_and_remove(name, **options):
        out = fx.separate(["long.nii", "long.nii"], name, n_sources=4, **options)
        fx.remove(out, "long.nii", [0], f"{name}.nii", **options)

    separate_and_remove("roomy")
    tracemalloc.start()
    separate_and_remove("tight", max_memory=6 << 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 << 20 < voxels.nbytes
    for file in "{}.nii", "{}/maps.nii.gz":
        tight, roomy = (nib.load(file.format(name)).dataobj for name in ("tight", "roomy"))
        assert np.allclose(tight, roomy, atol=0.01)

    with files_limited_to(1 << 20), pytest.raises(OSError, match="set TMPDIR"):
        fx.separate("long.nii", max_memory=6 << 20)


def test_remove_is_a_partial_regression(runs):
    assert main(["separate", "a.nii.gz", "-n", "4", "--highpass", "0.02", "-o", "out"]) == 0
    assert main(["remove", "out/maps.nii.gz", "a.nii.gz", "--sources", "1,3", "-o", "c.nii"]) == 0
    design = np.loadtxt("out/timecourses.csv", delimiter=",", skiprows=1)
    data = nib.load("a.nii.gz").get_fdata()
    weights = np.linalg.lstsq(np.c_[design, np.ones(70)], data[MASK].T, rcond=None)[0]
    data[MASK] -= (design[:, [0, 2]] @ weights[[0, 2]]).T
    cleaned = nib.load("c.nii")
    assert np.allclose(cleaned.get_fdata(), data, atol=0.01)
    assert cleaned.header.get_zooms() == nib.load("a.nii.gz").header.get_zooms()

    fx.remove("out/maps.nii.gz", runs, [0, 2], "both")
    assert sorted(os.listdir("both")) == runs
    assert np.array_equal(nib.load("both/a.nii.gz").get_fdata(), cleaned.get_fdata())


def test_saved_maps_give_a_new_subject_its_time_courses(runs):
    fx.separate("a.nii.gz", n_sources=4).save("fit.nii.gz")
    out = fx.separate("b.nii", "out", model="fit.nii.gz")
    assert fx.metrics.match(out.timecourses[0], scan(2, 50)[1]).correlation.min() > 0.9
    assert Path("out/b/maps.nii.gz").exists()


def test_masks_and_voxels_without_a_signal():
    image = scan(1)[0]
    values = image.get_fdata()
    values = values - values.mean(axis=3, keepdims=True)
    values[~MASK] = np.nan
    values[*np.argwhere(MASK)[5], 40] = np.nan
    centred = nib.Nifti1Image(values, image.affine)
    assert np.array_equal(fx.separate(centred, n_sources=4).mask, MASK)
    everything = nib.Nifti1Image(np.ones(MASK.shape, "u1"), image.affine)
    out = fx.separate(centred, n_sources=4, mask=everything)
    assert np.array_equal(out.mask, MASK)
    maps = out.fit.get_fdata()[MASK]
    assert fx.metrics.match(maps, MAPS).correlation.min() > 0.7
    assert np.allclose(maps[MAPS.max(axis=1) < 0.01].std(axis=0), 1, atol=0.15)


def test_smoothed_noise_is_not_counted():
    rng, mask = np.random.default_rng(0), scan_scenes.brain(20_000)
    noise = ndimage.gaussian_filter(rng.standard_normal((*mask.shape, 40)), (1, 1, 1, 0))[mask]
    signal = scan_scenes.networks(mask, 4, rng) @ rng.standard_normal((4, 40))
    out = fx.separate(scan_scenes.image(mask, 3 * signal + noise / noise.std()))
    assert out.sources.shape[1] == 4


def test_names_that_repeat_or_are_markup_stay_apart_and_text():
    paths = [Path(folder, "bold.nii") for folder in ("one", "&lt;two")]
    for seed, path in enumerate(paths):
        path.parent.mkdir()
        scan(seed)[0].to_filename(path)
    fx.separate(paths, "out", n_sources=4)
    assert Path("out/one_bold/maps.nii.gz").exists()
    page = Path("out/report.html").read_text("utf-8")
    assert "&amp;lt;two_bold" in page
    assert "&lt;two" not in page


def test_what_does_not_go_together_is_refused_by_name():
    image = scan(1)[0]
    image.slicer[1:].to_filename("cropped.nii")
    image.slicer[::-1].to_filename("flipped.nii")
    image.slicer[..., 0].to_filename("anatomy.nii")
    image.slicer[..., :4].to_filename("short.nii")
    Path("cut.nii.gz").write_bytes(Path("a.nii.gz").read_bytes()[:-3000])
    Path("cut.nii").write_bytes(Path("b.nii").read_bytes()[:-3000])
    Path("words.nii").write_text("no scan")
    for other, cause in [
        ("cropped.nii", "is not on the grid of a.nii.gz"),
        ("flipped.nii", "is not on the grid of a.nii.gz: its voxels lie"),
        ("anatomy.nii", "has 1 volume"),
        ("short.nii", "has 4 volumes"),
        *((name, "is not a whole NIfTI") for name in ("cut.nii.gz", "cut.nii", "words.nii")),
    ]:
        with pytest.raises(ValueError, match=f"{other} {cause}"):
            fx.separate(["a.nii.gz", other], "out", n_sources=4)
        assert not Path("out").exists()


def test_no_input_is_replaced_and_a_full_disk_leaves_nothing(runs):
    out = fx.separate(runs, "out", n_sources=4)
    with pytest.raises(ValueError, match="is an input"):
        fx.remove(out, runs, [0], ".", force=True)
    with pytest.raises(ValueError, match="is an input"):
        fx.separate(runs, "out", mask="out/mask.nii.gz", force=True)
    with files_limited_to(20_000), pytest.raises(OSError, match="too large"):
        fx.separate(runs, "more", n_sources=4)
    assert not Path("more").exists()


def test_a_real_study_has_a_source_that_follows_the_task(data):
    paths = sorted((data / "fmri").glob("*.nii.gz"))
    with pytest.warns(fx.IcaWarning, match="too few"):  # it is a single slice
        out = fx.separate(paths)
    seconds, task = np.arange(121) / out.rate, np.zeros((len(paths), 121))
    for during, path in zip(task, paths, strict=True):
        lines = path.with_name(path.name.replace("nii.gz", "tsv")).read_text().splitlines()
        for block in csv.DictReader(lines, delimiter="\t"):
            since = seconds - float(block["onset"])
            during[(since >= 0) & (since < float(block["duration"]))] = 1
    assert np.corrcoef(task.ravel(), np.vstack(out.timecourses).T)[0, 1:].max() > 0.5

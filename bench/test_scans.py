"""Group ICA of NIfTI files from start to exit, and its memory as the group grows."""

import subprocess
import sys
import time

import nibabel as nib
import numpy as np
import pytest
import scan_scenes
from harness import SMALL, peak_megabytes

import fastica_ext as fx

N_SUBJECTS, N_VOXELS, N_VOLUMES, K = (2, 2000, 40, 3) if SMALL else (20, 60_000, 200, 20)
CANICA = """
import sys
from nilearn.decomposition import CanICA
model = CanICA(n_components=int(sys.argv[1]), mask_strategy="background", random_state=0, n_jobs=2)
model.fit(sys.argv[2:]).components_img_.to_filename("canica.nii.gz")
"""


@pytest.fixture(scope="module")
def truth():
    mask = scan_scenes.brain(N_VOXELS)
    return mask, scan_scenes.networks(mask, K, np.random.default_rng(0))


def subject(maps, number):
    rng = np.random.default_rng([1, number])
    return scan_scenes.subject(maps, N_VOLUMES, rng, strength=8 if SMALL else 1)[0]


@pytest.mark.more
def test_against_canica(benchmark, truth, tmp_path):
    mask, maps = truth
    files = [f"sub-{number:02}.nii.gz" for number in range(N_SUBJECTS)]
    for number, name in enumerate(files):
        scan_scenes.image(mask, subject(maps, number)).to_filename(tmp_path / name)

    def run(*arguments):
        subprocess.run([sys.executable, *arguments, *files], cwd=tmp_path, check=True)

    def recovery(name):
        found = nib.load(tmp_path / name).get_fdata()[mask]
        return float(fx.metrics.match(found, maps).correlation.mean())

    command = "-m", "fastica_ext", "separate", "--force", "-n", str(K)
    benchmark.pedantic(run, command, rounds=1 if SMALL else 2)
    benchmark.group, info = "Brain scans", benchmark.extra_info
    info.update(case="20 subjects, from start to exit", objective=recovery("sources/maps.nii.gz"))
    assert info["objective"] > 0.8
    if SMALL:
        return
    pytest.importorskip("nilearn")
    start = time.perf_counter()
    run("-c", CANICA, str(K))
    info.update(peer="nilearn's CanICA", peer_seconds=time.perf_counter() - start)
    info["peer_objective"] = recovery("canica.nii.gz")


@pytest.mark.more
def test_memory_grows_only_by_the_results(benchmark, truth, tmp_path):
    """The group is a few files again and again, which costs the same as different ones."""
    files = [tmp_path / f"{number}.npy" for number in range(2 if SMALL else 4)]
    for number, path in enumerate(files):
        np.save(path, subject(truth[1], number))

    def beyond_results(count):
        group = []
        arrays = [files[number % len(files)] for number in range(count)]
        peak = peak_megabytes(lambda: group.append(fx.group_ica(arrays, K)))
        results = [*group[0].own_maps, *group[0].timecourses]
        return peak - sum(each.nbytes for each in results) / 1e6

    few = beyond_results(N_SUBJECTS)
    many = benchmark.pedantic(beyond_results, (10 * N_SUBJECTS,), rounds=1)
    benchmark.group = "Brain scans"
    note = f"{many:.0f} MB beside the results; {few:.0f} MB for 20"
    benchmark.extra_info.update(case="`group_ica` of 200 subjects", note=note)
    assert SMALL or many < 1.05 * few

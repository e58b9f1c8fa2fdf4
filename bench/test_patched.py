"""Packages that call scikit-learn's FastICA give the same results under `patch_sklearn`."""

import numpy as np
import pytest
import scan_scenes
from harness import SMALL

import fastica_ext as fx

pytestmark = [pytest.mark.more, pytest.mark.skipif(SMALL, reason="the peers are slow to import")]
K = 8


def scene(n_subjects):
    rng, mask = np.random.default_rng(0), scan_scenes.brain(8000)
    maps = scan_scenes.networks(mask, K, rng)
    return mask, [scan_scenes.subject(maps, 80, rng, 3)[0] for _ in range(n_subjects)]


def canica():
    decomposition = pytest.importorskip("nilearn.decomposition")
    mask, subjects = scene(3)
    model = decomposition.CanICA(
        n_components=K, mask_strategy="background", random_state=0, n_jobs=2
    )
    return model.fit([scan_scenes.image(mask, voxels) for voxels in subjects]).components_.T


def tedana(method):
    decomposition = pytest.importorskip("tedana.decomposition")
    voxels = scene(1)[1][0].astype(float)
    return decomposition.tedica(voxels, K, 0, ica_method=method, n_robust_runs=8, n_threads=2)[0]


def robustica():
    model = pytest.importorskip("robustica").RobustICA(
        n_components=K, robust_runs=10, random_state=0, n_jobs=2, verbose=False
    )
    return model.fit_transform(scene(1)[1][0].astype(float))[0]


PACKAGES = {
    "nilearn's CanICA": canica,
    "tedana, FastICA": lambda: tedana("fastica"),
    "tedana, robustica": lambda: tedana("robustica"),
    "robustica": robustica,
}


@pytest.mark.parametrize("package", PACKAGES)
def test_same_results(benchmark, package):
    expected = PACKAGES[package]()
    with fx.patch_sklearn():
        found = benchmark.pedantic(PACKAGES[package], rounds=1)
    assert found.shape == expected.shape
    agreement = float(fx.metrics.match(found, expected).correlation.min())
    benchmark.extra_info["agreement"] = agreement
    assert agreement > 0.999

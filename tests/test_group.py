import tracemalloc

import numpy as np
import pytest
import scan_scenes

import fastica_ext as fx


@pytest.fixture(scope="module")
def study():
    rng = np.random.default_rng(0)
    maps = scan_scenes.networks(scan_scenes.brain(3000), 4, rng)
    subjects = [scan_scenes.subject(maps, length, rng, 6) for length in (40, 55, 30)]
    return maps, *zip(*subjects, strict=True)


@pytest.mark.parametrize("n_components", [4, "auto"])
def test_maps_and_time_courses_are_recovered(study, n_components):
    maps, subjects, courses = study
    group = fx.group_ica(subjects, n_components)
    assert group.maps.shape == maps.shape
    assert np.corrcoef(maps.T, group.maps.T)[:4, 4:].max(axis=1).min() > 0.9  # with their signs
    for found, true in zip(group.timecourses, courses, strict=True):
        assert fx.metrics.match(found, true).correlation.min() > 0.9


def test_dual_regression_is_two_least_squares(study):
    _, subjects, _ = study
    group = fx.group_ica(subjects, 4)
    X = subjects[1] - subjects[1].mean(axis=1, keepdims=True)
    courses = np.linalg.lstsq(np.c_[group.maps, np.ones(len(X))], X, rcond=None)[0][:4].T
    assert np.allclose(group.timecourses[1], courses, atol=1e-4)
    own = np.linalg.lstsq(courses, X.T, rcond=None)[0].T
    assert np.allclose(group.own_maps[1], own, atol=1e-3)


def test_units_baselines_and_storage_change_nothing(study, tmp_path):
    _, subjects, _ = study
    np.save(tmp_path / "first.npy", subjects[0])
    baseline = np.random.default_rng(0).uniform(0, 1e4, (len(subjects[0]), 1))
    others = [tmp_path / "first.npy", 1e3 * subjects[1] + baseline, 1e-25 * subjects[2]]
    before = others[1].copy()
    assert np.allclose(fx.group_ica(others, 4).maps, fx.group_ica(subjects, 4).maps, atol=0.01)
    assert np.array_equal(others[1], before)


def test_subjects_in_temporary_files_give_the_same(study):
    roomy, tight = fx.group_ica(study[1], 4), fx.group_ica(study[1], 4, max_memory=1 << 20)
    assert np.allclose(tight.maps, roomy.maps, atol=1e-3)
    assert np.allclose(tight.own_maps[2], roomy.own_maps[2], atol=1e-3)


def test_memory_grows_only_by_the_results(study):
    def beyond_results(count):
        tracemalloc.start()
        group = fx.group_ica([study[1][1]] * count, 4)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - sum(own.nbytes for own in group.own_maps)

    assert beyond_results(20) <= beyond_results(4)


def test_what_is_no_group_is_refused(study):
    X = study[1][0]
    holed = X.copy()
    holed[7, 3] = np.nan
    for arrays, cause in [
        (X, "one subject"),
        (iter([X]), "read twice"),
        ([], "empty"),
        ([X, X[1:]], r"arrays\[1\].*same voxels"),
        ([X.T], "transpose"),
        ([X, holed], r"arrays\[1\] has NaN or infinity in row 7"),
        ([X, 0 * X], "no signal"),
        ([X, X[:, :3]], r"arrays\[1\] has 3 volumes"),
        (["a.nii.gz"], "separate"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fx.group_ica(arrays, 4)

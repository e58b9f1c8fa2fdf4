import numpy as np
import pytest
from dirty_cases import counts, mixed, peaked

import fastica_ext as fx
from fastica_ext.preprocessing import Preprocessing, prepare
from fastica_ext.recordings import as_recording
from fastica_ext.recordings.sensors import SensorInfo


def rank(X, n_components=None, **known):
    recording = as_recording(X)
    recording.sensors = SensorInfo(**known)
    return prepare(recording, Preprocessing(n_components, clean=False))


@pytest.mark.parametrize("share", [0.5, 0.3, 0.03])
def test_a_yes_or_no_cause_is_no_rounding(share):
    rng = np.random.default_rng(0)
    age, dose = rng.integers(0, 80, (2, 2000))
    X = np.column_stack([age, dose, age + dose + (rng.random(2000) < share)])
    assert rank(X).whitening.rank == 3


def test_a_wave_under_one_step_is_no_rounding():
    rng = np.random.default_rng(0)
    X = 20 * peaked(rng, 5000, 2) @ [[1, 1, 1], [1, 0, -1]]
    assert rank(np.rint(X)).whitening.rank == 2
    assert rank(np.rint(X + np.outer(np.sin(np.arange(5000) / 9), [0, 0.5, 0]))).whitening.rank == 3


def test_a_count_of_components_gets_all_that_is_not_empty():
    rng = np.random.default_rng(0)
    X = mixed(rng, peaked(rng, k=3), 4)
    assert fx.whiten(counts(X, 8000))[0].shape[1] == 3
    assert fx.whiten(counts(X, 8000), 4)[0].shape[1] == 4
    assert rank(X.astype("f4"), 4).whitening.rank == 3


def test_what_is_known_of_the_sensors_holds():
    rng = np.random.default_rng(0)
    X = mixed(rng, peaked(rng, k=3), 5) + 1e-4 * rng.standard_normal((20_000, 5))
    assert rank(X).whitening.rank == 5
    assert rank(X, 5, rank=4).whitening.rank == 4
    assert rank(X, 5, noise=np.full(5, 1e-4)).whitening.rank == 3
    assert rank(X, noise=np.array([0, np.inf, 0, 0, 0])).left_out.flat_channels == (1,)

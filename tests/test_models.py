"""Both kinds of fit are applied in one way, and one driver counts every step."""

from pathlib import Path

import numpy as np
import pytest

import fastica_ext as fx
from fastica_ext.solvers import METHODS

SAVED_ROOM = Path(__file__).parent / "saved" / "version_1_room.npz"
X = np.random.default_rng(0).laplace(size=(1024, 2)) @ [[1, 0.5], [0.3, 1]] + [1, 2]


@pytest.fixture(params=["instant", "room"])
def model(request):
    return fx.ica(X) if request.param == "instant" else fx.load(SAVED_ROOM)


def test_a_room_of_version_1_opens_whole():
    fit = fx.load(SAVED_ROOM)
    assert (fit.kind, fit.rate, fit.taps.shape) == ("room", 200, (2, 2, 160))
    assert np.allclose(fit.mean, [0.99379019, 1.95142459])
    expected = [[-2.78905452, -0.53408346], [-0.00984635, -0.03263173]]
    assert np.allclose(fit.transform(X)[500:502], expected)


@pytest.mark.parametrize(("given", "made"), [("f4", "f4"), ("f8", "f8"), ("i2", "f8")])
def test_same_dtypes_blocks_and_out(model, given, made, tmp_path):
    samples = (100 * X).astype(given)
    S = model.transform(samples)
    assert S.dtype == made
    assert np.array_equal(np.concatenate([block for _, block in model.blocks(samples)]), S)
    out = np.empty_like(S)
    assert model.transform(samples, out) is out
    assert np.array_equal(out, S)
    assert np.array_equal(model.transform(samples, out=tmp_path / "S.npy"), S)


def test_out_may_not_be_the_input(model):
    with pytest.raises(ValueError, match="overwrite"):
        model.transform(X, out=X)


@pytest.mark.filterwarnings("ignore:all sound comes from one direction")
def test_room_functions_take_arrays_and_paths(tmp_path):
    np.save(path := tmp_path / "X.npy", X)
    assert np.array_equal(fx.rooms.fit_room(X, 200).taps, fx.rooms.fit_room(path, 200).taps)
    long = np.random.default_rng(1).laplace(size=(20_000, 2)) @ [[1, 0.5], [0.3, 1]]
    assert fx.rooms.delay_score(long, 8000) < 2
    assert not fx.rooms.needs_room(long, 8000)


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize("max_iter", [1, 2, 5])
@pytest.mark.parametrize("tol", [0, 1e-12])
@pytest.mark.parametrize("method", sorted(set(METHODS) - {"deflation"}))
def test_every_step_is_counted_once(method, tol, max_iter):
    rng, seen = np.random.default_rng(0), []
    S = rng.laplace(size=(40_000, 3)) * rng.lognormal(size=(40, 3)).repeat(1000, axis=0)
    fit = fx.ica(
        S @ rng.random((3, 3)), method=method, tol=tol, max_iter=max_iter, callback=seen.append
    )
    assert len(seen) == fit.n_iter <= max_iter
    assert tol or fit.n_iter == max_iter

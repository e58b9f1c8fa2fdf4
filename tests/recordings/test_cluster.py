import os

import dask.array as da
import numpy as np
import psutil
import pytest
from cloudpickle import dumps
from colours import coloured
from loopback import two_workers

import fastica_ext as fx
from fastica_ext._base.resources import Resources
from fastica_ext.recordings import as_recording
from fastica_ext.solvers import METHODS

A = fx.signals.random_mixing(4)


def mixture(rows, chunk):
    """A lazy recording, made where it is used. Its sources swell and fade, to suit any method."""
    S = da.random.default_rng(0).laplace(size=(rows, 4), chunks=(chunk, 4))
    loudness = 1.5 + da.sin(da.arange(rows, chunks=chunk)[:, None] * np.array([1, 2, 3, 5]) / 900)
    return (S * loudness).map_blocks(np.dot, A.T, dtype=float)


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


@pytest.mark.parametrize("method", METHODS)
def test_a_cluster_gives_the_arrays_answer(client, method):
    X = mixture(60_000, 20_000).compute()
    X = da.from_array(coloured(X @ np.linalg.inv(A.T)) @ A.T, (20_000, 4)).persist()
    fit, expected = fx.ica(X, method=method), fx.ica(X.compute(), method=method)
    assert fit.converged
    assert fx.metrics.amari_distance(fit.unmixing, A) < 0.01
    np.testing.assert_allclose(fit.unmixing, expected.unmixing, atol=1e-4)


def test_a_mask_and_a_callable_reach_the_workers(client):
    X = mixture(60_000, 20_000).rechunk((25_000, 3))
    options = {"contrast": lambda a: -np.tanh(2 * a), "mask": np.arange(60_000) % 9000 < 7000}
    fit, expected = fx.ica(X, **options), fx.ica(X.compute(), **options)
    assert fit.n_samples == options["mask"].sum()
    np.testing.assert_allclose(fit.unmixing, expected.unmixing, atol=1e-4)


def test_sources_are_lazy_or_fill_an_array_of_this_process(client):
    X = mixture(60_000, 25_000)
    samples = X.compute()
    fit = fx.ica(samples)
    expected = (samples - fit.mean) @ fit.unmixing.T
    lazy, out = fit.transform(X), np.zeros(X.shape)
    assert lazy.chunks == X.chunks
    np.testing.assert_allclose(lazy.compute(), expected, atol=1e-12)
    fit.transform(X, out=out)
    np.testing.assert_allclose(out, expected, atol=1e-12)


def test_rows_arrive_as_the_kernels_need_them(client):
    X = mixture(60_000, 20_000).persist()
    recording, samples = as_recording(X, Resources()), X.compute()
    for count in 1, 100, 2000, 10_000, 60_000:  # a message's layout depends on its size
        rows = recording.take(np.arange(count))
        assert rows.flags.aligned
        assert np.array_equal(rows, samples[:count])


def test_a_workers_refusal_names_the_sample(client):
    X = mixture(60_000, 20_000)
    X[45_678, 2] = np.nan
    with pytest.raises(ValueError, match="NaN at sample 45,678, channel 2"):
        fx.ica(X)


def test_little_travels(client, monkeypatch):
    X = mixture(4_000_000, 500_000).persist()
    X.sum().compute()
    sizes, get = [], client.get

    def measured(graph, *arguments, **options):
        result = get(graph, *arguments, **options)
        sizes.append(len(dumps(graph)) + len(dumps(result)))
        return result

    def between_workers():
        return sum(
            client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()
        )

    monkeypatch.setattr(client, "get", measured)
    before = between_workers()
    assert fx.ica(X).converged
    subsample, *passes = sizes
    assert 2 <= len(passes) <= 5
    assert max(passes) < 20_000
    assert subsample + between_workers() - before < X.nbytes / 50


def test_a_fit_outlives_a_worker(client):
    X = mixture(200_000, 25_000).persist()
    steps = []
    options = {"w_init": np.eye(4)}  # no subsample: every step is a pass on the cluster
    expected = fx.ica(X, **options)
    address = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
    worker = psutil.Process(client.run(os.getpid)[address])

    def stop_the_worker(W):
        steps.append(W)
        if len(steps) == 1:
            worker.kill()

    fit = fx.ica(X, callback=stop_the_worker, **options)
    assert len(steps) > 2
    assert address not in client.nthreads()
    assert np.array_equal(fit.unmixing, expected.unmixing)

"""`ica` on a Dask array held in memory, against scikit-learn on the same samples in one array."""

import functools

import dask
import dask.array as da
import pytest
from harness import gradient_of, mixture, more
from loopback import two_workers
from sklearn.decomposition import FastICA

import fastica_ext as fx

SCHEDULERS = {
    "one thread": functools.partial(dask.config.set, scheduler="threads", num_workers=1),
    "two threads": functools.partial(dask.config.set, scheduler="threads", num_workers=2),
    "two processes": two_workers,
}


@pytest.fixture(scope="module", params=[more("one thread"), "two threads", "two processes"])
def scheduler(request):
    with SCHEDULERS[request.param]():
        yield request.param


@pytest.mark.filterwarnings("ignore:Sending large graph")  # the samples, once, before the timing
@pytest.mark.parametrize(("k", "n"), [(8, 4_000_000), more(64, 400_000)])
def test_fit(compare, benchmark, scheduler, k, n):
    X = mixture(k, n)
    chunked = da.from_array(X, (len(X) // 4, k), name=False).persist()
    chunked.sum().compute()  # waits until the workers hold it
    if scheduler == "two processes":
        benchmark.extra_info["note"] = "memory is the client's alone"
    fit = compare(
        "Synthetic data",
        f"{n:,} × {k}, float32, Dask on {scheduler}",
        lambda: fx.ica(chunked),
        "scikit-learn",
        lambda: FastICA(whiten_solver="eigh", random_state=0).fit(X),
        gradients=(
            lambda fit: gradient_of(X, fit.unmixing),
            lambda fit: gradient_of(X, fit.components_),
        ),
    )
    assert fit.converged

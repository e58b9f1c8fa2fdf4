import contextlib

from distributed import Client, LocalCluster


@contextlib.contextmanager
def two_workers():
    """A client of two single-threaded processes that listen on loopback alone."""
    # Even with no dashboard the scheduler serves its health, by default on a fixed port.
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=http,
    )
    with cluster, Client(cluster) as client:
        yield client

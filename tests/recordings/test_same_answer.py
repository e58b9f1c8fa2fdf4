import itertools

import dask.array as da
import dirty_cases
import numpy as np
import pytest

import fastica_ext as fx
from fastica_ext.solvers import METHODS

# Every method meets a case of each kind, and every case meets a method.
KINDS = ["sub_and_super_gaussian", "volts_and_tesla_f32", "silence_95", "rail_on_any_channel"]
PAIRS = {*itertools.product(KINDS, METHODS), *zip(dirty_cases.CASES, itertools.cycle(METHODS))}


# What the data cannot tell is not in question here.
@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize(("name", "method"), sorted(PAIRS))
def test_array_map_file_and_dask_agree(tmp_path, name, method):
    X, path = dirty_cases.build(name).X, tmp_path / "X.npy"
    np.save(path, X)
    expected = fx.ica(X, method=method)
    # Rounding may move a stop at the noise by a step; the sampling error is about 1 / √n.
    allowed = 0.25 / np.sqrt(expected.n_samples) if expected.stopped_by == "noise" else 1e-4
    memory = max(X.nbytes // 2, 1 << 20)  # too little to keep the file
    stores = {
        "map": np.load(path, mmap_mode="r"),
        "file": path,
        "dask": da.from_array(X, (len(X) // 3 - 1, 4), name=False),
    }
    for kind, store in stores.items():
        fit = fx.ica(store, method=method, max_memory=memory)
        assert (fit.left_out, fit.converged) == (expected.left_out, expected.converged), kind
        assert fx.metrics.amari_distance(fit.unmixing, expected.mixing) < allowed, kind

import numpy as np
import pytest
from complex_cases import decorrelated, gaussian, mixed, step

import fastica_ext as fx
from fastica_ext import _kernels


@pytest.mark.kernels
@pytest.mark.parametrize("architecture", _kernels.architectures())
@pytest.mark.parametrize(("dtype", "error"), [("complex64", 1e-4), ("complex128", 1e-10)])
def test_a_step_is_the_published_one(architecture, dtype, error):
    rng = np.random.default_rng(2)
    Z = fx.whiten(mixed(rng, ["BPSK", "BPSK", "16-QAM", "heavy", "heavy and real"], 1001)[0])[0]
    start, seen = decorrelated(gaussian(rng, 5, 5)), []
    before = _kernels.architecture()
    _kernels.use_architecture(architecture)
    try:
        with pytest.warns(fx.IcaWarning, match="Gaussian"):  # after one step they are still mixed
            fx.ica(
                Z.astype(dtype), whiten=False, clean=False, w_init=start, tol=0, max_iter=1,
                callback=seen.append,
            )  # fmt: skip
    finally:
        _kernels.use_architecture(before)
    # We leave out the part of the step that only turns a source's phase.
    Y = start @ Z.T
    pseudo_slope = -(Y**2 / (1 + np.abs(Y) ** 2) ** 2).mean(axis=1)
    turn = 1j * (pseudo_slope * (Y**2).mean(axis=1).conj()).imag
    expected = step(start, Z.T, Z.T @ Z / len(Z), plus=turn[:, None] * start)
    assert np.abs(seen[0] - expected).max() < error

"""scikit-learn's own tests of FastICA, from the installed package, run on our two names."""

import numpy as np
import pytest
from sklearn.decomposition.tests import test_fastica as upstream

import fastica_ext as fx

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
globals().update({name: test for name, test in vars(upstream).items() if name.startswith("test_")})


@pytest.fixture(autouse=True)
def our_names(monkeypatch):
    monkeypatch.setattr(upstream, "FastICA", fx.FastICA)
    monkeypatch.setattr(upstream, "fastica", fx.fastica)


@pytest.fixture(params=[np.float32, np.float64])
def global_dtype(request):
    return request.param


@pytest.fixture(params=[42, 0, 1])
def global_random_seed(request):
    return request.param

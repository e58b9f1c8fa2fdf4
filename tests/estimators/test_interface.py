"""Both classes in scikit-learn's machinery, and `ICA` against `ica`."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import check_estimator

import fastica_ext as fx

S = np.random.default_rng(0).laplace(size=(3000, 3))
X = S @ np.random.default_rng(1).standard_normal((3, 3))
both = pytest.mark.parametrize("kind", [fx.FastICA, fx.ICA])


@both
@pytest.mark.filterwarnings("ignore::UserWarning")  # its arrays are tiny, and many are Gaussian
def test_check_estimator(kind):
    statuses = [check["status"] for check in check_estimator(kind())]
    assert statuses.count("passed") > 40


@both
def test_a_grid_search_in_two_processes(kind):
    pipeline = Pipeline([("ica", kind(random_state=0)), ("classify", LogisticRegression())])
    search = GridSearchCV(pipeline, {"ica__n_components": [1, 3]}, cv=2, n_jobs=2)
    search.fit(X, S[:, 0] > 0)
    assert search.best_params_ == {"ica__n_components": 3}
    assert search.best_score_ > 0.97


@both
def test_pickling_and_cloning(kind):
    model = kind(2, random_state=3).fit(X)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transform(X), model.transform(X))
    assert np.array_equal(clone(model).fit_transform(X), model.transform(X))


@both
def test_data_frames(kind):
    table = pd.DataFrame(X, columns=list("abc"), index=np.arange(len(X)) + 5)
    model = kind(2, random_state=0).set_output(transform="pandas")
    for sources in (model.fit_transform(table), model.transform(table)):
        assert list(sources) == [f"{kind.__name__.lower()}{i}" for i in range(2)]
        assert sources.index.equals(table.index)
    assert list(model.feature_names_in_) == list("abc")
    assert model.inverse_transform(sources).shape == X.shape
    with pytest.raises(ValueError, match="feature names"):
        model.transform(table[list("bac")])


@pytest.mark.parametrize("options", [{}, {"method": "infomax", "n_components": 2, "tol": 1e-4}])
def test_ica_is_the_function(options):
    mask = np.arange(len(X)) >= 100
    model = fx.ICA(**options).fit(np.where(mask[:, None], X, np.nan), mask=mask)
    fit = fx.ica(X, mask=mask, **options)
    assert np.array_equal(model.components_, fit.unmixing)
    assert np.array_equal(model.transform(X), fit.transform(X))
    assert model.n_iter_ == model.result_.n_iter == fit.n_iter


def test_ica_takes_a_file_and_a_random_state(tmp_path):
    np.save(path := tmp_path / "X.npy", X)
    model = fx.ICA(random_state=np.random.RandomState(0))
    assert np.allclose(model.fit_transform(path), fx.ica(X).transform(X), atol=1e-3)
    assert model.n_features_in_ == 3


def test_ica_keeps_dask_arrays_lazy():
    da = pytest.importorskip("dask.array")
    sources = fx.ICA().fit_transform(da.from_array(X, (1000, 3)))
    assert np.allclose(sources.compute(), fx.ica(X).transform(X), atol=1e-3)


@pytest.mark.parametrize(("name", "extra"), [("FastICA", "sklearn"), ("mne", "mne")])
def test_a_missing_extra_is_named(name, extra):
    code = f"import sys, fastica_ext; sys.modules[{extra!r}] = None; fastica_ext.{name}"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert f'pip install "fastica_ext[{extra}]"' in run.stderr

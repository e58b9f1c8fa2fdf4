import pickle
import sys
from types import ModuleType

import joblib
import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from sklearn import decomposition

import fastica_ext as fx

THEIRS = decomposition.FastICA


def imported(monkeypatch, name, code):
    monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
    exec(code, vars(module))
    return module


def test_earlier_and_later_imports_are_patched_and_restored(monkeypatch):
    code = "from sklearn.decomposition import FastICA as Model, fastica"
    early = imported(monkeypatch, "early", code)
    with fx.patch_sklearn():
        late = imported(monkeypatch, "late", code)
        on_purpose = imported(monkeypatch, "on_purpose", "from fastica_ext import FastICA")
        for module in early, late:
            assert issubclass(module.Model, fx.FastICA)
            assert module.fastica.__module__.startswith("fastica_ext")
    for module in early, late:
        assert (module.Model, module.fastica) == (THEIRS, decomposition.fastica)
    assert decomposition.fastica.__module__.startswith("sklearn")
    assert on_purpose.FastICA is fx.FastICA


def test_it_holds_until_every_patch_is_undone():
    patch = fx.patch_sklearn()
    with pytest.raises(ZeroDivisionError), fx.patch_sklearn() as inner:
        inner.undo()
        raise ZeroDivisionError
    assert issubclass(decomposition.FastICA, fx.FastICA)
    patch.undo()
    assert decomposition.FastICA.__module__.startswith("sklearn")


def test_results_are_the_same_and_pickles_open():
    X = np.random.default_rng(0).laplace(size=(2000, 3)) @ np.triu(np.ones((3, 3)))
    theirs = decomposition.FastICA(random_state=0).fit(X)
    with fx.patch_sklearn():
        saved = pickle.dumps([theirs, decomposition.FastICA(random_state=0).fit(X)])
        sources = decomposition.fastica(X, random_state=0)[2]
    for model in pickle.loads(saved):
        assert np.allclose(model.transform(X), sources)


def test_workers_follow_the_patch():
    def owner():
        from sklearn.decomposition import FastICA

        return FastICA.__module__.partition(".")[0]

    def owners():
        return set(joblib.Parallel(2)(joblib.delayed(owner)() for _ in range(4)))

    try:
        with fx.patch_sklearn():
            assert owners() == {"fastica_ext"}
        assert owners() == {"sklearn"}
    finally:
        get_reusable_executor(reuse=True).shutdown()

"""One `separate`, one `remove` and one result, for every kind of input."""

import pickle
import re
import sys
import types
from pathlib import Path

import h5py
import mne
import numpy as np
import pandas as pd
import pytest
import soundfile
from dirty_cases import mixed, peaked

import fastica_ext as fx
from fastica_ext.cli import main
from fastica_ext.metrics import match
from fastica_ext.recordings import kinds

N, RATE = 8000, 200
NAMES = ["Fp1", "Cz", "O1"]
S = peaked(np.random.default_rng(0), N, 3)
X = mixed(np.random.default_rng(1), S) / 20

pytestmark = pytest.mark.filterwarnings("ignore:.*(hold glitches|not been high-pass|MNE naming)")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("error"):
        yield


def frame(X):
    names = [*NAMES, *(f"E{i}" for i in range(3, X.shape[1]))]
    return pd.DataFrame(X, columns=names)


def raw(X):
    return mne.io.RawArray(X.T, mne.create_info(list(frame(X)), RATE, "eeg"))


def written(name, write):
    def make(X):
        write(name, X)
        return name

    return make


INPUTS = {
    "array": np.array,
    "npy": written("x.npy", np.save),
    "wav": written("x.wav", lambda name, X: soundfile.write(name, X, RATE, "DOUBLE")),
    "frame": frame,
    "csv": written("x.csv", lambda name, X: frame(X).to_csv(name, index=False)),
    "raw": raw,
    "fif": written("x.fif", lambda name, X: raw(X).save(name, overwrite=True)),
}
each_input = pytest.mark.parametrize("make", INPUTS.values(), ids=INPUTS)


def values(cleaned):
    return cleaned.get_data().T if isinstance(cleaned, mne.io.BaseRaw) else np.asarray(cleaned)


@each_input
def test_the_result_is_one_class_and_pickles(make):
    out = fx.separate(make(X))
    twin = pickle.loads(pickle.dumps(out))
    assert type(out) is type(twin) is fx.Separation
    assert np.array_equal(twin.sources, out.sources)
    assert match(twin.sources, S).correlation.min() > 0.99
    assert twin.describe() == out.describe()
    twin.save("fit.npz")
    again = fx.separate(make(X), model=fx.load("fit.npz"))
    assert np.allclose(again.sources, out.sources, atol=1e-4)


@each_input
def test_left_out_says_which_samples_went_and_clean_false_keeps_them(make):
    damaged = X.copy()
    damaged[1000:1400] = 0
    damaged[5000, 1] = 900
    rows = fx.separate(make(damaged)).left_out.rows
    assert rows.tolist() == [[1000, 1400], [5000, 5001]]
    kept = fx.separate(make(np.where(damaged == 900, X, damaged)), clean=False).left_out
    assert (kept.silent, kept.rows.shape) == (0, (0, 2))


@each_input
def test_auto_counts_the_sources(make):
    rng = np.random.default_rng(0)
    noisy = mixed(rng, S, 20) / 20 + 1e-3 * rng.standard_normal((N, 20))
    assert fx.separate(make(noisy), n_sources="auto").sources.shape == (N, 3)


@each_input
def test_the_seed_gives_the_start(make):
    def sources(seed):
        return fx.separate(make(X), random_state=seed, method="fastica").sources

    assert np.array_equal(sources(1), sources(1))
    assert not np.array_equal(sources(1), sources(2))


@each_input
def test_remove_counts_from_zero(make):
    given = make(X)
    out = fx.separate(given)
    source = np.abs(np.corrcoef(out.sources[:, 0], S.T)[0, 1:]).argmax()
    share = np.outer(S[:, source], np.linalg.lstsq(S, X, rcond=None)[0][source])
    cleaned = fx.remove(out, given, [0])
    assert (values(cleaned) - (X - share)).std() < 0.05 * share.std()
    assert np.array_equal(values(fx.remove(out.fit, given, 0)), values(cleaned))
    with pytest.raises(ValueError, match="numbered 0 to 2"):
        fx.remove(out, given, [3])


@pytest.mark.parametrize("kind", ["npy", "wav", "csv", "fif"])
def test_remove_writes_what_the_command_does(kind):
    name = INPUTS[kind](X)
    fx.separate(name).save("fit.npz")
    assert fx.remove("fit.npz", name, [0, 2], f"a.{kind}") == Path(f"a.{kind}")
    assert main(["remove", "fit.npz", name, "--sources", "1,3", "-o", f"b.{kind}"]) == 0
    ours, theirs = (values(fx.remove("fit.npz", f"{x}.{kind}", [])) for x in "ab")
    assert np.array_equal(ours, theirs)
    assert np.allclose(ours, values(fx.remove("fit.npz", name, [0, 2])), atol=1e-6)


def test_a_data_frame_keeps_its_other_columns():
    table = frame(X).assign(note="a", Time=np.arange(N) / RATE).set_index(np.arange(N) + 7)
    table.loc[9, "Cz"] = np.nan
    before = table.copy()
    with pytest.warns(fx.IcaWarning, match="1 of the rows lack"):
        cleaned = fx.remove(fx.separate(table), table, [1])
    assert table.equals(before)
    assert cleaned[["note", "Time"]].equals(table[["note", "Time"]])
    assert cleaned.loc[9].equals(table.loc[9])
    assert np.linalg.matrix_rank(np.cov(cleaned.drop(9)[NAMES].T), 1e-9) == 2


def test_a_raw_is_neither_changed_nor_followed():
    given = raw(np.column_stack([X, S[:, 0]])).rename_channels({"E3": "EOG"})
    given.info["subject_info"] = {"last_name": "Surname"}
    given.annotations.append(10, 1, "BAD")
    before = given.copy()
    out = fx.separate(given, "out")
    assert mne.utils.object_diff(given.info, before.info) == ""
    assert np.array_equal(given.get_data(), before.get_data())
    assert (out.channels, out.skipped) == (tuple(NAMES), {"eog": ["EOG"]})
    assert out.left_out.rows.tolist() == [[2000, 2200]]
    given.apply_function(lambda x: 0 * x)
    assert match(out.sources, S).correlation.min() > 0.99
    fx.remove(out, before, [0], "clean.edf")
    assert mne.io.read_raw("clean.edf").ch_names == before.ch_names


def test_load_opens_the_fit_that_was_written():
    out = fx.separate(INPUTS["fif"](X), "out")
    fit = fx.load("out/fit-ica.fif")
    assert type(fit) is type(out.fit)
    assert np.allclose(values(fx.remove(fit, "x.fif", 1)), values(fx.remove(out, "x.fif", 1)))
    out.save("fit.npz")
    assert np.allclose(fx.load("fit.npz").transform("x.fif"), out.sources, atol=1e-6)


def test_ica_takes_a_frames_channels_by_name_as_from_its_file():
    table = frame(X).assign(Time=np.arange(N) / RATE, Battery=80)
    table.to_csv("x.csv", index=False)
    fit = fx.ica(table)
    assert fit.channels == fx.ica("x.csv").channels == fx.separate(table).channels == tuple(NAMES)
    assert "Time (times); Battery (constant)" in repr(fit)
    assert np.array_equal(fit.transform(table.iloc[:, ::-1]), fit.transform(table))
    fit.save("fit.npz")
    assert fx.load("fit.npz").skipped == fit.skipped
    assert fx.ICA().fit(table).result_.channels == tuple(table)


def test_the_manuals_new_format_works_everywhere(monkeypatch):
    page = (Path(__file__).parents[1] / "docs" / "architecture.md").read_text("utf-8")
    module = types.ModuleType("fastica_ext.formats.hdf5")
    exec(re.search(r"(?s)```python\n(.*?)```", page)[1], vars(module))
    monkeypatch.setitem(sys.modules, module.__name__, module)
    line = re.search(r"(?m)^ *(Kind\(.*\)),$", page)[1]
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, eval(line, vars(kinds))])

    with h5py.File("x.h5", "w") as file:
        file["samples"] = X
    assert match(fx.ica("x.h5").transform("x.h5"), S).correlation.min() > 0.99
    assert main(["separate", "x.h5", "--save", "fit"]) == 0
    assert match(np.load("sources/sources.npy"), S).correlation.min() > 0.99
    assert main(["remove", "fit", "x.h5", "--sources", "1", "-o", "y.h5"]) == 0
    with h5py.File("y.h5") as file:
        assert np.allclose(file["samples"], fx.load("fit").remove(X, [0]))


def test_a_fit_can_be_given_by_its_path_and_is_not_replaced(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(4000, 3)) @ rng.standard_normal((3, 3))
    fit = fx.ica(X)
    fit.save(tmp_path / "fit.npz")
    np.testing.assert_allclose(
        fx.separate(X, model=str(tmp_path / "fit.npz")).sources, fit.transform(X)
    )

    (tmp_path / "out").mkdir()
    in_the_way = (tmp_path / "fit.npz").rename(tmp_path / "out" / "sources.npy")
    with pytest.raises(ValueError, match="input"):
        fx.separate(X, tmp_path / "out", model=in_the_way, force=True)
    np.testing.assert_array_equal(fx.load(in_the_way).unmixing, fit.unmixing)


def test_sources_do_not_follow_a_frame_that_changes_later():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.laplace(size=(4000, 3)) @ rng.standard_normal((3, 3)))
    result = fx.separate(frame)
    expected = result.fit.transform(frame)
    frame.iloc[:, :] = 0.0
    np.testing.assert_allclose(result.sources, expected)

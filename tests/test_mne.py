import tracemalloc
import warnings

import mne
import numpy as np
import pytest
from matplotlib import pyplot
from scipy.signal import lfilter

import fastica_ext as fx
from fastica_ext.metrics import amari_distance
from fastica_ext.mne import fit_ica

KINDS = ["eeg"] * 4 + ["mag"] * 2 + ["grad"] * 2
UNITS = {"eeg": 1e-5, "mag": 1e-13, "grad": 1e-11}


@pytest.fixture(autouse=True, scope="module")
def quiet():
    with mne.use_log_level("warning"):
        yield


def simulated(kinds=KINDS, n=12_000):
    """A Raw of heavy- and light-tailed sources, with a stimulus channel, and its mixing matrix."""
    rng, k = np.random.default_rng(0), len(kinds)
    S = np.r_[rng.laplace(size=(k - 2, n)), rng.uniform(-2, 2, (2, n))]
    A = (rng.standard_normal((k, k)) + 2 * np.eye(k)) * [[UNITS[kind]] for kind in kinds]
    info = mne.create_info(k + 1, 100.0, [*kinds, "stim"])
    with info._unlock():
        info["highpass"] = 1.0
    return mne.io.RawArray(np.r_[A @ (S + 0.5), np.zeros((1, n))], info), A


def close(ours, theirs, tolerance=1e-6):
    assert ours.shape == theirs.shape
    size = np.abs(theirs).max(axis=-1, keepdims=True)
    assert (np.abs(ours - theirs) <= tolerance * size).all()


def same_as_mne(inst, n_components=None, noise_cov=None, **options):
    """Everything but the rotation must be as MNE's own fit has it."""
    before = inst.copy().get_data()
    ours = fit_ica(inst, n_components, noise_cov=noise_cov, **options)
    assert np.array_equal(inst.copy().get_data(), before)
    theirs = mne.preprocessing.ICA(n_components, noise_cov=noise_cov, random_state=0)
    theirs.fit(inst, **options)
    assert vars(ours).keys() == vars(theirs).keys()
    for name in ("ch_names", "n_samples_", "n_components_", "current_fit", "reject_", "drop_inds_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    for name in ("pre_whitener_", "pca_mean_", "pca_explained_variance_"):
        close(getattr(ours, name), getattr(theirs, name), 1e-5)
    k, rows = ours.n_components_, ours.pca_components_
    assert np.allclose(np.abs(rows[:k] @ theirs.pca_components_[:k].T), np.eye(k), atol=1e-4)
    assert np.allclose(rows @ rows.T, np.eye(len(ours.ch_names)))
    inst = inst.copy().load_data()
    close(ours.apply(inst.copy()).get_data(), theirs.apply(inst.copy()).get_data())
    return ours


@pytest.mark.parametrize("method", ["infomax", "fastica", "deflation"])
def test_mixed_channel_types_are_separated(method):
    raw, A = simulated()
    ica = fit_ica(raw, method=method)
    unmixing = ica.unmixing_matrix_ @ ica.pca_components_ / ica.pre_whitener_.T
    assert amari_distance(unmixing, A) < 0.03
    sources = ica.get_sources(raw).get_data()
    assert np.allclose(sources.mean(axis=1), 0, atol=1e-5)
    assert np.allclose(sources.std(axis=1), 1, atol=1e-5)
    assert (np.diff((ica.get_components() ** 2).sum(axis=0)) < 0).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_components": 4},
        {"n_components": 0.9},
        {"picks": "eeg"},
        {"picks": ["1", "3", "5"]},
        {"start": 10.0, "stop": 9000},
        {"decim": 3},
        {"reject_by_annotation": False},
        {"reject": {"eeg": 3e-4}},
        {"reject": {"eeg": 3e-4}, "flat": {"mag": 1e-12}, "decim": 3, "tstep": 1.3},
    ],
)
def test_the_same_samples_and_channels_as_mne(options):
    raw = simulated(n=30_000)[0]
    raw.info["bads"] = ["2"]
    raw.set_annotations(mne.Annotations([3, 50, 80], [1.01, 2, 130], ["BAD_a", "note", "bad b"]))
    ica = same_as_mne(raw, **options)
    assert "reject" not in options or ica.drop_inds_


def test_picks_in_any_order_are_applied_to_the_right_channels():
    raw = simulated()[0]
    ica = fit_ica(raw, picks=["5", "1", "2"])
    left = ica.get_sources(ica.apply(raw.copy(), exclude=[0])).get_data()
    assert np.allclose(left.std(axis=1), [0, 1, 1], atol=1e-5)


@pytest.mark.parametrize("active", [True, False])
def test_projectors(active):
    raw = simulated()[0].set_eeg_reference(projection=True)
    if active:
        raw.apply_proj()
    assert same_as_mne(raw).n_components_ == 8 - active
    raw.info["bads"] = ["0"]  # which changes the projector
    assert same_as_mne(raw).n_components_ == 7 - active


def test_a_noise_covariance():
    raw = simulated()[0].set_eeg_reference(projection=True).apply_proj()
    same_as_mne(raw, noise_cov=mne.make_ad_hoc_cov(raw.info))


@pytest.mark.parametrize("preload", [True, False])
def test_epochs(preload):
    raw = simulated()[0]
    events = mne.make_fixed_length_events(raw)
    options = {"tmin": 0, "tmax": 0.99, "baseline": None, "reject": {"eeg": 3e-4}}
    epochs = mne.Epochs(raw, events, preload=preload, **options)
    assert same_as_mne(epochs, decim=3).n_samples_ < 34 * len(events)
    with pytest.raises(ValueError, match="drop_bad"):
        fit_ica(epochs, reject={"eeg": 1e-4})


@pytest.mark.parametrize("fmt", ["single", "short"])
def test_an_average_reference_survives_a_files_rounding(tmp_path, fmt):
    raw = simulated(["eeg"] * 6)[0].set_eeg_reference()
    for channel in raw.info["chs"]:
        channel["cal"] = 1e-7
    mne.io.RawArray(raw.get_data(), raw.info).save(tmp_path / "a_raw.fif", fmt=fmt)
    stored = mne.io.read_raw_fif(tmp_path / "a_raw.fif")
    assert fit_ica(stored).n_components_ == 5
    assert not stored.preload
    assert fit_ica(stored.load_data().filter(2, None)).n_components_ == 5


def test_large_offsets_flat_channels_and_glitches():
    raw, A = simulated()
    raw[:4] = raw.get_data()[:4] + 100.0
    raw[1, 5000] = 101.0
    raw.add_channels([mne.io.RawArray(np.ones((1, 12_000)), mne.create_info(["z"], 100.0, "ecog"))],
                     force_update_info=True)  # fmt: skip
    with pytest.warns(fx.IcaWarning, match="1 of the samples hold glitches"):
        ica = fit_ica(raw)
    assert (ica.n_components_, ica.n_samples_) == (8, 11_999)
    unmixing = ica.unmixing_matrix_ @ ica.pca_components_[:8] / ica.pre_whitener_.T
    assert amari_distance(unmixing[:, :8], A) < 0.03
    close(ica.apply(raw.copy()).get_data(), raw.get_data())


def test_it_needs_less_than_one_more_copy():
    raw = simulated(["eeg"] * 16, 400_000)[0].set_eeg_reference(projection=True).apply_proj()
    raw.set_annotations(mne.Annotations([3], [1], ["BAD"]))
    tracemalloc.start()
    fit_ica(raw, reject={"eeg": 1.0})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.15 * raw.get_data("eeg").nbytes


def test_nan_is_refused_unless_it_is_annotated():
    raw = simulated()[0]
    raw[3, 200:300] = np.nan
    with pytest.raises(ValueError, match="channel 3 holds NaN"):
        fit_ica(raw)
    raw.set_annotations(mne.preprocessing.annotate_nan(raw))
    assert fit_ica(raw).n_samples_ == 11_900


def test_unfiltered_and_baseline_corrected_data_warn_as_in_mne():
    raw = simulated()[0]
    with pytest.warns(RuntimeWarning, match="baseline-corrected"):
        fit_ica(mne.Epochs(raw, mne.make_fixed_length_events(raw)))
    with pytest.warns(RuntimeWarning, match="high-pass"):
        fit_ica(mne.io.RawArray(raw.get_data()[:4], mne.create_info(4, 100.0, "eeg")))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "jade"}, "method is"),
        ({"fit_params": {"ortho": True}}, "'ortho', which adaptive does not take"),
        ({"method": "fastica", "fit_params": {"algorithm": "serial"}}, "'parallel' or"),
        ({"method": "fastica", "fit_params": {"fun": np.tanh}}, "give 'logcosh'"),
        ({"max_iter": "many"}, "max_iter is"),
        ({"highpass": 50}, "rate, 50 Hz"),
        ({"decim": 0}, "decim is"),
        ({"tstep": 0}, "tstep is"),
        ({"reject": {"EEG": 1.0}}, "channel types"),
        ({"reject": {"eeg": 1e-9}}, "only 0 samples"),
        ({"start": 500, "stop": 100}, "only 0 samples"),
        ({"picks": "all"}, "Invalid channel type"),
        ({"picks": [0]}, "single channel"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        fit_ica(simulated()[0], **options)


def test_an_array_is_refused():
    with pytest.raises(ValueError, match="Raw or Epochs"):
        fit_ica(np.zeros((4, 100)))


@pytest.fixture(scope="module")
def eeg(data):
    raw = mne.io.read_raw_eeglab(data / "biosignals" / "eeglab_data.set", preload=True)
    raw.filter(1, None).set_eeg_reference()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*look like Gaussian noise")  # two of the 31 do
        return raw, fit_ica(raw)


def test_real_eeg_has_its_rank_found_and_comes_back_whole(eeg):
    raw, ica = eeg
    assert type(ica) is mne.preprocessing.ICA
    assert (ica.method, ica.fit_params) == ("infomax", {"extended": True, "densities": "adaptive"})
    assert (ica.n_components_, ica.pca_components_.shape) == (31, (32, 32))
    close(ica.apply(raw.copy()).get_data(), raw.get_data())


def test_mne_finds_and_removes_the_blink(eeg):
    raw, ica = eeg
    found, scores = ica.find_bads_eog(raw, ch_name="FPz")
    assert abs(scores[found[0]]) > 0.7
    front = raw.get_data("FPz")[0]
    cleaned = ica.apply(raw.copy(), exclude=found[:1])
    blinks = front > 150e-6
    assert blinks.sum() > 20
    assert np.abs(cleaned.get_data("FPz")[0, blinks]).mean() < 0.1 * front[blinks].mean()
    assert np.corrcoef(cleaned.get_data("Oz"), raw.get_data("Oz"))[0, 1] > 0.95


def test_real_eeg_is_saved_read_and_plotted(eeg, tmp_path):
    raw, ica = eeg
    ica.save(tmp_path / "a-ica.fif")
    again = mne.preprocessing.read_ica(tmp_path / "a-ica.fif")
    assert (again.method, again.fit_params) == (
        "infomax",
        {"extended": True, "densities": "adaptive"},
    )
    close(again.get_sources(raw).get_data(), ica.get_sources(raw).get_data())
    figure = again.plot_components([0, 1], show=False, res=16)
    assert [ax.get_title() for ax in figure.axes] == ["ICA000", "ICA001"]
    pyplot.close(figure)


@pytest.mark.filterwarnings("ignore:.*look like Gaussian")  # the least stable ones may
def test_the_blink_is_among_the_most_stable_components(eeg):
    raw, ica = eeg
    X = raw.get_data().T
    result = fx.stability(X, 8)
    blink = ica.get_sources(raw).get_data(ica.find_bads_eog(raw, ch_name="FPz")[0][:1])[0]
    assert result.index[np.abs(blink @ result.fit.transform(X)).argmax()] > 0.9
    assert np.median(result.index) < 0.8


def sources_match(ours, theirs, raw):
    a, b = (ica.get_sources(raw).get_data() for ica in (ours, theirs))
    return np.abs(np.corrcoef(a, b)[: len(a), len(a) :]).max(axis=1).min()


@pytest.mark.parametrize(
    ("method", "fit_params"),
    [
        ("picard", None),
        ("picard", {"ortho": False}),
        ("picard", {"ortho": False, "extended": True, "m": 5, "tol": 1e-7}),
        ("fastica", {"fun": "cube", "tol": 1e-8}),
        ("fastica", {"fun_args": {"alpha": 2.0}, "tol": 1e-8}),
    ],
)
def test_mnes_arguments_fit_mnes_model(method, fit_params, tmp_path):
    plain = fit_params == {"ortho": False}  # which cannot separate the light-tailed sources
    raw = simulated(["eeg"] * 5, 2000)[0]
    if plain:
        raw[:5] = np.random.default_rng(1).random((5, 5)) @ np.random.default_rng(2).laplace(
            size=(5, 2000)
        )
    options = {"method": method, "fit_params": fit_params, "max_iter": "auto", "verbose": "error"}
    ours = fit_ica(raw, **options)
    theirs = mne.preprocessing.ICA(random_state=0, **options).fit(raw)
    assert sources_match(ours, theirs, raw) > 1 - 1e-6
    ours.save(tmp_path / "a-ica.fif")
    again = mne.preprocessing.read_ica(tmp_path / "a-ica.fif")
    assert (again.method, again.fit_params) == (method, ours.fit_params)
    if plain:
        infomax = fit_ica(raw, fit_params={"extended": False, "l_rate": 0.1})
        assert infomax.fit_params == {"extended": False}
        assert np.allclose(infomax.unmixing_matrix_, ours.unmixing_matrix_)


def test_seeds_and_verbose(capsys):
    raw = simulated(n=3000)[0].set_eeg_reference()
    first = fit_ica(raw, random_state=3).unmixing_matrix_
    assert np.array_equal(fit_ica(raw, rng=3).unmixing_matrix_, first)
    assert np.array_equal(fit_ica(raw, rng=np.random.default_rng(3)).unmixing_matrix_, first)
    assert not capsys.readouterr().out
    old = fit_ica(raw, random_state=np.random.RandomState(3), verbose=True).unmixing_matrix_
    assert np.array_equal(fit_ica(raw, rng=np.random.RandomState(3)).unmixing_matrix_, old)
    assert "Left out of the fit: 1 direction" in capsys.readouterr().out


def test_highpass_is_mnes_filter():
    raw = simulated()[0]
    raw[:4] = raw.get_data()[:4] + 1e-3 * np.sin(raw.times / 9 + np.arange(4)[:, None])
    raw.set_annotations(mne.Annotations([50], [0], ["EDGE boundary"]))
    ours, theirs = fit_ica(raw, highpass=2), fit_ica(raw.copy().filter(2, None))
    assert (ours.info["highpass"], raw.info["highpass"]) == (2, 1)
    assert np.allclose(ours.get_components(), theirs.get_components(), atol=1e-3)


def test_dropouts_go_before_the_filter():
    raw, A = simulated()
    raw[:4] = raw.get_data()[:4] + 0.01
    raw[:8, 3000:4000] = 0
    ica = fit_ica(raw, highpass=1)
    assert ica.n_samples_ == 11_000
    unmixing = ica.unmixing_matrix_ @ ica.pca_components_ / ica.pre_whitener_.T
    assert amari_distance(unmixing, A) < 0.03


def test_few_samples_warn():
    raw = simulated()[0]
    fit_ica(raw, stop=1280, method="fastica")
    with pytest.warns(fx.IcaWarning, match="at most 7, or use at least 1,280 samples"):
        fit_ica(raw, stop=1279, method="fastica")
    with pytest.warns(fx.IcaWarning) as caught:
        fit_ica(raw, stop=300, method="fastica")
    assert sum("few" in str(warning.message) for warning in caught) == 1


@pytest.mark.parametrize("epochs", [False, True])
def test_stability_tells_sources_from_noise(epochs):
    raw, rng = simulated(["eeg"] * 5)[0], np.random.default_rng(1)
    S = np.r_[rng.laplace(size=(2, raw.n_times)), rng.standard_normal((3, raw.n_times))]
    raw[:5] = 1e-5 * rng.standard_normal((5, 5)) @ S
    inst = mne.make_fixed_length_epochs(raw, preload=True) if epochs else raw
    with pytest.warns(fx.IcaWarning, match="Gaussian"):
        result = fx.mne.stability(inst, 8, decim=2)
    sources = result.ica.get_sources(raw).get_data()
    true = np.abs(np.corrcoef(sources, S[:2])[:5, 5:]).max(axis=1) > 0.98
    assert true.sum() == 2 and np.array_equal(result.index > 0.95, true)
    assert result.ica.n_samples_ == raw.n_times // 2
    pyplot.close(fx.plot.stability(result))


@pytest.mark.parametrize("function", [fx.ica, fx.stability, fx.whiten])
def test_the_array_functions_point_here(function):
    raw = simulated(n=500)[0]
    for inst in raw, mne.make_fixed_length_epochs(raw):
        with pytest.raises(ValueError, match=r"fastica_ext\.mne\.fit_ica"):
            function(inst)


@pytest.mark.filterwarnings("ignore:.*samples are .*few")
def test_more_channels_than_samples():
    rng = np.random.default_rng(0)
    S = rng.uniform(-1, 1, (3, 200))
    X = rng.standard_normal((220, 3)) @ S + 0.01 * rng.standard_normal((220, 200))
    info = simulated(["mag"] * 220, 10)[0].pick("mag").info
    raw = mne.io.RawArray(1e-13 * X, info)
    ica = fit_ica(raw, 3, method="fastica")
    assert np.abs(np.corrcoef(ica.get_sources(raw).get_data(), S)[:3, 3:]).max(axis=0).min() > 0.97
    close(ica.apply(raw.copy()).get_data(), raw.get_data())
    assert ica.apply(raw.copy(), exclude=[0, 1, 2]).get_data().std(axis=1).mean() < 2e-15
    theirs = mne.preprocessing.ICA(3, random_state=0).fit(raw).pca_explained_variance_
    assert np.allclose(ica.pca_explained_variance_[:100], theirs[:100], rtol=1e-3)
    with pytest.raises(ValueError, match="or give n_components"):
        fit_ica(raw)


def test_adaptive_saves_reloads_and_works_with_iclabel(eeg, tmp_path):
    raw = eeg[0].copy().crop(0, 120)
    fit_ica(raw, 12, method="adaptive").save(tmp_path / "a-ica.fif")
    ica = mne.preprocessing.read_ica(tmp_path / "a-ica.fif")
    assert (ica.method, ica.fit_params) == ("infomax", {"extended": True, "densities": "adaptive"})
    blink = ica.find_bads_eog(raw, "FPz", threshold=0.7, measure="correlation")[0][0]
    pytest.importorskip("onnxruntime")
    label = pytest.importorskip("mne_icalabel").label_components
    with pytest.warns(RuntimeWarning, match="between 1 and 100 Hz") as caught:  # it has only 64
        assert label(raw, ica, "iclabel")["labels"][blink] == "eye blink"
    assert not [warning for warning in caught if "algorithm" in str(warning.message)]


@pytest.mark.parametrize("how", ["epochs", "annotations", "boundaries", "reject"])
@pytest.mark.filterwarnings("ignore:.*spectra")
def test_sobi_never_joins_samples_across_a_break(how, tmp_path):
    raw, rng = simulated(["eeg"] * 3)[0], np.random.default_rng(0)
    S = [lfilter([1], [1, -pole], rng.standard_normal(raw.n_times)) for pole in (0.9, 0.3, -0.6)]
    X = 1e-5 * rng.standard_normal((3, 3)) @ S
    pieces = X.reshape(3, -1, 20)  # a view
    step, starts, options = 2, np.arange(0.2, 120, 0.4), {}
    if how == "reject":
        pieces[0, 1::2, 5], options = 1, {"reject": {"eeg": 0.1}, "tstep": 0.2}
    elif how == "annotations":
        raw.set_annotations(mne.Annotations(starts, 0.2, "BAD"))
    elif how == "boundaries":
        step = 1
        raw.set_annotations(mne.Annotations(np.arange(1, 600) / 5, 0, "boundary"))
    raw[:3] = X
    inst = mne.EpochsArray(pieces[:, ::2].swapaxes(0, 1), raw.copy().pick("eeg").info)
    fit_ica(inst if how == "epochs" else raw, method="sobi", lags=[12], **options).save(
        path := tmp_path / "a-ica.fif"
    )
    ica = mne.preprocessing.read_ica(path)
    assert ica.method == "sobi"

    # With one lag, SOBI makes that lag's covariance diagonal: here, of pairs within the pieces.
    Y = ica.get_sources(raw).get_data().reshape(3, -1, 20)[:, ::step]
    early, late = (
        np.hstack([Y[:, 0, a : a + 1], *Y[:, :, a + 1 : a + 8].swapaxes(0, 1)]) for a in (0, 12)
    )
    C = early @ late.T / early.shape[1]
    assert np.abs(np.triu(C + C.T, 1)).max() < 1e-5

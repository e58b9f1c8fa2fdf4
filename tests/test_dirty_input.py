import dirty_cases
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn import datasets

import fastica_ext as fx
from fastica_ext.metrics import match

REFUSED = dirty_cases.refused(np.random.default_rng(0))


@pytest.mark.parametrize("name", dirty_cases.CASES)
def test_default_method_recovers_the_sources(name):
    for seed in range(10):
        X, sources, min_corr, rows, silent, glitches = dirty_cases.build(name, seed)
        before = X.copy()
        fit = fx.ica(X)
        assert fit.converged
        assert fit.n_components == sources.shape[1], seed
        assert fit.left_out.silent == silent, seed
        # Beside many glitches a source's own peak may go, or a slight glitch stay.
        assert abs(fit.left_out.glitches - glitches) <= glitches / 20, seed
        assert match(fit.transform(X[rows]), sources[rows]).correlation.min() >= min_corr, seed
        assert np.array_equal(X, before)
        if len(X) > 100_000 and seed == 2:
            break


@pytest.mark.parametrize("method", ["deflation", "infomax", "natural-gradient", "nonstationary"])
@pytest.mark.filterwarnings("ignore:.*Gaussian noise")  # nonstationary, on steady sources
def test_other_methods_converge_with_the_right_number_of_components(method):
    for name in dirty_cases.CASES:
        X, sources, *_ = dirty_cases.build(name)
        fit = fx.ica(X, method=method)
        assert fit.converged, name
        assert fit.n_components == sources.shape[1], name
        assert np.isfinite(fit.unmixing).all(), name


@pytest.mark.parametrize("name", REFUSED)
def test_input_with_no_answer_is_refused(name):
    X, cause = REFUSED[name]
    with pytest.raises(ValueError, match=cause):
        fx.ica(X)


@pytest.mark.parametrize("method", ["fastica", "deflation", "infomax", "natural-gradient"])
@pytest.mark.filterwarnings("ignore::fastica_ext.ConvergenceWarning")
def test_gaussian_sources_give_a_warning(method):
    for seed in range(10):
        rng = np.random.default_rng(seed)
        S = np.hstack(
            [rng.standard_normal((20_000, 6 - seed % 5)), rng.laplace(size=(20_000, seed % 5))]
        )
        with pytest.warns(fx.IcaWarning, match="look like Gaussian noise"):
            fit = fx.ica(dirty_cases.mixed(rng, S), method=method, max_iter=300)
        assert np.isfinite(fit.unmixing).all()


def test_too_few_samples_give_a_warning():
    with pytest.warns(fx.IcaWarning, match="too few for 10 components"):
        fx.ica(np.random.default_rng(0).laplace(size=(200, 10)))


@pytest.mark.parametrize(
    "name", ["constant_channel", "average_reference_f32", "volts_and_tesla_f32", "offset_1e6_f64"]
)
def test_inverse_transform_restores_the_input(name):
    X = dirty_cases.build(name).X
    fit = fx.ica(X)
    error = np.abs(fit.inverse_transform(fit.transform(X)) - X)
    assert (error <= 2e-5 * X.std(0, dtype=float) + 1e-12).all()


def test_asking_for_more_components_than_there_are():
    with pytest.warns(fx.IcaWarning, match="7 components were asked for, but the data hold only 6"):
        assert fx.ica(dirty_cases.build("duplicate_channel").X, 7).n_components == 6


def test_the_result_says_what_was_left_out():
    X = dirty_cases.build("single_spike").X
    X = np.column_stack([X, np.zeros(len(X)), X[:, 0]])
    X[-100:] = 0
    mask = np.arange(len(X)) >= 50
    assert fx.ica(X, mask=mask).left_out == (50, 100, 1, (6,), 1)
    text = repr(fx.ica(X, mask=mask))
    for phrase in ("50 samples outside", "100 samples of silence", "1 sample with a glitch", "[6]"):
        assert phrase in text


def test_clean_false_keeps_every_sample():
    for name in ("single_spike", "silence_95"):
        X = dirty_cases.build(name).X
        fit = fx.ica(X, clean=False)
        assert fit.n_samples == len(X)
        assert np.allclose(fit.mean, X.mean(0))


def test_mask_equals_fitting_those_rows_and_may_hide_nan():
    rng = np.random.default_rng(0)
    X = dirty_cases.mixed(rng, dirty_cases.peaked(rng, 100_000))
    mask = rng.random(len(X)) < 0.6
    X[~mask] = np.nan
    assert np.allclose(fx.ica(X, mask=mask).unmixing, fx.ica(X[mask]).unmixing, atol=1e-4)
    with pytest.raises(ValueError, match="no samples to fit on"):
        fx.ica(X, mask=mask & False)
    with pytest.raises(ValueError, match="one boolean for each"):
        fx.ica(X, mask=np.flatnonzero(mask))


@pytest.mark.filterwarnings("ignore:.*(Gaussian noise|drifts)")  # the EEG is not high-passed
def test_real_recordings_lose_nothing(data):
    recordings = [
        np.loadtxt(data / "biosignals" / "foetal_ecg.dat")[:, 1:],
        np.fromfile(data / "biosignals" / "eeglab_data.fdt", "<f4").reshape(-1, 32),
        sorted((data / "five_sources").glob("mix*.wav")),
        sorted((data / "two_mixtures").glob("mix*.wav")),
        sorted((data / "rooms" / "office_speech").glob("mic*.wav")),
    ]
    for X in recordings:
        fit = fx.ica(X)
        assert fit.n_components == fit.n_channels
        assert fit.left_out.glitches == 0


@pytest.mark.filterwarnings("ignore:.*(Gaussian noise|too few|did not converge)")
@pytest.mark.parametrize("n_components", [5, 20])
def test_real_tables_lose_nothing(data, n_components):
    tables = [np.load(path) for path in (data / "tables").glob("*_expression.npy")]
    for X in (*tables, datasets.load_digits().data, datasets.load_breast_cancer().data):
        fit = fx.ica(X, n_components, method="fastica", max_iter=3)
        assert fit.n_samples == len(X)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    exponents=arrays(float, 4, elements=st.floats(-15, 15)),
    offsets=arrays(float, 4, elements=st.floats(-300, 300)),
    order=st.permutations(range(4)),
    dtype=st.sampled_from(["f4", "f8"]),
    memory=st.sampled_from("CF"),
)
def test_sources_do_not_depend_on_how_channels_are_held(
    seed, exponents, offsets, order, dtype, memory
):
    rng = np.random.default_rng(seed)
    X = dirty_cases.mixed(
        rng, np.hstack([dirty_cases.peaked(rng, k=2), dirty_cases.flat(rng, k=2)])
    )
    changed = np.asarray(((X + offsets) * 10**exponents)[:, order], dtype, memory)
    sources = fx.ica(changed).transform(changed)
    assert match(sources, fx.ica(X).transform(X)).correlation.min() >= 0.999


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize("seed", range(12))
def test_the_largest_floats_in_any_place_give_a_finite_result(seed):
    rng = np.random.default_rng(seed)
    X, top = dirty_cases.mixed(rng, dirty_cases.peaked(rng, 3000, 3)), np.finfo(float).max
    X[100 : 100 + 2**seed, : 1 + seed % 3] = top / 4 * rng.uniform(-1, 1, (2**seed, 1))
    X[rng.random(X.shape) < 1e-3] = -top / 4
    assert np.isfinite(fx.ica(X, max_iter=20).unmixing).all()


@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=400, derandomize=True, deadline=None)
@given(
    X=arrays(
        st.sampled_from(["f2", "f4", "f8", "i1", "u2", "i8", "?"]),
        st.tuples(st.integers(0, 120), st.integers(0, 5)),
        elements={"allow_nan": False, "allow_infinity": False},
    ),
    method=st.sampled_from(
        ["fastica", "deflation", "infomax", "natural-gradient", "nonstationary"]
    ),
)
def test_any_finite_array_gives_a_finite_result_or_a_value_error(X, method):
    try:
        fit = fx.ica(X, method=method, max_iter=30)
    except ValueError as error:
        assert not isinstance(error, np.linalg.LinAlgError)  # ours, and not LAPACK's
        assert "X" in str(error)
    else:
        assert all(np.isfinite(A).all() for A in (fit.unmixing, fit.mixing, fit.mean, fit.kurtosis))


def test_leaving_out_most_samples_is_counted():
    rng = np.random.default_rng(0)
    X = rng.laplace(size=(30_000, 4)) @ rng.standard_normal((4, 4))
    X[5000:, 2] = 300
    fit = fx.ica(X)
    assert fit.left_out.glitches / (fit.left_out.glitches + fit.n_samples) == pytest.approx(
        0.83, abs=0.01
    )

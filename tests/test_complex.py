import dask.array as da
import numpy as np
import pytest
from complex_cases import SOURCES, correlations, gaussian, mixed

import fastica_ext as fx
from fastica_ext.cli import main

KINDS = ["BPSK", "BPSK", "16-QAM", "heavy"]


@pytest.fixture(scope="module")
def radio():
    X, S = mixed(np.random.default_rng(0), KINDS, 6000)
    return X + (2 - 1j), S


@pytest.mark.parametrize("seed", range(12))
def test_random_mixtures_are_separated(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.choice(list(SOURCES), rng.integers(2, 9))
    X, S = mixed(rng, kinds, int(rng.integers(5000, 40_000)))
    X = X.astype(["complex64", "complex128"][seed % 2], order="CF"[seed // 2 % 2])
    fit = fx.ica(X)
    Y = fit.transform(X)
    assert Y.dtype == X.dtype
    assert correlations(Y, S).min() > 0.99


@pytest.mark.parametrize("kind", SOURCES)
def test_sources_of_one_kind_are_separated(kind):
    X, S = mixed(np.random.default_rng(1), [kind] * 4, 10_000)
    assert correlations(fx.ica(X).transform(X), S).min() > 0.99


def test_the_result_is_canonical(radio):
    X, S = radio
    fit = fx.ica(X)
    Y = fit.transform(X)
    assert np.allclose(Y, (X - X.mean(axis=0)) @ fit.unmixing.T)
    assert np.allclose(Y.conj().T @ Y / len(Y), np.eye(4), atol=1e-8)
    peaks = fit.mixing[np.abs(fit.mixing).argmax(axis=0), np.arange(4)]
    assert np.allclose(peaks, np.abs(peaks))
    assert np.isclose(fit.explained_variance_ratio.sum(), 1)
    kurtosis = (np.abs(Y) ** 4).mean(axis=0) - 2 - np.abs((Y**2).mean(axis=0)) ** 2
    assert np.allclose(fit.kurtosis, kurtosis, atol=1e-4)
    assert np.allclose(fit.inverse_transform(Y), X)
    assert np.allclose(fit.remove(X, [1]), X - np.outer(Y[:, 1], fit.mixing[:, 1]))
    assert np.allclose(fx.ica(X, random_state=5).unmixing, fit.unmixing, atol=1e-2)

    match = fx.metrics.match(Y, S)
    assert np.allclose(match.correlation, correlations(Y, S))
    assert np.std(Y[:, match.estimate] * match.sign - S / S.std(axis=0)) < 0.1


def test_every_kind_of_input_gives_the_same_fit(radio, tmp_path):
    X, _ = radio
    fit = fx.ica(X)
    np.save(tmp_path / "c.npy", X)
    np.save(tmp_path / "f.npy", np.asfortranarray(X).astype(">c16"))
    inputs = [tmp_path / "c.npy", tmp_path / "f.npy", da.from_array(X, (1000, 2)), X.astype("G")]
    for given in inputs:
        other = fx.ica(given)
        assert np.allclose(other.unmixing, fit.unmixing, atol=1e-4)
        assert np.allclose(np.asarray(fit.transform(given)), fit.transform(X))
    assert np.allclose(fit.transform(X, out=tmp_path / "s.npy"), fit.transform(X))
    assert np.array_equal(fx.ica(X, n_threads=1).unmixing, fit.unmixing)
    estimator = fx.ICA().fit(X)
    assert np.array_equal(estimator.components_, fit.unmixing)
    assert np.allclose(estimator.inverse_transform(estimator.transform(X)), X)

    fit.save(tmp_path / "fit.npz")
    assert np.array_equal(fx.load(tmp_path / "fit.npz").transform(X), fit.transform(X))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("kinds", [KINDS, ["BPSK"] * 3, ["QPSK"] * 3])
def test_the_rank_is_found(kinds, dtype):
    X, S = mixed(np.random.default_rng(3), kinds, 5000, n_channels=7)
    X = np.column_stack([X * np.logspace(-3, 3, 7), np.full(len(X), 1 + 2j)]).astype(dtype)
    fit = fx.ica(X)
    assert (fit.n_components, fit.left_out.flat_channels) == (len(kinds), (7,))
    assert fit.left_out.redundant == 7 - len(kinds)
    assert correlations(fit.transform(X), S).min() > 0.99


@pytest.mark.parametrize("n_components", [4, 0.99, "auto"])
def test_few_sources_on_many_noisy_antennas(n_components):
    rng = np.random.default_rng(4)
    X, S = mixed(rng, KINDS, 5000, n_channels=80)
    X += 0.05 * gaussian(rng, *X.shape)
    fit = fx.ica(X, n_components)
    Y = fit.transform(X)
    assert correlations(Y, S).min() > 0.99
    assert np.allclose(fit.remove(X, [0]), X - np.outer(Y[:, 0], fit.mixing[:, 0]))
    assert fit.n_components == 4


def test_silence_outliers_and_drift_are_left_out(radio):
    X, S = radio
    damaged = X + np.linspace(0, 30, len(X))[:, None] * [1, 1j, 0, 2]
    damaged[1000:1500] = 0
    damaged[3000] = 1e4 * np.array([1, 1j, -1, 0.5j])
    fit = fx.ica(damaged, highpass=5, rate=1000)
    assert (fit.left_out.silent, fit.left_out.glitches) == (500, 1)
    assert correlations(fit.transform(X), S).min() > 0.99


@pytest.mark.parametrize("kind", ["pca", "zca"])
def test_whiten(radio, kind):
    X, _ = radio
    Z, whitening = fx.whiten(X, kind=kind)
    assert np.allclose(Z.conj().T @ Z / len(Z), np.eye(4))
    assert np.allclose(Z @ whitening.inverse.T + whitening.mean, X)
    d, E = np.linalg.eigh(np.cov(X.T, bias=True))
    if kind == "zca":
        assert np.allclose(whitening.matrix, (E / np.sqrt(d)) @ E.conj().T)
    else:
        assert np.allclose(np.abs(whitening.matrix @ E[:, ::-1]), np.diag(d[::-1] ** -0.5))


@pytest.mark.parametrize("max_memory", [None, 1 << 20])
def test_stability_tells_sources_from_gaussian_noise(max_memory):
    rng = np.random.default_rng(5)
    S = np.column_stack([mixed(rng, ["QPSK", "BPSK"], 8000)[1], gaussian(rng, 8000, 3)])
    X = S @ gaussian(rng, 5, 5)
    with pytest.warns(fx.IcaWarning, match="3 of 5 components look like Gaussian"):
        found = fx.stability(X, 8, max_memory=max_memory)
    is_source = correlations(S[:, :2], found.fit.transform(X)) > 0.99
    assert is_source.sum() == 2
    assert found.index[is_source].min() > 0.95 > found.index[~is_source].max()


def test_what_has_no_complex_form_is_refused(radio):
    X, _ = radio
    for method in "deflation", "infomax", "natural-gradient", "adaptive", "nonstationary", "sobi":
        with pytest.raises(ValueError, match=f"{method} has no form for complex"):
            fx.ica(X, method=method)
    refusals = {
        "cube contrast has no form": lambda: fx.ica(X, contrast="cube"),
        "transpose it": lambda: fx.ica(X.T, 2),
        "Complex data not supported": lambda: fx.FastICA().fit(X),
        "omplex": lambda: fx.ICA().partial_fit(X),
        "only real samples": lambda: fx.group_ica([X, X], 2),
        "is real; this fit takes complex": lambda: fx.ica(X).transform(X.real),
        "is complex; this fit takes real": lambda: fx.ica(X.imag, 1).transform(X),
        "must hold complex": lambda: fx.ica(X).transform(X, out=np.empty(X.shape)),
    }
    for message, call in refusals.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_drift_is_found(radio):
    X, S = radio
    rng = np.random.default_rng(6)
    drifting = X + 10 * np.sin(np.arange(len(X))[:, None] / [300, 410, 530]) @ gaussian(rng, 3, 4)
    with pytest.warns(fx.IcaWarning, match="drifts"):
        fx.ica(drifting)
    assert correlations(fx.ica(drifting, rate=250).transform(X), S).min() > 0.99


def test_a_shared_carrier_is_warned_of(radio):
    X, _ = radio
    with pytest.warns(fx.IcaWarning, match="same carrier"):
        fx.ica((X - X.mean(axis=0)) * np.exp(0.1j * np.arange(len(X)))[:, None])


def run(command):
    return main(command.split())


def test_the_command(radio, tmp_path, monkeypatch):
    X, S = radio
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X.astype("complex64"))
    assert (
        main(
            [
                "separate",
                "x.npy",
                "-o",
                "out",
                "--rate",
                "48000",
                "--save",
                "fit.npz",
                "--plot",
                "x.png",
            ]
        )
        == 0
    )
    Y = np.load("out/sources.npy")
    assert Y.dtype == "complex64"
    assert correlations(Y, S).min() > 0.99
    assert run("apply fit.npz x.npy -o again") == 0
    assert np.array_equal(np.load("again/sources.npy"), Y)
    assert run("remove fit.npz x.npy --sources 1 -o less.npy") == 0
    assert np.allclose(np.load("less.npy"), fx.load("fit.npz").remove(X, [0]), atol=1e-4)
    assert np.allclose(fx.separate(X, rate=48_000).sources, Y, atol=1e-3)
    for option in "--model room --rate 16000", "--models 2", "--method sobi":
        assert run(f"separate x.npy -o no {option}") == 1

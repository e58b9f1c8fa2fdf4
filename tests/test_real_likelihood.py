import numpy as np
import pytest
import soundfile
from scipy.signal import find_peaks

import fastica_ext as fx

LIKELIHOOD = ["infomax", "natural-gradient"]


@pytest.fixture(scope="module")
def sounds(data):
    names = ["beet", "beet9", "beet92", "mike", "street"]
    paths = [data / "five_sources" / f"{name}.wav" for name in names]
    return np.column_stack([soundfile.read(path, frames=190_000)[0] for path in paths])


def separated(S, seed, **options):
    X = fx.signals.mix(S, fx.signals.random_mixing(5, random_state=seed))
    fit = fx.ica(X, random_state=seed, **options)
    return fit, fx.metrics.match(fit.transform(X), S)


def test_the_kurtoses_of_the_five_sounds(sounds):
    expected = [1.7943, 2.0689, 1.9361, 5.0519, 0.5389]
    np.testing.assert_allclose(fx.metrics.kurtosis(sounds), expected, atol=5e-5)
    fit, pairs = separated(sounds, 0, method="infomax")
    np.testing.assert_allclose(fit.kurtosis[pairs.estimate], expected, atol=0.02)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("contrast", [None, "logcosh", "student"])
@pytest.mark.parametrize("method", LIKELIHOOD)
def test_heavy_tailed_priors_recover_the_five_sounds(sounds, method, contrast, seed):
    fit, pairs = separated(sounds, seed, method=method, contrast=contrast)
    assert fit.converged
    assert len(pairs.correlation) == 5
    assert pairs.correlation.min() >= 0.995


@pytest.mark.parametrize("contrast", ["bimodal", "cube"])
@pytest.mark.parametrize("method", LIKELIHOOD)
def test_light_tailed_priors_do_not_and_warn(sounds, method, contrast):
    with pytest.warns(fx.IcaWarning) as warned:
        _, pairs = separated(sounds, 0, method=method, contrast=contrast, max_iter=1000)
    assert any("heavy tails" in str(warning.message) for warning in warned)
    assert pairs.correlation.min() < 0.9


def pulse(y, rate=250):
    """The beats a minute of a signal whose tall peaks come evenly, or else None."""
    beats, _ = find_peaks(np.abs(y), height=0.45 * np.abs(y).max(), distance=rate // 5)
    gaps = np.diff(beats)
    return 60 * rate / gaps.mean() if len(gaps) > 8 and gaps.std() < 0.1 * gaps.mean() else None


# Two of the eight components are the electrodes' noise and the baseline's drift.
@pytest.mark.filterwarnings("ignore:.*look like Gaussian noise")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", ["fastica", *LIKELIHOOD])
def test_the_mothers_and_the_childs_heartbeats_come_apart(data, method, seed):
    X = np.loadtxt(data / "biosignals" / "foetal_ecg.dat")[:, 1:]
    mother, child = pytest.approx(81, abs=3), pytest.approx(134, abs=3)
    assert child not in [pulse(x) for x in X.T]
    pulses = [pulse(y) for y in fx.ica(X, method=method, random_state=seed).transform(X).T]
    assert mother in pulses
    assert child in pulses

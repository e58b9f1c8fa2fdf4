import math

import numpy as np
import pytest
from scipy.integrate import quad

from fastica_ext import contrasts

PRIORS = {
    "logcosh": (math.pi, math.pi**2 / 4, 2),
    "bimodal": (math.sqrt(2 * math.e * math.pi), 2, -0.5),
    "cube": (math.gamma(0.25) / math.sqrt(2), 0.675978, -0.81156),
    "student": (3 * math.pi / (200 * math.sqrt(5)), 5 / 3, 6),
}
A = np.linspace(-6, 6, 241)


@pytest.mark.parametrize("name", PRIORS)
def test_constants_by_integration(name):
    prior = contrasts.get(name)
    total, second, fourth = (
        quad(lambda a, p=power: a**p * prior.pdf(a), -np.inf, np.inf)[0] for power in (0, 2, 4)
    )
    assert total == pytest.approx(1)
    assert (prior.variance, prior.kurtosis) == pytest.approx((second, fourth / second**2 - 3))
    assert (prior.normalizer, prior.variance, prior.kurtosis) == pytest.approx(PRIORS[name], 1e-5)


@pytest.mark.parametrize("name", contrasts.NAMES)
def test_phi_is_the_derivative_of_log_p(name):
    c, h = contrasts.get(name), 1e-5
    assert np.allclose(c.phi(A), (c.log_density(A + h) - c.log_density(A - h)) / (2 * h), atol=1e-7)
    assert np.allclose(c.derivative(A), (c.phi(A + h) - c.phi(A - h)) / (2 * h), atol=1e-7)


@pytest.mark.parametrize("name", PRIORS)
@pytest.mark.filterwarnings("error")
def test_density_is_finite_for_any_argument(name):
    p = contrasts.get(name).pdf([-np.inf, -1e308, -800, 0, 800, 1e200, np.inf])
    assert np.isfinite(p).all()
    assert p[0] == p[-1] == 0


@pytest.mark.parametrize("name", contrasts.NAMES)
def test_a_bare_callable_finds_its_derivative_and_log_density(name):
    named = contrasts.get(name)
    bare = contrasts.get(named.phi)
    assert np.allclose(bare.derivative(A), named.derivative(A), atol=1e-7)
    expected = named.log_density(A) - named.log_density(0)
    assert np.allclose(bare.log_density(A), expected, atol=1e-5, rtol=1e-4)


def test_refusals():
    with pytest.raises(ValueError, match="no proper prior"):
        contrasts.get("exp").pdf(0)
    with pytest.raises(ValueError, match="logcosh, bimodal, cube, student, exp"):
        contrasts.get("tanh")
    with pytest.raises(ValueError, match="each element"):
        contrasts.get(np.mean).phi(A)

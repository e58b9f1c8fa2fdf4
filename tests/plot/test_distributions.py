import numpy as np
import pytest
import scipy.stats

from fastica_ext import plot

X = np.random.default_rng(0).laplace(size=(20_000, 3)) @ [[1, 2, 0], [0, 1, 0], [-1, 0, 3]] + 5


def test_histograms_are_densities_of_every_sample():
    figure = plot.histograms({"a": X, "b": X[:, 1]}, bins=10)
    for ax, x in zip(figure.axes, X.T[[0, 1, 2, 1]], strict=True):
        density, edges, _ = ax.patches[0].get_data()
        assert (edges[0], edges[-1]) == (x.min(), x.max())
        assert density[0] * (edges[1] - edges[0]) == pytest.approx(np.mean(x < edges[1]))


def test_a_scatter_plot_is_thinned_but_keeps_the_extremes():
    dots = plot.scatter_matrix(X).axes[2].lines[0].get_xydata()
    assert len(dots) < 4100
    assert np.array_equal(np.ptp(dots, axis=0), np.ptp(X[:, [0, 2]], axis=0))


def test_the_covariance_image_is_white_at_zero():
    image = plot.covariance(X).axes[0].images[0]
    centred = X - X.mean(axis=0)
    np.testing.assert_allclose(image.get_array(), centred.T @ centred / len(X))
    assert image.norm(0) == 0.5


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("draw", [plot.histograms, plot.scatter_matrix, plot.covariance])
def test_one_flat_signal_is_drawn_and_bad_input_refused(draw):
    draw(np.zeros(10)).canvas.draw()
    with pytest.raises(ValueError, match="transpose"):
        draw(X.T)
    with pytest.raises(ValueError, match="NaN"):
        draw([1, np.nan])


def test_a_prior_is_drawn_at_the_signals_mean_and_variance():
    a, density = plot.histograms(X, "student").axes[2].lines[0].get_data()
    expected = scipy.stats.t(5, loc=X[:, 2].mean(), scale=X[:, 2].std() * np.sqrt(3 / 5)).pdf(a)
    np.testing.assert_allclose(density, expected)
    assert not plot.histograms(np.full(9, 0.1), "cube", log=True).axes[0].lines
    with pytest.raises(ValueError, match="no density"):
        plot.histograms(X, "exp")


def test_activations_are_drawn_with_the_priors_that_exist():
    phi, density, tails = plot.activations(["exp", "logcosh", np.negative]).axes
    a = phi.lines[0].get_xdata()
    expected = [-a * np.exp(-(a**2) / 2), -np.tanh(a), -a]
    np.testing.assert_allclose([line.get_ydata() for line in phi.lines], expected)
    for (line,) in (density.lines, tails.lines):
        np.testing.assert_allclose(line.get_ydata(), scipy.stats.hypsecant.pdf(a))
        assert line.get_color() == phi.lines[1].get_color()

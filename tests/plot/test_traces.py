import numpy as np
import pytest

from fastica_ext import plot
from fastica_ext._base.resources import Resources
from fastica_ext.recordings import ArrayRecording


def outline(ax, lane):
    """The points (time, height) of a lane's trace."""
    return np.concatenate([path.vertices for path in ax.collections[lane].get_paths()])


def lane_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("row", [0, 5_000_001, 9_999_999])
def test_one_peak_in_ten_million_samples_is_drawn(row):
    x = np.zeros(10_000_000, np.int16)
    x[row] = -32768
    points = outline(plot.signals(x, rate=1000).axes[0], 0)
    time, height = points[points[:, 1].argmin()]
    assert len(points) < 5000
    assert height == pytest.approx(-0.425)
    assert abs(time - row / 1000) <= 2.5


def test_a_short_signal_is_drawn_sample_by_sample():
    points = outline(plot.signals([0, 2, 1, 4]).axes[0], 0)
    expected = [[0, -0.425], [1, 0], [2, -0.2125], [3, 0.425]]
    np.testing.assert_allclose(np.unique(points, axis=0), expected)


@pytest.mark.parametrize("memory", [500, 20_000, 1 << 30])
def test_the_size_of_the_blocks_does_not_show(memory):
    X = np.random.default_rng(0).laplace(size=(14_000, 2))
    points = outline(plot.signals(ArrayRecording(X, Resources(memory=memory))).axes[0], 1)
    x = (X[:, 1].reshape(2000, 7) - X[:, 1].min()) / np.ptp(X[:, 1]) * 0.85 - 1.425
    expected = np.unique([x.min(axis=1), x.max(axis=1)])
    np.testing.assert_allclose(np.unique(points[:, 1]), expected)


@pytest.mark.filterwarnings("error")
def test_gaps_and_flat_signals_are_drawn():
    X = np.array([[1, 7, np.nan]] * 6)
    X[:, 0] = 1, 2, np.nan, np.inf, 3, 1
    ax = plot.signals(X).axes[0]
    ax.figure.canvas.draw()
    assert set(outline(ax, 0)[:, 0]) == {0, 1, 4, 5}
    assert set(outline(ax, 1)[:, 1]) == {-1}


@pytest.mark.parametrize(
    ("true", "found", "expected"),
    [
        ([0, 1, 2], [2, 0, 1], ["1", "2", "0"]),
        ([0, 1, 2], [2, 0], ["1", "", "0"]),
        ([0, 1], [2, 0, 1], ["1", "2", "0"]),
    ],
)
def test_estimates_are_drawn_beside_their_sources_the_same_way_up(true, found, expected):
    S = np.random.default_rng(0).exponential(size=(5000, 3))
    _, truth, recovered = plot.compare(S, -3 * S[:, found], S[:, true]).axes
    assert lane_names(recovered) == expected
    np.testing.assert_allclose(outline(recovered, 0), outline(truth, 0), atol=1e-12)


def test_estimates_with_gaps_are_matched_on_their_other_rows():
    S = np.random.default_rng(0).exponential(size=(5000, 3))
    Y = S[:, [2, 0, 1]]
    Y[100:200, 1] = np.nan
    assert lane_names(plot.compare(S, Y, S).axes[2]) == ["1", "2", "0"]


def test_compare_without_the_truth():
    mixtures, recovered = plot.compare(np.eye(3), np.eye(3)[:, :2], labels=["a", "b", "c"]).axes
    assert (lane_names(mixtures), lane_names(recovered)) == (["a", "b", "c"], ["0", "1"])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.signals(np.ones((2, 2000))), "transpose"),
        (lambda: plot.signals(np.ones((0, 2))), "nothing to draw"),
        (lambda: plot.signals({}), "empty"),
        (lambda: plot.signals(np.eye(2), labels="ab"), "1 labels for 2"),
        (lambda: plot.signals(np.eye(2), rate=0), "rate"),
        (lambda: plot.compare(np.eye(2), np.eye(2), np.eye(3)), "must agree"),
        (lambda: plot.compare(np.eye(2), np.eye(2) * np.nan, np.eye(2)), "no finite rows"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()

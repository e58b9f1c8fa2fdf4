import numpy as np
import pytest
from matplotlib.text import Text

from fastica_ext import plot

X = np.random.default_rng(0).random((50, 2))
NAME = r"_take $\2^$.wav"  # an error as mathtext, and left out of a legend by default


@pytest.mark.parametrize(
    "draw", [plot.signals, plot.histograms, plot.scatter_matrix, plot.covariance]
)
def test_names_stay_text(draw):
    figure = draw({NAME: X}, labels=[NAME + "1", "not UTF-8 \udcff\n"])
    figure.canvas.draw()
    assert {NAME, NAME + "1", "not UTF-8 ��"} <= {t.get_text() for t in figure.findobj(Text)}


def test_names_in_a_legend_stay_text():
    figure = plot.convergence({NAME: [1, 0.1]})
    figure.canvas.draw()
    assert [text.get_text() for text in figure.axes[0].get_legend().get_texts()] == [NAME]


@pytest.mark.filterwarnings("error")
def test_a_long_name_keeps_its_ends_and_leaves_room_for_the_picture():
    figure = plot.signals(X[:, 0], labels=["start" + "x" * 500 + "end"])
    figure.canvas.draw()
    text = figure.axes[0].get_yticklabels()[0].get_text()
    assert text.startswith("start") and text.endswith("end")
    assert figure.axes[0].get_position().width > 0.5

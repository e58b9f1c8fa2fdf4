import numpy as np
import pytest

from fastica_ext.rooms import simulate_room


def test_images_add_up_and_follow_the_seed(talkers):
    S = talkers(3, 4000)
    X, images = simulate_room(S, 8000, 5, n_microphones=4)
    assert X.shape == (4000, 4) and images.shape == (4000, 3)
    np.testing.assert_allclose(images.sum(axis=1), X[:, 0], atol=1e-12)
    np.testing.assert_array_equal(X, simulate_room(S, 8000, 5, n_microphones=4)[0])
    assert not np.allclose(X, simulate_room(S, 8000, 6, n_microphones=4)[0])


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_a_click_arrives_at_the_speed_of_sound_and_dies_away(rate):
    response = simulate_room(np.eye(rate // 2, 1), rate)[1][:, 0]
    metres = abs(response).argmax() / rate * 343
    assert 0.95 < metres < 1.45
    direct = response[: int((metres + 0.4) / 343 * rate)]
    assert np.linalg.norm(direct) == pytest.approx(1 / metres, rel=0.05)
    left = np.cumsum(response[::-1] ** 2)[::-1] / (response**2).sum()
    assert left[rate // 100] > 0.05 and left[rate // 5] < 1e-4


def test_close_microphones_hear_their_own_source_best(talkers):
    X, images = simulate_room(talkers(3, 4000), 8000, close=True)
    assert ((X - images).std(axis=0) < images.std(axis=0) / 2).all()
    with pytest.raises(ValueError, match="leave n_microphones= out"):
        simulate_room(talkers(3, 4000), 8000, n_microphones=4, close=True)


def test_transposed_sources_are_refused():
    with pytest.raises(ValueError, match="n_samples, n_sources"):
        simulate_room(np.ones((2, 1000)), 8000)

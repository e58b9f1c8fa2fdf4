import numpy as np
import pytest
from PIL import Image

import fastica_ext as fx

MIXING = np.array([[0.7, 0.4], [0.3, 0.6]])


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scenes(*colours):
    """Patchworks that are both lighter on the right, so that their pixels are not independent."""
    rng = np.random.default_rng(0)
    patches = [rng.random((96 // side, 120 // side, *colours)) for side in (8, 12)]
    sharp = [each.repeat(96 // len(each), 0).repeat(96 // len(each), 1) for each in patches]
    both = np.stack(sharp, axis=-1) + 0.02 * rng.laplace(size=(96, 120, *colours, 2)).clip(-5, 5)
    slope = np.linspace(0, 1, 120).reshape(-1, *[1] * (both.ndim - 2))
    return (both + slope + 0.1) / 2.2


def saved(blends, ending=".png", dtype="u1"):
    names = [f"{letter}{ending}" for letter in "ab"]
    for name, blend in zip(names, np.moveaxis(blends, -1, 0), strict=True):
        Image.fromarray(np.rint(np.iinfo(dtype).max * blend).astype(dtype)).save(name)
    return names


@pytest.mark.parametrize(("colours", "dtype"), [((), "u1"), ((), "u2"), ((3,), "u1")])
def test_blends_give_their_scenes_and_lose_one(colours, dtype):
    truth = scenes(*colours)
    names = saved(truth @ MIXING, dtype=dtype)
    out = fx.separate(names, "out")
    found = np.stack([Image.open(path) for path in out.paths], axis=-1)
    assert (found.shape, found.dtype) == (truth.shape, dtype)
    correlations = np.corrcoef(found.reshape(-1, 2).T, truth.reshape(-1, 2).T)[:2, 2:]
    assert correlations.max(axis=0).min() > 0.99  # and none is a negative

    fx.remove(out, names, correlations[:, 0].argmax(), "rest")
    rest = np.asarray(Image.open("rest/b.png")) / np.iinfo(dtype).max
    assert np.allclose(rest, truth[..., 1] * MIXING[1, 1], atol=0.04)
    with pytest.raises(ValueError, match="is an input"):
        fx.remove(out, names, [0], ".", force=True)


def test_a_large_picture_is_fitted_on_some_of_its_rows(monkeypatch):
    monkeypatch.setattr("fastica_ext.formats.pictures._MOST_PLACES", 4000)
    truth = scenes()
    out = fx.separate(saved(truth @ MIXING))
    assert out.fit.n_samples < 2 * 4000
    assert fx.metrics.match(out.sources, truth.reshape(-1, 2)).correlation.min() > 0.99


def test_the_pages_or_the_colours_of_one_file_are_its_channels():
    truth = scenes()
    first, second = map(Image.open, saved(truth @ MIXING))
    first.save("pages.tif", save_all=True, append_images=[second])
    Image.merge("RGB", [first, second, first]).save("colours.png")
    for name in "pages.tif", "colours.png":
        out = fx.separate(name)
        assert fx.metrics.match(out.sources, truth.reshape(-1, 2)).correlation.min() > 0.99
        fx.remove(out, name, [], f"same_{name}")
        with Image.open(name) as before, Image.open(f"same_{name}") as after:
            assert np.array_equal(before, after)
            assert before.n_frames == after.n_frames


def test_pictures_that_do_not_match_are_refused(tmp_path):
    saved(scenes())
    Image.open("b.png").resize((50, 40)).save("small.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "b.png").read_bytes()[:-500])
    for inputs, cause in [
        (["a.png", "small.png"], "small.png has 50 x 40 pixels in grey and a.png 120 x 96"),
        (["a.png", "cut.png"], "cut.png cannot be read"),
        (["a.png", "b.wav"], "give only pictures"),
        ("a.png", "single channel"),
    ]:
        with pytest.raises(ValueError, match=cause):
            fx.separate(inputs)

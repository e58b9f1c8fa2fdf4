"""`remove` keeps a recorder's chunks, and the sources get the timecode alone."""

import io
import struct
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

import fastica_ext as fx
from fastica_ext.cli import main

RATE = 8000
X = np.random.default_rng(0).laplace(size=(4001, 2)) @ [[1, 0.7], [0.4, 0.6]] / 30
TIME_REFERENCE = struct.pack("<Q", 2**32 + 12_345)
CHUNKS = {
    b"bext": b"Secret interview".ljust(338, b"\0") + TIME_REFERENCE + bytes(256) + b"A=PCM\r\n",
    b"iXML": b"<BWFXML><NOTE>Secret & more</NOTE><SPEED><NOTE>Secret</NOTE>"
    b"<TIMECODE_RATE>24000/1001</TIMECODE_RATE></SPEED></BWFXML>",
    b"cue ": struct.pack("<III4sIII", 1, 1, 700, b"data", 0, 0, 700),
    b"LIST": b"INFOINAM\x08\0\0\0Secret\xfc\0",  # a title in Latin-1
}


def packed(chunks, order="<"):
    return b"".join(
        name + struct.pack(order + "I", len(content)) + content + bytes(len(content) % 2)
        for name, content in chunks.items()
    )


def recorded(path, chunks, after=False, format="WAV", samples=X):
    """Write a file with these chunks before its samples, or after them."""
    soundfile.write(plain := io.BytesIO(), samples, RATE, "PCM_24", format=format)
    content = bytearray(plain.getvalue())
    order, name = (">", b"SSND") if format == "AIFF" else ("<", b"data")
    place = len(content) if after else content.index(name)
    content[place:place] = packed(chunks, order)
    field, offset = ("<Q", 20) if format == "RF64" else (order + "I", 4)
    struct.pack_into(field, content, offset, len(content) - 8)
    Path(path).write_bytes(content)
    return path


def chunks_of(path):
    """Return a file's chunks, and check that its sizes add up."""
    content, found, position = Path(path).read_bytes(), {}, 12
    order = ">" if content.startswith(b"FORM") else "<"
    (total,) = struct.unpack_from(order + "I", content, 4)
    while position < len(content):
        name, size = struct.unpack_from(order + "4sI", content, position)
        if name == b"data" and b"ds64" in found:
            total, size = struct.unpack_from("<QQ", found[b"ds64"])
        assert name not in found
        found[name] = content[position + 8 : position + 8 + size]
        position += 8 + size + size % 2
    assert position == len(content) == total + 8
    return found


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return fx.ica(X)


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_remove_keeps_timecode_ixml_and_cues(fit, after):
    recorded("x.wav", CHUNKS | {b"MD5 ": bytes(16)}, after)
    fit.save("fit.npz")
    assert main(["remove", "fit.npz", "x.wav", "--sources", "1", "-o", "c.wav"]) == 0
    found = chunks_of("c.wav")
    assert found.items() >= CHUNKS.items()
    assert b"MD5 " not in found
    np.testing.assert_allclose(soundfile.read("c.wav")[0], fit.remove(X, [0]), atol=1e-6)


def test_so_it_does_in_rf64_where_their_sizes_are_made_even(fit):
    recorded("x.wav", CHUNKS, after=True, format="RF64")
    found = chunks_of(fx.remove(fit, "x.wav", 0, "c.rf64"))
    for name, content in CHUNKS.items():
        assert found[name] == content + bytes(len(content) % 2)
    np.testing.assert_allclose(soundfile.read("c.rf64")[0], fit.remove(X, [0]), atol=1e-6)


def test_a_file_that_is_written_again_in_floats_keeps_them(fit):
    recorded("x.wav", CHUNKS, samples=np.tile([0.9, -0.9], (100, 1)))
    with pytest.warns(fx.IcaWarning, match="floating point"):
        assert chunks_of(fx.remove(fit, "x.wav", 0, "c.wav")).items() >= CHUNKS.items()


def test_aiff_keeps_its_markers(fit):
    markers = {b"MARK": struct.pack(">HHI", 1, 1, 700) + b"\3cue", b"NAME": b"Take 3"}
    recorded("x.aiff", markers, format="AIFF")
    assert chunks_of(fx.remove(fit, "x.aiff", 0, "c.aif")).items() >= markers.items()
    np.testing.assert_allclose(soundfile.read("c.aif")[0], fit.remove(X, [0]), atol=1e-6)


def test_a_format_that_cannot_keep_them_says_so(fit):
    with pytest.warns(fx.IcaWarning, match=r"c\.flac does not get .*timecode, iXML.* cues"):
        fx.remove(fit, recorded("x.wav", CHUNKS), 0, "c.flac")


@pytest.mark.parametrize("after", [False, True], ids=["before", "after"])
def test_sources_get_the_first_file_s_timecode_and_nothing_else(fit, after):
    paths = [
        recorded("a.wav", CHUNKS, after, samples=X[:, 0]),
        recorded("b.wav", {}, samples=X[:, 1]),
    ]
    result = fx.separate(paths, "out", model=fit)
    for path, source in zip(result.paths, result.sources.T, strict=True):
        found = chunks_of(path)
        assert list(found) == [b"fmt ", b"bext", b"iXML", b"data"]
        assert found[b"bext"] == bytes(338) + TIME_REFERENCE + bytes(256)
        assert ElementTree.fromstring(found[b"iXML"]).findtext("*/TIMECODE_RATE") == "24000/1001"
        assert b"Secret" not in path.read_bytes()
        np.testing.assert_allclose(soundfile.read(path)[0], source, atol=1e-6)

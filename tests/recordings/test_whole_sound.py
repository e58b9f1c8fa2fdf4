"""Files whose sound goes on past what their headers say, and files that only FFmpeg reads."""

import io
import os
import struct
import sys

import numpy as np
import pytest
import soundfile
from scipy.io import savemat

import fastica_ext as fx
from fastica_ext import IcaWarning
from fastica_ext.recordings import as_recording

RATE = 44_100
_noise = np.random.default_rng(0).standard_normal((3 * RATE, 2))
# Loud and then nearly silent, so that a variable bit rate starts high.
X = np.round(_noise * np.repeat([3000, 30, 0], RATE)[:, None]) / 2**15
ID3V1 = b"TAG" + b"x" * 125
APE = b"APETAGEX" + bytes(range(256)) * 400
sparse = pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
pytestmark = pytest.mark.filterwarnings("ignore:lossy coding")


def values(path):
    recording = as_recording(path)
    return np.concatenate([block * recording.unit for _, block in recording.blocks()])


def written(format, samples=X, rate=RATE):
    soundfile.write(content := io.BytesIO(), samples, rate, format=format)
    return content.getvalue()


def encoded(path, codec, parts=(X,), variable=False, pause=0, starts=(0, 0), **options):
    av = pytest.importorskip("av")
    with av.open(str(path), "w", options=options) as container:
        streams = [container.add_stream(codec, RATE, layout="stereo") for _ in parts]
        for stream in streams:
            if variable:
                stream.codec_context.options = {"flags": "+qscale", "global_quality": "236"}
        for stream, part, first in zip(streams, parts, starts, strict=False):
            for start in range(0, len(part), RATE):
                piece = (part[start : start + RATE] * 2**15).astype("i2").reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(piece, "s16", "stereo")
                frame.rate, frame.pts = RATE, first + start + pause * (start > 0)
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
    return path


def long_wav(path, size, after=b"", beyond=b""):
    """A sparse stereo file whose last frame is (7, -9), with its sizes modulo 2³²."""
    header = bytearray(written("WAV", X[:0]))
    struct.pack_into("<I", header, 4, (36 + size + len(after)) % 2**32)
    struct.pack_into("<I", header, 40, size % 2**32)
    with open(path, "wb") as file:
        file.write(header)
        file.seek(40 + size)
        file.write(struct.pack("<hh", 7, -9) + after + beyond)
    return path


@sparse
@pytest.mark.parametrize("size", [2**31, 3_000_000_000, 2**32, 4_400_000_000, 11_000_000_000])
@pytest.mark.parametrize("after", [b"", b"iXML" + struct.pack("<I", 4000) + b"<" * 4000])
@pytest.mark.parametrize("beyond", [b"", ID3V1, b"ID3\3\0\0\0\0\1\0" + bytes(128)])
def test_a_long_wav_gives_its_frames_and_no_more(tmp_path, size, after, beyond):
    recording = as_recording(long_wav(tmp_path / "a.wav", size, after, beyond))
    assert recording.shape == (size // 4, 2)
    assert recording.take(np.array([size // 4 - 1])).tolist() == [[7, -9]]


@sparse
def test_an_aiff_past_its_limit_is_refused(tmp_path):
    (path := tmp_path / "a.aiff").write_bytes(written("AIFF"))
    os.truncate(path, path.stat().st_size + 2**32)
    with pytest.raises(ValueError, match=r"a\.aiff is longer than its AIFF header"):
        as_recording(path)


def test_sound_past_the_end_of_a_wav_is_pointed_out(tmp_path):
    (tmp_path / "a.wav").write_bytes(2 * written("WAV"))
    with pytest.warns(IcaWarning, match=r"bytes of .*a\.wav lie past the end"):
        assert len(values(tmp_path / "a.wav")) == len(X)


@pytest.mark.parametrize("format", ["AIFF", "CAF", "AU"])
def test_so_it_is_in_other_joined_files(tmp_path, format):
    pytest.importorskip("av")
    (tmp_path / "a").write_bytes(2 * written(format))
    with pytest.warns(IcaWarning, match="lie past the end"):
        assert len(values(tmp_path / "a")) == len(X)


@pytest.mark.parametrize("tag", [b"", ID3V1], ids=["no", "ID3"])
@pytest.mark.parametrize("format", ["WAV", "RF64", "AIFF", "MP3"])
def test_zeros_past_the_end_are_no_sound(tmp_path, format, tag):
    (tmp_path / "a").write_bytes(written(format) + bytes(70_000) + tag)
    assert len(values(tmp_path / "a")) == len(X)


def test_a_large_chunk_after_an_aiff_s_samples_is_no_sound(tmp_path):
    chunk = b"APPL" + struct.pack(">I", 70_000) + b"\1" * 70_000
    (tmp_path / "a").write_bytes(written("AIFF") + chunk)
    assert len(values(tmp_path / "a")) == len(X)


def damaged(format, share):
    content = bytearray(written(format, _noise / 10))
    place = int(share * len(content))
    content[place : place + 300] = bytes(300)
    return content


@pytest.mark.parametrize("gives_length", [True, False])
def test_damage_in_a_flac_is_reported_where_it_is(tmp_path, gives_length):
    content = damaged("FLAC", share=2.05 / 3)
    if not gives_length:
        content[22:26] = bytes(4)  # STREAMINFO's sample count
    (tmp_path / "a.flac").write_bytes(content)
    with pytest.raises(ValueError, match=r"a\.flac is damaged after 2\.0 s"):
        values(tmp_path / "a.flac")


def test_sound_after_a_damaged_ogg_page_keeps_its_time(tmp_path, monkeypatch):
    pytest.importorskip("av")
    (tmp_path / "whole.ogg").write_bytes(written("OGG", _noise / 10))
    (tmp_path / "a.ogg").write_bytes(damaged("OGG", share=0.4))
    read, whole = values(tmp_path / "a.ogg"), values(tmp_path / "whole.ogg")
    last_second = slice(2 * RATE, 3 * RATE - 2048)
    np.testing.assert_allclose(read[last_second], whole[last_second], atol=1e-4)
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ValueError, match=r"a\.ogg is damaged, and lacks"):
        as_recording(tmp_path / "a.ogg")


def test_a_matlab_file_is_not_taken_for_sound(tmp_path):
    with open(tmp_path / "a", "wb") as file:
        savemat(file, {"val": (X.T * 2**15).astype("int16")})
    with pytest.raises(ValueError, match=r"a is a MATLAB file.*end its name in \.mat"):
        fx.separate(tmp_path / "a")


@pytest.mark.parametrize("tag", [b"", ID3V1, APE, APE + ID3V1], ids=["no", "ID3", "APE", "both"])
@pytest.mark.parametrize("format", ["MP3", "OGG", "FLAC"])
def test_tagged_files_need_no_extra(tmp_path, monkeypatch, format, tag):
    monkeypatch.setitem(sys.modules, "av", None)
    (tmp_path / "a").write_bytes(written(format) + tag)
    assert len(values(tmp_path / "a")) == len(X)


@pytest.mark.filterwarnings("ignore:.*cannot be decoded")  # the header between two parts
@pytest.mark.parametrize("kind", ["MP3", "OGG", "FLAC", "variable"])
def test_all_of_a_stream_is_read_or_it_is_refused(tmp_path, monkeypatch, kind):
    pytest.importorskip("av")
    path, parts = tmp_path / "a.mp3", 1 if kind == "variable" else 2
    if kind == "variable":
        encoded(path, "libmp3lame", variable=True, write_xing="0")
        assert soundfile.info(path).frames < len(X) * 0.8
    else:
        (path := tmp_path / "a").write_bytes(written(kind) + written(kind, -X))
    assert -2048 < len(values(path)) - parts * len(X) < 6000
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(ValueError, match=r'goes on past .*pip install "fastica_ext\[video\]"; '):
        as_recording(path)


@pytest.mark.filterwarnings("ignore:.*cannot be decoded")
def test_joined_streams_of_two_rates_are_refused(tmp_path):
    pytest.importorskip("av")
    (tmp_path / "a.mp3").write_bytes(written("MP3") + written("MP3", rate=32_000))
    with pytest.raises(ValueError, match=r"a\.mp3 changes its sample rate"):
        as_recording(tmp_path / "a.mp3")


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "alac"), ("a.mov", "pcm_s24le"), ("a.mkv", "flac")]
)
def test_lossless_sound_in_a_container_is_exact(tmp_path, name, codec):
    np.testing.assert_array_equal(values(encoded(tmp_path / name, codec)), X)


def test_aac_starts_on_time_and_is_called_lossy(tmp_path):
    with pytest.warns(IcaWarning, match=r"lossy.*a\.mp4"):
        read = values(encoded(tmp_path / "a.mp4", "aac"))
    assert 0 <= len(read) - len(X) < 1024
    assert np.corrcoef(read[: len(X), 0], X[:, 0])[0, 1] > 0.3


def test_a_tag_in_another_encoding_does_no_harm(tmp_path):
    path = encoded(tmp_path / "a.mkv", "pcm_s16le")
    content = path.read_bytes()
    assert b"Lavf" in content  # the writer's name
    path.write_bytes(content.replace(b"Lavf", "Lävf".encode("cp1252")))
    np.testing.assert_array_equal(values(path), X)


def test_a_camera_s_streams_lie_side_by_side(tmp_path):
    path = encoded(tmp_path / "a.mov", "pcm_s16le", [X, -X])
    np.testing.assert_array_equal(values(path), np.hstack([X, -X]))


@pytest.mark.parametrize("late", [0, 1])
@pytest.mark.parametrize("name", ["a.mov", "a.mkv"])
def test_each_stream_starts_at_its_own_time(tmp_path, name, late):
    delay = RATE // 50
    parts, starts = [X, -X], [0, 0]
    parts[late], starts[late] = parts[late][delay:], delay
    expected = np.hstack([X, -X])
    expected[:delay, 2 * late : 2 * late + 2] = 0
    path = encoded(tmp_path / name, "pcm_s16le", parts, starts=starts)
    np.testing.assert_array_equal(values(path), expected)


@pytest.mark.parametrize("delay", [RATE // 50, RATE])
def test_streams_are_separated_where_all_of_them_run(tmp_path, delay):
    rng = np.random.default_rng(0)
    S = rng.laplace(size=(3 * RATE, 4)) / 100
    mixed = S @ (np.eye(4) + 0.5)
    parts = [mixed[:, :2], mixed[delay:, 2:]]
    result = fx.separate(encoded(tmp_path / "a.mov", "pcm_s16le", parts, starts=[0, delay]))
    assert (result.model, result.fit.n_samples) == ("instant", len(S) - delay)
    faded_in = delay + RATE // 50
    assert fx.metrics.match(result.sources[faded_in:], S[faded_in:]).correlation.min() > 0.999


def test_a_pause_that_was_not_stored_keeps_its_length(tmp_path):
    read = values(encoded(tmp_path / "a.mka", "pcm_s16le", pause=RATE))
    assert abs(len(read) - len(X) - RATE) < RATE / 500
    np.testing.assert_array_equal(read[-2 * RATE :], X[RATE:])


def test_a_playlist_leads_to_no_other_file(tmp_path, monkeypatch):
    pytest.importorskip("av")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.wav").write_bytes(written("WAV"))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.wav\n")
    with pytest.raises(ValueError, match=r"list\.mp4 cannot be read as audio"):
        as_recording("list.mp4")


def test_a_damaged_container_gives_samples_or_a_value_error(tmp_path):
    whole = encoded(tmp_path / "a.m4a", "aac", [X[:9000]]).read_bytes()
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(60):
        content = np.frombuffer(whole, np.uint8).copy()
        content[-rng.integers(1, 1200, 6)] = rng.integers(256, size=6)
        (tmp_path / "a.m4a").write_bytes(content)
        try:
            outcomes.add(len(values(tmp_path / "a.m4a")) > 0)
        except (ValueError, fx.IcaWarning) as error:
            assert "a.m4a" in str(error)
            outcomes.add("refused")
    assert outcomes == {True, "refused"}

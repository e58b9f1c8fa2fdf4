import os
import struct
import sys

import numpy as np
import pytest
import soundfile

from fastica_ext import IcaWarning
from fastica_ext._base.resources import Resources
from fastica_ext.formats.sound.libsndfile import native
from fastica_ext.recordings import as_recording

RATE = 8000
# Multiples of 2⁻⁷, which every encoding holds exactly.
X = np.random.default_rng(0).integers(-128, 128, (20_000, 3)) / 128
KEPT, STREAMED = Resources(), Resources(memory=100_000)
budgets = pytest.mark.parametrize("resources", [KEPT, STREAMED], ids=["kept", "streamed"])


def values(source, resources=KEPT):
    recording = as_recording(source, resources)
    return np.concatenate([block * recording.unit for _, block in recording.blocks()])


def assert_holds(source, expected, resources=KEPT):
    np.testing.assert_array_equal(values(source, resources), expected)
    recording = as_recording(source, resources)
    rows = np.r_[3:9, 9000:9020, len(expected) - 2 : len(expected)]
    np.testing.assert_array_equal(recording.take(rows) * recording.unit, expected[rows])


def saved(path, samples=X, rate=RATE, **options):
    soundfile.write(native(path), samples, rate, **options)
    return path


@budgets
@pytest.mark.parametrize(
    ("format", "subtype", "dtype"),
    [
        ("WAV", "PCM_U8", "int16"),
        ("WAV", "PCM_16", "int16"),
        ("WAV", "PCM_24", "float32"),
        ("WAV", "PCM_32", "float64"),
        ("WAV", "FLOAT", "float32"),
        ("WAV", "DOUBLE", "float64"),
        ("WAVEX", "PCM_24", "float32"),
        ("RF64", "PCM_16", "int16"),
        ("W64", "PCM_16", "int16"),
        ("FLAC", "PCM_16", "int16"),
        ("FLAC", "PCM_24", "float32"),
        ("AIFF", "PCM_S8", "int16"),
        ("AIFF", "PCM_24", "float32"),
    ],
)
def test_every_encoding_gives_the_same_values(tmp_path, format, subtype, dtype, resources):
    path = saved(tmp_path / "Prise n° 1 録音.WAV", format=format, subtype=subtype)
    assert_holds(path, X, resources)
    assert as_recording(path, resources).dtype == dtype


def test_floats_beyond_full_scale_are_not_clipped(tmp_path):
    assert_holds(saved(tmp_path / "a.wav", X * 1024, subtype="FLOAT"), X * 1024)


@budgets
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_stereo_and_mono_files_lie_side_by_side(tmp_path, subtype, resources):
    paths = [
        saved(tmp_path / "a.wav", X[:, :2]),
        saved(tmp_path / "b.flac", X[:, 2], subtype=subtype),
    ]
    assert_holds(paths, X, resources)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_unicode(tmp_path):
    assert_holds(saved(tmp_path / os.fsdecode(b"caf\xe9.wav")), X)


@budgets
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize(
    "sizes", [(0, 0), (36, 0), (0xFFFFFFFF, 0xFFFFFFFF), (0x7FFFF024, 0x7FFFF000)]
)
def test_sizes_left_open_by_a_pipe(tmp_path, sizes, subtype, resources):
    path = saved(tmp_path / "a.wav", subtype=subtype)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, sizes[0])
    struct.pack_into("<I", content, content.index(b"data") + 4, sizes[1])
    path.write_bytes(content)
    assert_holds(path, X, resources)


def test_rf64_with_its_sizes_left_open(tmp_path):
    path = saved(tmp_path / "a.wav", format="RF64")
    content = bytearray(path.read_bytes())
    struct.pack_into("<QQQ", content, content.index(b"ds64") + 8, 0, 0, 0)
    path.write_bytes(content)
    assert_holds(path, X)


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
def test_a_piped_wav_is_read_past_four_gigabytes(tmp_path):
    path = saved(tmp_path / "a.wav", X[:, :2])
    with open(path, "r+b") as file:
        for offset in 4, 40:
            file.seek(offset)
            file.write(b"\xff" * 4)
        file.seek(44 + (5 << 30))
        file.write(struct.pack("<hh", 7, -9))
    recording = as_recording(path, KEPT)
    assert recording.shape == ((5 << 28) + 1, 2)
    assert recording.take(np.array([5 << 28])).tolist() == [[7, -9]]


def test_flac_of_unknown_length(tmp_path):
    path = saved(tmp_path / "a.flac")
    content = bytearray(path.read_bytes())
    content[22:26] = bytes(4)  # STREAMINFO's sample count
    path.write_bytes(content)
    assert_holds(path, X, STREAMED)


@pytest.mark.parametrize("packing", ["above", "below", "below, sign extended"])
def test_24_bits_in_four_bytes(tmp_path, packing):
    counts = np.random.default_rng(1).integers(-(2**23), 2**23, X.shape, dtype="<i4")
    words = {"above": counts << 8, "below": counts & 0xFFFFFF}.get(packing, counts)
    fields = 36 + words.nbytes, b"WAVEfmt ", 16, 1, 3, RATE, RATE * 12, 12, 24, b"data"
    header = struct.pack("<4sI8sIHHIIHH4sI", b"RIFF", *fields, words.nbytes)
    (tmp_path / "a.wav").write_bytes(header + words.tobytes())
    assert_holds(tmp_path / "a.wav", counts / 2**23, STREAMED)


def test_real_header_styles(data):
    read = {path.stem: values(path) for path in (data / "wav_formats").glob("*.wav")}
    for name in "pcmwaveformat", "waveformatextensible":
        counts = read[f"{name}-24bit-4byte-48kHz-stereo"] * 2**23
        assert counts.tolist() == [[-96, 23_052], [8_388_607, -8_360_672]]
    for name in "pcmwaveformat", "waveformatex":
        assert (read[f"{name}-16bit-44100Hz-mono-extra"].ravel() * 2**15).tolist() == [2, -3, 5, -7]


def test_tags_after_the_samples_are_not_sound(tmp_path):
    path = saved(tmp_path / "a.wav")
    path.write_bytes(path.read_bytes() + b"TAG" + b"x" * 125)
    assert_holds(path, X)


@budgets
@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.flac"])
def test_a_cut_off_file_gives_what_it_holds(tmp_path, name, resources):
    path = saved(tmp_path / name)
    os.truncate(path, path.stat().st_size * 3 // 4 + 1)
    held = values(path, resources)
    assert 12_000 < len(held) < 15_100
    np.testing.assert_array_equal(held, X[: len(held)])


@pytest.mark.parametrize("name", ["a.ogg", "a.mp3"])
def test_lossy_files_are_read_with_a_warning(tmp_path, name):
    path = saved(tmp_path / name, X[:, :2] / 4)
    with pytest.warns(IcaWarning, match="lossy.*" + name):
        whole = values(path)
        assert_holds(path, whole, STREAMED)
    np.testing.assert_allclose(whole, soundfile.read(path)[0], atol=1e-6)


def test_different_lengths_are_cut_to_the_shortest(tmp_path):
    paths = [saved(tmp_path / "a.wav", X[:, :2]), saved(tmp_path / "b.wav", X[:-7, 2])]
    with pytest.warns(IcaWarning, match=r"shortest, .*b\.wav; .*a\.wav loses its last 7 samples"):
        assert_holds(paths, X[:-7])


def test_different_rates_are_refused(tmp_path):
    paths = [saved(tmp_path / "a.wav"), saved(tmp_path / "b.wav", rate=44_100)]
    with pytest.raises(ValueError, match=r"b\.wav has a sample rate of 44100 Hz and .*a\.wav"):
        as_recording(paths, KEPT)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.wav", lambda path: path.touch(), "is empty"),
        ("a.wav", lambda path: path.mkdir(), "is a folder"),
        ("a.wav", lambda path: path.write_text("words " * 50), "cannot be read as audio"),
        ("a.raw", lambda path: path.write_bytes(bytes(500)), "cannot be read as audio"),
        ("a.wav", lambda path: saved(path, X[:0]), "holds no samples"),
        ("a.wav", lambda path: os.truncate(saved(path), 30), "cannot be read as audio"),
    ],
)
def test_unreadable_files_are_named(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(ValueError, match=f"{name} {cause}"):
        as_recording(tmp_path / name, KEPT)


def test_damaged_headers_give_samples_or_a_value_error(tmp_path):
    rng, outcomes = np.random.default_rng(2), set()
    for format in ["WAV", "WAVEX", "RF64"] * 100:
        content = bytearray(saved(tmp_path / "a.wav", X[:50], format=format).read_bytes())
        content[rng.integers(100)] = rng.choice([0, 1, 24, 255])
        (tmp_path / "a.wav").write_bytes(content)
        try:
            outcomes.add(len(values(tmp_path / "a.wav")) > 0)
        except ValueError as error:
            assert "a.wav" in str(error)
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_a_file_that_shrinks_is_an_error(tmp_path):
    recording = as_recording(saved(tmp_path / "a.wav"), STREAMED)
    os.truncate(tmp_path / "a.wav", 50_000)
    with pytest.raises(ValueError, match=r"a\.wav was changed"):
        list(recording.blocks())

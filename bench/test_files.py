"""Files in, files out. Each job runs in a process of its own, whose peak memory is its own."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
import soxr
from harness import SMALL
from scipy.signal import oaconvolve

from fastica_ext import metrics, signals

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads its figures from /proc")

RATE = 16_000
STRETCH = 20 * RATE  # the recordings are made, and scored, in stretches of this many samples

# Runs fx.<argv[1]>(*argv[2:]), and prints what that took.
JOB = """
import json, re, sys, time
import fastica_ext as fx

def counter(file, name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/" + file).read())[1])

job = getattr(fx, sys.argv[1])
before, start = counter("io", "rchar"), time.perf_counter()
result = job(json.loads(sys.argv[2]), *sys.argv[3:])
print(json.dumps({
    "seconds": time.perf_counter() - start,
    "bytes_read": counter("io", "rchar") - before,
    "peak_resident_mb": counter("status", "VmHWM") * 1024 / 1e6,
    "model": getattr(result, "model", None),
    "clocks": [(file.offset, file.drift) for file in getattr(result, "files", ())],
}))
"""


@pytest.fixture
def folder(tmp_path, benchmark):
    benchmark.group = "Files"
    yield tmp_path
    shutil.rmtree(tmp_path)  # pytest would keep the gigabytes


def talkers(index, k, length=STRETCH):
    """Noise whose loudness changes five times a second; each index gives another stretch."""
    rng = np.random.default_rng(index)
    loudness = rng.exponential(size=(length // 3200, k)).astype(np.float32) + 0.02
    return rng.standard_normal((length, k), np.float32) * loudness.repeat(3200, axis=0)


def write_long(path, stretches, k, mixture):
    with soundfile.SoundFile(path, "w", RATE, k, "PCM_16", format="RF64") as file:
        for index in range(stretches):
            file.write(np.rint(mixture(index)).clip(-32768, 32767).astype(np.int16))


def job(name, path, *more, beside=()):
    inputs = json.dumps(list(map(str, [path, *beside])))
    command = [sys.executable, "-c", JOB, name, inputs, *more]
    figures = json.loads(subprocess.check_output(command, cwd=path.parent))
    figures["real_time_factor"] = soundfile.info(path).duration / figures["seconds"]
    figures["reads"] = figures.pop("bytes_read") / path.stat().st_size
    return figures


def record(benchmark, case, figures, note):
    note = "{real_time_factor:,.0f}x real time, {peak_resident_mb:.0f} MB resident, " + note
    benchmark.extra_info.update(figures, case=case, note=note.format(**figures))


def scored(out, index, truth):
    files = sorted(out.iterdir())
    parts = [soundfile.read(file, STRETCH, index * STRETCH)[0] for file in files]
    return metrics.match(np.column_stack(parts), truth)


def test_wav_past_four_gigabytes(benchmark, folder):
    stretches = 10 if SMALL else 850
    mixing = (500 * signals.random_mixing(8)).astype(np.float32)
    for name, count in ("tenth.wav", stretches // 10), ("long.wav", stretches):
        write_long(folder / name, count, 8, lambda index: talkers(index, 8) @ mixing.T)

    tenth = job("separate", folder / "tenth.wav", folder / "tenth")
    figures = benchmark.pedantic(job, ("separate", folder / "long.wav", folder / "out"))
    start, end = (scored(folder / "out", i, talkers(i, 8)) for i in (0, stretches - 1))
    figures.update(
        gigabytes=(folder / "long.wav").stat().st_size / 1e9,
        correlation_at_start=start.correlation.min(),
        correlation_at_end=end.correlation.min(),
        reads_of_ica=job("ica", folder / "long.wav")["reads"],
        time_over_a_tenth=figures["seconds"] / tenth["seconds"],
        memory_over_a_tenth=figures["peak_resident_mb"] / tenth["peak_resident_mb"],
    )
    note = (
        "{reads:.1f} reads in all and {reads_of_ica:.1f} for `ica` alone, r = "
        "{correlation_at_start:.5f} at the start and {correlation_at_end:.5f} at the end; "
        "{time_over_a_tenth:.1f}x the time and {memory_over_a_tenth:.2f}x the memory of a tenth"
    )
    record(benchmark, f"`separate`, {figures['gigabytes']:.2f} GB WAV, 8 channels", figures, note)
    assert figures["peak_resident_mb"] < 512
    assert min(start.correlation.min(), end.correlation.min()) >= 0.995
    assert SMALL or figures["reads_of_ica"] <= 6


@pytest.mark.more
def test_an_hour_in_a_room(benchmark, folder):
    from fastica_ext.rooms import simulate_room

    def scene(index):
        return simulate_room(talkers(index, 2), RATE, 0)  # the same room throughout

    stretches, gain = 1 if SMALL else 180, 8000 / np.abs(scene(0)[0]).max()
    write_long(folder / "room.wav", stretches, 2, lambda index: gain * scene(index)[0])
    figures = benchmark.pedantic(job, ("separate", folder / "room.wav", folder / "out"))
    start, end = (scored(folder / "out", i, scene(i)[1]).sdr.mean() for i in (0, stretches - 1))
    figures.update(sdr_at_start=start, sdr_at_end=end)
    note = "SDR {sdr_at_start:.1f} dB at the start and {sdr_at_end:.1f} dB at the end"
    case = f"`separate`, {stretches * STRETCH / RATE / 60:.0f} minutes in a room, 2 microphones"
    record(benchmark, case, figures, note)
    assert figures["model"] == "room"
    assert figures["peak_resident_mb"] < 512
    assert min(start, end) > 5


def write_podcast(paths, clocks, rate, turns):
    """Each talker in turn for 2 s, on recorders of these (seconds late, ppm fast)."""
    rng, k, n = np.random.default_rng(0), len(paths), 2 * rate
    echoes = rng.normal(0, 0.003, (k, k, rate // 5)) * np.exp(-np.arange(rate // 5) * 25 / rate)
    echoes[:, :, rate // 300] += 0.1
    echoes[range(k), range(k), 0] = 1
    pool = [  # [phrase][microphone, sample]
        oaconvolve(0.015 * talkers(i, 1, 3 * n // 5 // 3200 * 3200).T, echoes[i % k], axes=1)
        for i in range(5 * k)
    ]
    streams = [soxr.ResampleStream(rate, rate * (1 + ppm * 1e-6), 1) for _, ppm in clocks]
    with ExitStack() as stack:
        files = [stack.enter_context(soundfile.SoundFile(path, "w", rate, 1)) for path in paths]
        for turn in range(turns):
            X = 3e-5 * rng.random((k, n), np.float32)
            phrase, start = pool[turn % k + k * rng.integers(5)], rng.integers(n // 8)
            X[:, start : start + phrase.shape[1]] += phrase
            for file, stream, x, (late, _) in zip(files, streams, X, clocks, strict=True):
                x = stream.resample_chunk(x[max(round(late * rate) - turn * n, 0) :])
                file.write(np.rint(x * 2**15).astype(np.int16))


def bleed(paths, rate, turn):
    """Each track's power in the others' turns over that in its own, in dB, from a round's start."""
    k = len(paths)
    tracks = [soundfile.read(path, 2 * rate * k, 2 * rate * turn)[0] for path in paths]
    power = np.reshape(tracks, (k, k, -1)).var(axis=2)
    return 10 * np.log10((power.sum(axis=1) - power.max(axis=1)) / power.max(axis=1))


def test_an_hour_from_four_recorders(benchmark, folder):
    rate, turns = (8000, 16) if SMALL else (48_000, 1800)
    clocks = [(0, 0), (turns / 30, 150), (turns / 100, -60), (0.05, 10)]
    paths = [folder / f"{name}.wav" for name in "abcd"]
    write_podcast(paths, clocks, rate, turns)
    figures = benchmark.pedantic(job, ("separate", paths[0], folder / "out"), {"beside": paths[1:]})
    late, fast = np.abs(np.subtract(figures["clocks"], clocks)).max(axis=0)
    left = bleed(sorted((folder / "out").iterdir()), rate, turns - 8).max()
    figures.update(offset_error_ms=1e3 * late, drift_error=fast, bleed=left)
    note = (
        "starts found to {offset_error_ms:.1f} ms and drifts to {drift_error:.3f} ppm; "
        "bleed at most {bleed:.0f} dB at the end"
    )
    case = f"`separate`, {turns / 30:.0f} minutes from 4 recorders at {rate // 1000} kHz"
    record(benchmark, case, figures, note)
    assert figures["peak_resident_mb"] < 512
    assert late < 0.005 and fast * 1e-6 * 2 * turns < 2e-5


def test_the_command_from_start_to_exit(benchmark, folder):
    S = talkers(0, 2, 51_200)
    X = signals.mix(S, [[1, 0.6], [0.5, 1]])
    for name, channel in zip(["a.wav", "b.wav"], X.T, strict=True):
        soundfile.write(folder / name, channel / np.abs(X).max(), 8000)
    command = [sys.executable, "-m", "fastica_ext", "separate", "a.wav", "b.wav", "--force"]
    benchmark.extra_info["case"] = "the command from start to exit, 2 files of 6 s"
    rounds = 1 if SMALL else 10
    benchmark.pedantic(subprocess.check_output, (command,), {"cwd": folder}, rounds=rounds)
    assert scored(folder / "sources", 0, S).correlation.min() >= 0.995

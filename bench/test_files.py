"""Files in, files out. Each job runs in a process of its own, whose peak memory is its own."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from harness import SMALL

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
result = job(*sys.argv[2:])
print(json.dumps({
    "seconds": time.perf_counter() - start,
    "bytes_read": counter("io", "rchar") - before,
    "peak_resident_mb": counter("status", "VmHWM") * 1024 / 1e6,
    "model": getattr(result, "model", None),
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


def job(name, path, *more):
    command = [sys.executable, "-c", JOB, name, path, *more]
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

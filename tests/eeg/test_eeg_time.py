"""Breaks are breaks, events stay on their samples, and channels of other rates stay in step."""

import datetime
from pathlib import Path

import edfio
import mne
import numpy as np
import pytest
import scipy.io
from eeg.scenes import (
    NAMES,
    RATE,
    SECONDS,
    eeglab_fields,
    mixture,
    remove,
    replace_in,
    saved,
    signals,
    worst_match,
)

import fastica_ext as fx

JOINS = np.arange(3, SECONDS, 3)  # in seconds
GAP = 10


def stepping():
    """The mixture with new offsets after each join, and its sources."""
    raw, sources = mixture()
    offsets = 1e-3 * np.random.default_rng(1).standard_normal((3, len(JOINS) + 1))
    raw[:] = raw.get_data() + np.repeat(offsets, 3 * RATE, axis=1)
    return raw, sources


def separates_the_mixture(ica):
    raw, sources = mixture()
    return worst_match(ica.get_sources(raw).get_data(), sources) > 0.99


def discontinuous_edf(raw, events):
    """Write a file with a gap at each join, and these (onset, duration, text) on the clock."""
    room = edfio.EdfAnnotation(0, None, "x" * 80)
    edfio.Edf(signals(raw), annotations=[room]).write("a.edf")
    content = Path("a.edf").read_bytes().replace(b"EDF+C", b"EDF+D")
    header, records = content[: 5 * 256], np.frombuffer(content[5 * 256 :], np.uint8)
    records = records.reshape(SECONDS, -1).copy()
    for second, place in enumerate(records[:, 3 * 2 * RATE :]):
        text = f"+{second + GAP * (second // 3)}\x14\x14\0"
        if second < len(events):
            text += "+{}\x15{}\x14{}\x14\0".format(*events[second])
        place[:] = np.frombuffer(text.encode().ljust(len(place), b"\0"), np.uint8)
    Path("a.edf").write_bytes(header + records.tobytes())
    return "a.edf"


@pytest.mark.parametrize("marker", ["New Segment", "DC Correction"])
def test_brainvisions_segments_are_breaks(marker):
    saved(stepping()[0], "a.vhdr")
    with open("a.vmrk", "a") as markers:
        for number, second in enumerate([0, *JOINS], 1):
            markers.write(f"Mk{number}={marker},,{second * RATE + 1},1,0\n")
    assert separates_the_mixture(fx.separate("a.vhdr").fit)
    assert separates_the_mixture(fx.mne.fit_ica(mne.io.read_raw("a.vhdr"), highpass=1))


def test_eeglabs_boundary_lies_between_two_samples():
    raw = stepping()[0].crop(1 / RATE)  # so that the half is not rounded to an even sample by luck
    events = [("boundary", second * RATE - 0.5) for second in JOINS]
    event = np.array(events, [("type", object), ("latency", float)])
    scipy.io.savemat("a.set", eeglab_fields(saved(raw, "a.set")) | {"event": event})
    assert separates_the_mixture(fx.separate("a.set").fit)


def test_the_gaps_of_edf_are_breaks():
    assert separates_the_mixture(fx.separate(discontinuous_edf(stepping()[0], [])).fit)


def test_annotations_after_a_gap_stay_on_their_samples(fit):
    events = [(1, 0, "before"), (2, 12, "across"), (8, 0, "within"), (118.5, 1, "BAD_last")]
    path = discontinuous_edf(mixture()[0], events)
    result = fx.separate(path)
    assert result.fit.n_samples_ == (SECONDS - 1) * RATE
    for raw in result.raw, fx.remove(fit, path, 0):
        found = {(a["onset"], a["duration"], a["description"]) for a in raw.annotations}
        joins = {(second, 0, "EDGE boundary") for second in JOINS}
        assert found - joins == {
            events[0],
            (2, 2, "across"),
            (3, 0, "within"),
            (28.5, 1, "BAD_last"),
        }
        assert joins < found
    assert remove(fit, path, "b.edf") == 0
    assert edfio.read_edf("b.edf").annotations == edfio.read_edf(path).annotations


def test_a_raw_that_hides_its_gaps_gets_a_warning():
    raw = mne.io.read_raw(discontinuous_edf(mixture()[0], []))
    with pytest.warns(fx.IcaWarning, match="a.edf has gaps in time"):
        fx.separate(raw)


def test_a_continuous_edf_has_no_breaks_whatever_its_records_say():
    replace_in(discontinuous_edf(mixture()[0], []), b"EDF+D", b"EDF+C")
    assert len(fx.separate("a.edf").raw.annotations) == 0


@pytest.mark.parametrize("kind", ["vhdr", "set", "edf"])
@pytest.mark.parametrize(("rate", "label"), [(100, "left"), (600.614990234375, "left, é")])
def test_an_export_keeps_events_on_their_samples(fit, kind, rate, label):
    raw = mne.io.RawArray(mixture()[0].get_data(), mne.create_info(NAMES, rate, "eeg"), 1234)
    raw.set_meas_date(date := datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC))
    samples = np.arange(7, raw.n_times - 30, 13)
    raw.set_annotations(mne.Annotations(samples / rate, 29 / rate, label))
    assert remove(fit, saved(raw, "a.fif"), f"b.{kind}") == 0
    written = mne.io.read_raw(f"b.{kind}")
    events = written.annotations[[text.endswith(label) for text in written.annotations.description]]
    assert np.array_equal(np.rint(events.onset * written.info["sfreq"]), samples)
    assert set(np.rint(events.duration * written.info["sfreq"])) == {29}
    if kind != "set":  # which has no date
        assert abs((written.info["meas_date"] - date).total_seconds() - raw.first_time) < 1


@pytest.mark.parametrize("kind", ["vhdr", "set", "edf", "fif"])
def test_an_export_keeps_breaks_and_bad_stretches(fit, kind):
    raw = stepping()[0].set_annotations(mne.Annotations(JOINS, 0, "EDGE boundary"))
    raw.annotations.append(1, 1, "BAD_pop")
    fx.remove(fit, raw, [], f"b.{kind}")
    ica = fx.separate(f"b.{kind}").fit
    assert separates_the_mixture(ica) and ica.n_samples_ == raw.n_times - RATE


def test_a_fif_file_that_would_move_events_says_so(fit):
    raw = mne.io.RawArray(mixture()[0].get_data(), mne.create_info(NAMES, 1000, "eeg"), 10**8)
    raw.set_annotations(mne.Annotations([1.003], 0, "late"))
    with pytest.warns(fx.IcaWarning, match="1 annotation in b.fif moved"):
        fx.remove(fit, raw, 0, "b.fif")


def blink(rate, seconds):
    time = np.arange(seconds * rate) / rate
    return np.exp(-(((time % 3.7 - 2) / 0.1) ** 2))


@pytest.mark.parametrize("as_raw", [False, True])
@pytest.mark.parametrize("rate", [50, 250])
def test_an_eog_channel_of_another_rate_marks_the_blink(as_raw, rate):
    raw = mixture(60)[0]
    raw[:] = raw.get_data() + np.outer([2e-4, 1e-4, 2e-5], blink(RATE, 60))
    eog = edfio.EdfSignal(300 * blink(rate, 60), rate, label="EOG", physical_dimension="uV")
    bad = edfio.EdfAnnotation(0, 3.3, "BAD")  # so that reading starts within a record
    edfio.Edf([*signals(raw), eog], annotations=[bad], data_record_duration=10).write("a.edf")
    assert fx.separate(mne.io.read_raw("a.edf") if as_raw else "a.edf").marks[0] == "blink"


def test_slower_channels_are_read_right_from_within_a_record(fit):
    raw, sources = mixture()
    snore = edfio.EdfSignal(np.arange(3.0 * raw.n_times), 3 * RATE, label="Snore")
    steady = edfio.EdfSignal(np.full(SECONDS, 97.0), 1, label="Sat", physical_range=(0, 100))
    edfio.Edf([*signals(raw), snore, steady], data_record_duration=10).write("a.edf")
    cropped = mne.io.read_raw("a.edf").crop(4)
    kept = fx.remove(fit, cropped, [])
    assert np.allclose(kept.get_data(NAMES)[:, ::3], raw.get_data(start=4 * RATE), atol=1e-8)
    assert np.allclose(kept.get_data("Sat"), 97, atol=0.002)
    ica = fx.mne.fit_ica(cropped, picks=NAMES, decim=3)
    assert worst_match(ica.get_sources(raw).get_data(), sources) > 0.99
    assert np.allclose(ica.get_sources(raw).get_data(start=4 * RATE).std(axis=1), 1, atol=0.002)

"""Runs, epochs, BIDS tables, and which channels are fitted."""

from pathlib import Path

import mne
import numpy as np
import pytest
from eeg.scenes import MIXING, NAMES, RATE, head, mixture, remove, run, saved, worst_match

import fastica_ext as fx
from fastica_ext.formats.eeg.channels import channel_types, electrodes


def laplace(names, seed=0, seconds=60, mixing=None):
    rng = np.random.default_rng(seed)
    sources = rng.laplace(size=(len(names), RATE * seconds))
    mixing = 5 * rng.standard_normal((len(names),) * 2) if mixing is None else mixing
    return mne.io.RawArray(1e-6 * mixing @ sources, mne.create_info(names, RATE, "eeg")), sources


def test_runs_share_a_fit_whatever_their_offsets_and_other_channels():
    (first, a), (second, b) = laplace(NAMES, 1, mixing=MIXING), laplace(NAMES, 2, mixing=MIXING)
    second[:] = second.get_data() + np.array([[0.01], [-0.02], [0.005]])
    second.add_channels([laplace(["Pz"])[0]]).set_annotations(mne.Annotations([10], [2], ["BAD"]))
    result = fx.separate([saved(first, "a.edf"), saved(second.crop(1), "b.fif")])
    assert result.skipped == {"not in every run": ["Pz"]}
    assert result.left_out.rows.tolist() == [[6900, 7100]]
    assert worst_match(result.sources[:6000].T, a) > 0.995
    assert worst_match(result.sources[6000:].T, b[:, RATE:]) > 0.995
    with pytest.raises(ValueError, match=r"a\.edf lacks Pz"):
        fx.separate(["b.fif", "a.edf"], columns="C3,Pz")
    with pytest.raises(ValueError, match="one file at a time"):
        fx.remove(result, ["a.edf", "b.fif"], 0)


def test_runs_of_different_heads_give_a_warning():
    with pytest.warns(fx.IcaWarning, match="as if the runs were of different people"):
        fx.separate([laplace([*"abcdef"], seed)[0] for seed in (1, 2)])


@pytest.mark.parametrize("name", ["a-epo.fif", "a.fif", "a.set"])
def test_epochs_stay_epochs(fit, name):
    raw, sources = mixture()
    events = np.column_stack([np.arange(20, 3000, 200), np.zeros(15, int), np.arange(15) % 2 + 1])
    epochs = mne.Epochs(raw, events, {"l": 1, "r": 2}, -0.2, 1.79, None, preload=True)
    read = mne.read_epochs_eeglab if name.endswith(".set") else mne.read_epochs
    epochs.export(name) if name.endswith(".set") else epochs.save(name)
    assert worst_match(fx.separate(name).sources.T, sources) > 0.99
    assert remove(fit, name, Path("out", name)) == 0
    cleaned, given = read(Path("out", name)), read(name)
    assert (cleaned.tmin, cleaned.event_id) == (given.tmin, given.event_id)
    assert np.array_equal(cleaned.events, given.events)
    expected = mne.preprocessing.read_ica(fit).apply(epochs.copy(), exclude=[0]).get_data()
    assert np.allclose(cleaned.get_data(), expected, rtol=0, atol=1e-10)
    assert np.allclose(fx.remove(fit, epochs, 0).get_data(), expected, rtol=0, atol=1e-10)
    assert remove(fit, name, "b.edf") == 1


def test_epochs_take_highpass_and_columns():
    raw, blinks = head(["Fp1", "Fp2", "C3", "O1", "O2"])
    epochs = mne.make_fixed_length_epochs(raw, 2, preload=True)
    epochs.get_data(copy=False)[:] += np.random.default_rng(0).normal(0, 1e-3, (30, 5, 1))
    epochs.save("a-epo.fif")
    assert run("separate", "a-epo.fif", "--highpass", 2, "--columns", "1-4", "-o", "out") == 0
    assert mne.read_epochs("out/sources-epo.fif").get_data().shape == (30, 4, 200)
    for ica in fx.load("out/fit-ica.fif"), fx.mne.fit_ica(epochs, highpass=2):
        assert abs(np.corrcoef(ica.get_sources(raw).get_data()[0], blinks[0])[0, 1]) > 0.97


@pytest.mark.parametrize("table", ["sub-1/eeg/sub-1_task-a_channels.tsv", "task-a_channels.tsv"])
def test_bids_gives_types_and_bad_channels(table):
    Path("sub-1/eeg").mkdir(parents=True)
    path = saved(laplace(["C3", "Chin", "X1", "O1", "O2"])[0], "sub-1/eeg/sub-1_task-a_eeg.edf")
    Path("sub-1/eeg/sub-1_task-b_channels.tsv").write_text("name\tstatus\nC3\tbad\n")
    rows = ["name type status", "C3 EEG good", "Chin EEG n/a", "X1 VEOG good", "O1 EEG bad", "O2"]
    Path(table).write_text("\n".join(rows).replace(" ", "\t"), "utf-8-sig")
    result = fx.separate(path)
    assert result.channels == ("C3", "Chin", "O2")
    assert result.skipped == {"eog": ["X1"], "bad": ["O1"]}


def test_housekeeping_is_no_eeg():
    others = ["COUNTER", "RAW_CQ", "CQ_AF3", "EQ.AF3", "GYROX", "POL E", "POL $A1", "TIME_STAMP_s"]
    types = channel_types(laplace([*others, "PO3", "EEG Pz-Ref", "POL EKG"], seconds=1)[0])
    assert list(types.values()) == ["misc"] * len(others) + ["eeg", "eeg", "ecg"]


def test_the_usual_names_of_eye_channels_are_known():
    names = ["EOG left", "LOC-A2", "HEO", "VEO", "VEOG"]
    assert set(channel_types(laplace(names, seconds=1)[0]).values()) == {"eog"}


def test_a_common_reference_leaves_each_channel_its_place():
    names = ["EEG Fp1-Pz", "EEG Fp2-Pz", "EEG O1-Pz", "EEG F7-T3"]
    assert electrodes(names) == {"EEG Fp1-Pz": "fp1", "EEG Fp2-Pz": "fp2", "EEG O1-Pz": "o1"}
    assert electrodes(["Fp1-F7", "F7-T3", "T3-T5", "Fp2-F8"]) == {}
    places = [channel["loc"] for channel in fx.separate(laplace(names)[0]).fit.info["chs"]]
    assert places[0][1] > 0.07 > -0.05 > places[2][1]


@pytest.mark.parametrize("share", [0.15, 0.45])
@pytest.mark.parametrize("rail", [None, 3e-3])
def test_an_electrode_that_sticks_costs_no_samples(share, rail):
    raw = laplace([*"abcde"])[0]
    for start in range(0, raw.n_times, 1000):
        raw[2, start : start + int(1000 * share)] = rail or raw.get_data()[2, start]
    result = fx.separate(raw)
    assert result.fit.n_samples_ == raw.n_times
    assert "Left out: c (flat)" in result.describe()[0]


def test_inputs_that_float_do_not_make_the_electrodes_flat():
    raw, sources = mixture(60)
    floating = laplace([*"abcde"], seed=1)[0].apply_function(lambda volts: 1e4 * volts)
    result = fx.separate(raw.add_channels([floating]))
    assert result.left_out.flat_channels == ()
    assert worst_match(result.sources.T, sources) > 0.99


def test_adaptive_is_the_default_unless_infomaxs_parameter_is_given():
    raw = mixture()[0].filter(1, None)
    assert fx.mne.fit_ica(raw).fit_params["densities"] == "adaptive"
    assert fx.mne.fit_ica(raw, fit_params={"extended": False}).fit_params == {"extended": False}

"""`clean`, its labels, and removal by label."""

import pickle
import re
import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import mne
import numpy as np
import pytest
import scipy.io
import scipy.signal
from eeg.scenes import HEADSET, RATE, contents, eeglab_fields, head, mixture, pulses, run, saved

import fastica_ext as fx
from fastica_ext.formats.eeg import iclabel, marks
from fastica_ext.formats.eeg.excerpt import RawExcerpt
from fastica_ext.mne.matrices import Linear

pytestmark = pytest.mark.filterwarnings("ignore:.*look like Gaussian noise")
FEW = ["AF3", "AF4", "T7", "O1"]


def left_of(blinks, before, after):
    """The share of the blinks that the change from one Raw to the other leaves."""
    return (before.get_data() - after.get_data() - blinks).std(axis=1).max() / blinks[0].std()


def alpha(raw, picks):
    return raw.compute_psd(fmin=8, fmax=13, picks=picks).get_data().sum(axis=1)


def test_runs_come_back_under_their_own_names_without_blinks(capsys):
    scenes = {"a.edf": head(seed=1), "b&<i>.vhdr": head(seed=2), "c_raw.fif": head(seed=3)}
    scenes["c_raw.fif"][0].reorder_channels(HEADSET[::-1])
    names = [name.replace("<i>", "") if sys.platform == "win32" else name for name in scenes]
    for name, (raw, _) in zip(names, scenes.values(), strict=True):
        saved(raw, name)
    assert run("clean", *names, "-o", "out") == 0
    said = capsys.readouterr().out
    assert "on 18,000 samples" in said and "ICLabel gives 80% or more" in said
    assert "1 (blink)" in said
    for name, (raw, blinks) in zip(names, scenes.values(), strict=True):
        after = mne.io.read_raw(Path("out", name))
        assert after.ch_names == raw.ch_names
        assert left_of(blinks, raw.pick(HEADSET), after.pick(HEADSET)) < 0.1
    ica = mne.preprocessing.read_ica("out/fit-ica.fif")
    assert ica.exclude == ica.labels_["eog"] == [0]
    page = Path("out/report.html").read_text("utf-8")
    assert "&<i>" not in page
    for text in "removed as blink (eye, ", "Spectra before and after", "Before and after: a.edf":
        assert text in page


def test_iclabel_gives_what_mne_icalabel_does_on_data_that_suit_it():
    from mne_icalabel.iclabel import iclabel_label_components

    raw = head(seconds=30, rate=250)[0].set_montage("easycap-M1")
    raw.filter(1, 100).set_eeg_reference()
    ica = fx.mne.fit_ica(raw, 6, method="infomax")
    fit = Linear.of(ica)
    ours = iclabel.probabilities(fit, RawExcerpt.of(raw, fit, None, None))
    sizes = np.sqrt(np.mean(ica.get_components() ** 2, axis=0))  # EEGLAB's scaling
    ica.unmixing_matrix_ *= sizes[:, None]
    assert np.abs(ours - iclabel_label_components(raw, ica, backend="onnx")).max() < 0.03


def test_without_the_extra_the_forehead_serves_and_the_summary_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "mne_icalabel", None)
    result = fx.separate(head()[0])
    assert result.marks == ("blink",) + ("",) * 13 and result.labels == ()
    assert 'pip install "fastica_ext[iclabel]"' in result.describe()[-1][0]


def test_only_the_labels_that_are_asked_for_go():
    raw = head(FEW)[0]
    result = pickle.loads(pickle.dumps(fx.clean(raw, "out", sources="heart,muscle")))
    assert (result.marks[0], result.removed) == ("blink", ())
    assert np.array_equal(mne.io.read_raw("out/cleaned_raw.fif").get_data(), raw.get_data())


@pytest.mark.parametrize("kept", ["fit.npz", "fit-ica.fif"])
def test_remove_takes_labels(capsys, kept):
    raw, blinks = head(FEW)
    fx.separate(path := saved(raw, "a.fif")).save(kept)
    assert run("remove", kept, path, "--sources", "blink,heartbeat", "-o", "b.fif") == 0
    assert capsys.readouterr().out.endswith("Wrote b.fif without source 1\n")
    assert left_of(blinks, raw, mne.io.read_raw("b.fif")) < 0.1
    both = fx.remove(kept, raw, ["eye", 2]).get_data()
    assert np.array_equal(both, fx.remove(kept, raw, [0, 2]).get_data())
    with pytest.warns(fx.IcaWarning, match="no source is marked as mains"):
        fx.remove(kept, raw, "mains")
    with pytest.raises(ValueError, match="no label 'wink'; choose from blink"):
        fx.remove(kept, raw, "wink")


@pytest.mark.parametrize("seed", range(3))
def test_a_source_that_hardly_follows_the_beat_is_no_heartbeat(seed):
    rng = np.random.default_rng(seed)
    beat = pulses(rng, 60, (0.7, 1.0), 0.015)
    sources = rng.laplace(size=(3, len(beat)))
    sources[0] += 30 * beat
    sources[1] += 5 * np.roll(beat, 20)  # a quarter of its variance
    volts = 1e-6 * np.vstack([rng.standard_normal((3, 3)) @ sources, 900 * beat])
    result = fx.separate(mne.io.RawArray(volts, mne.create_info([*"abc", "ECG"], RATE, "eeg")))
    assert sorted(result.marks) == ["", "", "heartbeat"]
    found = result.sources[:, result.marks.index("heartbeat")]
    assert abs(np.corrcoef(found, sources[0])[0, 1]) > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_removal_carries_no_drift(seed):
    raw, blinks = head(["Fp1", "Fp2", "F3", "F4", "C3", "O1"], 120, seed)
    rng = np.random.default_rng(seed)
    drift = scipy.signal.lfilter([1], np.poly([0.9998, 0.99]), rng.standard_normal(blinks.shape))
    raw[:] = raw.get_data() + 3e-4 * drift / drift.std() + rng.uniform(-0.02, 0.02, (6, 1))
    raw[:, 5000:5300] = 0  # a dropout, which is a step of the whole offset
    blinks[:, 5000:5300] = 0
    change = raw.get_data() - fx.remove(fx.separate(raw), raw, "blink").get_data()
    assert np.sqrt(np.mean((change - blinks)[0] ** 2)) < 0.5 * blinks[0].std()
    assert np.abs(change[:, 5000:5300]).max() < 1e-12


def test_slow_eye_movements_are_no_drift():
    rng = np.random.default_rng(0)
    gaze = np.repeat(rng.laplace(size=100), 120)  # it rests for 1.2 s at a time
    eyes = np.outer([50, -50, 10, -10], gaze)
    volts = eyes + 2 * rng.standard_normal((4, 3)) @ rng.laplace(size=(3, len(gaze)))
    volts += [[9000], [-4000], [2000], [7000]]
    raw = mne.io.RawArray(1e-6 * volts, mne.create_info(["F7", "F8", "C3", "C4"], RATE, "eeg"))
    change = 1e6 * (raw.get_data() - fx.remove(fx.separate(raw), raw, 0).get_data())
    left, whole = mne.filter.filter_data(np.array([(change - eyes)[0], eyes[0]]), RATE, 0.5, None)
    assert left.std() < 0.15 * whole.std()


def test_a_cleaned_set_holds_our_weights():
    raw = head(FEW)[0]
    raw.add_channels([mne.io.RawArray(raw.get_data([0]), mne.create_info(["EMG"], RATE, "eeg"))])
    path = saved(raw.reorder_channels(["EMG", *FEW]), "a.set")
    old = {"icaweights": np.eye(5), "icasphere": np.eye(5), "icawinv": np.eye(5)}
    old |= {"etc": {"ic_classification": "old", "note": "kept"}, "reject": {"gcompreject": [1, 0]}}
    scipy.io.savemat(path, eeglab_fields(path) | old)
    result = fx.clean(path, "out")
    new = scipy.io.loadmat("out/a.set", simplify_cells=True)
    assert new["icachansind"].tolist() == [2, 3, 4, 5]
    microvolts = 1e6 * mne.io.read_raw("out/a.set").get_data(FEW)
    activations = new["icaweights"] @ new["icasphere"] @ microvolts
    assert np.allclose(np.corrcoef(activations, result.sources.T[1:])[:3, 3:].diagonal(), 1)
    assert (new["icawinv"] @ activations - microvolts).std(axis=1).max() < 1e-3
    assert new["etc"]["note"] == "kept"
    assert not new["etc"]["ic_classification"].size and not new["reject"]["gcompreject"].size


def test_a_format_that_cannot_be_written_becomes_fif(capsys):
    """Nicolet's: a text header, and 16-bit samples."""
    raw, blinks = head(FEW)
    Path("a.data").write_bytes(np.round(1e7 * raw.get_data().T).astype("<i2").tobytes())
    Path("a.head").write_text(
        f"elec_names=[{','.join(FEW)}]\nconversion_factor=0.1\nsample_freq={RATE}\nnum_channels=4\n"
        f"num_samples={raw.n_times}\nstart_ts=2020-01-02 03:04:05.000\n"
    )
    assert run("clean", "a.data", "-o", "out") == 0
    assert "a.data is written as a_raw.fif" in capsys.readouterr().out
    assert left_of(blinks, raw, mne.io.read_raw("out/a_raw.fif")) < 0.1


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("a.edf -o . -f", "a.edf is an input"),
        ("a.edf other/a.edf", "would be named a.edf"),
        ("a.edf ./a.edf", "given twice"),
        ("a.edf fast.edf", "a.edf is at 100 Hz and fast.edf at 200 Hz"),
        ("sub-1_eeg.edf sub-2_eeg.edf", "different people"),
        ("a.edf -o other", "already exists"),
        ("a.edf --sources 1", "no label '1'"),
        ("a.edf --min-probability 80", "above 0 and up to 1"),
        ("a.wav", "is not an EEG or MEG file"),
    ],
)
def test_refusals_change_nothing(capsys, command, message):
    Path("other").mkdir()
    content = saved(mixture()[0], "a.edf").read_bytes()
    for name in "other/a.edf", "sub-1_eeg.edf", "sub-2_eeg.edf", "a.wav":
        Path(name).write_bytes(content)
    saved(mixture()[0].resample(200), "fast.edf")
    before = contents()
    assert run("clean", *command.split()) == 1
    assert message in capsys.readouterr().err
    assert contents() == before and not Path("cleaned").exists()


@pytest.mark.filterwarnings("ignore:.*too few for 64 components")
def test_four_real_runs_lose_their_blinks_and_keep_their_alpha(data):
    paths = sorted(data.glob("eeg_motor/*.edf"))
    result = fx.separate(paths)
    for path in paths:
        before = mne.io.read_raw(path, preload=True).filter(1, None)
        after = fx.remove(result, path, "artefacts").filter(1, None)
        blinks = before.get_data("Fpz.") > 200e-6
        assert after.get_data("Fpz.")[blinks].mean() < 0.15 * before.get_data("Fpz.")[blinks].mean()
        assert alpha(after, "Oz..") > 0.95 * alpha(before, "Oz..")


@pytest.mark.filterwarnings("ignore:channel EEG T3 drifts")
def test_a_real_heartbeat_goes_without_the_alpha(data):
    path = data / "eeg_heart" / "rest3.edf"
    result = fx.separate(path)
    assert result.marks.count("heartbeat") == 1
    scalp = list(range(19))
    kept = alpha(fx.remove(result, path, "heartbeat"), scalp) / alpha(mne.io.read_raw(path), scalp)
    assert kept.min() > 0.95


@pytest.mark.parametrize("seed", range(3))
def test_scalp_images_are_those_of_mne_icalabel(seed):
    from mne_icalabel.iclabel.features import _eeg_topoplot

    rng = np.random.default_rng(seed)
    montage = mne.channels.make_standard_montage(["easycap-M1", "GSN-HydroCel-128"][seed % 2])
    names = rng.choice(montage.ch_names, rng.integers(12, 60), replace=False).tolist()
    info = mne.create_info(names, RATE, "eeg").set_montage(montage)
    maps = rng.standard_normal((len(names), 2))
    theirs = _eeg_topoplot(mne.io.RawArray(maps, info), maps, names)
    ours = iclabel.scalp_images(maps, np.array([channel["loc"][:3] for channel in info["chs"]]))
    assert np.allclose(ours, theirs, atol=1e-5)


def test_the_sidecars_of_a_bids_recording_go_with_it(capsys):
    Path("set/sub-1/eeg").mkdir(parents=True)
    runs = [
        saved(mixture()[0], f"set/sub-1/eeg/sub-1_task-a_run-{number}_eeg.edf") for number in (1, 2)
    ]
    own = ["task-a_eeg.json", "sub-1/eeg/sub-1_task-a_run-2_events.tsv"]
    own += ["sub-1/eeg/sub-1_space-CapTrak_electrodes.tsv", "sub-1/sub-1_channels.tsv"]
    others = ["task-b_eeg.json", "participants.tsv", "sub-1/eeg/sub-1_task-a_run-3_events.tsv"]
    for name in own + others:
        Path("set", name).write_text(f"name\tstatus\tnote\nO1\tbad\t{name}\n")
    assert run("clean", *runs, "-o", "out", "--sources", "muscle") == 0
    copies = {path.name for path in Path("out").iterdir() if path.suffix in (".json", ".tsv")}
    assert copies == {Path(name).name for name in own}
    assert all(name in Path("out", Path(name).name).read_text() for name in own)
    assert fx.separate(Path("out", runs[0].name)).skipped == {"bad": ["O1"]}

    before = contents("set")
    assert run("clean", *runs, "-o", "set", "-f") == 1
    assert "task-a_eeg.json is an input" in capsys.readouterr().err
    assert contents("set") == before


def test_only_likely_artefacts_are_worth_a_look():
    classes, probabilities = ("eye", "eye", "mains", "brain"), (0.9, 0.7, 0.4, 0.9)
    assert marks.Labels(["blink", "", "", ""], "", classes, probabilities).doubtful() == [1]


def test_the_example_takes_out_the_blinks(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "clean_eeg.py"))
    plt.close("all")
    before, after = map(float, re.findall(r"\d+\.\d", capsys.readouterr().out))
    assert after < 0.05 * before and Path("clean_eeg.png").exists()

import mne
import pytest
from eeg.scenes import mixture, run


@pytest.fixture(autouse=True)
def quietly_in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mne.use_log_level("error"):
        yield


@pytest.fixture(scope="session")
def fit(tmp_path_factory):
    """A saved fit of `mixture`."""
    folder = tmp_path_factory.mktemp("fit")
    mixture()[0].save(folder / "a_raw.fif", verbose="error")
    assert run("separate", folder / "a_raw.fif", "-o", folder / "out") == 0
    return folder / "out" / "fit-ica.fif"

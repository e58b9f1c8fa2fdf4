from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real recordings are not here")
    return folder

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings, which are not part of the project."""
    if not (folder := os.environ.get("FASTICA_EXT_DATA")):
        pytest.skip("FASTICA_EXT_DATA does not name the folder of real recordings")
    return Path(folder).resolve(strict=True)

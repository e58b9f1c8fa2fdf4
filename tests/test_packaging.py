"""What an installed copy holds. The platform checks run this on each wheel."""

import importlib.machinery
import importlib.metadata
import importlib.resources
from pathlib import Path

import pytest

pytestmark = pytest.mark.packaging

ROOT = Path(__file__).resolve().parents[1]


def test_every_source_file_is_installed():
    source = ROOT / "fastica_ext"
    wanted = [path for pattern in ("*.py", "*.pyi", "py.typed") for path in source.rglob(pattern)]
    assert len(wanted) > 20
    for path in wanted:
        installed = importlib.resources.files("fastica_ext")
        for part in path.relative_to(source).parts:
            installed /= part
        assert installed.is_file(), path


def test_every_extension_is_installed():
    sources = list((ROOT / "src").glob("*.pyx"))
    assert sources
    for path in sources:
        module = importlib.import_module(f"fastica_ext.{path.stem}")
        assert isinstance(module.__loader__, importlib.machinery.ExtensionFileLoader)


def test_no_bytecode_was_shipped():
    # Bytecode that the installer makes is recorded without a hash.
    shipped = [file for file in importlib.metadata.files("fastica_ext") if file.hash]
    assert shipped
    assert not [file for file in shipped if "__pycache__" in file.parts]


def test_licences_of_bundled_code_are_installed():
    files = importlib.metadata.files("fastica_ext")
    installed = {file.name for file in files if "licenses" in file.parts}
    assert installed >= {"LICENSE", "xsimd.txt", "libgomp.txt", "libomp.txt"}

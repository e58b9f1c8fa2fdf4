"""What a new process pays before any work."""

import subprocess
import sys


def test_import(compare, tmp_path):
    def start(module):
        return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], cwd=tmp_path)

    done = compare(
        "Start-up", "`import fastica_ext`", start("fastica_ext"), "`import numpy`", start("numpy"),
        threads=[1],
    )  # fmt: skip
    assert done.returncode == 0

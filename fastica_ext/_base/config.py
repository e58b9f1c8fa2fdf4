"""`show_config`: what a bug report needs."""

import sys

from .compiled import kernels
from .threads import blas_pools, default_threads


def show_config() -> None:
    """Print the version, the instruction set, the threads and the BLAS in use."""
    from importlib.metadata import version

    runs = ", ".join(kernels.architectures())
    threading_kind = "OpenMP" if kernels.OPENMP else "built without OpenMP"
    lines = {
        "fastica_ext": version("fastica_ext"),
        "instruction set": f"{kernels.architecture()} (this CPU runs {runs})",
        "threads": f"{default_threads()} ({threading_kind})",
        "Python": sys.version.split()[0],
        "NumPy": version("numpy"),
        "SciPy": version("scipy"),
        "BLAS": "; ".join(
            f"{pool['internal_api']} {pool['version']}" for pool in blas_pools().info()
        )
        or "the system's",
    }
    for name, value in lines.items():
        print(f"{name:<16} {value}")

"""Load the compiled kernels, for the instruction set that the user may have chosen."""

import os
import sys

if sys.platform == "darwin":
    # LLVM's OpenMP aborts the process on finding a second copy of itself, and PyTorch bundles one.
    # threadpoolctl allows it in the same way, but is imported after our copy has started.
    os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "True")

try:
    import fastica_ext._kernels as kernels
except ModuleNotFoundError as error:
    _folder = os.path.dirname(os.path.dirname(__file__))
    raise ImportError(
        f"the compiled kernels are not in {_folder}. If that is the source "
        "folder, it hides the installed package: run Python from another folder, or use the "
        "editable install that `make install` puts in .venv"
    ) from error

__all__ = ["kernels"]

if _wanted := os.environ.get("FASTICA_EXT_ARCH"):
    if _wanted not in kernels.architectures():
        raise ImportError(
            f"FASTICA_EXT_ARCH is {_wanted!r}; this CPU runs {', '.join(kernels.architectures())}"
        )
    kernels.use_architecture(_wanted)

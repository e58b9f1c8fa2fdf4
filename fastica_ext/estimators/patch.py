"""`patch_sklearn`: make other packages use our FastICA where they import scikit-learn's."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, Self

from joblib import parallel, register_parallel_backend
from sklearn.decomposition import _fastica

from . import drop_in


# The patch installs a class and a function of its own. Undoing it then leaves alone the modules
# that imported `fastica_ext.FastICA` themselves.
class FastICA(drop_in.FastICA):  # noqa: D101
    __doc__ = drop_in.FastICA.__doc__


@functools.wraps(drop_in.fastica, assigned=("__doc__",))
def fastica(*arguments: Any, **keywords: Any) -> list[Any]:  # noqa: D103
    return drop_in.fastica(*arguments, **keywords)


_OURS = FastICA, fastica
_THEIRS = _fastica.FastICA, _fastica.fastica
# The modules that define them are not patched, since pickle looks a class up there.
_SPARED = (_fastica.__name__, __name__)
_PROCESS_BACKENDS = ("loky", "multiprocessing")  # threads share our modules anyway

_active: list[Patch] = []
_plain_backends: dict[str, Any] = {}


class Patch:
    """What `patch_sklearn` returns. The patch holds until each of these has been undone."""

    def __init__(self) -> None:
        if not _active:
            _rebind(_THEIRS, _OURS)
            for name in parallel.BACKENDS.keys() & _PROCESS_BACKENDS:
                _plain_backends[name] = parallel.BACKENDS[name]
                register_parallel_backend(name, _patching(parallel.BACKENDS[name]))
        _active.append(self)

    def undo(self) -> None:
        """Give scikit-learn's back, also to the packages that were imported meanwhile."""
        if self not in _active:
            return
        _active.remove(self)
        if not _active:
            _rebind(_OURS, _THEIRS)
            for name, backend in _plain_backends.items():
                register_parallel_backend(name, backend)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def patch_sklearn() -> Patch:
    """Make every package that imports scikit-learn's ``FastICA`` or ``fastica`` use ours.

    It holds for packages that are imported before or after the call, and in joblib's worker
    processes on this machine. Nothing on disk changes. Estimators and subclasses that were made
    before the call stay scikit-learn's.

    Returns
    -------
    Patch
        Its ``undo()`` ends the patch, and so does the end of a ``with`` block.
    """
    return Patch()


def _rebind(old: tuple[Any, ...], new: tuple[Any, ...]) -> None:
    """Replace these objects in every module that has imported them, under whatever name."""
    replacements = dict(zip(map(id, old), new, strict=True))
    for module_name, module in list(sys.modules.items()):
        if module_name in _SPARED or not issubclass(type(module), ModuleType):
            continue
        names = object.__getattribute__(module, "__dict__")  # does not load a lazy module
        if replacements.keys().isdisjoint(map(id, names.values())):
            continue
        for name, value in list(names.items()):
            names[name] = replacements.get(id(value), value)


def _patching(backend: Any) -> Any:
    """Return a joblib backend whose workers run each task under the patch."""

    def submit(self: Any, func: Callable[[], Any], callback: Any = None) -> Any:
        return backend.submit(self, functools.partial(_run_patched, func), callback)

    return type(backend)(backend.__name__, (backend,), {"submit": submit})


def _run_patched(task: Callable[[], Any]) -> Any:
    # joblib reuses its workers after the patch is undone, so it must end with each task.
    with patch_sklearn():
        return task()

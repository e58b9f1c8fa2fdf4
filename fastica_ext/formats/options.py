"""The user's choices for one run of `separate` or `remove`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._base.choices import Choice
from .._base.resources import Resources
from ..mixtures import Mixture


@dataclass(frozen=True)
class Options:
    """The arguments of `fastica_ext.separate`, which describes them."""

    resources: Resources
    output: Path | None = None  # the folder of `separate`, or the file of `remove`
    force: bool = False
    progress: bool = False
    # How to read and write. A format takes those that it lists, and `rate`.
    rate: float | None = None
    columns: Choice | None = None
    variable: str | None = None
    mask: Any = None
    sync: bool = True
    keep_names: bool = False
    suppress: float | None = None
    # An earlier fit to apply, or else how to make one.
    fit: Any = None
    model: str = "auto"
    n_sources: int | str | None = None
    n_models: int | None = None
    block: int | None = None
    method: str | None = None
    lags: int | Sequence[int] | None = None
    highpass: float | None = None
    clean: bool = True
    random_state: int | np.random.Generator | None = 0
    # For `clean`.
    unwanted: Sequence[str] = ()  # the labels of the sources to remove
    min_probability: float | None = None

    @property
    def is_mixture(self) -> bool:
        """Whether the run fits a mixture of models, or applies one."""
        return self.n_models is not None or isinstance(self.fit, Mixture)

    def given_for_formats(self) -> list[str]:
        """Return the options, as messages name them, that were given and only some formats take."""
        given = {
            "columns=": self.columns is not None,
            "variable=": self.variable is not None,
            "mask=": self.mask is not None,
            "sync=False": not self.sync,
            "keep_names=True": self.keep_names,
            "suppress=": self.suppress is not None,
        }
        return [name for name, is_given in given.items() if is_given]

    def given_for_fitting(self) -> list[str]:
        """Return the options, as messages name them, that were given and only a new fit follows."""
        given = {
            "n_models=": self.n_models is not None,
            "block=": self.block is not None,
            "method=": self.method is not None,
            "lags=": self.lags is not None,
            "highpass=": bool(self.highpass),
            "clean=False": not self.clean,
        }
        return [name for name, is_given in given.items() if is_given]

"""What may be a recording: plain numbers in rows and channels."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._base.types import Array
from .kinds import is_frame


def plain(X: Any) -> Array:
    """Return ``X`` as an ndarray, unless that would lose what it means."""
    if hasattr(X, "ch_names") and hasattr(X, "get_data"):
        raise ValueError(
            f"X is MNE's {type(X).__name__}; use fastica_ext.mne.fit_ica or "
            "fastica_ext.mne.stability, which know its channels' types and its annotations"
        )
    if hasattr(X, "toarray"):
        raise ValueError("X has sparse chunks; pass one SciPy sparse matrix, or dense chunks")
    if hasattr(X, "iloc") and X.ndim == 2:
        return _table_values(X)
    if hasattr(X, "filled") and np.ma.is_masked(X):
        raise ValueError(
            "X has masked values, which would be read as samples; pass X.filled(0), and to "
            "leave their rows out of a fit, mask=~X.mask.any(axis=1)"
        )
    return np.asarray(X)


def every_column(X: Any) -> Any:
    """Return a DataFrame as the array of its columns that hold values, and other input as is."""
    return plain(X.dropna(axis=1, how="all")) if is_frame(X) else X


def _table_values(table: Any) -> Array:
    """Return a DataFrame's numbers; nullable columns give floats, with NaN where missing."""
    for column, dtype in table.dtypes.items():
        if dtype.kind not in "biufc":
            raise ValueError(f"column {column!r} of X holds {dtype} values; drop or convert it")
    values = table.to_numpy()
    return table.to_numpy(float, na_value=np.nan) if values.dtype == object else values


def check_layout(
    shape: tuple[int, ...], dtype: np.dtype[Any], name: str = "X", complex_too: bool = False
) -> None:
    """Refuse anything but numbers in ``[row, channel]``."""
    if dtype.kind == "c" and not complex_too:
        raise ValueError(
            f"{name} is complex, and complex samples are read only from dense arrays and .npy "
            "files; convert it to one of those"
        )
    if dtype.kind not in "biufc":
        raise ValueError(f"{name} holds {dtype} values; convert it to real numbers")
    if len(shape) != 2:
        raise ValueError(f"{name} has shape {shape}; it must be 2-D, (n_samples, n_channels)")

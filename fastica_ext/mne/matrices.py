"""Between our matrices and those of an ``mne.preprocessing.ICA``.

MNE has no hook for other solvers, so we fill in the attributes that its own fit would::

    sources = unmixing_matrix_ @ pca_components_[:n_components_] @ (P @ data - pca_mean_)

where P is the active projectors followed by ``pre_whitener_``.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import mne
import numpy as np
from mne._fiff.pick import _picks_to_idx
from mne.preprocessing.ica import _check_for_unsupported_ica_channels

from .._base.linalg import eigh
from .._base.types import Array, Floats
from ..unmixing import Unmixing

_ROUNDING = 1e-12  # what float64 leaves of a weight of zero, where a channel's weights sum to 1
_MNE_RANK_BOUND = 1e-14  # with which `ICA.apply` inverts the whitener of a noise covariance


def pick(ica: Any, info: Any, picks: Any) -> Array:
    """Give ``ica`` its channels, and return their numbers in ``info``."""
    picks = _picks_to_idx(info, picks, allow_empty=False, with_ref_meg=ica.allow_ref_meg)
    picks = np.unique(picks)  # `apply` takes the channels in the recording's order
    _check_for_unsupported_ica_channels(picks, info, allow_ref_meg=ica.allow_ref_meg)
    ica.info = mne.pick_info(info, picks, verbose=False)
    with ica.info._unlock():
        ica.info["comps"] = []  # they name reference channels that may not be picked
    ica.ch_names = ica.info["ch_names"]
    return picks


def fill(ica: Any, fit: Unmixing, covariance: Floats) -> None:
    """Split ``fit`` into MNE's orthonormal PCA, with all its rows, and a square matrix."""
    # MNE removes a component along its PCA's first rows, so those must span the mixing columns.
    basis = np.linalg.qr(fit.mixing, mode="complete")[0]
    variances, rows = [], []
    for part in filter(np.size, np.hsplit(basis, [fit.n_components])):
        d, E = eigh(part.T @ covariance @ part)
        variances.append(np.maximum(d[::-1], 0))
        rows.append((part @ E).T[::-1])
    ica.pca_components_, ica.pca_explained_variance_ = np.vstack(rows), np.concatenate(variances)
    ica.pca_mean_ = fit.mean
    ica.unmixing_matrix_ = fit.unmixing @ rows[0].T
    ica.mixing_matrix_ = np.linalg.inv(ica.unmixing_matrix_)
    ica.n_components_, ica.n_samples_, ica.n_iter_ = fit.n_components, fit.n_samples, fit.n_iter
    ica._update_ica_names()


class Linear(NamedTuple):
    """A fit in the channels' own units: ``sources = unmixing @ (data - mean[:, None])``."""

    names: list[str]
    unmixing: Floats
    mixing: Floats
    mean: Floats

    @classmethod
    def of(cls, ica: Any) -> Linear:
        """Multiply out the steps of an MNE object."""
        with mne.use_log_level(False):
            P = ica._pre_whiten(np.eye(len(ica.ch_names)))
        whitener = ica.pre_whitener_
        if ica.noise_cov is None:  # it then holds each channel's deviation
            back = np.diag(whitener[:, 0])
        else:
            back = np.linalg.pinv(whitener, _MNE_RANK_BOUND)
        unmixing = ica.unmixing_matrix_ @ ica.pca_components_[: ica.n_components_] @ P
        return cls(list(ica.ch_names), unmixing, back @ ica.get_components(), back @ ica.pca_mean_)

    def picks(self, raw: Any) -> list[int]:
        """Return the numbers of the fit's channels in a recording."""
        return [raw.ch_names.index(name) for name in self.names]

    def heard(self) -> list[str]:
        """Return the channels that have some weight in the fit. A flat one has none."""
        sizes = np.abs(self.unmixing * self.mixing.T).sum(axis=0)  # free of the channels' units
        return [name for name, size in zip(self.names, sizes, strict=True) if size > _ROUNDING]

    def live_info(self, info: Any) -> Any:
        """Return the header of the channels that have some weight in the fit."""
        return mne.pick_info(info, mne.pick_channels(info["ch_names"], self.heard()))

    def only(self, sources: list[int]) -> Linear:
        """Return the fit of these sources alone."""
        return self._replace(unmixing=self.unmixing[sources], mixing=self.mixing[:, sources])

    def sources(self, data: Floats) -> Floats:
        """Return ``[source, sample]`` for ``[channel, sample]``."""
        return self.unmixing @ (data - self.mean[:, None])

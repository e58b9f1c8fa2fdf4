"""`fit_ica`.

MNE has no hook for other solvers, so `fit_ica` fills in the attributes that its own fit would::

    sources = unmixing_matrix_ @ pca_components_[:n_components_] @ (P @ data - pca_mean_)

where P is the active projectors followed by ``pre_whitener_``.
"""

from __future__ import annotations

import copy
import math
import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import mne
import numpy as np
from mne._fiff.pick import _picks_to_idx
from mne.preprocessing.ica import _check_for_unsupported_ica_channels, _check_start_stop

from .._base.linalg import eigh
from .._base.resources import resources
from .._base.threads import single_blas
from .._base.types import Array, Floats
from ..fitting import arguments
from ..fitting.ica import fit
from ..fitting.preparation import check_components, prepare
from ..recordings import as_recording
from ..sums.moments import Moments
from ..unmixing import Unmixing

# For each of our methods, MNE's name and `fit_params` for the same model.
_MARKS = {
    "infomax": ("infomax", {"extended": True}),
    "fastica": ("fastica", {"algorithm": "parallel"}),
    "deflation": ("fastica", {"algorithm": "deflation"}),
}
_PIECE = 1 << 16  # values handled at a time, so that no second copy of the recording is made
_REFERENCED = 1e-4  # of a channel's variance: unreferenced EEG has far more than 1 in common


def fit_ica(
    inst: Any,
    n_components: float | None = None,
    *,
    method: str = "infomax",
    picks: Any = None,
    start: float | None = None,
    stop: float | None = None,
    decim: int | None = None,
    reject: Mapping[str, float] | None = None,
    flat: Mapping[str, float] | None = None,
    tstep: float = 2.0,
    reject_by_annotation: bool = True,
    noise_cov: Any = None,
    allow_ref_meg: bool = False,
    tol: float | None = None,
    max_iter: int | None = None,
    clean: bool = True,
    random_state: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
    max_memory: int | None = None,
) -> Any:
    """Return a fitted ``mne.preprocessing.ICA``, in place of ``ICA(...).fit(inst, ...)``.

    Parameters
    ----------
    inst : mne.io.Raw or mne.Epochs
        Loaded or not. It is never changed; the samples to fit on are copied once, as float32.
    n_components : int or float, optional
        A number of components, or their share of the variance. By default, the data's rank.
    method : {"infomax", "fastica", "deflation"}
        Infomax is the extended kind, and is marked so in ``fit_params``, as ICLabel expects.
    picks, start, stop, decim, reject, flat, tstep, reject_by_annotation
        As for MNE's ``ICA.fit``. Bad channels are left out unless picked by name or number.
        ``start``, ``stop``, ``reject`` and ``flat`` are for Raw only.
    noise_cov, allow_ref_meg
        As for MNE's ``ICA``.
    tol, max_iter, clean, random_state, n_threads, max_memory
        As for `fastica_ext.ica`.

    Returns
    -------
    mne.preprocessing.ICA
        With components in order of explained variance. All principal components are kept, so
        ``apply`` changes nothing but the components that are excluded.
    """
    if not isinstance(inst, mne.io.BaseRaw | mne.BaseEpochs):
        raise ValueError(
            f"inst is a {type(inst).__name__}; give Raw or Epochs, or use fastica_ext.ica on arrays"
        )
    if method not in _MARKS:
        raise ValueError(f"method is {method!r}; give one of {', '.join(_MARKS)}")
    settings = arguments.checked_settings(method, None, tol, max_iter, None)
    check_components(n_components)
    limits, rng = resources(n_threads, max_memory), np.random.default_rng(random_state)
    if not isinstance(decim := 1 if decim is None else decim, numbers.Integral) or decim < 1:
        raise ValueError(f"decim is {decim!r}; give a whole number from 1, or None")
    if not tstep > 0:
        raise ValueError(f"tstep is {tstep!r}; give a number of seconds above 0")
    name, fit_params = _MARKS[method]
    ica = mne.preprocessing.ICA(
        n_components,
        noise_cov=noise_cov,
        method=name,
        fit_params=fit_params,
        allow_ref_meg=allow_ref_meg,
    )
    ica.fit_params.pop("max_iter")  # MNE's limit, on iterations that are not run
    picks = _pick(ica, inst, picks)
    _warn_as_mne_does(inst)

    if isinstance(inst, mne.io.BaseRaw):
        first, last = np.clip(_check_start_stop(inst, start, stop), 0, inst.n_times).tolist()
        pieces = _raw_pieces(inst, picks, first, last, int(decim), reject_by_annotation)
        data, level = _gather(pieces, len(picks), len(range(first, last, decim)))
        ica.current_fit, ica.reject_ = "raw", copy.deepcopy(reject)
        if reject is not None or flat is not None:
            length = math.ceil(math.ceil(tstep * inst.info["sfreq"]) / decim)
            data, ica.drop_inds_ = _drop_segments(data, ica.info, length, reject or {}, flat or {})
    elif all(option is None for option in (start, stop, reject, flat)):
        pieces = (epoch[picks, ::decim] for epoch in inst)
        data, level = _gather(pieces, len(picks), len(inst.events) * len(inst.times[::decim]))
        ica.current_fit, ica.reject_ = "epochs", copy.deepcopy(inst.reject)
    else:
        raise ValueError(
            "start, stop, reject and flat are for Raw; use crop() or drop_bad() on the Epochs"
        )
    if data.shape[1] <= len(data):
        raise ValueError(
            f"only {data.shape[1]:,} samples of {len(data)} channels are left to fit on; "
            "check start, stop, decim, reject, flat and the annotations"
        )

    with single_blas():
        level = _pre_whiten(ica, data, level)
        prepared = prepare(as_recording(data.T, limits), n_components, rng, clean=clean)
        _fill(ica, fit(prepared, settings, rng), prepared.moments, level)
    for phrase in prepared.left_out.describe():
        mne.utils.logger.info(f"Left out of the fit: {phrase}")
    return ica


def _pick(ica: Any, inst: Any, picks: Any) -> Array:
    """Give ``ica`` its channels, and return their numbers in ``inst``."""
    picks = _picks_to_idx(inst.info, picks, allow_empty=False, with_ref_meg=ica.allow_ref_meg)
    picks = np.unique(picks)  # `apply` takes the channels in the recording's order
    _check_for_unsupported_ica_channels(picks, inst.info, allow_ref_meg=ica.allow_ref_meg)
    ica.info = mne.pick_info(inst.info, picks, verbose=False)
    with ica.info._unlock():
        ica.info["comps"] = []  # they name reference channels that may not be picked
    ica.ch_names = ica.info["ch_names"]
    return picks


def _warn_as_mne_does(inst: Any) -> None:
    if not inst.info["highpass"] > 0:
        mne.utils.warn(
            "The data has not been high-pass filtered, and slow drifts spoil ICA; "
            "fit on inst.copy().filter(1, None)"
        )
    if getattr(inst, "baseline", None) is not None:
        mne.utils.warn(
            "The epochs were baseline-corrected, which adds a step of its own to each; "
            "fit on high-pass filtered epochs made with baseline=None"
        )


def _raw_pieces(
    raw: Any, picks: Array, start: int, stop: int, decim: int, by_annotation: bool
) -> Iterator[Floats]:
    """Yield every ``decim``-th of the samples outside bad segments, as ``[channel, sample]``."""
    # MNE goes through all annotations for each piece, so their number is bounded.
    length, passed = max(_PIECE // len(picks), (stop - start) // 64, 1), 0
    for first in range(start, stop, length):
        last = min(first + length, stop)
        piece = raw.get_data(picks, first, last, "omit" if by_annotation else None, verbose=False)
        yield piece[:, -passed % decim :: decim]
        passed += piece.shape[1]


def _gather(pieces: Iterator[Floats], k: int, most: int) -> tuple[Array, Floats]:
    """Join the pieces in float32, less a level for each channel: an offset would cost digits."""
    data, level, filled = np.empty((k, most), np.float32), np.zeros(k), 0
    for piece in pieces:
        if piece.size and not filled:
            level = np.median(piece, axis=1)
        np.subtract(piece, level[:, None], out=data[:, filled : filled + piece.shape[1]])
        filled += piece.shape[1]
    return data[:, :filled], level


def _drop_segments(
    data: Array, info: Any, length: int, reject: Mapping[str, float], flat: Mapping[str, float]
) -> tuple[Array, list[tuple[int, int]]]:
    """Close up, in place, the whole segments within the peak-to-peak limits; list the others."""
    if unknown := {*reject, *flat} - set(mne.channel_indices_by_type(info)):
        raise ValueError(f"reject and flat take channel types such as 'eeg', not {sorted(unknown)}")
    kinds = info.get_channel_types()
    checked = ~np.isin(info["ch_names"], info["bads"])
    most = np.array([reject.get(kind, np.inf) for kind in kinds])
    least = np.array([flat.get(kind, 0) for kind in kinds])
    filled, dropped = 0, []
    for first in range(0, data.shape[1] - length + 1, length):
        segment = data[:, first : first + length]
        swing = np.ptp(segment, axis=1)
        if (checked & ((swing > most) | (swing < least))).any():
            dropped.append((first, first + length))
        else:
            data[:, filled : filled + length] = segment
            filled += length
    return data[:, :filled], dropped


def _pre_whiten(ica: Any, data: Array, level: Floats) -> Floats:
    """Set ``pre_whitener_``, apply P to the data in place, and return P @ level."""
    for name, channel in zip(ica.ch_names, data, strict=True):
        if not np.isfinite(channel).all():
            raise ValueError(
                f"channel {name} holds NaN or infinity; add it to info['bads'], or mark the "
                "stretches as bad with mne.preprocessing.annotate_nan"
            )
    kinds = np.array(ica.info.get_channel_types())
    _finish_reference(data, np.flatnonzero(kinds == "eeg"))
    if ica.noise_cov is not None:
        P, _ = mne.cov.compute_whitener(ica.noise_cov, ica.info, picks=ica.ch_names, verbose=False)
        ica.pre_whitener_ = P
        return _multiply(P, data, level)
    if any(projector["active"] for projector in ica.info["projs"]):
        with mne.use_log_level(False):
            level = _multiply(ica._do_proj(np.eye(len(data))), data, level)

    # Each type of channel is divided by the standard deviation of all its values.
    means = level + [channel.mean(dtype=float) for channel in data]
    variances = np.array([channel.var(dtype=float) for channel in data])
    std = np.empty(len(data))
    for kind in set(kinds):
        own = kinds == kind
        std[own] = math.sqrt(variances[own].mean() + means[own].var()) or 1.0
    ica.pre_whitener_ = std[:, None]
    data /= std[:, None]
    return level / std


def _finish_reference(data: Array, eeg: Array) -> None:
    """Make an average reference exact, in place, if a file format's rounding has disturbed it.

    Filtering hides that rounding from the search for the rank, which would take it for a source.
    """
    if len(eeg) < 2:
        return
    common = np.zeros(data.shape[1])
    for channel in eeg:
        common += data[channel]
    common /= len(eeg)
    typical = np.median([data[channel].var(dtype=float) for channel in eeg])
    if len(eeg) * common.var() < _REFERENCED * typical:
        for channel in eeg:
            data[channel] -= common


def _multiply(matrix: Floats, data: Array, level: Floats) -> Floats:
    length = max(_PIECE // len(data), 256)
    for first in range(0, data.shape[1], length):
        data[:, first : first + length] = matrix @ data[:, first : first + length]
    return matrix @ level


def _fill(ica: Any, fit: Unmixing, moments: Moments, level: Floats) -> None:
    """Split ``fit`` into MNE's orthonormal PCA, with all its rows, and a square matrix."""
    # MNE removes a component along its PCA's first rows, so those must span the mixing columns.
    basis = np.linalg.qr(fit.mixing, mode="complete")[0]
    scale, n = moments.frame.scale, moments.n
    C = moments.covariance / scale / scale[:, None] * (n / (n - 1))
    variances, rows = [], []
    for part in filter(np.size, np.hsplit(basis, [fit.n_components])):
        d, E = eigh(part.T @ C @ part)
        variances.append(np.maximum(d[::-1], 0))
        rows.append((part @ E).T[::-1])
    ica.pca_components_, ica.pca_explained_variance_ = np.vstack(rows), np.concatenate(variances)
    ica.pca_mean_ = fit.mean + level
    ica.unmixing_matrix_ = fit.unmixing @ rows[0].T
    ica.mixing_matrix_ = np.linalg.inv(ica.unmixing_matrix_)
    ica.n_components_, ica.n_samples_, ica.n_iter_ = fit.n_components, fit.n_samples, fit.n_iter
    ica._update_ica_names()

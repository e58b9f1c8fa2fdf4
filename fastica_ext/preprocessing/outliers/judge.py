"""The judge: suspects go only if a fit with them loses sources that a fit without them finds."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np

from ..._base.columns import standardized
from ..._base.linalg import eigh, inverse_root, orthonormal
from ..._base.resources import Resources
from ..._base.types import Array, Floats
from ...recordings import ArrayRecording, Recording, Selection
from ...solvers import METHODS, Settings, Solution
from ...sums.moments import Moments, Standardizer
from ...sums.white import WhiteData
from ..channels import discrete
from ..statistics import Statistics
from ..subsample import spread
from .distances import Metric, dependence, norms, reach
from .suspects import Far, Kind, Rule, Suspicion

_CLEAR = 0.015  # nats: what a Laplacian source loses when its correlation falls to 0.985
_STEPS = 40  # of a trial's fits: sources that take longer to emerge prove nothing
_TOL = 1e-4  # of their gradient: a looser one is met near a saddle too
_BLUR = 0.1  # of a deviation: a repeated value then counts finitely, and slight leakage not at all


def verdict(suspicion: Suspicion, look: Statistics, strict: bool) -> Suspicion | None:
    """Return the suspicion, narrowed to the rows that must go; None if all may stay."""
    rule, kind, certain, far = suspicion
    if (certain := certain and not strict) and far is None:
        return suspicion
    k, resources, rng = len(look.K), look.recording.resources, np.random.default_rng(0)
    X = sample(look.summary.subsample, k)
    if len(T := X[~rule(X)]) < 10 * k:  # too few to fit
        return None
    space = kept = Metric.white(look, (T / len(T)).sum(axis=0))
    Z, emptied = kept.vectors(T), False
    held = 1 - eigh(Z.T @ Z / len(Z))[0][0]  # by the suspects, of some direction's variance
    if held > 0.5:  # the whitening of all rows may have lost sight of a source
        rows = ArrayRecording(T, resources)
        rows.sensors = look.recording.sensors
        options = look.options._replace(n_components=look.n_components, clean=False)
        trusted = Statistics.of(rows, Selection(len(T)), options)
        if trusted.whitening is None or look.whitening is None:
            return None
        emptied = trusted.whitening.rank < look.whitening.rank
        if kind != "event" or k == look.whitening.rank:  # a source may displace a weaker one
            space = Metric.white(trusted)
    if discrete(T[:: len(T) // 1024 + 1]):  # ties and jumps are signal there, as a rare flag is
        if emptied or kind not in ("fault", "pulses", "wild"):
            return None
        certain = False
    elif emptied and kind == "stuck" and len(T) > len(X) * 2 / 3:
        return suspicion  # a stuck value is no source, yet fills a direction

    sources = Metric(space.standardizer, separate(space.vectors(T), resources) @ space.matrix)
    rival, size = sources.vectors(T), np.ones(len(X))
    if far is not None:
        X, size = _with_extremes(X, far, k)
        rule = _unexplained(rule, far.metric, sources, T, X)
    suspected = rule(X).mean()
    # Beside mere noise, many far rows are the recording itself, whatever they look like.
    take = kind in ("wild", "event") or (far is not None and suspected > 0.02)
    if not suspected or (take and _unmixed(rival, T)):
        return None
    if not certain:
        # From the rival's own answer, so that only the suspects can lead the fit elsewhere.
        start = np.eye(k, rival.shape[1]) @ np.linalg.lstsq(Z / (Z.max() or 1), rival, 1e-6)[0].T
        start += 1e-3 * np.abs(start).mean() * rng.standard_normal((k, k))
        W = separate(kept.vectors(X) * size[:, None], resources, start)
        certain = loses(rival, Z @ W.T, kind)
    return suspicion._replace(rule=rule) if certain else None


def sample(subsample: Recording, k: int) -> Floats:
    """Return the rows of a trial: enough that chance stays below what one source can lose."""
    return spread(subsample, max(4096, 256 * k))


def loses(rival: Floats, bent: Floats, kind: Kind | Literal["warning"]) -> bool:
    """Return whether the columns ``bent`` clearly lose the ``rival`` sources of the same rows."""
    (n, k), shared = rival.shape, dependence(rival)
    lost, alike = _compared(rival, bent)
    if shared < _CLEAR + 10 / n:  # the rival's sources are independent
        if kind == "warning":
            return bool(alike.min() < 0.95)
        if kind == "pause" and np.count_nonzero((rival**4).mean(axis=0) < 2.5) > 1:  # 3: Gaussian
            return True  # pauses make light tails heavy, and a fit may then prefer their sums
    # Real sources are never quite independent, and then any rows left out change the fit. So the
    # loss must outweigh the dependence that remains: by far, to convict what looks like a source.
    # On real EEG and ECG, pulses cost up to 2.5 times that dependence, and heartbeats 11 times.
    weight, unmoved = {"event": (50, 0.95), "pulses": (5, 0.997)}.get(kind, (1, 0.997))
    chance = (k * k / 8 + 10) / n  # what a fit finds in noise, and the estimate's own error
    needed = weight * shared + chance + _CLEAR * (kind != "stuck")  # a stuck value is no signal
    return bool(lost[alike < unmoved].sum() > needed)


def separate(Z: Floats, resources: Resources, start: Floats | None = None) -> Floats:
    """Return a rough unmixing of rows that are nearly white."""
    mean = Z.mean(axis=0)
    C = Z.T @ Z / len(Z) - np.outer(mean, mean)
    moments = Moments(Standardizer(mean, np.ones(len(C))), len(Z), C)
    K = inverse_root(C, 1e-12)[0]
    data = WhiteData(
        ArrayRecording(Z, resources), None, moments, moments.standardizer, K, accuracy=_TOL
    )
    problem = Settings("fastica", tol=_TOL, max_iter=_STEPS).problem(data)
    W = np.random.default_rng(0).standard_normal(C.shape) if start is None else start @ C @ K
    return METHODS["fastica"].solver(problem, Solution(orthonormal(W))).W @ K


def _compared(rival: Floats, bent: Floats) -> tuple[Floats, Floats]:
    """Return the negentropy that each rival source loses in ``bent``, and its correlation there."""
    from scipy.optimize import linear_sum_assignment

    # A component that belongs to the suspects is faint here, and mostly leakage from the others.
    bent = bent[:, np.argsort(-(power := bent.var(axis=0)))]
    faint = np.sort(power)[::-1] < 0.25 * power.max()
    rival, bent = standardized(rival), standardized(bent)
    bent[:, faint] = np.linalg.qr(bent)[0][:, faint] * math.sqrt(len(bent))
    R = np.abs(rival.T @ bent) / len(rival)
    i, j = linear_sum_assignment(-R)
    nats, alike = _negentropy(rival), np.zeros(len(R))
    left = np.zeros_like(nats)
    left[i], alike[i] = _negentropy(bent)[j], R[i, j]
    # What is mostly another source has no credit for that one's shape, and noise has none to lose.
    left = np.where(alike > 0.5, left, np.minimum(left, nats))
    return np.where(nats > _CLEAR, nats - left, 0), alike


def _negentropy(Y: Floats) -> Floats:
    """Return how far each standard column is from Gaussian, by Vasicek's spacing estimate."""
    n, noise = len(Y), np.random.default_rng(0).standard_normal(len(Y))
    Y = np.sort(np.vstack([Y.T + _BLUR * noise, noise / noise.std() * math.hypot(1, _BLUR)]))
    step = math.isqrt(n)  # the outermost values would add noise and nothing else
    edges = np.linspace(step // 4, n - 1 - step // 4, step + 1).astype(int)
    entropy = np.log(np.diff(Y[:, edges])) @ np.diff(edges) / n
    nats = np.where(Y[:-1].std(axis=1) > 0.5, entropy[-1] - entropy[:-1], 0)
    return np.arcsinh(3 * nats) / 3  # or slight leakage into a very sparse source outweighs all


def _unmixed(rival: Floats, T: Floats) -> bool:
    """Return whether the rows T are a converter's noise: light-tailed, and nothing to unmix."""
    sizes = np.abs(T - np.median(T, axis=0))
    usual = (sizes <= 3 * np.quantile(sizes, 0.9, axis=0)).all(axis=1)  # 5σ: less a take's edges
    rival, T = standardized(rival[usual]), standardized(T[usual])
    if (T**4).mean() > 4:  # a Gaussian's is 3, and a Laplacian's about 5 once it is cut so
        return False
    apart = np.abs(np.triu(T.T @ T, 1)).max() < 5 * math.sqrt(len(T))  # five standard errors
    return bool(apart and _negentropy(T).mean() > _negentropy(rival).mean() - _CLEAR / 3)


def _unexplained(rule: Rule, metric: Metric, sources: Metric, T: Floats, X: Floats) -> Rule:
    """Narrow a rule to the rows that are no peak of one of the sources of the rows T."""
    peaks = sources.vectors(T).T @ metric.vectors(T) / len(T)

    # The error is the square of twice a direction's sampling error.
    def narrowed(X: Array, error: float = 4 * len(peaks) / len(T)) -> Array:
        if len(rows := X[marks := rule(X)]):
            Y, V = sources.vectors(rows), metric.vectors(rows)
            loudest = np.abs(Y).argmax(axis=1)
            rest = V - Y[np.arange(len(Y)), loudest, None] * peaks[loudest]
            # The rest must be ordinary, and no more (by 2.5σ) than a fault in one channel leaves.
            usual = np.minimum(norms(V) - metric.in_one_channel(rows) + 6, reach(V.shape[1]) ** 2)
            marks[marks] = ~(norms(rest) < usual + error * metric(rows))
        return marks

    # Of many wild rows, one in a hundred may lie within a source's error by chance.
    return narrowed if narrowed(X).sum() < 0.98 * narrowed(X, 0).sum() else lambda X: narrowed(X, 0)


def _with_extremes(X: Floats, far: Far, k: int) -> tuple[Floats, Floats]:
    """Return the sample with the far rows, and sizes at which they keep their share of variance."""
    share, squares = len(X) / far.searched, far.metric(far.rows)
    cut = max(reach(k) ** 2, far.threshold * share)
    X, beyond = X[far.metric(X) <= cut], squares > cut
    size = np.sqrt(share * np.maximum(far.threshold / squares[beyond], 1))
    return np.concatenate([X, far.rows[beyond]]), np.r_[np.ones(len(X)), size]

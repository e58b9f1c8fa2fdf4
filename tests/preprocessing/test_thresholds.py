"""For thresholds of the screening, an input that goes wrong without them.

Each test names the thresholds that it needs. Those that are not named here are needed by
`test_outliers.py`.
"""

import numpy as np
import pytest
from dirty_cases import average_reference, flat, mixed, peaked

import fastica_ext as fx
from fastica_ext._base.information import dependence
from fastica_ext._base.resources import Resources
from fastica_ext.metrics import match
from fastica_ext.preprocessing import judge
from fastica_ext.preprocessing.options import Preprocessing
from fastica_ext.preprocessing.outliers.far_rows import far_rows
from fastica_ext.preprocessing.outliers.inliers import Inliers
from fastica_ext.preprocessing.outliers.peaks import FarRule, may_peak
from fastica_ext.preprocessing.outliers.quiet_rows import quiet_rows
from fastica_ext.preprocessing.outliers.sample import Sample, far_rows_matter, radius_squared
from fastica_ext.preprocessing.statistics import Statistics
from fastica_ext.recordings import ArrayRecording, Selection

pytestmark = pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")


def now_and_then(rng, shape, share):
    return rng.random(shape) < share


def swelling(rng, shape):
    """Loudness that changes every 50 rows, in each source by itself."""
    return rng.normal(size=shape) * rng.lognormal(size=(shape[0] // 50, shape[1])).repeat(50, 0)


SOURCES = {
    "peaked": lambda rng, shape: peaked(rng, *shape),
    "flat": lambda rng, shape: flat(rng, *shape),
    "skewed": lambda rng, shape: rng.gamma(1.5, size=shape),
    "cubed": lambda rng, shape: rng.normal(size=shape) ** 3,
    "ratios": lambda rng, shape: rng.normal(size=shape) / rng.gamma(1.5, size=shape),
    "tones": lambda rng, shape: np.sin(np.outer(np.arange(shape[0]), rng.uniform(0, 3, shape[1]))),
    "counts": lambda rng, shape: rng.binomial(6, 0.2, shape),
    "flags": lambda rng, shape: now_and_then(rng, shape, 0.03),
    "amounts": lambda rng, shape: now_and_then(rng, shape, 0.15) * rng.lognormal(size=shape),
    "clicks": lambda rng, shape: now_and_then(rng, shape, 0.02) * rng.laplace(size=shape),
    "clicks in hiss": lambda rng, shape: (
        (now_and_then(rng, shape, 0.02) + 0.01) * rng.laplace(size=shape)
    ),
    "swelling": swelling,
}


def mixture(rng, kinds, n):
    """Return channels of unit variance, and their sources; ``kinds`` has a name for each."""
    S = np.column_stack([SOURCES[kind](rng, (n, kinds.count(kind))) for kind in sorted(set(kinds))])
    S = S / S.std(axis=0)
    X = mixed(rng, S)
    return X / X.std(axis=0), S


def in_one_channel(rng, X, values):
    X[:, rng.integers(X.shape[1])] = values
    return X


def fading(rng, X, size):
    return X + size * np.outer(np.geomspace(1, 0.01, len(X)), rng.normal(size=X.shape[1]))


# Each returns what becomes of the rows that it strikes.
FAULTS = {
    "static": lambda rng, X, size: X + size * rng.normal(size=X.shape),
    "crackle": lambda rng, X, size: X + in_one_channel(rng, 0 * X, rng.laplace(0, size, len(X))),
    "shift": lambda rng, X, size: X + size * rng.normal(size=X.shape[1]),
    "fading": fading,
    "pause": lambda rng, X, size: rng.normal(size=X.shape) / size,
}


def spoiled(rng, X, fault, count, size):
    """Return a copy with a fault in a stretch of ``count`` rows."""
    X, start = X.copy(), rng.integers(len(X) - count)
    X[start : start + count] = FAULTS[fault](rng, X[start : start + count], size)
    return X


def worst_match(kinds, n, fault, seed):
    """Return the least correlation of a true source with its match, in a fit of spoiled rows."""
    rng = np.random.default_rng(seed)
    X, S = mixture(rng, kinds, n)
    return match(fx.ica(spoiled(rng, X, *fault)).transform(X), S).correlation.min()


def rows_lost(kinds, n, seed):
    X, _ = mixture(np.random.default_rng(seed), kinds, n)
    return n - fx.ica(X).n_samples


def statistics(X):
    recording = ArrayRecording(X, Resources())
    return Statistics.of(recording, Selection(len(X)), Preprocessing())


def far_candidates(X):
    stats = statistics(X)
    return list(far_rows(stats, Sample.of(stats), only_wild=False, damaged=False))


def turned(Y, angle):
    """Return ``[source, row]`` with the last two sources rotated into each other."""
    cos, sin = np.cos(angle), np.sin(angle)
    return np.vstack([Y[:-2], np.array([[cos, sin], [-sin, cos]]) @ Y[-2:]])


def on_a_sphere(rng, radii, k):
    directions = rng.normal(size=(len(radii), k))
    return directions * (radii / np.linalg.norm(directions, axis=1))[:, None]


def test_a_lone_wild_row_leaves_a_short_recording():
    """Needs `far_rows._LONE`."""
    assert worst_match(["clicks in hiss"] * 2, 100, ("fading", 1, 1000), seed=7) > 0.97


def test_rows_that_hold_little_variance_stay():
    """Needs `sample.HARMLESS`."""
    assert rows_lost(["skewed"] + ["clicks in hiss"] * 3, 2000, seed=9) == 0


def test_the_fit_on_trial_does_not_get_round_the_damage():
    """Needs `judge.PLAIN`."""
    assert worst_match(["tones"] * 4, 4000, ("static", 4, 40), seed=5) > 0.97


def test_repeated_values_do_not_sway_the_judge():
    """Needs `judge._BLUR`."""
    assert worst_match(["amounts"] * 3, 2000, ("static", 20, 20), seed=5) > 0.97


def test_a_fit_that_is_merely_imprecise_keeps_its_rows():
    """Needs `judge._LOST`."""
    assert rows_lost(["amounts"] * 6, 300, seed=2) == 0


def test_rows_stay_if_both_fits_have_the_same_sources():
    """Needs `judge._SAME_SOURCE`."""
    assert rows_lost(["amounts"] * 4, 10_000, seed=9) == 0


def test_a_few_extreme_rows_of_a_long_recording_reach_the_sample():
    """Needs `sample._EXTREME`."""
    assert worst_match(["cubed"] * 2, 10_000, ("fading", 10, 100), seed=1) > 0.97


def test_the_rival_finds_counts():
    """Needs `judge.THOROUGH`."""
    assert worst_match(["counts"] * 2, 4000, ("shift", 40, 100), seed=0) > 0.97


def test_the_rival_finds_many_counts_at_once():
    """Needs `judge.BEST`."""
    assert worst_match(["counts"] * 8, 10_000, ("crackle", 10, 40), seed=2) > 0.97


def test_what_sparse_sources_may_well_do_needs_strong_proof():
    """Needs `candidates.STRONG_MARGIN`."""
    assert worst_match(["clicks"] * 3, 4000, ("pause", 800, 100), seed=6) > 0.97


def test_even_the_wildest_rows_need_some_proof():
    """Needs `candidates.LEAST_MARGIN`."""
    assert (
        worst_match(["swelling"] + ["clicks in hiss"] * 5, 4000, ("pause", 2400, 1000), seed=3)
        > 0.97
    )


def test_too_few_rows_hold_no_trial():
    """Needs `judge.ROWS_PER_COMPONENT`."""
    assert rows_lost(["clicks"] + ["flat"] * 5, 50, seed=6) == 0


def test_a_take_in_a_long_hiss_is_the_recording():
    """Needs `trial._USUAL` and `trial._BULK`."""
    assert worst_match(["ratios"] + ["peaked"] * 3, 10_000, ("pause", 8000, 100), seed=6) > 0.97


def test_static_in_all_directions_is_no_recurring_source():
    """Needs `far_rows._RECURRING_SHARE`."""
    assert worst_match(["peaked"] * 2, 40_000, ("static", 4000, 1000000), seed=6) > 0.97


def test_the_inliers_shed_the_faults_that_their_first_guess_holds():
    """Needs `inliers._STEPS`."""
    assert worst_match(["tones", "peaked"], 100, ("crackle", 10, 40), seed=1) > 0.97


def test_a_far_value_that_is_seen_twice_is_no_code():
    """Needs `repeated_values._RARE_REPEATS`."""
    assert rows_lost(["ratios"] * 3, 100, seed=2) == 0


def test_only_wild_rows_go_without_a_trial():
    """Needs `far_rows._WILD`."""
    assert worst_match(["clicks in hiss"] * 2, 50, ("static", 1, 20), seed=5) > 0.97


def test_a_glitch_is_found_beside_channels_that_are_mostly_at_rest():
    """Needs `inliers._NO_WIDTH`."""
    rng = np.random.default_rng(3)
    _, S = mixture(rng, ["clicks"] * 2 + ["peaked"] * 3, 2000)
    fit = fx.ica(spoiled(rng, S, "shift", 1, 100))
    assert match(fit.transform(S), S).correlation.min() > 0.97


def test_the_rounding_in_an_average_reference_is_no_source_at_rest():
    """Needs `far_rows._UNSEEN_RANK`."""
    rng = np.random.default_rng(11)
    _, S = mixture(rng, ["flags", "peaked", "peaked"], 2000)
    X = average_reference(spoiled(rng, mixed(rng, S, 4), "static", 5, 100))
    assert fx.ica(X.astype(np.float32)).left_out.glitches == 5


def test_a_source_that_is_nothing_but_leakage_is_no_loss():
    """Needs `judge._RIDGE`."""
    for seed in range(8):
        rival = peaked(np.random.default_rng(seed), 1000, 2).T
        assert not judge.loses_sources(np.vstack([rival, rival[0] / 100]), rival, margin=1)


def test_leakage_into_a_source_that_sounds_elsewhere_is_no_loss():
    """Needs `judge._FAINT`."""
    rival = flat(np.random.default_rng(0), 5000, 2).T
    fitted = np.array([[1, 0], [0.1, 0.1]]) @ rival
    assert not judge.loses_sources(fitted, rival, margin=1)
    assert judge.loses_sources(fitted, rival, margin=1, lenient=False)


def test_sources_that_are_all_but_gaussian_cannot_be_lost():
    """Needs `judge._LEAST_NEGENTROPY`."""
    rng, n = np.random.default_rng(0), 50_000
    rival = (rng.gamma(40, size=(8, n)) - 40) / np.sqrt(40)
    fitted = np.linalg.qr(rng.normal(size=(8, 8)))[0] @ rival
    assert not judge.loses_sources(fitted, rival, margin=0, lenient=False)


def test_a_quick_fit_does_not_rule_out_a_trial_that_a_better_fit_wins():
    """Needs `judge._BETTER_FIT`."""
    rng = np.random.default_rng(0)
    S = peaked(rng, 20_000, 2).T * rng.lognormal(0, 0.5, 20_000)
    S /= S.std(axis=1, keepdims=True)
    assert judge.largest_margin(turned(S, 0.12)) > judge.likelihood(S) / dependence(S)


def test_a_few_rows_show_no_gain_by_the_error_of_their_entropies():
    """Needs `judge._ESTIMATE_ERROR`."""
    for seed in range(40):
        noise = np.random.default_rng(seed).normal(size=(2, 60))
        assert not judge.loses_sources(turned(noise, 0.8), noise, margin=0, lenient=False)


def test_faults_of_one_moderate_size_are_suspected():
    """Needs `far_rows._CLUSTER_SHARE`."""
    rng = np.random.default_rng(0)
    X = flat(rng, 4000, 2)
    X[:80] = on_a_sphere(rng, np.full(80, 10), 2)
    assert far_candidates(X)


def test_faults_of_all_sizes_are_suspected():
    """Needs `far_rows._TAIL_SHARE`."""
    rng = np.random.default_rng(0)
    X = flat(rng, 4000, 2)
    radii = np.repeat(7 * np.sqrt(2) ** np.arange(4), [32, 18, 10, 12])
    X[: len(radii)] = on_a_sphere(rng, radii, 2)
    assert far_candidates(X)


def test_the_last_few_rows_of_a_tail_do_not_stand_apart():
    """Needs `far_rows._TAIL_ENERGY`."""
    rng = np.random.default_rng(0)
    X = flat(rng, 4000, 2)
    X[:3] = [[12, 12], [11, 13], [-13, -12]]
    assert not far_candidates(X)


def test_moderate_faults_get_a_trial_among_sources_that_are_not_quite_independent():
    """Needs `far_rows._MOST_MARGIN`."""
    rng = np.random.default_rng(0)
    X = flat(rng, 4000, 2) * rng.lognormal(0, 0.18, (4000, 1))
    X[:80] = on_a_sphere(rng, np.full(80, 10), 2)
    assert far_candidates(X)


def test_only_many_faults_along_one_direction_need_the_proof_of_a_source():
    """Needs `far_rows._RECURRING_ROWS` and `far_rows._RECURRING_MARGIN`."""
    X = peaked(np.random.default_rng(0), 4000, 3)
    X[:5] += 300
    assert far_candidates(X)[0].margin < 1
    X[5:60] += 300
    assert far_candidates(X)[0].margin > 2.5


def test_a_far_row_that_leaves_a_large_rest_is_no_peak():
    """Needs `peaks._ORDINARY_REST`."""
    sources = statistics(peaked(np.random.default_rng(0), 100, 2)).white
    rule = FarRule(sources, n_fitted=100_000, may_peak=np.ones(2, bool))
    assert rule.marks(np.array([[20, 20], [2, 5]])).tolist() == [False, True]


def test_a_row_or_two_in_a_tail_are_not_worth_a_look():
    """Needs `sample._WORTH_A_LOOK`."""
    X = flat(np.random.default_rng(0), 4000, 2)
    X[0] = 12
    assert not far_rows_matter(statistics(X))


def test_a_short_pause_is_not_suspected():
    """Needs `quiet_rows._LEAST_PAUSE`."""
    X = flat(np.random.default_rng(0), 32_000, 2)
    X[:3200] *= 1e-3
    assert not list(quiet_rows(statistics(X)))


def test_too_few_rows_have_no_inliers():
    """Needs `inliers._FEWEST_PER_DIRECTION`."""
    stats = statistics(peaked(np.random.default_rng(0), 12, 10))
    assert Inliers.of(stats, Sample.of(stats)) is None


def test_what_may_be_a_source_at_rest_may_peak_and_a_tone_may_not():
    """Needs `peaks._CLEAR_SHAPE`."""
    Y = [np.random.default_rng(0).normal(size=2000), np.sqrt(2) * np.sin(np.arange(2000))]
    assert may_peak(np.array(Y)).tolist() == [True, False]


def test_a_source_with_a_clear_shape_and_a_tail_may_peak():
    """Needs `peaks._TAIL`."""
    assert may_peak(np.random.default_rng(0).exponential(size=(1, 2000))).all()


def test_few_ordinary_rows_lie_along_a_faults_direction():
    """Needs `peaks._TRAIL`."""
    S = peaked(np.random.default_rng(0), 4000, 2)
    rule = FarRule(statistics(S).white, n_fitted=len(S), may_peak=np.ones(2, bool))
    assert rule.lie_along(np.array([[0.6], [0.8]]), S.T).mean() < 0.01


def test_few_rows_of_laplacian_sources_are_far():
    """Needs `sample._SQUARE_OF_A_PEAK` and `sample._SQUARE_PER_SOURCE`."""
    for k in (2, 10, 50):
        squares = np.square(peaked(np.random.default_rng(0), 10_000, k)).sum(axis=1)
        assert (squares > radius_squared(k)).mean() < 0.01


def test_a_soft_passage_is_no_pause():
    """Needs `quiet_rows._CROWDED`."""
    X = flat(np.random.default_rng(0), 4000, 2)
    X[:1200] *= 0.05
    assert not list(quiet_rows(statistics(X)))


def test_quiet_rows_with_no_gap_above_them_are_no_pause():
    """Needs `quiet_rows._GAP` and `quiet_rows._IN_THE_GAP`."""
    X = flat(np.random.default_rng(0), 4000, 2)
    X[:1200] *= 1e-3
    assert list(quiet_rows(statistics(X)))
    X[1200:2400] *= 0.07
    assert not list(quiet_rows(statistics(X)))


def test_one_channels_code_is_an_ordinary_value_in_another():
    """Needs `repeated_values._FOREIGN`."""
    rng = np.random.default_rng(0)
    X = np.rint(20 * mixed(rng, peaked(rng, 4000, 3))) + np.array([0, 990, 0])
    X[:800, 0] = 999
    assert fx.ica(X).left_out.glitches == 800


def wide_table(n):
    rng = np.random.default_rng(0)
    return peaked(rng, n, 2) @ rng.normal(size=(2, 600)) + 0.1 * rng.normal(size=(n, 600))


def test_a_wild_value_that_takes_no_direction_stays():
    """Needs `wild_values._TAKEN`."""
    X = wide_table(600)
    X[5, 7] = 330
    assert fx.ica(X, 2).left_out.glitches == 0


def test_the_peaks_of_a_source_in_one_feature_stay():
    """Needs `wild_values._WILD`."""
    X = wide_table(300)
    X[:, 7] = np.random.default_rng(1).normal(size=300) ** 3
    X[5, 7] = 40
    assert fx.ica(X, 3).left_out.glitches == 0


def test_a_feature_that_is_wild_in_many_rows_is_a_source():
    """Needs `wild_values._OWN_SHARE`."""
    X = wide_table(300)
    X[:30, 7] += 1000
    assert fx.ica(X, 3).left_out.glitches == 0

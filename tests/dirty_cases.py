"""Awkward recordings with known sources: `CASES[name](rng)` builds one."""

from typing import NamedTuple

import numpy as np

N, K = 20_000, 6


class Case(NamedTuple):
    X: np.ndarray
    sources: np.ndarray
    min_corr: float = 0.998
    rows: object = slice(None)  # where the sources can be compared
    silent: int = 0
    glitches: int = 0


CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def build(name, seed=0):
    return CASES[name](np.random.default_rng([seed, *name.encode()]))


def peaked(rng, n=N, k=K):
    return rng.laplace(size=(n, k)) / np.sqrt(2)


def flat(rng, n=N, k=K):
    return (rng.random((n, k)) - 0.5) * np.sqrt(12)


def mixed(rng, S, channels=None):
    """S through a dense matrix whose singular values run from 2 to 1/2."""
    k = S.shape[1]
    U, _, Vt = np.linalg.svd(rng.standard_normal((k, channels or k)), full_matrices=False)
    return S @ (U * np.geomspace(2, 0.5, k)) @ Vt


def counts(X, peak, dtype=np.int16):
    return np.rint(X / np.abs(X).max() * peak).astype(dtype)


def average_reference(X):
    return X - X.mean(1, keepdims=True)


def whole_reference(X):
    return np.rint(average_reference(X)).astype(X.dtype)


def after(name, change, k=K, channels=None, min_corr=0.998):
    """Add the case of a clean mixture that went through `change(X, rng)`."""

    def make(rng):
        S = peaked(rng, k=k)
        return Case(change(mixed(rng, S, channels), rng), S, min_corr)

    CASES[name] = make


def add(X, rng, channel):
    return np.insert(X, rng.integers(X.shape[1] + 1), channel, axis=1)


# Rank
after("zero_channel", lambda X, rng: add(X, rng, 0))
after("constant_channel", lambda X, rng: add(X, rng, 3.7))
after("constant_huge_channel", lambda X, rng: add(X, rng, 1e30).astype("f4"))
after("duplicate_channel", lambda X, rng: add(X, rng, X[:, 2]))
after("inverted_channel_in_other_units", lambda X, rng: add(X, rng, -1e6 * X[:, 2]).astype("f4"))
after("interpolated_channel", lambda X, rng: add(X, rng, X[:, :3] @ rng.dirichlet([1, 1, 1])))
WIDE = {"k": 15, "channels": 16, "min_corr": 0.997}
after("average_reference_f64", lambda X, _: average_reference(X), **WIDE)
after("average_reference_f32", lambda X, _: average_reference(X.astype("f4")), **WIDE)
after(
    "average_reference_upcast", lambda X, _: average_reference(X.astype("f4")).astype("f8"), **WIDE
)
after("average_reference_f16", lambda X, _: average_reference(X).astype("f2"), channels=K + 1)
after("average_reference_int16", lambda X, _: whole_reference(counts(X, 8000)), **WIDE)
after(
    "average_reference_cut_to_int16",
    lambda X, _: average_reference(counts(X, 8000)).astype("i2"),
    **WIDE,
)
after(
    "average_reference_removes_an_offset_f32",
    lambda X, _: average_reference((X + 300).astype("f4")),
    k=31,
    channels=32,
    min_corr=0.99,
)
after("offset_f32_upcast", lambda X, _: (X + 3e3).astype("f4").astype("f8"), channels=K + 2)
after("rank_deficient_int16", lambda X, _: counts(X, 8000), channels=K + 1)
after("rank_deficient_int16_as_float", lambda X, _: counts(X, 8000) / 32768, channels=K + 1)
after("rank_deficient_int16_in_int32", lambda X, _: counts(X, 8000, "i4") << 16, channels=K + 1)
after("rank_deficient_20_bits", lambda X, _: counts(X, 2**19, "i4"), channels=K + 1)
after("rank_deficient_three_decimals", lambda X, _: X.round(3), channels=K + 1)
after(
    "rank_deficient_gain_per_channel",
    lambda X, rng: (counts(X, 8000) * rng.uniform(1e-8, 1e-7, K + 1) + 1e-3).astype("f4"),
    channels=K + 1,
)

# Scale, units and type
after("scale_1e-13", lambda X, _: X * 1e-13)
after("scale_1e5", lambda X, _: X * 1e5)
after("scale_1e-250", lambda X, _: X * 1e-250)
after("scale_1e250", lambda X, _: X * 1e250)
after("volts_and_tesla_f32", lambda X, rng: (X * rng.permutation([1e-5, 1e-13] * 3)).astype("f4"))
after("offset_1e4_f32", lambda X, _: (X + 1e4).astype("f4"))
after("offset_1e6_f64", lambda X, _: X + 1e6)
after("huge_f32", lambda X, _: (X * 1e30).astype("f4"))
after("largest_f32", lambda X, _: (X / np.abs(X).max() * 3e38).astype("f4"))
after("tiny_f32", lambda X, _: (X * 1e-36).astype("f4"))
after("int16_full_scale", lambda X, _: counts(X, 32767))
after("uint8_wav", lambda X, _: (counts(X, 127) + 128).astype("u1"), min_corr=0.997)
after("big_endian", lambda X, _: counts(X, 30000, ">i2"))


@case
def block_diagonal(rng):
    S = peaked(rng)
    return Case(np.hstack([mixed(rng, half) for half in np.hsplit(S, 2)]), S)


@case
def quiet_source_80db(rng):
    S = peaked(rng)
    return Case(mixed(rng, S * rng.permutation([1e-4, 1, 1, 1, 1, 1])), S)


@case
def quiet_source_80db_f32(rng):
    X, S, *_ = quiet_source_80db(rng)
    return Case(X.astype("f4"), S)


@case
def sub_and_super_gaussian(rng):
    S = np.hstack([peaked(rng, k=3), flat(rng, k=3)])
    return Case(mixed(rng, S), S)


@case
def clipping_1pct(rng):
    S = peaked(rng)
    X = mixed(rng, S)
    rail = np.quantile(np.abs(X), 0.99)
    return Case(X.clip(-rail, rail), S, 0.99, (np.abs(X) < rail).all(1))


# Stretches with no signal
def take_in_silence(rng, S, length, value, min_corr):
    rows = np.roll(np.arange(len(S)) < length, rng.integers(100, len(S) - length - 100))
    X = mixed(rng, S)
    X[~rows] = value
    return Case(X, S, min_corr, rows, silent=len(S) - length)


CASES["silence_95"] = lambda rng: take_in_silence(rng, peaked(rng, 50_000), 2500, 0, 0.99)
CASES["silence_62_uniform"] = lambda rng: take_in_silence(rng, flat(rng, 50_000), 19_000, 0, 0.998)
CASES["padding_with_a_code"] = lambda rng: take_in_silence(rng, flat(rng, 50_000), N, -9999, 0.998)
CASES["silence_99_9"] = lambda rng: take_in_silence(rng, peaked(rng, 3_000_000, 2), 3000, 0, 0.99)


def take_in_noise(name, n, length, k, min_corr):
    def make(rng):
        X, S, _, rows, *_ = take_in_silence(rng, peaked(rng, n, k), length, 0, min_corr)
        return Case(counts(X, 20000) + rng.integers(-1, 2, X.shape, np.int16), S, min_corr, rows)

    CASES[name] = make


take_in_noise("take_in_dither", 50_000, 5000, 6, 0.99)
take_in_noise("stereo_take_in_dither", 50_000, 5000, 2, 0.99)
take_in_noise("take_in_long_dither", 600_000, 3000, 3, 0.99)


@case
def code_in_a_take_in_dither(rng):
    X, S, min_corr, rows, *_ = CASES["take_in_dither"](rng)
    X, row = X.astype("f4"), rng.choice(np.flatnonzero(rows))
    X[row, 1], rows[row] = 1e7, False
    return Case(X, S, min_corr, rows, glitches=1)


@case
def dropouts_that_hold_the_last_value(rng):
    S = flat(rng, 40_000)
    X, rows = mixed(rng, S), np.ones(len(S), bool)
    for start in range(500, len(S), 1000):
        stop = start + rng.integers(20, 480)
        X[start:stop], rows[start:stop] = X[start], False
    return Case(X, S, rows=rows, silent=(~rows).sum())


@case
def gated_by_multiplication(rng):
    S, rows = flat(rng, 50_000), np.arange(50_000) % 5000 < 2000
    return Case(mixed(rng, S) * rows[:, None], S, rows=rows, silent=30_000)  # both signs of zero


@case
def square_waves(rng):
    t = np.arange(N)[:, None]
    S = np.sign(np.sin(2 * np.pi * (t / np.array([97.3, 211.7, 563.1]) + rng.random(3))))
    return Case(mixed(rng, S), S)


@case
def square_waves_then_silence(rng):
    X, S, *_ = square_waves(rng)
    return Case(np.vstack([X, 0 * X]), np.vstack([S, S]), rows=np.s_[:N], silent=N)


@case
def spike_trains(rng):
    S = (rng.random((60_000, 3)) < 0.01).astype(float)
    return Case(mixed(rng, S), S)


# Glitches
def glitched(name, count, damage, n=N, k=K, channels=None, prepare=None, width=1, min_corr=0.998):
    def make(rng):
        S = peaked(rng, n, k)
        X = mixed(rng, S, channels)
        X = prepare(X) if prepare else X
        rows = np.ones(n, bool)
        for start in rng.choice(n // (width + 2), count, replace=False) * (width + 2):
            damage(X[start : start + width], rng)
            rows[start : start + width] = False
        return Case(X, S, min_corr, rows, glitches=count * width)

    CASES[name] = make


def set_to(value, channel=None):
    def damage(rows, rng):
        rows[:, rng.integers(rows.shape[1]) if channel is None else channel] = value

    return damage


def garbage(rows, rng):
    rows[:] = rng.standard_normal(rows.shape) * 10 ** rng.uniform(2, 6)


glitched("single_spike", 1, set_to(1e4))
glitched("spike_the_subsample_misses", 1, set_to(1e4), n=400_000)
glitched("largest_float32_as_a_code", 3, set_to(3.4e38), prepare=np.float32)
glitched("largest_float64_as_a_code", 3, set_to(-1.7e308))
glitched("rail_on_one_channel", 60, set_to(32767, 2), prepare=lambda X: counts(X, 6000))
glitched("rail_on_any_channel", 48, set_to(-32768), prepare=lambda X: counts(X, 6000))
glitched("rail_in_a_short_take", 60, set_to(200, 1), n=2500, k=3, min_corr=0.99)
glitched("rail_on_two_channels", 36, set_to(32767, [1, 4]), prepare=lambda X: counts(X, 3000))
glitched("code_on_all_channels", 40, set_to(-9999, slice(None)))
glitched("zero_as_a_code_beside_an_offset", 30, set_to(0), prepare=lambda X: X + 500)
glitched("bursts_on_one_channel", 5, set_to(999, 0), width=25)
glitched("spike_in_an_unused_channel", 1, set_to(40, K), prepare=lambda X: np.c_[X, 0 * X[:, 0]])
glitched("garbage_rows", 24, garbage)
glitched("garbage_packet", 1, garbage, n=100_000, width=512)
glitched("corrupt_block", 1, garbage, n=100_000, width=2048)
glitched("long_rail", 1, set_to(999, 0), width=1500)
glitched(
    "dropout_after_average_reference",
    1,
    set_to(3, 0),
    channels=K + 1,
    prepare=average_reference,
    width=100,
)
glitched("spike_after_average_reference", 1, set_to(300), channels=K + 1, prepare=average_reference)
glitched(
    "spikes_after_average_reference", 12, set_to(50), channels=K + 1, prepare=average_reference
)


def then(name, first, change):
    """Add the case `first` after it went through `change(X)`."""

    def make(rng):
        case = CASES[first](rng)
        return case._replace(X=change(case.X))

    CASES[name] = make


SPARE = {"channels": K + 1, "prepare": lambda X: counts(average_reference(X), 1500)}
glitched("rails_and_a_spare_channel", 40, set_to(30000), **SPARE)
glitched("burst_and_a_spare_channel", 1, set_to(30000), width=40, **SPARE)
then("rails_before_an_int16_reference", "rails_and_a_spare_channel", whole_reference)
then("rails_before_a_float_reference", "rails_and_a_spare_channel", average_reference)
then("burst_before_a_reference", "burst_and_a_spare_channel", average_reference)


# Sources that only look like glitches
def with_source(name, source, n=N, min_corr=0.998, noise=0.0, level=1.0):
    def make(rng):
        S = np.column_stack([peaked(rng, n, K - 1), source(rng, n)])
        S /= S.std(0)
        S[:, -1] *= level
        return Case(mixed(rng, S) + noise * rng.standard_normal(S.shape), S, min_corr)

    CASES[name] = make


def clicks(rng, n):
    source = np.zeros(n)
    source[rng.choice(n, 12, replace=False)] = rng.uniform(1, 2, 12) * rng.choice([-1, 1], 12)
    return source


def blinks(rng, n):
    return np.convolve(np.abs(clicks(rng, n)), np.hanning(40), "same") + 0.01 * rng.normal(size=n)


def brief(rng, n):
    return np.roll(np.r_[rng.laplace(size=300), np.zeros(n - 300)], rng.integers(n - 300))


with_source("rare_clicks", clicks)
with_source("rare_clicks_over_a_floor", lambda rng, n: clicks(rng, n) + 3e-3 * rng.normal(size=n))
with_source("rare_clicks_in_sensor_noise", clicks, noise=0.01)
with_source("blinks", blinks)
with_source("cauchy_source", lambda rng, n: rng.standard_cauchy(n))
with_source("brief_and_soft_source", brief, n=100_000, level=0.05)
with_source("brief_source", brief, n=600_000)
with_source("brief_source_in_sensor_noise", brief, n=600_000, noise=0.01)


def refused(rng):
    """Inputs with no answer, and a word that the error must hold."""
    X = mixed(rng, peaked(rng))
    hole = np.arange(X.size).reshape(X.shape) == 4321
    return {
        "transposed": (X[:16].T.copy(), "transposed"),
        "long and transposed": (X.T, "transposed"),
        "too few samples": (mixed(rng, peaked(rng, 10, 16)), "more samples than channels"),
        "nan": (np.where(hole, np.nan, X), "NaN at sample 720, channel 1"),
        "inf": (np.where(hole, -np.inf, X), "infinity at sample 720"),
        "all nan": (X * np.nan, "NaN at sample 0"),
        "empty": (X[:0], "empty"),
        "complex NaN": (np.where(hole, np.nan, X + 1j), "NaN at sample 720, channel 1"),
        "one axis": (X[:, 0], "2-D"),
        "three axes": (X[None], "2-D"),
        "one channel": (X[:, :1], "single channel"),
        "text": (X[:50].astype(str), "numbers"),
        "constant": (np.ones_like(X), "no signal"),
        "too many channels": (np.broadcast_to(0.0, (10**7, 4097)), "4,096"),
    }

"""A column of times gives the rate, and so lets drift be mended."""

import numpy as np
import pandas as pd
import pytest

import fastica_ext as fx
from fastica_ext.metrics import amari_distance

N, RATE = 6000, 250
SECONDS = np.arange(N) / RATE
DATES = pd.Timestamp("2020-03-01 10:00") + pd.to_timedelta(SECONDS, unit="s")
JITTER = np.random.default_rng(0).uniform(0, 0.001, N)
CLOCKS = {
    "seconds": ("time", SECONDS),
    "named unit": ("Time (ms)", np.arange(N) * 4),
    "unit after an underscore": ("timestamp_us", np.arange(N) * 4000),
    "since 1970": ("timestamp", 1.6e9 + SECONDS + JITTER),
    "milliseconds since 1970": ("unix_time", 1_600_000_000_000 + np.arange(N) * 4),
    "dates": ("date", DATES),
    "times of day": ("time", DATES.strftime("%H:%M:%S.%f")),
    "a gap": ("t", SECONDS + 60 * (SECONDS > 1.5)),
}
MIXING = np.random.default_rng(1).standard_normal((3, 3))


def drifting_table(heading, times):
    S = np.random.default_rng(2).laplace(size=(N, 3))
    drift = 4 * np.sin(np.outer(SECONDS, [0.3, 0.7, 1.1]))
    frame = pd.DataFrame(S @ MIXING.T + drift, columns=["a", "b", "c"])
    frame.insert(0, heading, times)
    return frame


@pytest.mark.parametrize("name", CLOCKS)
def test_times_give_the_rate_and_drift_is_mended(name, tmp_path):
    frame = drifting_table(*CLOCKS[name])
    frame.to_csv(tmp_path / "a.csv", index=False)
    for table in frame, tmp_path / "a.csv":
        result = fx.separate(table)
        assert result.rate == pytest.approx(RATE, rel=0.005)
        assert "since drift would bend the fit" in str(result.describe())
        assert amari_distance(result.fit.unmixing, MIXING) < 0.05
    assert fx.ica(frame).highpass == pytest.approx(1, rel=0.005)


def test_an_index_of_dates_serves_too():
    assert fx.ica(drifting_table("date", DATES).set_index("date"), highpass=2).highpass == 2


@pytest.mark.parametrize("clock", [("time", np.arange(N) * 4), ("wavelength", 400 + SECONDS)])
def test_without_a_unit_of_time_drift_is_only_named(clock):
    frame = drifting_table(*clock)
    with pytest.warns(fx.IcaWarning, match="drifts.*rate="):
        assert fx.ica(frame).highpass is None
    assert fx.ica(frame, rate=500).highpass == 2


def test_a_given_rate_overrules_the_times():
    assert fx.separate(drifting_table("time", SECONDS), rate=500).rate == 500

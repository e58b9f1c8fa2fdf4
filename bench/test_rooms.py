"""The room model against pyroomacoustics' ILRMA: time, and the gain in SDR over a microphone."""

import pytest
from harness import SMALL, more
from room_quality import PAGE, TABLES, gain, markdown, ours, with_table
from room_scenes import CASTS, clips, peer, read, stage


def contest(compare, benchmark, case, X, truth):
    """Time both, and return our gain in dB."""
    theirs = []
    Y = compare(
        "Rooms", case, lambda: ours(X), "ILRMA", lambda: theirs.append(peer("ILRMA", X, 4096))
    )
    our_gain, peer_gain = gain(X, truth, Y), gain(X, truth, theirs[0])
    note = f"SDR gain {our_gain:.1f} / {peer_gain:.1f} dB"
    benchmark.extra_info.update(sdr_gain=our_gain, peer_sdr_gain=peer_gain, note=note)
    return our_gain


@pytest.mark.parametrize("cast", CASTS)
@pytest.mark.parametrize("rt60", [0.2] if SMALL else [more(0), 0.2, more(0.4)])
def test_simulated(compare, benchmark, data, cast, rt60):
    dry = clips(data, CASTS[cast])
    X, images = stage(dry, rt60, seed=[len(cast), round(1000 * rt60)])
    assert contest(compare, benchmark, f"{cast}, RT60 {rt60} s", X, images) > 0


def test_recorded(compare, benchmark, data):
    folder = data / "rooms" / "sisec_130ms"
    X, dry = (read(sorted(folder.glob(f"{kind}*.wav"))) for kind in ("mic", "source"))
    assert contest(compare, benchmark, "two talkers, SiSEC 2011", X, dry) > (0 if SMALL else 13)


@pytest.mark.skipif(not SMALL, reason="at full size, room_quality.py writes them")
@pytest.mark.filterwarnings("ignore::fastica_ext.IcaWarning")
@pytest.mark.parametrize("name", TABLES)
def test_the_tables_of_quality_can_be_made(data, name):
    heading, *rows = TABLES[name](data)
    assert rows and all(len(row) == len(heading) for row in rows)
    page, table = PAGE.read_text("utf-8"), markdown([heading, *rows])
    rewritten = with_table(page, name, table)
    assert table in rewritten and rewritten.count("<!--") == page.count("<!--")

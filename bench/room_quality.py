"""Print the tables of docs/rooms.md: `python bench/room_quality.py [TABLE ...]`."""

import sys
import warnings

import fast_bss_eval
import numpy as np
import room_scenes as scenes
from harness import DATA, SMALL
from room_scenes import CASTS, RATE
from scipy.signal import resample_poly

import fastica_ext as fx


def some(cases):
    return list(cases)[: 1 if SMALL else None]


def ours(X, rate=RATE, **options):
    return fx.separate(X, rate=rate, model="room", **options).sources


def gain(X, truth, Y):
    """The mean gain in SDR over the first microphone, each source at its best output."""
    before, after = (
        fast_bss_eval.sdr(truth.T, Z.T.astype(float)).mean()
        for Z in (X[:, [0] * truth.shape[1]], Y)
    )
    return float(after - before)


def contest(groups, peers, frames):
    """A row for each group of scenes, in which each peer has its best frame size."""
    yield ["", "room model", *peers]
    for name, group in groups.items():
        row = [name, f"{np.mean([gain(X, truth, ours(X)) for X, truth in group]):.1f}"]
        for peer in peers:
            best, frame = max(
                (np.mean([gain(X, truth, scenes.peer(peer, X, n)) for X, truth in group]), n)
                for n in some(frames)
            )
            row.append(f"{best:.1f} ({frame:,})")
        yield row


def simulated_rooms(data, rt60):
    return [
        scenes.stage(scenes.clips(data, CASTS[cast]), rt60, [len(cast), round(1000 * rt60)])
        for cast in some(CASTS)
    ]


def simulated(data):
    groups = {f"simulated, RT60 {rt60} s": simulated_rooms(data, rt60) for rt60 in some([0.2, 0.4])}
    return contest(groups, ["ILRMA", "AuxIVA"], [2048, 4096])


def measured(data):
    groups = {
        f"office, {k} talkers": [scenes.office(data, k, 10 * k + seed) for seed in some(seeds)]
        for k, seeds in some([(2, range(3)), (3, range(2))])
    }
    return contest(groups, scenes.PEERS, [2048, 4096, 8192])


def recorded(data):
    folder = data / "rooms" / "sisec_130ms"
    scene = [scenes.read(sorted(folder.glob(f"{kind}*.wav"))) for kind in ("mic", "source")]
    return contest({"SiSEC 2011, 2 talkers": [scene]}, scenes.PEERS, [2048, 4096])


def lengths(data):
    rooms, seconds = simulated_rooms(data, 0.2), some([1, 2, 4, 10])
    cut = [[(X[: s * RATE], truth[: s * RATE]) for X, truth in rooms] for s in seconds]
    gains = [np.mean([gain(X, truth, ours(X)) for X, truth in group]) for group in cut]
    fast = [
        gain(X, truth, resample_poly(ours(resample_poly(X, 3, 1), 3 * RATE), 1, 3))
        for X, truth in rooms
    ]
    yield ["length", *(f"{s} s" for s in seconds), "10 s at 48 kHz"]
    yield ["gain", *(f"{value:.1f}" for value in [*gains, np.mean(fast)])]


def microphones(data):
    yield ["sources / microphones", "with `n_sources`", "without", "most lost by giving it"]
    names = sorted(path.stem for path in (data / "eight_sources").iterdir())
    cases = [(2, 4, 0), (2, 8, 0), (3, 6, 0), (4, 4, 0), (8, 8, 0), (3, 8, 30)]
    for k, count, seconds in some(cases):
        gains = []
        for seed in some(range(2)):
            rng = np.random.default_rng([k, count, seed])
            if seconds:
                dry = scenes.turns(scenes.voices(data, k, seed, seconds * RATE), rng, k)
            else:
                dry = scenes.clips(data, rng.permutation(names)[:k])
            X, truth = scenes.stage(dry, 0.2, rng, count)
            gains.append([gain(X, truth, ours(X, n_sources=n)) for n in (k, None)])
        lost = max(np.diff(gains).max(), 0)
        case = f"{k} / {count}" + f", in turns for {seconds} s" * bool(seconds)
        yield [case, *(f"{value:.1f}" for value in [*np.mean(gains, axis=0), lost])]


def podcasts(data):
    yield ["", "bleed removed: median", "least", "least gain in SDR", "tracks in place"]
    events = {"guest": True, "laughs": 3, "bumps": 3}
    conditions = {
        "sitting still": {},
        "laughs, bumps and a brief guest": events,
        "1 cm of sway": {"sway": 0.01},
        "all of these": {**events, "sway": 0.01},
    }
    for seed, (name, options) in enumerate(some(conditions.items())):
        gains, placed = [], []
        for k in some([2, 3, 4]):
            rate = [16_000, 44_100, 48_000][(k + seed) % 3]
            X, truth = scenes.podcast(data, k, rate, 10 * seed + k, 12 if SMALL else 120, **options)
            Y = fx.separate(X, rate=rate).sources[:]
            X, Y, truth = (resample_poly(Z, RATE, rate).T.astype(float) for Z in (X, Y, truth))
            before, after = (fast_bss_eval.bss_eval_sources(truth, Z) for Z in (X, Y))
            gains += list(np.subtract(after[:2], before[:2]).T)
            placed += list(after[3] == range(k))
        sdr, sir = np.transpose(gains)
        figures = (f"{value:.1f}" for value in (np.median(sir), sir.min(), sdr.min()))
        yield [name, *figures, f"{sum(placed)} of {len(placed)}"]


TABLES = {f.__name__: f for f in (podcasts, simulated, recorded, measured, lengths, microphones)}

if __name__ == "__main__":
    if DATA is None:
        sys.exit("set FASTICA_EXT_DATA to the folder of real recordings")
    warnings.simplefilter("ignore", fx.IcaWarning)
    for title in sys.argv[1:] or TABLES:
        print(f"\n{title}\n")
        for number, row in enumerate(TABLES[title](DATA)):
            for line in [row] if number else [row, ["---"] * len(row)]:
                print(f"| {' | '.join(line)} |", flush=True)

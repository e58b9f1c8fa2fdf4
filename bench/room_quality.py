"""Rewrite the tables of docs/sound-quality.md: `python bench/room_quality.py [TABLE ...]`."""

import sys
import warnings
from itertools import combinations
from pathlib import Path

import fast_bss_eval
import numpy as np
import room_scenes as scenes
from harness import DATA, SMALL
from room_scenes import CASTS, RATE
from scipy.signal import resample_poly

import fastica_ext as fx

PAGE = Path(__file__).resolve().parents[1] / "docs" / "sound-quality.md"
END = "<!-- end -->"


def some(cases):
    """All the cases, or only the first when checking that the benchmark works."""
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


def outcome(X, images, microphones, **options):
    """Return each source's gain in SDR over its microphone, the true and the estimated bleed of
    each track, and whether `separate` warned."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", fx.IcaWarning)
        out = fx.separate(X, rate=RATE, **options)
    truth = np.array([image[:, m] for image, m in zip(images, microphones, strict=True)])
    gains = None
    if len(truth) <= X.shape[1]:
        tracks = np.resize(out.sources.T, (X.shape[1], len(X)))  # a lone track serves for all
        before, after = (fast_bss_eval.sdr(truth, Z) for Z in (X.T[microphones], tracks))
        gains = after - before
    # The filters are linear, so each source's part of each track is known.
    power = np.array([out.fit.transform(image + out.fit.mean).var(axis=0) for image in images])
    return gains, 10 * np.log10(1 - power.max(axis=0) / power.sum(axis=0)), out.bleed, bool(caught)


def of_outcomes(name, outcomes):
    gains, true, estimated, warned = zip(*outcomes, strict=True)
    true, estimated = np.concatenate(true), np.concatenate(estimated)
    figures = ["", ""]
    if gains[0] is not None:
        figures = [f"{summary(np.concatenate(gains)):.1f}" for summary in (np.mean, np.min)]
    errors = estimated - true
    error = f"{np.nanmean(errors):+.1f} ± {np.nanstd(errors):.1f}"
    return [name, str(len(warned)), *figures, f"{true.mean():.0f}", error, str(sum(warned))]


def close_microphones(data):
    seconds = 12 if SMALL else 60
    casts = some([(0, 1), (0, 2), (1, 2), (0, 1, 2)])
    return {
        "podcast in the office": [
            scenes.office_podcast(data, places, seed, seconds) for seed, places in enumerate(casts)
        ],
        "drum kit": [scenes.drum_kit(data, seed, seconds // 2 + 4) for seed in some(range(4))],
    }


def office(data):
    yield ["", "scenes", "gain: mean", "least", "bleed left", "error of its estimate", "warned"]
    for name, group in close_microphones(data).items():
        yield of_outcomes(
            name, [outcome(X, images, list(range(len(images)))) for X, images in group]
        )

    def on_the_array(groups):
        return [
            outcome(*scenes.office_array(data, places, seed), [0] * len(places))
            for seed, places in enumerate(some(groups))
        ]

    pairs = on_the_array(combinations(range(9), 2))
    yield of_outcomes("two talkers, two microphones 9 cm apart", pairs)
    ranges = {"over 6 dB": (6, np.inf), "1 to 6 dB": (1, 6), "under 1 dB": (-np.inf, 1)}
    for name, (low, high) in ranges.items():
        if within := [pair for pair in pairs if low <= pair[0].mean() < high]:
            yield of_outcomes(f"of them, those that gain {name}", within)
    triples = list(combinations(range(9), 3))[::7]
    yield of_outcomes("three talkers on those two", on_the_array(triples))


def suppression(data):
    yield ["`--suppress 15`", "further gain in SIR: mean", "in SDR: mean", "least"]
    for name, group in close_microphones(data).items():
        gains = []
        for X, images in group:
            truth, plain = np.einsum("sts->st", images), fx.separate(X, rate=RATE)
            before, after = (
                fast_bss_eval.bss_eval_sources(truth, out.sources.T)[:2]
                for out in (plain, fx.separate(X, model=plain.fit, suppress=15))
            )
            gains.append(np.subtract(after, before))
        sdr, sir = np.hstack(gains)
        yield [name, *(f"{value:.1f}" for value in (sir.mean(), sdr.mean(), sdr.min()))]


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
    yield ["sources / microphones", "with `n_sources`", "without", "counted rightly"]
    names = sorted(path.stem for path in (data / "eight_sources").iterdir())
    cases = [(2, 4, 0), (2, 8, 0), (3, 6, 0), (4, 4, 0), (8, 8, 0), (3, 8, 30)]
    for k, count, seconds in some(cases):
        gains, right = [], []
        for seed in some(range(2)):
            rng = np.random.default_rng([k, count, seed])
            if seconds:
                dry = scenes.turns(scenes.voices(data, k, seed, seconds * RATE), rng, k)
            else:
                dry = scenes.clips(data, rng.permutation(names)[:k])
            X, truth = scenes.stage(dry, 0.2, rng, count)
            given, counted = ours(X, n_sources=k), ours(X)
            gains.append([gain(X, truth, given), gain(X, truth, counted)])
            right.append(counted.shape[1] == k)
        case = f"{k} / {count}, in turns for {seconds} s" if seconds else f"{k} / {count}"
        yield [
            case,
            *(f"{value:.1f}" for value in np.mean(gains, axis=0)),
            f"{sum(right)} of {len(right)}",
        ]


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


TABLES = {
    table.__name__: table
    for table in (
        office,
        suppression,
        measured,
        recorded,
        podcasts,
        simulated,
        lengths,
        microphones,
    )
}


def markdown(rows):
    heading, *body = rows
    lines = [heading, ["---"] * len(heading), *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def with_table(page, name, table):
    """Return the page's text with this table between its two marks."""
    start = f"<!-- table: {name} -->"
    before, rest = page.split(start)
    _, after = rest.split(END, maxsplit=1)
    return before + "\n\n".join([start, table, END]) + after


def main(names):
    if DATA is None:
        sys.exit("set FASTICA_EXT_DATA to the folder of real recordings")
    if SMALL:
        sys.exit("unset FASTICA_BENCH_SMALL: the page needs the scenes at full size")
    if not set(names) <= set(TABLES):
        sys.exit(f"the tables are {', '.join(TABLES)}")
    warnings.simplefilter("ignore", fx.IcaWarning)
    for name in names or TABLES:
        table = markdown(TABLES[name](DATA))
        print(f"\n{name}\n\n{table}", flush=True)
        PAGE.write_text(with_table(PAGE.read_text("utf-8"), name, table), "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])

"""What each source is, and which are likely enough to be artefacts to get a mark.

With ICLabel, a source is marked if an artefact's class has at least the probability asked for.
Without it, only the sources that `leads` finds to follow the eyes or the heart are marked.
"""

from __future__ import annotations

import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...mne.matrices import Linear
from . import iclabel, leads
from .excerpt import RawExcerpt

MIN_PROBABILITY = 0.8  # four in five such sources are what they seem, by ICLabel's own estimate
_EVEN_ODDS = 0.5
# Each mark's key in ``ICA.labels_``. MNE and mne-icalabel use the part before the slash.
_KEYS = {
    "blink": "eog/blink",
    "eye movement": "eog/movement",
    "heartbeat": "ecg",
    "muscle": "muscle",
    "mains": "line_noise",
    "channel noise": "ch_noise",
}
MARKS = tuple(_KEYS)
_GROUPS = {"eye": ("blink", "eye movement"), "heart": ("heartbeat",), "artefacts": MARKS}


class Labels(NamedTuple):
    """An entry for each source. Without ICLabel there are only marks."""

    marks: list[str]  # one of `MARKS`, or ""
    basis: str  # how they were given, as the summary says it
    classes: tuple[str, ...] = ()  # the most probable of `iclabel.CLASSES`
    probabilities: tuple[float, ...] = ()  # of that class

    def guess(self, source: int) -> str:
        """Return a phrase such as "brain, 97%"."""
        return f"{self.classes[source]}, {percent(self.probabilities[source])}"

    def doubtful(self) -> list[int]:
        """Return the sources that have no mark, though they are more likely artefacts than not."""
        return [
            source
            for source, name in enumerate(self.classes)
            if name not in ("brain", "other")
            and self.probabilities[source] > _EVEN_ODDS
            and not self.marks[source]
        ]


def percent(probability: float) -> str:
    """Round down, so that what is under a bound is not shown at it."""
    return f"{int(100 * probability)}%"


def find_labels(fit: Linear, excerpt: RawExcerpt, bound: float) -> Labels:
    """Label the sources by ICLabel where it can, and otherwise by the channels that they follow."""
    sources = range(len(fit.unmixing))
    if obstacle := iclabel.obstacle(fit, excerpt):
        marks = dict.fromkeys(leads.hearts(excerpt, []), "heartbeat") | leads.eyes(fit, excerpt)
        basis = f"Marked: only eyes and heartbeats. ICLabel was not used, as {obstacle}"
        return Labels([marks.get(source, "") for source in sources], basis)

    table = iclabel.probabilities(fit, excerpt)
    classes = tuple(iclabel.CLASSES[best] for best in table.argmax(axis=1))
    probabilities = tuple(table.max(axis=1).tolist())
    likely = {source: classes[source] for source in sources if probabilities[source] >= bound}
    marks = {}
    for source, name in likely.items():
        if name == "eye":
            marks[source] = "blink" if leads.is_blink(fit, excerpt, source) else "eye movement"
        elif name in MARKS and name != "heartbeat":
            marks[source] = name
    # ICLabel knows the heart by its map, so its heart may also hold much of the brain's signal.
    suspects = [source for source, name in likely.items() if name == "heartbeat"]
    marks |= dict.fromkeys(leads.hearts(excerpt, suspects), "heartbeat")
    basis = (
        f"Marked: artefacts to which ICLabel gives {100 * bound:g}% or more; a heartbeat is a "
        f"source with over {leads.LOCKED_SHARE:.0%} of its power in time with the beats"
    )
    return Labels([marks.get(source, "") for source in sources], basis, classes, probabilities)


def checked_bound(bound: float | None) -> float:
    """Return the probability from which ICLabel's class is a mark."""
    if bound is None:
        return MIN_PROBABILITY
    if not (isinstance(bound, numbers.Real) and 0 < float(bound) <= 1):
        raise ValueError(
            f"min_probability={bound} is out of range; give one above 0 and up to 1, such as 0.9"
        )
    return float(bound)


def marks_named(words: Iterable[Any]) -> set[str]:
    """Return the marks that a user means by words such as "eye" and "channel-noise"."""
    marks: set[str] = set()
    for word in words:
        name = str(word).strip().lower().replace("-", " ").replace("_", " ")
        name = name.replace("artifacts", "artefacts")
        if name not in (*MARKS, *_GROUPS):
            choices = ", ".join(choice.replace(" ", "-") for choice in (*MARKS, *_GROUPS))
            remedy = ", or give numbers to `remove`" if name.isdecimal() else ""
            raise ValueError(f"there is no label {word!r}; choose from {choices}{remedy}")
        marks.update(_GROUPS.get(name, [name]))
    return marks


def store(ica: Any, marks: list[str]) -> None:
    """Note the marks in an MNE object, which saves them with itself."""
    ica.labels_ = {
        key: [source for source, own in enumerate(marks) if own == mark]
        for mark, key in _KEYS.items()
    }
    ica.labels_["eog"] = sorted(ica.labels_["eog/blink"] + ica.labels_["eog/movement"])


def stored(fit: Any) -> list[str] | None:
    """Return the marks that `store` noted in a fit, if it did."""
    labels = getattr(fit, "labels_", {})
    if not set(_KEYS.values()) <= set(labels):
        return None
    marks = {source: mark for mark, key in _KEYS.items() for source in labels[key]}
    return [marks.get(source, "") for source in range(fit.n_components_)]

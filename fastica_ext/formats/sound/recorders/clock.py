"""The clock of one recorder relative to that of another: an offset and a drift."""

from __future__ import annotations

from typing import NamedTuple

PPM = 1e-6

# Seconds that two recordings must share for a clock to be estimated. The estimate compares eight
# segments or more, and a segment of a quarter of a second holds only two FFT frames.
MIN_OVERLAP = 2.0

# The limits of the search. Its time and memory grow with both.
MAX_DRIFT = 250e-6  # leaves a margin over the 200 ppm that the manual promises
SEARCH_SECONDS = 900  # at the start of each recording, which bounds the offset to 15 minutes


class Clock(NamedTuple):
    """A linear map from the time of a reference recording to that of another recording.

    A sound that the reference has at t seconds, the other has at (t − offset)(1 + drift).

    Attributes
    ----------
    offset : float
        The seconds by which the recorder started after the reference.
    drift : float
        The fraction by which its sample clock runs fast.
    """

    offset: float = 0.0
    drift: float = 0.0

    def local_time(self, reference_time: float) -> float:
        """Return the time in this recording of a moment in the reference."""
        return (reference_time - self.offset) * (1 + self.drift)

    def overlap(self, seconds: float, reference_seconds: float) -> tuple[float, float]:
        """Return the start and end, in the reference's time, of the part that both recorded.

        This recording is ``seconds`` long, and the reference ``reference_seconds``.
        """
        end = self.offset + seconds / (1 + self.drift)
        return max(self.offset, 0), min(end, reference_seconds)


SAME_CLOCK = Clock(offset=0.0, drift=0.0)

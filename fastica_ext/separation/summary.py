"""The summary of a separation, as the command prints it and a report shows it."""

from __future__ import annotations

from .._base.phrases import counted, listed, with_reasons
from .._base.types import Paragraph
from ..formats import Findings, Format
from ..left_out import LeftOut
from .model_choice import Fitted

_MODELS = {
    "instant": "instant (each channel is a weighted sum of the sources)",
    "mixture": "mixture (several instant models that take turns)",
    "room": "room (sound arrives with delays and echoes)",
}
_MOST_NAMES = 32  # of channels, in one line


def summarize(
    opened: Format, fitted: Fitted, findings: Findings, n_sources: int
) -> list[Paragraph]:
    """Describe the input, the fit and what it left out, and each source."""
    *tables, lines = opened.describe_input()
    lines = [*lines, *_channels(opened)]
    if opened.defaults.may_echo:
        lines.append(f"Model: {_MODELS[fitted.fit.kind]}, {fitted.reason}")

    columns = {"source": [str(number) for number in range(1, n_sources + 1)], **findings.notes}
    if opened.options.fit is not None:
        lines.append("Method: the saved fit")
    else:
        lines += _method(opened, fitted)
        lines += _left_out(fitted.fit.left_out, fitted.unused, opened.channel_names())
        columns |= fitted.fit.describe_sources() | findings.notes
    return [*tables, lines, columns, findings.remarks]


def _channels(opened: Format) -> list[str]:
    channels, skipped = opened.recording.channels, opened.recording.skipped
    lines = [f"Channels ({len(channels):,}): {listed(channels, _MOST_NAMES)}"] if channels else []
    if skipped:
        lines.append(f"Channels left out: {with_reasons(skipped)}")
    return lines


def _method(opened: Format, fitted: Fitted) -> list[str]:
    if fitted.prepared is None:  # the room model has only one method
        return []
    fit = fitted.fit
    state = "converged" if fit.converged else "not converged"
    line = f"Method: {fit.method} ({state}), on {counted(fit.n_samples, 'sample')}"
    if fit.highpass:
        line += f", high-passed at {fit.highpass:g} Hz"
        if opened.highpass() is None:
            line += " since drift would bend the fit"
    elif opened.stated_highpass:
        line += f", with the header's high-pass of {opened.stated_highpass:g} Hz"
    return [line]


def _left_out(left_out: LeftOut, unused: tuple[int, ...], channel_names: list[str]) -> list[str]:
    # There is no mask here but the format's own, which it has described.
    phrases = left_out._replace(masked=0, flat_channels=()).describe()
    flat = [channel for channel in left_out.flat_channels if channel not in unused]
    for channels, why in (flat, "flat"), (unused, "unused: only faint, steady noise"):
        if channels:
            phrases.append(f"{listed([channel_names[i] for i in channels])} ({why})")
    if not phrases and not left_out.masked:
        phrases = ["nothing"]
    return [f"Left out: {phrase}" for phrase in phrases]

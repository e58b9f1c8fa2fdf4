"""Sound or an array again, without some of its sources."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..._base.choices import from_one
from ..._base.files import atomic
from ..._base.resources import resources
from ..._base.types import warn
from ..._models import Model
from ...recordings.saving import Blocks, shown, write_npy
from ...recordings.storage import is_npy
from .model_choice import check_suits
from .reading import AudioRecording
from .recorders import join, were_joined
from .rewriting import container_of, write_like


def remove(
    fit: Model,
    inputs: Any,
    sources: Sequence[int],
    output: Path,
    *,
    sync: bool = True,
    force: bool = False,
    n_threads: int | None = None,
    max_memory: int | None = None,
    progress: bool = False,
) -> None:
    """Write all channels to one file, with what they hear of these sources taken out."""
    components = from_one(sources, fit.n_sources)
    container = None if is_npy(output) else container_of(output)
    recording = join(inputs, resources(n_threads, max_memory), sync)
    files = recording.files if isinstance(recording, AudioRecording) else ()
    if container and not files:
        raise ValueError(f"{recording.name} is an array; end the name of {output} in .npy")
    check_suits(fit, recording, files[0].rate if files else None, None)
    if files and were_joined(files):
        warn(
            f"these files come from separate recorders: {output} has the first one's clock, and "
            "is clean only if the fit was made on these very files"
        )

    def blocks() -> Blocks:
        made = fit.blocks_without(recording, components)
        return shown(made, recording.shape[0], "writing") if progress else made

    with atomic(output, force, recording.stored_in) as partial:
        if container:
            write_like(partial, container, files, recording.shape, blocks)
        else:
            write_npy(partial, recording.shape, recording.result_dtype, blocks())

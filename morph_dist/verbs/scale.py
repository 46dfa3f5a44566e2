"""`scale`."""

import time
from pathlib import Path
from typing import Any

from morph_dist.core.errors import MorphError
from morph_dist.core.presets import override
from morph_dist.core.run import Run
from morph_dist.core.settings import check

POLL_S = 0.2


def scale(run: str | Path, actors: int) -> dict[str, Any]:
    """Change a live run's number of actors, and wait until that has been done."""
    folder = Run(run)
    settings = override(folder.manifest().settings, {"actors": actors})
    check(settings)
    actors = settings.actors
    _check_live(folder)
    folder.ask_scale(actors)
    while folder.asked_scale() == actors:
        _check_live(folder)
        time.sleep(POLL_S)
    if folder.asked_scale() is not None:
        raise MorphError("A later `morph scale` has taken the place of this one.")
    status = folder.status()
    if status.actors != actors:
        cause = " ".join(status.incidents[-1:])
        raise MorphError(f"The run has {status.actors:,} actors, not {actors:,}. {cause}")
    return {"run": str(folder.folder), "actors": status.actors}


def _check_live(run: Run) -> None:
    if run.status().state not in ("starting", "running"):
        raise MorphError(f"{run.folder} is not training. Resume it with `morph train --actors`.")

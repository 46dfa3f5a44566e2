"""What the verbs that use a release share."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, get_args

from morph_dist.core.errors import MorphError
from morph_dist.core.flaws import Flaws, Given
from morph_dist.core.protocols import Worlds
from morph_dist.core.run import Manifest, Run
from morph_dist.core.settings import DEADLINES_MS, PlannerMode, PlannerSettings, check_range
from morph_dist.core.sources import locate, readmit
from morph_dist.core.spec import SPLITS, Split

Task = str | Callable[..., Any]

MOST_EPISODES = 1_000_000
VIDEO_SUFFIXES = (".mp4", ".gif")


def release_at(reference: str | Path) -> tuple[Run, int | None]:
    """From `DIR:RELEASE`, or from `DIR` for its latest."""
    folder, _, number = str(reference).rpartition(":")
    if folder and number.isdecimal() and not Run(reference).folder.is_dir():
        return Run(folder), int(number)
    return Run(reference), None


def planning(
    manifest: Manifest,
    mode: PlannerMode | None,
    deadline_ms: float | None = None,
    flaws: Given | None = None,
) -> PlannerSettings:
    """The run's own settings, but for the mode if one is given, and the deadline."""
    if mode not in (None, *get_args(PlannerMode)):
        raise MorphError(f"planner is {mode!r}. Give off, short or long.")
    if deadline_ms is not None:
        check_range("deadline_ms", deadline_ms, *DEADLINES_MS)
    own, bound = manifest.settings.planner, manifest.binding.flaws
    given = bound if flaws is None else Flaws.of(flaws)
    if (mode or own.mode) != "off" and dataclasses.replace(given, shoves=bound.shoves) != bound:
        raise MorphError(
            "The planner was calibrated with other flaws. Give --planner off, or train with "
            "--init and these flaws."
        )
    return dataclasses.replace(own, mode=mode or own.mode, deadline_ms=deadline_ms)


def video_at(video: str | Path, size: int) -> tuple[Path, int]:
    """Video encoders work in blocks of 16 pixels, and an eye's panel is half the size."""
    check_range("size", size, 32, 2048)
    path = Path(video).expanduser()
    if path.suffix.lower() not in VIDEO_SUFFIXES or path.is_dir():
        raise MorphError(f"{path} is not a video's name. End it in {' or '.join(VIDEO_SUFFIXES)}.")
    return path, size - size % 32


@contextlib.contextmanager
def worlds_of(
    run: Run, count: int, split: Split, task: Task | None, flaws: Given | None = None
) -> Iterator[Worlds]:
    """The run's task, if it is still the one that was trained on. `task` says where it is now.

    `flaws` take the place of the run's own.
    """
    from morph_dist.perception.perceiver import with_perception
    from morph_dist.worlds.tasks import make_worlds

    if split not in SPLITS:
        raise MorphError(f"Unknown split {split!r}. Give {' or '.join(SPLITS)}.")
    manifest = run.manifest()
    if task is None:
        readmit(manifest.task, manifest.task_folder, run.folder)
    name = manifest.task if task is None else locate(task).name
    step_s, own = manifest.settings.recovery.step_s, manifest.settings.flaws
    made = make_worlds(name, count, split, step_s=step_s, flaws=own if flaws is None else flaws)
    with contextlib.closing(made) as worlds:
        manifest.check_spec(with_perception(worlds.spec, own))
        yield worlds

"""`load` and `simulate`: a release in the hands of Python code."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from morph_dist.core.dialogue import Dialogue
from morph_dist.core.flaws import Given
from morph_dist.core.run import Run
from morph_dist.core.settings import PlannerMode
from morph_dist.core.spec import Split
from morph_dist.verbs.stage import Task, planning, worlds_of

if TYPE_CHECKING:
    from morph_dist.control.policy import Policy
    from morph_dist.control.robot import Robot


def load(
    run: str | Path,
    *,
    release: int | None = None,
    planner: PlannerMode | None = None,
    deadline_ms: float | None = None,
    dialogue: str | Path | None = None,
) -> "Policy":
    """A release, by default the latest, as an agent with `reset` and `act`.

    It needs no Ray, makes no simulator, and imports none of the task's code. What it is shown and
    told is kept in the folder `dialogue`, by default inside the run's.
    """
    folder = Run(run)
    settings = planning(folder.manifest(), planner, deadline_ms)
    loaded = folder.releases.load(release)

    from morph_dist.control.policy import Policy
    from morph_dist.control.released import Player

    return Policy(Player.of(folder, loaded, settings), loaded.number, _dialogue(folder, dialogue))


def simulate(
    run: str | Path,
    *,
    release: int | None = None,
    split: Split = "train",
    planner: PlannerMode | None = None,
    deadline_ms: float | None = None,
    task: Task | None = None,
    flaws: Given | None = None,
    dialogue: str | Path | None = None,
) -> "Robot":
    """A release in control of one simulated body, which Python steps and steers."""
    folder = Run(run)
    settings = planning(folder.manifest(), planner, deadline_ms, flaws)
    loaded = folder.releases.load(release)

    from morph_dist.control.planning.calibration import Calibration
    from morph_dist.control.released import Player
    from morph_dist.control.robot import Robot

    player, calibration = Player.of(folder, loaded, settings), Calibration.of(loaded.weights)
    with contextlib.ExitStack() as until_built:
        worlds = until_built.enter_context(worlds_of(folder, 1, split, task, flaws))
        heard = _dialogue(folder, dialogue)
        return Robot(worlds, player, calibration, heard, until_built.pop_all().close)


def _dialogue(run: Run, folder: str | Path | None) -> Dialogue:
    return Dialogue(run.dialogue if folder is None else Path(folder).expanduser())

"""`load` and `simulate`: a release in the hands of Python code."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from morph_dist.core.releases import Release
from morph_dist.core.run import Run
from morph_dist.core.settings import PlannerMode
from morph_dist.core.spec import Split
from morph_dist.verbs.stage import Task, planning, worlds_of

if TYPE_CHECKING:
    from morph_dist.control.agent import Agent
    from morph_dist.control.policy import Policy
    from morph_dist.control.robot import Robot


def load(
    run: str | Path,
    *,
    release: int | None = None,
    planner: PlannerMode | None = None,
    deadline_ms: float | None = None,
) -> "Policy":
    """A release, by default the latest, as an agent with `reset` and `act`.

    It needs no Ray, makes no simulator, and imports none of the task's code.
    """
    folder = Run(run)
    loaded, agents = _agents(folder, release, planner, deadline_ms)

    from morph_dist.control.policy import Policy

    return Policy(folder.manifest().task_spec, loaded.number, agents)


def simulate(
    run: str | Path,
    *,
    release: int | None = None,
    split: Split = "train",
    planner: PlannerMode | None = None,
    deadline_ms: float | None = None,
    task: Task | None = None,
) -> "Robot":
    """A release in control of one simulated body, which Python steps and steers."""
    folder = Run(run)
    loaded, agents = _agents(folder, release, planner, deadline_ms)

    from morph_dist.control.planning.calibration import Calibration
    from morph_dist.control.robot import Robot

    with contextlib.ExitStack() as until_built:
        worlds = until_built.enter_context(worlds_of(folder, 1, split, task))
        calibration = Calibration.of(loaded.weights)
        return Robot(worlds, agents(1), calibration, until_built.pop_all().close)


def _agents(
    folder: Run, release: int | None, planner: PlannerMode | None, deadline_ms: float | None
) -> tuple[Release, Callable[[int], "Agent"]]:
    """The release, and what makes its agent for a number of worlds without reading the run."""
    manifest = folder.manifest()
    settings = planning(manifest, planner, deadline_ms)
    loaded, spec = folder.releases.load(release), manifest.task_spec

    from morph_dist.control.agent import Agent
    from morph_dist.control.planning.pilot import Pilot
    from morph_dist.control.planning.planner import planner_of
    from morph_dist.control.released import networks_of, recall_of

    networks = networks_of(spec, manifest.settings.network, loaded.weights)
    chosen, recall = planner_of(networks, loaded.weights, settings), recall_of(folder, loaded, spec)

    def agent_for(worlds: int) -> Agent:
        agent = Agent(networks, worlds, recall)
        agent.pilot = Pilot(chosen, worlds) if chosen else None
        return agent

    return loaded, agent_for

"""The parts of an agent, from what a run has stored. None of them needs a simulator."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from morph_dist.control.agent import Agent
from morph_dist.control.episodes import Episodes, Listener, Watcher, play
from morph_dist.control.networks import Networks
from morph_dist.control.planning.planner import Planner, planner_of
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Worlds
from morph_dist.core.records import Weights
from morph_dist.core.releases import Release
from morph_dist.core.run import Run
from morph_dist.core.settings import NetworkSettings, PlannerSettings
from morph_dist.core.spec import TaskSpec

if TYPE_CHECKING:
    from morph_dist.perception.solids.seeker import Seeker


@dataclass(frozen=True)
class Player:
    """A release, ready to act. Its memory is as it was then, and serves one batch at a time."""

    networks: Networks
    seeker: "Seeker | None"
    planner: Planner | None

    @staticmethod
    def of(run: Run, release: Release, planning: PlannerSettings | None = None) -> "Player":
        manifest, seeker = run.manifest(), None
        spec, settings = manifest.task_spec, manifest.settings
        networks = networks_of(spec, settings.network, release.weights)
        if spec.has_errands:
            from morph_dist.perception.solids.seeker import overlay

            seeker = overlay(spec, settings.memory, release.encoder, run.identities(release))
        planner = planner_of(networks, release.weights, planning) if planning else None
        return Player(networks, seeker, planner)

    def agent(self, worlds: int) -> Agent:
        return Agent(self.networks, worlds, self.seeker, self.planner)

    def play(
        self,
        worlds: Worlds,
        seeds: np.ndarray,
        watch: Watcher | None = None,
        listen: Listener | None = None,
    ) -> Episodes:
        return play(worlds, self.networks, seeds, watch, self.seeker, listen, self.planner)


def networks_of(spec: TaskSpec, settings: NetworkSettings, weights: Weights) -> Networks:
    networks = Networks(spec, settings)
    try:
        networks.adopt(weights)
    except RuntimeError as error:
        raise MorphError(
            "The stored weights do not fit the networks of this MORPH. Install the version that "
            f"made them. {str(error).splitlines()[1].strip()[:300]}"
        ) from error
    return networks

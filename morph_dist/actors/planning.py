"""The share of an actor's worlds in which the latest release's planner acts."""

import math

from morph_dist.control.agent import Agent
from morph_dist.control.networks import CALIBRATION, Networks
from morph_dist.control.planning.calibration import Calibration
from morph_dist.control.planning.pilot import Pilot
from morph_dist.control.planning.planner import Planner
from morph_dist.core.protocols import State
from morph_dist.core.records import Weights
from morph_dist.core.settings import PlannerSettings


class PlanningWorlds:
    """Until there is a calibrated release, they explore like the others."""

    def __init__(self, agent: Agent, worlds: int, settings: PlannerSettings) -> None:
        self._agent = agent
        self._count = math.ceil(settings.share * worlds)
        self._settings = settings
        self._restored: State | None = None

    def adopt(self, release: Weights) -> None:
        """A new release's pilot takes over the open episodes of the last."""
        if CALIBRATION not in release:
            return
        calibration, pilot = Calibration.of(release), self._agent.pilot
        if pilot and pilot.planner.calibration == calibration:
            return
        networks = Networks(self._agent.networks.spec, self._agent.networks.settings)
        networks.adopt(release)
        state = self.state()
        self._agent.pilot = Pilot(Planner(networks, calibration, self._settings), self._count)
        if state and len(state["step"]) == self._count:
            self._agent.pilot.restore(state)

    def state(self) -> State | None:
        return self._agent.pilot.state() if self._agent.pilot else self._restored

    def restore(self, state: State | None) -> None:
        self._agent.pilot, self._restored = None, state

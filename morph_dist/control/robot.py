"""One body under a release's control, for Python code to step and to steer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from morph_dist.control.agent import Agent
from morph_dist.control.dispatcher import Intervention
from morph_dist.control.planning.calibration import Calibration
from morph_dist.control.planning.imagination import Imagination
from morph_dist.control.planning.reach import Reach
from morph_dist.control.threads import threads
from morph_dist.core.errors import MorphError
from morph_dist.core.protocols import Worlds
from morph_dist.core.records import Controller
from morph_dist.core.seeds import Purpose, episode_seed
from morph_dist.core.settings import check_range
from morph_dist.perception.perceiver import NO_TARGET

MOST_OFFSET_M = 2.0


@dataclass(frozen=True)
class Step:
    controller: str
    """Whose command was sent: policy, planner or other."""
    utility: float
    is_over: bool
    success: bool


class Robot:
    """It starts in the first of `eval`'s episodes. Close it, or use it in a `with`."""

    def __init__(
        self, worlds: Worlds, agent: Agent, calibration: Calibration, close: Callable[[], None]
    ) -> None:
        self.close = close
        self._worlds = worlds
        self._agent = agent
        self._calibration = calibration
        self._reach = Reach(Imagination(agent.networks), 1)
        self.factors = self._reach.factors
        self.reset()

    def __enter__(self) -> "Robot":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def flags(self) -> list[str]:
        """The factors whose persistent innovation is beyond what the review met."""
        raised = self._calibration.flags(self.factors.persistent_innovation, self.factors.layout)
        return [name for name, is_raised in raised.items() if is_raised[0]]

    @property
    def interventions(self) -> list[Intervention]:
        return list(self._agent.authority.log)

    def reset(self, seed: int = 0, episode: int = 0) -> None:
        """Start that episode of `eval`."""
        check_range("seed", seed, 0, 2**32 - 1)
        check_range("episode", episode, 0, 2**32 - 1)
        self._worlds.reset(np.zeros(1, int), np.array([episode_seed(Purpose.EVAL, seed, episode)]))
        self._is_over = False
        self._sense(is_fresh=True)

    def step(self) -> Step:
        """One decision of the policy, or of the planner if there is one."""
        return self._step(None)

    def move_hand(self, hand: str, offset_m: Sequence[float], seconds: float = 2.0) -> float:
        """Bring a hand to `offset_m` from the target: ahead, to the left, and up.

        It stops early if the episode ends. Gives the distance that remains, as the eyes judge it.
        """
        spec = self._worlds.spec
        check_range("seconds", seconds, spec.decision_s, spec.max_decisions * spec.decision_s)
        if np.shape(offset_m) != (3,):
            raise MorphError(f"offset_m is {offset_m!r}. Give metres ahead, to the left and up.")
        for metres in offset_m:
            check_range("offset_m", metres, -MOST_OFFSET_M, MOST_OFFSET_M)
        self._reach.aim(hand, np.array(offset_m, float))
        for _ in range(round(seconds / spec.decision_s)):
            if self._agent.perceiver.targets[0] == NO_TARGET:
                self._reach.release()
                raise MorphError("The eyes have no target to move to. Call step() until they do.")
            with threads(1):
                request = self._reach.steer(self._agent.situation)
            if self._step(request[0]).is_over:
                break
        return float(self._reach.release()[0])

    @threads(1)
    def _step(self, request: np.ndarray | None) -> Step:
        if self._is_over:
            raise MorphError("The episode is over. Call reset() to start another.")
        situation = self._agent.situation
        decision = self._agent.decide(None, None if request is None else {0: request})
        self.factors.expect(situation, decision.command)
        outcome = self._worlds.step(np.ones(1, bool), decision.command)
        self._is_over = bool((outcome.terminal | outcome.cut_off | outcome.broken)[0])
        controller = Controller(decision.controller[0]).name.lower()
        if outcome.broken[0]:
            return Step(controller, 0.0, True, False)
        self._sense(is_fresh=False)
        utility = float(outcome.utility.sum())
        return Step(controller, utility, self._is_over, bool(outcome.success[0]))

    def _sense(self, is_fresh: bool) -> None:
        fresh = np.array([is_fresh])
        self._agent.observe(self._worlds.sense(), fresh)
        self.factors.observe(self._agent.observation, fresh)

"""One body under a release's control, for Python code to step and to steer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from morph_dist.control.branches import fork
from morph_dist.control.dispatcher import Intervention
from morph_dist.control.language.interlocutor import Interlocutor
from morph_dist.control.planning.calibration import Calibration
from morph_dist.control.planning.imagination import Imagination
from morph_dist.control.planning.reach import Reach
from morph_dist.control.released import Player
from morph_dist.control.threads import threads
from morph_dist.core.dialogue import Dialogue
from morph_dist.core.errors import MorphError, suggestion
from morph_dist.core.protocols import Errand, Worlds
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


class Robot(Interlocutor):
    """It starts in the first of `eval`'s episodes. Close it, or use it in a `with`."""

    def __init__(
        self,
        worlds: Worlds,
        player: Player,
        calibration: Calibration,
        dialogue: Dialogue,
        close: Callable[[], None],
    ) -> None:
        super().__init__(player, dialogue)
        self.close = close
        self._worlds = worlds
        self._agent = self._new_agent(1)
        self._calibration = calibration
        self._reach = Reach(Imagination(player.networks), 1)
        self.factors = self._reach.factors
        self._has_order = False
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

    @property
    def thing(self) -> int:
        """In `fetch`, the task's own number for the ball whose lift counts as success."""
        return int(self._errand().names[0])

    @property
    def uncertainty_m(self) -> float:
        """How far the target may be from where the agent has it. Infinite if it has none."""
        return float(self._agent.doubt_m[0]) if self._worlds.spec.has_eyes else math.inf

    def meet(self) -> int | None:
        """Be shown the `thing` from all sides. Gives its identity, or None if it cannot tell."""
        return self._meet(self._errand().show(0))

    @threads(1)
    def effect(self, actuator: str, change: float) -> dict[str, tuple[float, float]]:
        """What adding `change` to one request would do to each channel: predicted, and real.

        Both branches are played from this moment, and then undone.
        """
        networks = self._player.networks
        names = [each.name for each in networks.spec.actuators]
        if actuator not in names:
            raise MorphError(f"There is no actuator {actuator!r}.{suggestion(actuator, names)}")
        check_range("change", change, -2, 2)
        pair = fork(self._worlds, self._agent, change * (np.array([names]) == actuator))
        effects = np.vstack([pair.predicted_effect(networks.model), pair.effect])
        effects *= networks.normaliser.deviation.numpy()
        channels = [f"{s.name}.{channel}" for s in networks.spec.senses for channel in s.channels]
        return dict(zip(channels, map(tuple, effects.T.tolist()), strict=True))

    def reset(self, seed: int = 0, episode: int = 0, thing: int | None = None) -> None:
        """Start that episode of `eval`. In `fetch`, it may be given an earlier one's `thing`."""
        check_range("seed", seed, 0, 2**32 - 1)
        check_range("episode", episode, 0, 2**32 - 1)
        if thing is not None or self._has_order:
            self._errand().order(0, thing)
            self._has_order = thing is not None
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

    def _errand(self) -> Errand:
        sight = self._worlds.sense().sight
        if not (sight and isinstance(sight.wanted, Errand)):
            raise MorphError("This task asks for no things by name. Use a run of fetch.")
        return sight.wanted

    def _sense(self, is_fresh: bool) -> None:
        fresh = np.array([is_fresh])
        self._agent.observe(self._worlds.sense(), fresh)
        self.factors.observe(self._agent.observation, fresh)

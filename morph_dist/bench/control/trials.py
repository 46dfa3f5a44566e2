"""One controller on one condition's episodes, and what the body went through."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from morph_dist.control.agent import Agent, Decision
from morph_dist.control.dispatcher import Guard
from morph_dist.control.episodes import MOST_WORLDS, Episodes, Listener, play
from morph_dist.control.networks import Networks
from morph_dist.control.planning.calibration import Calibration
from morph_dist.control.planning.planner import Planner
from morph_dist.control.tape import Tape
from morph_dist.core.protocols import Outcome
from morph_dist.core.settings import PlannerSettings
from morph_dist.core.spec import Split
from morph_dist.core.statistics import wilson_interval
from morph_dist.worlds.disturbances import Disturbance, DisturbedLift

REACTION = 0.02
"""How far a command must differ from the undisturbed episode's to count as a correction."""


@dataclass(frozen=True)
class Condition:
    split: Split = "train"
    disturbance: Disturbance = dataclasses.field(default_factory=Disturbance)


@dataclass(frozen=True)
class Contender:
    networks: Networks
    calibration: Calibration
    settings: PlannerSettings = dataclasses.field(default_factory=PlannerSettings)

    def planning(self, **changes: Any) -> "Contender":
        return dataclasses.replace(self, settings=dataclasses.replace(self.settings, **changes))

    def planner(self) -> Planner | None:
        is_off = self.settings.mode == "off"
        return None if is_off else Planner(self.networks, self.calibration, self.settings)

    def play(self, worlds: DisturbedLift, seeds: np.ndarray, listen: Listener) -> Episodes:
        return play(worlds, self.networks, seeds, listen=listen, planner=self.planner())

    def tape(self, condition: Condition, seeds: np.ndarray) -> np.ndarray:
        tape = Tape(self.networks.spec)
        count = min(len(seeds), MOST_WORLDS)
        self.play(DisturbedLift(count, condition.split, condition.disturbance), seeds, tape)
        return tape.rows()


class Trial:
    """Arrays are `[episode, ...]`. A seed fixes the state from which every controller starts."""

    def __init__(
        self,
        contender: Contender,
        condition: Condition,
        seeds: np.ndarray,
        script: np.ndarray | None = None,
    ) -> None:
        """A `script` `[episode, time, actuator]` is played in place of the contender's commands."""
        spec, count = contender.networks.spec, len(seeds)
        self._decision_s = spec.decision_s
        self._worlds = _Scripted(count, condition.split, condition.disturbance)
        self._worlds.script = script
        is_sudden = bool(condition.disturbance.push_n or condition.disturbance.shift_m)
        self._can_react = is_sudden and script is None
        self.commands = np.zeros((count, spec.max_decisions, spec.action_size), np.float32)
        self._drops, self._falls = np.zeros((2, count), bool)
        self._peaks = np.zeros((3, count))
        self._guards = dict.fromkeys(Guard, 0)
        self._played = contender.play(self._worlds, seeds, self._listen)
        self.successes = self._played.successes

    def figures(self, undisturbed: "Trial") -> dict[str, Any]:
        """Forces and penetration are the medians of each episode's peak."""
        count, successes = len(self.successes), int(self.successes.sum())
        joint_force, hand_force_n, penetration_m = np.median(self._peaks, axis=1).tolist()
        return {
            "episodes": count,
            "successes": successes,
            "interval": wilson_interval(successes, count),
            "mean_return": float(self._played.returns.mean()),
            "drops": int(self._drops.sum()),
            "falls": int(self._falls.sum()),
            "joint_force": joint_force,
            "hand_force_n": hand_force_n,
            "penetration_mm": 1000 * penetration_m,
            "correction_ms": self._correction_ms(undisturbed),
            "planned_share": float(self._played.planned.sum() / self._played.decisions.sum()),
            "interventions": {str(guard): count for guard, count in self._guards.items()},
        }

    def _listen(
        self, number: int, agent: Agent, decision: Decision, outcome: Outcome, acted: np.ndarray
    ) -> None:
        worlds = self._worlds
        truth = worlds.truth()
        self.commands[acted, number:] = worlds.command[acted, None]
        self._falls |= acted & truth.fallen
        self._drops |= acted & outcome.terminal & ~truth.fallen
        np.maximum(self._peaks, np.array(worlds.strain()) * acted, out=self._peaks)
        for intervention in agent.authority.log if worlds.script is None else ():
            self._guards[intervention.guard] += bool(acted[intervention.world])
        agent.authority.log.clear()

    def _correction_ms(self, undisturbed: "Trial") -> float | None:
        """The median time from a push or a shift until a command departs from its twin's."""
        count = min(len(self.commands), len(undisturbed.commands))
        departure = np.abs(self.commands[:count] - undisturbed.commands[:count]).max(2)
        since = np.arange(departure.shape[1]) - self._worlds.onset[:count, None]
        delays = np.where(departure > REACTION, since, np.inf).min(1)
        # Rounding can part a planner from its twin before anything has happened.
        delays = delays[delays > 0]
        if not (self._can_react and len(delays) and np.median(delays) < np.inf):
            return None
        return 1000 * self._decision_s * float(np.median(delays))


class _Scripted(DisturbedLift):
    script: np.ndarray | None
    command: np.ndarray

    def step(self, active: np.ndarray, command: np.ndarray) -> Outcome:
        if self.script is not None:
            time = self._decisions.clip(max=self.script.shape[1] - 1)
            command = self.script[np.arange(self.count), time]
        self.command = command
        return super().step(active, command)

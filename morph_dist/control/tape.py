"""A recording of played episodes, from which any moment's situation can be had again."""

import numpy as np

from morph_dist.control.agent import Agent, Decision
from morph_dist.control.planning.imagination import Situation
from morph_dist.core.protocols import Outcome
from morph_dist.core.records import step_dtype
from morph_dist.core.spec import TaskSpec

MOST_EPISODES = 1000
"""Once it has as many, later ones are left out."""


class Tape:
    """Listens to `play`. Episodes lie end to end, without their final observations."""

    def __init__(self, spec: TaskSpec) -> None:
        self._dtype = step_dtype(spec)
        self._steps: list[np.ndarray] = []
        self._episodes = 0
        self._is_full = False

    def __call__(
        self, number: int, agent: Agent, decision: Decision, outcome: Outcome, acted: np.ndarray
    ) -> None:
        if number == 0:
            self._is_full = self._episodes >= MOST_EPISODES
            self._episodes += len(acted)
        if self._is_full:
            return
        rows = np.zeros(len(acted), self._dtype)
        rows["observation"] = agent.observation
        rows["filter_state"] = decision.filter_state
        rows["carried_goal"] = decision.carried_goal
        rows["command"] = decision.command
        rows["utility"] = outcome.utility.sum(1)
        rows["terminal"] = outcome.terminal
        rows["step"] = number
        rows["episode"] = np.arange(self._episodes - len(acted), self._episodes)
        self._steps.append(rows[acted])

    def rows(self) -> np.ndarray:
        rows = np.concatenate(self._steps)
        return rows[np.lexsort((rows["step"], rows["episode"]))]


def situations(rows: np.ndarray, at: np.ndarray, window: int) -> Situation:
    back = np.minimum(np.arange(window)[::-1], rows["step"][at, None])
    goals = rows["carried_goal"][at].astype(np.int64)
    return Situation(rows["observation"][at[:, None] - back], rows["filter_state"][at], goals)


def last_rows(rows: np.ndarray) -> np.ndarray:
    """For each row, the place of its episode's last."""
    return np.searchsorted(rows["episode"], rows["episode"], "right") - 1

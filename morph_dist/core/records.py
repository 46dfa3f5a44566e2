"""The record of one step, and the chunks in which steps travel."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from morph_dist.core.spec import TaskSpec

NO_GOAL = -1

Weights = dict[str, np.ndarray]


class Controller(IntEnum):
    POLICY = 0
    OTHER = 1
    PLANNER = 2


class SenseStatus(IntEnum):
    UNKNOWN = 0
    PRESENT = 1
    ABSENT = 2
    FAILED = 3
    CORRUPTED = 4


def step_dtype(spec: TaskSpec) -> np.dtype:
    """One row: an observation and, if `acted`, the decision made on it and what that led to.

    The realised motion is the next row's observation. An episode's last row holds its final
    observation and has `acted` false.
    """
    action = (spec.action_size,)
    senses = (len(spec.senses),)
    fields = [
        ("observation", "f4", (spec.observation_size,)),
        ("filter_state", "f4", action),
        ("request", "f4", action),
        ("command", "f4", action),
        ("carried_goal", "i4"),
        ("goal", "i4"),
        ("log_probability", "f4"),
        ("utility", "f4"),
        ("duration_s", "f4"),
        ("score", "f4"),
        ("frozen_tick", "u4"),
        ("scored_tick", "u4"),
        ("step", "i4"),
        ("episode", "i4"),
        ("seed", "i8"),
        ("body_version", "u4"),
        ("policy_version", "i4"),
        ("encoder_version", "i4"),
        ("captured_s", "f4", senses),
        ("received_s", "f4", senses),
        ("sense_status", "u1", senses),
        ("split", "u1"),
        ("controller", "u1"),
        ("acted", "?"),
        ("terminal", "?"),
        ("cut_off", "?"),
    ]
    return np.dtype(fields, align=True)


@dataclass(frozen=True)
class Span:
    """How far a training sequence reaches from the step at which it starts."""

    past: int
    future: int

    @property
    def overlap(self) -> int:
        return self.past + self.future


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows `[time, world]` from one actor.

    It opens with the last `overlap` rows of the chunk before, so every sequence lies whole
    inside one chunk and the store never has to join two.
    """

    actor: int
    number: int
    overlap: int
    rows: np.ndarray

    @property
    def steps(self) -> np.ndarray:
        """The new rows in which a decision was made."""
        new = self.rows[self.overlap :]
        return new[new["acted"]]

    @property
    def step_count(self) -> int:
        return int(self.rows["acted"][self.overlap :].sum())

    def digest(self, window: int) -> "Digest":
        steps = self.steps
        observation = steps["observation"]
        count = max(1, len(steps))
        mean = observation.sum(0, np.float64) / count
        return Digest(
            step_count=len(steps),
            row_count=self.rows.size,
            mean=mean.astype(np.float32),
            variance=(np.square(observation - mean).sum(0) / count).astype(np.float32),
            utility_size=float(np.abs(steps["utility"]).sum(dtype=np.float64)) / count,
            best_outcome=self._best_outcome(window),
        )

    def _best_outcome(self, window: int) -> np.ndarray | None:
        first = self.overlap - 1
        before = self.rows[first:-1]
        if not before["acted"].any():
            return None
        utility = np.where(before["acted"], before["utility"], -np.inf)
        time, world = np.unravel_index(utility.argmax(), utility.shape)
        outcome = first + time + 1
        back = np.arange(window)[::-1].clip(max=self.rows["step"][outcome, world])
        return self.rows[outcome - back, world]


@dataclass(frozen=True)
class Digest:
    """What the learner needs of a chunk, apart from sampling it."""

    step_count: int
    row_count: int
    mean: np.ndarray
    """Of the steps' observations, by channel."""
    variance: np.ndarray
    utility_size: float
    """The mean absolute utility of a step."""
    best_outcome: np.ndarray | None
    """The window of rows that followed the best decision."""

"""Tiny Gymnasium tasks, named to MORPH as `tests.toys:Name`."""

import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from morph_dist.core.seeds import Purpose, purpose_of


class Reach(gymnasium.Env):
    """Earns up to 1 a step for sitting on a target. Its actions span [2, 6], and 4 is rest."""

    observation_space = Box(-np.inf, np.inf, (1,))
    action_space = Box(2, 6, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.gap = self.np_random.choice([-1, 1]) * self.np_random.uniform(0.5, 1)
        self.steps = 0
        return np.float32([self.gap]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.gap += 0.15 * (action[0] - 4)
        self.steps += 1
        return np.float32([self.gap]), max(0, 1 - abs(self.gap)), False, self.steps == 20, {}


class Counter(gymnasium.Env):
    """Shows its step and a tag of its episode, and earns the number of the step it arrives at.

    By its tag, an episode is cut off, terminal, or both at once, after 1 to 7 steps.
    """

    observation_space = Box(0, np.inf, (2,))
    action_space = Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.tag, self.steps = seed % 100_003, 0
        return np.float32([0, self.tag]), {}

    def step(self, action):
        self.steps += 1
        ended = self.steps == 1 + self.tag % 7
        terminal, cut_off = ended and self.tag % 3 > 0, ended and self.tag % 3 < 2
        return np.float32([self.steps, self.tag]), self.steps, terminal, cut_off, {}


class Exploding(Counter):
    """At its third step, either the observation or the reward is not finite."""

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.steps == 3:
            return (
                (observation * np.nan, 1, *rest) if self.tag % 2 else (observation, np.inf, *rest)
            )
        return observation, reward, *rest


class Chatty(Reach):
    def __init__(self):
        print("from Python")
        os.write(1, b"from C\n")


class Changeable(Reach):
    def __init__(self):
        self.action_space = Box(2, float(os.environ.get("TOY_BOUND", 6)), (1,))


class Unbounded(Reach):
    action_space = Box(-np.inf, np.inf, (1,))


class Unfilmable(Reach):
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def render(self):
        raise RuntimeError("no display")


def long_reach():
    return gymnasium.wrappers.TimeLimit(Reach(), 5000)


class Failing(Reach):
    """In training, the first actor hangs after some chunks, and every later one raises at once."""

    lived = 0

    def reset(self, *, seed=None, options=None):
        self.is_training = purpose_of(seed) == Purpose.TRAIN
        return super().reset(seed=seed)

    def step(self, action):
        self.lived += self.is_training
        mark = Path(os.environ["TOY_MARK"])
        if self.is_training and mark.exists():
            raise KeyError("planted")
        if self.lived == 100:
            mark.touch()
            time.sleep(9999)
        return super().step(action)

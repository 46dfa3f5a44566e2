"""Tiny Gymnasium tasks, named to MORPH as `tests.toys:Name`."""

import contextlib
import functools
import os
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from morph_dist.core.seeds import Purpose

FIRST_REVIEW_SEED = 2**29
FAULTY_AFTER = {"TRAIN": 50, "REVIEW": 30, "EVAL": 5}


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


def declared_reach():
    return gymnasium.wrappers.TimeLimit(Reach(), 20)


def long_reach():
    return gymnasium.wrappers.TimeLimit(Reach(), 5000)


class Dying(Reach):
    """The first actor's process ends after some chunks, and every later one's at once."""

    lived = 0

    def reset(self, *, seed=None, options=None):
        self.is_training = seed < FIRST_REVIEW_SEED
        return super().reset(seed=seed)

    def step(self, action):
        self.lived += self.is_training
        mark = Path(os.environ["TOY_MARK"])
        if self.lived == 100 or (self.is_training and mark.exists()):
            mark.touch()
            os._exit(1)
        return super().step(action)


class Faulty(Reach):
    """Fails as `TOY_FAULT` says: how, and in episodes of which purpose."""

    def __init__(self, is_faulty):
        self.is_faulty, self.lived = is_faulty, 0

    def reset(self, *, seed=None, options=None):
        self.purpose = Purpose(seed // FIRST_REVIEW_SEED).name
        return super().reset(seed=seed)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        how, _, purpose = os.environ.get("TOY_FAULT", "").partition(" ")
        self.lived += 1
        if not self.is_faulty or purpose != self.purpose or self.lived < FAULTY_AFTER[purpose]:
            return observation, reward, *rest
        if how == "raise":
            raise KeyError("planted")
        while how == "hang":
            with contextlib.suppress(Exception):
                time.sleep(9999)
        wrong = {"nan": observation * np.nan, "shape": np.zeros(2), "reward": observation}[how]
        return wrong, np.inf if how == "reward" else reward, *rest


def third_faulty(num_envs):
    makers = [functools.partial(Faulty, world == 2) for world in range(num_envs)]
    return gymnasium.vector.SyncVectorEnv(makers)


class Spot(Reach):
    """`Reach`, seen only as a spot in a picture, beside one that means nothing."""

    observation_space = Box(0, 255, (20, 32, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.decoy = self.np_random.uniform(-1, 1)
        return self.picture(), {}

    def step(self, action):
        return self.picture(*super().step(action)[1:])

    def picture(self, *rest):
        picture = np.zeros(self.observation_space.shape, np.uint8)
        for colour, place in enumerate([self.gap, self.decoy]):
            picture[8:12, :, colour] = 255 * (1 - abs(np.linspace(-2, 2, 32) - place) / 0.3).clip(0)
        return (picture, *rest) if rest else picture

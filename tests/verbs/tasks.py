"""Tasks for the tests of deployment. They import no MORPH, so onnxruntime can play them alone."""

import os

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Tuple


class Medley(gymnasium.Env):
    """Every kind of observation, with keys that an exported policy uses too, and odd actions."""

    observation_space = Dict(
        state=Box(-np.inf, np.inf, (2, 2), np.float64),
        camera=Box(0, 255, (20, 24, 3), np.uint8),
        action=Tuple([Discrete(3, start=-1), Box(-9, 9, ())]),
    )
    action_space = Box(np.array([[0.1, -3]]), np.array([[0.7, 40]]), dtype=np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.normal(50, 9, (2, 2)), 0
        return self._observe(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.place, self.steps = self.place + 0.1 * action, self.steps + 1
        return self._observe(), -abs(self.place[0, 1] - 60), False, self.steps == 12, {}

    def _observe(self):
        camera = self.np_random.integers(0, 256, (20, 24, 3), np.uint8)
        parts = self.steps % 3 - 1, np.float32(self.steps / 2)
        return {"state": self.place, "camera": camera, "action": parts}


class Drift(gymnasium.Env):
    """Ends after 3 to 9 steps. DRIFT_GAIN changes its dynamics and DRIFT_BOUND its actions."""

    observation_space = Box(-np.inf, np.inf, (1,))
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(self):
        self.action_space = Box(-1, float(os.environ.get("DRIFT_BOUND", 1)), (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.left = self.np_random.uniform(-1, 1), self.np_random.integers(3, 10)
        self.shade = 20 * self.left
        return np.float32([self.place]), {}

    def step(self, action):
        self.place += float(os.environ.get("DRIFT_GAIN", 0.3)) * float(action[0])
        self.left -= 1
        return np.float32([self.place]), -abs(self.place), self.left == 0, False, {}

    def render(self):
        return np.full((8, 8, 3), self.shade, np.uint8)


class Cousin(Drift):
    """Another task for the same body."""

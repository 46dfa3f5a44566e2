"""A task of your own: push a puck to a goal.

morph train examples/custom_task.py:Puck --run runs/puck --minutes 1
morph eval runs/puck
"""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict


class Puck(gymnasium.Env):
    observation_space = Dict(to_goal=Box(-9, 9, (2,), float), velocity=Box(-9, 9, (2,), float))
    action_space = Box(-5, 5, (2,))  # Newtons, on one kilogram.
    dt = 0.1
    max_episode_steps = 30

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.to_goal, self.velocity = self.np_random.uniform(-1, 1, 2), np.zeros(2)
        return self.observe(), {}

    def step(self, action):
        self.velocity = 0.5 * self.velocity + self.dt * action
        self.to_goal = self.to_goal - self.dt * self.velocity
        reward = 1 - np.linalg.norm(self.to_goal)
        return self.observe(), reward, False, False, {}

    def observe(self):
        return {"to_goal": self.to_goal, "velocity": self.velocity}


if __name__ == "__main__":
    import morph_dist

    morph_dist.train(Puck, "runs/puck", minutes=1)
    print(morph_dist.evaluate("runs/puck")["mean_return"], "of at most 30")

"""What a peer needs around an environment."""

import numpy as np
import torch
from gymnasium.spaces import Box
from gymnasium.vector import VectorEnv, VectorWrapper
from stable_baselines3.common.vec_env import VecEnv


class Filtered(VectorWrapper):
    """Gives a peer what MORPH's policy has: the command filter, and its state as an input."""

    def __init__(self, env: VectorEnv) -> None:
        from morph_dist.control.dispatcher import Dispatcher

        super().__init__(env)
        self.task_spec = spec = env.unwrapped.worlds.spec
        self._dispatcher = Dispatcher(spec.filter_gain, spec.rate_limit)
        self._state = torch.zeros(env.num_envs, spec.action_size)
        size = spec.observation_size + spec.action_size
        self.single_observation_space = Box(-np.inf, np.inf, (size,))

    def reset(self, **options):
        observations, info = self.env.reset(**options)
        return np.hstack([observations, self._state.zero_().numpy()]), info

    def step(self, actions):
        self._state = self._dispatcher.command(torch.tensor(actions), self._state)
        state = self._state.numpy()
        observations, rewards, terminal, cut_off, info = self.env.step(state)
        for world in np.flatnonzero(terminal | cut_off):
            info["final_obs"][world] = np.hstack([info["final_obs"][world], state[world]])
            state[world] = 0
        return np.hstack([observations, state]), rewards, terminal, cut_off, info


class ForBaselines(VecEnv):
    """A Gymnasium vector with same-step autoreset, as Stable-Baselines3 and SBX want it."""

    def __init__(self, env: VectorEnv) -> None:
        self._env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self):
        return self._env.reset(seed=self._seeds[0])[0]

    def step_async(self, actions):
        self._actions = actions

    def step_wait(self):
        observations, rewards, terminal, cut_off, info = self._env.step(self._actions)
        infos = [{} for _ in rewards]
        for world in np.flatnonzero(terminal | cut_off):
            infos[world]["terminal_observation"] = info["final_obs"][world]
            infos[world]["TimeLimit.truncated"] = not terminal[world]
        return observations, rewards, terminal | cut_off, infos

    def close(self):
        self._env.close()

    def get_attr(self, attr_name, indices=None):
        return [getattr(self._env, attr_name)] * self.num_envs

    def env_is_wrapped(self, wrapper_class, indices=None):
        return [False] * self.num_envs

    set_attr = env_method = None

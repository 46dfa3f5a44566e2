"""Isaac Lab's own two cart-pole tasks, on a body that needs no download. Runs in its Python.

The `Counting` ones also show their step number, and time out after 40 steps.
"""

from pathlib import Path

import gymnasium
import torch
from isaaclab.managers import ObservationTermCfg
from isaaclab.utils import configclass
from isaaclab_tasks.core.cartpole.cartpole_direct_env import CartpoleEnv
from isaaclab_tasks.core.cartpole.cartpole_direct_env_cfg import CartpoleEnvCfg as DirectCfg
from isaaclab_tasks.core.cartpole.cartpole_manager_env_cfg import CartpoleEnvCfg as ManagerCfg

BODY = str(Path(__file__).with_name("cartpole.usda"))
COUNTING_S = 39.5 / 60


def step_number(env):
    return env.episode_length_buf[:, None].float()


@configclass
class Direct(DirectCfg):
    def __post_init__(self):
        super().__post_init__()
        self.scene.ground = None
        self.scene.cartpole.spawn.usd_path = BODY


@configclass
class CountingDirect(Direct):
    episode_length_s = COUNTING_S
    observation_space = 5
    max_cart_pos = 1.1


class CountingEnv(CartpoleEnv):
    def _get_observations(self):
        return {"policy": torch.cat([super()._get_observations()["policy"], step_number(self)], 1)}


@configclass
class CountingManager(ManagerCfg):
    def __post_init__(self):
        super().__post_init__()
        self.scene.ground = None
        self.scene.robot.spawn.usd_path = BODY
        self.episode_length_s = COUNTING_S
        self.terminations.cart_out_of_bounds.params["bounds"] = (-1.1, 1.1)
        self.observations.policy.steps = ObservationTermCfg(func=step_number, history_length=2)


for name, env, cfg in [
    ("Cart", CartpoleEnv, Direct),
    ("Counting-Direct", CountingEnv, CountingDirect),
    ("Counting-Manager", "isaaclab.envs:ManagerBasedRLEnv", CountingManager),
]:
    gymnasium.register(name, env, kwargs={"env_cfg_entry_point": cfg})

"""Runs one Isaac Lab simulation for another process: python server.py SOCKET

Isaac Lab pins other versions of PyTorch and MuJoCo than MORPH does. So this runs in its Python, and
imports nothing of MORPH's.
"""

import contextlib
import importlib
import inspect
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

SHOWN_FRAMES = 4
GROUP = "policy"
"""The other groups of observations are privileged."""


class Simulation:
    """Puts each reset off by one step, which makes it Gymnasium's next-step autoreset.

    Isaac Lab would reset within the step that ends an episode, and lose its last observation.
    This way resets, curricula and observation histories all run once, in their usual place.
    """

    def __init__(self, env: Any) -> None:
        import torch

        self._env, self._core = env, env.unwrapped
        self._torch = torch
        self._ended = torch.zeros(self._core.num_envs, dtype=torch.bool, device=self._core.device)
        manager = getattr(self._core, "reward_manager", None)
        owner, method = (manager, "compute") if manager else (self._core, "_get_rewards")
        score = getattr(owner, method)

        def score_then_choose_resets(*given: Any, **named: Any) -> Any:
            rewards = score(*given, **named)
            self._core.reset_buf = self._ended.clone()
            return rewards

        setattr(owner, method, score_then_choose_resets)

    def describe(self) -> dict[str, Any]:
        core = self._core
        return {
            "num_envs": core.num_envs,
            "observations": core.single_observation_space[GROUP],
            "actions": core.single_action_space,
            "action_bound": getattr(core.cfg, "action_bound", 1.0),
            "dt": core.step_dt,
            "max_episode_steps": core.max_episode_length,
        }

    def reset(self, seed: int | None) -> Any:
        self._ended[:] = False
        return _on_host(self._env.reset(seed=seed)[0][GROUP])

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        sent = self._torch.tensor(actions, device=self._core.device)
        observations, rewards, terminal, timed_out, _ = self._env.step(sent)
        terminal, timed_out = terminal & ~self._ended, timed_out & ~self._ended
        self._ended = terminal | timed_out
        if self._core.cfg.is_finite_horizon:
            terminal = self._ended
        return tuple(map(_on_host, (observations[GROUP], rewards, terminal, timed_out)))


@contextlib.contextmanager
def _opened(task: str, folder: str | None, count: int) -> Iterator[Any]:
    """`task` is an id, or after a module or file, an id that this registers or a factory."""
    importlib.import_module("isaaclab")  # If it is missing, say so before PyTorch has loaded.
    import gymnasium
    import torch
    from isaaclab.app import launch_simulation
    from isaaclab.envs import DirectRLEnv, ManagerBasedRLEnv
    from isaaclab_tasks.utils import parse_env_cfg

    place, _, name = task.rpartition(":")
    sys.path[:0] = [folder] if folder else []
    module = importlib.import_module(place.removesuffix(".py") or "isaaclab_tasks")
    with contextlib.ExitStack() as stack:
        if factory := getattr(module, name, None):
            is_sized = "num_envs" in inspect.signature(factory).parameters
            env = factory(num_envs=count) if is_sized else factory()
        else:
            cfg = parse_env_cfg(name, None if torch.cuda.is_available() else "cpu", count)
            stack.enter_context(launch_simulation(cfg))
            env = gymnasium.make(name, cfg=cfg, disable_env_checker=True)
        if not isinstance(getattr(env, "unwrapped", None), DirectRLEnv | ManagerBasedRLEnv):
            raise TypeError(f"{env} is neither a DirectRLEnv nor a ManagerBasedRLEnv")
        stack.callback(env.close)
        yield env


def _on_host(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _on_host(part) for key, part in value.items()}
    return value.detach().cpu().numpy()


def _end_with(parent: int) -> None:
    """A simulation that has hung would never notice that its socket has closed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def serve(link: Connection) -> None:
    """Each answer is whether all went well, and the result or the cause."""
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    try:
        with _opened(*link.recv()) as env:
            simulation = Simulation(env)
            link.send((True, simulation.describe()))
            while request := link.recv():
                method, argument = request
                link.send((True, getattr(simulation, method)(argument)))
    except Exception as error:
        calls = traceback.extract_tb(error.__traceback__)[-SHOWN_FRAMES:]
        places = "".join(f"\n  at {each.filename}:{each.lineno}, in {each.name}" for each in calls)
        link.send((False, f"{type(error).__name__}: {error}{places}"))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))

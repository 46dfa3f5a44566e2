"""An Isaac Lab task as a Gymnasium vector environment.

A process can hold only one of its simulations, and a run needs several, so each has its own.
"""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
from importlib import resources
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from morph_dist.core import sources
from morph_dist.core.errors import MorphError

PYTHON = "MORPH_ISAACLAB_PYTHON"
CLOSE_S = 1.0
LOG_BYTES = 1500
_NEEDED = ("numpy", "gymnasium", "torch", "isaaclab")
ISAAC_GYM = (
    "NVIDIA has retired Isaac Gym: it is not on PyPI and needs Python 3.8, which MORPH cannot use. "
    "Its successor is Isaac Lab. Train on one of its tasks with, for example, "
    "`morph train isaaclab:Isaac-Cartpole` (docs/isaac-lab.md). For thousands of worlds of MORPH's "
    "own tasks or your MJCF robot, use MuJoCo Warp: --actor.simulator warp."
)


class IsaacLabError(RuntimeError):
    """What went wrong in the simulation's process."""


class IsaacLabEnv(VectorEnv):
    metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(self, task: str, count: int) -> None:
        python, folder = os.environ.get(PYTHON, sys.executable), sources.folder_of(task)
        self._link, theirs = multiprocessing.Pipe()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        server = resources.files(__package__).joinpath("server.py")
        remedy = f"Set {PYTHON} to the Python of an environment that has Isaac Lab 3."
        try:
            with theirs:
                # With no input, a prompt for a licence is never answered.
                self._process = subprocess.Popen(
                    [python, "-P", str(server), str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    stdout=self._log,
                    stderr=self._log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
        except OSError as error:
            raise MorphError(f"{python} cannot be run: {error.strerror}. {remedy}") from error
        try:
            self._start(task.removeprefix(sources.ISAAC_LAB), folder and str(folder), count)
        except BaseException as error:
            self.close()
            if any(f"No module named '{name}'" in str(error) for name in _NEEDED):
                raise MorphError(f"{python} has no Isaac Lab. {remedy}") from None
            raise

    def reset(self, *, seed: Any = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._ask("reset", seed), {}

    def step(self, actions: np.ndarray) -> Any:
        return *self._ask("step", actions), {}

    def close_extras(self, **options: Any) -> None:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            self._link.send(None)
            self._process.wait(CLOSE_S)
        self._process.kill()
        self._process.wait()
        self._link.close()
        self._log.close()

    def _start(self, *request: Any) -> None:
        described = self._ask(*request)
        self.num_envs, self.dt = described["num_envs"], described["dt"]
        self.max_episode_steps = described["max_episode_steps"]
        self.single_observation_space = described["observations"]
        self.single_action_space = _bounded(described["actions"], described["action_bound"])
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        if isinstance(self.action_space, Box):
            # The first step compiles kernels, which takes longer than a step may.
            self.reset(seed=0)
            self.step(np.zeros(self.action_space.shape, np.float32))

    def _ask(self, *request: Any) -> Any:
        try:
            self._link.send(request)
            is_sound, result = self._link.recv()
        except (EOFError, OSError):
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - LOG_BYTES))
            last_words = self._log.read().decode(errors="replace")
            raise IsaacLabError(f"its process ended, after writing:\n{last_words}") from None
        if not is_sound:
            raise IsaacLabError(result)
        return result


def _bounded(space: Any, bound: float) -> Any:
    """Its tasks declare no bounds, and scale actions that they expect to be about 1 in size."""
    if not isinstance(space, Box):
        return space
    low = np.where(space.bounded_below, space.low, -bound).astype(space.dtype)
    high = np.where(space.bounded_above, space.high, bound).astype(space.dtype)
    return Box(low, high, dtype=space.dtype.type)

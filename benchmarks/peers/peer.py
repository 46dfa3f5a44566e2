"""Trains one peer until it is ended, and writes down its evaluations. `race.py` starts it.

The clock stands still during an evaluation, so a peer is not charged for them. MORPH is.
"""

import importlib
import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import gymnasium
import numpy as np
from entries import COURSES, PEERS, Course, Entry
from gymnasium.vector import AutoresetMode, VectorEnv

EVERY_S = 30
EVALUATION_SEED = 2**30
Policy = Callable[[np.ndarray], np.ndarray]


def make(course: Course, count: int) -> VectorEnv:
    mode = dict(autoreset_mode=AutoresetMode.SAME_STEP)
    if not course.gymnasium_id.startswith("morph/"):
        return gymnasium.make_vec(course.gymnasium_id, count, vector_kwargs=mode)
    from adapters import Filtered

    return Filtered(gymnasium.make_vec(f"morph_dist:{course.gymnasium_id}", count, **mode))


class Judge:
    def __init__(self, course: Course, points: Path, launched: float) -> None:
        self._points = points
        self._course = course
        self._origin = launched
        self._due_s = EVERY_S
        self._env: VectorEnv | None = None

    def look(self, policy: Policy, steps: int) -> None:
        began = time.time()
        if (seconds := began - self._origin) < self._due_s:
            return
        point = {"seconds": seconds, "steps": steps} | self._play(policy)
        with self._points.open("a") as file:
            print(json.dumps(point), file=file)
        self._due_s = EVERY_S * (seconds // EVERY_S + 1)
        self._origin += time.time() - began

    def _play(self, policy: Policy) -> dict[str, float]:
        count = self._course.episodes
        self._env = self._env or make(self._course, count)
        observations, _ = self._env.reset(seed=EVALUATION_SEED)
        returns, successes, active = np.zeros(count), np.zeros(count, bool), np.ones(count, bool)
        while active.any():
            observations, rewards, terminal, cut_off, info = self._env.step(policy(observations))
            returns += rewards * active
            successes |= active & info.get("final_info", {}).get("is_success", False)
            active &= ~(terminal | cut_off)
        return {"mean_return": returns.mean(), "success_rate": successes.mean()}


def train_baselines(entry: Entry, course: Course, seed: int, judge: Judge) -> None:
    from adapters import ForBaselines
    from stable_baselines3.common.vec_env import VecNormalize

    worlds = make(course, entry.worlds)
    env, options = ForBaselines(worlds), dict(entry.options or {})
    if spec := getattr(worlds, "task_spec", None):
        options["gamma"] = math.exp(-spec.decision_s / spec.discount_tau_s)
    if entry.is_normalised:
        gamma = options.get("gamma", 0.99)
        env = VecNormalize(env, norm_reward=entry.algorithm == "PPO", gamma=gamma)
    algorithm = getattr(importlib.import_module(entry.library), entry.algorithm)
    model = algorithm("MlpPolicy", env, seed=seed, **options)

    def policy(observations: np.ndarray) -> np.ndarray:
        seen = env.normalize_obs(observations) if entry.is_normalised else observations
        return model.predict(seen, deterministic=True)[0]

    def callback(*scopes: dict) -> bool:
        judge.look(policy, model.num_timesteps)
        return True

    model.learn(10**12, callback)


def train_rllib(entry: Entry, course: Course, seed: int, judge: Judge) -> None:
    import torch
    from ray.rllib.algorithms.sac import SACConfig

    from morph_dist.cluster.local_ray import local_ray

    sample = gymnasium.make(course.gymnasium_id)
    mean, scale = _moments(sample) if entry.is_normalised else (0.0, 1.0)

    def normalised(observations: np.ndarray) -> np.ndarray:
        return ((observations - mean) / scale).clip(-10, 10).astype(np.float32)

    def make_one(**unused: object) -> gymnasium.Env:
        space = gymnasium.spaces.Box(-np.inf, np.inf, sample.observation_space.shape)
        env = gymnasium.make(course.gymnasium_id)
        if entry.is_normalised:
            return gymnasium.wrappers.TransformObservation(env, normalised, space)
        return env

    gymnasium.register("Course-v0", make_one)
    config = (
        SACConfig().environment("Course-v0").training(**entry.options or {}).debugging(seed=seed)
    )
    with local_ray():
        algorithm = config.env_runners(num_envs_per_env_runner=entry.worlds).build_algo()

        def policy(observations: np.ndarray) -> np.ndarray:
            seen = normalised(observations) if entry.is_normalised else observations
            module = algorithm.get_module()
            output = module.forward_inference({"obs": torch.tensor(seen, dtype=torch.float32)})
            means = output["action_dist_inputs"].detach().chunk(2, 1)[0]
            return means.tanh().numpy() * sample.action_space.high

        while True:
            steps = algorithm.train()["num_env_steps_sampled_lifetime"]
            judge.look(policy, int(steps))


def _moments(env: gymnasium.Env) -> tuple[np.ndarray, np.ndarray]:
    """Of random play. RLlib stores what its running filter gave, which would go stale in replay."""
    seen = [env.reset(seed=0)[0]]
    for _ in range(2000):
        observation, _, terminal, cut_off, _ = env.step(env.action_space.sample())
        seen.append(env.reset()[0] if terminal or cut_off else observation)
    return np.mean(seen, 0), np.std(seen, 0) + 1e-3


if __name__ == "__main__":
    name, task, seed, points, launched = sys.argv[1:]
    entry, course = PEERS[name], COURSES[task]
    train = train_rllib if entry.library == "rllib" else train_baselines
    train(entry, course, int(seed), Judge(course, Path(points), float(launched)))

"""Holds an exported policy to its release: python -m benchmarks.exported RUN [EPISODES]

The ONNX file plays whole episodes of `eval`. For a Gymnasium task it does so in a process that
cannot import PyTorch or MORPH. A built-in task needs MORPH's simulation and tracker around it.

- `action_difference`: the most that the release's action differs from the file's, on the
  observations of the file's own episodes. Each keeps its own recurrent state.
- `exported` and `release_return`: each in charge of its own episodes, from the same seeds.
- `release_in_a_batch`: `eval`, whose only difference from the latter is the order of its sums. In a
  chaotic task it shows how far rounding alone moves a return.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import morph_dist
from benchmarks import onnx_alone
from morph_dist.control.episodes import MOST_WORLDS
from morph_dist.control.observations import read
from morph_dist.control.released import Player
from morph_dist.core.run import Run
from morph_dist.core.seeds import short_seed
from morph_dist.core.sources import readmit
from morph_dist.core.statistics import mean_interval
from morph_dist.perception.perceiver import Perceiver
from morph_dist.verbs.evaluate import eval_seeds
from morph_dist.verbs.stage import worlds_of
from morph_dist.worlds.gym.envs import TaskEnv


class Shadow:
    """Sends the file's actions, and notes what the release would have sent."""

    def __init__(self, agent, actions):
        self.reset, self._agent, self._actions = agent.reset, agent, iter(actions)
        self.differences = []

    def act(self, observation):
        action = next(self._actions)
        self.differences.append(np.abs(self._agent.act(observation) - action).max())
        return action


def alone(run, agent, path, seeds):
    """Gives the differences of the actions, the file's returns and the release's."""
    manifest, out = run.manifest(), path.with_suffix(".npz")
    seeds, most = [short_seed(int(seed)) for seed in seeds], manifest.task_spec.max_decisions
    task = manifest.task.replace(".py:", ":")
    sys.path.append(manifest.task_folder or ".")
    arguments = [sys.executable, onnx_alone.__file__, path, task, most, out, *seeds]
    variables = {"MUJOCO_GL": "off", "PYTHONPATH": sys.path[-1]}
    subprocess.run([*map(str, arguments)], check=True, env=os.environ | variables)
    env, differences, played = onnx_alone.make(task), [], np.load(out)
    for number, seed in enumerate(seeds):
        shadow = Shadow(agent, played[f"arr_{number}"])
        assert onnx_alone.play(env, shadow, seed, most)[1] == played["returns"][number]
        differences += shadow.differences
    returns = [onnx_alone.play(env, agent, seed, most)[1] for seed in seeds]
    return differences, played["returns"], np.array(returns)


class Tracked:
    """The file behind MORPH's perception, with the release beside it."""

    def __init__(self, run, agent, path, env):
        self._spec, release = run.manifest().task_spec, run.releases.load(agent.release)
        self._perceiver = Perceiver(1, self._spec.decision_s, Player.of(run, release).seeker)
        self._exported, self._agent, self._env = onnx_alone.Exported(path), agent, env
        self.differences = []

    def reset(self):
        self._fresh = np.ones(1, bool)
        self._exported.reset()
        self._agent.reset()

    def act(self, observation):
        senses, reading = self._spec.senses, read(self._spec, observation, self._env.errand)[0]
        vector, self._fresh = self._perceiver.observe(reading, self._fresh)[0], np.zeros(1, bool)
        parts = np.split(vector, np.cumsum([sense.size for sense in senses])[:-1])
        action = self._exported.act({s.name: part for s, part in zip(senses, parts, strict=True)})
        released = self._agent.act(observation, self._env.errand)
        self.differences.append(np.abs(released - action).max())
        return action


def with_tracker(run, agent, path, seeds):
    manifest = run.manifest()
    readmit(manifest.task, manifest.task_folder, run.folder)
    env, most = TaskEnv(manifest.task), manifest.task_spec.max_decisions
    tracked = Tracked(run, agent, path, env)
    plain = SimpleNamespace(reset=agent.reset, act=lambda seen: agent.act(seen, env.errand))
    returns = [
        np.array([onnx_alone.play(env, each, int(seed), most)[1] for seed in seeds])
        for each in (tracked, plain)
    ]
    return tracked.differences, *returns


def in_a_batch(run, seeds):
    with worlds_of(run, min(len(seeds), MOST_WORLDS), "train", None) as worlds:
        return Player.of(run, run.releases.load(None)).play(worlds, seeds).returns


def measure(folder, episodes=20):
    run, seeds = Run(folder), eval_seeds(0, episodes)
    agent = morph_dist.load(folder, planner="off")
    with tempfile.TemporaryDirectory() as scratch:
        path, began_s = Path(scratch, "policy.onnx"), time.process_time()
        written = morph_dist.export(folder, path, release=agent.release)
        export_s = time.process_time() - began_s
        method = alone if run.manifest().task_spec.interface else with_tracker
        differences, exported, released = method(run, agent, path, seeds)

    def beside_release(returns):
        return {
            "mean_return": float(returns.mean()),
            "gain_interval": mean_interval(returns - released),
            "largest_gap": float(np.abs(returns - released).max()),
        }

    return {
        **{name: written[name] for name in ("task", "release", "bytes")},
        "export_cpu_s": export_s,
        "episodes": episodes,
        "decisions": len(differences),
        "action_difference": float(np.max(differences)),
        "decisions_over_1e-4": int((np.array(differences) > 1e-4).sum()),
        "release_return": float(released.mean()),
        "exported": beside_release(exported),
        "release_in_a_batch": beside_release(in_a_batch(run, seeds)),
    }


if __name__ == "__main__":
    os.environ.setdefault("MUJOCO_GL", "off")
    print(json.dumps(measure(sys.argv[1], *map(int, sys.argv[2:])), indent=2))

"""Plays an exported policy with neither PyTorch nor MORPH. `exported.py` starts it.

python benchmarks/onnx_alone.py POLICY.onnx TASK MOST_DECISIONS OUT.npz SEED...
"""

import functools
import json
import pkgutil
import sys

import gymnasium
import numpy as np
import onnxruntime


class Exported:
    """Knows only what the file says of itself."""

    def __init__(self, path):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(path), options)
        about = json.loads(self._session.get_modelmeta().custom_metadata_map["morph"])
        *self.inputs, self._memory = about["inputs"]
        self.reset()

    def reset(self):
        self._state = np.zeros((1, self._memory["shape"][1]), np.float32)

    def act(self, observation):
        feed = {"state": self._state}
        for port in self.inputs:
            part = functools.reduce(lambda whole, key: whole[key], port["path"], observation)
            feed[port["name"]] = np.array([part], port["type"])
        action, self._state = self._session.run(["action", "next_state"], feed)
        return action[0]


def make(task):
    """A Gymnasium id, or package.module:factory."""
    if task.startswith("dm_control/"):
        return gymnasium.make(f"shimmy:{task}")
    return pkgutil.resolve_name(task)() if ":" in task else gymnasium.make(task)


def play(env, agent, seed, most_decisions):
    """The actions, and the return."""
    agent.reset()
    observation, _ = env.reset(seed=seed)
    actions, total = [], 0.0
    for _ in range(most_decisions):
        actions.append(agent.act(observation))
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        total += float(reward)
        if terminated or truncated:
            break
    return np.array(actions), total


if __name__ == "__main__":
    sys.modules.update(torch=None, morph_dist=None, ray=None)  # Importing them now fails.
    path, task, most_decisions, out, *seeds = sys.argv[1:]
    env, agent = make(task), Exported(path)
    episodes = [play(env, agent, int(seed), int(most_decisions)) for seed in seeds]
    np.savez(out, *(actions for actions, _ in episodes), returns=[total for _, total in episodes])

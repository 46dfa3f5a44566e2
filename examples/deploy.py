"""Take a trained policy away, in two ways.

morph train Pendulum-v1 --minutes 2
python examples/deploy.py runs/Pendulum-v1
"""

import sys

import gymnasium
import numpy as np
import onnxruntime

import morph_dist


def play(act):
    env, total, is_over = gymnasium.make("Pendulum-v1"), 0.0, False
    observation, _ = env.reset(seed=0)
    while not is_over:
        observation, reward, terminated, truncated, _ = env.step(act(observation))
        total, is_over = total + reward, terminated or truncated
    return total


# With MORPH installed: an agent that takes the environment's own observations.
agent = morph_dist.load(sys.argv[1])
agent.reset()
print(f"morph_dist.load: {play(agent.act):.2f}")

# Without it: once the file is written, onnxruntime is all that the policy needs.
morph_dist.export(sys.argv[1], "policy.onnx")
session = onnxruntime.InferenceSession("policy.onnx")
state = np.zeros((1, session.get_inputs()[-1].shape[1]), np.float32)  # Zeros start an episode.


def act(observation):
    feed = {"observation": np.float32([observation]), "state": state}
    action, state[:] = session.run(["action", "next_state"], feed)
    return action[0]


print(f"onnxruntime: {play(act):.2f}")

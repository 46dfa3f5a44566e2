"""An arm finds a ball with a camera, and reaches for it.

    morph train examples/custom_robot.py:make --run runs/arm --steps 40000

Running this file does the same, and then evaluates and films the arm.
"""

import sys
from pathlib import Path

import numpy as np

import morph_dist
from morph_dist.robots import Eyes, Rate, RobotTask


def place_ball(world, random):
    world.body("ball").pos = random.uniform((0.25, -0.2, 0.08), (0.4, 0.2, 0.25))


def distance_m(scene):
    """Functions of the scene serve all the worlds at once: each `xpos` here is [world, 3]."""
    return np.linalg.norm(scene.site("tip").xpos - scene.body("ball").xpos, axis=-1)


def effort(scene):
    return np.square(scene.actuator_force / 10).mean(axis=-1)


def make():
    return RobotTask(
        Path(__file__).with_name("arm.xml"),
        utility={
            "near": Rate(lambda scene: 1 - np.tanh(5 * distance_m(scene)), 10),
            "effort": Rate(effort, -1),
        },
        reset=place_ball,
        success=lambda scene: distance_m(scene) < 0.04,
        eyes=Eyes("overhead", target="ball", hands="tip"),
        keyframe="folded",
        episode_s=2,
        discount_tau_s=0.5,
    )


if __name__ == "__main__":
    steps = int(sys.argv[1]) if len(sys.argv) > 1 else 40_000
    morph_dist.train(make, "runs/arm", steps=steps, serial=True)
    print(morph_dist.evaluate("runs/arm"))
    morph_dist.replay("runs/arm", video="runs/arm.mp4")

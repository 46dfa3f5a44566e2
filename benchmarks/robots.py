"""Decisions a CPU-second of a user's robot beside the raw engine, and pictures of large meshes.

python -m benchmarks.robots [MJCF ...]
"""

import dataclasses
import runpy
import sys
import time
from pathlib import Path

import mujoco
import numpy as np
from mujoco.batch import Batch

from morph_dist.robots import Rate, RobotTask
from morph_dist.worlds.looks import Looks
from morph_dist.worlds.raycast import look_at, render
from tests.worlds.test_raycast import ring

WORLDS, DECISIONS, PICTURES = 64, 30, 500


def cpu_s(*works):
    """For each, the least of five turns. They alternate, so that other load falls on all alike."""
    times = np.zeros((5, len(works)))
    for turn, index in np.ndindex(times.shape):
        start = time.process_time()
        works[index]()
        times[turn, index] = time.process_time() - start
    return times.min(0)


def rates(name, task):
    worlds = task.make_worlds(WORLDS)
    model, spec = worlds.model, worlds.spec
    noise = np.random.default_rng(0).normal(size=(DECISIONS, WORLDS, spec.action_size))
    commands, ids = np.tanh(0.1 * noise.cumsum(0)), np.arange(WORLDS)
    batch, (low, high) = Batch(model, WORLDS, nthread=1), model.actuator_ctrlrange.T
    worlds.reset(ids, ids)
    start = worlds.batch.state.copy()

    def raw():
        batch.state[:] = start
        for command in commands:
            batch.ctrl = (low + high) / 2 + (high - low) / 2 * command
            batch.step(nstep=round(spec.decision_s / model.opt.timestep))

    def whole():
        worlds.reset(ids, ids)
        for command in commands:
            worlds.sense()
            worlds.step(np.ones(WORLDS, bool), command)

    rate, raw_rate = WORLDS * DECISIONS / cpu_s(whole, raw)
    print(f"{name}: {rate:,.0f} a second, and {raw_rate:,.0f} raw")


def pictures(sides):
    """Of a torus that spans the view."""
    geom = '<geom type="mesh" mesh="ring" contype="0" conaffinity="0"/>'
    xml = f"<mujoco><asset>{ring(sides)}</asset><worldbody>{geom}</worldbody></mujoco>"
    model = mujoco.MjModel.from_xml_string(xml)
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    looks = Looks(model)
    fields = model.geom_size, data.geom_xpos, data.geom_xmat, model.geom_rgba[:, :3]
    geoms = looks.geoms(*(field[None] for field in fields))
    ways = np.random.default_rng(0).normal(size=(1, PICTURES, 3))
    eyes = 0.6 * ways / np.linalg.norm(ways, axis=2, keepdims=True)
    drawn, rotation = np.array([0]), look_at(eyes, np.zeros(3))
    draw_s, build_s = cpu_s(
        lambda: render(geoms, drawn[:0], drawn, eyes, rotation, 0.7, 32), lambda: Looks(model)
    )
    print(
        f"{model.nmeshface:,} triangles: {PICTURES / draw_s:,.0f} pictures a second, "
        f"{build_s:.2f} s to build"
    )


if __name__ == "__main__":
    arm = runpy.run_path(Path(__file__).parent.parent / "examples" / "custom_robot.py")["make"]()
    rates("arm", dataclasses.replace(arm, eyes=None))
    rates("arm with its eye", arm)
    calm = {"calm": Rate(lambda scene: np.exp(-np.square(scene.qvel).mean(-1)))}
    for path in sys.argv[1:]:
        rates(Path(path).name, RobotTask(path, calm))
    for sides in (22, 224, 707):
        pictures(sides)

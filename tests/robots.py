"""A small rover with a mesh body, and tasks for it."""

import numpy as np

from morph_dist.robots import Event, Eyes, Rate, RobotTask, Signal

HULL = """v -.1 -.06 -.02\nv .1 -.04 -.02\nv .1 .04 -.02\nv -.1 .06 -.02
v -.1 -.06 .03\nv .1 -.04 .01\nv .1 .04 .01\nv -.1 .06 .03
f 4 3 2 1\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8
"""
ROVER = """<mujoco>
  <compiler meshdir="meshes"/>
  <option timestep="0.005"/>
  <default>
    <joint damping=".01" armature=".001"/>
    <velocity kv=".05" ctrlrange="-20 20"/>
  </default>
  <asset><mesh name="hull" file="hull.obj"/></asset>
  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" rgba=".3 .3 .3 1"/>
    <body name="rover" pos="0 0 .04">
      <freejoint/>
      <geom type="mesh" mesh="hull" contype="0" conaffinity="0"/>
      <geom size=".01" pos="-.08 0 -.03" condim="1" priority="1"/>
      <site name="caster" size=".015" pos="-.08 0 -.03"/>
      <site name="nose" pos=".1 0 0"/>
      <camera name="front" pos="-.02 0 .08" xyaxes="0 -1 0 .3 0 1" fovy="80"/>
      <body pos=".04 .08 0"><joint name="left" axis="0 1 0"/><geom size=".04"/></body>
      <body pos=".04 -.08 0"><joint name="right" axis="0 1 0"/><geom size=".04"/></body>
    </body>
    <body name="gem" mocap="true" pos=".5 0 .08">
      <geom name="gem" type="mesh" mesh="hull" rgba="0 .8 0 1" contype="0" conaffinity="0"/>
    </body>
    <body name="ball" pos="0 1 .05">
      <freejoint/>
      <geom name="ball" size=".05" rgba="1 0 0 1"/>
      <site name="core"/>
    </body>
    <body name="rock" pos="0 -1 0"><geom name="rock" size=".2"/><site name="peak"/></body>
  </worldbody>
  <actuator>
    <velocity name="left" joint="left"/>
    <velocity name="right" joint="right"/>
  </actuator>
  <sensor>
    <touch name="caster" site="caster"/>
    <accelerometer name="jolt" site="nose"/>
    <accelerometer name="ball_jolt" site="core"/>
    <framepos name="gem_place" objtype="body" objname="gem"/>
  </sensor>
</mujoco>
"""


def save(folder, text=ROVER, name="rover.xml"):
    (folder / "meshes").mkdir(exist_ok=True)
    (folder / "meshes" / "hull.obj").write_text(HULL)
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / name


def scatter(world, random):
    world.body("gem").pos[:2] = random.uniform((0.4, -0.15), (0.6, 0.15))
    world.geom("gem").rgba = 0, *random.uniform(0.3, 1, 2), 1
    world.joint("left").qpos = random.uniform(-3, 3)
    world.geom("ball").size[0] *= random.uniform(1, 2)
    world.body("ball").pos[2] = 0.12
    world.body("ball").mass *= random.uniform(1, 2)


def gap_m(scene):
    return np.linalg.norm((scene.site("nose").xpos - scene.body("gem").xpos)[:, :2], axis=-1)


def task(mjcf, **changes):
    parts = {
        "utility": {
            "near": Rate(lambda scene: np.exp(-gap_m(scene)), 4),
            "arrival": Event(lambda scene: gap_m(scene) < 0.2, 3),
        },
        "reset": scatter,
        "terminal": lambda scene: gap_m(scene) < 0.2,
        "success": lambda scene: gap_m(scene) < 0.3,
        "signals": {"clock": Signal(lambda scene: scene.time, "s")},
        "eyes": Eyes("front", target="gem", hands="nose"),
        "episode_s": 2,
    }
    return RobotTask(mjcf, **parts | changes)


def started(made, seeds, simulator="mujoco"):
    worlds = made.make_worlds(len(seeds), simulator=simulator, name="rover")
    worlds.reset(np.arange(len(seeds)), np.array(seeds))
    return worlds


def drive(worlds, command=0.6, decisions=1):
    commands = np.broadcast_to(command, (worlds.count, worlds.spec.action_size))
    return [worlds.step(np.ones(worlds.count, bool), commands) for _ in range(decisions)][-1]

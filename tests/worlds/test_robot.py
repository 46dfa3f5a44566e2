import functools
import runpy
import sys

import mujoco
import numpy as np
import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.perception.perceiver import Perceiver
from morph_dist.robots import Eyes, Rate, RobotTask, Signal
from morph_dist.worlds.tasks import make_worlds
from tests import robots
from tests.parts import ROOT, SMALL, assert_same
from tests.robots import ROVER, drive, gap_m, save, started, task


@pytest.fixture
def rover(tmp_path):
    return save(tmp_path)


def named(worlds):
    names = [name for sense in worlds.spec.senses for name in sense.channels]
    return dict(zip(names, worlds.sense().vector.T, strict=True))


def test_it_moves_and_earns_as_plain_mujoco_does(rover):
    worlds = started(task(rover, reset=None), [0, 1])
    model = mujoco.MjModel.from_xml_path(str(rover))
    data = mujoco.MjData(model)
    for command in np.random.default_rng(0).uniform(-0.5, 1, (8, 2)):
        outcome = drive(worlds, command)
        data.ctrl = 20 * command
        mujoco.mj_step(model, data, 10)
    np.testing.assert_allclose(worlds.batch.qpos[1], data.qpos, atol=1e-12)
    gap = np.linalg.norm((data.site("nose").xpos - data.body("gem").xpos)[:2])
    np.testing.assert_allclose(outcome.utility[1], [4 * np.exp(-gap) * 0.05, 0])
    velocity = np.zeros(6)
    felt = named(worlds)
    assert felt["jolt.2"][1] == pytest.approx(data.sensor("jolt").data[2])
    assert felt["caster"][1] == pytest.approx(np.log1p(data.sensor("caster").data[0]))
    assert felt["left.cos"][1] == pytest.approx(np.cos(data.joint("left").qpos[0]))
    mujoco.mj_forward(model, data)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, 1, velocity, True)
    sensed = [felt[f"rover.{kind}.{axis}"][1] for kind in ("turning", "velocity") for axis in "xyz"]
    np.testing.assert_allclose(sensed, velocity, atol=5e-3)


def test_it_senses_nothing_of_its_surroundings_unless_asked(rover):
    worlds = started(task(rover, reset=unturned), [0, 1])
    drive(worlds)
    np.testing.assert_allclose(*worlds.sense().vector, atol=1e-4)
    assert not {"ball_jolt.0", "gem_place.0"} & set(named(worlds))
    told = started(task(rover, sensors="gem_place"), [0])
    assert named(told)["gem_place.2"] == pytest.approx(0.08, abs=0.01)
    assert "jolt.0" not in named(told)


def unturned(world, random):
    robots.scatter(world, random)
    world.joint("left").qpos = 0


@pytest.mark.parametrize("name", ["rover", "lift", "fetch", "tabletop"])
def test_every_channel_and_actuator_has_a_name_and_a_unit(name, rover):
    spec = (task(rover).make_worlds(1) if name == "rover" else make_worlds(name, 1)).spec
    for sense in spec.senses:
        assert len(set(sense.channels)) == len(sense.units) == sense.size
        assert all(sense.units)
    assert len(spec.actuators) == spec.action_size
    assert spec.actuators[0].unit == ("rad/s" if name == "rover" else "rad")


def test_endings_and_success(rover):
    worlds = started(task(rover), [0, 1])
    outcome = drive(worlds, [[1], [0]])
    while not outcome.terminal[0]:
        assert not (outcome.success.any() or outcome.cut_off.any())
        outcome = drive(worlds, [[1], [0]])
    assert outcome.success.tolist() == [True, False]
    assert outcome.utility[:, 1].tolist() == [3, 0]
    idle = started(task(rover), [0])
    assert [drive(idle, 0).cut_off[0] for _ in range(40)] == [False] * 39 + [True]


def test_a_seed_alone_fixes_an_episode_and_its_model(rover):
    used, new = started(task(rover), [1, 2, 3]), started(task(rover), [7])
    drive(used, decisions=3)
    used.reset(np.array([2]), np.array([7]))
    for worlds in (used, new):
        drive(worlds, decisions=8)
    np.testing.assert_array_equal(used.batch.state[2], new.batch.state[0])
    np.testing.assert_array_equal(used.sense().sight.rgb[2], new.sense().sight.rgb[0])
    radius_m = used.batch.geom("ball").size[:, 0]
    assert len(set(radius_m)) == 3
    np.testing.assert_allclose(used.batch.body("ball").xpos[:, 2], radius_m, atol=2e-3)


def test_saved_worlds_carry_on_exactly(rover):
    first, second = started(task(rover), [1, 2]), started(task(rover), [3, 4])
    drive(first, decisions=3)
    second.restore(first.state())
    assert_same(vars(drive(first)), vars(drive(second)))
    assert_same(first.state(), second.state())
    np.testing.assert_array_equal(first.sense().sight.rgb, second.sense().sight.rgb)


def test_perception_finds_a_mesh_target_and_the_body_masks_its_own_mesh(rover):
    worlds = started(task(rover), range(12))
    drive(worlds, (0.5, 0.4), decisions=4)
    sight = worlds.sense().sight
    assert np.isfinite(sight.own_depth_m[:, 0, -1, 16]).all(), "the hull is in view"
    from_nose = Perceiver(12, 0.05).see(sight, np.ones(12, bool))[:, 12:15]
    truth = worlds.batch.body("gem").xpos - worlds.batch.site("nose").xpos
    assert (np.abs(from_nose - truth) < (0.11, 0.04, 0.03)).all(), "a point on its near side"


def test_a_field_that_is_first_read_late_is_not_zero(rover):
    def late(scene):
        return scene.body("ball").xipos if scene.time[0] > 0 else np.zeros((len(scene), 3))

    worlds = started(task(rover, signals={"late": Signal(late)}), [0])
    drive(worlds)
    assert named(worlds)["late.1"] == pytest.approx(1)


@pytest.mark.parametrize("value", [np.nan, 1e12])
def test_a_blow_up_is_no_fault_of_the_functions(rover, value):
    worlds = started(task(rover), [0, 1])
    worlds.batch.qvel[1, 0] = value
    assert drive(worlds).broken.tolist() == [False, True]
    worlds.sense()
    worlds.reset(np.array([1]), np.array([5]))
    assert not drive(worlds).broken.any()


def utility(function):
    return {"utility": {"mine": Rate(function)}}


def spoilt(value):
    return lambda scene: np.where((scene.time > 0.07) & (np.arange(len(scene)) == 1), value, 0.0)


def picky(scene):
    assert not (scene.time[0] and (scene.body("gem").pos[:, 0] < 0.5).any()), "too near"
    return 0 * scene.time


def write(scene):
    scene.qpos[:] = 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (utility(spoilt(np.nan)), r"world 1 \(seed 8, decision 2\) got nan from utility 'mine'"),
        (utility(spoilt(-0.5)), r"world 1 .* got -0.5 .* negative weight"),
        ({"terminal": spoilt(0.5)}, r"world 1 .* from terminal. Give True or False"),
        ({"signals": {"s": Signal(spoilt(np.inf))}}, r"world 1 .* inf from signal 's'"),
        ({"signals": {"s": Signal(lambda s: s.qpos[:, : 1 + (s.time[0] > 0)])}}, r"shape \(2, 2\)"),
        ({"signals": {"target": Signal(gap_m)}}, "another name"),
        (utility(lambda scene: np.linalg.norm(scene.ctrl)), "gave .*0.* for 2 worlds.*axis"),
        (utility(lambda scene: scene.ctrl), r"gave shape \(2, 2\) for 2 worlds"),
        (utility(lambda scene: None), "gave None"),
        (utility(lambda scene: [[0], [0, 1]]), "must give numbers"),
        (utility(lambda scene: 1 / 0), "raised in its utility 'mine': ZeroDivisionError"),
        (utility(lambda scene: scene.site("Nose")), "no site named 'Nose'. Did you mean 'nose'"),
        (utility(lambda scene: scene.body("nose")), "It has a site of that name"),
        (utility(lambda scene: scene.site("nose").xpoz), "xpos"),
        (utility(lambda scene: scene.qpoz), "qpos"),
        (utility(lambda scene: scene.cfrc_ext), "Add a <contact> sensor"),
        (utility(picky), r"world 1 \(seed 8, decision 1\) raised .* too near"),
        (utility(write), "read-only"),
        ({"utility": [gap_m]}, "Give a dict"),
        ({"utility": {"gap": gap_m}}, r"Rate\(near"),
        ({"utility": {}}, "at least one"),
        ({"reset": lambda world, random: [][0]}, r"world 0 \(seed 0, .* its reset: IndexError"),
        ({"reset": lambda world, random: world.qpos.fill(np.nan)}, "world 0 .* NaN"),
        ({"reset": lambda world, random: setattr(world.body("gem"), "xpos", 0)}, "cannot set xpos"),
        ({"reset": lambda world, random: world.camera("front").fovy.fill(9)}, "camera's fovy"),
        ({"sensors": ["jolts"]}, "Did you mean 'jolt'"),
        ({"keyframe": "home"}, "no key named 'home'"),
        ({"eyes": Eyes("frnt", target="gem")}, "Did you mean 'front'"),
        ({"eyes": Eyes("front", target="rover")}, "not part of the robot"),
        ({"decision_s": 0.0123}, "such as 0.01"),
        ({"episode_s": "5"}, "episode_s is '5'"),
    ],
)
def test_a_mistake_in_the_task_is_named(rover, changes, message):
    with pytest.raises(MorphError, match=message):
        worlds = started(task(rover, **changes), [7, 8])
        drive(worlds, decisions=2)
        worlds.sense()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<velocity name", "<!-- <velocity name", "cannot be loaded"),
        (ROVER[ROVER.index("<actuator>") : ROVER.index("<sensor>")], "", "has no actuators"),
        (
            ' ctrlrange="-20 20"',
            "",
            "unbounded controls: left, right. Give each a finite ctrlrange",
        ),
        ('name="right" joint', 'ctrllimited="false" joint', "unbounded controls: actuator_1"),
        ("hull.obj", "keel.obj", "keel.obj.*meshdir"),
        ("hull.obj", "Hull.OBJ", "Did you mean 'hull.obj'"),
    ],
)
def test_a_model_that_cannot_be_trained_is_refused(tmp_path, old, new, message):
    with pytest.raises(MorphError, match=message):
        task(save(tmp_path, ROVER.replace(old, new))).make_worlds(1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_names_that_are_not_utf_8_are_refused(tmp_path, encoding):
    with pytest.raises(MorphError, match="saved as UTF-8"):
        task(save(tmp_path, ROVER.replace("rock", "Geröll").encode(encoding))).make_worlds(1)


def test_a_muscle_needs_no_ctrlrange_and_its_activation_is_sensed():
    text = """<mujoco><worldbody><body><joint name="knee" range="0 90"/><geom size=".1"/></body>
    </worldbody><actuator><muscle name="flexor" joint="knee"/></actuator></mujoco>"""
    worlds = started(RobotTask(text, {"none": Rate(lambda scene: 0 * scene.time)}), [0])
    drive(worlds, 0, decisions=6)
    assert named(worlds)["flexor"] == pytest.approx(0.5, abs=0.01)


def test_a_missing_file_or_split_is_refused(rover):
    with pytest.raises(MorphError, match=r"Did you mean 'rover\.xml'"):
        task(rover.with_name("rovr.xml")).make_worlds(1)
    with pytest.raises(MorphError, match="held_out_reset"):
        task(rover).make_worlds(1, "held-out")
    worlds = task(rover, held_out_reset=unturned).make_worlds(1, "held-out")
    assert named(worlds)["left.cos"] == 1


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("\ufeff" + ROVER.replace("\n", "\r\n"), "rover.xml"),
        (ROVER.replace("0.005", "5e-3"), "Röver (1).XML"),
        (ROVER, "rover.mjcf"),
        (ROVER.replace("<asset>", "<!-- Größe --><asset>").encode("cp1252"), "rover.xml"),
    ],
    ids=["windows", "capitals", "mjcf", "old comment"],
)
def test_a_file_as_people_save_it_is_the_same_robot(rover, text, name):
    expected = task(rover).make_worlds(1).spec
    assert task(str(save(rover.parent, text, name))).make_worlds(1).spec == expected


def test_a_model_in_memory_serves_and_a_changed_body_is_another(rover):
    spec = mujoco.MjSpec.from_file(str(rover))
    body = task(rover).make_worlds(1).spec.body
    assert task(spec).make_worlds(1).spec.body == body
    spec.body("rover").geoms[0].density *= 2
    assert task(spec.compile()).make_worlds(1).spec.body != body


def test_the_example_trains_evaluates_and_films(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["custom_robot.py", "500"])
    monkeypatch.setattr(morph_dist, "train", functools.partial(morph_dist.train, config=SMALL))
    runpy.run_path(str(ROOT / "examples" / "custom_robot.py"), run_name="__main__")
    assert morph_dist.status("runs/arm")["updates"] > 0
    assert (tmp_path / "runs" / "arm.mp4").stat().st_size > 5000

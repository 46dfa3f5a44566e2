import colorsys
import dataclasses

import mujoco
import numpy as np
import pytest

from morph_dist.worlds import lift_rules, lift_scene
from morph_dist.worlds.tasks import make_worlds

HELD = {
    "pelvis_height_m": 0.68,
    "pelvis_cosine": 1.0,
    "pelvis_speed_m_per_s": 0.0,
    "gaze_cosine": 1.0,
    "hand_distance_m": 0.0,
    "rise_m": 0.021,
    "in_hand": True,
    "gripped": True,
    "ball_on_stand": False,
    "body_on_stand": False,
    "effort": 0.0,
}


def started(seeds):
    worlds = make_worlds("lift", len(seeds))
    worlds.reset(np.arange(len(seeds)), np.array(seeds))
    return worlds


def rest(worlds):
    return worlds.step(np.ones(worlds.count, bool), np.zeros((worlds.count, 35)))


def succeeds(*phases):
    """Each phase is a number of decisions, and how they differ from a clean hold."""
    held_s = np.array([-1.0])
    for decisions, changes in phases:
        truth = lift_rules.Truth(**{k: np.array([v]) for k, v in (HELD | changes).items()})
        for _ in range(decisions):
            held_s = lift_rules.hold_time(held_s, truth, 0.05)
    return lift_rules.succeeded(held_s, truth, np.array([True]))[0]


def test_success_takes_a_whole_unbroken_second():
    assert succeeds((21, {}))
    assert not succeeds((20, {}))
    assert not succeeds((15, {}), (1, {"gripped": False}), (15, {}))


@pytest.mark.parametrize(
    "flaw",
    [{"rise_m": 0.019}, {"gripped": False}, {"ball_on_stand": True}, {"body_on_stand": True}],
)
def test_a_flawed_hold_is_no_success(flaw):
    assert not succeeds((60, flaw))


@pytest.mark.parametrize(
    "ending", [{"pelvis_height_m": 0.3}, {"pelvis_cosine": 0.2}, {"in_hand": False}]
)
def test_a_fall_or_a_drop_after_the_hold_is_no_success(ending):
    assert not succeeds((60, {}), (1, ending))


def test_standing_and_watching_earn_nothing_that_belongs_to_a_hold():
    worlds = started([0, 1])
    utility = rest(worlds).utility[0]
    earned = {
        channel.name for channel, u in zip(lift_rules.UTILITY, utility, strict=True) if u > 1e-3
    }
    assert earned == {"upright", "near"}
    assert (worlds.truth().gaze_cosine > 0.85).all()


def test_at_rest_it_stands_until_the_time_limit_and_does_not_succeed():
    worlds = started([0, 1])
    outcomes = [rest(worlds) for _ in range(120)]
    assert not any(outcome.terminal.any() or outcome.success.any() for outcome in outcomes)
    assert [outcome.cut_off.all() for outcome in outcomes] == [False] * 119 + [True]
    assert worlds.truth().ball_on_stand.all()
    assert (worlds.sense().vector[:, -2:] > 3).all(), "both feet feel the floor"


def test_a_seed_alone_fixes_an_episode():
    used, new = started([1, 2, 3]), started([7])
    for _ in range(10):
        used.step(np.ones(3, bool), np.ones((3, 35)))
    used.reset(np.array([2]), np.array([7]))
    for worlds in (used, new):
        rest(worlds)
    np.testing.assert_array_equal(used.sense().vector[2], new.sense().vector[0])
    np.testing.assert_array_equal(used.sense().sight.rgb[2], new.sense().sight.rgb[0])


def test_only_the_eyes_know_where_the_ball_is():
    reading = started([0, 1]).sense()
    np.testing.assert_allclose(reading.vector[0], reading.vector[1], atol=1e-3)
    np.testing.assert_allclose(*reading.sight.wanted.depth_m[:, 16, 16], atol=0.01)
    assert not np.array_equal(*reading.sight.depth_m)


def test_an_arm_cannot_pass_through_the_trunk():
    model = started([0]).model
    data = mujoco.MjData(model)
    data.joint("r_sh_roll").qpos = -0.5
    mujoco.mj_forward(model, data)
    touching = [{model.body(model.geom_bodyid[g]).name for g in c.geom} for c in data.contact]
    assert {"r_upper", "torso"} in touching


def test_the_ball_is_beyond_the_arm_alone():
    worlds = started(range(50))
    data = mujoco.MjData(worlds.model)
    for joint in ("r_elbow", "r_wr_pitch"):
        data.joint(joint).qpos = 0
    mujoco.mj_forward(worlds.model, data)
    shoulder = data.body("r_upper").xpos
    reach = np.linalg.norm(data.site("r_grasp").xpos - shoulder)
    balls = worlds.batch.geom_xpos[:, worlds.model.geom("ball").id]
    assert np.linalg.norm(balls - shoulder, axis=1).min() > reach


def test_held_out_scenes_are_new_in_position_size_and_hue():
    def describe(split):
        scenes = [lift_scene.draw_scene(seed, split) for seed in range(400)]
        tops, radii, colours, *_ = map(
            np.array, zip(*map(dataclasses.astuple, scenes), strict=True)
        )
        inside = ((tops >= lift_scene.TOP_LOW_M) & (tops <= lift_scene.TOP_HIGH_M)).all(1)
        return inside, radii, {int(colorsys.rgb_to_hsv(*colour)[0] * 36) for colour in colours}

    inside, radii, hues = describe("train")
    new_inside, new_radii, new_hues = describe("held-out")
    assert inside.all() and not new_inside.any()
    assert ((new_radii < radii.min()) | (new_radii > radii.max())).all()
    assert not hues & new_hues


@pytest.mark.parametrize("value", [np.nan, 1e12])
def test_a_blow_up_is_reported_for_its_world_alone(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    worlds = started([0, 1])
    worlds.batch.qvel[1, 8] = value
    assert rest(worlds).broken.tolist() == [False, True]
    worlds.reset(np.array([1]), np.array([5]))
    assert not rest(worlds).broken.any()
    assert np.isfinite(worlds.sense().vector).all()
    assert not list(tmp_path.iterdir()), "MuJoCo left a log in the user's folder"


def test_a_distractor_is_in_view_from_the_start():
    worlds = started(range(40))
    rgb = worlds.sense().sight.rgb.reshape(40, -1, 3) + 1e-6
    colours = np.array([lift_scene.draw_scene(s, "train").distractor_colour for s in range(40)])
    chromaticity = rgb / rgb.sum(2, keepdims=True) - (colours / colours.sum(1)[:, None])[:, None]
    assert (np.linalg.norm(chromaticity, axis=2).min(1) < 0.01).all()

import numpy as np
import pytest

import morph_dist
from morph_dist import MorphError
from morph_dist.control.dispatcher import Guard
from morph_dist.control.planning import sensitivity
from morph_dist.control.planning.calibration import Alarm
from morph_dist.control.planning.imagination import Imagination
from morph_dist.control.planning.reach import Reach
from tests.planning import scrambled, situation_of


@pytest.mark.parametrize("planner", ["off", "short"])
def test_a_robot_plays_the_episode_that_eval_counts(lift_run, planner):
    with morph_dist.simulate(lift_run, planner=planner) as robot:
        robot.reset(seed=4)
        steps = [robot.step()]
        while not steps[-1].is_over:
            steps.append(robot.step())
        with pytest.raises(MorphError, match="reset"):
            robot.step()
    counted = morph_dist.evaluate(lift_run, episodes=1, seed=4, planner=planner)
    assert sum(step.utility for step in steps) == pytest.approx(counted["mean_return"])
    assert np.mean([step.controller == "planner" for step in steps]) == counted["planned_share"]


def test_an_impossible_deadline_leaves_the_body_to_the_policy(lift_run):
    with morph_dist.simulate(lift_run, planner="long", deadline_ms=0.001) as robot:
        assert robot.step().controller == "policy"
        assert Guard.MISSED in [entry.guard for entry in robot.interventions]


def test_moving_a_hand_takes_the_body_and_then_gives_it_back(lift_run):
    with morph_dist.simulate(lift_run) as robot:
        near, far = (robot.move_hand("left", (ahead, 0, 0), seconds=0.05) for ahead in (0, 1))
        assert far - near == pytest.approx(1, abs=0.2)
        assert np.isnan(robot.factors.targets()).all()
        assert robot.step().controller == "policy"
        for hand, offset_m in (("third", (0, 0, 0)), ("left", (0, 0)), ("left", (0, 0, np.nan))):
            with pytest.raises(MorphError):
                robot.move_hand(hand, offset_m)
        robot._agent.perceiver.targets[:] = -1
        with pytest.raises(MorphError, match="no target"):
            robot.move_hand("left", (0, 0, 0))


def test_a_reach_moves_the_imagined_hand_towards_its_place():
    networks = scrambled()
    imagination, situation = Imagination(networks), situation_of(networks, 5)
    situation = situation._replace(filter_state=situation.filter_state / 9)
    reach = Reach(imagination, 5)
    reach.factors.observe(situation.window[:, -1], np.ones(5, bool))
    reach.aim("left", np.array([-0.3, 0.2, 0.1]))
    gap, channels = reach.factors.discrepancy[:, 3:6], reach.factors.layout.channels[3:6]
    np.testing.assert_allclose(
        gap + situation.window[:, -1, channels], [[0.3, -0.2, -0.1]] * 5, atol=1e-5
    )
    before, after = (
        sensitivity.probe(imagination, situation, channels, np.ones(4), 1, request).outcome[:, :3]
        for request in (situation.filter_state, reach.steer(situation))
    )
    assert (((after - before) * gap).sum(1) > 0).all()


def test_a_flag_rises_for_the_factor_whose_innovation_is_unusual(lift_run):
    with morph_dist.simulate(lift_run) as robot:
        for name, size in (("hand_object", 6), ("body_support", 5)):
            robot._calibration.alarms[name] = Alarm([0] * size, (2 * np.eye(size)).tolist(), 1)
        robot.factors.persistent_innovation[0, [0, 6]] = 0.4, -0.6
        assert robot.flags == ["body_support"]


def test_mistakes_are_named(lift_run, tmp_path):
    with pytest.raises(MorphError, match="off, short or long"):
        morph_dist.evaluate(lift_run, planner="far")
    with pytest.raises(MorphError, match="deadline_ms"):
        morph_dist.simulate(lift_run, deadline_ms=0)
    with pytest.raises(MorphError, match="no calibration"):
        morph_dist.replay(lift_run, tmp_path / "a.gif", checkpoint=True, planner="short")

import numpy as np
import pytest

from morph_dist.control.agent import Agent
from morph_dist.control.networks import Networks
from morph_dist.control.planning.factors import Layout
from morph_dist.core.settings import NetworkSettings
from morph_dist.worlds.disturbances import Disturbance, DisturbedLift
from morph_dist.worlds.lift import LiftWorlds
from tests.parts import spec_of

ONE, SEED = np.zeros(1, int), np.array([5])


def positions(worlds, decisions=62):
    worlds.reset(ONE, SEED)
    found = []
    for _ in range(decisions):
        assert not worlds.step(np.ones(1, bool), np.zeros((1, 35))).broken
        found.append(worlds.batch.qpos[0].copy())
    return np.array(found)


@pytest.mark.parametrize("disturbance", [Disturbance(push_n=20), Disturbance(shift_m=0.05)])
def test_an_episode_is_lifts_own_until_the_onset(disturbance):
    worlds = DisturbedLift(1, "train", disturbance)
    difference = positions(worlds) - positions(LiftWorlds(1, "train"))
    assert np.flatnonzero(difference.any(1))[0] == worlds.onset[0]
    assert np.linalg.norm(difference[-1, -7:-4]) == pytest.approx(disturbance.shift_m, abs=1e-3)


def test_a_heavy_ball_weighs_more_and_a_weak_arm_sags():
    usual = DisturbedLift(1, "train", Disturbance())
    changed = DisturbedLift(1, "train", Disturbance(ball_mass=2, arm_strength=0.3))
    for worlds in (usual, changed):
        positions(worlds, 20)
    assert changed.batch.get_model(0).body("ball").mass == 2 * usual.model.body("ball").mass
    assert (changed.hands_from_ball_m() < usual.hands_from_ball_m() - 0.005)[0, :, 2].all()
    assert 0 < usual.strain().penetration_m[0] < 0.01


def test_the_hand_object_factor_is_the_way_from_each_hand_to_the_ball():
    spec, worlds = spec_of("lift"), DisturbedLift(1, "train", Disturbance())
    agent, layout = Agent(Networks(spec, NetworkSettings(width=8)), 1), Layout(spec)
    worlds.reset(ONE, SEED)
    agent.observe(worlds.sense(), np.ones(1, bool))
    relation = agent.observation[0, layout.channels[layout.factors["hand_object"]]]
    np.testing.assert_allclose(relation, -worlds.hands_from_ball_m().ravel(), atol=0.04)

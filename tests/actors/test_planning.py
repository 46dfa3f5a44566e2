import pytest

from morph_dist import MorphError
from morph_dist.cluster.assembly import spec_of
from morph_dist.control.networks import Networks
from morph_dist.core.records import Controller
from morph_dist.core.run import Run
from tests.parts import actor_and_learner, assert_same, events, small_settings, train_small
from tests.planning import calibration_of

PLANNING = {"planner.mode": "short", "planner.share": 0.5}


def release_of(seed):
    networks = Networks(spec_of("lift"), small_settings().network, seed)
    return networks.weights() | calibration_of(networks).stored()


def test_a_share_of_the_worlds_plans_on_the_release_and_a_restored_actor_does_the_same():
    (actor, learner), (twin, _) = (actor_and_learner("lift", PLANNING) for _ in range(2))
    weights = learner.networks.weights()
    assert not actor.collect(weights).chunk.steps["controller"].any(), "there is no release yet"
    chunk = actor.collect(weights, release=release_of(1)).chunk
    rows = chunk.rows[chunk.overlap :]
    planned = rows["controller"] == Controller.PLANNER
    assert planned.any(0).tolist() == [True, True, False, False]
    assert not rows["log_probability"][planned].any()

    twin.restore(actor.state())
    for each in (actor, twin):
        each.collect(weights, release=release_of(2))
    assert_same(actor.state()["planning"], twin.state()["planning"])
    assert_same(actor.state()["agent"], twin.state()["agent"])


def test_a_run_plans_with_what_its_reviewer_calibrated(tmp_path):
    with pytest.raises(MorphError, match=r"planner\.mode is off"):
        train_small("tests.toys:Reach", tmp_path, steps=1, settings={"planner.share": 0.5})
    settings = PLANNING | {"reviewer.episodes": 30, "planner.cautious": False}
    train_small("tests.toys:Reach", tmp_path, steps=300, settings=settings)
    assert "calibration" in Run(tmp_path).releases.load(None).weights
    assert 0 < max(point.value for point in events(tmp_path).Scalars("planner/share")) <= 0.55

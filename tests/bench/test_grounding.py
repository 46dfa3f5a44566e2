"""Interventions, glimpses and composites, at small sizes."""

import numpy as np
import pytest
import torch

import morph_dist
from morph_dist.bench.composites import COINCIDENCES, visit
from morph_dist.bench.glimpses.experiment import glimpses
from morph_dist.bench.identity.stage import Stage
from morph_dist.bench.probes import probes
from morph_dist.control.probing import Prober
from morph_dist.core import files
from morph_dist.core.errors import EscrowError
from morph_dist.core.journal import Journal, News
from morph_dist.perception.glimpses.canvas import Glimpses, pixels
from morph_dist.perception.memory import Memory
from morph_dist.perception.solids.shapes import Shapes
from morph_dist.perception.solids.substrate import shipped
from morph_dist.verbs.demo import SHIPPED


def test_a_branch_shows_an_effect_and_leaves_no_trace():
    with morph_dist.simulate(SHIPPED) as robot, morph_dist.simulate(SHIPPED) as twin:
        for _ in range(3):
            assert robot.step() == twin.step()
        assert min(robot.effect("neck_yaw", 0.5)["joint_speeds.neck_yaw"]) > 0
        assert max(robot.effect("neck_yaw", -0.5)["joint_speeds.neck_yaw"]) < 0
        assert all(robot.step() == twin.step() for _ in range(15))


def test_value_of_information_ignores_a_probe_that_is_only_noisy():
    asked, random = np.array([0.0, 1.0]), np.random.default_rng(0)
    prober = Prober(asked, np.array([[0, 0], [0, 1.0]]), np.array([[9, 9], [0.2, 0.2]]))
    assert (prober.choose("value", random), prober.choose("entropy", random)) == (1, 0)
    with pytest.raises(EscrowError):
        prober.settle(1.0)
    prober.commit(1)
    prober.settle(0.6)
    assert prober.weights[1] == pytest.approx(1 / (1 + np.exp(-2.5)))


def test_chosen_probes_find_a_mass_sooner():
    value, _, random = probes(1, 6)[:3]
    assert value["right"] == 1 and value["actions"] < random["actions"] / 2


def test_the_canvas_puts_glimpses_back_across_the_edge():
    picture, places = torch.rand(1024), torch.tensor([[[30, -2]], [[31, 0]]])
    canvas, is_seen = Glimpses(picture[pixels(places)], places).pasted()
    assert is_seen.sum() == 52 and is_seen[0, [0, 1023]].all()
    torch.testing.assert_close(canvas[is_seen], picture[is_seen[0]])


def test_the_glimpse_bench_keeps_the_right_pose_and_wraps_round(tmp_path):
    result = glimpses(tmp_path, 1, 1, updates=40)
    population, single = result["a population"], result["a single estimate"]
    assert population["survives"] == population["wins"] == 1 > single["wins"]
    assert population["chance_midway"] < 0.5
    assert result["turning pairs"]["after_128"] < result["no change"]["after_128"] / 5
    _, flat, levels = result["table"]
    assert levels["weights"] == pytest.approx(flat["weights"], rel=0.05)


def journalled(folder, seed, is_interrupted=False):
    """Memory after a hinged object's visit, as it reads back from the journal."""
    stage, journal = Stage(shipped()), Journal(folder)
    admit, see = stage.owner.admit, stage.see
    stage.owner.admit = lambda sightings: journal.append(admit(sightings))

    def see_and_resume(is_fresh):
        see(is_fresh)
        files.write_state(folder / "state.npz", stage.recogniser.state())
        stage.recogniser.restore(files.read_state(folder / "state.npz"))
        stage.recogniser.hear(News(0, [], 0, shipped().weights()))

    if is_interrupted:
        stage.see = see_and_resume
    visit(stage, "hinge", np.random.default_rng(seed))
    return Memory(shipped().lineage, journal.read())


def test_a_hinge_becomes_a_composite_that_lasts(tmp_path):
    memories = {seed: journalled(tmp_path / f"seed-{seed}", seed) for seed in range(5)}
    found = {seed: memory for seed, memory in memories.items() if memory.composites}
    assert len(found) >= 3
    for memory in found.values():
        (joint,) = memory.composites.values()
        midway = np.mean([Shapes(memory)[part].points[:, :2].mean(0) for part in joint.parts], 0)
        assert np.abs(joint.pivots[:, :2] - midway).max() < 0.05
    (resumed,) = journalled(tmp_path, max(found), is_interrupted=True).composites.values()
    assert np.array_equal(resumed.pivots, joint.pivots)


@pytest.mark.parametrize("scene", COINCIDENCES)
def test_coincidence_makes_no_composite(scene):
    assert not visit(Stage(shipped()), scene, np.random.default_rng(1))

import numpy as np
import pytest

from morph_dist.core.seeds import Purpose, episode_seeds
from morph_dist.core.settings import MemorySettings
from morph_dist.perception.perceiver import Perceiver
from morph_dist.perception.solids.seeker import overlay
from morph_dist.perception.solids.substrate import shipped
from morph_dist.worlds.fetch import FetchWorlds
from morph_dist.worlds.fetch_objects import SIBLINGS, ball_of


def started(purpose, count, split="train"):
    worlds = FetchWorlds(count, split)
    worlds.reset(np.arange(count), episode_seeds(purpose, 0, count))
    return worlds


def families(*arguments):
    return started(*arguments).sense().sight.wanted.names // SIBLINGS


@pytest.mark.parametrize(("has_memory", "low", "high"), [(True, 0.9, 1), (False, 0.2, 0.47)])
def test_only_memory_tells_which_of_the_three_is_wanted(has_memory, low, high):
    worlds = started(Purpose.EVAL, 60)
    recall = overlay(worlds.spec, MemorySettings(tracks=has_memory), shipped().weights())
    perceiver, sight = Perceiver(60, 0.05, recall), worlds.sense().sight
    perceiver.see(sight, np.ones(60, bool))
    picked = perceiver.tracks[np.arange(60), perceiver.targets, :3]
    origin = worlds.batch.cam_xpos[:, 0] - sight.eye_position[:, 0]
    wanted = worlds.batch.geom_xpos[:, worlds.model.geom("ball").id] - origin
    assert low <= np.mean(np.linalg.norm(picked - wanted, axis=1) < 0.06) <= high


def test_training_meets_things_again_and_no_other_purpose_meets_them():
    training = families(Purpose.TRAIN, 100)
    assert 40 < len(set(training)) < 90
    others = [families(Purpose.REVIEW, 20), families(Purpose.EVAL, 20)]
    others.append(families(Purpose.EVAL, 20, "held-out"))
    assert len({*training, *np.concatenate(others)}) == len(set(training)) + 60


def test_siblings_share_a_size_and_differ_in_one_paint_at_most():
    for family in range(40):
        first, second = (ball_of(SIBLINGS * family + sibling, "train") for sibling in (0, 1))
        assert first.radius_m.tolist() == second.radius_m.tolist()
        changed = first.colour[(first.colour != second.colour).any(1)]
        assert len(np.unique(changed, axis=0)) <= 1
        assert np.abs(first.colour - second.colour).max() < 0.21


def test_a_saved_episode_goes_on_in_other_worlds():
    worlds, others = started(Purpose.TRAIN, 2), started(Purpose.EVAL, 2)
    others.restore(worlds.state())
    pictures = []
    for each in (worlds, others):
        each.step(np.ones(2, bool), np.zeros((2, 35)))
        errand = each.sense().sight.wanted
        glance = errand.glance(np.arange(2), np.array([[0.58, 0, 0.78]] * 2))
        pictures.append(np.concatenate([glance.rgb, errand.show(1).rgb]))
    assert np.array_equal(*pictures)

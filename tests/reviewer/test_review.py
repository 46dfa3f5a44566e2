import math

import numpy as np
import pytest

import morph_dist
from morph_dist.cluster.assembly import build_reviewer
from morph_dist.core.reviews import Evidence
from morph_dist.core.run import Run
from morph_dist.core.seeds import Purpose, purpose_of
from morph_dist.core.settings import ReviewerSettings
from morph_dist.core.statistics import wilson_interval
from morph_dist.reviewer.verdict import judge
from morph_dist.worlds.gym.worlds import GymWorlds
from tests.parts import actor_and_learner, assert_same, small_settings, spec_of, train_small

REACH = "tests.toys:Reach"


def evidence(success, mean_return):
    return Evidence(100, mean_return, success, 0, 0)


@pytest.mark.parametrize(
    ("candidate", "best", "passed"),
    [
        ((0.98, 100), (1.0, 100), True),
        ((0.97, 900), (1.0, 100), False),
        ((0.9, 96), (0.9, 100), False),
        ((0.91, 50), (0.9, 100), True),
        ((None, -102), (None, -100), True),
        ((None, -104), (None, -100), False),
        ((1.0, math.nan), (0.5, 1), False),
    ],
)
def test_the_verdict(candidate, best, passed):
    assert judge(evidence(*candidate), evidence(*best), ReviewerSettings()).passed == passed


def test_reviews_are_paired_and_learn_nothing():
    reviewer = build_reviewer(REACH, spec_of(REACH), small_settings())
    weights = actor_and_learner(REACH)[1].networks.weights()
    first, second = (reviewer.review(weights, {}, None, False).review for _ in range(2))
    assert first == second


def test_a_run_that_forgets_keeps_its_good_release(tmp_path):
    good = train_small(REACH, tmp_path, steps=3000, settings={"replay.samples_per_insert": 12})
    released = Run(tmp_path).releases.load(None).weights
    ruin = {"learner.learning_rate": 1, "reviewer.share": 1e-6}
    after = train_small(REACH, tmp_path, steps=3400, settings=ruin)
    assert after["verdicts"][-1]["verdict"]["passed"] is False
    assert after["release"] == good["release"]
    assert_same(Run(tmp_path).releases.load(None).weights, released)


def test_training_reviews_and_eval_play_separate_episodes(tmp_path, monkeypatch):
    seeds, reset = [], GymWorlds.reset
    monkeypatch.setattr(GymWorlds, "reset", lambda *a: (seeds.extend(a[2]), reset(*a)))
    train_small(REACH, tmp_path, steps=100)
    assert set(purpose_of(np.array(seeds))) == {Purpose.TRAIN, Purpose.REVIEW}
    seeds.clear()
    assert morph_dist.evaluate(tmp_path, episodes=73)["episodes"] == len(set(seeds))
    assert set(purpose_of(np.array(seeds))) == {Purpose.EVAL}


def test_the_interval_is_wilsons():
    assert wilson_interval(8, 10) == pytest.approx([0.4902, 0.9433], abs=1e-4)
    assert wilson_interval(200, 200) == pytest.approx([0.9812, 1], abs=1e-4)

import numpy as np
import pytest

from morph_dist.worlds.tasks import make_worlds


@pytest.mark.parametrize(("command", "move"), [(-1, -0.3), (0, 0), (0.5, 0.15)])
def test_commands_are_scaled_to_the_tasks_bounds(command, move):
    worlds = make_worlds("tests.toys:Reach", 2)
    worlds.reset(np.arange(2), np.arange(2))
    before = worlds.sense().vector.copy()
    worlds.step(np.array([True, False]), np.full((2, 1), command))
    np.testing.assert_allclose(worlds.sense().vector - before, [[move], [0]], atol=1e-6)


def test_gymnasiums_humanoid_steps_and_is_drawn_without_a_display():
    worlds = make_worlds("Humanoid-v5", 1)
    worlds.reset(np.arange(1), np.arange(1))
    outcome = worlds.step(np.ones(1, bool), np.zeros((1, 17)))
    assert outcome.utility[0, 0] == pytest.approx(5, abs=0.2)
    assert (worlds.spec.max_decisions, worlds.spec.decision_s) == (1000, 0.015)
    red, _, blue = worlds.picture(0, 64).astype(int).transpose(2, 0, 1)
    assert 30 < (red > blue + 20)[8:-8, 16:-16].sum() < 1000


def test_a_factorys_own_time_limit_is_kept():
    assert make_worlds("tests.toys:long_reach", 1).spec.max_decisions == 5000

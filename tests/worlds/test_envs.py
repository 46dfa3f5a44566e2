"""The built-in tasks, as other libraries meet them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode

from morph_dist.core.seeds import Purpose, episode_seed
from morph_dist.core.sights import reading_of
from morph_dist.perception.perceiver import Perceiver
from morph_dist.worlds.gym.registry import IDS
from morph_dist.worlds.tasks import make_worlds

ONE, SEED = np.ones(1, bool), episode_seed(Purpose.EVAL, 0, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", IDS)
def test_gymnasiums_checker_passes(name):
    check_env(gymnasium.make(name).unwrapped)


@pytest.mark.parametrize("name", IDS)
def test_an_environment_plays_the_episode_that_morph_plays_and_hides_nothing_of_it(name):
    env, worlds = gymnasium.make(name, split="held-out"), make_worlds(name, 1, "held-out")
    env.action_space.seed(0)
    env.reset(seed=SEED)
    worlds.reset(np.arange(1), np.array([SEED]))
    theirs, ours = Perceiver(1, 0.05), Perceiver(1, 0.05)
    for step in range(worlds.spec.max_decisions):
        action = 0.3 * env.action_space.sample()
        seen, reward, terminal, cut_off, information = env.step(action)
        outcome = worlds.step(ONE, action[None])
        assert (reward, terminal) == (outcome.utility.sum(), outcome.terminal[0])
        parts = seen if isinstance(seen, dict) else {"body": seen}
        reading = reading_of({key: part[None] for key, part in parts.items()}, env.unwrapped.errand)
        fresh = ONE & (step == 0)
        assert (theirs.observe(reading, fresh) == ours.observe(worlds.sense(), fresh)).all()
        if terminal or cut_off:
            break
    assert terminal or (cut_off and step + 1 == worlds.spec.max_decisions)
    assert information["is_success"] == outcome.success[0]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_batched_vector_agrees_with_gymnasiums_own(mode):
    name, options = "morph/LiftOracle-v0", {"autoreset_mode": mode}
    batched = gymnasium.make_vec(name, 3, **options)
    plain = gymnasium.make_vec(name, 3, "sync", options)
    assert (batched.reset(seed=5)[0] == plain.reset(seed=5)[0]).all()
    batched.action_space.seed(0)
    endings = 0
    for _ in range(70):
        action = batched.action_space.sample()
        ours, theirs = batched.step(action), plain.step(action)
        for one, other in zip(ours[:4], theirs[:4], strict=True):
            np.testing.assert_array_equal(one, other)
        ended = ours[2] | ours[3]
        endings += ended.sum()
        if ended.any() and mode == AutoresetMode.SAME_STEP:
            np.testing.assert_array_equal(
                *(np.stack(s[4]["final_obs"][ended]) for s in (ours, theirs))
            )
        if ended.any() and mode == AutoresetMode.DISABLED:
            resets = (each.reset(options={"reset_mask": ended})[0] for each in (batched, plain))
            np.testing.assert_array_equal(*resets)
    assert endings > 3


def test_a_simulation_that_breaks_is_cut_off_at_its_last_sound_moment():
    envs = gymnasium.make_vec("morph/LiftOracle-v0", 2)
    before = envs.reset(seed=0)[0]
    envs.worlds.batch.qvel[1] = np.nan
    after, reward, terminal, cut_off, _ = envs.step(np.zeros((2, 35)))
    assert (after[1] == before[1]).all() and np.isfinite(after).all()
    assert (reward[1], terminal.any(), cut_off.tolist()) == (0, False, [False, True])


def test_the_oracle_tells_where_perception_finds_the_ball():
    oracle, lift = make_worlds("lift-oracle", 8), make_worlds("lift", 8)
    for worlds in (oracle, lift):
        worlds.reset(np.arange(8), np.arange(8))
    perceived = Perceiver(8, 0.05).observe(lift.sense(), np.ones(8, bool))
    told = oracle.sense().vector
    assert oracle.spec.senses[-1].name == "oracle" and not oracle.spec.has_eyes
    np.testing.assert_allclose(told[:, :-2], perceived[:, :-5], atol=0.3)
    np.testing.assert_allclose(told[:, -8:-2], perceived[:, -11:-5], atol=0.04)
    assert ((told[:, -2] >= 0.032) & (told[:, -2] <= 0.038)).all() and told[:, -2].std() > 0

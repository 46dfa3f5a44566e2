"""Worlds that show their step number, behind every kind of vector environment."""

import multiprocessing
import threading
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

from morph_dist.control.episodes import play
from morph_dist.control.networks import Networks
from morph_dist.core.errors import WorldError
from morph_dist.core.sources import locate
from morph_dist.worlds.tasks import make_worlds
from tests.parts import chunks_of, small_settings

NEXT, SAME, DISABLED = AutoresetMode

# Otherwise each process of an AsyncVectorEnv spends seconds on these imports.
multiprocessing.set_forkserver_preload([__name__])


class Tally(gymnasium.Env):
    """Each episode has a tag, by which it is cut off, terminal or both after 1 to 7 steps."""

    observation_space = Dict(step=Box(0, 7, ()), tag=Box(0, 1000, ()))
    action_space = Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.tag, self.steps = int(self.np_random.integers(1000)), 0
        return {"step": np.float32(0), "tag": np.float32(self.tag)}, {}

    def step(self, action):
        assert self.steps <= self.tag % 7, "stepped after its end"
        self.steps += 1
        ended = self.steps == 1 + self.tag % 7
        flags = ended and self.tag % 3 > 0, ended and self.tag % 3 < 2
        return {"step": np.float32(self.steps), "tag": np.float32(self.tag)}, self.steps, *flags, {}


class Native(VectorEnv):
    """As batched simulators are: one seed, no mask unless it must, and `final_obs` as a batch."""

    def __init__(self, makers, autoreset_mode):
        self.inner = SyncVectorEnv(makers, autoreset_mode=autoreset_mode, copy=False)
        self.num_envs, self.metadata = len(makers), {"autoreset_mode": autoreset_mode}
        self.single_observation_space = self.inner.single_observation_space
        self.single_action_space = self.inner.single_action_space

    def reset(self, *, seed=None, options=None):
        assert seed is None or isinstance(seed, int)
        is_manual = self.metadata["autoreset_mode"] == DISABLED
        return self.inner.reset(seed=seed, options=options if is_manual else None)

    def step(self, actions):
        *results, information = self.inner.step(actions)
        if (finals := information.get("final_obs")) is not None:
            batch = {key: np.array([f[key] if f else -1 for f in finals]) for key in results[0]}
            information["final_obs"] = batch
        return *results, information


def wrapped(makers, autoreset_mode):
    return VectorWrapper(SyncVectorEnv(makers, autoreset_mode=autoreset_mode))


def task_of(kind, mode, env=Tally):
    """Three to a vector, so that four worlds need two and leave some over."""
    return locate(lambda: kind([env] * 3, autoreset_mode=mode)).name


def rows_of(task, changes=None):
    return np.concatenate([each.rows[each.overlap :] for each in chunks_of(task, 5, changes)])


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv, wrapped, Native])
def test_rule_5_every_autoreset_mode_gives_whole_episodes_and_their_true_endings(kind, mode):
    task = task_of(kind, mode)
    rows = rows_of(task)
    step, tag = rows["observation"].astype(int).transpose(2, 0, 1)
    acted, last = rows["acted"], step == tag % 7
    np.testing.assert_array_equal(rows["terminal"], last & (tag % 3 > 0))
    np.testing.assert_array_equal(rows["cut_off"], last & (tag % 3 == 0))
    np.testing.assert_array_equal(acted, step <= tag % 7)
    np.testing.assert_array_equal(rows["utility"], acted * (step + 1))
    assert set(tag[last] % 3) == {0, 1, 2}
    assert (step[1:] == step[:-1] + 1)[acted[:-1]].all() and (tag[1:] == tag[:-1])[acted[:-1]].all()
    # With same-step autoreset and no mask, a first step passes while the last moment is recorded.
    assert step[rows["step"] == 0].max() == ((kind, mode) == (Native, SAME))

    worlds, tags = make_worlds(task, 4), []
    networks = Networks(worlds.spec, small_settings().network)

    def watch(number, agent, reading):
        tags.extend(reading.vector[:, 1].tolist() * (number == 0))

    played = play(worlds, networks, np.arange(10), watch)
    worlds.close()
    lengths = 1 + np.array(tags[:10]) % 7
    np.testing.assert_array_equal(played.returns, lengths * (lengths + 1) / 2)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("kind", [SyncVectorEnv, AsyncVectorEnv])
def test_gymnasiums_vectors_give_the_very_records_that_single_environments_give(kind, mode):
    np.testing.assert_array_equal(rows_of(task_of(kind, mode)), rows_of(locate(Tally).name))


def test_a_step_that_an_environment_spends_on_a_reset_is_never_recorded(monkeypatch):
    monkeypatch.setattr(Native, "max_episode_steps", 3, raising=False)
    rows = rows_of(task_of(Native, NEXT))
    step, acted = rows["observation"][..., 0], rows["acted"]
    assert (step[1:] == step[:-1] + 1)[acted[:-1]].all()
    assert (~acted & (rows["step"] == 0)).any()


def test_a_factory_that_takes_num_envs_is_asked_once_for_all_worlds():
    def make(num_envs):
        asked.append(num_envs)
        return gymnasium.make_vec("Pendulum-v1", num_envs, "async")

    asked = []
    worlds = make_worlds(locate(make).name, 3)
    worlds.close()
    assert (asked, worlds.spec.max_decisions, worlds.spec.decision_s) == ([3], 200, 0.05)


def test_a_built_in_vector_is_described_and_filmed_as_any_other_is():
    def make(num_envs):
        return gymnasium.make_vec("morph/LiftOracle-v0", num_envs, render_mode="rgb_array")

    worlds = make_worlds(locate(make).name, 2)
    worlds.reset(np.arange(2), np.array([0, 1]))
    first, second = (worlds.picture(world, 48) for world in (0, 1))
    assert first.shape == (48, 48, 3) and (first != second).any()
    assert (worlds.spec.max_decisions, worlds.spec.action_size) == (120, 35)


class Picky(Tally):
    def __init__(self, how):
        self.how = how

    def step(self, action):
        observation, *rest = super().step(action)
        if action[0] > 0:
            if self.how == "hung":
                threading.Event().wait()
            observation["step"] *= np.nan if self.how == "returned NaN" else {}["planted"]
        return observation, *rest


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("how", ["raised", "hung", "returned NaN"])
@pytest.mark.parametrize("kind", [AsyncVectorEnv, wrapped])
def test_the_world_at_fault_is_found_within_a_vector(kind, how):
    worlds = make_worlds(task_of(kind, NEXT, partial(Picky, how)), 6, step_s=0.25)
    worlds.reset(np.arange(6), np.arange(6))
    with pytest.raises(WorldError, match=rf"world 4 \(seed 4, after 0 steps\) {how}"):
        worlds.step(np.ones(6, bool), np.eye(6)[:, [4, 4]])
    worlds.close()

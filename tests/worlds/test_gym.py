import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from hypothesis import given
from hypothesis import strategies as st

from morph_dist import MorphError
from morph_dist.core.interface import Misfit
from morph_dist.core.seeds import Purpose, episode_seeds
from morph_dist.core.sources import locate
from morph_dist.perception.perceiver import with_perception
from morph_dist.worlds.gym.spaces import describe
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


@pytest.mark.parametrize(("dt", "decisions"), [(0.05, 50), (0.01, 75), (0.001, 100), (None, 100)])
def test_the_discount_follows_a_declared_duration_within_bounds(dt, decisions):
    spec = describe("task", Box(-1, 1, (1,)), Box(-1, 1, (1,)), dt, None)
    assert spec.discount_tau_s / spec.decision_s == pytest.approx(decisions)


def test_a_factorys_own_time_limit_is_kept():
    assert make_worlds("tests.toys:long_reach", 1).spec.max_decisions == 5000


def worlds_of(observations, actions=Box(-1, 1, (1,)), observation=None):  # noqa: B008
    class Echo(gymnasium.Env):
        observation_space, action_space = observations, actions

        def reset(self, *, seed=None, options=None):
            return observation, {}

        def step(self, action):
            sent.append(action)
            return observation, 0, False, False, {}

    sent = []
    return make_worlds(locate(Echo).name, 1), sent


@given(
    st.sampled_from([np.float16, np.float32, np.float64]),
    st.sampled_from([(), (1,), (3,), (2, 2)]),
    st.floats(-1000, 1000),
    st.floats(0, 1000),
)
def test_any_bounds_shape_and_float_type_are_spanned_and_never_left(dtype, shape, low, width):
    space = Box(np.full(shape, low, dtype), np.full(shape, low + width, dtype), dtype=dtype)
    worlds, sent = worlds_of(Box(0, 1, ()), space, np.float32(0))
    for command in (-1, 1, 0.999):
        worlds.step(np.ones(1, bool), np.full((1, space.low.size), command, np.float32))
    assert all(action in space and action.dtype == dtype for action in sent)
    np.testing.assert_allclose(sent[:2], [space.low, space.high], atol=1e-12)


def test_nested_observations_are_read_by_name_in_the_order_of_their_space():
    arm = Tuple([Box(-9, 9, (2, 2), np.float64), Discrete(3, start=-1)])
    parts = {"arm": arm, "dial": MultiDiscrete([2, 3]), "height": Box(0, 9, (), np.float16)}
    space = Dict(parts | {"lamps": MultiBinary(2), "sight": Box(0, 255, (16, 16), np.uint8)})
    observation = {
        "sight": np.eye(16, dtype=np.uint8),
        "lamps": [0, 1],
        "height": 7.5,
        "dial": np.array([1, 0]),
        "arm": (np.array([[1, 2], [3, 4]]), 1),
    }
    worlds, _ = worlds_of(space, observation=observation)
    worlds.reset(np.arange(1), np.arange(1))
    for reading in (worlds.sense(), worlds.spec.interface.read([observation])):
        assert reading.vector.tolist() == [[1, 2, 3, 4, 0, 0, 1, 0, 1, 1, 0, 0, 7.5, 0, 1]]
        assert (reading.pictures[0] == np.eye(16)).all()
    for name, value, complaint in [
        ("dial", [2, 0], "not among its choices"),
        ("arm", (np.zeros((2, 2)),), "without arm.1"),
        ("height", "tall", "a str for its observation height"),
        ("height", 1e30, r"1e\+30 in its observation height"),
    ]:
        with pytest.raises(Misfit, match=complaint) as misfit:
            worlds.spec.interface.read([observation, observation | {name: value}])
        assert misfit.value.index == 1


@pytest.mark.parametrize(
    ("space", "planes"),
    [
        (Box(0, 255, (84, 84, 3), np.uint8), 3),
        (Box(0, 1, (3, 32, 48)), 3),
        (Box(0, 255, (4, 32, 32, 3), np.uint8), 12),
        (Box(0, np.inf, (96, 96)), 1),
        (Box(-1, 1, (16, 17)), 0),
        (Box(0, 255, (7, 7, 3), np.uint8), 0),
    ],
)
def test_images_are_told_from_values(space, planes):
    spec = with_perception(worlds_of(space)[0].spec)
    assert spec.observation_size == (144 * planes or space.low.size)


@pytest.mark.parametrize(
    ("observations", "actions", "reason"),
    [
        (Box(0, 1), Discrete(2), "discrete actions"),
        (Box(0, 1), Box(0, 5, (1,), np.int64), "discrete actions"),
        (Box(0, 1), Box(0, np.inf), "unbounded actions"),
        (Box(0, 1), Box(-3e38, 3e38), "unbounded actions"),
        (Box(0, 1), Dict(arm=Box(0, 1)), "nested actions"),
        (Dict(order=Text(5)), Box(0, 1), "at order.*FilterObservation"),
        (Box(0, 1, (5000,)), Box(0, 1), "5000 observation channels"),
        (Box(0, 1, (40, 20, 20)), Box(0, 1), "40 planes"),
    ],
)
def test_what_cannot_be_learned_is_refused_with_its_reason(observations, actions, reason):
    with pytest.raises(MorphError, match=reason):
        worlds_of(observations, actions)


@pytest.mark.dm_control
def test_dm_control_is_seeded_timed_and_drawn_without_a_display():
    worlds = make_worlds("dm_control/walker-walk-v0", 3)
    worlds.reset(np.arange(3), episode_seeds(Purpose.EVAL, 0, 2)[[0, 0, 1]])
    outcome = worlds.step(np.ones(3, bool), np.zeros((3, 6)))
    first, same, other = worlds.sense().vector
    assert (first == same).all() and (first != other).any() and (outcome.utility > 0).all()
    assert [field.name for field in worlds.spec.interface.fields] == [
        "height",
        "orientations",
        "velocity",
    ]
    assert (worlds.spec.max_decisions, worlds.spec.decision_s) == (1000, 0.025)
    red, _, blue = worlds.picture(0, 64).astype(int).transpose(2, 0, 1)
    assert 10 < (red > blue + 20).sum() < 1000


def test_isaac_gym_and_a_missing_isaac_lab_are_explained(monkeypatch):
    monkeypatch.delenv("MORPH_ISAACLAB_PYTHON", raising=False)
    for name in ("isaacgym", "IsaacGymEnvs:Ant"):
        with pytest.raises(MorphError, match=r"retired Isaac Gym.*isaaclab:"):
            make_worlds(name, 1)
    with pytest.raises(MorphError, match=r"has no Isaac Lab\. Set MORPH_ISAACLAB_PYTHON"):
        make_worlds("isaaclab:Isaac-Cartpole", 1)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from morph_dist.core import motion
from morph_dist.worlds.tabletop import TabletopWorlds

twists = st.lists(st.floats(-1.5, 1.5), min_size=6, max_size=6).map(np.array)
commands = st.lists(st.floats(-1, 1), min_size=3, max_size=3).map(np.array)


@given(twists)
def test_exp_is_the_matrix_exponential_and_log_undoes_it(twist):
    x, y, z, *speed = twist
    generator = [[0, -z, y, speed[0]], [z, 0, -x, speed[1]], [-y, x, 0, speed[2]], [0, 0, 0, 0]]
    np.testing.assert_allclose(motion.exp(twist), expm(np.array(generator)), atol=1e-7)
    np.testing.assert_allclose(motion.log(motion.exp(twist)), twist, atol=1e-6)


@given(twists, st.floats(-1, 1))
def test_motion_along_one_twist_composes_and_inverts(twist, share):
    whole = motion.exp(share * twist) @ motion.exp((1 - share) * twist)
    np.testing.assert_allclose(whole @ motion.exp(-twist), np.eye(4), atol=1e-6)


@given(commands)
def test_a_command_turns_the_eye_and_leaves_it_facing_the_table(command):
    worlds = TabletopWorlds(1, "train")
    worlds.reset(np.array([0]), np.array([0]))
    before, eye = worlds.eyes[0], motion.steer(worlds.eyes[0], command)
    turned = complex(*eye[:2, 2]) / complex(*before[:2, 2])
    assert turned / abs(turned) == pytest.approx(np.exp(1j * np.pi * command[0]))
    assert np.arcsin(eye[2, 2]) == pytest.approx(np.radians(42.5 + 12.5 * command[1]))
    distance_m = 0.58 + 0.06 * command[2]
    np.testing.assert_allclose(eye[:3, 3] - distance_m * eye[:3, 2], motion.FIXATION_M, atol=1e-6)

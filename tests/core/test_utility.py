import math

import numpy as np
import pytest

from morph_dist.core.spec import Sense, TaskSpec, UtilityChannel

CHANNELS = (UtilityChannel("hold", 10, "rate"), UtilityChannel("bump", -3, "event"))
SPEC = TaskSpec("0", (Sense("x", 1),), 1, 0.05, 10, 2.0, CHANNELS)


def test_rates_count_for_their_duration_events_once_and_both_are_bounded():
    utility = SPEC.interval_utility(np.array([[0.5, 1], [7, 7]]), np.array([0.1, 0.2]))
    np.testing.assert_allclose(utility, [[0.5, -3], [2, -3]])
    assert SPEC.utility_bound == pytest.approx(0.5)


def test_discount_follows_time_not_steps():
    assert SPEC.discount(np.array(2.0)) == pytest.approx(1 / math.e)

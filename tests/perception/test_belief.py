from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from morph_dist.core.errors import EscrowError
from morph_dist.perception.belief import Belief, Ticket
from morph_dist.perception.overload import Overload


class Seen(NamedTuple):
    moment: int
    viewpoint: np.ndarray


def seen(moment, place):
    return Seen(moment, np.array([float(place)]))


def belief_in(*names):
    belief = Belief(most=3, least_change=0.5, prior=0.0, ceiling=100.0)
    belief.propose(names, seen(0, 0))
    return belief


def ticket(moment, *earned):
    return Ticket(moment, lambda _: np.array(earned, float))


@given(st.lists(st.integers(0, 5), max_size=20))
def test_rule_1_each_viewpoint_earns_once_and_the_proposing_one_never(places):
    belief = belief_in("a")
    for moment, place in enumerate(places):
        belief.commit(ticket(moment, 1))
        belief.settle(seen(moment + 1, place))
    assert belief.log_odds.tolist() == [len(set(places) - {0})]


def test_rule_1_a_ticket_is_frozen_first_and_scored_once_by_a_later_observation():
    belief = belief_in("a", "b")
    belief.commit(ticket(3, 2, -1))
    for change in (lambda: belief.revise(str.upper), lambda: belief.propose(["c"], seen(3, 1))):
        with pytest.raises(EscrowError, match="not been scored"):
            change()
    with pytest.raises(EscrowError, match="not after"):
        belief.settle(seen(3, 1))
    belief.settle(seen(4, 1))
    with pytest.raises(EscrowError, match="no ticket"):
        belief.settle(seen(5, 2))
    with pytest.raises(EscrowError, match="is past"):
        belief.commit(ticket(3, 9, 9))
    belief.log_odds[:] = 50
    assert belief.log_odds.tolist() == [2, -1]


def test_the_population_is_bounded():
    assert belief_in(*"abcde").hypotheses == ("a", "b", "c")


def test_overload_ends_at_a_lower_load_than_it_begins():
    overload, states = Overload(8), []
    for load in (7, 8, 7, 5, 4, 7):
        overload.update(load)
        states.append(overload.is_paused)
    assert states == [False, True, True, True, False, False]

import threading

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from morph_dist.control.agent import Agent
from morph_dist.control.dispatcher import Authority, Dispatcher, Guard, Proposal
from morph_dist.control.planning.pilot import Pilot
from morph_dist.control.planning.planner import Planner
from morph_dist.core.protocols import Reading
from morph_dist.core.records import Controller
from morph_dist.core.settings import PlannerSettings
from tests.planning import calibration_of, scrambled

BODY, AT_REST = np.zeros(1, int), np.zeros((1, 1), np.float32)
FEEDBACK, WISH = -0.5, -0.25
DECISION = st.fixed_dictionaries(
    {
        "delay_ms": st.sampled_from([1, 39, 45, 60, 130, 10**9]),
        "is_granted": st.booleans(),
        "is_qualified": st.booleans(),
        "is_asked": st.booleans(),
        "is_restarted": st.booleans(),
    }
)


@given(st.lists(DECISION, max_size=30))
def test_under_any_delays_each_decision_has_exactly_one_owner(decisions):
    """A decision lasts 50 ms, with a deadline at 40. A proposal's request names its decision."""
    now_ms, in_flight = 0, []
    authority = Authority(Dispatcher(1, 2), 1, clock=lambda: now_ms)
    last = Controller.POLICY, 0
    for tick, decision in enumerate(decisions):
        if decision["is_granted"]:
            mandate = authority.grant(BODY, 50 * tick + 40)
            proposal = Proposal(mandate, AT_REST + tick / 32, np.array([decision["is_qualified"]]))
            in_flight.append((50 * tick + decision["delay_ms"], proposal))
        if decision["is_restarted"]:
            authority.restart(np.ones(1, bool))
        arrived = [each for each in in_flight if each[0] < 50 * (tick + 1)]
        in_flight = [each for each in in_flight if each[0] >= 50 * (tick + 1)]
        for arrival_ms, proposal in arrived:
            now_ms = arrival_ms
            authority.submit(proposal)
        asked = {0: AT_REST[0] + WISH} if decision["is_asked"] else {}
        authority.log.clear()
        _, command = authority.dispatch(AT_REST + FEEDBACK, AT_REST, asked)

        holds = decision["is_granted"] and not decision["is_restarted"]
        expected = Controller.POLICY, FEEDBACK
        if asked:
            expected = Controller.OTHER, WISH
        elif holds and decision["is_qualified"] and decision["delay_ms"] < 40:
            expected = Controller.PLANNER, tick / 32
        assert (authority.owner[0], command[0, 0]) == expected
        assert authority.epoch[0] >= last[1] + (authority.owner[0] != last[0])
        last = authority.owner[0], authority.epoch[0]
        guards = [entry.guard for entry in authority.log]
        assert guards.count(Guard.LATE) == (holds and decision["delay_ms"] == 45)
        current = holds and decision["delay_ms"] < 50
        assert guards.count(Guard.STALE) == len(arrived) - current
        assert Guard.MISSED in guards or not (holds and decision["delay_ms"] > 40)


def test_a_second_proposal_is_dropped_and_every_guard_is_logged():
    authority, rest = Authority(Dispatcher(0.5, 0.3), 3), np.zeros((3, 1), np.float32)
    mandate = authority.grant(np.arange(3))
    for request in (np.float32([[0.2], [np.nan], [7]]), rest):
        authority.submit(Proposal(mandate, request, np.ones(3, bool)))
    _, command = authority.dispatch(rest - 0.2, rest, {})
    np.testing.assert_allclose(command[:, 0], [0.1, -0.1, 0.3])
    logged = {(entry.world, entry.guard) for entry in authority.log if entry.guard != Guard.STALE}
    assert logged == {(1, Guard.NOT_FINITE), (2, Guard.BOUND), (2, Guard.RATE)}
    assert authority.counts[Guard.STALE] == 3


def test_the_policy_carries_on_while_the_planner_hangs_and_then_hands_back(monkeypatch):
    networks = scrambled("tests.toys:Reach")
    planner = Planner(networks, calibration_of(networks), PlannerSettings("short", deadline_ms=1))
    released, plan = threading.Event(), planner.plan
    agent, alone = Agent(networks, 1), Agent(networks, 1)
    agent.pilot = Pilot(planner, 1)
    monkeypatch.setattr(planner, "plan", lambda *given: released.wait() and plan(*given))

    def decide(who, step):
        who.observe(Reading(np.float32([[step / 9]])), np.array([step == 0]))
        return who.decide(None)

    for step in range(3):
        np.testing.assert_array_equal(decide(agent, step).command, decide(alone, step).command)
    assert agent.authority.counts == {Guard.MISSED: 3}
    released.set()
    agent.pilot._thinking.result()
    planner.settings = PlannerSettings("short", deadline_ms=10**5)
    assert decide(agent, 3).controller == Controller.PLANNER
    assert agent.authority.counts == {Guard.MISSED: 3, Guard.STALE: 1}

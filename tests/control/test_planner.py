import dataclasses

import numpy as np
import pytest
import torch

from morph_dist.control.episodes import play
from morph_dist.control.networks import Networks
from morph_dist.control.planning.calibration import Calibration
from morph_dist.control.planning.factors import Factors
from morph_dist.control.planning.imagination import Imagination
from morph_dist.control.planning.pilot import MOST_STRIDE, Pilot
from morph_dist.control.planning.planner import Planner
from morph_dist.control.tape import Tape
from morph_dist.core.errors import MorphError
from morph_dist.core.settings import NetworkSettings, PlannerSettings
from morph_dist.reviewer.calibration import calibrate, windows
from morph_dist.worlds.tasks import make_worlds
from tests.parts import spec_of
from tests.planning import calibration_of, scrambled, situation_of

REACH = "tests.toys:Reach"
SHORT = PlannerSettings("short", spread=1.0)


def plan_with(networks, calibration, settings=SHORT):
    targets = Factors(networks, 6).targets()
    planner = Planner(networks, calibration, settings)
    return planner.plan(situation_of(networks, 6), np.arange(6), targets)


@pytest.fixture(scope="module")
def informed():
    """An untrained policy on Reach, whose world model knows the task."""
    networks = Networks(spec_of(REACH), NetworkSettings(width=32))
    optimiser = torch.optim.Adam(networks.model.parameters(), 1e-2)
    random = torch.Generator().manual_seed(0)
    for _ in range(200):
        past, action, state = (2 * torch.rand(128, n, generator=random) - 1 for n in (4, 1, 1))
        gap = 1.5 * past[:, -1:] + 0.3 * action
        prediction = networks.model(networks.features(1.5 * past[..., None], state), action)
        real = gap, (1 - gap.abs()[:, 0]).clamp(min=0), torch.zeros(128)
        optimiser.zero_grad()
        networks.model.surprise(prediction, *real).total.mean().backward()
        optimiser.step()
    return networks


def test_planning_earns_what_the_policy_alone_cannot_and_only_where_it_is_calibrated(informed):
    def mean_return(calibration):
        planner = calibration and Planner(informed, calibration, SHORT)
        return play(make_worlds(REACH, 8), informed, np.arange(8), planner=planner).returns.mean()

    alone = mean_return(None)
    assert alone < 8 and mean_return(calibration_of(informed, explained=0)) > 15
    assert mean_return(calibration_of(informed, windows=39)) == alone


def test_a_score_loses_its_conditions_bound_and_too_fast_a_future_has_none():
    networks = scrambled()
    free = plan_with(networks, calibration_of(networks))
    speed = free.futures.speed.max(2)
    edges = np.quantile(speed, [0.3, 0.6, 0.9]).tolist()
    plan = plan_with(networks, calibration_of(networks, edges, bounds=(1, 2, 3)))
    expected = np.array([1, 2, 3, np.inf])[np.searchsorted(edges, speed)]
    bold = dataclasses.replace(SHORT, cautious=False)
    bold_plan = plan_with(networks, calibration_of(networks, edges, bounds=(1, 2, 3)), bold)
    np.testing.assert_allclose(free.scores - bold_plan.scores, expected, atol=1e-4)
    expected[:, 0] = 0
    np.testing.assert_allclose(free.scores - plan.scores, expected, atol=1e-4)
    np.testing.assert_array_equal(plan.of_chosen(plan.scores), plan.scores.max(1))
    assert not plan_with(networks, calibration_of(networks, (0, 0, 0))).is_qualified.any()


def test_the_terminal_value_counts_only_once_it_has_been_checked():
    networks = scrambled()
    for explained, share in ((0.5, 1), (-0.1, 0)):
        plan = plan_with(networks, calibration_of(networks, explained=explained))
        worth = plan.futures.utility_sum + share * plan.futures.terminal_value
        np.testing.assert_allclose(plan.scores, worth, atol=1e-5)


def test_a_change_of_model_or_utility_voids_the_calibration():
    retrained, revalued = scrambled(), scrambled()
    calibration = calibration_of(retrained)
    retrained.model.net.bias[..., 0] += 1e-3
    revalued.spec = dataclasses.replace(revalued.spec, utility=revalued.spec.utility[1:])
    for networks in (retrained, revalued):
        with pytest.raises(MorphError, match="void"):
            Planner(networks, calibration, SHORT)


def test_refinement_nears_the_targets():
    networks = scrambled()
    settings = dataclasses.replace(SHORT, intention=1.0)
    planner = Planner(networks, calibration_of(networks, explained=0), settings)
    situation, factors = situation_of(networks, 6), Factors(networks, 6)
    targets = factors.targets()
    before = planner.plan(situation, np.arange(6), targets).futures.channels[:, 0, -1, 0]
    targets[:, 0] = before + 0.1
    after = planner.plan(situation, np.arange(6), targets).futures.channels[:, 1, -1, 0]
    assert (after > before).all()


def test_an_intention_sets_near_targets_every_fifth_decision():
    networks = scrambled()
    networks.goals.outcomes.fill_(4)
    pilot = Pilot(Planner(networks, calibration_of(networks), SHORT), 1)
    seen = []
    for step in range(8):
        observation = np.full((1, networks.spec.observation_size), step / 10, np.float32)
        pilot.observe(observation, np.array([step == 0]))
        pilot.restore(pilot.state() | {"goal": 8})
        seen.append(pilot.factors.targets()[0, 0] - MOST_STRIDE)
    np.testing.assert_allclose(seen, [np.nan, *[0.1] * 5, 0.6, 0.6], atol=1e-5)


def test_the_reviewers_bound_covers_fresh_windows_and_skips_those_it_cannot_know(informed):
    tapes = Tape(informed.spec), Tape(informed.spec)
    for first, tape in zip((0, 1000), tapes, strict=True):
        play(make_worlds(REACH, 50), informed, first + np.arange(230), listen=tape)
    calibration = Calibration.of(calibrate(informed, tapes[0].rows()).stored())
    assert np.sum(calibration.tables["short"].windows) == 230 * 18
    assert np.sum(calibration.tables["long"].windows) == 0, "episodes last 20 decisions"
    assert not calibration.value.passed, "its utility has no bound"
    fresh = windows(Imagination(informed), tapes[1].rows(), 3)
    assert 0.92 < (fresh.errors <= calibration.bound("short", fresh.futures)).mean() < 0.98


def test_a_windows_real_sum_stops_at_a_terminal():
    networks = scrambled("tests.toys:Counter")
    tape, keep = Tape(networks.spec), networks.spec.discount(np.array(networks.spec.decision_s))
    # Both last four decisions and earn 1, 2, 3 and 4. Only seed 10 ends in a terminal.
    play(make_worlds("tests.toys:Counter", 2), networks, np.array([3, 10]), listen=tape)
    whole = [1 + 2 * keep + 3 * keep**2, 2 + 3 * keep + 4 * keep**2]
    found = windows(Imagination(networks), tape.rows(), 3).real_sum
    np.testing.assert_allclose(sorted(found), sorted([*whole, *whole, 3 + 4 * keep, 4]), rtol=1e-6)
